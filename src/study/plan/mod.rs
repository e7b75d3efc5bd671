//! The one loop of every job: plan, execute, validate, and amend.
//!
//! A plan follows from the model, the options and the [`Constraints`]. Whatever finds it wanting halts the job with an
//! [`Amendment`]. That tightens the constraints, and the job is planned again.

mod estimate;
mod head_start;
mod machine;

pub(super) use self::estimate::JobSize;
use super::pilot::Survey;
use super::results::{Accuracy, Backend, Draw, Reasons, Warning, WarningKind};
use super::runner::Target;
use super::validate::leap_if;
use super::{Error, Study, together};
use crate::backend::{DeviceError, HeadStart, gpu};
use crate::ir::{Precision, Program};
use crate::lang::model::Refinement;

/// How a job is to run, the grounds for that, and what has been found of its errors.
#[derive(Clone)]
pub(super) struct Plan {
    pub target: Target,
    pub reasons: Reasons,
    pub warnings: Vec<Warning>,
    pub accuracy: Accuracy,
    /// Whether the target's arithmetic is to be compared with the reference.
    pub on_trial: bool,
    /// Whether it is too late to refine the method, so that its error can only be reported.
    pub is_final: bool,
    /// Whether the whole job may still be made again for the sake of a few replicas.
    pub may_retry: bool,
    pub size: JobSize,
    /// Held so that the job goes on from there.
    _head_start: Option<HeadStart>,
}

/// What earlier plans have shown.
#[derive(Clone, Default)]
pub(super) struct Constraints {
    pub refinement: Refinement,
    /// Why the job needs f64, and why it must keep off the GPU.
    pub needs_f64: Option<String>,
    pub needs_cpu: Option<String>,
    /// How often a whole run has been made again for the sake of a few replicas.
    pub retries: u32,
    /// As in [`Plan`].
    pub is_final: bool,
}

pub(super) enum Amendment {
    Refine(Refinement),
    /// Likewise, after failures or outliers in the run itself.
    Retry(Refinement),
    UseF64(String),
    UseCpu(String),
}

/// Why a plan was not carried out.
pub(super) enum Halt {
    Amend(Amendment),
    Error(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<DeviceError> for Halt {
    fn from(error: DeviceError) -> Self {
        Self::Error(error.into())
    }
}

impl Halt {
    /// For a check of replicas that have finished, which are worth reporting even if an interrupt cuts the check short.
    pub fn unless_interrupted(checked: Result<(), Self>) -> Result<(), Self> {
        if let Err(Self::Error(Error::Interrupted(_))) = checked { Ok(()) } else { checked }
    }
}

impl Constraints {
    /// Each retry takes four times as long as the last.
    fn may_retry(&self) -> bool {
        self.retries < 3
    }

    /// Does the job until its plan holds. That comes to pass, since no amendment undoes another without a finer
    /// step, and each kind has a limit.
    pub fn until_valid<T>(mut self, mut job: impl FnMut(&Self) -> Result<T, Halt>) -> Result<T, Error> {
        loop {
            match job(&self) {
                Ok(done) => return Ok(done),
                Err(Halt::Error(error)) => return Err(error),
                Err(Halt::Amend(Amendment::Refine(refinement))) => self.refinement = refinement,
                Err(Halt::Amend(Amendment::Retry(refinement))) => {
                    (self.refinement, self.retries) = (refinement, self.retries + 1)
                }
                Err(Halt::Amend(Amendment::UseF64(why))) => self.needs_f64 = Some(why),
                Err(Halt::Amend(Amendment::UseCpu(why))) => self.needs_cpu = Some(why),
            }
        }
    }
}

impl Plan {
    pub fn on_cpu(precision: Precision, reasons: Reasons) -> Self {
        let (warnings, accuracy, size) = Default::default();
        Self {
            target: Target::cpu(precision),
            reasons,
            warnings,
            accuracy,
            on_trial: false,
            is_final: false,
            may_retry: false,
            size,
            _head_start: None,
        }
    }

    pub fn reference(why: &str) -> Self {
        Self::on_cpu(
            Precision::F64,
            Reasons { backend: Some(why.to_owned()), precision: Some(why.to_owned()), draw: None },
        )
    }

    /// Says where the inputs were really drawn, if the options chose: the host can hand a GPU only numbers.
    pub fn settle_draw(&mut self, program: &Program) {
        let is_ordered = self.target.gpu.is_some() && self.target.draw == Draw::Host && self.reasons.draw.is_none();
        if is_ordered && gpu::uploads(program).is_none() {
            (self.target.draw, self.reasons.draw) = (Draw::Device, Some(machine::CANNOT_UPLOAD.to_owned()));
            let message = format!("the GPU drew for itself, since {}", machine::CANNOT_UPLOAD);
            self.warnings.push(Warning::new(WarningKind::DrawnOnDevice, message).advise("leave out `--draw host`"));
        }
    }
}

impl Study<'_> {
    /// The plan with which a run would begin, for a job that has nothing more to validate.
    pub(super) fn surveyed_plan(self) -> Result<(Survey, Plan), Error> {
        Constraints::default().until_valid(|constraints| {
            let survey = self.validated_survey(constraints)?;
            self.plan(&survey, constraints).map(|plan| (survey, plan))
        })
    }

    /// A plan that has passed every check that can be made before the job.
    pub(super) fn plan(self, survey: &Survey, constraints: &Constraints) -> Result<Plan, Halt> {
        let begin = || {
            let mut plan = self.first_plan(survey, constraints)?;
            self.compile(&mut plan, survey.variant)?;
            plan._head_start = self.head_start(&plan, survey);
            let paired = plan.on_trial.then(|| self.sample(&plan.target, survey.variant, survey.replicas()));
            Ok::<_, Halt>((paired.transpose()?, plan))
        };
        // The pilot runs while a device opens and compiles. A thread would cost a small job more than it saves.
        let is_small = JobSize::of(self.options.replicas, survey).is_small();
        let (begun, pilot) = match is_small && self.options.pinned_backend() != Some(Backend::Gpu) {
            true => (begin(), self.pilot(survey)),
            false => together(begin, || self.pilot(survey)),
        };
        let (pilot, (paired, mut plan)) = (pilot?, begun?);
        leap_if(pilot.needs_leaps && !constraints.is_final, constraints.refinement)?;
        if let Some(paired) = paired {
            self.validate_rounding(&mut plan, survey, &paired)?;
        }
        self.validate_open_method(&mut plan, survey, self.options.replicas)?;
        self.validate_leaps(&mut plan, survey, self.options.replicas)?;
        Ok(plan)
    }
}
