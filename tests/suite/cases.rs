//! Runs the models in `tests/cases` through the binary. Their `#:` comments say what to run and what must come out:
//!
//! ```text
//! #: run -n 200k --set k=2           a command; the lines after it check its JSON
//! #: outputs.x.mean = 1.5 +- 4se     within 4 standard errors (also `+- 0.01`, `+- 1%`, or exactly)
//! #: traces.x.sd@10 < 3              `@` reads a series at this `t` or `x`; `<` and `>` compare
//! #: exit 3                          the exit status, 0 unless given
//! #: says did you mean               text in standard error
//! #: quiet                           no warning
//! ```
//!
//! `GRAPESHOT_CASES=core/cannon,solvers` picks the cases whose names contain one of these. A software adapter takes seconds
//! to compile a shader, so unless cases are picked it runs only the first command of each, but all of those in [`REDUCING`].

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::Value;

use crate::claims;
use crate::support::{Exit, announce, gpu_is_software, gpu_lacks_f64, grapeshot, has_gpu, root};

/// The cases, and the words of their commands, that ask for more than f32 has. There `auto` must notice.
const BEYOND_F32: &[(&str, &str)] = &[
    ("accuracy/encoder_drift", ""),
    ("accuracy/epidemic_returns", ""),
    ("accuracy/generators_in_step", ""),
    ("accuracy/genetic_drift", ""),
    ("accuracy/increments_on_large_counts", ""),
    ("accuracy/month_in_orbit", ""),
    ("accuracy/nearly_converted", ""),
    ("accuracy/outbreak_in_a_nation", ""),
    ("accuracy/rare_branch", ""),
    ("accuracy/selection_reversed", ""),
    ("equations/bump_as_product", ""),
    ("equations/bump_swept_power", ""),
    ("equations/logistic_switch", ""),
    ("equations/tight_orbit", ""),
    ("equations/transit_doses", ""),
    ("reactions/epidemic", ""),
    ("reactions/near_extinction", "langevin"),
    ("events/hidden_crossings", ""),
    ("solvers/needs_f64", ""),
    ("solvers/lorenz", "rtol 1e-11"),
    ("solvers/robertson", ""),
    ("methods/belt", ""),
    ("methods/bumps", ""),
    ("methods/friction", "5000"),
    ("methods/infant_mortality", "shape=0.25"),
    ("methods/near_a_threshold", ""),
    ("methods/second_wave", ""),
    ("methods/smoothed_floor", ""),
];

/// The cases that between them reach every reduction on the device.
const REDUCING: &[&str] = &["core/offset", "core/failures", "statistics/joint", "statistics/tails"];

