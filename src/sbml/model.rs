//! What an SBML file means, in the terms of the language and under the names of the imported text.

use std::ops::Range;

use indexmap::IndexMap;

use super::math::Math;

#[derive(Default)]
pub struct Model {
    pub title: String,
    pub functions: Vec<Function>,
    pub variables: IndexMap<String, Variable>,
    pub reactions: Vec<Reaction>,
    pub events: Vec<Event>,
    pub constraints: Vec<Math>,
    /// Each state that is a concentration in a compartment whose size changes, with that compartment.
    pub diluted: Vec<(String, String)>,
    /// The species, and the variables of rate rules.
    pub results: Vec<String>,
}

pub struct Function {
    pub name: String,
    pub label: String,
    pub arguments: Vec<String>,
    pub body: Math,
}

pub struct Variable {
    pub role: Role,
    /// Its value at the start. A formula has one only if it is the concentration of a state, and the file gives it.
    pub initial: Option<Math>,
    pub section: Section,
    pub label: String,
    /// Where the file defines it.
    pub place: Range<usize>,
}

pub enum Role {
    Constant,
    /// With the derivative from its rate rule.
    State(Option<Math>),
    /// The state behind a concentration. Its initial value follows from that of the concentration.
    Amount,
    Formula(Math),
    /// What `rateOf` gives: a formula that is 0 before the start.
    Rate(Math),
}

/// Where a variable is declared in the text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Section {
    Compartments,
    Parameters,
    InitialValues,
    Species,
    Variables,
    Rules,
    /// With the reaction of this index.
    Reaction(usize),
}

pub struct Reaction {
    /// Also that of the formula for its rate.
    pub name: String,
    pub label: String,
    /// Only the species that it changes.
    pub participants: Vec<Participant>,
}

pub struct Participant {
    /// The one that holds the species' amount.
    pub state: String,
    /// The stoichiometry times the conversion factor.
    pub count: Math,
    pub is_product: bool,
}

pub struct Event {
    pub name: String,
    pub label: String,
    pub trigger: Math,
    /// Whether a trigger that is true at the start sets it off.
    pub fires_at_start: bool,
    pub is_persistent: bool,
    pub uses_values_from_trigger_time: bool,
    pub delay: Option<Math>,
    pub priority: Option<Math>,
    pub assignments: Vec<Assignment>,
}

pub struct Assignment {
    pub state: String,
    pub value: Math,
    /// If the value is a concentration and the state an amount.
    pub compartment: Option<String>,
}

impl Variable {
    pub fn formula(&self) -> Option<&Math> {
        if let Role::Formula(formula) | Role::Rate(formula) = &self.role { Some(formula) } else { None }
    }

    /// What gives its value at the start.
    pub fn at_start(&self) -> Option<&Math> {
        self.initial.as_ref().or(self.formula())
    }

    pub fn is_state(&self) -> bool {
        matches!(self.role, Role::State(_) | Role::Amount)
    }
}

impl Model {
    /// For each state that reactions change, the terms of its derivative.
    pub fn fluxes(&self) -> IndexMap<&str, Vec<Math>> {
        let mut fluxes = IndexMap::<_, Vec<_>>::new();
        for reaction in &self.reactions {
            for Participant { state, count, is_product } in &reaction.participants {
                let flux = Math::product([count.clone(), Math::name(&reaction.name)]);
                fluxes.entry(state.as_str()).or_default().push(if *is_product { flux } else { flux.negated() });
            }
        }
        fluxes
    }
}
