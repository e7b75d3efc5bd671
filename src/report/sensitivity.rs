//! Sobol indices as tables, as a CSV file and as a web page.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::iter::once;

use indexmap::IndexMap;
use maud::html;

use super::csv::{Cell::Text, Rows};
use super::html::{document, figure_grid, grid, model_section, prose, repeating, warning_list};
use super::plot::index_figures;
use super::table::{self, Table, page, printable};
use crate::digits::{count, short, significant};
use crate::{Indices, Sampling, Sensitivity};

/// A terminal's bar for the whole variance has so many characters.
const BAR_LENGTH: f64 = 25.0;
/// The page puts so many outputs into words.
const MOST_FINDINGS: usize = 6;
const MEANING: &str = "first: the share of the variance that a factor causes by itself; total: with others too";

impl Sensitivity {
    /// The outputs that have indices.
    pub(super) fn explained(&self) -> impl Iterator<Item = (&String, &IndexMap<String, Indices>)> {
        self.indices.iter().filter(|(_, factors)| factors.values().any(|found| !found.total.is_nan()))
    }

    fn summary(&self) -> String {
        let (base, replicas) = (count(self.base), table::replicas(self.replicas));
        let partial = if self.partial { " (partial)" } else { "" };
        let failed = if self.failed > 0 { format!(", {} failed", count(self.failed)) } else { String::new() };
        let sampling = if self.sampling == Sampling::Sobol { ", Sobol points" } else { "" };
        let (seed, precision, device) = (self.seed, table::precision(self.precision), &self.device);
        format!(
            "a base sample of {base}{partial} in {replicas}{failed}, seed {seed}{sampling}\nin {precision} on {device}"
        )
    }

    fn table(&self, has_bars: bool) -> Table {
        let rows = self.indices.iter().flat_map(|(output, factors)| {
            ranked(factors).into_iter().enumerate().map(move |(rank, (factor, found))| {
                let names = [if rank == 0 { output.clone() } else { String::new() }, factor.clone()];
                let numbers = [share(found.first), error(found.first_se), share(found.total), error(found.total_se)];
                names
                    .into_iter()
                    .chain(once(if has_bars { bar(found) } else { String::new() }))
                    .chain(numbers)
                    .collect()
            })
        });
        table::table(&["output", "factor", "█ first  ░ total", "first", "se", "total", "se"], 3, rows)
    }
}

/// The factor with the largest total index first.
pub(super) fn ranked(factors: &IndexMap<String, Indices>) -> Vec<(&String, &Indices)> {
    let mut factors = Vec::from_iter(factors);
    factors.sort_by(|(_, a), (_, b)| b.total.total_cmp(&a.total));
    factors
}

fn share(index: f64) -> String {
    if index.is_nan() { short(index) } else { format!("{:.4}", (index * 1e4).round() / 1e4 + 0.0) }
}

fn error(se: f64) -> String {
    if se < 1e-12 { "0".to_owned() } else { significant(se, 2) }
}

fn bar(found: &Indices) -> String {
    let [first, total] = [found.first, found.total].map(|index| (BAR_LENGTH * index.clamp(0.0, 1.0)).round() as usize);
    "█".repeat(first.min(total)) + &"░".repeat(total.saturating_sub(first))
}

/// What `grapeshot sensitivity` prints.
impl Display for Sensitivity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let heading = format!("{}: {}", printable(&self.model), self.summary());
        f.write_str(&page([heading, self.table(true).to_string(), MEANING.to_owned()]))
    }
}

pub(super) fn write_csv(found: &Sensitivity, file: &mut dyn Write) -> io::Result<()> {
    let mut rows = Rows::new(file, Vec::new());
    rows.header("output,factor,first,first_se,total,total_se", [])?;
    for (output, factors) in &found.indices {
        for (factor, x) in factors {
            rows.row(&[Text(output), Text(factor)], [x.first, x.first_se, x.total, x.total_se])?;
        }
    }
    rows.file.flush()
}

/// The self-contained `report.html` of a sensitivity study, with the command that repeats it if there is one.
pub fn sensitivity_html(found: &Sensitivity, command: Option<&str>) -> String {
    let body = html! {
        header {
            h1 { (found.model) }
            p.muted { "Sobol indices from " (found.summary().replace('\n', ", ")) "." }
        }
        @if !found.warnings.is_empty() {
            section.doubts { h2 { "Warnings" } ul { (warning_list(&found.warnings)) } }
        }
        @if found.explained().next().is_some() {
            section {
                h2 { "Findings" }
                ul { @for (output, factors) in found.explained().take(MOST_FINDINGS) { li { (prose(&finding(output, factors))) } } }
            }
        }
        (figure_grid(index_figures(found)))
        section { h2 { "Indices" } p.muted { (MEANING) } (grid(&found.table(false))) }
        (model_section(&found.text))
        @if command.is_some() { section { h2 { "Run" } (repeating(command)) } }
    };
    document(&format!("{}: a sensitivity study", found.model), body)
}

fn finding(output: &str, factors: &IndexMap<String, Indices>) -> String {
    let (factor, found) = ranked(factors)[0];
    let [first, total] = [found.first, found.total].map(|index| 100.0 * index.clamp(0.0, 1.0));
    format!(
        "`{output}` depends most on `{factor}`, which has a part in {total:.0}% of its variance, and causes {first:.0}% by itself."
    )
}
