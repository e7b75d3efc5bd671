//! The command that repeats a run.

use std::path::Path;

use serde::Serialize;

use crate::{Inputs, Options, Overrides, Sampling};

/// The `grapeshot run` command with these options, quoted for a POSIX shell. `model` is a path or a built-in name.
///
/// ```
/// use grapeshot::{Options, Overrides, report};
///
/// let overrides = Overrides { with: vec!["trace xdot".to_owned()], ..Overrides::default() };
/// let command = report::command("cannon", &overrides, &Options::default());
/// assert_eq!(command, "grapeshot run cannon -n 100000 --seed 1 --with 'trace xdot'");
/// ```
pub fn command(model: impl AsRef<Path>, overrides: &Overrides, options: &Options) -> String {
    // Naming every field keeps a new option from being forgotten here.
    let Overrides { set, with, changes } = overrides;
    let Options {
        replicas,
        seed,
        sampling,
        inputs,
        backend,
        device,
        precision,
        draw,
        max_steps,
        paths,
        allow_failures,
        target_se,
    } = options;

    let model = model.as_ref().to_string_lossy();
    let model = if model.starts_with('-') { format!("./{model}") } else { model.into_owned() };
    let mut command = format!("grapeshot run {} -n {replicas} --seed {seed}", quoted(&model));
    let values = [
        ("set", set.clone()),
        ("with", with.clone()),
        ("change", changes.clone()),
        ("inputs", Vec::from_iter(inputs.as_ref().and_then(Inputs::path).map(|path| path.display().to_string()))),
        ("sampling", word(&(*sampling != Sampling::default()).then_some(sampling))),
        ("target-se", target_se.clone()),
        ("paths", Vec::from_iter((*paths > 0).then(|| paths.to_string()))),
        ("max-steps", Vec::from_iter((*max_steps != Options::default().max_steps).then(|| max_steps.to_string()))),
        ("backend", word(backend)),
        ("device", Vec::from_iter(device.clone())),
        ("precision", word(precision)),
        ("draw", word(draw)),
    ];
    for (option, values) in values {
        for value in values {
            command += &format!(" --{option}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quoted(&value));
        }
    }
    command + if *allow_failures { " --allow-failures" } else { "" }
}

/// A choice is spelt on the command line as it is in JSON.
fn word(choice: &Option<impl Serialize>) -> Vec<String> {
    Vec::from_iter(serde_json::json!(choice).as_str().map(str::to_owned))
}

fn quoted(word: &str) -> String {
    // No shell can pass a NUL, so there is nothing to be lost.
    shlex::try_quote(&word.replace('\0', "")).expect("there is no NUL").into_owned()
}
