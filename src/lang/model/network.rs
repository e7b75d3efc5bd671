//! Reactions, and how they are simulated.

use super::ExprId;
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
