//! The numerical methods. Each makes one step or one attempt from given values, with its dense output, and commits nothing.

mod dense;
mod explicit;
mod fixed;
mod implicit;
mod leap;
mod noise;
mod overlap;
mod rosenbrock;
mod sparse;

pub use dense::{Bridge, DenseOutput, Interpolant, covariance};
pub use fixed::FixedMethod;
pub use leap::{Exposure, Leap};
pub use overlap::{LAG_ROUNDING, RELIABLE_SHARE, iterate_overlap, propose_as_past, shortest_lag};
pub use sparse::Elimination;

use super::fault::Pending;
use super::system::{System, Vector};
use crate::ir::Real;
use crate::tableaux::EmbeddedPair;

/// Across a switch, at the limit of stability and between the ends of a step, an error may be so many times its estimate.
pub const ERROR_SAFETY: f64 = 8.0;

pub const ROSENBROCK_ORDER: u32 = 4;

/// A method that estimates its own error.
#[derive(Clone, Copy)]
pub enum AdaptiveMethod<'a> {
    Explicit(&'static EmbeddedPair),
    Rosenbrock {
        elimination: &'a Elimination,
        /// Whether anything reads the states between the ends of a step.
        needs_dense_output: bool,
    },
}

impl AdaptiveMethod<'_> {
    pub fn attempt<'p>(self, rhs: &mut RightHandSide<'p>, start: &Start<'p>) -> Attempt<'p> {
        match self {
            Self::Explicit(pair) => explicit::attempt(pair, rhs, start),
            Self::Rosenbrock { elimination, needs_dense_output } => {
                rosenbrock::attempt(rhs, start, elimination, needs_dense_output)
            }
        }
    }

    pub fn order(self) -> u32 {
        if let Self::Explicit(pair) = self { pair.order } else { ROSENBROCK_ORDER }
    }

    /// How many coefficients each of its interpolants has.
    pub fn coefficients(self) -> usize {
        if let Self::Explicit(pair) = self { 2 + pair.dense_weights.len() } else { 2 }
    }
}

pub struct Start<'p> {
    pub time: Real<'p>,
    pub y: Vector<'p>,
    pub derivatives: Vector<'p>,
    pub h: Real<'p>,
    /// `time + h`, but exactly the stop if the step lands on one.
    pub end_time: Real<'p>,
}

impl<'p> Start<'p> {
    fn time_at(&self, fraction: f64) -> Real<'p> {
        if fraction == 1.0 { self.end_time } else { self.time + fraction * self.h }
    }
}

pub struct Attempt<'p> {
    pub dense: DenseOutput<'p>,
    /// How many of each interpolant's coefficients cost no further stage.
    pub cheap_coefficients: usize,
    pub errors: Vector<'p>,
    /// The power of the step that the errors go as.
    pub error_order: u32,
    /// How far an error in each derivative moves its state.
    pub sensitivity: Vector<'p>,
    /// How far the others' rounding moves each state, where a layer magnifies it.
    pub coupled_rounding: Option<Vector<'p>>,
    /// Whether a decay that is too fast for the step still ends at 0.
    pub is_l_stable: bool,
    /// The derivatives at the end, if the method has found them (FSAL).
    pub end_derivatives: Option<Vector<'p>>,
    /// A small change in the states, and the change in the derivatives that it caused.
    pub secant: Option<[Vector<'p>; 2]>,
}

/// The system as the methods call it. It keeps where it was called, and the faults there.
pub struct RightHandSide<'p> {
    pub system: &'p System<'p>,
    pub stages: Vec<Stage<'p>>,
    pub fault: Pending<'p>,
}

pub struct Stage<'p> {
    pub time: Real<'p>,
    pub y: Vector<'p>,
    pub derivatives: Vector<'p>,
}

impl<'p> RightHandSide<'p> {
    pub fn new(system: &'p System<'p>) -> Self {
        Self { system, stages: Vec::new(), fault: Pending::NONE }
    }

    /// The derivatives, without noise.
    pub fn at(&mut self, time: Real<'p>, y: &[Real<'p>]) -> Vector<'p> {
        let (derivatives, fault) = self.system.derivatives_at(&mut self.system.within(time, y));
        self.fault = self.fault.or(fault);
        self.stages.push(Stage { time, y: y.to_vec(), derivatives: derivatives.clone() });
        derivatives
    }
}

/// Σ wⱼ kⱼ for each component, without the terms whose weight is zero.
fn weigh<'p>(weights: &[f64], k: &[Vector<'p>]) -> Vector<'p> {
    let sum = |i: usize| {
        let terms = weights.iter().zip(k).filter(|(weight, _)| **weight != 0.0).map(|(&weight, k)| weight * k[i]);
        terms.reduce(|sum, term| sum + term).unwrap_or(k[0][i].builder().constant(0.0))
    };
    (0..k[0].len()).map(sum).collect()
}

/// y + h·v
pub fn step_along<'p>(y: &[Real<'p>], h: Real<'p>, v: &[Real<'p>]) -> Vector<'p> {
    y.iter().zip(v).map(|(&y, &v)| y + h * v).collect()
}
