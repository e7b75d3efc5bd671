//! Values at the start and before it.
//!
//! An initial assignment may use anything, but a `param` only constants. So each state `x` starts from a param `x_0`,
//! which also lets options reach it, and a formula that an initial value uses gets a twin for the start.

use std::ops::Range;

use indexmap::IndexSet;

use super::math::{Math, Operator};
use super::model::{Function, Model, Role, Section, Variable};
use super::names::Names;
use super::order::Dependence;
use super::{Error, Result};

/// The time that nested delays look back to is copied into each of them.
const MOST_PARTS_OF_A_TIME: usize = 200;

const START: Math = Math::Number(0.0);

/// Leaves only constants in each `initial`, and gives `delay` the values before the start where it needs them.
pub fn settle(model: &mut Model, dependence: &Dependence, names: &mut Names) -> Result<()> {
    let mut past = Past { dependence, names, wanted: IndexSet::new(), place: 0..0 };
    for (name, variable) in &model.variables {
        if matches!(variable.role, Role::State(_)) || variable.formula().is_some() && variable.initial.is_some() {
            past.at(&Math::name(name), &START)?;
        }
    }
    let definitions = Vec::from_iter(model.variables.values().map(|variable| variable.at_start().cloned()));
    for (name, variable) in &mut model.variables {
        past.place = variable.place.clone();
        variable.initial = match (&mut variable.role, &variable.initial) {
            (Role::Constant | Role::Amount, Some(initial)) => Some(past.at(initial, &START)?),
            (Role::State(derivative), _) => {
                derivative.iter_mut().try_for_each(|derivative| past.complete_delays(derivative))?;
                Some(past.at(&Math::name(name), &START)?)
            }
            (Role::Formula(formula) | Role::Rate(formula), _) => past.complete_delays(formula).map(|()| None)?,
            _ => None,
        };
    }
    let counts = model.reactions.iter_mut().flat_map(|reaction| &mut reaction.participants).map(|it| &mut it.count);
    let in_events = model.events.iter_mut().flat_map(|event| {
        let values = event.assignments.iter_mut().map(|assignment| &mut assignment.value);
        values.chain([&mut event.trigger]).chain(&mut event.delay).chain(&mut event.priority)
    });
    counts.chain(in_events).try_for_each(|math| past.complete_delays(math))?;

    let mut next = 0;
    while let Some((name, moment)) = past.wanted.get_index(next).cloned() {
        next += 1;
        let Some((index, _, variable)) = model.variables.get_full(&name) else { continue };
        let Some(definition) = &definitions[index] else { continue };
        let (twin, label) = (past.names.derive(&name, moment.suffix()), variable.label.clone());
        past.place = variable.place.clone();
        if moment == Moment::Before {
            let body =
                if let Role::Rate(_) = variable.role { Math::Number(0.0) } else { past.at(definition, &Math::Time)? };
            model.functions.push(Function { name: twin, label, arguments: vec!["t".to_owned()], body });
        } else {
            let (value, place) = (past.at(definition, &START)?, variable.place.clone());
            let (role, initial) = if variable.formula() == Some(definition) {
                (Role::Formula(value), None)
            } else {
                (Role::Constant, Some(value))
            };
            model.variables.insert(twin, Variable { role, initial, section: Section::InitialValues, label, place });
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Moment {
    Start,
    Before,
}

impl Moment {
    fn suffix(self) -> &'static str {
        match self {
            Self::Start => "_0",
            Self::Before => "_before",
        }
    }
}

struct Past<'a> {
    dependence: &'a Dependence,
    names: &'a mut Names,
    /// The twins to declare: a value for the start, and a function of the time for before it.
    wanted: IndexSet<(String, Moment)>,
    /// What to blame for an error.
    place: Range<usize>,
}

impl Past<'_> {
    /// The value at a time that is not after the start.
    fn at(&mut self, math: &Math, time: &Math) -> Result<Math> {
        Ok(match math {
            Math::Time => time.clone(),
            Math::Name(name) if *time != START && self.dependence.has_history(math) => {
                Math::call(&self.twin(name, Moment::Before), [time.clone()])
            }
            Math::Name(name) if self.dependence.varies(math) => Math::Name(self.twin(name, Moment::Start)),
            Math::Number(_) | Math::Name(_) => math.clone(),
            Math::Apply(Operator::Delay, operands) if self.dependence.has_history(&operands[0]) => {
                let then = Math::infix("-", [time.clone(), self.at(&operands[1], time)?]);
                if then.parts().count() > MOST_PARTS_OF_A_TIME {
                    return Err(Error::new("the lags of these delays are too intricate", self.place.clone()));
                }
                self.at(&operands[0], &then)?
            }
            Math::Apply(Operator::Delay, operands) => self.at(&operands[0], time)?,
            Math::Apply(operator, operands) => {
                let operands = operands.iter().map(|operand| self.at(operand, time));
                Math::Apply(operator.clone(), operands.collect::<Result<_>>()?)
            }
        })
    }

    fn twin(&mut self, name: &str, moment: Moment) -> String {
        self.wanted.insert((name.to_owned(), moment));
        self.names.derive(name, moment.suffix())
    }

    /// Adds `before:` to each delay of something that is not level before the start.
    fn complete_delays(&mut self, math: &mut Math) -> Result<()> {
        let Math::Apply(operator, operands) = math else { return Ok(()) };
        let has_history = *operator == Operator::Delay && self.dependence.has_history(&operands[0]);
        let before = has_history.then(|| self.at(&operands[0], &Math::Time)).transpose()?;
        operands.iter_mut().try_for_each(|operand| self.complete_delays(operand))?;
        operands.extend(before);
        Ok(())
    }
}
