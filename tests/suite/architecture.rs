//! Data flows one way: each folder uses only those that the manual's table allows it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const MANUAL: &str = include_str!("../../docs/architecture.md");

/// Modules that are compiled for unit tests alone.
const FOR_TESTS: [&str; 3] = ["tests", "testing", "probe"];

/// Each folder directly in `src/`, with those that it may use.
fn table() -> BTreeMap<&'static str, Vec<&'static str>> {
    let mut table = BTreeMap::new();
    for row in MANUAL.lines().filter(|line| line.starts_with("| `src/")) {
        let cells: Vec<_> = row.split('|').collect();
        for path in cells[1].split("`src/").skip(1) {
            table.insert(first_word(path), cells[3].split(',').map(str::trim).collect());
        }
    }
    table
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

fn sources(path: &Path) -> Vec<PathBuf> {
    if FOR_TESTS.iter().any(|name| path.file_stem().unwrap() == *name) {
        Vec::new()
    } else if path.is_dir() {
        fs::read_dir(path).unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect()
    } else {
        Vec::from_iter(path.extension().is_some_and(|extension| extension == "rs").then(|| path.to_owned()))
    }
}

/// The first name in each path that starts at the crate's root, in a file so many modules below it.
fn roots_named(text: &str, depth: usize) -> Vec<String> {
    let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: Vec<_> = before_tests.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.join("\n").replace(&"super::".repeat(depth), "crate::");
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let mut open = 0;
        for piece in path.split_inclusive(['{', '}', ',']) {
            if open <= 1 && !first_word(piece).is_empty() {
                names.push(first_word(piece).to_owned());
            }
            open += i32::from(piece.ends_with('{') && (open > 0 || piece == "{")) - i32::from(piece.ends_with('}'));
            if open <= 0 {
                break;
            }
        }
    }
    names
}

#[test]
fn each_folder_uses_only_what_it_may() {
    let (src, table) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), table());
    let is_small_file = |name: &str| name == name.to_lowercase() && src.join(name).with_extension("rs").is_file();
    let mut breaches = Vec::new();
    for file in sources(&src) {
        let module = file.strip_prefix(&src).unwrap().with_extension("");
        let modules: Vec<_> = module.iter().map(|name| name.to_str().unwrap()).filter(|&name| name != "mod").collect();
        let own = modules[0];
        assert!(table.contains_key(own) || is_small_file(own), "docs/architecture.md lacks src/{own}/");
        for name in roots_named(&fs::read_to_string(&file).unwrap(), modules.len()) {
            let used = if table.contains_key(&*name) { &name } else { "study" };
            if used != own && !is_small_file(&name) && !table.get(own).is_some_and(|may| may.contains(&used)) {
                breaches.push(format!("{} uses {name}", file.display()));
            }
        }
    }
    assert!(breaches.is_empty(), "against docs/architecture.md:\n{}", breaches.join("\n"));
}

#[test]
fn the_table_allows_no_circle() {
    let mut left = table();
    while let Some((&lowest, _)) = left.iter().find(|(_, may)| may.iter().all(|used| !left.contains_key(used))) {
        left.remove(lowest);
    }
    assert!(left.is_empty(), "there is a circle among {left:?}");
}

#[test]
fn every_form_of_path_is_seen() {
    let text = "use crate::{a::{x, y}, b,\n C};\n// crate::z\nfn f() { super::super::d::g(x, y); super::z() }";
    assert_eq!(roots_named(text, 2), ["a", "b", "C", "d"]);
}
