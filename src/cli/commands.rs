//! What each command does.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::args::{Arguments, Command, StudyArgs};
use super::progress::{in_steps, monitored};
use super::replay::replay;
use super::run::{merge, run};
use super::sweep::sweep;
use super::terminal::{present, print, show, warn};
use super::watch::watch;
use super::{CommandError, deliver, tolerate};
use crate::results::FORMAT;
use crate::study::Devices;
use crate::{BUILT_IN, Benchmark, BuiltIn, Bundle, Engine, Error, report};

pub fn dispatch(command: Command) -> Result<(), CommandError> {
    match command {
        Command::Run(arguments) => run(&arguments),
        Command::Merge(arguments) => merge(&arguments),
        Command::Sweep(arguments) => sweep(&arguments),
        Command::Watch(ensemble) => watch(&ensemble),
        Command::Check { model, wgsl, study } => check(&model, wgsl, &study),
        Command::Import { file } => print(&Bundle::import(file)?.text),
        Command::Models { name, json } => models(name.as_deref(), json),
        Command::Devices { json } => show(&Devices::find(), json),
        Command::Selftest { words, device, json } => selftest(&words, device, json),
        Command::Verify { model, study } => verify(&model, &study),
        Command::Replay(arguments) => replay(&arguments),
        Command::Sensitivity { model, out, study } => sensitivity(&model, out.as_deref(), &study),
        Command::Bench { models, study } => bench(models, &study),
        Command::Completions { shell } => completions(shell),
    }
}

fn check(model: &Path, wgsl: bool, arguments: &StudyArgs) -> Result<(), CommandError> {
    let request = arguments.request(None);
    let (engine, (model, options)) = (Engine::new(), request.load(model)?);
    let study = engine.study(&model, &options);
    if wgsl {
        return print(&study.wgsl()?);
    }
    let outline = study.outline()?;
    present(&outline, arguments.json, &outline.warnings)
}

fn models(name: Option<&str>, json: bool) -> Result<(), CommandError> {
    if let Some(data) = name.and_then(BuiltIn::file).filter(|_| !json) {
        return print(data);
    }
    let named = name.map(BuiltIn::named).transpose()?;
    if json {
        let entry = |model: &BuiltIn| {
            let files: serde_json::Value = model.files.iter().copied().collect();
            json!({"name": model.name, "summary": model.summary(), "text": model.text, "files": files})
        };
        let models: Vec<_> = named.as_ref().map_or(BUILT_IN, std::slice::from_ref).iter().map(entry).collect();
        return print(&report::json(&json!({"format": FORMAT, "models": models})));
    }
    print(&named.map_or_else(report::models, |model| model.text.to_owned()))
}

fn verify(model: &Path, arguments: &StudyArgs) -> Result<(), CommandError> {
    let request = arguments.request(None);
    let (model, options) = request.load(model)?;
    let found = monitored(&Engine::new(), &model, &options, |study| study.verify())?;
    present(&found, arguments.json, &found.warnings)?;
    if let Some(check) = found.checks.iter().find(|check| !check.ok) {
        return Err(CommandError::Disagreement(check.kind));
    }
    tolerate(&options, found.failed, found.replicas)
}

fn selftest(words: &[String], device: Option<String>, json: bool) -> Result<(), CommandError> {
    // To close a device is to wait for it, and this one may have hung.
    let engine = ManuallyDrop::new(Engine::new());
    let (found, was_interrupted) =
        in_steps(|monitor, begins| (engine.selftest(device, words, monitor, begins), monitor.interrupted()));
    let found = found?;
    show(&found, json)?;
    if was_interrupted {
        return Err(Error::Interrupted(None).into());
    }
    if found.ok { Ok(()) } else { Err(CommandError::Unsound) }
}

fn sensitivity(path: &Path, out: Option<&Path>, arguments: &StudyArgs) -> Result<(), CommandError> {
    let request = arguments.request(out);
    let (model, options) = request.load(path)?;
    let folder = request.folder(&request.reads(path, &model))?;
    let found = monitored(&Engine::new(), &model, &options, |study| study.sensitivity())?;
    let command = report::sensitivity_command(path, &request.overrides, &options);
    deliver(&found, arguments.json, &found.warnings, folder, Some(&command))?;
    if found.partial {
        return Err(Error::Interrupted(None).into());
    }
    tolerate(&options, found.failed, found.replicas)
}

fn bench(mut paths: Vec<PathBuf>, arguments: &StudyArgs) -> Result<(), CommandError> {
    if paths.is_empty() {
        paths.extend(BUILT_IN.iter().map(|model| model.name.into()));
    }
    let request = arguments.request(None);
    let models = paths.iter().map(|path| request.load(path)).collect::<Result<Vec<_>, _>>()?;
    let engine = Engine::new();
    let runs = models.iter().map(|(model, options)| monitored(&engine, model, options, |study| study.bench()));
    let runs = runs.collect::<Result<Vec<_>, _>>();
    if let Err(Error::Failed(results)) = &runs {
        warn(&results.warnings);
    }
    show(&Benchmark::from(runs?), arguments.json)
}

fn completions(shell: Shell) -> Result<(), CommandError> {
    // The generator panics if it cannot write, so it is not given standard output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "grapeshot", &mut script);
    print(&String::from_utf8_lossy(&script))
}
