//! `--change`. The param and those derived from it are states by now; each change becomes a handler that stores
//! their new values, worked out here in f64.

use rustc_hash::FxHashMap;

use super::Checker;
use super::context::{Context, known};
use super::graph::Rewritten;
use super::time::Run;
use super::value::Scalar;
use crate::lang::model::{Expr, ExprId, Handler, Observable, Place, Statement, Trigger};
use crate::lang::syntax::Change;
use crate::lang::wording::number;
use crate::lang::{Diagnostic, Result};

/// An element of a param that has become a state. It comes after those that it is derived from.
pub(super) struct Changing {
    pub state: usize,
    /// Its right side, until a change gives it a value of its own.
    pub formula: Option<Scalar>,
}

impl<'a> Checker<'a> {
    pub(super) fn changes(&mut self) -> Result<()> {
        let mut timed = Vec::new();
        for change in &self.tree.changes {
            self.statement = change.time.span.to(change.value.span);
            let run = self.run("`--change`", self.statement)?;
            let time = self.constant("the time of a change", &change.time)?;
            timed.push((change, time, run, run.elapsed(time, change.time.span)?));
        }
        timed.sort_by(|a, b| a.3.total_cmp(&b.3));
        let mut values = self.initial_values.clone();
        let mut handlers = Vec::new();
        for (change, time, run, elapsed) in timed {
            let span = change.time.span.to(change.value.span);
            self.statement = span;
            self.require_effect(change, time, run, elapsed)?;
            let stores = self.apply_change(change, &mut values)?;
            let trigger = Trigger::At(vec![self.graph.at(span).id(Scalar::Number(time))]);
            handlers.push(Handler { trigger, span, body: vec![Statement::Assign(stores)], is_internal: false });
        }
        // First, so that the model's own handlers at the same time see the new values.
        self.model.handlers.splice(..0, handlers);
        Ok(())
    }

    /// Brings the states' values up to date with a change, and gives the stores that do the same in a replica.
    fn apply_change(&mut self, change: &Change<'a>, values: &mut [Scalar]) -> Result<Vec<(Place, ExprId)>> {
        let (param, span) = (self.name(change.param), change.value.span);
        let new = self.evaluate_in(Context::constant("a change"), &change.value)?;
        if !new.has_shape_of(&param) {
            return Err(Diagnostic::new(format!("`--change` cannot resize `{}`", change.param.text))
                .label(span, format!("this is {}", new.shape()))
                .also(change.param.span, format!("this is {}", param.shape())));
        }
        let mut before = Rewritten::default();
        let mut given = FxHashMap::default();
        for (element, new) in param.scalars().into_iter().zip(new.scalars()) {
            given.insert(self.state_index(element), self.graph.substitute(new, values, &mut before));
        }
        self.spend(self.changing.len())?;
        let mut after = Rewritten::default();
        let mut stores = Vec::new();
        for Changing { state, formula } in &mut self.changing {
            let value = match (given.get(state), *formula) {
                (Some(&value), _) => {
                    *formula = None;
                    value
                }
                (None, Some(formula)) => self.graph.substitute(formula, values, &mut after),
                (None, None) => continue,
            };
            let value = if given.contains_key(state) { value } else { self.graph.varied.pin(value) };
            known(
                self.graph.varied.present(value),
                &format!("after this change, `{}`", self.model.states[*state].name),
                span,
            )?;
            if given.contains_key(state) || value.constant() != self.graph.constant(values[*state]) {
                stores.push((Place::State(*state), self.graph.at(span).id(value)));
            }
            values[*state] = value;
        }
        Ok(stores)
    }

    fn require_effect(&mut self, change: &Change<'a>, time: f64, run: Run, elapsed: f64) -> Result<()> {
        let node = |scalar| if let Scalar::Node(id, _) = scalar { Some(id) } else { None };
        let elements = self.name(change.param).scalars();
        let formulas: FxHashMap<_, _> =
            self.changing.iter().filter_map(|it| Some((it.state, node(it.formula?)?))).collect();
        let behind = |expr: &Expr| match *expr {
            Expr::State(state) => formulas.get(&state).copied().into_iter().collect(),
            Expr::Past(past) => vec![past.of],
            Expr::Aggregate(index) => {
                let aggregate = &self.model.aggregates[index];
                aggregate.filter.into_iter().chain([aggregate.value]).collect()
            }
            _ => Vec::new(),
        };
        let reached = self.graph.reached(self.readers_from(run, elapsed), behind);
        if elements.into_iter().filter_map(node).any(|id| reached[id.0 as usize]) {
            return Ok(());
        }
        let name = change.param.text;
        Err(Diagnostic::new(format!("changing `{name}` at {} would have no effect", number(time)))
            .label(change.param.span, "nothing reads it from then on")
            .help("inputs, initial values, times and steps keep the value that a param has at the start")
            .help(format!("to give it another value from the start, use `--set {name}=…`")))
    }

    /// The expressions that are evaluated at this distance from the start, or later.
    fn readers_from(&self, run: Run, elapsed: f64) -> Vec<ExprId> {
        let is_later = |other: f64| other >= elapsed - run.rounding(elapsed);
        let traces = self.model.traces.iter().filter(|trace| trace.times.last().is_some_and(|&last| is_later(last)));
        let observed = self.model.outputs.iter().chain(traces.map(|trace| &trace.observable));
        let mut readers: Vec<_> = observed.flat_map(Observable::nodes).collect();
        let is_end = run.length == Some(elapsed);
        if !is_end {
            readers.extend(self.derivatives());
        }
        let may_come =
            |&time: &ExprId| !matches!(self.graph.node(time).expr, Expr::Number(x) if !is_later(run.offset(x)));
        for handler in &self.model.handlers {
            let may_run = match &handler.trigger {
                Trigger::Start | Trigger::End | Trigger::Leap => false,
                Trigger::Step | Trigger::Rate(_) => !is_end,
                Trigger::At(times) => times.iter().any(may_come),
                Trigger::Every { to, .. } => to.as_ref().is_none_or(may_come),
                Trigger::Rows(_) | Trigger::When(_) | Trigger::Whenever(_) | Trigger::Event { .. } => true,
            };
            if may_run {
                readers.extend(handler.trigger.watched());
                handler.body.iter().for_each(|statement| statement.add_nodes(&mut readers));
            }
        }
        readers
    }
}
