//! Takes floating-point numbers apart, and puts them together.

use std::f64::consts::FRAC_1_SQRT_2;

use crate::ir::{Int, Precision, Real};

impl Precision {
    /// The significant bits of a number.
    pub(super) fn digits(self) -> u32 {
        self.pick(f32::MANTISSA_DIGITS, f64::MANTISSA_DIGITS)
    }

    /// What is added to an exponent to store it.
    pub(super) fn bias(self) -> u32 {
        self.pick(127, 1023)
    }

    /// How many of the high bits lie below the exponent.
    pub(super) fn exponent_shift(self) -> u32 {
        self.pick(23, 20)
    }

    /// The least number that has all its digits.
    pub(crate) fn least_normal(self) -> f64 {
        self.pick(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE)
    }
}

/// A whole number below 2²², both as a real and as bits.
#[derive(Clone, Copy)]
pub struct Whole<'p> {
    pub real: Real<'p>,
    /// The low 22 are those of the number plus twice the exponents' bias.
    pub bits: Int<'p>,
}

impl<'p> Whole<'p> {
    /// The nearest to x · factor. Adding a large number rounds it, faster than a GPU converts.
    pub fn nearest(x: Real<'p>, factor: f64) -> Self {
        let precision = x.precision();
        let large = 1.5 / precision.epsilon() + f64::from(2 * precision.bias());
        let sum = x.mul_add(factor, large).opaque();
        Self { real: (sum - large).opaque(), bits: precision.pick(sum.high_bits(), sum.low_bits()) }
    }

    /// x · 2^(self − less). The power comes in two factors, so that the result may overflow or underflow.
    pub fn scale(self, x: Real<'p>, less: u32) -> Real<'p> {
        let power = |biased: Int<'p>| Real::from_bits(biased << x.precision().exponent_shift(), 0);
        let half = self.bits >> 1;
        (x * power(half)).opaque() * power(self.bits - half - less)
    }
}

/// mantissa · 2^exponent, with the mantissa between √½ and √2.
#[derive(Clone, Copy)]
pub struct Scientific<'p> {
    pub mantissa: Real<'p>,
    pub exponent: Real<'p>,
}

impl<'p> Scientific<'p> {
    /// For any positive, finite x.
    pub fn of(x: Real<'p>) -> Self {
        let (normal, lift) = x.normalized();
        Self::lowered(normal, lift)
    }

    /// For a positive, finite x that is not subnormal.
    pub fn of_normal(x: Real<'p>) -> Self {
        Self::lowered(x, x.builder().constant(0.0))
    }

    fn lowered(x: Real<'p>, lift: Real<'p>) -> Self {
        let (precision, builder) = (x.precision(), x.builder());
        let [one, root] = [1.0, FRAC_1_SQRT_2].map(|number| builder.constant(number).high_bits());
        let (shift, carried) = (precision.exponent_shift(), x.high_bits() + (one - root));
        Self {
            mantissa: Real::from_bits((carried & ((1 << shift) - 1)) + root, x.low_bits()),
            exponent: ((carried >> shift).to_real() - (lift + f64::from(precision.bias()))).opaque(),
        }
    }
}

impl Real<'_> {
    /// A positive number lifted out of the subnormal range, and by what power of two: 0, or a multiple of three.
    pub(super) fn normalized(self) -> (Self, Self) {
        const LIFT: i32 = 54;
        let subnormal = self.lt(self.precision().least_normal());
        (self * subnormal.select(2f64.powi(LIFT), 1.0), subnormal.select(f64::from(LIFT), 0.0))
    }

    /// As the device holds it: a product rounded, and a constant cut to the precision.
    pub(super) fn stored(self) -> Self {
        self.known().map_or_else(|| self.rounded(), |x| self.builder().constant(self.precision().round(x)))
    }
}
