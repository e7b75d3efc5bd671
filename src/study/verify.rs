//! Checks a study against the reference, against a finer step, and against its own standard errors.

use serde::Serialize;

use super::listed::Listed;
use super::results::Failure;
use super::results::{Backend, FORMAT, Warning};
use super::runner::{Target, has_failed};
use super::{Error, Study, together};
use crate::backend::{Replicas, Sample};
use crate::ir::Precision;
use crate::lower::{Finer, Lowered};
use crate::stats::Running;
use crate::study::validate::{Comparison, Difference, Stepping, has_spread};

/// What [`Study::verify`] found. It serialises to the JSON of `verify --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// The version of the JSON layout.
    pub format: u32,
    /// Whether every check passed.
    pub ok: bool,
    /// The model's name.
    pub model: String,
    /// How many replicas were compared.
    pub replicas: u64,
    /// How many of them failed on the back end.
    pub failed: u64,
    /// The back end that was checked.
    pub backend: Backend,
    /// The name of its adapter or processor.
    pub device: String,
    /// Its precision.
    pub precision: Precision,
    /// What the reader should know besides.
    pub warnings: Vec<Warning>,
    /// A trace is checked at every time, and listed at its worst.
    pub checks: Vec<Check>,
}

/// One statistic under one kind of check.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What was compared.
    pub kind: CheckKind,
    /// The statistic, in words.
    pub name: String,
    /// The size of the difference.
    pub difference: f64,
    /// The largest size that passes.
    pub allowed: f64,
    /// Whether the check passed.
    pub ok: bool,
    /// For a mean: the largest difference in one replica. It fails no check, since chaos may make it large.
    pub largest: Option<Largest>,
}

/// What a [`Check`] compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckKind {
    /// The back end with the CPU reference in f64.
    Backend,
    /// The reference with itself at half the step and the clock's interval, or a tighter tolerance.
    Step,
    /// The scatter between blocks of replicas with what the standard error predicts, as a share of the latter.
    Noise,
}

/// The replica that differs most.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Largest {
    /// By how much.
    pub difference: f64,
    /// Its number.
    pub replica: u64,
}

impl Study<'_> {
    /// Runs every replica as [`run`](Self::run) would, on the reference, and on the reference with a finer step or
    /// tolerance, and compares them. A disagreement is no error: see [`Verification::ok`].
    ///
    /// ```
    /// use grapeshot::{Engine, Model, Options, Overrides};
    ///
    /// let text = "state y = uniform(1, 2); d/dt y = -y; time 0 to 1; method euler dt 0.1; output y";
    /// let model = Model::parse("decay.shot", text, &Overrides::default())?;
    /// let verification = Engine::new().study(&model, &Options::default()).verify()?;
    /// assert!(!verification.ok, "Euler's step is too coarse");
    /// # Ok::<(), grapeshot::Error>(())
    /// ```
    ///
    /// # Errors
    /// Any [`Error`] but [`Error::Failed`]; failed replicas are counted in the verification.
    pub fn verify(self) -> Result<Verification, Error> {
        let (model, replicas) = (self.model, self.options.replicas);
        let (survey, plan) = self.surveyed_plan()?;
        let pilot = self.pilot(&survey)?;
        let (target, variant, cells) = (&plan.target, pilot.variant, survey.work.cells);
        let comparison = || Comparison::new(model.outputs.len(), cells);
        let (mut backend, mut step) = (comparison(), model.is_refinable(variant.refinement).then(comparison));
        let lowered = self.lowered(Precision::F64, variant)?;
        let (mut blocks, mut failed, mut first_failed) = (Blocks::new(self, &lowered), 0, None);

        let batch = survey.work.most_samples();
        let is_hopeless = pilot.all_failed() && self.ends_if_pilot_fails(&survey);
        let all = if is_hopeless { survey.replicas() } else { Replicas::Range(0..replicas) };
        for start in (0..all.len()).step_by(batch as usize) {
            let end = all.len().min(start + batch);
            let sample = |target: &Target, variant| {
                Ok::<_, Error>(self.sample(target, variant, all.slice(start..end))?.outcome.samples)
            };
            let on_target = || (!target.is_reference()).then(|| sample(target, variant)).transpose();
            let (reference, chosen) = together(|| sample(&Target::REFERENCE, variant), on_target);
            let (reference, chosen) = (reference?, chosen?);
            let chosen = chosen.as_ref().unwrap_or(&reference);
            backend.add(&reference, chosen);
            blocks.add(chosen);
            failed += chosen.iter().filter(|sample| has_failed(sample)).count() as u64;
            first_failed = first_failed.or(chosen.iter().find(|sample| has_failed(sample)).map(|it| it.replica));
            if let Some(step) = &mut step {
                let runs = self.finer_run(
                    &Target::REFERENCE,
                    Stepping { variant, ..survey.stepping() },
                    Finer::Clock,
                    reference,
                )?;
                runs.add_all_to(step);
            }
            self.monitor.report(end as f64);
        }

        step.iter_mut().for_each(|step| step.take_for_zero(|_, _| true));
        let mut checks = Vec::new();
        for (kind, comparison) in [(CheckKind::Backend, Some(backend)), (CheckKind::Step, step)] {
            let differences = comparison.iter().flat_map(|found| found.differences(model, &lowered, replicas, 1.0));
            checks.extend(differences.map(|difference| Check::paired(kind, difference)));
        }
        checks.extend(blocks.checks());
        let mut warnings = [model.lowering_warnings(&lowered), plan.warnings].concat();
        if let Some(replica) = first_failed {
            let totals = self.sample(target, variant, Replicas::List(vec![replica]))?;
            warnings.extend(self.failures(target, &totals, true).into_iter().map(|first| {
                let cause = if failed > 1 { format!("in the first, {}", first.cause) } else { first.cause };
                Failure { count: failed, cause, ..first }.warning(all.len(), model.time.as_ref().map(|it| &*it.name))
            }));
        }
        Ok(Verification {
            format: FORMAT,
            ok: checks.iter().all(|check| check.ok),
            model: model.name().to_owned(),
            replicas: all.len(),
            failed,
            backend: target.backend(),
            device: target.device(),
            precision: target.precision,
            warnings,
            checks,
        })
    }
}

