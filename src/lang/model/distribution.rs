//! The distributions that a model draws from, or tests an output against.

/// A law, cut off below `min` and above `max`.
#[derive(Clone, Debug)]
pub(crate) struct Distribution<T> {
    pub law: Law<T>,
    pub min: Option<T>,
    pub max: Option<T>,
}

impl<T> Distribution<T> {
    /// The same distribution with other arguments.
    pub fn map<U>(&self, mut f: impl FnMut(&T) -> U) -> Distribution<U> {
        let law = match &self.law {
            Law::Uniform { lo, hi } => Law::Uniform { lo: f(lo), hi: f(hi) },
            Law::Normal { mean, sd } => Law::Normal { mean: f(mean), sd: f(sd) },
            Law::Lognormal { mu, sigma } => Law::Lognormal { mu: f(mu), sigma: f(sigma) },
            Law::Exponential { mean } => Law::Exponential { mean: f(mean) },
            Law::Gamma { shape, scale } => Law::Gamma { shape: f(shape), scale: f(scale) },
            Law::Weibull { shape, scale } => Law::Weibull { shape: f(shape), scale: f(scale) },
            Law::Triangular { lo, mode, hi } => Law::Triangular { lo: f(lo), mode: f(mode), hi: f(hi) },
            Law::Beta { a, b } => Law::Beta { a: f(a), b: f(b) },
            Law::Bernoulli { p } => Law::Bernoulli { p: f(p) },
            Law::Binomial { n, p } => Law::Binomial { n: f(n), p: f(p) },
            Law::Poisson { mean } => Law::Poisson { mean: f(mean) },
            Law::Integer { lo, hi } => Law::Integer { lo: f(lo), hi: f(hi) },
            Law::Choice { weights } => Law::Choice { weights: weights.iter().map(&mut f).collect() },
        };
        Distribution { law, min: self.min.as_ref().map(&mut f), max: self.max.as_ref().map(f) }
    }
}

/// Each law in one convention; the others are converted to it.
#[derive(Clone, Debug)]
pub(crate) enum Law<T> {
    Uniform { lo: T, hi: T },
    Normal { mean: T, sd: T },
    Lognormal { mu: T, sigma: T },
    Exponential { mean: T },
    Gamma { shape: T, scale: T },
    Weibull { shape: T, scale: T },
    Triangular { lo: T, mode: T, hi: T },
    Beta { a: T, b: T },
    Bernoulli { p: T },
    Binomial { n: T, p: T },
    Poisson { mean: T },
    Integer { lo: T, hi: T },
    Choice { weights: Vec<T> },
}
