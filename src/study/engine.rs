//! What lasts between calls: the open device and the compiled kernels.

use std::sync::Arc;

use super::memo::Memo;
use super::results::{Draw, Results};
use super::runner::{Target, Variant};
use super::{Error, Options};
use crate::backend::gpu::{Gpu, Seat};
use crate::backend::{DeviceError, Initializer, Kernel, Monitor, cpu};
use crate::ir::Precision;
use crate::lang::Model;
use crate::lang::varied::Structure;
use crate::lower::{Design, Lowered, Settings, lower, lower_inputs};

/// Runs models. It opens a GPU when a job first needs one, and keeps it and the compiled kernels for later calls.
/// Threads may share one engine.
#[derive(Default)]
pub struct Engine {
    seat: Seat,
    devices: Memo<(Option<String>, bool), Result<Gpu, DeviceError>>,
    /// By structure alone, with the values that came first.
    templates: Memo<ProgramKey, Arc<Lowered>>,
    programs: Memo<ProgramKey, Arc<Lowered>>,
    cpu_kernels: Memo<ProgramKey, Arc<cpu::CpuKernel>>,
    gpu_kernels: Memo<(ProgramKey, Option<String>, Draw), Arc<dyn Kernel>>,
}

/// A model and options on an engine, ready to [`run`](Self::run), [`verify`](Self::verify) or [`bench`](Self::bench).
#[derive(Clone, Copy)]
pub struct Study<'a> {
    pub(super) engine: &'a Engine,
    pub(super) model: &'a Model,
    pub(super) options: &'a Options,
    pub(super) monitor: Monitor<'a>,
    /// Whether the replicas mix two samples, for sensitivity indices.
    pub(super) is_crossed: bool,
}

impl Engine {
    /// An engine that has opened nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// An engine for one of several worker processes. Those on a machine with several GPUs each take their own.
    pub fn for_worker() -> Self {
        Self { seat: Seat::take(&std::env::temp_dir()), ..Self::default() }
    }

    /// Runs the ensemble: short for `study(model, options).run()`.
    ///
    /// # Errors
    /// As for [`Study::run`].
    pub fn run(&self, model: &Model, options: &Options) -> Result<Results, Error> {
        self.study(model, options).run()
    }

    /// Sets up a study. Nothing runs until one of its methods is called.
    pub fn study<'a>(&'a self, model: &'a Model, options: &'a Options) -> Study<'a> {
        Study { engine: self, model, options, monitor: Monitor::default(), is_crossed: false }
    }

    /// After a fault, so that the next call starts afresh.
    pub(super) fn forget_devices(&self) {
        self.gpu_kernels.clear();
        self.devices.clear();
    }
}

impl<'a> Study<'a> {
    /// Reports progress to the monitor, and stops when its flag is raised.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicBool, Ordering};
    /// use grapeshot::{Engine, Error, Model, Monitor, Options, Overrides};
    ///
    /// let model = Model::parse("die.shot", "input u = uniform(0, 6); output u", &Overrides::default())?;
    /// let options = Options { replicas: 1 << 50, ..Options::default() };
    /// let stop = AtomicBool::new(false);
    /// let progress = |replicas: f64| stop.store(replicas > 1e5, Ordering::Relaxed);
    /// let monitor = Monitor { progress: Some(&progress), interrupt: Some(&stop) };
    ///
    /// let error = Engine::new().study(&model, &options).monitor(monitor).run().unwrap_err();
    /// assert!(matches!(error, Error::Interrupted(Some(results)) if results.partial));
    /// # Ok::<(), Error>(())
    /// ```
    #[must_use]
    pub fn monitor(self, monitor: Monitor<'a>) -> Self {
        Self { monitor, ..self }
    }

    /// The same study, which can still be interrupted but reports no progress.
    pub(super) fn silent(self) -> Self {
        self.monitor(Monitor { progress: None, ..self.monitor })
    }

    /// Software stands in for a GPU only if the options insist on one.
    pub(super) fn open_gpu(self) -> Result<Gpu, DeviceError> {
        let (name, insist) = (&self.options.device, self.options.pinned_backend().is_some());
        let seat = self.engine.seat.number;
        self.engine.devices.get((name.clone(), insist), || match Gpu::open(name.as_deref(), insist, seat) {
            // A machine without a GPU need not be searched again; a driver that failed may recover.
            absent @ Err(DeviceError::NoAdapter | DeviceError::OnlySoftware(_)) => Ok(absent),
            opened => opened.map(Ok),
        })?
    }

    pub(super) fn lowered(self, precision: Precision, variant: Variant) -> Result<Arc<Lowered>, Error> {
        let key = self.key(precision, variant);
        let Variant { refined, careful, stiff, audit, census, journal, .. } = variant;
        let rooms = variant.rooms.each(self.model);
        let ProgramKey { seed, replicas, max_steps, .. } = key;
        let settings = Settings {
            design: self.design(),
            precision,
            seed,
            replicas,
            max_steps,
            refined,
            careful,
            stiff,
            rooms,
            audit,
            census,
            journal,
        };
        let lower = if variant.inputs_only { lower_inputs } else { lower };
        let make = || Ok::<_, Error>(Arc::new(lower(self.model, &settings)?));
        if self.model.varied.is_empty() {
            return self.engine.programs.get(key, make);
        }
        let structure = ProgramKey { model: Identity { points: None, ..key.model.clone() }, ..key.clone() };
        let fill = || Ok(Lowered::clone(&*self.engine.templates.get(structure, make)?).filled(self.model).into());
        self.engine.programs.get(key, fill)
    }

    pub(super) fn kernel(self, target: &Target, variant: Variant) -> Result<Arc<dyn Kernel>, Error> {
        let lowered = self.lowered(target.precision, variant)?;
        let key = self.key(target.precision, variant);
        let on_cpu =
            || self.engine.cpu_kernels.get(key.clone(), || Ok::<_, Error>(cpu::compile(&lowered.program).into()));
        let Some(gpu) = &target.gpu else {
            return Ok(self.by_scramble(on_cpu()?));
        };
        let kernel = self.engine.gpu_kernels.get((key.clone(), self.options.device.clone(), target.draw), || {
            let host: Option<Arc<dyn Initializer>> = if target.draw == Draw::Host { Some(on_cpu()?) } else { None };
            Ok(Arc::new(gpu.compile(&lowered.program, host)?))
        });
        kernel.map(|kernel| self.by_scramble(kernel))
    }

    pub(super) fn design(self) -> Design {
        Design { sampling: self.options.sampling, inputs: self.options.inputs.clone(), is_crossed: self.is_crossed }
    }

    fn key(self, precision: Precision, variant: Variant) -> ProgramKey {
        let Options { seed, replicas, max_steps, .. } = *self.options;
        ProgramKey {
            model: Identity::of(self.model),
            design: self.design(),
            seed,
            replicas,
            max_steps,
            precision,
            variant,
        }
    }
}

/// All that a program depends on.
#[derive(Clone, PartialEq)]
struct ProgramKey {
    model: Identity,
    design: Design,
    seed: u64,
    replicas: u64,
    max_steps: u32,
    precision: Precision,
    variant: Variant,
}

/// A model's structure, and the values of its varied params.
#[derive(Clone)]
struct Identity {
    structure: Structure,
    points: Option<Arc<[Vec<f64>]>>,
}

impl Identity {
    fn of(model: &Model) -> Self {
        Self { structure: model.varied.structure(), points: Some(model.varied.points.clone()) }
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        let address = |identity: &Self| identity.points.as_ref().map(|points| points.as_ptr());
        self.structure == other.structure && address(self) == address(other)
    }
}
