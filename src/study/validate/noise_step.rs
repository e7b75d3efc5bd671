//! Finds, for a model with noise and no method, a step that is stable, short against the run, and passes over no pulse.

use std::iter::zip;

use super::finer::{Runs, Stepping};
use crate::backend::Sample;
use crate::ir::Precision;
use crate::lang::model::{Expr, Method, Refinement};
use crate::lower::{Cause, Finer, Gauge, Probe, Variant};
use crate::stats::Running;
use crate::study::pilot::{Survey, step_budget};
use crate::study::plan::{Amendment, Halt};
use crate::study::runner::{Target, has_failed, replicas_of};
use crate::study::{Error, Study};

/// A typical replica takes at least so many steps, and at most so many.
const FEWEST_STEPS: f64 = 50.0;
const MOST_STEPS: f64 = 1e6;
/// The most steps that the length of the run may hold.
const MOST_IN_RUN: f64 = 1e9;
/// The most halvings that one look at the length of the presample may ask for.
const MOST_HALVINGS: f64 = 12.0;
/// A presample that fails is given up on at this step, if the run has no set length.
const LEAST_BLIND_STEP: f64 = 1e-3;
/// If an explicit step needs so many more halvings, an implicit one is cheaper.
pub(super) const STIFF: u8 = 6;

impl Cause {
    /// Whether too long a step could be what caused it.
    pub(super) fn may_be_instability(&self) -> bool {
        matches!(self, Self::SomeState | Self::NotFinite(_) | Self::Unsolved | Self::Comparison | Self::Rate)
            || self.is_of_step_limit()
    }
}

