//! What each command does.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use clap_complete::Shell;
use serde::Serialize;
use serde_json::json;

use super::Trouble;
use super::args::{Arguments, Command, StudyArgs};
use super::progress::monitored;
use super::run::{merge, run};
use super::sensitivity::sensitivity;
use super::terminal::{fit_sketches, print, warn};
use super::watch::watch;
use crate::backend::cpu;
use crate::digits::count;
use crate::report::{self, table};
use crate::results::FORMAT;
use crate::{BUILT_IN, Benchmark, BuiltIn, Engine, Error, adapters};

pub fn dispatch(command: Command) -> Result<(), Trouble> {
    match command {
        Command::Run(arguments) => run(&arguments),
        Command::Merge(arguments) => merge(&arguments),
        Command::Sweep(arguments) => super::sweep::sweep(&arguments),
        Command::Watch(ensemble) => watch(&ensemble),
        Command::Check { model, wgsl, study } => check(&model, wgsl, &study),
        Command::Models { name, json } => models(name.as_deref(), json),
        Command::Devices { json } => devices(json),
        Command::Verify { model, study } => verify(&model, &study),
        Command::Replay(arguments) => super::replay::replay(&arguments),
        Command::Sensitivity { model, out, study } => sensitivity(&model, out.as_deref(), &study),
        Command::Bench { models, study } => bench(models, &study),
        Command::Completions { shell } => completions(shell),
    }
}

pub fn show(result: &(impl Serialize + Display), json: bool) -> Result<(), Trouble> {
    print(&if json { report::json(result) } else { result.to_string() })
}

fn check(model: &Path, wgsl: bool, arguments: &StudyArgs) -> Result<(), Trouble> {
    let (engine, model) = (Engine::new(), arguments.load(model)?);
    let options = arguments.options(&model)?;
    let study = engine.study(&model, &options);
    if wgsl {
        return print(&study.wgsl()?);
    }
    let outline = study.outline()?;
    show(&outline, arguments.json)?;
    if !arguments.json {
        print(&fit_sketches(&outline))?;
    }
    warn(&outline.warnings);
    Ok(())
}

fn models(name: Option<&str>, json: bool) -> Result<(), Trouble> {
    let named = name.map(BuiltIn::named).transpose()?;
    if json {
        let entry = |model: &BuiltIn| json!({"name": model.name, "summary": model.summary(), "text": model.text});
        let models: Vec<_> = named.as_ref().map_or(BUILT_IN, std::slice::from_ref).iter().map(entry).collect();
        return print(&report::json(&json!({"format": FORMAT, "models": models})));
    }
    print(&named.map_or_else(table::models, |model| model.text.to_owned()))
}

fn devices(json: bool) -> Result<(), Trouble> {
    let (adapters, cpu) = (adapters(), cpu::description());
    if json {
        return print(&report::json(&json!({"format": FORMAT, "adapters": adapters, "cpu": cpu})));
    }
    print(&table::devices(&adapters, &cpu))
}

fn verify(model: &Path, arguments: &StudyArgs) -> Result<(), Trouble> {
    let model = arguments.load(model)?;
    let options = arguments.options(&model)?;
    let found = monitored(&Engine::new(), &model, &options, |study| study.verify())?;
    show(&found, arguments.json)?;
    warn(&found.warnings);
    if let Some(check) = found.checks.iter().find(|check| !check.ok) {
        return Err(Trouble::Disagreement(check.kind));
    }
    if !options.tolerates(found.failed, found.replicas) {
        return Err(Trouble::FailedInVerify(format!("{} of {}", count(found.failed), count(found.replicas))));
    }
    Ok(())
}

fn bench(mut paths: Vec<PathBuf>, arguments: &StudyArgs) -> Result<(), Trouble> {
    if paths.is_empty() {
        paths.extend(BUILT_IN.iter().map(|model| model.name.into()));
    }
    let models = paths.iter().map(|path| arguments.load(path)).collect::<Result<Vec<_>, _>>()?;
    let engine = Engine::new();
    let runs = models.iter().map(|model| monitored(&engine, model, &arguments.options(model)?, |study| study.bench()));
    let runs = runs.collect::<Result<Vec<_>, _>>();
    if let Err(Error::Failed(results)) = &runs {
        warn(&results.warnings);
    }
    show(&Benchmark::from(runs?), arguments.json)
}

fn completions(shell: Shell) -> Result<(), Trouble> {
    // The generator panics if it cannot write, so it is not given standard output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "grapeshot", &mut script);
    print(&String::from_utf8_lossy(&script))
}
