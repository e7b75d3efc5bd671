//! How far reactions may leap from the present counts, and which of them may.

use std::collections::BTreeMap;
use std::iter::zip;

use crate::ir::Real;
use crate::lower::expr::Counts;
use crate::lower::system::{Leaper, Leaping, System};
use crate::lower::time::never;

/// A species is scarce if its scale is below this.
const ABUNDANT: f64 = 32.0;
/// A slope is taken over this share of a count, or of 1 if that is more.
const NUDGE: f64 = 1e-4;
/// Under `langevin`, a count is followed in proportion to itself down to the first of these, and a reaction until it is
/// within the second of a count at which its rate is 0.
const LEAST_COUNT: f64 = 0.01;
const LEAST_DISTANCE: f64 = 1e-6;
/// That distance is at least so many roundings of the count, or else rounding would swallow the noise of a leap.
const LEAST_ROUNDINGS: f64 = 1e4;
/// Of a reaction that leaps.
const LEAST_WEIGHT: f64 = 1e-30;

pub struct LeapSize<'p> {
    leaping: &'p Leaping,
    counts: Counts<'p>,
    rates: Vec<Real<'p>>,
    /// For each reaction, the slope of its rate in each species that it reads.
    slopes: Vec<BTreeMap<usize, Real<'p>>>,
    /// Each species' count, or the change in it that would double or end some rate, if that is less.
    scales: Counts<'p>,
}

impl<'p> LeapSize<'p> {
    pub fn new(system: &'p System<'p>, leaping: &'p Leaping, counts: Counts<'p>, elapsed: Real<'p>) -> Self {
        let point = || system.within(elapsed, &system.scope.states.continuous_values());
        let (mut here, mut nudged) = (point(), BTreeMap::new());
        let (mut rates, mut slopes, mut scales) = (Vec::new(), Vec::new(), counts.clone());
        for Leaper { reaction, read, .. } in &leaping.reactions {
            let rate = here.value(reaction.rate).number();
            let slope = |&state: &usize| {
                let nudge = NUDGE * counts[&state].max(1.0);
                let beside = || point().with_counts(&[(state, counts[&state] + nudge)].into());
                let change = nudged.entry(state).or_insert_with(beside).value(reaction.rate).number() - rate;
                let slope = change.is_finite().select(change / nudge, 0.0);
                let distance = slope.eq(0.0).select(counts[&state], (rate / slope).abs());
                scales.insert(state, scales[&state].min(distance));
                (state, slope)
            };
            slopes.push(read.iter().map(slope).collect());
            rates.push(rate.max(0.0));
        }
        Self { leaping, counts, rates, slopes, scales }
    }

    /// The longest leap in which no species turns over by more than its share.
    pub fn longest(&self) -> Real<'p> {
        let (builder, mut flows) = (self.rates[0].builder(), BTreeMap::new());
        for (leaper, &rate) in zip(&self.leaping.reactions, &self.rates) {
            for &(state, change) in &leaper.reaction.changes {
                let flow = &mut flows.entry(state).or_insert([builder.constant(0.0); 2])[usize::from(change > 0.0)];
                *flow = *flow + change.abs() * rate;
            }
        }
        let turnover = |(state, [loss, gain]): (usize, [Real<'p>; 2])| match self.scales[&state] {
            scale if self.leaping.is_langevin => loss / scale.max(LEAST_COUNT) + gain / scale.max(1.0),
            scale => (loss + gain) / scale.max(ABUNDANT),
        };
        let by_noise = (0..self.rates.len()).filter(|_| self.leaping.is_langevin).map(|it| self.turnover_by_noise(it));
        let slowest = builder.constant(1.0 / never(builder.precision()));
        self.leaping.share / flows.into_iter().map(turnover).chain(by_noise).fold(slowest, Real::max)
    }

    /// How fast a reaction's own noise changes its rate, which grows without bound where that nears 0.
    fn turnover_by_noise(&self, index: usize) -> Real<'p> {
        let (rate, changes) = (self.rates[index], &self.leaping.reactions[index].reaction.changes);
        let parts = changes.iter().filter_map(|(state, change)| Some(*change * *self.slopes[index].get(state)?));
        let slope = parts.fold(rate.builder().constant(0.0), |sum, part| sum + part).abs();
        let roundings =
            self.slopes[index].keys().map(|state| LEAST_ROUNDINGS * rate.precision().epsilon() * self.counts[state]);
        let least = roundings.fold(rate.builder().constant(LEAST_DISTANCE), Real::max);
        rate.gt(0.0).select(slope / (rate / slope).max(least), 0.0)
    }

    /// See [`Leaper::weight`].
    pub fn weight(&self, Leaper { reaction, involved, .. }: &Leaper) -> Real<'p> {
        let builder = self.rates[0].builder();
        let is_scarce = builder.any(involved.iter().map(|state| self.scales[state].lt(ABUNDANT)));
        let share = |(state, change): &(usize, f64)| change.abs() / self.scales[state].max(ABUNDANT);
        let weight = reaction.changes.iter().map(share).fold(builder.constant(LEAST_WEIGHT), Real::max);
        (is_scarce & !self.leaping.is_langevin).select(0.0, weight)
    }
}
