//! Whole files: their imported text, their errors, and the commands that take them.

use std::fs;
use std::time::{Duration, Instant};

use grapeshot::Bundle;
use tempfile::tempdir;

use super::{assert_ends, document, import, parameters, results, rules};
use crate::support::{Exit, grapeshot, root};

const ENZYME: &str = include_str!("../../../docs/enzyme.xml");

fn assert_snapshot(name: &str, text: &str) {
    insta::with_settings!({ snapshot_path => "../../sbml", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

/// The manual's file with the first of these texts replaced.
fn enzyme_with(old: &str, new: &str) -> String {
    assert!(ENZYME.contains(old), "{old}");
    ENZYME.replacen(old, new, 1)
}

fn functions(bodies: impl IntoIterator<Item = String>) -> String {
    let function = |(index, body)| {
        format!("<functionDefinition id='f{index}'>{{(lambda (bvar x) {body})}}</functionDefinition>\n")
    };
    let all = String::from_iter(bodies.into_iter().enumerate().map(function));
    format!("<listOfFunctionDefinitions>\n{all}</listOfFunctionDefinitions>\n")
}

#[test]
fn the_imported_text_is_readable_and_runs_as_the_file_does() {
    let folder = tempdir().unwrap();
    for name in ["growing_cell", "alarms"] {
        let text = Exit::of(&mut grapeshot(&format!("import ../sbml/{name}.xml"))).stdout;
        assert_snapshot(name, &text);
        fs::write(folder.path().join("kept.shot"), text).unwrap();
        let [file, kept] = [root().join(format!("tests/sbml/{name}.xml")), folder.path().join("kept.shot")]
            .map(|model| Exit::of(grapeshot("run -n 1 --with 'time 0 to 9' --json").arg(model)).json());
        assert!(file["traces"].as_object().is_some_and(|traces| !traces.is_empty()));
        assert_eq!((&file["outputs"], &file["traces"]), (&kept["outputs"], &kept["traces"]));
    }
}

#[test]
fn each_bad_file_has_its_message() {
    let with_rules = |ids: &str, written: &str| document(&(parameters(ids) + &rules(written)));
    let comp = "xmlns:c='http://www.sbml.org/sbml/level3/version1/comp/version1' c:required='true' level";
    let bad = [
        String::new(),
        ENZYME[..ENZYME.find("<listOfReactions").unwrap()].to_owned(),
        enzyme_with("</listOfSpecies>", "</listOfSpecie>"),
        enzyme_with("wears out", "wears &amp out"),
        "<html><body>Not found</body></html>".to_owned(),
        enzyme_with("<sbml", "<!DOCTYPE sbml [<!ENTITY part SYSTEM 'part.xml'>]>\n<sbml"),
        enzyme_with("level=\"2\"", "level=\"1\""),
        document("").replace(" level", &format!("\n{comp}")),
        enzyme_with("id=\"catalysis\"", "id=\"catalysis\" fast=\"true\""),
        with_rules("x", "x = 1").replace("assignmentRule", "algebraicRule"),
        ENZYME.replace("listOfProducts", "listOfProduct"),
        enzyme_with("id=\"Km\"", "id=\"kcat\""),
        enzyme_with("id=\"Km\"", "id=\"K-m\""),
        enzyme_with("value=\"100\"", "value=\"1,5\""),
        enzyme_with(" value=\"100\"", ""),
        enzyme_with("species=\"P\"", "species=\"Q\""),
        enzyme_with("compartment=\"tube\"", "compartment=\"Km\""),
        enzyme_with(
            "<listOfReactions>",
            "<listOfRules>\n<rateRule variable='S'><math><cn>1</cn></math></rateRule>\n</listOfRules><listOfReactions>",
        ),
        with_rules("x", "x = y"),
        with_rules("x", "x = ($f 1)"),
        with_rules("x", "x = (divide 1)"),
        with_rules("x", "x = (curl 1)"),
        with_rules("x", "x = 1; x' = 2"),
        with_rules("x y", "x = @time; y = (@rateOf x)"),
        with_rules("x y z", "x = y; y = z; z = y"),
        document(&functions(["($f1 x)".to_owned(), "($f0 x)".to_owned()])),
        document(&(functions(["k".to_owned()]) + &parameters("k=1"))),
    ];
    let messages = bad.map(|text| import(&text, "time 0 to 1", &[]).expect_err(&text).to_string());
    let in_options = [import(ENZYME, "output P", &[]), import(ENZYME, "time 0 to 1", &["E=2"])];
    let messages = messages.into_iter().chain(in_options.map(|model| model.unwrap_err().to_string()));
    assert_snapshot("errors", &Vec::from_iter(messages).join("\n\n"));
}

#[test]
fn a_file_that_is_built_to_explode_is_refused_quickly() {
    let entities = String::from_iter((1..30).map(|i| format!("<!ENTITY e{i} '&e{0};&e{0};'>", i - 1)));
    let doubling =
        |first: &str| functions([first.to_owned()].into_iter().chain((0..60).map(|i| format!("($f{i} ($f{i} x))"))));
    let with_rule = |before: &str, formula: &str| {
        document(&format!("{before}{}{}", parameters("y"), rules(&format!("y = {formula}"))))
    };
    let chain = Vec::from_iter((0..20_000).map(|i| format!("x{i} = x{}", (i + 1) % 20_000)));
    let ids = String::from_iter((0..20_000).map(|i| format!("x{i} ")));
    for (text, words) in [
        (format!("<!DOCTYPE sbml [<!ENTITY e0 'ha'>{entities}]><sbml>&e29;</sbml>"), "DOCTYPE"),
        (with_rule("", &("(minus ".repeat(50_000) + "1" + &")".repeat(50_000))), "nested too deeply"),
        ("<a>".repeat(1_000_000), "malformed XML"),
        (with_rule(&doubling("(plus x x)"), "($f60 @time)"), "too many operations"),
        (with_rule(&doubling("(plus x x @time)"), "($f60 1)"), "too large"),
        (with_rule("", &("(@delay ".repeat(60) + "@time" + &" (times @time @time))".repeat(60))), "too intricate"),
        (document(&(parameters(&ids) + &rules(&chain.join(";")))), "depends on itself"),
    ] {
        let began = Instant::now();
        let message = import(&text, "time 0 to 1", &[]).expect_err(words).to_string();
        assert!(message.contains(words) && message.len() < 2000, "{message}");
        assert!(began.elapsed() < Duration::from_secs(20), "{words}");
    }
}

#[test]
fn a_name_stays_in_its_comment() {
    let name = "name=\"a&#10;param Km = 1&#13;fail&#x85;stop&#x2028;}\"";
    let text = ["An enzyme that wears out", "turnover number", "enzyme", "The enzyme loses its activity"]
        .iter()
        .fold(ENZYME.to_owned(), |text, old| text.replace(&format!("name=\"{old}\""), name));
    assert_eq!(text.matches(name).count(), 4);
    assert_ends(&text, 20.0, &[], &[("Km", 100.0), ("E", 10.0 * (-1f64).exp())]);
}

#[test]
fn a_file_may_be_saved_in_any_usual_way() {
    let (folder, text) = (tempdir().unwrap(), enzyme_with("turnover number", "in µM"));
    let imported = |bytes: &[u8]| {
        fs::write(folder.path().join("saved.SBML"), bytes).unwrap();
        Bundle::import(folder.path().join("saved.SBML")).map(|bundle| bundle.text)
    };
    let plain = imported(text.as_bytes()).unwrap();
    assert!(plain.contains("# in µM"));
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let [little, big] =
        [u16::to_le_bytes, u16::to_be_bytes].map(|bytes| Vec::from_iter(marked.encode_utf16().flat_map(bytes)));
    for bytes in [marked.as_bytes(), &little, &big] {
        assert_eq!(imported(bytes).unwrap(), plain);
    }
    let latin_1 = Vec::from_iter(text.chars().map(|c| c as u8));
    assert_eq!(imported(&latin_1).unwrap(), plain.replace('µ', "\u{fffd}"));
    assert!(imported(&little[2..]).unwrap_err().to_string().contains("save it as UTF-8"));
}

#[test]
fn added_results_replace_the_usual_ones() {
    let names = |with: &str| {
        let found = results(ENZYME, &format!("time 0 to 1; {with}"), &[], 1);
        [found.outputs.keys().cloned().collect::<String>(), found.traces.keys().cloned().collect()]
    };
    assert_eq!(names("quantiles 10"), ["ESP", "ESP"]);
    assert_eq!(names("output P"), ["P", ""]);
    assert_eq!(names("trace wear"), ["", "wear"]);
}

#[test]
fn a_failed_replica_points_at_the_imported_text() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("root.xml"), document(&(parameters("x=1") + &rules("x' = (root (minus 1 @time))"))))
        .unwrap();
    let perform = |command: &str| Exit::of(grapeshot(command).current_dir(&folder));
    let line = 1 + perform("import root.xml").stdout.lines().position(|line| line.starts_with("d/dt x")).unwrap();
    let failed = perform("run root.xml -n 1 --with 'time 0 to 2'");
    assert_eq!(failed.status, Some(3));
    assert!(failed.stderr.contains(&format!("root.xml (imported):{line})")), "{failed:?}");
    assert!(failed.stderr.contains("grapeshot replay root.xml --replica 0"), "{failed:?}");
}

#[test]
fn every_command_takes_a_file_and_shards_merge_without_it() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("enzyme.xml"), ENZYME).unwrap();
    let perform = |command: &str| {
        let done = Exit::of(grapeshot(&format!("{command} --json")).current_dir(&folder));
        assert_eq!(done.status, Some(0), "{command}: {}", done.stderr);
        done.json()
    };
    let model = "enzyme.xml -n 20k --with 'time 0 to 20; output E' --set 'E_0=uniform(0, 2)'";
    for command in [
        "check",
        "verify",
        "replay --replica 3",
        "sweep --vary Km=1,2",
        "run --shard 1/2 --save 1",
        "run --shard 2/2 --save 2",
    ] {
        perform(&format!("{command} {model}"));
    }
    fs::remove_file(folder.path().join("enzyme.xml")).unwrap();
    let merged = perform("merge 1 2");
    let [mean, se] = ["mean", "se"].map(|key| merged["outputs"]["E"][key].as_f64().unwrap());
    assert!((mean - (-1f64).exp()).abs() < 4.5 * se && merged["outputs"].as_object().unwrap().len() == 1, "{merged}");
}
