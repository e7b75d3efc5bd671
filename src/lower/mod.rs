//! `Model` to `Program`: all the logic of simulation, written once for every back end.
//!
//! `docs/architecture.md` has a map of the folders, and a test holds them to it.

mod capacities;
mod containers;
mod control;
mod driver;
mod events;
mod expr;
mod fault;
mod invariant;
mod method;
mod params;
mod random;
mod settings;
mod sum;
mod system;
#[cfg(test)]
mod tests;
mod time;

pub use capacities::{Capacities, MOST_CAPACITY};
pub use driver::{Entry, JournalPlan, STORY_LINES};
pub use fault::{Cause, Fault};
pub use params::{MOST_POINTS, POINT_SHIFT};
pub use random::{Crossed, Design, Factor, SCRAMBLES, Sampling, member_of, scramble_of};
pub use settings::{Finer, Gauge, Probe, Settings, Variant};

use crate::ir::{Builder, Program, Shape, Table, status};
use crate::lang::source::Span;
use crate::lang::{Inputs, Model, ModelError};
use driver::{Driver, Executor, Rows};
use expr::Scope;
use system::{Extended, System};

/// A program, and what its numbers mean. Its outputs are the model's, in order, then the gauges, then the
/// digests of its tallies. Its series are the model's traces.
#[derive(Clone, Debug)]
pub struct Lowered {
    pub program: Program,
    /// The meaning of each status from `status::FIRST_FAILURE` on.
    pub faults: Vec<Fault>,
    /// For each of the model's traces, the row of each of its times.
    pub trace_rows: Vec<Vec<u32>>,
    /// Each with the index of its output.
    pub gauges: Vec<(Gauge, usize)>,
    pub warnings: Vec<(String, Span)>,
    /// What its first table holds, if it reads varied params.
    columns: Vec<params::Column>,
}

impl Lowered {
    pub fn output_of(&self, gauge: Gauge) -> Option<usize> {
        self.gauges.iter().find(|(known, _)| *known == gauge).map(|&(_, output)| output)
    }

    /// The program with the values of this model, which has the structure of the one that was lowered.
    pub fn filled(mut self, model: &Model) -> Self {
        if !self.columns.is_empty() {
            self.program.tables[0] = Table::Reals(params::table(&self.columns, model, self.program.precision));
        }
        self
    }
}

pub fn lower(model: &Model, settings: &Settings) -> Result<Lowered, ModelError> {
    if settings.variant.inputs_only {
        return Ok(lower_inputs(model, settings));
    }
    settings.design.check(model)?;
    let plan = settings.variant.journal.then(|| JournalPlan::of(model));
    let Extended { model, accumulators, hazards, leaping, quiescence } = Extended::new(model, settings);
    let builder = Builder::new(settings.precision);

    builder.begin();
    let scope = Scope::new(&builder, &model, settings, accumulators);
    driver::initialise(&scope);
    let system = System::new(&scope, hazards, leaping);
    let (rows, executor) = (Rows::new(&system), Executor::new(&system, plan));
    let driver = Driver::start(&executor, &rows, quiescence)?;
    let init = builder.end();
    executor.handlers.tallies.start();

    let pass = builder.block(|| driver.pass());

    builder.begin();
    let (gauges, outputs) = driver.finish();
    let finish = builder.end();

    let (row, series, row_count) = driver.records();
    let program = builder.finish(Shape {
        init,
        pass,
        finish,
        status: scope.status.code,
        row,
        steps: executor.steps,
        position: scope.status.failed_at,
        outputs: outputs as u32,
        series,
        rows: row_count,
        tallies: model.tallies.len() as u32,
    });
    let of_inputs = settings.design.inputs.iter().flat_map(Inputs::warnings);
    let lowered = Lowered {
        columns: scope.params.columns(&program.tables),
        program,
        faults: scope.status.faults(),
        trace_rows: rows.of_traces.clone(),
        gauges,
        warnings: of_inputs.cloned().chain(driver.warnings()).collect(),
    };
    Ok(lowered.filled(&model))
}

/// A program that draws the inputs as the model's own does, and then ends. Its outputs are the model's inputs, even
/// in a replica that fails.
fn lower_inputs(model: &Model, settings: &Settings) -> Lowered {
    let Extended { model, accumulators, .. } = Extended::new(model, settings);
    let builder = Builder::new(settings.precision);

    builder.begin();
    let scope = Scope::new(&builder, &model, settings, accumulators);
    driver::initialise(&scope);
    scope.status.code.set(status::DONE);
    let init = builder.end();

    let outputs = model.inputs.len() as u32;
    let program = builder.finish(Shape {
        init,
        pass: builder.block(|| {}),
        finish: builder.block(|| (0..outputs).for_each(|input| builder.output(input, scope.input(input as usize)))),
        status: scope.status.code,
        row: builder.state("row"),
        steps: builder.state("steps"),
        position: scope.status.failed_at,
        outputs,
        series: 0,
        rows: 0,
        tallies: 0,
    });
    let (faults, trace_rows, gauges, warnings) = Default::default();
    let columns = scope.params.columns(&program.tables);
    Lowered { program, columns, faults, trace_rows, gauges, warnings }.filled(&model)
}
