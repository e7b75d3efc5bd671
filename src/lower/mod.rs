//! `Model` to `Program`: all the logic of simulation, written once for every back end.

mod aggregate;
mod clock;
mod expr;
mod fault;
mod handler;
mod method;
mod observe;
mod random;
mod replica;

pub use fault::{Cause, Fault};

use crate::ir::{Builder, Precision, Program, Shape};
use crate::lang::model::{Method, Solver};
use crate::lang::source::Span;
use crate::lang::{Model, ModelError};
use clock::Driver;
use observe::Rows;
use replica::Replica;

/// What a program depends on besides the model.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub precision: Precision,
    /// Goes into a table, so another seed gives the same code.
    pub seed: u64,
    /// How many replicas the whole study has.
    pub replicas: u64,
    /// Adaptive steps that a replica may take.
    pub max_steps: u32,
    /// Halves a fixed step or tightens a tolerance, and changes nothing else: handlers run at the
    /// same times, and noise follows the same paths.
    pub refined: bool,
    /// Looks for failures in every step, at the cost of speed, to find their time and line.
    pub careful: bool,
    /// Lets `method auto` change to `rosenbrock`. Without it a stiff replica fails as [`Cause::Stiff`].
    pub stiff: bool,
}

/// A program, and what its numbers mean. Its outputs are the model's, in order, then its own.
/// Its series are the model's traces.
#[derive(Clone, Debug)]
pub struct Lowered {
    pub program: Program,
    /// The meaning of each status from `status::FIRST_FAILURE` on.
    pub faults: Vec<Fault>,
    /// For each of the model's traces, the row of each of its times.
    pub trace_rows: Vec<Vec<u32>>,
    /// The output that is 1 in the replicas that changed to `rosenbrock`.
    pub stiffness_output: Option<usize>,
    /// Roughly how many operations one step takes.
    pub operations_per_step: u64,
    pub warnings: Vec<(String, Span)>,
}

pub fn lower(model: &Model, settings: &Settings) -> Result<Lowered, ModelError> {
    let (model, gatherers) = aggregate::add_states(model);
    let builder = Builder::new(settings.precision);
    let mut replica = Replica::new(&builder, &model, *settings, gatherers);
    let rows = Rows::new(&replica);
    let mut init = builder.block(|| replica.initialise());
    let mut driver = None;
    init.extend(builder.block(|| driver = Some(Driver::start(&replica, &rows))));
    let driver = driver.expect("the block has run")?;

    let before_pass = builder.size();
    let pass = builder.block(|| driver.pass());
    let operations_per_step = (builder.size() - before_pass) as u64;

    let own_outputs = model.outputs.len();
    // With and without `stiff` the cells are the same, so that the outcomes of the two programs merge.
    let may_be_stiff = matches!(model.method(), Some(Method::Adaptive { solver: Solver::Auto, .. }));
    let finish = builder.block(|| {
        observe::write_outputs(&replica, driver.distance());
        if may_be_stiff {
            let is_stiff = driver.stiffness().map_or(builder.constant(false), |flag| flag.get());
            builder.output(own_outputs as u32, is_stiff.select(1.0, 0.0));
        }
    });
    let program = builder.finish(Shape {
        init,
        pass,
        finish,
        status: replica.status,
        row: rows.row,
        steps: replica.steps,
        position: replica.failed_at,
        outputs: own_outputs as u32 + u32::from(may_be_stiff),
        series: model.traces.len() as u32,
        rows: rows.count(),
    });
    Ok(Lowered {
        program,
        faults: replica.faults.take(),
        trace_rows: rows.of_traces.clone(),
        stiffness_output: may_be_stiff.then_some(own_outputs),
        operations_per_step,
        warnings: replica.warnings.take(),
    })
}
