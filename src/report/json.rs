//! Any result as JSON.

use serde::Serialize;

/// The JSON of `--json`, ending in a newline. What is undefined or infinite is `null`.
pub fn json(result: &impl Serialize) -> String {
    serde_json::to_string_pretty(result).expect("results have only strings as keys") + "\n"
}
