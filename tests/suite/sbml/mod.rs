//! SBML files mean what the specification says, and bad ones get good messages.

mod events;
mod files;
mod formulas;
mod quantities;

use grapeshot::{Model, ModelError, Overrides, Results};

use crate::support::{ENGINE, replicas};

/// A document of Level 3 with this in its `<model>`. A formula in braces, such as `{(plus k 1)}`, becomes MathML.
fn document(model: &str) -> String {
    let mut pieces = model.split(['{', '}']);
    let mut text = pieces.next().unwrap().to_owned();
    while let Some((formula, after)) = pieces.next().zip(pieces.next()) {
        text += &format!("<math xmlns='http://www.w3.org/1998/Math/MathML'>{}</math>{after}", mathml(formula));
    }
    let root = "<sbml xmlns='http://www.sbml.org/sbml/level3/version2/core' level='3' version='2'>";
    format!("{root}\n<model>\n{}\n</model>\n</sbml>\n", text.trim())
}

/// `@time` is a `<csymbol>`, `#pi` a constant, and `($f x)` a call of the model's own function.
fn mathml(formula: &str) -> String {
    const CONTAINERS: [&str; 7] = ["lambda", "bvar", "piecewise", "piece", "otherwise", "degree", "logbase"];
    let (spaced, mut open, mut text) = (formula.replace(')', " ) "), Vec::new(), String::new());
    for word in spaced.split_whitespace() {
        let (is_head, word) = word.strip_prefix('(').map_or((false, word), |head| (true, head));
        if is_head {
            open.push(if CONTAINERS.contains(&word) { word } else { "apply" });
            text += &format!("<{}>", open[open.len() - 1]);
        }
        text += &match word.split_at(1) {
            _ if is_head && CONTAINERS.contains(&word) => String::new(),
            (")", _) => format!("</{}>", open.pop().unwrap()),
            ("@", symbol) => format!("<csymbol definitionURL='http://www.sbml.org/sbml/symbols/{symbol}'/>"),
            ("#", constant) => format!("<{constant}/>"),
            ("$", function) => format!("<ci>{function}</ci>"),
            _ if is_head => format!("<{word}/>"),
            _ if word.starts_with(|c: char| c.is_ascii_digit() || c == '-') => format!("<cn>{word}</cn>"),
            _ => format!("<ci> {word} </ci>"),
        };
    }
    text
}

/// From words such as `k=2`, or `k` for one without a value.
fn parameters(words: &str) -> String {
    let parameter = |word: &str| match word.split_once('=') {
        Some((id, value)) => format!("<parameter id='{id}' value='{value}'/>"),
        None => format!("<parameter id='{word}'/>"),
    };
    format!("<listOfParameters>{}</listOfParameters>\n", String::from_iter(words.split_whitespace().map(parameter)))
}

/// From `x = formula` and `x' = formula`, with `;` between them.
fn rules(rules: &str) -> String {
    let rule = |rule: &str| {
        let (left, formula) = rule.trim().split_once(" = ").unwrap();
        let (tag, id) = left.strip_suffix('\'').map_or(("assignmentRule", left), |id| ("rateRule", id));
        format!("<{tag} variable='{id}'>{{{formula}}}</{tag}>\n")
    };
    format!("<listOfRules>\n{}</listOfRules>\n", String::from_iter(rules.split(';').map(rule)))
}

fn import(document: &str, with: &str, set: &[&str]) -> Result<Model, ModelError> {
    let set = set.iter().map(|&text| text.to_owned()).collect();
    Model::parse("model.xml", document, &Overrides { with: vec![with.to_owned()], set, ..Overrides::default() })
}

fn results(document: &str, with: &str, set: &[&str], count: u64) -> Results {
    let model = import(document, with, set).unwrap_or_else(|error| panic!("{error}"));
    ENGINE.run(&model, &replicas(count)).unwrap_or_else(|error| panic!("{error}"))
}

/// Holds the named values at the end of a run to these.
#[track_caller]
fn assert_ends(document: &str, end: f64, set: &[&str], wanted: &[(&str, f64)]) {
    let names = Vec::from_iter(wanted.iter().map(|&(name, _)| name)).join(", ");
    let found = results(document, &format!("time 0 to {end}; output {names}"), set, 1);
    for &(name, wanted) in wanted {
        let found = found.outputs[name].mean;
        assert!((found - wanted).abs() <= 2e-5 * wanted.abs(), "{name} is {found}, not {wanted}");
    }
}
