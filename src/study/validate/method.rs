//! The error of the method. One that is open is refined until it moves no result; one that is pinned is measured.

use super::finer::{Runs, Stepping, finer_decades};
use super::gap::Gap;
use super::{Comparison, Difference, Findings, Measurement, OPEN_SHARE, PINNED_SHARE, leap_if};
use crate::backend::{Replicas, Sample};
use crate::digits::{short, significant};
use crate::ir::Precision;
use crate::lang::model::{Adaptive, Method, Refinement, Scheme, leap_share};
use crate::lower::Finer;
use crate::study::pilot::{Survey, scatter};
use crate::study::plan::{Amendment, Constraints, Halt, Plan};
use crate::study::results::{Warning, WarningKind};
use crate::study::runner::Target;
use crate::study::work::Work;
use crate::study::{Error, Study};

/// Below this, the finer run would be nothing but rounding.
const TIGHTEST: f64 = 1e-13;
/// So few replicas are the least that is compared.
const FEWEST: usize = 32;
/// A step is halved so often at one time, or more if its error would otherwise still exceed a standard error.
const USUAL_HALVINGS: f64 = 5.0;
const MOST_HALVINGS: f64 = 8.0;
/// A tolerance gets so many decades beyond what seems needed.
const SPARE_DECADES: f64 = 0.7;
/// An open method is compared on one replica in so many, or in so many of a small study.
const ONE_IN: [u64; 2] = [256, 8];
/// Under noise, so many of its own standard errors make a difference worth a finer step, in so many replicas or in
/// a quarter of a small run.
const HINT: f64 = 2.5;
const FEWEST_FOR_HINT: u64 = 200;
/// The sample grows by this factor until it settles the matter.
const GROWTH: u64 = 16;

/// One kind of comparison.
#[derive(Clone, Copy)]
pub(super) struct Standard {
    pub finer: Finer,
    pub share: f64,
    /// How many independent replicas the result is as sharp as.
    pub effective_size: u64,
}

impl Standard {
    fn open(effective_size: u64) -> Self {
        Self { finer: Finer::Step, share: OPEN_SHARE, effective_size }
    }
}

