//! SBML to the text of a model.
//!
//! `read` turns the document into a flat `Model` of constants, states and formulas under their final names. `order`
//! finds its cycles, `initial` its values at and before the start, and `write` and `events` print it.

mod events;
mod initial;
mod math;
mod mathml;
mod model;
mod names;
mod operators;
mod order;
mod read;
mod text;
mod write;
mod xml;

use std::fmt::Display;
use std::ops::Range;

type Result<T> = std::result::Result<T, Error>;

/// A mistake in an SBML file, or a part of SBML that cannot be imported.
#[derive(Debug)]
pub struct Error {
    pub headline: String,
    /// Bytes of the file's text.
    pub place: Range<usize>,
    pub advice: Option<String>,
}

impl Error {
    fn new(headline: impl Display, place: Range<usize>) -> Self {
        Self { headline: headline.to_string(), place, advice: None }
    }

    fn help(self, advice: impl Display) -> Self {
        Self { advice: Some(advice.to_string()), ..self }
    }
}

/// The model in an SBML document, as `.shot` text. The deepest formula that it accepts takes some megabytes of stack.
pub fn translate(text: &str) -> Result<String> {
    let document = xml::parse(text)?;
    let (mut model, mut names) = read::read(xml::model(&document)?)?;
    let dependence = order::Dependence::of(&model)?;
    initial::settle(&mut model, &dependence, &mut names)?;
    Ok(write::text(&model, &dependence, &mut names))
}
