//! The texts that a model is read from, and places in them.

/// The model's file, then the text of each option that changes it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sources {}

/// A stretch of one of the [`Sources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub source: u32,
    pub start: u32,
    pub end: u32,
}