/// A back end and a precision. What is empty is left to the run.
type Machine = [&'static str; 2];

#[test]
fn hold_by_default_and_on_the_cpu_in_each_precision() {
    hold(&[["", ""], ["cpu", "f64"], ["cpu", "f32"]], usize::MAX, |_| true);
}

#[test]
fn hold_on_the_gpu_in_f32() {
    if has_gpu() {
        let commands = if gpu_is_software() && picked().is_empty() { 1 } else { usize::MAX };
        hold(&[["gpu", "f32"]], commands, |name| !REDUCING.contains(&name));
    }
}

/// As a user would run them. `bench/gpu.py` does so, in parts.
#[test]
#[ignore = "f64 and the trials of `auto` add little on a software adapter, and take long"]
fn hold_on_the_gpu_under_auto() {
    if has_gpu() {
        hold(&[["gpu", ""]], usize::MAX, |_| true);
    }
}

#[test]
fn hold_where_the_gpu_reduces() {
    if has_gpu() {
        hold(&[["gpu", "f32"]], usize::MAX, |name| REDUCING.contains(&name));
    }
}

fn picked() -> String {
    std::env::var("GRAPESHOT_CASES").unwrap_or_default()
}

/// Runs up to so many commands of each case.
fn hold(machines: &[Machine], commands: usize, wanted: impl Fn(&str) -> bool) {
    let (picked, backend) = (picked(), machines[machines.len() - 1][0]);
    let mut all_faults = Vec::new();
    for case in
        Case::all().iter().filter(|case| wanted(&case.name) && picked.split(',').any(|part| case.name.contains(part)))
    {
        let (began, faults) = (Instant::now(), case.faults(machines, commands));
        let verdict = if faults.is_empty() { "ok" } else { "FAILED" };
        announce(&format!(
            "case {} on the {backend} ... {verdict} in {:.1} s",
            case.name,
            began.elapsed().as_secs_f64()
        ));
        all_faults.extend(faults);
    }
    assert!(all_faults.is_empty(), "{}", all_faults.join("\n"));
}

struct Case {
    /// Such as `core/cannon`.
    name: String,
    path: PathBuf,
}

impl Case {
    fn all() -> Vec<Self> {
        let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let root = root().join("tests/cases");
        let mut paths: Vec<_> =
            entries(&root).filter(|path| path.is_dir()).flat_map(|folder| entries(&folder)).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "shot"));
        paths.sort();
        assert!(!paths.is_empty());
        let name =
            |path: &Path| path.strip_prefix(&root).unwrap().with_extension("").to_string_lossy().replace('\\', "/");
        paths.into_iter().map(|path| Self { name: name(&path), path }).collect()
    }

    fn faults(&self, machines: &[Machine], commands: usize) -> Vec<String> {
        let text = fs::read_to_string(&self.path).unwrap();
        let lines = text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.trim().strip_prefix("#:"));
        let lines: Vec<&str> = lines.map(str::trim).collect();
        assert!(
            lines.first().is_some_and(|line| is_command(line)),
            "{}: the first `#:` line must be a command",
            self.name
        );

        let mut faults = Vec::new();
        for block in lines.chunk_by(|_, next| !is_command(next)).take(commands) {
            let (command, claims) = (block[0], &block[1..]);
            // A machine that the run has chosen by itself need not be asked for.
            let mut chosen = Value::Null;
            for machine @ &[backend, precision] in machines {
                if chosen["backend"] == backend && chosen["precision"] == precision {
                    continue;
                }
                let exit = self.run(command, *machine);
                if exit.status == Some(1) && exit.stderr.contains("cannot compute in f64") && gpu_lacks_f64() {
                    announce(&format!("skipped, for the GPU has no f64: {}: {command}", self.name));
                    continue;
                }
                let describe = |fault| format!("{}: {command}, on {machine:?}: {fault}", self.name);
                faults.extend(shortfalls(claims, &exit).into_iter().map(describe));
                if backend.is_empty() {
                    chosen = serde_json::from_str(&exit.stdout).unwrap_or_default();
                }
            }
        }
        faults
    }

    fn run(&self, command: &str, [backend, precision]: Machine) -> Exit {
        let beyond =
            precision == "f32" && BEYOND_F32.iter().any(|&(name, words)| name == self.name && command.contains(words));
        let pinned = !(precision.is_empty() || beyond || command.contains("--precision"));
        let precision = if pinned { format!("--precision {precision}") } else { String::new() };
        let is_open = backend.is_empty() || command.contains("--backend");
        let backend = if is_open { String::new() } else { format!("--backend {backend}") };
        let mut process = grapeshot(&format!("{command} {backend} {precision} --json"));
        let exit = Exit::of(process.arg(self.path.file_name().unwrap()).current_dir(self.path.parent().unwrap()));
        // A case's own margins judge an f32 that it did not ask for. The run's are tighter, and it may warn.
        let stderr = if pinned { exit.stderr.replace("warning: f32 moves", "f32 moves") } else { exit.stderr.clone() };
        Exit { stderr, ..exit }
    }
}

fn is_command(line: &str) -> bool {
    matches!(line.split(' ').next(), Some("run" | "verify" | "sweep" | "sensitivity"))
}

fn shortfalls(claims: &[&str], exit: &Exit) -> Vec<String> {
    let status =
        claims.iter().find_map(|claim| claim.strip_prefix("exit ")).map_or(0, |status| status.parse().unwrap());
    if exit.status != Some(status) {
        return vec![format!("exit {:?}, not {status}: {}", exit.status, exit.stderr.trim())];
    }
    let shortfall = |claim: &&str| {
        let found = match claim.split_once(' ') {
            Some(("exit", _)) => None,
            Some(("says", words)) => (!exit.stderr.contains(words)).then(|| format!("got {:?}", exit.stderr)),
            None if *claim == "quiet" => exit.stderr.contains("warning").then(|| format!("got {:?}", exit.stderr)),
            _ => claims::check(claim, &exit.json()).err(),
        };
        found.map(|found| format!("{claim}, {found}"))
    };
    claims.iter().filter_map(shortfall).collect()
}
