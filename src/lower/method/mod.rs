//! The numerical methods: how the continuous states move between events.

mod adaptive;
mod control;
mod equations;
mod fixed;
mod grid;
mod noise;
mod rosenbrock;
mod segment;
mod sparse;
mod switches;
mod tableau;
mod tsit5;

pub use fixed::Stepper;
pub use segment::Segment;

use super::clock::{Time, TimeVar};
use super::replica::{Replica, Settled};
use crate::ir::{Real, Var};
use crate::lang::ModelError;
use crate::lang::model::{Method, Solver, TimeAxis};
use adaptive::Adaptive;
use control::Tolerance;
use grid::Grid;

/// A way to move the clock, and the continuous states with it.
pub trait Flow<'p> {
    /// Runs once, after the `start` handlers.
    fn prepare(&self) {}

    /// Goes some or all of the way to `stop`, which lies ahead, and never past it.
    fn advance(&self, stop: Time<'p>);

    /// A handler has run.
    fn disturb(&self) {}

    /// Whether steps may pass the times of traces.
    fn interpolates(&self) -> bool {
        false
    }

    /// The continuous states at a time within the last step.
    fn interpolate(&self, _: Time<'p>) -> Vec<Real<'p>> {
        Vec::new()
    }

    /// Whether the replica has changed to a method for stiff equations, if it can.
    fn stiffness(&self) -> Option<Var<'p, bool>> {
        None
    }
}

pub fn flow<'r, 'p>(
    replica: &'r Replica<'p>,
    axis: &TimeAxis,
    clock: TimeVar<'p>,
    length: Settled<'p, f64>,
) -> Result<Box<dyn Flow<'p> + 'r>, ModelError> {
    // Without a `d/dt` there is no method, but an integral may have brought an equation.
    let by_default = Method::Adaptive { solver: Solver::Tsit5, rtol: 1e-6, atol: None, dtmax: None };
    Ok(match axis.method.unwrap_or(by_default) {
        Method::Fixed { scheme, dt } => Box::new(Grid::new(Stepper::new(replica, scheme, dt), clock, length)),
        Method::Adaptive { .. } if replica.continuous.is_empty() => Box::new(Jump { replica, clock }),
        Method::Adaptive { solver, rtol, atol, dtmax } => {
            let tolerance = Tolerance::new(replica, rtol, atol);
            Box::new(Adaptive::new(replica, solver, tolerance, dtmax, clock, length)?)
        }
    })
}

/// With nothing continuous, the clock jumps.
struct Jump<'r, 'p> {
    replica: &'r Replica<'p>,
    clock: TimeVar<'p>,
}

impl<'p> Flow<'p> for Jump<'_, 'p> {
    fn advance(&self, stop: Time<'p>) {
        let now = self.clock.get();
        self.replica.follow(&Segment::straight(now.high, stop.since(now), &[], &[]));
        self.clock.set(stop);
    }
}
