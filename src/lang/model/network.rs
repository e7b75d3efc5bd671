//! Reactions, and how they are simulated.

use std::ops::Range;

use super::{ExprId, Model, Refinement, Trigger};
use crate::lang::source::Span;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kinetics {
    #[default]
    Auto,
    Exact,
    Leap,
    Langevin,
    Ode,
}

impl Kinetics {
    /// `auto` leaps if a replica has more events than this.
    pub const MOST_EXACT: u32 = 1_000_000;
    pub const ALL: [Self; 5] = [Self::Auto, Self::Exact, Self::Leap, Self::Langevin, Self::Ode];

    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Exact => "exact",
            Self::Leap => "leap",
            Self::Langevin => "langevin",
            Self::Ode => "ode",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Reaction {
    pub span: Span,
    pub rate: ExprId,
    /// Each state once, with how many of it must be there.
    pub reactants: Vec<(usize, f64)>,
    /// Each state that it changes, with by how much.
    pub changes: Vec<(usize, f64)>,
}

impl Reaction {
    /// The failure of one that fires without this reactant.
    pub fn lacking(reactant: &str) -> String {
        format!("a reaction fired without enough `{reactant}`")
    }
}

/// Under `ode` its reactions have become equations. Otherwise each has a `rate` handler, and one more handler may leap.
#[derive(Clone, Debug)]
pub(crate) struct Network {
    pub kinetics: Kinetics,
    /// Never empty.
    pub reactions: Vec<Reaction>,
    /// The states on their sides, rising.
    pub species: Vec<usize>,
}

impl Model {
    /// How often the leaps have been halved, if its reactions leap under this refinement.
    pub(crate) fn leap_level(&self, refinement: Refinement) -> Option<u8> {
        match self.network.as_ref()?.kinetics {
            Kinetics::Auto => refinement.leaps,
            Kinetics::Leap | Kinetics::Langevin => refinement.leaps.or(Some(0)),
            Kinetics::Exact | Kinetics::Ode => None,
        }
    }

    /// What `auto` comes down to under this refinement.
    pub(crate) fn kinetics_under(&self, refinement: Refinement) -> Option<Kinetics> {
        Some(match self.network.as_ref()?.kinetics {
            Kinetics::Auto if refinement.leaps.is_some() => Kinetics::Leap,
            Kinetics::Auto => Kinetics::Exact,
            kinetics => kinetics,
        })
    }

    /// Where among the handlers those of the reactions are.
    pub(crate) fn firing_handlers(&self) -> Range<usize> {
        let Some(Network { reactions, .. }) = &self.network else { return 0..0 };
        let mut handlers = self.handlers.iter();
        let first = handlers.position(|it| it.span == reactions[0].span && matches!(it.trigger, Trigger::Rate(_)));
        first.map_or(0..0, |first| first..first + reactions.len())
    }
}

/// The share of each count that one leap may turn over, after so many halvings.
pub(crate) fn leap_share(level: u8) -> f64 {
    0.2 / 2f64.powi(level.into())
}
