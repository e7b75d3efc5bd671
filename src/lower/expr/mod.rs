//! The model's expressions as the program's: their values, their derivatives, and their bounds over a step.

mod accumulator;
mod analysis;
mod bounds;
mod columns;
mod derivative;
mod evaluate;
mod features;
mod finiteness;
mod functions;
mod grid;
mod history;
mod interval;
mod layer;
mod magnitude;
mod mode;
mod past;
mod scope;
mod table;
mod value;

pub use accumulator::{Accumulator, Integral, Store};
pub use analysis::{Analysis, Rounding, Uses};
pub use bounds::{Bounds, SAMPLES};
pub use derivative::{Gradient, chain};
pub use evaluate::{Counts, Evaluator};
pub use features::may_be_sharp;
pub use functions::finite_or_zero;
pub use history::{History, alternating_horner, blur};
pub use interval::Interval;
pub use layer::Layer;
pub use magnitude::least_resolved;
pub use mode::{Mode, Switching};
pub use scope::Scope;
pub use value::Value;
