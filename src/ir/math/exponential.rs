//! The exponential function, and the hyperbolic ones.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::EXP;
use super::float::Whole;
use crate::ir::Real;

/// 2^power · (1 + excess)
#[derive(Clone, Copy)]
pub struct Exponential<'p> {
    power: Whole<'p>,
    excess: Real<'p>,
}

impl<'p> Exponential<'p> {
    /// eˣ
    fn natural(x: Real<'p>) -> Self {
        // The head of log 2 is so short that its product with the power is exact.
        let (head, tail) = x.precision().pick((0.693_359_375, LN_2 - 0.693_359_375), LN_2_DOUBLE);
        let limit = x.precision().pick(105.0, 750.0);
        let x = x.max(-limit).min(limit);
        let power = Whole::nearest(x, LOG2_E);
        Self::reduced(power, power.real.mul_add(-tail, power.real.mul_add(-head, x).opaque()))
    }

    /// 2^(large + small)
    pub fn binary([large, small]: [Real<'p>; 2]) -> Self {
        let limit = large.precision().pick(152.0, 1080.0);
        let power = Whole::nearest((large + small).max(-limit).min(limit), 1.0);
        let rest = (large - power.real).opaque() + small;
        Self::reduced(power, (rest.max(-1.0).min(1.0) * LN_2).opaque())
    }

    fn reduced(power: Whole<'p>, r: Real<'p>) -> Self {
        Self { power, excess: (r * r).mul_add(EXP.at(r), r).opaque() }
    }

    pub fn value(self) -> Real<'p> {
        self.power.scale(1.0 + self.excess, 0)
    }

    /// Finite for a little longer than the value is.
    fn half(self) -> Real<'p> {
        self.power.scale(1.0 + self.excess, 1)
    }

    /// For a value that is far from overflowing.
    fn minus_one(self) -> Real<'p> {
        let scale = self.power.scale(self.excess.builder().constant(1.0), 0);
        scale.mul_add(self.excess, (scale - 1.0).opaque())
    }
}

const LN_2_DOUBLE: (f64, f64) = (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10);

/// Beyond this, 1 is lost beside eˣ in either precision.
const LARGE: f64 = 40.0;

impl Real<'_> {
    pub fn exp(self) -> Self {
        self.fold_or(libm::exp, || Exponential::natural(self).value().or_nan(self))
    }

    pub fn expm1(self) -> Self {
        self.fold_or(libm::expm1, || {
            let exponential = Exponential::natural(self);
            self.lt(LARGE).select(exponential.minus_one(), exponential.value()).or_nan(self)
        })
    }

    pub fn sinh(self) -> Self {
        self.fold_or(libm::sinh, || {
            let exponential = Exponential::natural(self.abs());
            let t = exponential.minus_one().opaque();
            let size = self.abs().lt(LARGE).select(0.5 * (t + t / (t + 1.0)), exponential.half());
            size.signed_as(self).or_nan(self)
        })
    }

    pub fn cosh(self) -> Self {
        self.fold_or(libm::cosh, || {
            let half = Exponential::natural(self.abs()).half().opaque();
            (half + 0.25 / half).or_nan(self)
        })
    }

    pub fn tanh(self) -> Self {
        self.fold_or(libm::tanh, || {
            let t = Exponential::natural((2.0 * self.abs()).min(LARGE)).minus_one().opaque();
            // The quotient is the smaller of tanh and 1 − tanh, so its error is too.
            let small = t.lt(2.0);
            let quotient = t.min(2.0) / (t + 2.0);
            small.select(quotient, 1.0 - quotient).signed_as(self).or_nan(self)
        })
    }
}
