//! One leap over many firings: the weak trapezoidal method of Anderson and Mattingly (2011), which is of second order.
//!
//! Its two stages are the midpoint rule for the means. Among millions, the error of that would far exceed the noise, so
//! the second stage also makes up the difference from the classical Runge–Kutta method.

use std::f64::consts::FRAC_1_SQRT_2;
use std::iter::zip;

use crate::ir::Real;
use crate::lang::model::Reaction;
use crate::lower::expr::Counts;
use crate::lower::random::{Factor, Generator, poisson_quantile};
use crate::lower::system::{Leaping, System};

/// A reaction is expected to fire `duration` times its rate, plus `extra`.
#[derive(Clone, Copy)]
pub struct Exposure<'p> {
    pub duration: Real<'p>,
    pub extra: Real<'p>,
}

impl<'p> Exposure<'p> {
    /// So many firings at this rate, and more or fewer as the leap changes it. If the rate is all but 0, they are
    /// made as they are, and what it becomes counts for the `nominal` duration.
    pub fn of(firings: Real<'p>, rate: Real<'p>, nominal: Real<'p>) -> Self {
        const LONGEST_DURATION: f64 = 1e20;
        let has_rate = rate.gt(firings / LONGEST_DURATION);
        Self { duration: has_rate.select(firings / rate, nominal), extra: has_rate.select(0.0, firings) }
    }
}

pub struct Leap<'p> {
    system: &'p System<'p>,
    leaping: &'p Leaping,
    normals: Generator<'p>,
    /// Only where leaps are halved for a comparison. Each half has one stage's normal of the whole leap, shared
    /// between its own two stages by these.
    bridges: Option<Generator<'p>>,
}

impl<'p> Leap<'p> {
    /// Belongs in `init`.
    pub fn new(system: &'p System<'p>, leaping: &'p Leaping) -> Self {
        let generator = |name| system.scope.origins.generator(name, &Factor::Noise);
        let bridges = system.scope.settings.variant.finer.halves_leaps().then(|| generator("the halved leaps"));
        Self { system, leaping, normals: generator("the leaps"), bridges }
    }

    fn reactions(&self) -> impl Iterator<Item = &'p Reaction> + use<'p> {
        self.leaping.reactions.iter().map(|leaper| &leaper.reaction)
    }

    /// None is negative.
    pub fn rates(&self, counts: &Counts<'p>, elapsed: Real<'p>) -> Vec<Real<'p>> {
        let mut point = self.system.within(elapsed, &self.system.scope.states.continuous_values()).with_counts(counts);
        self.reactions().map(|reaction| point.value(reaction.rate).number().max(0.0)).collect()
    }

    /// The counts at its end.
    pub fn take(&self, counts: &Counts<'p>, exposures: &[Exposure<'p>], elapsed: Real<'p>) -> Counts<'p> {
        let expected = |counts: &Counts<'p>| {
            let rates = zip(exposures, self.rates(counts, elapsed));
            Vec::from_iter(rates.map(|(exposure, rate)| (exposure.duration * rate + exposure.extra).max(0.0)))
        };
        let k1 = expected(counts);
        let k2 = expected(&self.drifted(counts, 0.5, &k1));
        let k3 = expected(&self.drifted(counts, 0.5, &k2));
        let k4 = expected(&self.drifted(counts, 1.0, &k3));
        let [early, late] = self.normals();
        let halfway = self.fired(counts.clone(), k1.iter().map(|&k1| 0.5 * k1), &early);
        let middle = expected(&halfway);
        let rest = |j: usize| (middle[j] - k2[j]) + (k2[j] + k3[j] - k1[j]) * (1.0 / 3.0) + k4[j] * (1.0 / 6.0);
        self.fired(halfway, (0..k1.len()).map(|j| rest(j).max(0.0)), &late)
    }

    /// The counts if this share of so many firings were made.
    fn drifted(&self, counts: &Counts<'p>, share: f64, firings: &[Real<'p>]) -> Counts<'p> {
        let mut counts = counts.clone();
        for (reaction, &firings) in zip(self.reactions(), firings) {
            for &(state, change) in &reaction.changes {
                counts.insert(state, counts[&state] + share * change * firings);
            }
        }
        counts.into_iter().map(|(state, count)| (state, count.max(0.0))).collect()
    }

    /// For each stage, one for each reaction.
    fn normals(&self) -> [Vec<Real<'p>>; 2] {
        let count = self.leaping.reactions.len();
        let draw =
            |generator: Generator<'p>| Vec::from_iter((0..count.div_ceil(2)).flat_map(|_| generator.normal_pair()));
        let Some(bridges) = self.bridges else { return [draw(self.normals), draw(self.normals)] };
        let (sums, differences) = (draw(self.normals), draw(bridges));
        [1.0, -1.0].map(|sign| zip(&sums, &differences).map(|(&z, &w)| FRAC_1_SQRT_2 * (z + sign * w)).collect())
    }

    /// No reaction takes more than there is. Under `langevin` it may run backwards.
    fn fired(&self, mut counts: Counts<'p>, means: impl Iterator<Item = Real<'p>>, normals: &[Real<'p>]) -> Counts<'p> {
        let is_langevin = self.leaping.is_langevin;
        for (reaction, (mean, &normal)) in zip(self.reactions(), zip(means, normals)) {
            let drawn = if is_langevin { mean + mean.sqrt() * normal } else { poisson_quantile(mean, normal) };
            let firings = reaction.changes.iter().fold(drawn, |firings, &(state, change)| {
                let emptying = counts[&state].divide(-change);
                match (change < 0.0, is_langevin) {
                    (true, true) => firings.min(emptying),
                    (true, false) => firings.min(emptying.floor()),
                    (false, true) => firings.max(emptying),
                    (false, false) => firings,
                }
            });
            for &(state, change) in &reaction.changes {
                counts.insert(state, (counts[&state] + change * firings).max(0.0));
            }
        }
        counts
    }
}
