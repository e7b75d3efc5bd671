//! Steps whose length each replica chooses for itself. A pass is one attempt.

use super::Executor;
use super::flow::Flow;
use crate::ir::{Bool, Real, Var};
use crate::lang::ModelError;
use crate::lang::model::Adaptive;
use crate::lower::control::{Committer, Controller};
use crate::lower::events::Latches;
use crate::lower::expr::Uses;
use crate::lower::invariant::Invariant;
use crate::lower::method::{DenseOutput, Interpolant};
use crate::lower::settings::Gauge;
use crate::lower::system::{System, Vector};
use crate::lower::time::{Time, TimeVar};

/// From so many on, folding the equations with their initial values would give those that are alike code of their own.
const MANY_EQUATIONS: usize = 32;
/// A step may be far too long to draw as a straight line, so `replay` gets it in so many parts.
const PARTS_DRAWN: u32 = 8;

pub struct AdaptiveFlow<'p> {
    executor: &'p Executor<'p>,
    controller: Controller<'p>,
    switches: Latches<'p>,
    last_step: Option<LastStep<'p>>,
}

impl<'p> AdaptiveFlow<'p> {
    pub fn new(executor: &'p Executor<'p>, options: Adaptive, length: Invariant<'p, f64>) -> Result<Self, ModelError> {
        let (system, interpolates) = (executor.system, may_pass_rows(executor.system));
        let is_searched = !system.roots.is_empty() || system.extremes().next().is_some();
        let is_read = interpolates || is_searched || system.scope.history.is_some();
        let controller = Controller::new(system, options, is_read, length, executor.steps)?;
        let last_step = interpolates.then(|| LastStep::new(system, controller.coefficients()));
        Ok(Self { executor, controller, switches: Latches::new(system), last_step })
    }

    fn next_switch(&self) -> Time<'p> {
        let now = self.executor.system.scope.clock.now();
        self.switches.renew_if_due(now, || {
            self.controller.disturb();
            self.executor.breaks.as_ref().inspect(|breaks| breaks.note(1));
            self.switches.latch(now.high)
        })
    }
}

/// Aggregates are gathered to the end of a step, and a condition on the time alone may come true right on a row. Either
/// needs steps that end on the rows, and so do leaps.
fn may_pass_rows(system: &System) -> bool {
    let (traces, uses) = (&system.scope.model.traces, |id| system.scope.analysis.uses(id));
    !traces.is_empty()
        && system.leaping.is_none()
        && !traces.iter().flat_map(|trace| trace.observable.nodes()).any(|id| uses(id).any(Uses::AGGREGATE))
        && system.roots.iter().all(|&root| uses(root).any(Uses::CONTINUOUS))
}

impl<'p> Committer<'p> for AdaptiveFlow<'p> {
    fn accept(&self, dense: &DenseOutput<'p>, lands: Bool<'p>, stop: Time<'p>) -> Bool<'p> {
        let clock = &self.executor.system.scope.clock;
        let now = clock.now();
        self.last_step.as_ref().inspect(|last_step| last_step.keep(now, dense));
        let crossing = self.executor.follow(dense);
        if let Some(journal) = &self.executor.journal {
            for fraction in (1..PARTS_DRAWN).map(|part| f64::from(part) / f64::from(PARTS_DRAWN) * crossing.fraction) {
                journal.plot(dense.time(fraction), &dense.states(fraction));
            }
        }
        let later = Time::choose(lands & !crossing.is_short, stop, now.after(crossing.fraction * dense.length));
        clock.set(later);
        self.executor.detector.look_after(later.high);
        crossing.is_short
    }

    fn leap(&self) -> Bool<'p> {
        let (detector, scope) = (&self.executor.detector, self.executor.system.scope);
        let time = scope.clock.now().high;
        let (is_near, beyond) = detector.leap(time);
        scope.builder.when(is_near, || detector.around_change(time, || scope.states.set_continuous(&beyond)));
        is_near
    }
}

impl<'p> Flow<'p> for AdaptiveFlow<'p> {
    fn prepare(&self) {
        let system = self.executor.system;
        self.switches.latch(system.scope.clock.now().high);
        if system.derivatives.len() >= MANY_EQUATIONS {
            system.scope.builder.forget_values();
        }
        self.controller.prepare();
    }

    fn advance(&self, stop: Time<'p>) {
        let (scope, mut stop) = (self.executor.system.scope, stop.earliest(self.next_switch()));
        if let Some((breaks, history)) = self.executor.breaks.as_ref().zip(scope.history.as_ref()) {
            let (has_come, next) = breaks.advance();
            scope.builder.when(has_come, || self.controller.disturb());
            stop = stop.earliest(next);
            history.horizon.set(stop.high);
        }
        self.controller.step(stop, self);
    }

    fn disturb(&self) {
        self.switches.expire();
        self.controller.disturb();
    }

    fn interpolates(&self) -> bool {
        self.last_step.is_some()
    }

    fn interpolate(&self, time: Time<'p>) -> Vector<'p> {
        self.last_step.as_ref().map(|last_step| last_step.states_at(time)).unwrap_or_default()
    }

    fn gauges(&self) -> Vec<(Gauge, Real<'p>)> {
        self.controller.gauges().collect()
    }
}

/// The dense output of the last accepted step, to record the rows that it passed. Only the states that are traced
/// survive as variables.
struct LastStep<'p> {
    start: TimeVar<'p>,
    length: Var<'p, f64>,
    /// By slot: the two ends, and then the coefficients.
    interpolants: Vec<Vec<Var<'p, f64>>>,
}

impl<'p> LastStep<'p> {
    fn new(system: &System<'p>, coefficients: usize) -> Self {
        let builder = system.scope.builder;
        let variables = |_| (0..2 + coefficients).map(|_| builder.state("dense")).collect();
        let interpolants = system.derivatives.iter().map(variables).collect();
        Self { start: TimeVar::new(builder, "step_start"), length: builder.state("step_length"), interpolants }
    }

    fn keep(&self, start: Time<'p>, dense: &DenseOutput<'p>) {
        self.start.set(start);
        self.length.set(dense.length);
        let zeros = std::iter::repeat(dense.length.builder().constant(0.0));
        for (variables, Interpolant { from, to, coefficients }) in self.interpolants.iter().zip(&dense.interpolants) {
            let terms = [*from, *to].into_iter().chain(coefficients.iter().copied()).chain(zeros.clone());
            variables.iter().zip(terms).for_each(|(variable, term)| variable.set(term));
        }
    }

    fn states_at(&self, time: Time<'p>) -> Vector<'p> {
        let fraction = time.since(self.start.get()) / self.length.get();
        self.interpolants.iter().map(|variables| Interpolant::read(variables).at(fraction)).collect()
    }
}
