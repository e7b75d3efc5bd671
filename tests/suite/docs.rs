//! The manual and `--help` are true: their commands run, and print and draw what the pages show.

use std::fs;
use std::path::{Path, PathBuf};

use grapeshot::BUILT_IN;
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::support::{Exit, grapeshot, has_gpu, replicas, run};

const CLI: &str = include_str!("../../docs/cli.md");
const JSON: &str = include_str!("../../docs/json.md");

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder with nothing but the manual's SBML file.
fn readers_folder() -> TempDir {
    let folder = tempdir().unwrap();
    fs::copy(in_repository("docs/enzyme.xml"), folder.path().join("enzyme.xml")).unwrap();
    folder
}

/// Runs what follows `grapeshot` in an example, which must succeed. Returns what it prints.
fn perform(example: &str, folder: &Path, is_small: bool) -> String {
    let (arguments, file) =
        example.rsplit_once(" > ").filter(|(_, file)| file.ends_with(".shot")).unwrap_or((example, ""));
    let mut words = shlex::split(arguments).unwrap();
    if is_small && ["run", "sweep", "sensitivity", "verify", "bench"].contains(&&*words[0]) {
        if let Some(place) = words.iter().position(|word| word == "-n") {
            words.drain(place..place + 2);
        }
        words.extend(["-n".into(), "32".into()]);
    }
    let done = Exit::of(grapeshot("").args(words).current_dir(folder));
    assert_eq!(done.status, Some(0), "{example}: {}", done.stderr);
    if !file.is_empty() {
        fs::write(folder.join(file), &done.stdout).unwrap();
    }
    done.stdout
}

/// Whether two lines have the same words, and numbers within 1%.
fn are_alike(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|line| Vec::from_iter(line.split_whitespace()));
    let is_alike = |(a, b): (&&str, &&str)| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(a), Ok(b)) => (a - b).abs() <= 0.01 * b.abs(),
        _ => a == b,
    };
    a.len() == b.len() && a.iter().zip(&b).all(is_alike)
}

/// Does what a page says, in a new folder. A `shot` block that names a file is added to it, a `text` block is part
/// of what the last command printed, and the picture `images/ANY-NAME.svg` is `NAME.svg` of the last `--out`.
/// Returns how many pictures there were. `GRAPESHOT_REDRAW` replaces them.
fn follow(page: &str) -> usize {
    let page = fs::read_to_string(in_repository(page)).unwrap().replace("\\\n", "");
    let redraws = std::env::var_os("GRAPESHOT_REDRAW").is_some();
    let folder = readers_folder();
    // Once no printed numbers are left to compare, a few replicas will do.
    let mut texts_left = page.matches("```text").count();
    let (mut block, mut printed, mut out, mut pictures) = ("", String::new(), "", 0);
    for line in page.lines() {
        if let Some(opened) = line.strip_prefix("```") {
            block = opened;
            texts_left -= usize::from(block == "text");
        } else if let Some(file) = block.strip_prefix("shot ").map(|name| folder.path().join(name)) {
            fs::write(&file, fs::read_to_string(&file).unwrap_or_default() + line + "\n").unwrap();
        } else if block == "text" {
            assert!(printed.lines().any(|own| are_alike(own, line)), "`{line}` is not in\n{printed}");
        } else if let Some(example) = line.strip_prefix("grapeshot ").filter(|example| !example.starts_with("watch")) {
            printed = perform(example, folder.path(), !redraws && texts_left == 0);
            out = example.split_once("--out ").map_or(out, |(_, out)| out);
        } else if let Some((_, name)) = line.strip_suffix(')').and_then(|line| line.split_once("](images/")) {
            let drawn = fs::read(folder.path().join(out).join(name.split_once('-').unwrap().1)).expect(name);
            if redraws {
                fs::write(in_repository("docs/images").join(name), drawn).unwrap();
            }
            pictures += 1;
        }
    }
    assert!(!printed.is_empty());
    pictures
}

#[test]
fn the_tutorial_is_true() {
    assert_eq!(follow("docs/tutorial.md"), 3);
}

#[test]
fn the_walk_through_the_cannon_is_true() {
    assert!(include_str!("../../docs/cannon.md").contains(BUILT_IN[0].text));
    assert_eq!(follow("docs/cannon.md"), 7);
}

