//! A checked model: names resolved, functions inlined, arrays taken apart, constants folded in f64.

mod container;
mod data;
mod distribution;
mod expr;
mod handler;
mod network;
mod processes;
mod results;
mod time;

use std::ops::Index;
use std::sync::Arc;

pub(crate) use container::{Container, Discipline, Handles};
pub(crate) use data::{Culprit, Data, Dataset, Gap, MISSING, RowTimes, Texts};
pub(crate) use distribution::{Distribution, Family};
pub(crate) use expr::{Binary, Comparison, Draw, Expr, ExprId, Flaw, Key, Node, Past, Stream, Unary};
pub(crate) use handler::{Due, Handler, Place, Statement, Trigger};
pub(crate) use network::{Kinetics, Network, Reaction, leap_share};
pub(crate) use processes::{Act, Processes, Resumption};
pub(crate) use results::{
    Aggregate, AggregateKind, Density, DensityAxis, Hypothesis, Kernel, Measured, Observable, Record, Regression,
    Tally, Test, Trace,
};
pub(crate) use time::{Adaptive, Method, Refinement, Scheme, Solver, TimeAxis, tightened};

use super::data::DataFile;
use super::diagnostic::{Diagnostic, ModelError};
use super::fit::Fit;
use super::source::{Sources, Span};
use super::varied::Varied;

/// One replica of a dynamic system, ready to run.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) name: String,
    pub(crate) sources: Sources,
    /// Every operand comes before its user.
    pub(crate) nodes: Vec<Node>,
    /// For reports alone: where a param is used, its value stands. Elements are named `k[0]`.
    pub(crate) params: Vec<(String, f64)>,
    pub(crate) varied: Varied,
    pub(crate) inputs: Vec<Input>,
    pub(crate) states: Vec<State>,
    pub(crate) time: Option<TimeAxis>,
    /// In the order of the file.
    pub(crate) handlers: Vec<Handler>,
    pub(crate) network: Option<Network>,
    pub(crate) outputs: Vec<Observable>,
    /// The names of the white noises.
    pub(crate) noises: Vec<String>,
    /// Each is used by an output or a trace, and by nothing else.
    pub(crate) aggregates: Vec<Aggregate>,
    pub(crate) traces: Vec<Trace>,
    /// `trace y against x`, as the indices of (y, x) in `traces`. The two have the same times.
    pub(crate) against: Vec<(usize, usize)>,
    /// The traces of each `together`.
    pub(crate) together: Vec<Vec<usize>>,
    /// The percentiles asked for beside the usual ones: ascending, distinct, and strictly between 0 and 100.
    pub(crate) quantiles: Vec<f64>,
    /// Each with a percentile. Ascending and distinct.
    pub(crate) shortfalls: Vec<(Measured, f64)>,
    pub(crate) densities: Vec<Density>,
    pub(crate) regressions: Vec<Regression>,
    pub(crate) tests: Vec<Test>,
    pub(crate) tables: Vec<Table>,
    pub(crate) grids: Vec<Grid>,
    pub(crate) data: Data,
    /// The queues, and the calendar of each event. An element of an array is one of its own.
    pub(crate) containers: Vec<Container>,
    /// For reports alone: processes have become handlers.
    pub(crate) processes: Processes,
    pub(crate) tallies: Vec<Tally>,
    pub(crate) records: Vec<Record>,
    /// For reports alone: where a fit is used, its polynomial stands.
    pub(crate) fits: Vec<Fit>,
    /// The included files and the data files that were read, each once.
    pub(crate) files: Vec<DataFile>,
    /// What is allowed but doubtful, and where.
    pub(crate) warnings: Vec<(String, Span)>,
}

impl Model {
    /// The name of the model's file, without its folder and extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text of the model's file, without the overrides.
    pub fn text(&self) -> &str {
        self.sources.text(0)
    }

    pub(crate) fn name_of(&self, measured: Measured) -> &str {
        match measured {
            Measured::Output(output) => &self.outputs[output].name,
            Measured::Tally(tally) => &self.tallies[tally].name,
        }
    }

    pub(crate) fn has_fixed_clock(&self) -> bool {
        self.time.as_ref().is_some_and(|axis| axis.interval.is_some())
    }

