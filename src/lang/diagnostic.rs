//! Messages that say what is wrong, where, and what to type.

use std::fmt::Display;
use std::ops::Range;

use codespan_reporting::diagnostic as codespan;
use codespan_reporting::files::{self, Files};
use codespan_reporting::term::{self, termcolor::Buffer};

use super::source::{Sources, Span};

/// A mistake in a model, or in an option that refers to one. It displays as the whole message, from `error:` on.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{plain}")]
pub struct ModelError {
    plain: String,
    coloured: String,
}

impl ModelError {
    /// The message with ANSI colours, for a terminal.
    pub fn coloured(&self) -> &str {
        &self.coloured
    }
}

/// A [`ModelError`] before it is rendered.
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct Diagnostic(Box<codespan::Diagnostic<u32>>);

impl Diagnostic {
    /// The headline names the user's mistake, in lower case and without a full stop.
    pub fn new(headline: impl Display) -> Self {
        Self(Box::new(codespan::Diagnostic::error().with_message(headline)))
    }

    /// Points at the mistake.
    pub fn at(self, span: Span) -> Self {
        self.label(span, "")
    }

    /// Points at the mistake, with a few words.
    pub fn label(mut self, span: Span, words: impl Display) -> Self {
        self.0.labels.push(codespan::Label::primary(span.source, range(span)).with_message(words));
        self
    }

    /// Points at another place that has a part in the mistake.
    pub fn also(mut self, span: Span, words: impl Display) -> Self {
        self.0.labels.push(codespan::Label::secondary(span.source, range(span)).with_message(words));
        self
    }

    /// Says what to do about it.
    pub fn help(mut self, advice: impl Display) -> Self {
        self.0.notes.push(advice.to_string());
        self
    }

    /// Offers the known name that is nearest to a misspelt one, if any is near.
    pub fn suggest<'a>(self, misspelt: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(misspelt, known) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    pub fn render(&self, sources: &Sources) -> ModelError {
        let emit = |mut buffer: Buffer| {
            term::emit_to_write_style(&mut buffer, &term::Config::default(), sources, &self.0)
                .expect("spans lie within their sources");
            String::from_utf8_lossy(buffer.as_slice()).trim_end().to_owned()
        };
        ModelError { plain: emit(Buffer::no_color()), coloured: emit(Buffer::ansi()) }
    }
}

fn range(span: Span) -> Range<usize> {
    span.start as usize..span.end as usize
}

/// The first of the known names that are the fewest slips away, if that is few enough to be a slip at all.
pub(crate) fn nearest<'a>(misspelt: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 200;
    if misspelt.len() > LONGEST {
        return None;
    }
    let lower = misspelt.to_lowercase();
    let allowed = (lower.chars().count() + 1) / 3;
    let known = known.into_iter().filter(|&name| name != misspelt && name.len() <= LONGEST);
    let distances = known.map(|name| (strsim::osa_distance(&lower, &name.to_lowercase()), name));
    distances.filter(|&(distance, _)| distance <= allowed).min_by_key(|&(distance, _)| distance).map(|(_, name)| name)
}

impl<'a> Files<'a> for Sources {
    type FileId = u32;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, id: u32) -> Result<&'a str, files::Error> {
        Ok(Sources::name(self, id))
    }

    fn source(&'a self, id: u32) -> Result<&'a str, files::Error> {
        Ok(self.text(id))
    }

    fn line_index(&'a self, id: u32, byte: usize) -> Result<usize, files::Error> {
        self.file(id).line_index((), byte)
    }

    fn line_range(&'a self, id: u32, line: usize) -> Result<Range<usize>, files::Error> {
        self.file(id).line_range((), line)
    }
}
