//! Text to a checked [`Model`], with every diagnostic.

pub(crate) mod model;
pub(crate) mod source;

pub use model::Model;
