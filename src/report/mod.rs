//! Results as JSON and plots. Each result also displays as the tables that the command line prints.

mod json;
pub(crate) mod table;

pub use json::json;
