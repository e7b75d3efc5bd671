//! The laws that `test … fits` compares an output with.

use std::f64::consts::SQRT_2;
use std::fmt;

use statrs::function::beta::checked_beta_reg;
use statrs::function::gamma::{checked_gamma_lr, checked_gamma_ur};

use crate::digits::short;
use crate::lang::model::{Distribution, Law};
use crate::stats::Fitted;

impl Fitted for Distribution<f64> {
    /// Bisects over the floats in their order, which ends exactly on the jump of a discrete law.
    fn quantile(&self, p: f64) -> f64 {
        let float = |rank: i64| f64::from_bits(rank.unsigned_abs()).copysign(rank as f64);
        let most = f64::MAX.to_bits() as i64;
        let (mut below, mut reaches) = (-most, most);
        while below + 1 < reaches {
            let middle = below.midpoint(reaches);
            if self.cdf(float(middle)) >= p { reaches = middle } else { below = middle }
        }
        float(reaches)
    }

    fn cdf(&self, x: f64) -> f64 {
        let from = self.min.map_or([0.0, 1.0], |min| tails(&self.law, min));
        let to = self.max.map_or([1.0, 0.0], |max| tails(&self.law, max));
        // Of the two tails, the one that is small at the cut keeps its digits.
        let side = usize::from(from[0] > 0.5);
        ((tails(&self.law, x)[side] - from[side]) / (to[side] - from[side])).clamp(0.0, 1.0)
    }
}

/// The probabilities of x or less, and of more.
fn tails(law: &Law<f64>, x: f64) -> [f64; 2] {
    let lower = |p: f64| [p.clamp(0.0, 1.0), (1.0 - p).clamp(0.0, 1.0)];
    let normal = |z: f64| [-z, z].map(|z| libm::erfc(z / SQRT_2) / 2.0);
    let survival = |hazard: f64| [-libm::expm1(-hazard), libm::exp(-hazard)];
    let (whole, positive) = (x.floor(), x.max(0.0));
    match *law {
        Law::Uniform { lo, hi } => lower((x - lo) / (hi - lo)),
        Law::Normal { mean, sd } => normal((x - mean) / sd),
        Law::Lognormal { mu, sigma } => normal((libm::log(positive) - mu) / sigma),
        Law::Exponential { mean } => survival(positive / mean),
        Law::Weibull { shape, scale } => survival(libm::pow(positive / scale, shape)),
        Law::Gamma { shape, scale } => lower(checked_gamma_lr(shape, x / scale).unwrap_or(f64::from(x / scale > 0.0))),
        Law::Triangular { lo, hi, .. } if x <= lo || x >= hi => lower(f64::from(x >= hi)),
        Law::Triangular { lo, mode, hi } if x <= mode => lower((x - lo).powi(2) / ((hi - lo) * (mode - lo))),
        Law::Triangular { lo, mode, hi } => lower(1.0 - (hi - x).powi(2) / ((hi - lo) * (hi - mode))),
        Law::Beta { a, b } => lower(checked_beta_reg(a, b, x).unwrap_or(f64::from(x > 0.0))),
        Law::Integer { lo, hi } => lower((whole - lo + 1.0) / (hi - lo + 1.0)),
        Law::Bernoulli { .. } | Law::Binomial { .. } | Law::Poisson { .. } | Law::Choice { .. } if x < 0.0 => {
            lower(0.0)
        }
        Law::Bernoulli { p } => lower(if x < 1.0 { 1.0 - p } else { 1.0 }),
        Law::Binomial { n, p } => lower(checked_beta_reg(n - whole, whole + 1.0, 1.0 - p).unwrap_or(1.0)),
        Law::Poisson { mean } if x > 1e3 * (mean + 1.0) => lower(1.0),
        Law::Poisson { mean } => lower(checked_gamma_ur(whole + 1.0, mean).unwrap_or(1.0)),
        Law::Choice { ref weights } => {
            lower(weights.iter().take((whole as usize).saturating_add(1)).sum::<f64>() / weights.iter().sum::<f64>())
        }
    }
}

/// As a model would write it.
impl fmt::Display for Distribution<f64> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, mut arguments) = match self.law {
            Law::Uniform { lo, hi } => ("uniform", vec![("", lo), ("", hi)]),
            Law::Normal { mean, sd } => ("normal", vec![("", mean), ("", sd)]),
            Law::Lognormal { mu, sigma } => ("lognormal", vec![("mu: ", mu), ("sigma: ", sigma)]),
            Law::Exponential { mean } => ("exponential", vec![("mean: ", mean)]),
            Law::Gamma { shape, scale } => ("gamma", vec![("shape: ", shape), ("scale: ", scale)]),
            Law::Weibull { shape, scale } => ("weibull", vec![("", shape), ("", scale)]),
            Law::Triangular { lo, mode, hi } => ("triangular", vec![("", lo), ("", mode), ("", hi)]),
            Law::Beta { a, b } => ("beta", vec![("", a), ("", b)]),
            Law::Bernoulli { p } => ("bernoulli", vec![("", p)]),
            Law::Binomial { n, p } => ("binomial", vec![("", n), ("", p)]),
            Law::Poisson { mean } => ("poisson", vec![("", mean)]),
            Law::Integer { lo, hi } => ("integer", vec![("", lo), ("", hi)]),
            Law::Choice { ref weights } => {
                return write!(f, "choice([{}])", weights.iter().copied().map(short).collect::<Vec<_>>().join(", "));
            }
        };
        arguments.extend(self.min.map(|min| ("min: ", min)).into_iter().chain(self.max.map(|max| ("max: ", max))));
        let arguments: Vec<_> =
            arguments.into_iter().map(|(label, value)| format!("{label}{}", short(value))).collect();
        write!(f, "{name}({})", arguments.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn whole(law: Law<f64>) -> Distribution<f64> {
        Distribution { law, min: None, max: None }
    }

    #[test]
    fn upper_deciles_agree_with_scipy() {
        let laws = [
            (whole(Law::Uniform { lo: -3.0, hi: -1.0 }), -1.2),
            (whole(Law::Normal { mean: 1.0, sd: 2.0 }), 3.563103131),
            (whole(Law::Lognormal { mu: 0.5, sigma: 3.0 }), 77.06542193),
            (whole(Law::Exponential { mean: 10.0 }), 23.02585093),
            (whole(Law::Gamma { shape: 0.5, scale: 3.0 }), 4.058315181),
            (whole(Law::Weibull { shape: 1.5, scale: 2.0 }), 3.487443027),
            (whole(Law::Triangular { lo: 1.0, mode: 2.0, hi: 5.0 }), 3.904554885),
            (whole(Law::Beta { a: 0.5, b: 2.0 }), 0.5318774335),
            (Distribution { min: Some(20.0), ..whole(Law::Normal { mean: 0.0, sd: 1.0 }) }, 20.11451732),
        ];
        for (law, expected) in laws {
            assert!((law.quantile(0.9) / expected - 1.0).abs() < 1e-8, "{law}: {}", law.quantile(0.9));
        }
    }

    #[test]
    fn quantiles_of_discrete_laws_are_whole() {
        let laws = [
            Law::Bernoulli { p: 0.05 },
            Law::Binomial { n: 1000.0, p: 0.3 },
            Law::Poisson { mean: 3.2 },
            Law::Integer { lo: -9.0, hi: -4.0 },
            Law::Choice { weights: vec![1.0, 0.0, 3.0] },
        ];
        assert_eq!(laws.map(|law| whole(law).quantile(0.9)), [0.0, 319.0, 6.0, -4.0, 2.0]);
    }
}
