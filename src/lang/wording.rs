//! Phrases that several messages share.

use super::diagnostic::Diagnostic;
use super::source::Span;
use crate::digits::is_plain;

/// Words as code, in a sentence: "`a`, `b` or `c`".
pub(super) fn list<'a>(words: impl IntoIterator<Item = &'a str>, conjunction: &str) -> String {
    const MOST: usize = 12;
    let mut words: Vec<_> = words.into_iter().map(|word| format!("`{word}`")).collect();
    if words.len() > MOST {
        let more = words.split_off(MOST - 1).len();
        words.push(format!("{more} more"));
    }
    match words.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} {conjunction} {last}", others.join(", ")),
        _ => words.concat(),
    }
}

/// A number as a user would write it.
pub(super) fn number(x: f64) -> String {
    if x == 0.0 || is_plain(x) { x.to_string() } else { format!("{x:e}") }
}

/// "1 element", "2 elements".
pub(super) fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn twice(headline: impl std::fmt::Display, first: Span, second: Span) -> Diagnostic {
    Diagnostic::new(headline).label(second, "again here").also(first, "first here")
}
