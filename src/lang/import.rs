//! Models that come from SBML.

use std::path::Path;

use super::source::{Origin, Sources, Span};
use super::syntax::Tree;
use super::{Bundle, Diagnostic, ModelError, Result, limits, with_deep_stack};
use crate::sbml;

impl Bundle {
    /// Whether a file of this name is taken for SBML.
    pub(crate) fn is_sbml(path: impl AsRef<Path>) -> bool {
        path.as_ref().extension().is_some_and(|own| own.eq_ignore_ascii_case("xml") || own.eq_ignore_ascii_case("sbml"))
    }

    /// The model in an SBML document, which is translated but not yet checked.
    pub(crate) fn from_sbml(file_name: &str, document: &str) -> Result<Self, ModelError> {
        let mut sources = Sources::default();
        if document.len() > limits::TEXT.most {
            return Err(limits::TEXT.passed().render(&sources));
        }
        let text =
            with_deep_stack(&|| sbml::translate(document)).map_err(|sbml::Error { headline, place, advice }| {
                sources.add(Origin::File, file_name, document);
                let span = Span { source: 0, start: place.start as u32, end: place.end as u32 };
                advice.iter().fold(Diagnostic::new(headline).at(span), Diagnostic::help).render(&sources)
            })?;
        Ok(Self { file_name: file_name.to_owned(), text, ..Self::default() })
    }
}

/// SBML says neither how long to run nor what to show, so the options must say the one, and may say the other.
pub(super) fn complete(tree: &mut Tree, sources: &Sources) -> Result<()> {
    if tree.time.is_none() {
        let error = Diagnostic::new(format!("`{}` needs a `time`, which SBML does not give", sources.name(0)));
        return Err(error.help("add one, as in `--with 'time 0 to 100'`"));
    }
    let is_added = |span: Span| span.source != 0;
    if tree.outputs.iter().any(|it| is_added(it.value.span)) || tree.traces.iter().any(|it| is_added(it.span)) {
        tree.outputs.retain(|it| is_added(it.value.span));
        tree.traces.retain(|it| is_added(it.span));
    }
    Ok(())
}
