//! Results as tables, JSON and plots.

mod digits;
mod json;

pub use json::json;
