//! MathML to [`Math`], with each id looked up.

use std::f64::consts::PI;
use std::ops::Range;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::math::{Math, Operator};
use super::model::Function;
use super::names::Names;
use super::operators::{self, only, pair, wrong_count};
use super::xml::Element;
use super::{Error, Result};

/// Some tools write a long sum as a nest of pairs, so this is far more than a person would need.
const MOST_DEPTH: usize = 2000;
const MOST_INLINED: usize = 1_000_000;

/// The value that Level 3 prescribes.
const AVOGADRO: f64 = 6.022_141_79e23;

/// A function definition.
#[derive(Clone)]
pub struct Lambda<'a> {
    pub name: String,
    pub arguments: Vec<String>,
    pub body: Option<Element<'a>>,
    /// Before SBML had `rateOf`, COPASI and libSBML wrote it as a function that only an annotation explains.
    pub is_rate_of: bool,
}

/// The ids that hide the model's own: a reaction's local parameters, or a function's arguments.
#[derive(Default)]
pub struct Scope {
    pub locals: FxHashMap<String, Math>,
    /// A function sees nothing else.
    pub is_function: bool,
}

#[derive(Default)]
pub struct MathReader<'a> {
    pub names: Names,
    /// The name of each id that has a value.
    pub values: FxHashMap<&'a str, String>,
    pub lambdas: IndexMap<&'a str, Lambda<'a>>,
    /// Whether calls are written out. They are if a function looks at the time, the past or a rate.
    pub inlines: bool,
    /// The names that formulas have used.
    pub used: FxHashSet<String>,
    /// Each variable that `rateOf` asks about, with where it first does.
    pub rates: IndexMap<String, Range<usize>>,
    /// The functions of MathML that the language lacks, once they are used.
    pub helpers: Vec<Function>,
    depth: usize,
    inlined: usize,
}

impl<'a> MathReader<'a> {
    /// The formula of an element such as a rule.
    pub fn math_of(&mut self, element: Element<'a>) -> Result<Option<Math>> {
        element.math().map(|math| self.read(math, &Scope::default())).transpose()
    }

    /// The name of an id that the element mentions.
    pub fn name_of(&self, id: &str, element: Element) -> Result<&String> {
        self.values.get(id).ok_or_else(|| match self.lambdas.contains_key(id) {
            true => element.error(format!("`{id}` is a function, not a value")),
            false => element.error(format!("unknown id `{id}`")),
        })
    }

    pub fn read(&mut self, element: Element<'a>, scope: &Scope) -> Result<Math> {
        if self.depth == MOST_DEPTH {
            return Err(too_deep(element));
        }
        self.depth += 1;
        self.spend(usize::from(self.inlines && scope.is_function), element)?;
        let math = match element.tag() {
            "apply" => self.apply(element, scope),
            "piecewise" => self.piecewise(element, scope),
            "semantics" => self.first_child(element, scope),
            "ci" => self.identifier(element, scope),
            _ => self.constant(element),
        };
        self.depth -= 1;
        math
    }

    fn spend(&mut self, parts: usize, element: Element) -> Result<()> {
        self.inlined += parts;
        match self.inlined > MOST_INLINED {
            true => Err(element.error("the functions are too large once their calls are written out")),
            false => Ok(()),
        }
    }

    fn first_child(&mut self, element: Element<'a>, scope: &Scope) -> Result<Math> {
        self.read(element.elements().next().ok_or_else(|| empty(element))?, scope)
    }

    fn identifier(&mut self, element: Element, scope: &Scope) -> Result<Math> {
        let id = element.texts().concat();
        let value = match scope.locals.get(&id) {
            Some(argument) if self.inlines && scope.is_function => {
                self.spend(argument.parts().count(), element)?;
                return if self.depth + argument.depth() > MOST_DEPTH {
                    Err(too_deep(element))
                } else {
                    Ok(argument.clone())
                };
            }
            Some(argument) if scope.is_function => return Ok(argument.clone()),
            None if scope.is_function => {
                return Err(element.error(format!("`{id}` is not an argument of this function")));
            }
            Some(local) => local.clone(),
            None => Math::name(self.name_of(&id, element)?),
        };
        self.used.extend(value.names().map(str::to_owned));
        Ok(value)
    }

    fn constant(&self, element: Element) -> Result<Math> {
        Ok(match element.symbol() {
            "cn" => number(element)?,
            "true" => self.names.constant("true", 1.0),
            "false" => self.names.constant("false", 0.0),
            "pi" => self.names.constant("pi", PI),
            "infinity" => self.names.constant("inf", f64::INFINITY),
            "notanumber" => Math::Number(f64::NAN),
            "exponentiale" => Math::call("exp", [Math::Number(1.0)]),
            "symbols/avogadro" => Math::Number(AVOGADRO),
            "symbols/time" => Math::Time,
            other => return Err(element.error(format!("`{other}` is not a value in SBML's MathML"))),
        })
    }

