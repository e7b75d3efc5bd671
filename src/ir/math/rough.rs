//! Functions for the inner loops of random draws, which a GPU computes in one instruction each.
//! In f32 their absolute error is about 1e-6, and in f64 about 1e-14.

use super::coefficients::{ROUGH_COS, ROUGH_SIN};
use super::float::Scientific;
use crate::ir::{Binary, Precision, Real, Rough};

impl Real<'_> {
    /// Of a positive, finite number that is not subnormal.
    pub fn rough_log2(self) -> Self {
        self.in_hardware_or(Rough::Log2, Scientific::of_normal(self).log2())
    }

    /// Of an angle between −π and π.
    pub fn rough_sin_cos(self) -> [Self; 2] {
        let z = self * self;
        [self.in_hardware_or(Rough::Sin, self * ROUGH_SIN.at(z)), self.in_hardware_or(Rough::Cos, ROUGH_COS.at(z))]
    }

    fn in_hardware_or(self, function: Rough, portable: Self) -> Self {
        match self.precision() {
            Precision::F32 => self.binary(Binary::Rough(function), portable),
            Precision::F64 => portable,
        }
    }
}
