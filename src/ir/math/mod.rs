//! Elementary functions.

use super::{IntoTerm, Real};

impl<'p> Real<'p> {
    pub fn cbrt(self) -> Self {
        todo!()
    }

    pub fn exp(self) -> Self {
        todo!()
    }

    pub fn expm1(self) -> Self {
        todo!()
    }

    pub fn log(self) -> Self {
        todo!()
    }

    pub fn log1p(self) -> Self {
        todo!()
    }

    pub fn log2(self) -> Self {
        todo!()
    }

    pub fn log10(self) -> Self {
        todo!()
    }

    pub fn sin(self) -> Self {
        todo!()
    }

    pub fn cos(self) -> Self {
        todo!()
    }

    pub fn tan(self) -> Self {
        todo!()
    }

    pub fn asin(self) -> Self {
        todo!()
    }

    pub fn acos(self) -> Self {
        todo!()
    }

    pub fn atan(self) -> Self {
        todo!()
    }

    pub fn sinh(self) -> Self {
        todo!()
    }

    pub fn cosh(self) -> Self {
        todo!()
    }

    pub fn tanh(self) -> Self {
        todo!()
    }

    pub fn erf(self) -> Self {
        todo!()
    }

    pub fn ceil(self) -> Self {
        todo!()
    }

    pub fn round(self) -> Self {
        todo!()
    }

    pub fn atan2(self, _: impl IntoTerm<'p, f64>) -> Self {
        todo!()
    }

    pub fn hypot(self, _: impl IntoTerm<'p, f64>) -> Self {
        todo!()
    }

    pub fn pow(self, _: impl IntoTerm<'p, f64>) -> Self {
        todo!()
    }

    pub fn modulo(self, _: impl IntoTerm<'p, f64>) -> Self {
        todo!()
    }

    pub fn min_or_nan(self, _: impl IntoTerm<'p, f64>) -> Self {
        todo!()
    }

    pub fn max_or_nan(self, _: impl IntoTerm<'p, f64>) -> Self {
        todo!()
    }

    pub fn divide(self, _: impl IntoTerm<'p, f64>) -> Self {
        todo!()
    }
}