    fn piecewise(&mut self, element: Element<'a>, scope: &Scope) -> Result<Math> {
        let (mut operands, mut otherwise) = (Vec::new(), None);
        for child in element.elements() {
            match (child.tag(), &Vec::from_iter(child.elements())[..]) {
                ("piece", &[value, condition]) => {
                    operands.extend([self.read(condition, scope)?, self.read(value, scope)?])
                }
                ("piece", _) => return Err(child.error("a `<piece>` has a value and a condition")),
                ("otherwise", &[value]) if otherwise.is_none() => otherwise = Some(self.read(value, scope)?),
                ("otherwise", _) => return Err(child.error("a `<piecewise>` has one value for `<otherwise>`")),
                _ => return Err(child.stray_in("piecewise")),
            }
        }
        let otherwise = otherwise.unwrap_or(Math::Number(f64::NAN));
        Ok(if operands.is_empty() {
            otherwise
        } else {
            operands.push(otherwise);
            Math::Apply(Operator::If, operands)
        })
    }

    fn apply(&mut self, element: Element<'a>, scope: &Scope) -> Result<Math> {
        let mut children = element.elements();
        let head = children.next().ok_or_else(|| empty(element))?;
        let (mut operands, mut qualifier) = (Vec::new(), None);
        for child in children {
            match (head.tag(), child.tag()) {
                ("root", "degree") | ("log", "logbase") => qualifier = Some(self.first_child(child, scope)?),
                _ => operands.push(self.read(child, scope)?),
            }
        }
        match head.symbol() {
            "ci" => self.call(head, operands),
            "piecewise" if operands.is_empty() => self.read(head, scope),
            word @ ("quotient" | "rem") => Ok(Math::call(&self.helper(word), pair(head, operands)?)),
            "symbols/rateOf" => self.rate_of(head, only(head, operands)?),
            _ => operators::apply(head, operands, qualifier),
        }
    }

    fn call(&mut self, head: Element, operands: Vec<Math>) -> Result<Math> {
        let id = head.texts().concat();
        let Some(Lambda { name, arguments, body, is_rate_of }) = self.lambdas.get(id.as_str()).cloned() else {
            return Err(head.error(format!("unknown function `{id}`")));
        };
        if is_rate_of {
            return self.rate_of(head, only(head, operands)?);
        }
        let body = body.ok_or_else(|| head.error(format!("the function `{id}` has no formula")))?;
        if arguments.len() != operands.len() {
            return Err(wrong_count(head, &id, arguments.len(), operands.len()));
        }
        if self.inlines {
            return self
                .read(body, &Scope { locals: arguments.into_iter().zip(operands).collect(), is_function: true });
        }
        Ok(Math::call(&name, operands))
    }

    fn rate_of(&mut self, head: Element, operand: Math) -> Result<Math> {
        let Math::Name(name) = operand else { return Err(head.error("`rateOf` takes an id")) };
        let rate = self.names.derive(&name, "_rate");
        self.rates.entry(name).or_insert(head.place());
        Ok(Math::Name(rate))
    }

    /// The name of `quotient` or `rem`. They round towards 0, whereas `floor` and `%` round down.
    fn helper(&mut self, word: &str) -> String {
        let name = self.names.derive(word, "");
        if self.helpers.iter().all(|helper| helper.name != name) {
            let [a, b] = ["a", "b"].map(Math::name);
            let (sign, size) = match word {
                "rem" => (a.clone(), Math::infix("%", [a, b].map(|x| Math::call("abs", [x])))),
                _ => (a.clone().over(b.clone()), Math::call("floor", [Math::call("abs", [a.over(b)])])),
            };
            let (body, arguments) = (Math::product([Math::call("sgn", [sign]), size]), vec!["a".into(), "b".into()]);
            self.helpers.push(Function { name: name.clone(), label: String::new(), arguments, body });
        }
        name
    }
}

fn number(element: Element) -> Result<Math> {
    let (texts, base) = (element.texts(), element.number("base")?.unwrap_or(10.0));
    let parse = |text: &str| match base {
        10.0 => text.parse().ok(),
        2.0..=36.0 => i64::from_str_radix(text, base as u32).ok().map(|whole| whole as f64),
        _ => None,
    };
    let value = match (element.attribute("type").unwrap_or("real"), &texts[..]) {
        ("real" | "integer" | "double", [text]) => parse(text).map(Math::Number),
        ("e-notation", [mantissa, exponent]) => {
            // Read as one number, it is rounded only once. That fails if the mantissa has an exponent of its own.
            let in_parts = || Some(parse(mantissa)? * 10f64.powf(parse(exponent)?));
            parse(&format!("{mantissa}e{exponent}")).or_else(in_parts).map(Math::Number)
        }
        ("rational", [above, below]) => {
            parse(above).zip(parse(below)).map(|(a, b)| Math::Number(a).over(Math::Number(b)))
        }
        _ => None,
    };
    value.ok_or_else(|| element.error(format!("`{}` is not a number of this `<cn>`'s type", texts.join(" "))))
}

fn empty(element: Element) -> Error {
    element.error(format!("this `<{}>` is empty", element.tag()))
}

fn too_deep(element: Element) -> Error {
    element.error(format!("this formula is nested too deeply: the limit is {MOST_DEPTH} levels"))
}
