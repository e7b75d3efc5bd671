//! Text to a checked [`Model`], with every diagnostic.

mod bundle;
mod chance;
mod check;
pub(crate) mod data;
pub(crate) mod diagnostic;
pub(crate) mod fit;
mod import;
mod include;
mod intern;
mod interpolate;
mod lexer;
mod limits;
pub(crate) mod model;
pub(crate) mod operands;
mod parse;
pub(crate) mod source;
mod syntax;
#[cfg(test)]
mod tests;
pub(crate) mod varied;
mod wording;

use std::{panic, thread};

pub use bundle::Bundle;
#[cfg(test)]
pub(crate) use check::fold;
pub use data::Inputs;
pub(crate) use diagnostic::Diagnostic;
pub use diagnostic::ModelError;
pub use model::Model;
use source::{Origin, Sources};

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Room for the deepest nesting that the limits allow, whatever stack the caller has. Only what is used is committed.
const STACK_BYTES: usize = 32 << 20;

/// Changes to a model's text, each in the syntax of its option on the command line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    /// `NAME=EXPR`: replaces the right side of a param, an input or a table.
    pub set: Vec<String>,
    /// Statements to add. A `time`, a `method` or a `clock` replaces the model's own.
    pub with: Vec<String>,
    /// `T:NAME=VALUE`: changes a param, and those derived from it, at model time T.
    pub changes: Vec<String>,
}

impl Model {
    /// Reads and checks a model. `file_name` is what messages call it, and data files are found beside it.
    /// If it ends in `.xml` or `.sbml`, the text is SBML.
    ///
    /// # Errors
    /// The first mistake in the text or in the overrides.
    pub fn parse(file_name: &str, text: &str, overrides: &Overrides) -> Result<Model, ModelError> {
        if Bundle::is_sbml(file_name) {
            return Bundle::from_sbml(file_name, text)?.parse(overrides);
        }
        Self::read(Sources::default(), file_name, text, overrides)
    }

    fn read(sources: Sources, file_name: &str, text: &str, overrides: &Overrides) -> Result<Model, ModelError> {
        let sources = Self::gather(sources, file_name, text, overrides)?;
        checked(&sources, &[], &[]).map_err(|diagnostic| diagnostic.render(&sources))
    }

    /// Adds the model's text, the overrides, and all that they include.
    fn gather(mut sources: Sources, file_name: &str, text: &str, overrides: &Overrides) -> Result<Sources, ModelError> {
        let options =
            [(Origin::With, &overrides.with), (Origin::Set, &overrides.set), (Origin::Change, &overrides.changes)];
        let options = options.iter().flat_map(|&(origin, texts)| texts.iter().map(move |text| (origin, &**text)));
        let origin = if Bundle::is_sbml(file_name) { Origin::Imported } else { Origin::File };
        for (origin, text) in [(origin, text)].into_iter().chain(options) {
            let name = origin.flag().unwrap_or(file_name);
            if text.len() > limits::TEXT.most {
                return Err(limits::TEXT.passed().help(format!("is {name} a model?")).render(&sources));
            }
            sources.add(origin, name, text);
        }
        include::add_included(&mut sources).map_err(|diagnostic| diagnostic.render(&sources))?;
        Ok(sources)
    }

    /// The model that runs with these inputs: the same, but that each param which a column names is an input, and so
    /// are the params derived from it.
    ///
    /// ```
    /// use grapeshot::{Engine, Inputs, Model, Options, Overrides};
    ///
    /// let model = Model::parse("disc.shot", "param r = 1, d = 2 * r; output d", &Overrides::default())?;
    /// let inputs = Inputs::from_columns(&[("r", [1.0, 2.0])], &model)?;
    /// let model = model.with_inputs(&inputs)?;
    /// let options = Options { replicas: 2, inputs: Some(inputs), ..Options::default() };
    /// assert_eq!(Engine::new().run(&model, &options)?.outputs["d"].mean, 3.0);
    /// # Ok::<(), grapeshot::Error>(())
    /// ```
    ///
    /// # Errors
    /// If such a param shapes the model, as a size does.
    pub fn with_inputs(&self, inputs: &Inputs) -> Result<Model, ModelError> {
        self.with_columns(inputs.params())
    }

    /// The model in which these params, or elements of them, are inputs.
    pub(crate) fn with_columns(&self, params: &[String]) -> Result<Model, ModelError> {
        if params.iter().all(|param| self.sources.columns().contains(param)) {
            return Ok(self.clone());
        }
        let sources = self.sources.clone().with_columns(params.iter().cloned());
        let given = self.given_params().filter(|(name, _)| !sources.columns().contains(*name));
        let (names, values): (Vec<_>, Vec<_>) = given.unzip();
        checked(&sources, &names, &values).map_err(|diagnostic| {
            let columns = wording::list(params.iter().map(String::as_str), "and");
            self.error(diagnostic.help(format!("columns of the inputs give each replica its own {columns}")))
        })
    }

    /// Checks the model anew, with these params varied and at these values.
    fn check_again(&self, names: &[&str], values: &[f64]) -> Result<Model, ModelError> {
        checked(&self.sources, names, values).map_err(|diagnostic| {
            if names.iter().any(|name| self.params.iter().all(|(param, _)| param != name)) {
                return self.error(diagnostic);
            }
            let given = names.iter().zip(values).map(|(name, &value)| format!("{name} = {}", wording::number(value)));
            self.error(diagnostic.help(format!("this happens with {}", Vec::from_iter(given).join(", "))))
        })
    }
}

fn parsed(sources: &Sources) -> Result<syntax::Tree<'_>> {
    let mut tree = syntax::Tree::default();
    for source in (0..sources.count()).filter(|&source| sources.root(source) == source) {
        parse::read(&mut tree, sources, source)?;
    }
    Ok(tree)
}

fn checked(sources: &Sources, varied: &[&str], values: &[f64]) -> Result<Model> {
    with_deep_stack(&|| {
        let mut tree = parsed(sources)?;
        if sources.origin(0) == Origin::Imported {
            import::complete(&mut tree, sources)?;
        }
        let mut model = check::check(&tree, sources, varied, values)?;
        intern::intern(&mut model.nodes);
        Ok(model)
    })
}

fn with_deep_stack<T: Send>(work: &(impl Fn() -> T + Sync)) -> T {
    thread::scope(|scope| match thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work) {
        Ok(worker) => worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
        // Out of threads: the caller's stack serves all but the most deeply nested models.
        Err(_) => work(),
    })
}
