//! Text to a checked [`Model`], with every diagnostic.

mod bundle;
mod check;
pub(crate) mod data;
pub(crate) mod diagnostic;
pub(crate) mod fit;
mod interpolate;
mod lexer;
mod limits;
pub(crate) mod model;
mod operands;
mod parse;
pub(crate) mod source;
mod syntax;
#[cfg(test)]
mod tests;
mod wording;

use std::{panic, thread};

pub use bundle::Bundle;
pub use data::Inputs;
pub(crate) use diagnostic::Diagnostic;
pub use diagnostic::ModelError;
pub use model::Model;
use parse::Grammar;
use source::Sources;

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Room for the deepest nesting that the limits allow, whatever stack the caller has. Only what is used is committed.
const STACK_BYTES: usize = 32 << 20;

/// Changes to a model's text, each in the syntax of its option on the command line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    /// `NAME=EXPR`: replaces the right side of a param, an input or a table.
    pub set: Vec<String>,
    /// Statements to add. A `time` or a `method` replaces the model's own.
    pub with: Vec<String>,
    /// `T:NAME=VALUE`: changes a param, and those derived from it, at model time T.
    pub changes: Vec<String>,
}

impl Model {
    /// Reads and checks a model. `file_name` is what messages call it, and data files are found beside it.
    ///
    /// # Errors
    /// The first mistake in the text or in the overrides.
    pub fn parse(file_name: &str, text: &str, overrides: &Overrides) -> Result<Model, ModelError> {
        Self::read(Sources::default(), file_name, text, overrides)
    }

    fn read(mut sources: Sources, file_name: &str, text: &str, overrides: &Overrides) -> Result<Model, ModelError> {
        let options = [
            ("--with", &overrides.with, Grammar::Statements),
            ("--set", &overrides.set, Grammar::Set),
            ("--change", &overrides.changes, Grammar::Change),
        ];
        let options =
            options.iter().flat_map(|&(flag, texts, grammar)| texts.iter().map(move |text| (flag, &**text, grammar)));
        let mut grammars = Vec::new();
        for (name, text, grammar) in [(file_name, text, Grammar::Statements)].into_iter().chain(options) {
            if text.len() > limits::TEXT.most {
                return Err(limits::TEXT.passed().help(format!("is {name} a model?")).render(&sources));
            }
            grammars.push((sources.add(name, text), grammar));
        }
        let read = || {
            let mut tree = syntax::Tree::default();
            for &(source, grammar) in &grammars {
                parse::read(&mut tree, &sources, source, grammar)?;
            }
            check::check(&tree, &sources)
        };
        with_deep_stack(&read).map_err(|diagnostic| diagnostic.render(&sources))
    }
}

fn with_deep_stack<T: Send>(work: &(impl Fn() -> T + Sync)) -> T {
    thread::scope(|scope| match thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work) {
        Ok(worker) => worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
        // Out of threads: the caller's stack serves all but the most deeply nested models.
        Err(_) => work(),
    })
}