#[test]
fn the_way_from_sbml_to_a_ranking_is_true() {
    assert_eq!(follow("docs/sbml.md"), 2);
}

#[test]
fn the_gallery_has_every_built_in_model() {
    assert!(
        BUILT_IN.iter().all(|model| include_str!("../../docs/gallery.md").contains(&format!("[`{}`]", model.name)))
    );
    assert_eq!(follow("docs/gallery.md"), BUILT_IN.len() - 1);
}

#[test]
fn the_commands_in_the_references_succeed() {
    for page in [
        "README.md",
        "docs/cli.md",
        "docs/sweeps.md",
        "docs/json.md",
        "docs/plots.md",
        "docs/watch.md",
        "docs/processes.md",
    ] {
        follow(page);
    }
    if has_gpu() {
        follow("docs/gpu.md");
    }
}

#[test]
fn each_command_has_examples_in_its_help_that_run_and_options_in_the_manual() {
    let (folder, help) =
        (readers_folder(), |command: &str| Exit::of(&mut grapeshot(&format!("{command} --help"))).stdout);
    let overview = help("");
    let listed = overview.lines().skip_while(|&line| line != "Commands:").skip(1);
    let commands = listed.filter_map(|line| line.split_whitespace().next()).take_while(|&command| command != "help");
    for command in commands.chain([""]) {
        let help = help(command);
        let words = help.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        for option in words.filter(|word| word.starts_with("--") && !["--help", "--version"].contains(word)) {
            assert!(CLI.contains(option), "docs/cli.md lacks {option}");
        }
        let (_, examples) = help.split_once("\nExample").expect(command);
        assert!(examples.contains(&format!("grapeshot {command}")), "{command}");
        let examples = examples.lines().flat_map(|line| line.split("grapeshot ").skip(1));
        let needs_gpu = |example: &str| example.contains("gpu") || command == "selftest";
        // `watch` needs a terminal, which its own tests give it.
        for example in examples.filter(|example| command != "watch" && (!needs_gpu(example) || has_gpu())) {
            perform(example.trim_end_matches([' ', '&', ')']), folder.path(), true);
        }
    }
}

#[test]
fn every_link_leads_somewhere() {
    let pages = fs::read_dir(in_repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in pages.chain([in_repository("README.md")]).filter(|page| page.is_file()) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        let prose = String::from_iter(text.split('`').step_by(2));
        for link in links.filter(|link| !link.starts_with("http") && prose.contains(&format!("]({link})"))) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_anchor = |line: &str| {
                let title = line.trim_start_matches('#').to_lowercase().replace(['`', ',', '\''], "");
                line.starts_with('#') && title.trim().replace(' ', "-") == anchor
            };
            let is_found =
                target.exists() && (anchor.is_empty() || fs::read_to_string(target).unwrap().lines().any(is_anchor));
            assert!(is_found, "{} links to {link}", page.display());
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
fn the_models_in_the_readme_and_the_idioms_give_what_they_say() {
    let (readme, idioms) = (include_str!("../../README.md"), include_str!("../../docs/idioms.md"));
    for (page, count, output, exact) in [(readme, 20_000, "impact", 6903.37), (idioms, 2000, "wait", 1.0 / 3.0)] {
        let model = page.split("```shot").nth(1).unwrap().split_once("```").unwrap().0;
        let found = &run(model, &replicas(count)).outputs[output];
        assert!((found.mean - exact).abs() < 4.0 * found.se, "{output} is {}", found.mean);
    }
}

#[test]
fn what_scipy_code_becomes_is_a_model() {
    let section = include_str!("../../docs/idioms.md").split("\n## ").nth(1).unwrap();
    let cells = section.lines().filter_map(|row| row.split('|').nth(2));
    let statements = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let statements = statements.filter(|text| text.contains(' ') && !text.starts_with(['-', 'g']));
    let (methods, others): (Vec<_>, Vec<_>) = statements.partition(|text| text.starts_with("method"));
    for method in methods {
        let results = run(&format!("param k = 1\n{method}\n{}", others.join("\n")), &replicas(32));
        assert!((results.outputs["area"].mean - 1.0).abs() < 1e-4, "{method}");
    }
}
