//! Random streams, and draws from every distribution.

mod generator;

pub use generator::Generator;

use crate::ir::{Bool, Real};
use crate::lang::model::Distribution;

impl<'p> Generator<'p> {
    pub fn uniform(self) -> Real<'p> {
        let below_one = 1.0 - self.builder.precision().epsilon() / 2.0;
        self.bits().to_real().mul_add(0.5f64.powi(32), 0.5f64.powi(33)).min(below_one)
    }

    pub fn normal(self) -> Real<'p> {
        self.normal_pair()[0]
    }

    pub fn normal_pair(self) -> [Real<'p>; 2] {
        let (radius, angle) = ((2.0 * self.exponential()).sqrt(), std::f64::consts::TAU * self.uniform());
        [radius * angle.cos(), radius * angle.sin()]
    }

    pub fn exponential(self) -> Real<'p> {
        -self.uniform().log()
    }

    pub fn draw(self, distribution: &Distribution<Real<'p>>) -> (Real<'p>, Bool<'p>) {
        use crate::lang::model::Law;
        match distribution.law {
            Law::Uniform { lo, hi } => (lo + (hi - lo) * self.uniform(), lo.le(hi)),
            Law::Normal { mean, sd } => (mean + sd * self.normal(), sd.ge(0.0)),
            Law::Exponential { mean } => (mean * self.exponential(), mean.ge(0.0)),
            _ => todo!(),
        }
    }
}
