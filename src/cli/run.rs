//! The commands that end in the results of an ensemble: `run` and `merge`.

use std::path::{Path, PathBuf};

use super::Trouble;
use super::args::{Ensemble, Merge, Run};
use super::commands::show;
use super::progress::monitored;
use super::replay::advised;
use super::terminal::{print, sketches, warn};
use crate::report::{self, Folder};
use crate::{Engine, Error, Keep, Results, SamplesTo, Shard};

pub fn run(arguments: &Run) -> Result<(), Trouble> {
    let Run { ensemble: Ensemble { model: path, study, .. }, out, samples, shard, save, .. } = arguments;
    let model = study.load(path)?;
    let options = arguments.options(&model)?;
    let folder = out.as_ref().map(|out| Folder::prepare(out, &study.reads(path, &model))).transpose()?;
    if let Some(file) = save.iter().chain(samples).find(|file| folder.iter().any(|folder| folder.claims(file))) {
        let advice = "give the file another name";
        return Err(Error::Input(format!("`--out` could replace `{}`\n  = {advice}", file.display())).into());
    }
    let (save, samples) = (save.as_deref(), samples.as_deref().map(SamplesTo::File));
    let keep = Keep { shard: shard.unwrap_or_default(), save, samples };
    let outcome = monitored(&Engine::new(), &model, &options, |study| study.run_with(keep));
    let outcome =
        advised(outcome, |replica| report::replay_command(path, &model, &study.overrides(), &options, replica));

    let shard = shard.map_or(String::new(), |part| format!(" --shard {part}"));
    present(outcome, study.json, folder, Some(&(report::command(path, &study.overrides(), &options) + &shard)))
}

pub fn merge(Merge { files, json, allow_failures, out }: &Merge) -> Result<(), Trouble> {
    let shards = files.iter().map(Shard::open).collect::<Result<_, _>>()?;
    let reads: Vec<&Path> = files.iter().map(PathBuf::as_path).collect();
    let folder = out.as_ref().map(|out| Folder::prepare(out, &reads)).transpose()?;
    present(Engine::new().merge(shards, *allow_failures), *json, folder, None)
}

/// Shows what was found, even if that is not all.
fn present(
    outcome: Result<Results, Error>,
    json: bool,
    folder: Option<Folder>,
    command: Option<&str>,
) -> Result<(), Trouble> {
    if let Some(results) = outcome.as_ref().map_or_else(Error::results, Some) {
        show(results, json)?;
        if !json {
            print(&sketches(results))?;
        }
        warn(&results.warnings);
        if let Some(folder) = folder {
            folder.write(results, command).map_err(Trouble::Output)?;
        }
    }
    Ok(outcome.map(drop)?)
}