impl Check {
    fn paired(kind: CheckKind, Difference { name, gap, largest, .. }: Difference) -> Self {
        let largest = largest.map(|(difference, replica)| Largest { difference, replica });
        Self { kind, name, difference: gap.size.abs(), allowed: gap.allowed(1.0), ok: gap.is_allowed(1.0), largest }
    }
}

/// Korn's check of the noise: the means of blocks of consecutive replicas must scatter as independent ones would.
struct Blocks<'a> {
    replicas: u64,
    /// For each output, its values in each block.
    outputs: Vec<(Listed<'a>, Vec<Running>)>,
}

impl<'a> Blocks<'a> {
    const COUNT: u64 = 64;
    /// The scatter may be off by so many of its own standard errors.
    const SIGNIFICANT: f64 = 4.5;

    /// A model that draws nothing, such as a grid over `replica`, has no noise to check. Rows, IDs and Sobol points
    /// are not meant to be independent.
    fn new(study: Study<'a>, lowered: &'a Lowered) -> Self {
        let (model, replicas) = (study.model, study.options.replicas);
        let is_independent = !study.is_scrambled() && study.options.inputs.is_none() && model.ids().is_none();
        let outputs = model.listed(lowered).filter(|_| model.is_random() && is_independent);
        Self {
            replicas,
            outputs: outputs.map(|output| (output, vec![Running::default(); Self::COUNT as usize])).collect(),
        }
    }

    fn add(&mut self, samples: &[Sample]) {
        for sample in samples {
            let block = (sample.replica * Self::COUNT / self.replicas) as usize;
            let values = self.outputs.iter_mut().map(|(output, blocks)| (blocks, sample.cells[output.cell]));
            values.filter(|(_, value)| !value.is_nan()).for_each(|(blocks, value)| blocks[block].add(value));
        }
    }

    fn checks(&self) -> impl Iterator<Item = Check> {
        self.outputs.iter().filter_map(|(output, blocks)| {
            let (ratio, se) = scatter_ratio(blocks)?;
            let (difference, allowed) = ((ratio - 1.0).abs(), Self::SIGNIFICANT * se);
            let name = format!("scatter of `{}` between blocks", output.name);
            Some(Check { kind: CheckKind::Noise, name, difference, allowed, ok: difference <= allowed, largest: None })
        })
    }
}

/// The scatter of the blocks' means over what the scatter of all values predicts, and the error of that ratio.
fn scatter_ratio(blocks: &[Running]) -> Option<(f64, f64)> {
    let blocks = || blocks.iter().filter(|block| block.n > 0.0);
    let (dof, n) = (blocks().count() as f64 - 1.0, blocks().map(|block| block.n).sum::<f64>());
    let mean: f64 = blocks().map(|block| block.n / n * block.mean).sum();
    let between: f64 = blocks().map(|block| block.n * (block.mean - mean).powi(2)).sum();
    let within: f64 = blocks().map(|block| (block.n - 1.0) * block.sd().powi(2)).sum();
    let sd = ((between + within) / (n - 1.0)).sqrt();
    (dof > 0.0 && sd.is_finite() && has_spread(mean, sd))
        .then(|| ((between / dof).sqrt() / sd, (2.0 * dof).sqrt().recip()))
}
