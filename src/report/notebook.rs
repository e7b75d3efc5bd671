//! A result as a piece of HTML for the output of a notebook's cell. Its styles touch nothing else there.

use std::fmt::Display;

use maud::{Markup, PreEscaped, html};

use super::html::{doubts, figure_grid, grid};
use super::plot::{Figure, figures};
use super::table;
use crate::Results;

pub fn of_run(results: &Results) -> String {
    cell(html! {
        pre { (table::heading(results)) }
        (doubts(None, &results.warnings))
        @for table in table::statistics(results).iter().filter(|table| !table.rows.is_empty()) { (grid(table)) }
        (figure_grid(figures(results)))
    })
}

/// The tables as a terminal shows them, over the plots.
pub fn of(tables: &dyn Display, figures: impl ExactSizeIterator<Item = Figure>) -> String {
    cell(html! { pre { (tables.to_string()) } (figure_grid(figures)) })
}

fn cell(body: Markup) -> String {
    html! { div.grapeshot { style { (PreEscaped(include_str!("notebook.css"))) } (body) } }.into_string()
}
