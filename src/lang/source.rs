//! The texts that a model is read from, and places in them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use codespan_reporting::files::{Files, SimpleFile};

use super::Overrides;
use super::data::DataFile;

/// The model's file, then the text of each option that changes it, then the files that they include.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sources {
    files: Vec<SimpleFile<Arc<str>, Arc<str>>>,
    origins: Vec<Origin>,
    /// Data files that are not to be looked for on the disk.
    carried: BTreeMap<PathBuf, Arc<[u8]>>,
    /// The included files, in the order of their sources.
    included: Vec<DataFile>,
    /// The params, or elements of them, that columns of inputs replace.
    columns: BTreeSet<String>,
}

/// Where a source comes from, which also decides its grammar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    File,
    /// The model's file is SBML, and this is its translation.
    Imported,
    With,
    Set,
    Change,
    /// By the `include` whose path is at this place.
    Included(Span),
}

impl Origin {
    pub fn flag(self) -> Option<&'static str> {
        match self {
            Self::File | Self::Imported | Self::Included(_) => None,
            Self::With => Some("--with"),
            Self::Set => Some("--set"),
            Self::Change => Some("--change"),
        }
    }
}

/// A stretch of one of the [`Sources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span {
    pub source: u32,
    pub start: u32,
    pub end: u32,
}

impl Sources {
    pub fn carrying(carried: BTreeMap<PathBuf, Arc<[u8]>>) -> Self {
        Self { carried, ..Self::default() }
    }

    pub fn carried(&self, path: &Path) -> Option<Arc<[u8]>> {
        self.carried.get(path).cloned()
    }

    /// The options that the texts after the first came from.
    pub fn overrides(&self) -> Overrides {
        let texts = |wanted: Origin| {
            let given = self.files.iter().zip(&self.origins).filter(|(_, origin)| **origin == wanted);
            given.map(|(file, _)| file.source().to_string()).collect()
        };
        Overrides { set: texts(Origin::Set), with: texts(Origin::With), changes: texts(Origin::Change) }
    }

    pub fn add(&mut self, origin: Origin, name: &str, text: &str) {
        self.files.push(SimpleFile::new(name.into(), text.into()));
        self.origins.push(origin);
    }

    /// Adds a file as it is now, whatever becomes of it on the disk. Gives its number.
    pub fn include(&mut self, by: Span, file: DataFile, text: &str) -> u32 {
        self.add(Origin::Included(by), &file.path.to_string_lossy(), text);
        self.carried.insert(file.path.clone(), text.as_bytes().into());
        self.included.push(file);
        self.count() - 1
    }

    pub fn columns(&self) -> &BTreeSet<String> {
        &self.columns
    }

    pub fn with_columns(mut self, params: impl IntoIterator<Item = String>) -> Self {
        self.columns.extend(params);
        self
    }

    pub fn included_files(&self) -> &[DataFile] {
        &self.included
    }

    /// The source that the `include` at this place brings in, unless an earlier one has.
    pub fn included_by(&self, span: Span) -> Option<u32> {
        (0..self.count()).find(|&source| self.origin(source) == Origin::Included(span))
    }

    /// The model's file or the option that a source is a part of.
    pub fn root(&self, mut source: u32) -> u32 {
        while let Origin::Included(by) = self.origin(source) {
            source = by.source;
        }
        source
    }

    /// The file that a path at this place means. One in an option starts from the model's file.
    pub fn beside(&self, span: Span, path: &str) -> PathBuf {
        let file = if self.origin(span.source).flag().is_some() { 0 } else { span.source };
        Path::new(self.name(file)).parent().unwrap_or(Path::new("")).join(path)
    }

    pub fn origin(&self, source: u32) -> Origin {
        self.origins[source as usize]
    }

    pub fn count(&self) -> u32 {
        self.files.len() as u32
    }

    pub(super) fn file(&self, source: u32) -> &SimpleFile<Arc<str>, Arc<str>> {
        &self.files[source as usize]
    }

    pub fn name(&self, source: u32) -> &str {
        self.file(source).name()
    }

    /// What to call it beside the number of a line, which in an imported text is not that of the file.
    pub fn title(&self, source: u32) -> Cow<'_, str> {
        let name = self.name(source);
        if self.origin(source) == Origin::Imported { format!("{name} (imported)").into() } else { name.into() }
    }

    pub fn text(&self, source: u32) -> &str {
        self.file(source).source()
    }

    /// The text that the span covers.
    pub fn snippet(&self, span: Span) -> &str {
        &self.text(span.source)[span.start as usize..span.end as usize]
    }

    /// The line on which the span starts, from 1.
    pub fn line(&self, span: Span) -> usize {
        self.file(span.source).line_index((), span.start as usize).map_or(1, |index| index + 1)
    }

    /// Where the span starts, as `file:line`.
    pub fn location(&self, span: Span) -> String {
        format!("{}:{}", self.title(span.source), self.line(span))
    }
}

impl Span {
    pub fn contains(self, other: Span) -> bool {
        self.source == other.source && self.start <= other.start && other.end <= self.end
    }

    /// From the start of this span to the end of a later one.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }
}