    /// Whether a replica must remember its past.
    pub(crate) fn has_delays(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.expr, Expr::Past(_)))
    }

    /// Whether a replica keeps records whose number only a run can tell.
    pub(crate) fn has_containers(&self) -> bool {
        !self.containers.is_empty() || self.has_delays()
    }

    pub(crate) fn method(&self) -> Option<Method> {
        self.time.as_ref()?.method
    }

    /// The value of the time variable at the start.
    pub(crate) fn origin(&self) -> f64 {
        self.time.as_ref().map_or(0.0, |axis| axis.start)
    }

    /// How the time variable changes with the elapsed time: 1 or −1.
    pub(crate) fn direction(&self) -> f64 {
        if self.time.as_ref().is_some_and(|axis| axis.falling) { -1.0 } else { 1.0 }
    }

    /// The node's value if it is a constant whole number from 0 up, which any base can take as an exponent.
    pub(crate) fn natural(&self, id: ExprId) -> Option<f64> {
        let Expr::Number(number) = self[id].expr else { return None };
        (number >= 0.0 && number.fract() == 0.0).then_some(number)
    }

    /// `at t + x` is `after x`, which keeps all the clock's digits.
    pub(crate) fn as_delay(&self, due: Due) -> Due {
        let (Due::At(id), true) = (due, self.direction() > 0.0) else { return due };
        match self[id].expr {
            Expr::Binary(Binary::Add, a, b) if matches!(self[a].expr, Expr::Time) => Due::After(b),
            Expr::Binary(Binary::Add, a, b) if matches!(self[b].expr, Expr::Time) => Due::After(a),
            _ => due,
        }
    }

    /// For merging runs whose columns of inputs are not at hand. Its programs record what theirs did, since adding
    /// `replica` keeps these inputs from being folded. Their values are wrong, so the model must not be run.
    pub(crate) fn without_values_of(mut self, columns: &[String]) -> Self {
        for input in self.inputs.iter_mut().filter(|input| columns.contains(&input.name)) {
            let unknown = ExprId(self.nodes.len() as u32);
            self.nodes.extend(
                [Expr::Replica, Expr::Binary(Binary::Add, input.value, unknown)]
                    .map(|expr| Node { expr, span: input.span }),
            );
            input.value = ExprId(unknown.0 + 1);
        }
        self
    }

    /// Renders a mistake that was found after checking.
    pub(crate) fn error(&self, diagnostic: Diagnostic) -> ModelError {
        diagnostic.render(&self.sources)
    }
}

impl Index<ExprId> for Model {
    type Output = Node;

    fn index(&self, id: ExprId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

/// An input, or one element of an array of them. It uses only inputs before it.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub name: String,
    pub span: Span,
    pub value: ExprId,
    /// Whether the value is a truth, so that what replaces it must be 0 or 1.
    pub is_condition: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub name: String,
    pub span: Span,
    pub initial: ExprId,
    pub equation: Option<Equation>,
    pub origin: StateOrigin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StateOrigin {
    Declared,
    /// What `busy` or `waiting` gives, or `len` of a process.
    Count,
    /// No report shows it.
    Internal,
}

/// A `d/dt`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Equation {
    pub span: Span,
    pub derivative: ExprId,
}

/// A function given by rows. Outside them it keeps its value at the nearer end.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Table {
    pub name: String,
    /// Ascending, distinct and finite. Never empty.
    pub xs: Arc<[f64]>,
    /// From each x to the next, the function is a polynomial in the distance past that x. Here are the
    /// coefficients of each power in turn, with one entry for each x: the values first, then
    /// nothing for `hold`, slopes for `linear`, and three more for `spline`. At the last x the others are 0.
    pub coefficients: Vec<Arc<[f64]>>,
    /// For an axis of a [`Grid`]: the grid's largest jump at each x, or that of its slope, over its steepest rise.
    pub corners: Option<Arc<[f64]>>,
}

/// A table of several variables. Each has a [`Table`] that turns it into a position, which is 1 at its first value, 2
/// at its second, and so on. The grid is multilinear in those.
#[derive(Clone, Debug)]
pub(crate) struct Grid {
    /// How many values each variable has.
    pub lengths: Vec<usize>,
    /// The last variable runs fastest.
    pub values: Arc<[f64]>,
    /// Whether positions are whole numbers.
    pub holds: bool,
    /// Along each variable, the largest difference between neighbours.
    pub steepest: Vec<f64>,
    /// The least value and the greatest.
    pub range: [f64; 2],
}
