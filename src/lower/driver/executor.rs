//! Changes a replica's states: along a step, or by a handler.

use std::ops::Range;

use super::aggregates;
use super::handlers::Handlers;
use super::journal::{Journal, JournalPlan};
use super::resolution::StepGauges;
use super::scales::Scales;
use crate::ir::{Bool, Real, Var};
use crate::lang::model::{Handler, Place, Statement, Trigger};
use crate::lang::operands::statements;
use crate::lower::events::{Agenda, Breaks, Crossing, Detector, Hazards};
use crate::lower::method::{DenseOutput, propose_as_past};
use crate::lower::settings::Finer;
use crate::lower::system::System;
use crate::lower::time::Time;

/// Of Newton's method, to put the states on a boundary that noise has reached.
const NEWTON_STEPS: u32 = 6;

pub struct Executor<'p> {
    pub system: &'p System<'p>,
    pub detector: Detector<'p>,
    pub handlers: Handlers<'p>,
    pub hazards: Hazards<'p>,
    /// Only if the model has delays.
    pub breaks: Option<Breaks<'p>>,
    pub journal: Option<Journal<'p>>,
    pub steps: Var<'p, u32>,
    /// Only in a finer run.
    pub scales: Option<Scales<'p>>,
    pub resolution: Option<StepGauges<'p>>,
}

impl<'p> Executor<'p> {
    /// Belongs in `init`, before the `start` handlers.
    pub fn new(system: &'p System<'p>, journal: Option<JournalPlan>) -> Self {
        Self {
            system,
            detector: Detector::new(system),
            handlers: Handlers::new(system),
            hazards: Hazards::new(system),
            breaks: Breaks::new(system),
            journal: journal.map(|plan| Journal::new(system.scope, plan)),
            steps: system.scope.builder.state("steps"),
            scales: (system.scope.settings.variant.finer != Finer::Nothing).then(|| Scales::new(system)),
            resolution: system.scope.settings.variant.resolution.then(|| StepGauges::new(system)),
        }
    }

    /// Moves the states along a step as far as its first crossing, and gathers aggregates on the way.
    pub fn follow(&self, dense: &DenseOutput<'p>) -> Crossing<'p> {
        self.resolution.iter().for_each(|resolution| resolution.begin_step(dense, self.detector.reflects(dense)));
        let (builder, states) = (self.system.scope.builder, &self.system.scope.states);
        propose_as_past(self.system, dense);
        let (crossing, dense) = self.detector.locate(dense);
        states.set_continuous(&dense.end());
        builder.when(crossing.is_short, || states.set_continuous(&dense.states(crossing.fraction)));
        self.scales.iter().for_each(|scales| scales.note(&dense.first()));
        self.resolution.iter().for_each(|resolution| resolution.end_step(self.detector.is_by_noise(&dense, crossing)));
        let mut covered = dense.until(crossing.fraction);
        if let Some(mut bridge) = dense.bridge.clone() {
            for (root, number) in self.detector.noisy_roots(&dense) {
                let close_in = || {
                    states.set_continuous(&root.towards_boundary(
                        &dense,
                        crossing.fraction,
                        &states.continuous_values(),
                    ))
                };
                builder.when(crossing.root.eq(number), || builder.repeat(NEWTON_STEPS, NEWTON_STEPS, close_in));
            }
            // The path went no further than the boundary, so its bridge must not either.
            bridge.reach = self.detector.is_by_noise(&dense, crossing).select(0.0, crossing.fraction * bridge.reach);
            let (from, to) = (dense.first(), states.continuous_values());
            covered = DenseOutput::straight(dense.start, covered.length, &from, &to).with_bridge(bridge);
            propose_as_past(self.system, &covered);
        }
        aggregates::gather(self.system, &covered);
        self.hazards.check(&covered);
        self.remember(covered.end_time);
        crossing
    }

    /// The stretch that was proposed as the past has been covered.
    pub fn remember(&self, elapsed: Real<'p>) {
        let history = self.system.scope.history.as_ref();
        history.inspect(|history| history.finish(&self.system.at(elapsed).numbers(&history.remembered()).0));
    }

    /// Runs each handler whose trigger is `wanted`, in the order of the file.
    pub fn run_all(&self, wanted: impl Fn(&Trigger) -> bool, elapsed: Real<'p>) {
        let scope = self.system.scope;
        for handler in scope.model.handlers.iter().filter(|handler| wanted(&handler.trigger)) {
            scope.builder.when(!scope.status.has_stopped(), || {
                let is_routine = matches!(handler.trigger, Trigger::Step);
                let run = || self.logged(elapsed, is_routine, || self.run(handler, elapsed));
                if self.detector.is_on_edges { run() } else { self.detector.around_change(elapsed, run) }
            });
        }
    }

    /// Runs the first handler that is due at `moment`, as [`Agenda::first_due`] has it, and first gives it to `prelude`.
    pub fn run_first_due(
        &self,
        agenda: &Agenda<'p>,
        among: Range<usize>,
        moment: Time<'p>,
        is_now: Bool<'p>,
        prelude: impl Fn(&Handler),
    ) {
        let elapsed = self.system.scope.clock.now().high;
        let (is_first, is_rate) = agenda.first_due(among.clone(), moment, is_now);
        let arm = |entry| {
            let handler = agenda.take(among.start + entry);
            prelude(handler);
            self.run(handler, elapsed);
        };
        let run = || self.handlers.one_of(&is_first, arm);
        self.detector.around_change(elapsed, || self.logged(elapsed, false, run));
        agenda.redraw_rates(is_rate, moment, elapsed);
    }

    fn run(&self, handler: &Handler, elapsed: Real<'p>) {
        self.journal.as_ref().filter(|_| !handler.is_internal).inspect(|journal| journal.name(handler));
        self.handlers.run_block(&handler.body, elapsed);
        let is_change = |statement: &Statement| match statement {
            Statement::Assign(stores) => stores.iter().any(|(place, _)| !matches!(place, Place::Local(_))),
            _ => !matches!(
                statement,
                Statement::If { .. }
                    | Statement::While { .. }
                    | Statement::Log(_)
                    | Statement::Tally { .. }
                    | Statement::Record { .. }
                    | Statement::Stop
                    | Statement::Fail { .. }
            ),
        };
        // An event that runs is no longer pending.
        let changes =
            statements([handler]).any(is_change) || matches!(handler.trigger, Trigger::Event { .. } | Trigger::Leap);
        self.breaks.as_ref().filter(|_| changes).inspect(|breaks| breaks.note(0));
    }

    fn logged(&self, elapsed: Real<'p>, is_routine: bool, run: impl FnOnce()) {
        match &self.journal {
            Some(journal) => journal.log(elapsed, is_routine, run),
            None => run(),
        }
    }
}
