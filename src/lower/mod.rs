//! `Model` to `Program`: all the logic of simulation, written once for every back end.

mod random;

use crate::ir::{Precision, Program};
use crate::lang::source::Span;

/// What a program depends on besides the model.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub precision: Precision,
    /// Goes into a table, so another seed gives the same code.
    pub seed: u64,
    /// How many replicas the whole study has.
    pub replicas: u64,
    /// Adaptive steps that a replica may take.
    pub max_steps: u32,
    /// Halves a fixed step or tightens a tolerance, and changes nothing else: handlers run at the
    /// same times, and noise follows the same paths.
    pub refined: bool,
    /// Looks for failures in every step, at the cost of speed, to find their time and line.
    pub careful: bool,
    /// Lets `method auto` change to `rosenbrock`. Without it a stiff replica fails as [`Cause::Stiff`].
    pub stiff: bool,
}

/// A program, and what its numbers mean. Its outputs are the model's, in order, then its own.
/// Its series are the model's traces.
#[derive(Clone, Debug)]
pub struct Lowered {
    pub program: Program,
    /// The meaning of each status from `status::FIRST_FAILURE` on.
    pub faults: Vec<Fault>,
    /// For each of the model's traces, the row of each of its times.
    pub trace_rows: Vec<Vec<u32>>,
    /// The output that is 1 in the replicas that changed to `rosenbrock`.
    pub stiffness_output: Option<usize>,
    /// Roughly how many operations one step takes.
    pub operations_per_step: u64,
    pub warnings: Vec<(String, Span)>,
}

/// One way to fail. The failed replica's position is its distance from the start of time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fault {
    pub cause: Cause,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Cause {
    /// Noticed some steps late. A careful program finds the time and the equation.
    #[error("a state is not finite")]
    SomeState,
    #[error("`{0}` is not finite")]
    NotFinite(String),
    #[error("`{0}` is not a number")]
    NotANumber(String),
    #[error("a compared value is not a number")]
    Comparison,
    #[error("the equations are stiff")]
    Stiff,
}
