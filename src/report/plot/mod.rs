//! Plots. Each is described once, as a [`Figure`], and drawn as SVG, as PNG or in a terminal.

mod charts;
mod contour;
mod figure;
mod font;
mod indices;
mod influence;
mod picture;
mod png;
mod scale;
mod series;
mod sketch;
mod svg;
#[cfg(test)]
mod tests;

pub use charts::figures;
pub(crate) use charts::{Subject, replay_figures, subjects};
pub use figure::Figure;
pub use indices::index_figures;
pub use influence::sweep_figures;
pub(crate) use scale::Step;
pub use sketch::sketches;
pub(crate) use sketch::{Sketch, fit_sketches, printed};
