//! Settles the options that were left on `auto`: the back end, the precision and where inputs are drawn.

use super::pilot::{Pilot, Survey};
use super::results::{Backend, Draw, Reasons, Warning};
use super::runner::{Target, Variant};
use super::work::Work;
use super::{Error, Study, together};
use crate::backend::{DeviceError, Sample, gpu};
use crate::ir::{Precision, Program};
use crate::lang::model::Method;

/// A CPU does about so many operations in the time that a GPU takes to open and to compile a shader.
const WORTH_A_GPU: f64 = 3e10;
/// Fewer replicas leave most of a GPU idle, and each of its threads is slower than a core.
const FILLS_A_GPU: u64 = 1024;
/// A replica's steps must take so many operations to hide the upload of its initial values.
const HIDES_AN_UPLOAD: f64 = 3e5;
/// The tightest tolerance that f32 can meet.
const TIGHTEST_IN_F32: f64 = 1e-6;

/// A target, and the grounds for it.
#[derive(Clone)]
pub(super) struct Choice {
    pub target: Target,
    pub reasons: Reasons,
    pub warnings: Vec<Warning>,
    /// Whether the target is to be given up if it disagrees with the reference.
    pub on_trial: bool,
}

impl Choice {
    pub fn reference(why: &str) -> Self {
        let reasons = Reasons { backend: Some(why.to_owned()), precision: Some(why.to_owned()), draw: None };
        Self { target: Target::REFERENCE, reasons, warnings: Vec::new(), on_trial: false }
    }

    /// Says where the inputs were really drawn: the host hands a GPU numbers, but no queue, calendar or array.
    pub fn settle_draw(&mut self, program: &Program) {
        if self.target.gpu.is_none() || self.target.draw == Draw::Device || gpu::host_can_draw(program) {
            return;
        }
        let why = "the replicas start with different queues, calendars or arrays, which the host cannot upload";
        if self.reasons.draw.replace(why.to_owned()).is_none() {
            self.warnings
                .push(Warning::new(format!("the GPU drew for itself, since {why}")).advise("leave out `--draw host`"));
        }
        self.target.draw = Draw::Device;
    }

    fn move_to_cpu(&mut self, why: String) {
        self.target = Target::cpu(self.target.precision);
        self.on_trial &= !self.target.is_reference();
        (self.reasons.backend, self.reasons.draw) = (Some(why), None);
    }

    /// No error, for the CPU can always do the job; but a GPU that is there and fails deserves a word.
    fn do_without_gpu(&mut self, error: &DeviceError) {
        let why = error.to_string().lines().next().unwrap_or_default().to_owned();
        if !matches!(error, DeviceError::NoAdapter | DeviceError::OnlySoftware(_)) {
            self.warnings.push(Warning::new(format!("the run moved to the CPU, since {why}")));
        }
        self.move_to_cpu(why);
    }
}

