//! Monte Carlo simulation of dynamic systems on any GPU.

mod backend;
mod ir;
mod lang;
mod lower;
pub mod report;
mod stats;
mod study;

pub use lang::{Model, ModelError, Overrides};
pub use ir::Precision;
pub use study::results::{self, Backend, Draw, Results};
