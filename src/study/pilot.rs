//! A few replicas on the reference, which place the bins, measure the work and reveal stiffness.

use std::sync::{Arc, OnceLock};

use rand::rngs::Xoshiro128PlusPlus;
use rand::{Rng, SeedableRng};

use super::capacity;
use super::results::Accuracy;
use super::runner::{Target, Totals, has_failed};
use super::validate::{Measurement, Resolution, Stepping};
use super::work::Work;
use super::{Error, Study};
use crate::backend::{Replicas, Sample};
use crate::ir::Precision;
use crate::lang::Model;
use crate::lang::model::{Expr, Method, Refinement, Trigger};
use crate::lower::{Capacities, Variant};
use crate::stats::Reservoir;

const MOST: u64 = 256;
const FEWEST: u64 = 32;
/// The pilot shrinks so as to stay within so many operations.
const BUDGET: f64 = 1e9;

/// What must be known before a device can be chosen. It is the same on every machine.
pub(super) struct Survey {
    /// The pilot's replicas, rising.
    pub numbers: Vec<u64>,
    pub work: Work,
    /// How many ensembles like this one share the machine: one, but in a sweep.
    pub ensembles: u64,
    pub variant: Variant,
    /// Of a typical replica.
    pub steps: f64,
    /// The first part of the pilot, if that had to run to measure the work.
    pub presample: Vec<Sample>,
    /// The error that it shows, if the method is open and has been validated.
    pub measurement: Option<Measurement>,
    /// Likewise, if that is a step.
    pub resolution: Option<Resolution>,
    /// As the presample shows.
    pub needs_leaps: bool,
    reservoirs: Vec<Reservoir>,
    pilot: OnceLock<Arc<Pilot>>,
}

/// The pilot's replicas on the reference.
pub(super) struct Pilot {
    /// In the order of their numbers.
    pub samples: Vec<Sample>,
    /// Some of their observations, for each tally.
    pub reservoirs: Vec<Reservoir>,
    /// The form of the program that they needed.
    pub variant: Variant,
    pub needs_leaps: bool,
}

impl Pilot {
    pub fn all_failed(&self) -> bool {
        self.samples.iter().all(has_failed)
    }
}

impl Survey {
    pub fn replicas(&self) -> Replicas {
        Replicas::List(self.numbers.clone())
    }

    pub fn stepping(&self) -> Stepping {
        Stepping { variant: self.variant, steps: self.steps }
    }

    pub fn accuracy(&self) -> Accuracy {
        let mut accuracy = Accuracy::default();
        self.measurement.iter().for_each(|measurement| accuracy.add(measurement));
        accuracy
    }

    /// Whether the whole pilot has run already, and failed.
    pub fn all_failed(&self) -> bool {
        self.presample.len() == self.numbers.len() && self.presample.iter().all(has_failed)
    }
}

