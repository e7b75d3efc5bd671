//! MathML's operators, in those of the language.

use super::math::{Math, Operator};
use super::xml::Element;
use super::{Error, Result};

/// MathML's functions of one number, with ours.
const FUNCTIONS: [(&str, &str); 18] = [
    ("abs", "abs"),
    ("exp", "exp"),
    ("ln", "log"),
    ("floor", "floor"),
    ("ceiling", "ceil"),
    ("factorial", "factorial"),
    ("sin", "sin"),
    ("cos", "cos"),
    ("tan", "tan"),
    ("sinh", "sinh"),
    ("cosh", "cosh"),
    ("tanh", "tanh"),
    ("arcsin", "asin"),
    ("arccos", "acos"),
    ("arctan", "atan"),
    ("arcsinh", "asinh"),
    ("arccosh", "acosh"),
    ("arctanh", "atanh"),
];

/// Those that are 1 over one of ours. Their inverses are our inverse of 1 over the argument.
const RECIPROCALS: [(&str, &str); 6] =
    [("sec", "cos"), ("csc", "sin"), ("cot", "tan"), ("sech", "cosh"), ("csch", "sinh"), ("coth", "tanh")];

const COMPARISONS: [(&str, &str); 6] =
    [("eq", "=="), ("neq", "!="), ("lt", "<"), ("leq", "<="), ("gt", ">"), ("geq", ">=")];

/// Whether the imported text may call a built-in function of this name, which a `fn` would hide.
pub fn is_built_in(name: &str) -> bool {
    FUNCTIONS.iter().any(|&(_, ours)| ours == name)
        || ["sqrt", "cbrt", "log2", "log10", "min", "max", "sgn", "delay", "len", "sum", "pop", "pending", "choice"]
            .contains(&name)
}

/// `qualifier` is the degree of a root, or the base of a logarithm.
pub fn apply(head: Element, mut operands: Vec<Math>, qualifier: Option<Math>) -> Result<Math> {
    let (word, one) = (head.symbol(), || Math::Number(1.0));
    let find = |table: &[(&str, &'static str)], word| table.iter().find(|row| row.0 == word).map(|row| row.1);
    let inverse = word.strip_prefix("arc").and_then(|word| find(&RECIPROCALS, word));
    Ok(match (word, operands.len()) {
        ("plus", _) => Math::sum(operands),
        ("times" | "and", 0) => one(),
        ("or" | "xor", 0) => Math::Number(0.0),
        ("and" | "or", 1) => operands.remove(0).truth(),
        ("times", _) => Math::infix("*", operands),
        ("and", _) => Math::infix("and", operands),
        ("or", _) => Math::infix("or", operands),
        ("xor", _) => parity(operands),
        ("not", _) => only(head, operands)?.not(),
        ("implies", _) => pair(head, operands).map(|[a, b]| Math::infix("or", [a.not(), b]))?,
        ("minus", 1) => operands.remove(0).negated(),
        ("minus", _) => Math::infix("-", pair(head, operands)?),
        ("divide", _) => Math::infix("/", pair(head, operands)?),
        ("power", _) => power(pair(head, operands)?),
        ("root", _) => root(only(head, operands)?, qualifier),
        ("log", _) => logarithm(only(head, operands)?, qualifier),
        ("min" | "max", 2..) => Math::call(word, operands),
        ("min" | "max", _) => only(head, operands)?,
        ("symbols/delay", _) => Math::Apply(Operator::Delay, pair(head, operands)?.into()),
        _ => match (find(&COMPARISONS, word), find(&FUNCTIONS, word), find(&RECIPROCALS, word), inverse) {
            (Some(comparison), ..) if operands.len() > 2 => Math::infix(comparison, operands),
            (Some(comparison), ..) => Math::infix(comparison, pair(head, operands)?),
            (_, Some(ours), ..) => Math::call(ours, [only(head, operands)?]),
            (.., Some(ours), _) => one().over(Math::call(ours, [only(head, operands)?])),
            (.., Some(ours)) => Math::call(&format!("a{ours}"), [one().over(only(head, operands)?)]),
            _ => return Err(head.error(format!("`{word}` is not an operator in SBML's MathML"))),
        },
    })
}

fn power([base, exponent]: [Math; 2]) -> Math {
    let is_e = base == Math::call("exp", [Math::Number(1.0)]);
    if is_e { Math::call("exp", [exponent]) } else { Math::infix("^", [base, exponent]) }
}

fn root(x: Math, degree: Option<Math>) -> Math {
    match degree {
        None | Some(Math::Number(2.0)) => Math::call("sqrt", [x]),
        Some(Math::Number(3.0)) => Math::call("cbrt", [x]),
        Some(degree) => power([x, Math::Number(1.0).over(degree)]),
    }
}

fn logarithm(x: Math, base: Option<Math>) -> Math {
    match base {
        None | Some(Math::Number(10.0)) => Math::call("log10", [x]),
        Some(Math::Number(2.0)) => Math::call("log2", [x]),
        Some(base) => Math::call("log", [x]).over(Math::call("log", [base])),
    }
}

/// Whether an odd number of them hold.
fn parity(mut conditions: Vec<Math>) -> Math {
    match conditions.len() {
        1 => conditions.remove(0).truth(),
        count => {
            let second_half = conditions.split_off(count / 2);
            Math::infix("!=", [parity(conditions), parity(second_half)])
        }
    }
}

fn exactly<const N: usize>(head: Element, operands: Vec<Math>) -> Result<[Math; N]> {
    let word = head.symbol().trim_start_matches("symbols/");
    operands.try_into().map_err(|operands: Vec<_>| wrong_count(head, word, N, operands.len()))
}

pub fn only(head: Element, operands: Vec<Math>) -> Result<Math> {
    exactly(head, operands).map(|[only]| only)
}

pub fn pair(head: Element, operands: Vec<Math>) -> Result<[Math; 2]> {
    exactly(head, operands)
}

pub fn wrong_count(head: Element, function: &str, wanted: usize, given: usize) -> Error {
    head.error(format!("`{function}` takes {wanted} argument{}, not {given}", if wanted == 1 { "" } else { "s" }))
}
