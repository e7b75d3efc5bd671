//! Messages that say what is wrong, where, and what to type.

use std::borrow::Cow;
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

    pub fn render(mut self, sources: &Sources) -> ModelError {
        self.spare_long_lines(sources);
        let emit = |mut buffer: Buffer| {
            term::emit_to_write_style(&mut buffer, &term::Config::default(), sources, &self.0)
                .expect("spans lie within their sources");
            String::from_utf8_lossy(buffer.as_slice()).trim_end().to_owned()
        };
        ModelError { plain: emit(Buffer::no_color()), coloured: emit(Buffer::ansi()) }
    }

    /// A generated line can be megabytes long, so a label on one gives its place and its first words instead.
    fn spare_long_lines(&mut self, sources: &Sources) {
        const LONGEST: usize = 1000;
        let mut places = Vec::new();
        self.0.labels.retain(|label| {
            let (source, text) = (label.file_id, sources.text(label.file_id));
            let line_start = text[..label.range.start].rfind('\n').map_or(0, |end| end + 1);
            let line_end = text[label.range.end..].find('\n').map_or(text.len(), |end| label.range.end + end);
            let is_short = text[line_start..line_end].lines().all(|line| line.len() <= LONGEST);
            if !is_short {
                let start = label.range.start as u32;
                let place = sources.location(Span { source, start, end: start });
                let words: String = text[label.range.start..line_end].chars().take(40).collect();
                places.push(format!("{place}, at `{words}…` {}", label.message).trim_end().to_owned());
            }
            is_short
        });
        self.0.notes.splice(..0, places);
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
    let allowed = lower.chars().count() / 2;
    let slips = |name: &str| {
        let name = name.to_lowercase();
        let distance = strsim::osa_distance(&lower, &name);
        let is_abbreviation = lower.len() >= 3 && name.starts_with(&lower);
        (distance <= allowed || is_abbreviation).then_some(distance)
    };
    let known = known.into_iter().filter(|&name| name != misspelt && name.len() <= LONGEST);
    known.filter_map(|name| Some((slips(name)?, name))).min_by_key(|&(slips, _)| slips).map(|(_, name)| name)
}

impl<'a> Files<'a> for Sources {
    type FileId = u32;
    type Name = Cow<'a, str>;
    type Source = &'a str;

    fn name(&'a self, id: u32) -> Result<Cow<'a, str>, files::Error> {
        Ok(self.title(id))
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
