//! Whether a step under noise is short enough against the model's own time scales for its half to show its error.

use std::collections::BTreeSet;
use std::iter::zip;

use super::finer::Stepping;
use super::noise_step::STIFF;
use crate::backend::Replicas;
use crate::digits::{short, significant};
use crate::ir::Precision;
use crate::lang::model::{Method, Refinement, Scheme};
use crate::lower::{Gauge, Variant};
use crate::stats::Running;
use crate::study::pilot::Survey;
use crate::study::plan::{Amendment, Halt};
use crate::study::results::{Warning, WarningKind};
use crate::study::runner::{Target, replicas_of};
use crate::study::{Error, Study};

/// An open step spans at most so many of the drift's time scales, and at most this share of the steps ends at a crossing.
const OPEN: Resolution = Resolution { stiffness: 0.5, noisy_stiffness: 0.5, crossings: 0.2 };
/// Past these, a result is wrong whatever a comparison says. An explicit step is unstable from there on.
const GROSS: Resolution = Resolution { stiffness: 2.0, noisy_stiffness: 2.0, crossings: 0.4 };
/// An explicit step that is too long sends the states astray, where the rates may be of any size.
const MOST_HALVINGS: f64 = 4.0;

/// The means of the [gauges](Gauge::Stiffness) of these names.
#[derive(Clone, Copy)]
pub struct Resolution {
    stiffness: f64,
    noisy_stiffness: f64,
    crossings: f64,
}

impl Resolution {
    /// How often the step must be halved to come within the limits, if it is explicit and if it is implicit.
    fn halvings(self, limits: Self) -> [f64; 2] {
        let needed = |found: f64, limit: f64| (found / limit).log2().ceil().max(0.0);
        [needed(self.stiffness, limits.stiffness), needed(self.noisy_stiffness, limits.noisy_stiffness)]
            .map(|halvings| halvings.max(needed(self.crossings, limits.crossings)))
    }
}

impl Study<'_> {
    /// Refines an open step that is too long to be compared, and chooses between an explicit and an implicit one.
    pub(super) fn validate_resolution(self, survey: &Survey) -> Result<Resolution, Halt> {
        let (resolution, now) =
            (self.resolution(survey.variant, replicas_of(&survey.presample))?, survey.variant.refinement);
        let ([explicit, implicit], left) = (resolution.halvings(OPEN), self.halvings_left(survey.stepping()));
        let is_stiff = explicit > implicit + f64::from(STIFF) || explicit > left && explicit > implicit;
        let (halvings, is_implicit) = match now.is_implicit {
            false if is_stiff && self.can_be_implicit(survey)? => (0.0, true),
            false => (explicit.min(MOST_HALVINGS), false),
            // The explicit step has the higher order, so it returns if it would need no more halvings.
            true => (implicit, !(implicit > 0.0 && explicit <= implicit && implicit <= left)),
        };
        match (Refinement { level: now.level + halvings.min(left) as u8, is_implicit, ..now }) {
            refinement if refinement == now => Ok(resolution),
            refinement => Err(Halt::Amend(Amendment::Refine(refinement))),
        }
    }

    /// For a step that is pinned, or that can be halved no more.
    pub(super) fn resolution_warning(self, survey: &Survey) -> Result<Option<Warning>, Error> {
        const FEW: usize = 32;
        let Some(Method::Fixed { scheme, dt }) = self.model.method_under(survey.variant.refinement) else {
            return Ok(None);
        };
        let few =
            || Replicas::List(survey.numbers.iter().copied().step_by(survey.numbers.len().div_ceil(FEW)).collect());
        let resolution = match survey.resolution {
            Some(known) => known,
            None if self.model.noises.is_empty() => return Ok(None),
            None => self.resolution(survey.variant, few())?,
        };
        let halvings = |limits| resolution.halvings(limits)[usize::from(scheme == Scheme::Implicit)];
        let why = match resolution.crossings > GROSS.crossings {
            true => "noise crosses a condition in most steps",
            false => "it is longer than the time in which a state relaxes or swings",
        };
        let message = format!("a `dt` of {} is too coarse: {why}", short(dt));
        let advice =
            format!("write `method {} dt {}`, or less", scheme.name(), significant(dt / halvings(OPEN).exp2(), 1));
        Ok((halvings(GROSS) > 0.0).then(|| Warning::new(WarningKind::MethodError, message).advise(advice)))
    }

    /// Those of these replicas for which some step was long enough to be unstable.
    pub(super) fn unstable(self, variant: Variant, replicas: Replicas) -> Result<Vec<u64>, Error> {
        let [peaks] = self.gauged(variant, replicas.clone(), [Gauge::PeakStiffness])?;
        let places = (0..replicas.len()).filter(|&place| peaks[place as usize] > GROSS.stiffness);
        Ok(places.map(|place| replicas.number(place)).collect())
    }

    /// The first of these failed replicas that gets through at a far shorter step, and shows there that it is stiff.
    pub(super) fn stiff_among(self, stepping: Stepping, failed: Vec<u64>) -> Result<Option<u64>, Error> {
        let (now, halvings) = (stepping.variant.refinement, self.halvings_left(stepping).min(STIFF.into()));
        if failed.is_empty() || now.is_implicit {
            return Ok(None);
        }
        let variant = stepping.under(Refinement { level: now.level + halvings as u8, ..now }).variant;
        let failed = Vec::from_iter(BTreeSet::from_iter(failed));
        let [stiffness] = self.gauged(variant, Replicas::List(failed.clone()), [Gauge::Stiffness])?;
        let is_stiff = |&(_, stiffness): &(u64, f64)| stiffness * halvings.exp2() > GROSS.stiffness;
        Ok(zip(failed, stiffness).find(is_stiff).map(|(replica, _)| replica))
    }

    fn resolution(self, variant: Variant, replicas: Replicas) -> Result<Resolution, Error> {
        let gauges = self.gauged(variant, replicas, [Gauge::Stiffness, Gauge::NoisyStiffness, Gauge::Crossings])?;
        let [stiffness, noisy_stiffness, crossings] = gauges.map(|values| Running::of(values.into_iter()).mean);
        Ok(Resolution { stiffness, noisy_stiffness, crossings })
    }

    /// Each gauge's value in each replica: NaN in one that fails.
    fn gauged<const N: usize>(
        self,
        variant: Variant,
        replicas: Replicas,
        gauges: [Gauge; N],
    ) -> Result<[Vec<f64>; N], Error> {
        let variant = Variant { resolution: true, ..variant };
        let samples = self.sample(&Target::REFERENCE, variant, replicas)?.outcome.samples;
        let lowered = self.lowered(Precision::F64, variant)?;
        let cells = gauges.map(|gauge| lowered.output_of(gauge).expect("the variant has the gauge"));
        Ok(cells.map(|cell| samples.iter().map(|sample| sample.cells[cell]).collect()))
    }
}