impl Study<'_> {
    /// A survey whose presample shows no error of an open method that matters. It runs before any machine is chosen.
    pub(in crate::study) fn validated_survey(self, constraints: &Constraints) -> Result<Survey, Halt> {
        let mut survey = self.survey(constraints.refinement)?;
        leap_if(survey.needs_leaps && !constraints.is_final, constraints.refinement)?;
        if self.model.has_open_method() {
            let standard = Standard::open(self.options.replicas);
            let runs = self.finer_run(&Target::REFERENCE, survey.stepping(), Finer::Step, survey.presample.clone())?;
            if self.model.has_fixed_step() && !constraints.is_final {
                self.validate_stability(&survey, &runs)?;
                survey.resolution = Some(self.validate_resolution(&survey)?);
                self.validate_forcing(&survey)?;
            }
            let measurement = self.measurement(&survey, standard, runs.comparison())?;
            if !constraints.is_final {
                self.refine_if_need_be(&survey, &measurement)?;
            }
            survey.measurement = Some(measurement);
        }
        Ok(survey)
    }

    /// Goes on from the presample to a larger sample.
    pub(in crate::study) fn validate_open_method(
        self,
        plan: &mut Plan,
        survey: &Survey,
        effective_size: u64,
    ) -> Result<(), Halt> {
        if !self.model.has_open_method() {
            return Ok(());
        }
        let known = survey.measurement.clone().filter(|_| effective_size == self.options.replicas);
        let measurement = self.measure(&plan.target, survey, Standard::open(effective_size), known)?;
        if !plan.is_final {
            self.refine_if_need_be(survey, &measurement)?;
        }
        let advice = match (plan.is_final, self.method_of(survey)) {
            (true, method) => format!("start a new run with {}", suggestion(method, &measurement)),
            (_, Method::Adaptive(_)) => {
                "under chaos only the statistics of replicas that differ converge; a tiny difference of large values needs a state of its own".into()
            }
            (_, Method::Fixed { .. }) => "accept that error, or ask for fewer replicas".into(),
        };
        let what = if plan.is_final { "the method is too coarse" } else { "the result does not converge" };
        self.method_findings(survey, Finer::Step, measurement, what, advice).add_to(plan);
        Ok(())
    }

    /// This changes no plan, so it may run beside the job.
    pub(in crate::study) fn measure_pinned_method(
        self,
        target: &Target,
        survey: &Survey,
        effective_size: u64,
    ) -> Result<Findings, Error> {
        let has_atol = matches!(self.model.method(), Some(Method::Adaptive(Adaptive { atol: Some(_), .. })));
        if !self.model.integrates() || self.model.has_open_method() && !has_atol {
            return Ok(Findings::default());
        }
        let finer = self.pinned_finer();
        let measurement =
            self.measure(target, survey, Standard { finer, share: PINNED_SHARE, effective_size }, None)?;
        let method = self.method_of(survey);
        let (what, otherwise) = match method {
            Method::Fixed { .. } => ("the step is too coarse", "or leave the method out"),
            Method::Adaptive(_) => ("the tolerance is too loose", "or leave the tolerances out"),
        };
        let advice = format!("write {}, {otherwise}", suggestion(method, &measurement));
        Ok(self.method_findings(survey, finer, measurement, what, advice))
    }

    /// The share of a standard error by which the model's method may move a statistic.
    pub(in crate::study) fn method_share(self) -> f64 {
        if self.model.has_open_method() || !self.model.integrates() { OPEN_SHARE } else { PINNED_SHARE }
    }

    /// A fixed clock is a part of the model, unless the user also chose a fixed step to go with it.
    pub(in crate::study) fn pinned_finer(self) -> Finer {
        if self.model.has_fixed_step() && !self.model.has_open_method() { Finer::Clock } else { Finer::Atol }
    }

    fn method_of(self, survey: &Survey) -> Method {
        self.model.method_under(survey.variant.refinement).expect("the model has a method")
    }

    /// The difference that calls for a finer method, if one does. One halving too many only costs time, so where the
    /// step `is_random` an output's mean needs less evidence.
    pub(super) fn gap_to_close(self, measurement: &Measurement, is_random: bool) -> Option<Gap> {
        // Among many outputs, chance reaches further.
        let significant = (HINT * HINT + 2.0 * (self.model.outputs.len().max(1) as f64).ln()).sqrt();
        let hints = |found: &&Difference| {
            let is_mean = found.cell < self.model.outputs.len() && found.largest.is_some();
            is_mean && is_random && !found.gap.significant_at(significant).is_allowed(OPEN_SHARE)
        };
        let fewest = (self.options.replicas / 4).clamp(FEWEST as u64, FEWEST_FOR_HINT);
        let hint = || measurement.differences.iter().find(hints).filter(|_| measurement.replicas >= fewest);
        measurement.fault(OPEN_SHARE).or_else(hint).map(|found| found.gap)
    }

    fn refine_if_need_be(self, survey: &Survey, measurement: &Measurement) -> Result<(), Halt> {
        let Some(gap) = self.gap_to_close(measurement, self.model.has_fixed_step()) else { return Ok(()) };
        let (excess, now) = (gap.size.abs() / gap.harmless(OPEN_SHARE), survey.variant.refinement);
        let levels = match self.method_of(survey) {
            Method::Fixed { scheme, .. } => {
                let order = if self.model.is_smooth() { order(scheme) } else { 1.0 };
                halvings_for(gap, order).min(self.halvings_left(survey.stepping()))
            }
            // No further than the finer run has shown that the method can go.
            Method::Adaptive(Adaptive { rtol, .. }) => (rtol / TIGHTEST)
                .log10()
                .round()
                .min((excess.log10() + SPARE_DECADES).ceil().min(finer_decades(survey.steps).into())),
        };
        match levels as u8 {
            0 => Ok(()),
            levels => Err(Halt::Amend(Amendment::Refine(Refinement { level: now.level + levels, ..now }))),
        }
    }

    /// Compares ever more replicas, until a difference matters, the matter is settled, or that would cost too much.
    pub(super) fn measure(
        self,
        target: &Target,
        survey: &Survey,
        standard: Standard,
        known: Option<Measurement>,
    ) -> Result<Measurement, Error> {
        let (pilot, all) = (self.pilot(survey)?, self.options.replicas);
        let stepping = Stepping { variant: pilot.variant, steps: survey.steps };
        let of_pilot = |size: usize| {
            let stride = (pilot.samples.len() / size).max(1);
            let coarse: Vec<Sample> = pilot.samples.iter().step_by(stride).cloned().collect();
            let runs = self.finer_run(&Target::REFERENCE, stepping, standard.finer, coarse)?;
            self.measurement(survey, standard, runs.comparison())
        };
        let (machine, most) = self.affordable(target, survey, all as f64);
        // A few replicas may meet a regime that the rest do not, so a plan rests on more than its presample.
        let least = if standard.finer <= Finer::Step {
            (all / ONE_IN[0]).max((all / ONE_IN[1]).min(pilot.samples.len() as u64)).min(most)
        } else {
            0
        };
        let (mut size, mut found) = match known {
            Some(known) => (survey.presample.len() as u64, known),
            None => (pilot.samples.len().min(2 * FEWEST) as u64, of_pilot(2 * FEWEST)?),
        };
        while found.fault(standard.share).is_none() && found.replicas > 0 {
            let most = most.max(if standard.finer == Finer::Leap || self.model.has_open_step() {
                self.sample_under_noise(survey, &found)
            } else {
                0
            });
            let goal = if found.is_settled { least } else { most.max(pilot.samples.len() as u64) };
            if goal < 2 * size {
                break;
            }
            (size, found) = if size < pilot.samples.len() as u64 && goal < 2 * pilot.samples.len() as u64 {
                (goal.min(pilot.samples.len() as u64), of_pilot(goal as usize)?)
            } else {
                let size = if found.is_settled || goal < 2 * GROWTH * size { goal } else { GROWTH * size };
                let mut comparison = Comparison::new(self.model.outputs.len(), survey.work.cells);
                for numbers in scatter(all.max(size), size).chunks(survey.work.most_samples() as usize) {
                    let runs = self.both_runs(&machine, stepping, standard.finer, Replicas::List(numbers.to_vec()))?;
                    runs.add_all_to(&mut comparison);
                }
                (size, self.measurement(survey, standard, comparison)?)
            };
        }
        Ok(found)
    }

    /// Where an open step changes the paths much, its bias shows only in a sample that is comparable to the run. A small run
    /// can afford several times its own size, from replicas past its last.
    fn sample_under_noise(self, survey: &Survey, found: &Measurement) -> u64 {
        const MOST: u64 = 1 << 20;
        const TIMES: u64 = 16;
        const OPERATIONS: f64 = 4e8;
        /// A difference of so many of its own standard errors is followed up on so many replicas, whatever they cost.
        const SUGGESTIVE: f64 = 1.5;
        const FOLLOW_UP: u64 = 256;
        let of_outputs = found.differences.iter().filter(|found| found.cell < self.model.outputs.len());
        let mut blurred = of_outputs.map(|found| found.gap).filter(Gap::is_blurred).peekable();
        if blurred.peek().is_none() {
            return 0;
        }
        let is_suggestive = blurred.any(|gap| !gap.significant_at(SUGGESTIVE).is_allowed(PINNED_SHARE));
        let wanted = ((OPERATIONS / survey.work.total()) as u64).max(if is_suggestive { FOLLOW_UP } else { 0 });
        let (all, times) = (self.options.replicas, if self.model.replica_node().is_some() { 1 } else { TIMES });
        (all / 2).max(wanted.min(times * all)).min(MOST)
    }

    /// Where to compare the two runs, and how many replicas of a job of `all` that may take.
    pub(in crate::study) fn affordable(self, target: &Target, survey: &Survey, all: f64) -> (Target, u64) {
        /// Of the job's time. Both runs together cost about `RUNS` replicas for each one.
        const PART: f64 = 0.08;
        const RUNS: f64 = 3.5;
        /// A short job may double its time, within these numbers of operations.
        const ALLOWANCE: [f64; 2] = [1e7, 1.5e9];
        /// The host's operations to keep and compare a replica, and each of its values.
        const PER_REPLICA: f64 = 3000.0;
        const PER_VALUE: f64 = 400.0;
        /// Each shard pays anew, so it takes no more replicas than this, or than this part of the study.
        const MOST: f64 = 262_144.0;
        const MOST_PART: f64 = 1.0 / 1024.0;
        let (work, keeping) = (survey.work.total(), PER_REPLICA + PER_VALUE * survey.work.cells as f64);
        let (speedup, in_f64) =
            (if target.gpu.is_some() { Work::GPU_SPEEDUP } else { 1.0 }, 2.0 * RUNS * work + keeping);
        let allowed = (all * work).clamp(ALLOWANCE[0], ALLOWANCE[1]) / in_f64;
        // A finer tolerance is beyond f32, so the CPU takes f64 for it. A GPU may have none. Leaps must not be halved
        // for the rounding of an f32 that was pinned, and so has passed no trial.
        let is_untried = self.options.precision.is_some() && self.model.leap_level(survey.variant.refinement).is_some();
        let (machine, paid) = match target.gpu.is_none() && (self.model.is_adaptive() || is_untried) {
            true => (Target::REFERENCE, PART * all * work / in_f64),
            false => (target.clone(), PART * all * work / (RUNS * work + speedup * keeping)),
        };
        let most = all.min((MOST_PART * all).max(MOST));
        let (machine, size) = if allowed >= paid { (Target::REFERENCE, allowed) } else { (machine, paid) };
        (machine, size.min(most) as u64)
    }

    fn measurement(
        self,
        survey: &Survey,
        standard: Standard,
        mut comparison: Comparison,
    ) -> Result<Measurement, Error> {
        let Standard { finer, share, effective_size } = standard;
        let (lowered, compared) = (self.lowered(Precision::F64, survey.variant)?, self.compared(survey, finer));
        let measure =
            |comparison: &Comparison| comparison.measure(compared.clone(), self.model, &lowered, effective_size, share);
        // Only where a tolerance is being chosen is it worth asking whether a tiny value is really 0.
        let asks = finer == Finer::Step && self.model.is_adaptive();
        comparison.take_for_zero(|_, share_of_scale| !asks || share_of_scale < TIGHTEST);
        let measurement = measure(&comparison);
        if measurement.fault(share).is_none_or(|found| comparison.may_be_zero(found.cell).is_none()) {
            return Ok(measurement);
        }
        let tightest = self.tightest_runs(survey)?.comparison();
        comparison.take_for_zero(|cell, _| tightest.replicas() == 0 || tightest.is_noise(cell));
        Ok(measure(&comparison))
    }

    fn compared(self, survey: &Survey, finer: Finer) -> String {
        if let Some(level) = self.model.leap_level(survey.variant.refinement).filter(|_| finer == Finer::Leap) {
            return format!(
                "leaps of {}% with {}%",
                significant(100.0 * leap_share(level), 2),
                significant(50.0 * leap_share(level), 2)
            );
        }
        let method = self.method_of(survey);
        match (method, finer.apply(method, finer_decades(survey.steps))) {
            (Method::Adaptive(own), Method::Adaptive(fine)) => format!("{} with {}", tolerances(own), tolerances(fine)),
            (Method::Fixed { dt, .. }, _) | (_, Method::Fixed { dt, .. }) => {
                format!("dt {} with {}", short(dt), short(dt / 2.0))
            }
        }
    }

    /// A value that is 0 stays as uncertain as it is small, however tight the tolerance. One that is merely tiny does not.
    fn tightest_runs(self, survey: &Survey) -> Result<Runs, Error> {
        const LEVEL: u8 = 5;
        let now = survey.variant.refinement;
        let refinement = Refinement { level: now.level.max(LEVEL), is_implicit: false, ..now };
        let coarse = Refinement { level: refinement.level - finer_decades(survey.steps), ..refinement };
        let (replicas, target) =
            (Replicas::List(survey.numbers.iter().copied().take(FEWEST).collect()), &Target::REFERENCE);
        // As a finer run, this one has a budget too.
        let stepping = survey.stepping().under(coarse);
        let mut tight = self.both_runs(target, stepping, Finer::Step, replicas)?.fine;
        tight.iter_mut().for_each(|sample| sample.cells.truncate(survey.work.cells));
        self.finer_run(target, survey.stepping().under(refinement), Finer::Step, tight)
    }

    fn method_findings(
        self,
        survey: &Survey,
        finer: Finer,
        measurement: Measurement,
        what: &str,
        advice: String,
    ) -> Findings {
        let change = match self.method_of(survey) {
            Method::Fixed { .. } if finer == Finer::Clock && self.model.has_fixed_clock() => {
                "halving `dt` and the clock's interval".to_owned()
            }
            Method::Fixed { dt, .. } if self.model.has_open_method() => format!("halving a `dt` of {}", short(dt)),
            Method::Fixed { .. } => "halving `dt`".to_owned(),
            Method::Adaptive(options) => format!("tightening `{}`", tolerances(options)),
        };
        let warning = match measurement.fault(PINNED_SHARE) {
            Some(found) => Some(
                Warning::new(WarningKind::MethodError, format!("{what}: {change} {}", found.in_words(PINNED_SHARE)))
                    .advise(advice),
            ),
            None if measurement.replicas == 0 => {
                let message = format!("the method's error is unknown: {change} takes too many steps");
                Some(Warning::new(WarningKind::MethodError, message).advise("compare runs with different settings"))
            }
            None => None,
        };
        Findings { measurement: Some(measurement), warnings: Vec::from_iter(warning) }
    }
}

