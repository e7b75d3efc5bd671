//! The time axis, and the method that steps along it.

use super::ExprId;
use crate::lang::source::Span;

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
}

impl TimeAxis {
    /// The value of the time variable at this distance from the start.
    pub fn at(&self, distance: f64) -> f64 {
        if self.falling { self.start - distance } else { self.start + distance }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    Fixed { scheme: Scheme, dt: f64 },
    Adaptive { solver: Solver, rtol: f64, atol: Option<f64>, dtmax: Option<f64> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Solver {
    Auto,
    Tsit5,
    Rosenbrock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    Euler,
    Heun,
    Rk4,
    Platen,
}
