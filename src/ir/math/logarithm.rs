//! Logarithms, from the series log m = 2 atanh(s) with s = (m − 1) / (m + 1).

use std::f64::consts::{LN_2, LOG2_E, LOG10_2};

use super::coefficients::{LOG, LOG_TAIL};
use super::float::Scientific;
use super::split::{Split, head};
use crate::ir::Real;

/// Constants as the nearest f64 and what that leaves out.
const TWO_THIRDS_LOG2_E: [f64; 2] = [0.961_796_693_925_975_6, 5.057_761_664_812_591e-17];
const WIDE_LOG10_2: [f64; 2] = [LOG10_2, -2.803_728_127_785_170_4e-18];

impl<'p> Scientific<'p> {
    /// m − 1, and s.
    fn reduced(self) -> (Real<'p>, Real<'p>) {
        let f = (self.mantissa - 1.0).opaque();
        (f, f / (self.mantissa + 1.0))
    }

    /// Since 2s = f − sf, the quotient's error touches only a small term.
    pub fn log_of_mantissa(self) -> Real<'p> {
        let (f, s) = self.reduced();
        let z = s * s;
        s.mul_add(z * LOG.at(z) - f, f)
    }

    fn log(self) -> Real<'p> {
        self.exponent.mul_add(LN_2, self.log_of_mantissa().opaque())
    }

    pub fn log2(self) -> Real<'p> {
        self.log_of_mantissa().mul_add(LOG2_E, self.exponent)
    }

    /// With ten more bits than the precision has.
    pub fn wide_log2(self) -> Split<'p> {
        let builder = self.mantissa.builder();
        let (f, rough) = self.reduced();
        let (leading, f_parts) = (head(rough), Split::of(f));
        let residual = [f_parts.head, f_parts.tail]
            .into_iter()
            .fold(leading.mul_add(-2.0, f).opaque(), |rest, part| (-leading).mul_add(part, rest).opaque());
        let s = Split { head: leading, tail: (residual / (self.mantissa + 1.0)).opaque() };
        // 1.5 log m = s (3 + s² + 1.5 s⁴ P(s²)), whose leading coefficients are exact.
        let [square, square_rest] = s.times(s);
        let z = square + square_rest;
        let series = Split::sum([builder.constant(3.0), square, square_rest + 1.5 * z * z * LOG_TAIL.at(z)]);
        let factor = Split::sum(TWO_THIRDS_LOG2_E.map(|part| builder.constant(part)));
        let [large, small] = Split::sum(s.times(series)).times(factor);
        Split::sum([self.exponent, large, small])
    }
}

impl Real<'_> {
    pub fn log(self) -> Self {
        self.fold_or(libm::log, || self.logarithm(Scientific::of(self).log()))
    }

    /// The logarithm of a number that is sure to be positive, finite and not subnormal, in half the operations.
    pub fn log_of_normal(self) -> Self {
        self.fold_or(libm::log, || Scientific::of_normal(self).log())
    }

    pub fn log1p(self) -> Self {
        self.fold_or(libm::log1p, || {
            let sum = (1.0 + self).opaque();
            let lost = (self - (sum - 1.0).opaque()).opaque();
            sum.logarithm(Scientific::of_normal(sum).log() + lost / sum)
        })
    }

    pub fn log2(self) -> Self {
        self.fold_or(libm::log2, || self.logarithm(Scientific::of(self).log2()))
    }

    /// Rounded but once, so that the powers of ten give whole numbers.
    pub fn log10(self) -> Self {
        self.fold_or(libm::log10, || {
            let factor = Split::sum(WIDE_LOG10_2.map(|part| self.builder().constant(part)));
            let [large, small] = Scientific::of(self).wide_log2().times(factor);
            self.logarithm(large + small)
        })
    }

    /// `ordinary` for a positive, finite number, and otherwise what every logarithm gives.
    fn logarithm(self, ordinary: Self) -> Self {
        let finite = self.gt(0.0).select(ordinary, self.lt(0.0).select(f64::NAN, f64::NEG_INFINITY));
        self.is_finite().select(finite, self + f64::INFINITY)
    }
}
