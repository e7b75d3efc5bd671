//! Monte Carlo simulation of dynamic systems on any GPU.

mod backend;
mod ir;
mod lang;
mod lower;
mod stats;

pub use lang::{Model, ModelError, Overrides};
