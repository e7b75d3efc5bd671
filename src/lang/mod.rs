//! Text to a checked [`Model`], with every diagnostic.

pub(crate) mod diagnostic;
pub(crate) mod model;
pub(crate) mod source;

pub(crate) use diagnostic::Diagnostic;
pub use diagnostic::ModelError;
pub use model::Model;
use source::Sources;

/// Changes to a model's text, each in the syntax of its option on the command line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    /// `NAME=EXPR`: replaces the right side of a param or an input.
    pub set: Vec<String>,
    /// Statements to add. A `time` or a `method` replaces the model's own.
    pub with: Vec<String>,
    /// `T:NAME=VALUE`: changes a param, and those derived from it, at model time T.
    pub changes: Vec<String>,
}

impl Model {
    /// Reads and checks a model. `file_name` is what messages call it.
    ///
    /// # Errors
    /// The first mistake in the text or in the overrides.
    pub fn parse(file_name: &str, text: &str, overrides: &Overrides) -> Result<Model, ModelError> {
        let mut sources = Sources::default();
        sources.add(file_name, text);
        let _ = overrides;
        Err(Diagnostic::new("models cannot be read yet").render(&sources))
    }
}