impl Study<'_> {
    /// Runs the pilot while the device opens, compiles and runs the pilot's twin, and then compares the two.
    pub(super) fn choose(self, survey: &Survey) -> Result<(Pilot, Choice), Error> {
        let begin = || {
            let mut choice = self.first_choice(survey)?;
            Ok::<_, Error>((self.twin(&mut choice, survey, survey.variant)?, choice))
        };
        let (pilot, begun) = together(|| self.pilot(survey), begin);
        let (pilot, (mut twin, mut choice)) = (pilot?, begun?);
        while choice.on_trial {
            let Some(fault) = self.doubt(&choice.target, survey.work, &pilot, &twin)? else { break };
            self.retreat(&mut choice, &fault, pilot.variant)?;
            twin = self.twin(&mut choice, survey, pilot.variant)?;
        }
        Ok((pilot, choice))
    }

    /// Gives up a target that disagrees with the reference: f32 for f64, and a GPU's f64 for the reference itself.
    pub(super) fn retreat(self, choice: &mut Choice, fault: &str, variant: Variant) -> Result<(), Error> {
        if choice.target.precision == Precision::F32 {
            choice.target.precision = Precision::F64;
            choice.reasons.precision = Some(format!("f32 {fault}"));
            choice.on_trial = !choice.target.is_reference();
            return self.compile(choice, variant);
        }
        let why = format!("even in f64 the GPU {fault}");
        if self.options.pinned_backend().is_none() {
            choice.move_to_cpu(why);
        } else {
            choice.warnings.push(Warning::new(why).advise("compare with `--backend cpu`"));
            choice.on_trial = false;
        }
        Ok(())
    }

    /// The pilot's replicas on the target, unless the target stands whatever they show.
    fn twin(self, choice: &mut Choice, survey: &Survey, variant: Variant) -> Result<Vec<Sample>, Error> {
        self.compile(choice, variant)?;
        if !choice.on_trial {
            return Ok(Vec::new());
        }
        Ok(self.sample(&choice.target, variant, survey.replicas())?.outcome.samples)
    }

    fn compile(self, choice: &mut Choice, variant: Variant) -> Result<(), Error> {
        if self.options.pinned_backend().is_some() {
            return self.kernel_if_room(&choice.target, variant).map(drop);
        }
        match self.kernel(&choice.target, variant) {
            Err(Error::Device { cause, .. }) => choice.do_without_gpu(&cause),
            compiled => drop(compiled?),
        }
        Ok(())
    }

    fn first_choice(self, survey: &Survey) -> Result<Choice, Error> {
        let mut choice = self.first_precision();
        let pinned = self.options.pinned_backend();
        match pinned
            .map_or_else(|| backend_for(survey.work, self.options.replicas * survey.ensembles), |backend| (backend, ""))
        {
            (Backend::Cpu, why) => choice.move_to_cpu(why.to_owned()),
            (Backend::Gpu, why) => match self.open_gpu() {
                Ok(gpu) => {
                    let (draw, why_there) = draw_for(survey.work);
                    choice.target.gpu = Some(gpu);
                    choice.target.draw = self.options.draw.unwrap_or(draw);
                    choice.reasons.backend = Some(why.to_owned());
                    choice.reasons.draw = self.options.draw.is_none().then(|| why_there.to_owned());
                }
                Err(error) if pinned.is_some() => return Err(error.into()),
                Err(error) => choice.do_without_gpu(&error),
            },
        }
        choice.reasons.backend.take_if(|_| pinned.is_some());
        Ok(choice)
    }

    pub(super) fn first_precision(self) -> Choice {
        let pinned = self.options.precision;
        let too_tight = matches!(self.model.method(), Some(Method::Adaptive { rtol, .. }) if rtol < TIGHTEST_IN_F32);
        let (precision, why) = match too_tight {
            true => (Precision::F64, "`rtol` is below 1e-6"),
            false => (Precision::F32, "the pilot shows that rounding moves no result"),
        };
        let beyond_f32 = Warning::new("f32 cannot meet an `rtol` below 1e-6").advise("leave out `--precision f32`");
        Choice {
            target: Target::cpu(pinned.unwrap_or(precision)),
            reasons: Reasons { precision: pinned.is_none().then(|| why.to_owned()), ..Reasons::default() },
            warnings: Vec::from_iter((too_tight && pinned == Some(Precision::F32)).then_some(beyond_f32)),
            on_trial: pinned.is_none(),
        }
    }
}

fn backend_for(work: Work, replicas: u64) -> (Backend, &'static str) {
    if work.total() * (replicas as f64) < WORTH_A_GPU {
        (Backend::Cpu, "the job is done sooner than a GPU opens")
    } else if replicas < FILLS_A_GPU {
        (Backend::Cpu, "so few replicas would leave a GPU idle")
    } else {
        (Backend::Gpu, "the job is large enough to pay for opening a GPU")
    }
}

pub(super) fn draw_for(work: Work) -> (Draw, &'static str) {
    if work.stepping >= (Work::GPU_SPEEDUP * work.drawing).max(HIDES_AN_UPLOAD) {
        (Draw::Host, "the host draws faster than the GPU steps")
    } else {
        (Draw::Device, "the host could not keep the GPU busy")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Engine, Model, Options, Overrides};

    fn work(model: &Model) -> Work {
        Engine::new().study(model, &Options::default()).survey().unwrap().work
    }

    #[test]
    fn the_cannon_goes_to_a_gpu_in_numbers_and_draws_on_the_host() {
        let cannon = work(&Model::load("cannon", &Overrides::default()).unwrap());
        assert_eq!([1000, 1_000_000].map(|n| backend_for(cannon, n).0), [Backend::Cpu, Backend::Gpu]);
        assert_eq!(draw_for(cannon).0, Draw::Host);
    }

    #[test]
    fn short_replicas_draw_on_the_device_and_a_few_long_ones_stay_on_the_cpu() {
        let decay = |dt: &str| {
            let text = format!("state x = ran(); d/dt x = -x; time 0 to 1; method rk4 dt {dt}; output x");
            work(&Model::parse("decay.shot", &text, &Overrides::default()).unwrap())
        };
        assert_eq!(draw_for(decay("0.001")).0, Draw::Device);
        assert_eq!(backend_for(decay("1e-8"), 100).0, Backend::Cpu);
    }
}
