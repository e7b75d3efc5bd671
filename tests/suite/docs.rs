//! The manual's pages on the command line and on JSON are true.

use serde_json::Value;

use crate::support::{Exit, grapeshot, replicas, run};

const CLI: &str = include_str!("../../docs/cli.md");
const SWEEPS: &str = include_str!("../../docs/sweeps.md");
const JSON: &str = include_str!("../../docs/json.md");

#[test]
fn every_example_command_succeeds() {
    let examples: Vec<_> = [CLI, SWEEPS, JSON]
        .iter()
        .flat_map(|page| page.lines())
        .filter_map(|line| line.strip_prefix("grapeshot "))
        .collect();
    assert!(examples.len() >= 6);
    for example in examples {
        let done = Exit::of(&mut grapeshot(example));
        assert_eq!(done.status, Some(0), "{example}: {}", done.stderr);
    }
}

#[test]
fn every_option_is_in_the_manual() {
    for command in ["run", "check", "verify", "bench"] {
        let help = Exit::of(&mut grapeshot(&format!("{command} --help"))).stdout;
        let words = help.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        for option in words.filter(|word| word.starts_with("--") && *word != "--help") {
            assert!(CLI.contains(option), "docs/cli.md lacks {option}");
        }
    }
}

#[test]
fn every_key_is_in_the_manual() {
    fn keys(value: &Value) -> Vec<&str> {
        match value {
            Value::Object(entries) => {
                entries.iter().flat_map(|(key, value)| [vec![key.as_str()], keys(value)].concat()).collect()
            }
            Value::Array(items) => items.iter().take(1).flat_map(keys).collect(),
            _ => Vec::new(),
        }
    }
    let more = "--with 'density x, y; regress y on x; test x mean 0; trace y against x'";
    for command in ["run", "verify", "bench", "check"] {
        let result =
            Exit::of(&mut grapeshot(&format!("{command} core/failures.shot -n 100 --allow-failures {more} --json")))
                .json();
        for key in keys(&result) {
            assert!(JSON.contains(&format!("`{key}`")), "docs/json.md lacks `{key}` of {command}");
        }
    }
}

#[test]
fn the_readme_runs() {
    let readme = include_str!("../../README.md");
    let model = readme.split("```shot").nth(1).unwrap().split_once("```").unwrap().0;
    let impact = &run(model, &replicas(20_000)).outputs["impact"];
    assert!((impact.mean - 6903.37).abs() < 4.0 * impact.se);

    let folder = tempfile::tempdir().unwrap();
    for example in readme.lines().filter_map(|line| line.strip_prefix("grapeshot ")) {
        let done = Exit::of(grapeshot(&example.replace("100k", "500")).current_dir(&folder));
        assert_eq!(done.status, Some(0), "{example}: {}", done.stderr);
    }
    assert!(folder.path().join("report/report.html").exists());
}
