//! The time axis, and the method that steps along it.

use serde::{Deserialize, Serialize};

use super::ExprId;
use crate::lang::source::Span;
use crate::tableaux::{self, EmbeddedPair, Tableau};

#[derive(Clone, Debug)]
pub(crate) struct TimeAxis {
    pub name: String,
    pub unit: Option<String>,
    pub span: Span,
    pub start: f64,
    /// The distance from the start to the end, positive in either direction. It may use inputs, or be
    /// the number infinity.
    pub length: ExprId,
    /// The interval of `clock fixed`.
    pub interval: Option<f64>,
    pub falling: bool,
    /// `None` if there is nothing to step.
    pub method: Option<Method>,
    /// Whether the method's `rtol` or `dt` was left out, so that a study may refine it.
    pub is_open: bool,
}

impl TimeAxis {
    /// The value of the time variable at this distance from the start.
    pub fn at(&self, elapsed: f64) -> f64 {
        if self.falling { self.start - elapsed } else { self.start + elapsed }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    Fixed { scheme: Scheme, dt: f64 },
    Adaptive(Adaptive),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Adaptive {
    pub solver: Solver,
    pub rtol: f64,
    pub atol: Option<f64>,
    pub dtmax: Option<f64>,
}

impl Adaptive {
    pub const DEFAULT: Self = Self { solver: Solver::Auto, rtol: 1e-6, atol: None, dtmax: None };
}

/// How far a study has refined a method that was left open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refinement {
    /// Each level divides a tolerance by 10, or a step by 2.
    pub level: u8,
    /// Whether a fixed step takes the drift implicitly.
    pub is_implicit: bool,
    /// How often the leaps of reactions are halved. Without this, `kinetics auto` does not leap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaps: Option<u8>,
}

impl Refinement {
    pub const MOST_LEVELS: u8 = 100;
}

impl Method {
    pub fn refined(self, Refinement { level, is_implicit, .. }: Refinement) -> Self {
        match self {
            Self::Fixed { scheme, dt } => Self::Fixed {
                scheme: if is_implicit { Scheme::Implicit } else { scheme },
                dt: dt / 2f64.powi(level.into()),
            },
            Self::Adaptive(options) => Self::Adaptive(Adaptive { rtol: tightened(options.rtol, level), ..options }),
        }
    }

    /// The pair that it takes while the equations are not stiff, if it has one.
    pub fn pair(self) -> Option<&'static EmbeddedPair> {
        match self {
            Self::Adaptive(Adaptive { solver: Solver::Explicit(pair), .. }) => Some(pair),
            Self::Adaptive(Adaptive { solver: Solver::Auto, rtol, .. }) => Some(Solver::pair_for(rtol)),
            _ => None,
        }
    }

    /// As it is written after `method`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fixed { scheme, .. } => scheme.name(),
            Self::Adaptive(options) => options.solver.name(),
        }
    }
}

/// A tolerance less so many decades, as one would write it.
pub(crate) fn tightened(tolerance: f64, decades: u8) -> f64 {
    let quotient = tolerance / 10f64.powi(decades.into());
    if decades == 0 { tolerance } else { format!("{quotient:.12e}").parse().unwrap_or(quotient) }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Solver {
    Auto,
    Explicit(&'static EmbeddedPair),
    Rosenbrock,
}

impl Solver {
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Auto].into_iter().chain(tableaux::PAIRS.iter().copied().map(Self::Explicit)).chain([Self::Rosenbrock])
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Explicit(pair) => pair.tableau.name,
            Self::Rosenbrock => "rosenbrock",
        }
    }

    /// The pair that `auto` takes at this tolerance, unless the equations prove stiff.
    pub fn pair_for(rtol: f64) -> &'static EmbeddedPair {
        /// From here down, the longer steps of order 9 outweigh their 16 stages.
        const TIGHT: f64 = 1e-9;
        if rtol <= TIGHT { &tableaux::vern9::PAIR } else { &tableaux::tsit5::PAIR }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scheme {
    Explicit(&'static Tableau),
    Platen,
    /// Backward Euler for the drift.
    Implicit,
}

impl Scheme {
    pub const EULER: Self = Self::Explicit(&tableaux::EULER);

    pub fn all() -> impl Iterator<Item = Self> {
        tableaux::FIXED.iter().copied().map(Self::Explicit).chain([Self::Platen, Self::Implicit])
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Explicit(tableau) => tableau.name,
            Self::Platen => "platen",
            Self::Implicit => "implicit",
        }
    }

    /// Without noise. That of a tableau is at most its number of stages.
    pub fn order(self) -> u32 {
        match self {
            Self::Explicit(tableau) => tableau.b.len() as u32,
            Self::Platen => 2,
            Self::Implicit => 1,
        }
    }

    pub fn takes_noise(self) -> bool {
        [Self::EULER, Self::Platen, Self::Implicit].contains(&self)
    }
}
