//! The command that repeats a run.

use std::path::Path;

use serde::Serialize;

use crate::{Inputs, Model, Options, Overrides, Sampling};

/// The `grapeshot run` command with these options, quoted for this system's shell. `model` is a path or a built-in name.
///
/// ```
/// use grapeshot::{Options, Overrides, report};
///
/// let overrides = Overrides { with: vec!["trace xdot".to_owned()], ..Overrides::default() };
/// let command = report::command("cannon", &overrides, &Options::default());
/// assert_eq!(command.replace('"', "'"), "grapeshot run cannon -n 100000 --seed 1 --with 'trace xdot'");
/// ```
pub fn command(model: impl AsRef<Path>, overrides: &Overrides, options: &Options) -> String {
    study_command("run", model.as_ref(), overrides, options)
}

/// Each of `varied` is in the syntax of `--vary`.
pub(crate) fn sweep_command(model: &Path, overrides: &Overrides, options: &Options, varied: &[String]) -> String {
    let varied: String = varied.iter().map(|vary| format!(" --vary {}", quoted(vary))).collect();
    study_command("sweep", model, overrides, options) + &varied
}

pub(crate) fn sensitivity_command(model: &Path, overrides: &Overrides, options: &Options) -> String {
    study_command("sensitivity", model, overrides, options)
}

fn study_command(verb: &str, model: &Path, overrides: &Overrides, options: &Options) -> String {
    let is_uncapped = !options.target_se.is_empty() && options.replicas == Options::CAP;
    let replicas = if is_uncapped { String::new() } else { format!(" -n {}", options.replicas) };
    format!("grapeshot {verb} {}{replicas} --seed {}{}", model_word(model), options.seed, rest(overrides, options))
}

/// The `grapeshot replay` command for one replica of a run, with only the options that bear on it.
pub(crate) fn replay_command(path: &Path, model: &Model, overrides: &Overrides, run: &Options, replica: u64) -> String {
    let mut command = format!("grapeshot replay {} --replica {replica}", model_word(path));
    if model.uses_replicas() || model.has_open_step() || model.may_leap() {
        command += &format!(" -n {}", run.replicas);
    }
    if run.seed != Options::default().seed {
        command += &format!(" --seed {}", run.seed);
    }
    let (max_steps, sampling, inputs) = (run.max_steps, run.sampling, run.inputs.clone());
    command + &rest(overrides, &Options { max_steps, sampling, inputs, ..Options::default() })
}

fn model_word(model: &Path) -> String {
    let model = model.to_string_lossy();
    quoted(&if model.starts_with('-') { format!("./{model}") } else { model.into_owned() })
}

/// All but `-n` and `--seed`.
fn rest(overrides: &Overrides, options: &Options) -> String {
    // Naming every field keeps a new option from being forgotten here.
    let Overrides { set, with, changes } = overrides;
    let Options {
        replicas: _,
        seed: _,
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

    let mut command = String::new();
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
    let word = word.replace('\0', "");
    if cfg!(windows) {
        quoted_for_windows(&word)
    } else {
        shlex::try_quote(&word).expect("there is no NUL").into_owned()
    }
}

/// Double quotes serve both cmd and PowerShell, unless either would act on something inside them. Then the word is
/// written for PowerShell, in whose single quotes only a quote is special.
fn quoted_for_windows(word: &str) -> String {
    const SINGLE_QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];
    let is_plain = |c: char| c.is_alphanumeric() || "_-./\\:=+".contains(c);
    let is_active = word.contains(['"', '“', '”', '„', '$', '`', '\n']) || word.matches('%').count() > 1;
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else if is_active || word.ends_with('\\') {
        let doubled = word.chars().flat_map(|c| std::iter::repeat_n(c, 1 + usize::from(SINGLE_QUOTES.contains(&c))));
        format!("'{}'", String::from_iter(doubled))
    } else {
        format!("\"{word}\"")
    }
}

#[test]
fn a_word_survives_the_shells_of_windows() {
    let forms = [
        (r"C:\models\tank.shot", r"C:\models\tank.shot"),
        ("v0=950", "v0=950"),
        ("", r#""""#),
        ("k=2^3", r#""k=2^3""#),
        ("k=1,2", r#""k=1,2""#),
        ("output far = x > 5", r#""output far = x > 5""#),
        ("x=1%", r#""x=1%""#),
        ("Bob's model.shot", r#""Bob's model.shot""#),
        ("y=a % 2 + b % 3", "'y=a % 2 + b % 3'"),
        (r#"air="Bob's.csv""#, r#"'air="Bob''s.csv"'"#),
    ];
    for (word, written) in forms {
        assert_eq!(quoted_for_windows(word), written);
    }
}
