//! What depends on what.

use rustc_hash::FxHashSet;

use super::math::{Math, Operator};
use super::model::{Model, Role, Variable};
use super::{Error, Result};

/// Each of `0..needs.len()`, after those that it needs. Or else a cycle, in which each needs the next.
pub fn sorted(needs: &[Vec<usize>]) -> std::result::Result<Vec<usize>, Vec<usize>> {
    let (mut order, mut is_met, mut is_done) = (Vec::new(), vec![false; needs.len()], vec![false; needs.len()]);
    for root in 0..needs.len() {
        // A stack of its own, since a chain of rules may be of any length.
        let mut path = Vec::from_iter((!is_met[root]).then(|| (root, needs[root].iter())));
        while let Some((node, rest)) = path.last_mut() {
            is_met[*node] = true;
            match rest.find(|&&needed| !is_done[needed]) {
                Some(&needed) if is_met[needed] => {
                    return Err(path.iter().map(|step| step.0).skip_while(|&node| node != needed).collect());
                }
                Some(&needed) => path.push((needed, needs[needed].iter())),
                None => {
                    is_done[*node] = true;
                    order.extend(path.pop().map(|step| step.0));
                }
            }
        }
    }
    Ok(order)
}

/// How a cycle goes, for a message.
pub fn describe<'a>(cycle: &[usize], name: impl Fn(usize) -> &'a str) -> String {
    const SHOWN: usize = 6;
    let names = Vec::from_iter(cycle.iter().chain(&cycle[..1]).take(SHOWN).map(|&node| format!("`{}`", name(node))));
    let rest = if cycle.len() < SHOWN { String::new() } else { format!(", and so on through {} ids", cycle.len()) };
    format!("{} uses {}{rest}", names[0], names[1..].join(", which uses "))
}

/// Sets of variables, by name.
pub struct Dependence {
    /// Those that may change during the run.
    varying: FxHashSet<String>,
    /// Those that are not level before the start. Rules and initial assignments hold there too, and may use the time.
    with_history: FxHashSet<String>,
    /// The constants that cannot be negative, as the file gives them.
    counts: FxHashSet<String>,
}

impl Dependence {
    pub fn of(model: &Model) -> Result<Self> {
        let mut own =
            Self { varying: Default::default(), with_history: Default::default(), counts: Default::default() };
        for (name, variable) in in_order(model, Variable::formula)? {
            if variable.is_state() || variable.formula().is_some_and(|formula| own.varies(formula)) {
                own.varying.insert(name.clone());
            }
        }
        for (name, variable) in in_order(model, Variable::at_start)? {
            let Some(value) = variable.at_start() else { continue };
            if matches!(variable.role, Role::Rate(_)) || own.has_history(value) {
                own.with_history.insert(name.clone());
            }
            if !own.varying.contains(name) && own.is_count(value) {
                own.counts.insert(name.clone());
            }
        }
        Ok(own)
    }

    pub fn varies(&self, math: &Math) -> bool {
        math.parts().any(|part| match part {
            Math::Name(name) => self.varying.contains(name),
            _ => matches!(part, Math::Time | Math::Apply(Operator::Delay, _)),
        })
    }

    pub fn has_history(&self, math: &Math) -> bool {
        math.parts().any(|part| *part == Math::Time) || math.names().any(|name| self.with_history.contains(name))
    }

    /// Whether it may stand before a state in a `reaction`.
    pub fn is_count(&self, math: &Math) -> bool {
        math.parts().all(|part| match part {
            Math::Number(x) => (0.0..f64::INFINITY).contains(x),
            Math::Name(name) => self.counts.contains(name),
            _ => matches!(part, Math::Apply(Operator::Infix("+" | "*" | "/" | "^"), _)),
        })
    }
}

/// The variables, each after those that this formula of it uses.
fn in_order(model: &Model, formula: fn(&Variable) -> Option<&Math>) -> Result<Vec<(&String, &Variable)>> {
    let variables = Vec::from_iter(&model.variables);
    let needs = |&(_, variable): &(_, _)| {
        formula(variable)
            .into_iter()
            .flat_map(Math::names)
            .filter_map(|name| model.variables.get_index_of(name))
            .collect()
    };
    match sorted(&Vec::from_iter(variables.iter().map(needs))) {
        Ok(order) => Ok(order.into_iter().map(|index| variables[index]).collect()),
        Err(cycle) => {
            let (name, variable) = variables[cycle[0]];
            let error = Error::new(format!("`{name}` depends on itself"), variable.place.clone());
            Err(error.help(describe(&cycle, |index| variables[index].0)))
        }
    }
}

/// The states that a value uses, also through formulas.
pub fn states_in<'m>(model: &'m Model, math: &Math) -> FxHashSet<&'m str> {
    let (mut seen, mut states) = (FxHashSet::default(), FxHashSet::default());
    let mut open = Vec::from_iter(math.names());
    while let Some(name) = open.pop() {
        if let Some((name, variable)) = model.variables.get_key_value(name).filter(|_| seen.insert(name)) {
            open.extend(variable.formula().into_iter().flat_map(Math::names));
            states.extend(variable.is_state().then_some(name.as_str()));
        }
    }
    states
}
