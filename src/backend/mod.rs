//! Runs a [`Program`](crate::ir::Program) for many replicas, and reduces what they record.

pub mod cpu;
pub mod gpu;
mod job;
mod outcome;

pub use job::{Job, Monitor, Replicas};
pub use outcome::{Failure, Outcome, Sample};

/// A program compiled for one back end.
pub trait Kernel: Send + Sync {
    /// The digits depend on the program, the job and the device alone, never on timing or threads.
    /// An interrupt or a fault of the device ends the run early, with what had finished.
    fn run(&self, job: &Job) -> Outcome;
}

/// Runs a program's `init` on behalf of another back end.
pub trait Initializer: Send + Sync {
    /// Fills each of `columns` with one variable's value after `init`, for each replica in turn.
    /// A value takes one word (a truth is 0 or 1), or two for an f64, the low one first.
    fn initialize(&self, replicas: &Replicas, columns: &mut [(crate::ir::VarId, &mut [u32])]);
}

/// The machine failed us.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {}
