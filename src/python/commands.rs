//! What each command does. None of it holds the GIL.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::attend::Desk;
use super::errors::ReplicasFailed;
use super::report::{Found, Report, samples_dict};
use super::request::Request;
use crate::cli::args::{Command, Run, StudyArgs};
use crate::digits::short;
use crate::report::Folder;
use crate::{Bundle, Error, Family, Model, Options, Part, Precision, Results, Samples, SamplesTo, Shard, Study, Sweep};

/// What was found, the samples, and the exception that Python is to raise with them.
pub type Outcome = (Option<Report>, Option<Py<PyDict>>, Option<Py<PyBaseException>>);

/// What a command found, perhaps in spite of an error.
pub struct Done {
    report: Report,
    samples: Option<Samples>,
    error: Option<PyErr>,
}

/// A command with its model.
pub struct Job<'a> {
    desk: &'a Desk,
    command: Command,
    model: Arc<Model>,
    options: Options,
    reads: Vec<PathBuf>,
    samples: Option<Samples>,
}

/// An exception that cut the work short comes before the work's own.
pub fn outcome(py: Python, (done, raised): (Result<Done, Error>, Option<PyErr>)) -> PyResult<Outcome> {
    let (report, samples, error) = match done {
        Ok(Done { report, samples, error }) => (Some(report), samples, error),
        Err(error) => (None, None, Some(error.into())),
    };
    let samples = samples.map(|samples| samples_dict(py, samples)).transpose()?;
    Ok((report, samples.map(Bound::unbind), raised.or(error).map(|error| error.into_value(py))))
}

pub fn merge(desk: &Desk, request: &Request) -> Result<Done, Error> {
    let Command::Merge(merge) = request.command(None)? else { return Err(unknown()) };
    let (shards, folder) = merge.open()?;
    Done::of_run(desk.process.engine.merge(shards, merge.allow_failures))?.written(folder, merge.files)
}

impl Done {
    pub fn of_run(run: Result<Results, Error>) -> Result<Self, Error> {
        match run {
            Ok(results) => Ok(Self::of(Found::Run(results.into()), None)),
            Err(error) => match error.results().cloned() {
                Some(results) => Ok(Self::of(Found::Run(results.into()), Some(error.into()))),
                None => Err(error),
            },
        }
    }

    fn of_sweep(sweep: Result<Sweep, Error>) -> Result<Self, Error> {
        match sweep {
            Ok(sweep) => Ok(Self::of(Found::Sweep(sweep), None)),
            Err(error) => match error.sweep().cloned() {
                Some(sweep) => Ok(Self::of(Found::Sweep(sweep), Some(error.into()))),
                None => Err(error),
            },
        }
    }

    fn of(found: Found, error: Option<PyErr>) -> Self {
        Self { report: Report { found, reads: Vec::new() }, samples: None, error }
    }

    fn written(mut self, folder: Option<Folder>, reads: Vec<PathBuf>) -> Result<Self, Error> {
        folder.map(|folder| self.report.found.write(&folder)).transpose()?;
        self.report.reads = reads.iter().flat_map(std::path::absolute).collect();
        Ok(self)
    }
}

impl<'a> Job<'a> {
    pub fn new(desk: &'a Desk, family: &Family, mut request: Request) -> Result<Self, Error> {
        let name = &family.bundle().file_name;
        let mut command = request.command(Some(name))?;
        // A saved file then names its study as the command line would, and a sweep compiles once in any case.
        let is_written = matches!(&command, Command::Run(Run { save: Some(_), .. }) | Command::Sweep(_));
        let study = study_of(&mut command)?;
        study.columns = request.columns;
        if is_written {
            study.set.extend(request.numbers.drain(..).map(|numbers| numbers.assignment()));
        }
        let model = family.model(&study.overrides(), &request.numbers)?;
        let reads = study.reads(Path::new(name), &model).into_iter().map(Path::to_owned).collect();
        let options = match &mut command {
            Command::Run(run) => run.options(&model)?,
            Command::Sweep(sweep) => sweep.ensemble.options(&model)?,
            other => study_of(other)?.options(&model)?,
        };
        if request.keeps_samples {
            check_room(&command, &model, &options)?;
        }
        Ok(Self { desk, command, model, options, reads, samples: request.keeps_samples.then(Samples::default) })
    }

