//! Random streams, and draws from every distribution.
//!
//! Most distributions invert their distribution function at one [`Unit`]. The others reject, in bounded loops. How many
//! numbers a draw takes from its stream depends neither on the precision nor on whether its arguments are constants.

mod concave;
mod continuous;
mod counts;
mod crossing;
mod design;
mod domain;
mod gamma;
mod generator;
mod indices;
mod normal;
mod poisson_quantile;
mod sobol;
#[cfg(test)]
mod tests;
mod truncated;
mod unit;

use std::f64::consts::{LN_2, PI, TAU};

pub use crossing::{Crossed, Factor};
pub use design::{Design, Origins, Sampling};
pub use generator::Generator;
pub use poisson_quantile::poisson_quantile;
pub use sobol::{SCRAMBLES, member_of, scramble_of};
use unit::Unit;

use crate::ir::{Bool, Real, Scalar, Term};
use crate::lang::model::{Distribution, Family};

impl<'p> Generator<'p> {
    fn unit(self) -> Unit<'p> {
        // The next two outputs do not depend on this word of the state, so it serves without a step of its own.
        let spare = self.state[2].get();
        Unit::new(self.bits()).with_tails(spare)
    }

    /// Between 0 and 1, and never either.
    pub fn uniform(self) -> Real<'p> {
        self.unit().lower()
    }

    /// A standard normal.
    pub fn normal(self) -> Real<'p> {
        normal::standard(self.unit())
    }

    /// Two independent standard normals, by Box and Muller's method, for less than the cost of one [`Self::normal`].
    /// They reach 6.76, and in f32 are right to about 1e-6.
    pub fn normal_pair(self) -> [Real<'p>; 2] {
        let radius = Unit::new(self.bits()).lower_or_one().rough_log2().abs().sqrt() * (2.0 * LN_2).sqrt();
        let angle = self.unit().plus_one().mul_add(TAU, -3.0 * PI);
        angle.rough_sin_cos().map(|side| radius * side)
    }

    /// An exponential with mean 1, never 0. In f32 it is right to about 1e-6.
    pub fn exponential(self) -> Real<'p> {
        // Near 1, u has lost the digits that 1 − u still has.
        let (unit, near) = (self.unit(), self.builder.precision().pick(4e-3, 1e-6));
        let small = unit.upper_or_one();
        small.lt(near).select(small * small.mul_add(0.5, 1.0), unit.lower_or_one().rough_log2() * -LN_2)
    }

    /// A draw, and whether the arguments were in range. If they were not, the draw is any number or NaN.
    pub fn draw(self, distribution: &Distribution<Real<'p>>) -> (Real<'p>, Bool<'p>) {
        let bound = |given: Option<Real<'p>>, none: f64| given.unwrap_or_else(|| self.builder.constant(none));
        let range = Range { min: bound(distribution.min, -f64::INFINITY), max: bound(distribution.max, f64::INFINITY) };
        let range = if distribution.family.is_discrete() {
            Range { min: range.min.ceil(), max: range.max.floor() }
        } else {
            range
        };
        (self.value(&distribution.family, range), domain::holds(&distribution.family, range))
    }

    fn value(self, family: &Family<Real<'p>>, range: Range<'p>) -> Real<'p> {
        match *family {
            Family::Uniform { lo, hi } => continuous::uniform(self.unit(), range.within(lo, hi)),
            Family::Normal { mean, sd } => normal::truncated(self.unit(), mean, sd, range),
            Family::Lognormal { mu, sigma } => {
                let logarithms = Range { min: range.positive().min.log(), max: range.max.log() };
                range.clamp(normal::truncated(self.unit(), mu, sigma, logarithms).exp())
            }
            Family::Exponential { mean } if !range.has_max() => range.positive().min + mean * self.exponential(),
            Family::Exponential { mean } => continuous::exponential(self.unit(), mean, range.positive()),
            Family::Weibull { shape, scale } => continuous::weibull(self.unit(), shape, scale, range.positive()),
            Family::Triangular { lo, mode, hi } => continuous::triangular(self.unit(), [lo, mode, hi], range),
            Family::Gamma { shape, scale } if range.cuts() => self.truncated_gamma(shape, scale, range),
            Family::Gamma { shape, scale } => self.gamma(shape) * scale,
            Family::Beta { a, b } if range.cuts() => self.truncated_beta(a, b, range),
            Family::Beta { a, b } => self.beta(a, b),
            Family::Student { df } if range.cuts() => self.truncated_student(df, range),
            Family::Student { df } => self.student(df),
            Family::Bernoulli { p } => range.clamp(self.unit().is_below(p, 1.0 - p).select(1.0, 0.0)),
            Family::Binomial { n, p } if range.cuts() => self.truncated_binomial(n, p, range.positive()),
            Family::Binomial { n, p } => self.binomial(n, p),
            Family::Poisson { mean } if range.cuts() => self.truncated_poisson(mean, range.positive()),
            Family::Poisson { mean } => self.poisson(mean),
            Family::NegativeBinomial { mean, size } if range.cuts() => {
                self.truncated_negative_binomial(mean, size, range.positive())
            }
            Family::NegativeBinomial { mean, size } => self.poisson(self.gamma(size) * (mean / size)),
            Family::Integer { lo, hi } => range.raise(lo) + self.index(range.within(lo, hi).width() + 1.0),
            Family::Choice { ref weights } => indices::choice(self.unit(), &range.kept(weights)),
        }
    }

    /// The first proposal that is accepted. At least two in three must be, so that the loop's bound is never met.
    fn first_accepted(self, propose: impl FnOnce() -> (Real<'p>, Bool<'p>)) -> Real<'p> {
        let result = self.builder.local("proposal", 0.0);
        self.builder.repeat_while(true, 32, || {
            let (proposal, accepted) = propose();
            result.set(proposal);
            !accepted
        });
        result.get()
    }
}

