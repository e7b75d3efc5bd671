//! Circular functions and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use super::coefficients::{ASIN, ATAN, COS, HALF_PI_DOUBLE, HALF_PI_SINGLE, SIN, TWO_OVER_PI};
use super::float::Whole;
use crate::ir::{Int, IntoTerm, Real};

/// quarters · π/2 + rest, where the rest is at most about π/4 and only two bits of the quarters count.
#[derive(Clone, Copy)]
struct Angle<'p> {
    quarters: Int<'p>,
    rest: Real<'p>,
}

/// The width of the digits in which large angles are reduced: sums of their products fit 32 bits.
const LIMB: u32 = 14;
const LIMB_MASK: u32 = (1 << LIMB) - 1;

impl<'p> Angle<'p> {
    fn of(x: Real<'p>) -> Self {
        let builder = x.builder();
        let near = Self::near(x);
        let (quarters, rest) = (builder.local("quarters", near.quarters), builder.local("angle", near.rest));
        // Compared as bits, a NaN is far too.
        let limit = builder.constant(x.precision().pick(6400.0, 1.6e6));
        builder.when(x.abs().high_bits().ge(limit.high_bits()), || {
            let far = Self::far(x);
            quarters.set(far.quarters);
            rest.set(far.rest);
        });
        Self { quarters: quarters.get(), rest: rest.get() }
    }

    /// Cody and Waite's reduction.
    fn near(x: Real<'p>) -> Self {
        let count = Whole::nearest(x, FRAC_2_PI);
        let parts = x.precision().pick(HALF_PI_SINGLE, HALF_PI_DOUBLE);
        let rest = parts.into_iter().fold(x, |rest, part| count.real.mul_add(-part, rest).opaque());
        Self { quarters: count.bits - 2 * x.precision().bias(), rest }
    }

    /// Payne and Hanek's reduction: the mantissa times just those bits of 2/π that matter modulo 4.
    fn far(x: Real<'p>) -> Self {
        let (builder, precision) = (x.builder(), x.precision());
        let windows = builder.fixed_ints("two over pi", windows_on_two_over_pi);
        let exponent = x.abs().high_bits() >> precision.exponent_shift();
        // Where the bit lies that is worth 2 when multiplied by the mantissa's last.
        let first = exponent - (precision.bias() + precision.digits() - 63);
        let (mantissa, count) = (mantissa_limbs(x), precision.pick(6, 13));
        let window = |limb: usize| windows.get(first + LIMB * (count - 1 - limb) as u32);
        let mut carry = builder.constant(0);
        let mut product = Vec::new();
        for limb in 0..count {
            let terms = mantissa.iter().take(limb + 1).enumerate().map(|(i, &digit)| digit * window(limb - i));
            let sum = terms.fold(carry, |sum, term| sum + term);
            product.push(sum & LIMB_MASK);
            carry = sum >> LIMB;
        }
        let half = 1 << (LIMB - 3);
        let top = product.pop().expect("there are limbs") + half;
        let leading = ((top & (2 * half - 1)).to_real() - f64::from(half)).opaque();
        let append = |sum: Real<'p>, limb: &Int<'p>| sum.mul_add(f64::from(1 << LIMB), limb.to_real()).opaque();
        let rest = product.iter().rev().fold(leading, append) * libm::ldexp(FRAC_PI_2, 2 - LIMB as i32 * count as i32);
        let quarters = top >> (LIMB - 2);
        Self {
            quarters: x.lt(0.0).select(0 - quarters, quarters),
            rest: x.is_finite().select(rest.signed_as(x), f64::NAN),
        }
    }

    fn sin_cos(self) -> [Real<'p>; 2] {
        let z = self.rest * self.rest;
        let (sine, cosine) = (SIN.odd(self.rest, z), z.mul_add(COS.at(z), 1.0));
        let even = (self.quarters & 1).eq(0);
        [(even.select(sine, cosine), self.quarters), (even.select(cosine, sine), self.quarters + 1)]
            .map(|(size, quarters)| (quarters & 2).eq(0).select(size, -size))
    }
}

/// The 14 bits that start at each bit of 2/π.
fn windows_on_two_over_pi() -> Vec<u32> {
    let pairs = TWO_OVER_PI.windows(2).map(|pair| u64::from(pair[0]) << 32 | u64::from(pair[1]));
    pairs.flat_map(|pair| (0..32).map(move |bit| (pair << bit >> (64 - LIMB)) as u32)).collect()
}

/// The mantissa as a whole number, lowest limb first.
fn mantissa_limbs(x: Real) -> Vec<Int> {
    let hidden = 1 << x.precision().exponent_shift();
    let (high, low) = (x.high_bits() & (hidden - 1) | hidden, x.low_bits());
    let single = vec![high, high >> LIMB];
    let double = vec![low, low >> LIMB, low >> (2 * LIMB) | high << (32 - 2 * LIMB), high >> (3 * LIMB - 32)];
    x.precision().pick(single, double).into_iter().map(|limb| limb & LIMB_MASK).collect()
}

impl<'p> Real<'p> {
    pub fn sin(self) -> Self {
        self.fold_or(libm::sin, || self.sin_cos()[0])
    }

    pub fn cos(self) -> Self {
        self.fold_or(libm::cos, || self.sin_cos()[1])
    }

    pub fn tan(self) -> Self {
        self.fold_or(libm::tan, || self.sin() / self.cos())
    }

    fn sin_cos(self) -> [Self; 2] {
        self.builder().once("sin and cos", &[self], || Angle::of(self).sin_cos())
    }

    pub fn asin(self) -> Self {
        self.fold_or(libm::asin, || {
            let arc = self.short_arc();
            self.abs().le(0.5).select(arc, arc.mul_add(-2.0, FRAC_PI_2)).signed_as(self)
        })
    }

    pub fn acos(self) -> Self {
        self.fold_or(libm::acos, || {
            let arc = self.short_arc();
            let outer = self.lt(0.0).select(arc.mul_add(-2.0, PI), 2.0 * arc);
            self.abs().le(0.5).select(FRAC_PI_2 - arc.signed_as(self), outer)
        })
    }

    /// asin |x| up to ½, and beyond it half of acos |x|.
    fn short_arc(self) -> Self {
        let (size, inner) = (self.abs(), self.abs().le(0.5));
        let z = inner.select(size * size, size.mul_add(-0.5, 0.5));
        ASIN.odd(inner.select(size, z.sqrt()), z).opaque()
    }

    pub fn atan(self) -> Self {
        self.fold_or(libm::atan, || {
            let (size, steep) = (self.abs(), self.abs().gt(1.0));
            let ratio = steep.select(1.0 / size, size);
            let arc = ATAN.odd(ratio, ratio * ratio);
            steep.select(FRAC_PI_2 - arc.opaque(), arc).signed_as(self)
        })
    }

    /// The angle of the point (x, self).
    pub fn atan2(self, x: impl IntoTerm<'p, f64>) -> Self {
        let x = x.into_term(self.builder());
        self.fold_with_or(x, libm::atan2, || {
            let (rise, run) = (self.abs(), x.abs());
            // Two zeros or two infinities have no quotient.
            let ratio = rise.eq(run).select(rise.gt(0.0).select(1.0, 0.0), rise.min(run) / rise.max(run));
            let arc = ATAN.odd(ratio, ratio * ratio).opaque();
            let arc = rise.gt(run).select(FRAC_PI_2 - arc, arc);
            x.lt(0.0).select(PI - arc, arc).signed_as(self).or_nan(self).or_nan(x)
        })
    }
}
