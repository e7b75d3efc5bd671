//! Rounding, exact quotients and remainders, and extremes that keep a NaN.

use super::float::{Scientific, Whole};
use super::split::Split;
use crate::ir::{Bool, IntoTerm, Real};

impl<'p> Real<'p> {
    pub fn ceil(self) -> Self {
        0.0 - (-self).floor()
    }

    /// Halves go away from zero.
    pub fn round(self) -> Self {
        let below = self.abs().floor();
        (below + (self.abs() - below).lt(0.5).select(0.0, 1.0)).signed_as(self)
    }

    pub fn is_whole(self) -> Bool<'p> {
        self.floor().eq(self)
    }

    pub fn min_or_nan(self, other: impl IntoTerm<'p, f64>) -> Self {
        let other = other.into_term(self.builder());
        self.min(other).or_nan(self).or_nan(other)
    }

    pub fn max_or_nan(self, other: impl IntoTerm<'p, f64>) -> Self {
        let other = other.into_term(self.builder());
        self.max(other).or_nan(self).or_nan(other)
    }

    /// The quotient, exact whenever it is representable. It takes about twenty operations.
    pub fn divide(self, divisor: impl IntoTerm<'p, f64>) -> Self {
        let divisor = divisor.into_term(self.builder());
        if divisor.known().is_some_and(|y| is_power_of_two(y) || self.known().is_some()) {
            return self / divisor;
        }
        let (x, y) = (self.stored(), divisor.stored());
        let rough = (x / y).opaque();
        let correction = (Split::of(rough).residual(Split::of(y), x) / y).opaque();
        // Near underflow the residual loses its digits.
        let least = self.precision().least_normal() / self.precision().epsilon().powi(2);
        (correction.is_finite() & x.abs().gt(least)).select(rough + correction, rough)
    }

    /// The exact remainder, with the sign of the divisor.
    pub fn modulo(self, divisor: impl IntoTerm<'p, f64>) -> Self {
        let divisor = divisor.into_term(self.builder());
        self.fold_with_or(divisor, floored_remainder, || {
            let (x, y) = (self.stored(), divisor.stored());
            if y.known().is_some_and(|y| is_power_of_two(y) && y.abs() >= 1.0) {
                return (x / y).floor().mul_add(-y, x);
            }
            let [size] = self.builder().once("remainder", &[x.abs(), y.abs()], || [remainder(x.abs(), y.abs())]);
            let opposed = (x.lt(0.0) ^ y.lt(0.0)) & size.gt(0.0);
            let result = opposed.select(y.abs() - size, size).signed_as(y);
            (x.is_finite() & y.ne(0.0)).select(result, f64::NAN).or_nan(y)
        })
    }
}

fn is_power_of_two(x: f64) -> bool {
    libm::frexp(x).0.abs() == 0.5
}

fn floored_remainder(x: f64, y: f64) -> f64 {
    let rest = x % y;
    if rest != 0.0 && (rest < 0.0) != (y < 0.0) { rest + y } else { rest + 0.0 }
}

/// Of positive numbers. A quotient too long for one step is worked off by long division.
fn remainder<'p>(x: Real<'p>, y: Real<'p>) -> Real<'p> {
    let (builder, precision) = (x.builder(), x.precision());
    let bits_a_turn = precision.digits() - 6;
    let too_long = |x: Real<'p>| (x * 0.5f64.powi(bits_a_turn as i32 + 2)).gt(y);
    let rest = builder.local("remainder", x);
    let most = (2 * precision.bias() + precision.digits()) / (bits_a_turn - 1);
    builder.repeat_while(too_long(x) & x.is_finite() & y.gt(0.0), most, || {
        let power = Whole::nearest(Scientific::of(rest.get()).exponent - f64::from(bits_a_turn), 1.0);
        rest.set(short_remainder(rest.get(), power.scale(Scientific::of(y).mantissa, 0).opaque()));
        too_long(rest.get())
    });
    x.lt(y).select(x, short_remainder(rest.get(), y))
}

/// For a quotient that leaves four of the precision's bits free.
fn short_remainder<'p>(x: Real<'p>, y: Real<'p>) -> Real<'p> {
    // Nudged upwards, the count is right or one too large, and either way the rest is representable.
    let count = ((x / y).opaque() * (1.0 + 4.0 * x.precision().epsilon())).floor();
    // The product may exceed x, so near overflow everything is halved.
    let scale = |factor: f64| x.gt(1e30).select(factor, 1.0);
    let rest = Split::of(count * scale(0.5)).residual(Split::of(y), (x * scale(0.5)).opaque()) * scale(2.0);
    rest.lt(0.0).select(rest + y, rest)
}