impl Study<'_> {
    /// Runs nothing if the model says how many steps a replica takes, and otherwise the smallest pilot.
    pub(super) fn survey(self, refinement: Refinement) -> Result<Survey, Error> {
        self.options.check()?;
        let first = |count: u64| spread_subset(scatter(self.options.replicas, MOST), count as usize);
        let mut needs_leaps = false;
        let (steps, mut variant, presample, reservoirs) = match known_steps(self.model) {
            Some(steps) => (steps, Variant::default(), Vec::new(), Vec::new()),
            None => {
                let totals = self.presample(first(FEWEST), refinement)?;
                needs_leaps = totals.needs_leaps();
                let outcome = totals.outcome;
                (outcome.steps as f64 / outcome.replicas as f64, totals.variant, outcome.samples, outcome.reservoirs)
            }
        };
        variant.budget = self.model.is_adaptive().then(|| step_budget(steps));
        let work = Work::new(&self.lowered(Precision::F64, variant)?.program, steps);
        let size = ((BUDGET / work.total()) as u64).min(work.most_samples()).clamp(FEWEST, MOST);
        Ok(Survey {
            numbers: first(size),
            work,
            ensembles: 1,
            variant,
            steps,
            presample,
            measurement: None,
            resolution: None,
            needs_leaps,
            reservoirs,
            pilot: OnceLock::new(),
        })
    }

    /// Runs these replicas, and finds from them the capacity that the others will need.
    fn presample(self, numbers: Vec<u64>, refinement: Refinement) -> Result<Totals, Error> {
        let high_water = self.model.has_containers();
        let variant = Variant {
            refinement,
            high_water,
            capacities: if high_water { Capacities::AMPLE } else { Capacities::default() },
            ..Variant::default()
        };
        let mut totals = self.sample(&Target::REFERENCE, variant, Replicas::List(numbers))?;
        if high_water {
            let (lowered, samples) = (self.lowered(Precision::F64, variant)?, &mut totals.outcome.samples);
            let capacities = totals.variant.capacities.fitted(self.model, &lowered, samples);
            capacity::drop_counts(&lowered, samples);
            totals.variant = Variant { high_water: false, capacities, ..totals.variant };
        }
        Ok(totals)
    }

    /// It runs once for each survey.
    pub(super) fn pilot(self, survey: &Survey) -> Result<Arc<Pilot>, Error> {
        if let Some(pilot) = survey.pilot.get() {
            return Ok(pilot.clone());
        }
        let mut rest = survey.numbers.clone();
        rest.retain(|number| survey.presample.binary_search_by_key(number, |sample| sample.replica).is_err());
        let totals = self.sample(&Target::REFERENCE, survey.variant, Replicas::List(rest))?;
        let mut samples = [&survey.presample[..], &totals.outcome.samples].concat();
        samples.sort_by_key(|sample| sample.replica);
        let (needs_leaps, mut reservoirs) = (totals.needs_leaps(), totals.outcome.reservoirs);
        reservoirs.iter_mut().zip(&survey.reservoirs).for_each(|(reservoirs, more)| reservoirs.merge(more));
        Ok(survey
            .pilot
            .get_or_init(|| Arc::new(Pilot { samples, reservoirs, variant: totals.variant, needs_leaps }))
            .clone())
    }
}

/// Far more steps than a replica takes on the reference. It is a power of 4, so that similar jobs share a program.
pub(super) fn step_budget(steps: f64) -> u32 {
    let wanted = (64.0 * steps).clamp(16384.0, 1e9) as u32;
    1 << (wanted.next_power_of_two().ilog2().next_multiple_of(2))
}

/// Events count as steps, and only a run can tell how many there are, or what capacity they need.
fn known_steps(model: &Model) -> Option<f64> {
    let has_events = model.handlers.iter().any(|handler| !matches!(handler.trigger, Trigger::Start | Trigger::Step));
    if has_events || model.has_containers() || model.has_open_method() {
        return None;
    }
    let Some(time) = &model.time else { return Some(0.0) };
    match (time.method?, &model[time.length].expr) {
        (Method::Fixed { dt, .. }, &Expr::Number(length)) if length.is_finite() => Some((length / dt).ceil()),
        _ => None,
    }
}

/// One replica from each of `count` equal parts of the study, so that neither a trend nor a period in the
/// replicas' numbers can hide from them.
pub(super) fn scatter(replicas: u64, count: u64) -> Vec<u64> {
    let count = count.min(replicas);
    let edge = |part: u64| (u128::from(replicas) * u128::from(part) / u128::from(count)) as u64;
    let mut random = Xoshiro128PlusPlus::seed_from_u64(count);
    (0..count).map(|part| edge(part) + random.next_u64() % (edge(part + 1) - edge(part))).collect()
}

/// So many of at most 256 numbers, evenly spread and rising. A larger subset holds every smaller one.
fn spread_subset(numbers: Vec<u64>, count: usize) -> Vec<u64> {
    let mut ranked: Vec<_> = (0..=u8::MAX).map(u8::reverse_bits).zip(numbers).collect();
    ranked.sort_unstable();
    let mut subset: Vec<u64> = ranked.into_iter().take(count).map(|(_, number)| number).collect();
    subset.sort_unstable();
    subset
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_study_is_its_own_pilot() {
        assert_eq!(spread_subset(scatter(5, MOST), 32), [0, 1, 2, 3, 4]);
    }

    #[test]
    fn the_smallest_pilot_covers_the_study_and_is_part_of_larger_ones() {
        let all = scatter(1 << 53, MOST);
        let (few, more) = (spread_subset(all.clone(), 32), spread_subset(all, 100));
        assert!(few.iter().map(|number| number >> 48).eq(0..32));
        assert!(few.iter().all(|number| more.contains(number)));
        assert!((8..=24).contains(&few.iter().filter(|&number| number % 2 == 0).count()));
    }
}
