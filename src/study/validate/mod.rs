//! Compares a plan with something better, on the same draws: a finer method, and the reference's arithmetic.

mod accuracy;
mod comparison;
mod extremes;
mod finer;
mod gap;
mod leaps;
mod method;
mod noise_step;
mod rare_paths;
mod resolution;
mod rounding;

pub(super) use self::accuracy::Measurement;
pub use self::accuracy::{Accuracy, Discrepancy};
pub(super) use self::comparison::{Comparison, Difference};
pub(super) use self::finer::Stepping;
pub(super) use self::gap::has_spread;
pub(super) use self::leaps::leap_if;
pub(super) use self::resolution::Resolution;
use super::pilot::Survey;
use super::plan::{Halt, Plan};
use super::results::{Warning, WarningKind};
use super::runner::{Target, Totals};
use super::{Error, Study};
use crate::lower::Lowered;

/// What the study chooses may move a statistic by this share of its final standard error. What the user pins may move
/// it by all of that.
const OPEN_SHARE: f64 = 0.2;
const PINNED_SHARE: f64 = 1.0;

/// What a check adds to a plan.
#[derive(Default)]
pub(super) struct Findings {
    measurement: Option<Measurement>,
    warnings: Vec<Warning>,
}

impl Findings {
    /// The warning of a later measurement of the method replaces an earlier one.
    pub fn add_to(self, plan: &mut Plan) {
        self.measurement.iter().for_each(|measurement| plan.accuracy.add(measurement));
        if self.measurement.is_some() && self.warnings.iter().any(|warning| warning.kind == WarningKind::MethodError) {
            plan.warnings.retain(|earlier| earlier.kind != WarningKind::MethodError);
        }
        plan.warnings.extend(self.warnings);
    }
}

impl Study<'_> {
    pub(super) fn has_side_checks(self) -> bool {
        self.model.integrates() || !self.model.tables.is_empty()
    }

    /// The checks that change no plan, and so may run beside the job.
    pub(super) fn side_checks(self, target: &Target, survey: &Survey) -> Result<Findings, Error> {
        let mut findings = self.measure_pinned_method(target, survey, self.options.replicas)?;
        if findings.warnings.is_empty() {
            findings.warnings.extend(self.resolution_warning(survey)?);
        }
        findings.warnings.extend(self.audit_tables(&*self.pilot(survey)?)?);
        Ok(findings)
    }

    /// Tries the replicas of a finished job that failed or stand out: in f64, and with a finer step. `place` tells a
    /// reader which job of several it is.
    pub(super) fn validate_totals(self, plan: &mut Plan, totals: &Totals, place: &str) -> Result<(), Halt> {
        if !self.has_suspects(totals) {
            return Ok(());
        }
        leap_if(totals.needs_leaps() && !plan.is_final, totals.variant.refinement)?;
        if plan.on_trial
            && let Some(fault) = self.fault_in_run(&plan.target, totals)?
        {
            // Jobs that run together share their guards.
            self.reject(plan, &(fault + if totals.tripped.is_some() { "" } else { place }))?;
        }
        self.validate_rare_paths(plan, totals)
    }

    /// How far a quick comparison comes towards a difference that matters, if it comes near.
    pub(super) fn excess(self, lowered: &Lowered, mut comparison: Comparison, share: f64) -> Option<f64> {
        const NEAR: f64 = 0.5;
        comparison.take_for_zero(|_, _| true);
        let measurement = comparison.measure(String::new(), self.model, lowered, self.options.replicas, share);
        measurement.largest(share).map(|found| found.gap.excess(share)).filter(|&excess| excess > NEAR)
    }

    /// How many independent replicas would make the sharpest output as sharp. Scrambles are worth more than their number,
    /// and a run to a target may have outgrown its plan.
    pub(super) fn effective_size(self, totals: &Totals) -> u64 {
        let (outcome, planned) = (&totals.outcome, self.options.replicas);
        // A condition that the scrambles split exactly would ask of all other outputs a sharpness that they lack.
        let cells = (0..self.model.outputs.len()).filter(|&cell| !self.model.outputs[cell].is_condition);
        let found = cells.map(|cell| outcome.summary.describe(cell));
        // For a shard's sake: the error of scrambles typically falls in step with the number of replicas.
        let whole = (planned as f64 / outcome.replicas.max(1) as f64).max(1.0);
        let growth = if self.options.target_se.is_empty() { whole } else { 1.0 };
        let effective_size = found.filter_map(|found| Some((growth * found.sd? / found.se?).powi(2) as u64));
        effective_size.filter(|_| self.is_scrambled()).fold(planned.max(outcome.replicas), u64::max)
    }

    /// Judges the plan again if the result has turned out far sharper than it was made for.
    pub(super) fn validate_effective_size(self, plan: &mut Plan, survey: &Survey, totals: &Totals) -> Result<(), Halt> {
        let effective_size = self.effective_size(totals);
        if effective_size / 2 > self.options.replicas {
            self.validate_rounding_at(plan, survey, effective_size)?;
            self.validate_open_method(plan, survey, effective_size)?;
            self.validate_leaps(plan, survey, effective_size)?;
            self.measure_pinned_method(&plan.target, survey, effective_size)?.add_to(plan);
        }
        Ok(())
    }
}