/// Where a distribution is cut off. An end that is not given is an infinite constant, which costs nothing.
#[derive(Clone, Copy)]
struct Range<'p> {
    min: Real<'p>,
    max: Real<'p>,
}

impl<'p> Range<'p> {
    fn has_min(self) -> bool {
        self.min.known() != Some(-f64::INFINITY)
    }

    fn has_max(self) -> bool {
        self.max.known() != Some(f64::INFINITY)
    }

    fn cuts(self) -> bool {
        self.has_min() || self.has_max()
    }

    /// Its image under a rising function.
    fn map(self, function: impl Fn(Real<'p>) -> Real<'p>) -> Self {
        Self { min: function(self.min), max: function(self.max) }
    }

    /// How far it reaches below a value within it, and above.
    fn reaches(self, x: Real<'p>) -> [Real<'p>; 2] {
        [x - self.min, self.max - x]
    }

    fn holds(self, x: Real<'p>) -> Bool<'p> {
        self.min.le(x) & x.le(self.max)
    }

    /// The weights, with 0 for each index that is cut off.
    fn kept(self, weights: &[Real<'p>]) -> Vec<Real<'p>> {
        let kept = |(&weight, index): (&Real<'p>, u32)| {
            self.holds(weight.builder().constant(f64::from(index))).select(weight, 0.0)
        };
        weights.iter().zip(0..).map(kept).collect()
    }

    fn raise(self, x: Real<'p>) -> Real<'p> {
        if self.has_min() { x.max(self.min) } else { x }
    }

    fn cap(self, x: Real<'p>) -> Real<'p> {
        if self.has_max() { x.min(self.max) } else { x }
    }

    fn clamp(self, x: Real<'p>) -> Real<'p> {
        self.cap(self.raise(x))
    }

    fn within(self, lo: Real<'p>, hi: Real<'p>) -> Self {
        Self { min: self.raise(lo), max: self.cap(hi) }
    }

    fn positive(self) -> Self {
        Self { min: self.min.max(0.0), ..self }
    }

    fn width(self) -> Real<'p> {
        self.max - self.min
    }
}

/// Runs only the branch that is chosen, and builds only that one if the condition is a constant.
fn choose<'p, T: Scalar>(
    condition: Bool<'p>,
    yes: impl FnOnce() -> Term<'p, T>,
    no: impl FnOnce() -> Term<'p, T>,
) -> Term<'p, T> {
    let builder = condition.builder();
    let result = builder.local("draw", builder.constant(T::default()));
    builder.branch(condition, || result.set(yes()), || result.set(no()));
    result.get()
}

/// log(1 + t) less the first `terms` terms of its series, without the cancellation. For t > −1.
fn log1p_remainder(t: Real, terms: i32) -> Real {
    let coefficient = |power: i32| t.builder().constant(-(-1f64).powi(power) / f64::from(power));
    let series = |powers: std::ops::RangeInclusive<i32>| {
        let sum = powers.clone().rev().map(coefficient).reduce(|sum, c| sum.mul_add(t, c)).expect("there is a term");
        sum * t.pow(f64::from(*powers.start()))
    };
    let near = series(terms + 1..=terms + t.precision().pick(8, 20));
    let far = (1.0 + t).max(t.precision().least_normal()).log_of_normal() - series(1..=terms);
    t.abs().lt(0.2).select(near, far)
}