/// Noise hides the last of the error, so a step of this order must get there from a difference that still shows.
pub(super) fn halvings_for(gap: Gap, order: f64) -> f64 {
    let excess = gap.size.abs() / gap.harmless(OPEN_SHARE);
    let halvings = |excess: f64| ((2.0 * excess).log2() / order).ceil();
    let (wanted, needed) = (halvings(excess), halvings(OPEN_SHARE * excess));
    let is_sure = gap.own_se > 0.0 && !gap.is_allowed(OPEN_SHARE);
    wanted.min(if is_sure { needed.clamp(USUAL_HALVINGS, MOST_HALVINGS) } else { USUAL_HALVINGS })
}

/// In the weak sense, or at least this.
fn order(scheme: Scheme) -> f64 {
    if [Scheme::EULER, Scheme::Implicit].contains(&scheme) { 1.0 } else { 2.0 }
}

fn tolerances(Adaptive { rtol, atol, .. }: Adaptive) -> String {
    format!("rtol {rtol:e}{}", atol.map_or(String::new(), |atol| format!(" atol {atol:e}")))
}

/// The options under which the largest difference should no longer matter.
fn suggestion(method: Method, measurement: &Measurement) -> String {
    /// Of what would not matter.
    const AIM: f64 = 0.3;
    let gap = measurement.largest(PINNED_SHARE).map(|found| found.gap);
    let share = gap.map_or(1.0, |gap| (AIM * gap.harmless(PINNED_SHARE) / gap.size.abs()).clamp(1e-6, 0.5));
    match method {
        Method::Fixed { scheme, dt } => format!("`dt {}`", significant(dt * share.powf(1.0 / order(scheme)), 1)),
        Method::Adaptive(options) => {
            let round =
                |tolerance: f64| format!("1e{}", (share * tolerance).log10().floor()).parse().unwrap_or(tolerance);
            format!(
                "`{}`",
                tolerances(Adaptive {
                    rtol: round(options.rtol).max(TIGHTEST).min(options.rtol),
                    atol: options.atol.map(round),
                    ..options
                })
            )
        }
    }
}
