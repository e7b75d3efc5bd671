//! From a model to its results: the pilot, the choice of machine and precision, and the runs.

pub mod results;