    pub fn perform(mut self) -> Result<Done, Error> {
        let (folder, mut samples) = (self.folder()?, self.samples.take());
        let done = self.study(|study| match &self.command {
            Command::Run(run) => run_with(study, run, samples.as_mut()),
            Command::Sweep(sweep) => Done::of_sweep(study.sweep(&sweep.varied()?)),
            Command::Verify { .. } => {
                let found = study.verify()?;
                let error = self.too_many_failed(found.failed, found.replicas);
                Ok(Done::of(Found::Verification(found), error))
            }
            Command::Sensitivity { .. } => {
                let found = study.sensitivity()?;
                let error = self.too_many_failed(found.failed, found.replicas);
                Ok(Done::of(Found::Sensitivity(found), error))
            }
            Command::Replay(replay) => Ok(Done::of(Found::Replay(study.replay(replay.replica)?), None)),
            Command::Check { .. } => Ok(Done::of(Found::Outline(study.outline()?), None)),
            Command::Bench { .. } => Ok(Done::of(Found::Benchmark(vec![study.bench()?].into()), None)),
            _ => Err(unknown()),
        })?;
        Done { samples, ..done }.written(folder, self.reads)
    }

    pub fn wgsl(self) -> Result<String, Error> {
        self.study(|study| study.wgsl())
    }

    /// Refuses what a worker would. Gives all the files that workers need, and how many of them can have work.
    pub fn plan(self) -> Result<(Bundle, u64), Error> {
        self.folder()?;
        self.study(|study| study.outline())?;
        let mut bundle = self.model.bundle()?;
        if let Some(path) = self.options.inputs.as_ref().and_then(|inputs| inputs.path()) {
            let unreadable = |error| Error::Input(format!("cannot read `{}`: {error}", path.display()));
            bundle.files.insert(path.to_owned(), std::fs::read(path).map_err(unreadable)?.into());
        }
        Ok((bundle, Part::most(self.options.replicas)))
    }

    pub fn shard(mut self, part: Part, in_f64: bool) -> Result<(Shard, Option<Samples>), Error> {
        self.options.precision = in_f64.then_some(Precision::F64).or(self.options.precision);
        let sink = self.samples.as_mut().map(|samples| SamplesTo::Sink(samples));
        let engine = &self.desk.process.worker;
        let shard = self.desk.monitored(engine, &self.model, &self.options, |study| study.shard(part, sink))?;
        Ok((shard, self.samples))
    }

    fn study<T>(&self, work: impl FnOnce(Study) -> T) -> T {
        self.desk.monitored(&self.desk.process.engine, &self.model, &self.options, work)
    }

    fn folder(&self) -> Result<Option<Folder>, Error> {
        let reads = Vec::from_iter(self.reads.iter().map(PathBuf::as_path));
        let out = match &self.command {
            Command::Run(run) => return run.folder(&reads),
            Command::Sensitivity { out, .. } => out,
            Command::Sweep(sweep) => &sweep.out,
            Command::Replay(replay) => &replay.out,
            _ => &None,
        };
        out.as_ref().map(|out| Folder::prepare(out, &reads)).transpose()
    }

    fn too_many_failed(&self, failed: u64, replicas: u64) -> Option<PyErr> {
        (!self.options.tolerates(failed, replicas))
            .then(|| ReplicasFailed::new_err(Error::of_failures(failed, replicas)))
    }
}

/// Samples that cannot fit are refused at once, before the system has to end the process.
fn check_room(command: &Command, model: &Model, options: &Options) -> Result<(), Error> {
    let Command::Run(Run { shard, .. }) = command else { return Ok(()) };
    let rows = shard.unwrap_or_default().range(options.replicas);
    let values = (rows.end - rows.start).saturating_mul((model.inputs.len() + model.outputs.len() + 1) as u64);
    let is_only_a_cap = !options.target_se.is_empty();
    if is_only_a_cap || usize::try_from(values).is_ok_and(|values| Vec::<f64>::new().try_reserve(values).is_ok()) {
        return Ok(());
    }
    let size = short(values as f64 * 8e-9);
    Err(Error::Input(format!("`samples` would take {size} GB of memory\n  = give it a `.npy` file, or lower `n`")))
}

fn run_with(study: Study, run: &Run, samples: Option<&mut Samples>) -> Result<Done, Error> {
    let mut keep = run.keep();
    keep.samples = samples.map(|samples| SamplesTo::Sink(samples)).or(keep.samples);
    Done::of_run(study.run_with(keep))
}

fn study_of(command: &mut Command) -> Result<&mut StudyArgs, Error> {
    Ok(match command {
        Command::Run(run) => &mut run.ensemble.study,
        Command::Sweep(sweep) => &mut sweep.ensemble.study,
        Command::Replay(replay) => &mut replay.study,
        Command::Verify { study, .. }
        | Command::Sensitivity { study, .. }
        | Command::Check { study, .. }
        | Command::Bench { study, .. } => study,
        _ => return Err(unknown()),
    })
}

fn unknown() -> Error {
    Error::Input("Python has no such command".to_owned())
}
