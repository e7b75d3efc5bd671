//! Turns processes and resources into states, queues and handlers, so that no later pass need know of them.
//!
//! The handlers come after the model's own, and at one time they run in this order: those that serve lines, the one that
//! ends timed waits, those that watch conditions, and last the one that runs a process up to its next wait.

mod blocks;
mod code;
mod conditions;
mod cutter;
mod flowing;
mod lines;
mod memory;
mod scheduler;
mod services;
mod thresholds;

use std::cell::{Cell, RefCell};
use std::mem::take;

use self::blocks::Layout;
use self::code::{Code, FAR};
use self::cutter::Cutter;
use self::flowing::Flowing;
use self::lines::Lines;
use self::scheduler::{Needs, Scheduler};
use self::services::Services;
use super::Checker;
use super::graph::Graph;
use super::processes::Declared;
use super::resources::Resource;
use super::steps::Step;
use super::value::{Scalar, Uses};
use crate::lang::Result;
use crate::lang::model::{Expr, StateOrigin};

impl Checker<'_> {
    /// Comes after all equations and handlers.
    pub(super) fn schedule_processes(&mut self) -> Result<()> {
        for Resource { span, elements, sets, .. } in &self.resources {
            self.model.processes.declarations.push(*span);
            let names = || elements.iter().map(|element| element.name.clone());
            self.model.processes.resources.extend(names());
            self.model.processes.lines.extend(names().chain(sets.values().cloned()));
        }
        self.warn_of_processes();
        let Some(span) = self.processes.all.first().map(|process| process.span) else { return Ok(()) };
        self.statement = span;
        let code = Code {
            graph: RefCell::new(std::mem::replace(&mut self.graph, Graph::new(span))),
            containers: RefCell::new(take(&mut self.model.containers)),
            states: RefCell::default(),
            known_states: self.model.states.len(),
            locals: Cell::new(self.locals),
            span: Cell::new(span),
            open: RefCell::default(),
        };
        self.write_handlers(&code)?;
        (self.graph, self.model.containers, self.locals) =
            (code.graph.into_inner(), code.containers.into_inner(), code.locals.get());
        for (name, span, initial) in code.states.into_inner() {
            self.add_implied_state(name, span, Scalar::Number(initial), Uses::STATE, StateOrigin::Internal)?;
        }
        self.spend(0)
    }

    fn write_handlers(&mut self, code: &Code) -> Result<()> {
        let (Declared { all: processes, spawned, .. }, model, span) =
            (&self.processes, &mut self.model, code.span.get());
        let needs = Needs {
            deadlines: self.resources.iter().any(|resource| resource.demands.patience),
            preemption: self.resources.iter().any(Resource::is_preemptible),
            depth: processes.iter().map(|process| Step::depth(&process.steps)).fold(1, usize::max),
        };
        let scheduler = Scheduler::new(code, code.store_at(*spawned), needs);
        let own_locals = self.locals..code.locals.get();
        let flowing = Flowing::new(code, model.states.iter().map(|state| state.equation.is_some()).collect());
        let first_lines = self
            .resources
            .iter()
            .scan(0, |next, it| Some(std::mem::replace(next, *next + it.elements.len() + it.sets.len())));
        let lines =
            Vec::from_iter(self.resources.iter().zip(first_lines).map(|(it, first)| Lines::new(&scheduler, it, first)));

        let has_watches = processes.iter().any(|process| Step::any_waits_until(&process.steps));
        let services = Services::new(&scheduler, !has_watches && lines.iter().all(Lines::is_plain));
        let mut cutter = Cutter::new(&scheduler, &lines, &flowing, &services, self.sources, processes.len());
        processes.iter().enumerate().for_each(|(number, process)| cutter.process(number, process));
        let Cutter { mut blocks, resumptions, watches, .. } = cutter;
        let layout = Layout::of(&blocks, processes.len());
        let remembered = memory::assign_columns(code, &mut blocks, &layout, own_locals)?;
        blocks.iter_mut().for_each(|block| scheduler.remember(&remembered, &mut block.statements));

        for (lines, resource) in lines.iter().zip(&self.resources) {
            model
                .handlers
                .extend(lines.handlers(resource.elements.iter().any(|it| flowing.has(code.term(it.capacity)))));
        }
        code.span.set(span);
        model.handlers.push(scheduler.wake(model.has_fixed_clock()));
        model.handlers.extend(watches.iter().flat_map(|watch| watch.handlers()));
        code.span.set(span);
        let resumed = code.state("resumed", 0.0);
        model.processes.runner = Some((span, resumed.number));
        let stretch = || {
            resumed.set(scheduler.running.label.get());
            scheduler.offer.ticket.set(FAR);
            watches.iter().for_each(|watch| watch.withdraw_offers());
            layout.write(code, &mut blocks, scheduler.running.label);
        };
        model
            .handlers
            .push(scheduler.run(&remembered, !watches.is_empty(), stretch, || services.begin_next(&remembered)));
        let is_endless = |length| matches!(code.graph.borrow().node(length).expr, Expr::Number(f64::INFINITY));
        if !lines.is_empty() && model.time.as_ref().is_some_and(|axis| is_endless(axis.length)) {
            model.handlers.push(scheduler.find_deadlock(code.any(lines.iter().map(Lines::has_waiting))));
        }
        model.processes.statements = scheduler.statements.take().into_iter().collect();
        model.processes.resumptions = resumptions;
        Ok(())
    }
}
