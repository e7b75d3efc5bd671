//! The error function, and its relatives that the normal distribution needs.

use super::coefficients::{ERF, ERFCX, PROBIT};
use crate::ir::Real;

impl Real<'_> {
    pub fn erf(self) -> Self {
        self.fold_or(libm::erf, || {
            let inner = ERF.at(self * self).mul_add(self, self);
            // From 6 on the result is 1 in either precision.
            let size = self.abs().min(6.0);
            let outer = 1.0 - (-size * size).exp() * size.erfcx();
            size.lt(1.0).select(inner, outer.signed_as(self)).or_nan(self)
        })
    }

    /// exp(x²) erfc(x), which never underflows. For a finite x ≥ 0.
    pub fn erfcx(self) -> Self {
        ERFCX.at((self - 3.0) / (self + 3.0)) / (self + 0.5)
    }

    /// The standard normal quantile of p, in the manner of Giles (2011) but with one polynomial for all p.
    /// It takes 2p − 1 and 4p(1 − p), each with all its digits. Neither p nor 1 − p may be below 2⁻³⁶.
    pub fn probit(centred: Self, product: Self) -> Self {
        centred * PROBIT.at(1.8 - 25.0 / (9.0 - product.log_of_normal()))
    }
}
