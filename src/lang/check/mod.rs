//! A syntax tree to a checked [`Model`], by evaluating it: constants fold, loops unroll, functions inline, and what
//! is left for the run becomes nodes.

mod algebra;
mod arrays;
mod builtins;
mod calls;
mod changes;
mod containers;
mod context;
mod data;
mod definitions;
mod delays;
mod densities;
mod draws;
mod dynamics;
mod evaluate;
mod factorisations;
mod families;
pub(crate) mod fold;
mod forecast;
mod graph;
mod grids;
mod groups;
mod handles;
mod keys;
mod measured;
mod mentions;
mod multivariate;
mod names;
mod order;
mod processes;
mod reactions;
mod records;
mod resources;
mod results;
mod scheduling;
mod scope;
mod statements;
mod steps;
mod tables;
mod tallies;
mod time;
mod traces;
mod unused;
mod value;
mod variables;
mod varied;

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Result;
use super::limits::OPERATIONS;
use super::model::{Model, Statement, Stream};
use super::source::{Sources, Span};
use super::syntax::Tree;
use context::Context;
use graph::{Graph, Rewritten};
use names::Names;
use scope::Scope;
use value::{Scalar, Value};

pub(super) fn check<'a>(tree: &'a Tree<'a>, sources: &'a Sources, varied: &[&str], values: &[f64]) -> Result<Model> {
    let names = Names::new(tree)?;
    let order = names.resolve()?;
    let mut checker = Checker::new(tree, sources, names);
    checker.graph.varied = varied::Recorder::new(varied, values);
    let [plain, delayed] = checker.names.split_at_delays(order)?;
    plain.into_iter().try_for_each(|definition| checker.define(definition))?;
    checker.require_varied_params()?;
    checker.time_axis()?;
    delayed.into_iter().try_for_each(|definition| checker.define(definition))?;
    checker.clock()?;
    tree.dynamics.iter().try_for_each(|dynamic| checker.top_dynamic(dynamic))?;
    checker.apply_kinetics()?;
    checker.schedule_processes()?;
    checker.results()?;
    checker.finish_data()?;
    checker.drop_unused();
    checker.method()?;
    checker.traces()?;
    checker.changes()?;
    checker.add_leap_handler();
    checker.pin_far_times();
    let Graph { nodes, tables, grids, varied, .. } = checker.graph;
    Ok(Model { nodes, tables, grids, varied: varied.finish(), ..checker.model })
}

struct Checker<'a> {
    tree: &'a Tree<'a>,
    sources: &'a Sources,
    names: Names<'a>,
    /// All that is finished, but for what the graph holds.
    model: Model,
    graph: Graph,

    /// For each definition that has been evaluated.
    values: Vec<Option<Value>>,
    /// For each state.
    initial_values: Vec<Scalar>,
    /// For each state, whether it has only ever been given a condition's value.
    holds_truth: Vec<bool>,
    /// The nodes that [`Checker::before_run`] has seen.
    at_start: Rewritten,
    changing: Vec<changes::Changing>,
    traced: Vec<traces::Traced>,
    locals: usize,
    /// The locals of each `var`, with whether they have only ever been given a condition's value.
    variables: FxHashMap<usize, bool>,
    /// For each queue with `by`.
    queue_keys: FxHashMap<usize, containers::QueueKey>,
    network: reactions::Declared,
    processes: processes::Declared,
    resources: Vec<resources::Resource>,
    handles: Vec<handles::Handle>,
    /// For each definition, whether it is a function that may pop a queue.
    pops: Vec<bool>,
    /// For each definition that is a function, the least work of a call.
    call_work: Vec<f64>,
    catalogue: measured::Catalogue,
    /// What each statement adds to which tally.
    tallied: Vec<(usize, Scalar)>,
    datasets: data::Datasets,
    /// For each grid, the tables of its axes.
    axes: Vec<Vec<usize>>,
    /// The places that have a warning, where a loop might repeat it.
    warned: FxHashSet<Span>,

    scope: Scope<'a, Value>,
    context: Context,
    /// What a draw advances.
    stream: Stream,
    /// What must run before the present statement, if that may pop a queue.
    prelude: Option<Vec<Statement>>,
    /// The statement to blame for too much work.
    statement: Span,
    operations: usize,
    /// How many evaluations are under way.
    depth: usize,
}

impl<'a> Checker<'a> {
    fn new(tree: &'a Tree<'a>, sources: &'a Sources, names: Names<'a>) -> Self {
        let beginning = Span { source: 0, start: 0, end: 0 };
        let model = Model {
            name: Path::new(sources.name(0)).file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            sources: sources.clone(),
            nodes: Vec::new(),
            params: Vec::new(),
            varied: Default::default(),
            inputs: Vec::new(),
            states: Vec::new(),
            time: None,
            handlers: Vec::new(),
            network: None,
            outputs: Vec::new(),
            noises: Vec::new(),
            aggregates: Vec::new(),
            traces: Vec::new(),
            against: Vec::new(),
            together: Vec::new(),
            quantiles: Vec::new(),
            shortfalls: Vec::new(),
            densities: Vec::new(),
            regressions: Vec::new(),
            tests: Vec::new(),
            tables: Vec::new(),
            grids: Vec::new(),
            data: Default::default(),
            containers: Vec::new(),
            processes: Default::default(),
            tallies: Vec::new(),
            records: Vec::new(),
            fits: Vec::new(),
            files: sources.included_files().to_vec(),
            warnings: Vec::new(),
        };
        Self {
            tree,
            sources,
            names,
            model,
            graph: Graph::new(beginning),
            values: vec![None; tree.definitions.len()],
            initial_values: Vec::new(),
            holds_truth: Vec::new(),
            at_start: Rewritten::default(),
            changing: Vec::new(),
            traced: Vec::new(),
            locals: 0,
            variables: FxHashMap::default(),
            queue_keys: FxHashMap::default(),
            network: reactions::Declared::default(),
            processes: processes::Declared::default(),
            resources: Vec::new(),
            handles: Vec::new(),
            pops: vec![false; tree.definitions.len()],
            call_work: vec![0.0; tree.definitions.len()],
            catalogue: measured::Catalogue::default(),
            tallied: Vec::new(),
            datasets: data::Datasets::default(),
            axes: Vec::new(),
            warned: FxHashSet::default(),
            prelude: None,
            scope: Scope::default(),
            context: Context::PARAM,
            stream: Stream::Handlers,
            statement: beginning,
            operations: 0,
            depth: 0,
        }
    }

    /// Counts work before it is done. Operations that fold count too, so that checking always ends soon.
    fn spend(&mut self, operations: usize) -> Result<()> {
        self.operations = self.operations.saturating_add(operations);
        self.foresee(0.0)
    }

    /// Refuses work that is sure to come, without counting it yet.
    fn foresee(&self, operations: f64) -> Result<()> {
        if self.operations.saturating_add(operations as usize).max(self.graph.operations()) <= OPERATIONS.most {
            return Ok(());
        }
        Err(OPERATIONS
            .passed()
            .label(self.statement, "it is passed here")
            .help("each element of an array, each turn of a loop and each call of a function counts in full"))
    }
}