impl Study<'_> {
    pub(super) fn validate_stability(self, survey: &Survey, runs: &Runs) -> Result<(), Halt> {
        let (now, stepping) = (survey.variant.refinement, survey.stepping());
        let refine = |levels: f64, is_implicit| match levels.min(self.halvings_in_run(now)) as u8 {
            0 if is_implicit == now.is_implicit => Ok(()),
            levels => Err(Halt::Amend(Amendment::Refine(Refinement { level: now.level + levels, is_implicit, ..now }))),
        };
        let fit_to_run = |runs: &Runs| match runs.usual_elapsed().map(|elapsed| elapsed / self.step(now)) {
            Some(steps) if steps > 0.0 && steps < FEWEST_STEPS => {
                refine((FEWEST_STEPS / steps).log2().ceil().min(MOST_HALVINGS), now.is_implicit)
            }
            _ => Ok(()),
        };
        if 2 * survey.presample.iter().filter(|sample| has_failed(sample)).count() <= survey.presample.len()
            || self.is_stable(survey, now)?
        {
            return fit_to_run(runs);
        }
        let implicit = Refinement { is_implicit: true, ..now };
        let can_be_implicit = !now.is_implicit && self.can_be_implicit(survey)?;
        if can_be_implicit {
            fit_to_run(&self.both_runs(
                &Target::REFERENCE,
                stepping.under(implicit),
                Finer::Step,
                replicas_of(&survey.presample),
            )?)?;
        }
        let may_halve = self.halvings_left(stepping) >= STIFF.into();
        if may_halve && self.is_stable(survey, Refinement { level: now.level + STIFF, ..now })? {
            refine(2.0, now.is_implicit)
        } else if can_be_implicit {
            refine(0.0, true)
        } else if may_halve && self.length().is_none() && self.step(now) > LEAST_BLIND_STEP {
            // Nothing tells the time scale of a run that has no set length, and fails.
            refine(STIFF.into(), now.is_implicit)
        } else {
            Ok(())
        }
    }

    /// A step and its half may both pass over a pulse in time. Adaptive steps do not, so the two are compared without the
    /// noise. Only a gross difference counts.
    pub(super) fn validate_forcing(self, survey: &Survey) -> Result<(), Halt> {
        /// Of the spread that the noise gives.
        const GROSS: f64 = 0.1;
        /// And of the value, and of the adaptive run's own error.
        const OF_VALUE: f64 = 1e-3;
        const OF_ERROR: f64 = 100.0;
        /// Past so many steps, the comparison would cost too much.
        const LONGEST: f64 = 1e5;
        if !self.model.is_forced() || survey.steps > LONGEST || self.halvings_left(survey.stepping()) < 2.0 {
            return Ok(());
        }
        // A finer run has a budget, which a replica needs that would never stop without its noise.
        let variant = |probe, refinement, finer_decades| {
            let budget = Some(step_budget(survey.steps.max(1024.0)));
            Variant { probe: Some(probe), refinement, finer: Finer::Step, finer_decades, budget, ..survey.variant }
        };
        let run = |probe, refinement, decades| {
            let totals =
                self.sample(&Target::REFERENCE, variant(probe, refinement, decades), replicas_of(&survey.presample));
            totals.map(|totals| totals.outcome.samples)
        };
        let now = survey.variant.refinement;
        let adaptive = |decades| run(Probe::AdaptiveDrift, Refinement::default(), decades);
        let (noisy, fixed) = (run(Probe::WithNoise, now, 0)?, run(Probe::DriftAlone, now, 0)?);
        let (loose, tight) = match (adaptive(0), adaptive(1)) {
            // The model is too large for the stiff solver.
            (Err(Error::Model(_)), _) => return Ok(()),
            (loose, tight) => (loose?, tight?),
        };
        // Fixed steps chatter on a switch, as they would not with the noise.
        let has_slid = self
            .lowered(Precision::F64, variant(Probe::AdaptiveDrift, Refinement::default(), 1))?
            .output_of(Gauge::HasSlid);
        if tight.iter().any(|sample| has_slid.is_some_and(|cell| sample.cells[cell] > 0.0)) {
            return Ok(());
        }
        let is_missed = |cell: usize| {
            let apart = |other: &[Sample]| {
                Running::of(zip(other, &tight).map(|(a, b)| (a.cells[cell] - b.cells[cell]).abs())).mean
            };
            let spread = Running::of(noisy.iter().map(|sample| sample.cells[cell]));
            // Under chaos the adaptive runs differ as much.
            apart(&fixed) > (GROSS * spread.sd()).max(OF_VALUE * spread.mean.abs()).max(OF_ERROR * apart(&loose))
        };
        let outputs = (0..self.model.outputs.len()).filter(|&cell| !self.model.outputs[cell].is_condition);
        let states = self.model.states.iter().filter(|state| state.equation.is_some()).count();
        match outputs.chain((self.model.outputs.len()..).take(states)).any(is_missed) {
            true => Err(Halt::Amend(Amendment::Refine(Refinement { level: now.level + 2, ..now }))),
            false => Ok(()),
        }
    }

    /// How many more times the step may be halved.
    pub(super) fn halvings_left(self, Stepping { variant, steps }: Stepping) -> f64 {
        (MOST_STEPS / steps.max(1.0)).log2().floor().clamp(0.0, self.halvings_in_run(variant.refinement))
    }

    fn halvings_in_run(self, refinement: Refinement) -> f64 {
        let fitting =
            self.length().map_or(f64::INFINITY, |length| (MOST_IN_RUN * self.step(refinement) / length).log2().floor());
        fitting.clamp(0.0, Refinement::MOST_LEVELS.saturating_sub(refinement.level).into())
    }

    pub(super) fn can_be_implicit(self, survey: &Survey) -> Result<bool, Error> {
        match self.is_stable(survey, Refinement { is_implicit: true, ..survey.variant.refinement }) {
            // The model is too large for it.
            Err(Error::Model(_)) => Ok(false),
            is_stable => is_stable,
        }
    }

    /// Whether most of the presample gets through without a failure that the step could have caused.
    fn is_stable(self, survey: &Survey, refinement: Refinement) -> Result<bool, Error> {
        let totals =
            self.sample(&Target::REFERENCE, Variant { refinement, ..survey.variant }, replicas_of(&survey.presample))?;
        let unstable = totals.failures().filter(|(fault, _)| fault.cause.may_be_instability());
        Ok(2 * unstable.map(|(_, failure)| failure.count).sum::<u64>() <= totals.outcome.replicas)
    }

    pub(super) fn step(self, refinement: Refinement) -> f64 {
        if let Some(Method::Fixed { dt, .. }) = self.model.method_under(refinement) { dt } else { 0.0 }
    }

    fn length(self) -> Option<f64> {
        let Expr::Number(length) = self.model[self.model.time.as_ref()?.length].expr else { return None };
        length.is_finite().then_some(length)
    }
}
