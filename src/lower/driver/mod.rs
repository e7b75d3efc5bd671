//! How a replica moves through time: what happens in a pass, and in what order. Only this folder commits states.

mod adaptive;
mod aggregates;
mod count;
mod edges;
mod executor;
mod flow;
mod grid;
mod handlers;
mod increments;
mod initial;
mod journal;
mod leaps;
mod length;
mod lockstep;
mod observe;
mod resolution;
mod scales;
mod schedule;
mod stepper;
mod tally;
mod timeline;

pub use executor::Executor;
pub use handlers::STORY_LINES;
pub use initial::initialise;
pub use journal::{Entry, JournalPlan};
pub use observe::Rows;

use self::lockstep::Lockstep;
use self::timeline::Timeline;
use super::events::Breaks;
use super::settings::Gauge;
use super::system::Quiescence;
use crate::ir::{Real, Var, status};
use crate::lang::ModelError;
use crate::lang::model::Trigger;
use crate::lang::source::Span;

pub struct Driver<'p> {
    executor: &'p Executor<'p>,
    rows: &'p Rows<'p>,
    course: Course<'p>,
}

/// The simplest way through time that serves the model.
enum Course<'p> {
    /// A model without time is evaluated once.
    Instant,
    Lockstep(Box<Lockstep<'p>>),
    Timeline(Box<Timeline<'p>>),
}

impl<'p> Driver<'p> {
    /// Belongs in `init`, after the initial values. Runs the `start` handlers and readies the first pass.
    pub fn start(executor: &'p Executor<'p>, rows: &'p Rows<'p>, quiescence: Quiescence) -> Result<Self, ModelError> {
        let scope = executor.system.scope;
        let course = match &scope.model.time {
            None => Course::Instant,
            Some(axis) => match Lockstep::new(executor, rows, axis)? {
                Some(lockstep) => Course::Lockstep(Box::new(lockstep)),
                None => Course::Timeline(Box::new(Timeline::new(executor, rows, axis, quiescence)?)),
            },
        };
        executor.run_all(|trigger| matches!(trigger, Trigger::Start), scope.builder.constant(0.0));
        executor.handlers.increments.guard(scope.builder.constant(0.0));
        match &course {
            Course::Instant => scope.status.code.set_if(scope.status.is_running(), status::DONE),
            Course::Lockstep(_) => {}
            Course::Timeline(timeline) => timeline.prepare(),
        }
        executor.journal.as_ref().inspect(|journal| journal.open());
        Ok(Self { executor, rows, course })
    }

    pub fn pass(&self) {
        let advance = || match &self.course {
            Course::Instant => {}
            Course::Lockstep(lockstep) => lockstep.pass(),
            Course::Timeline(timeline) => timeline.pass(),
        };
        let Some(journal) = &self.executor.journal else { return advance() };
        journal.pass(|| {
            advance();
            let clock = || self.executor.system.scope.clock.now().high;
            if let Course::Lockstep(lockstep) = &self.course { lockstep.elapsed() } else { clock() }
        });
    }

    /// Belongs in `finish`. Writes all outputs. Returns the gauges, each with its index, and how many outputs there are.
    pub fn finish(&self) -> (Vec<(Gauge, usize)>, usize) {
        let (Executor { system, steps, handlers, .. }, scope) = (self.executor, self.executor.system.scope);
        let elapsed = match &self.course {
            Course::Instant => scope.builder.constant(0.0),
            Course::Lockstep(lockstep) => lockstep.end(),
            Course::Timeline(timeline) => {
                // Events count among the steps.
                steps.set(steps.get() + timeline.events());
                scope.clock.now().high
            }
        };
        handlers.finish(elapsed);
        steps.set(steps.get() + handlers.turns());
        observe::write_outputs(system, elapsed);
        let write = |((gauge, value), index)| {
            scope.builder.output(index as u32, value);
            (gauge, index)
        };
        let gauges: Vec<_> = self.gauges(elapsed).into_iter().zip(scope.model.outputs.len()..).map(write).collect();
        let outputs = handlers.tallies.finish(scope.model.outputs.len() + gauges.len());
        (gauges, outputs)
    }

    /// What the study needs to know of a replica that has ended, beside its outputs.
    fn gauges(&self, elapsed: Real<'p>) -> Vec<(Gauge, Real<'p>)> {
        let (Executor { detector, steps, resolution, scales, .. }, scope) = (self.executor, self.executor.system.scope);
        let mut gauges = if let Course::Timeline(timeline) = &self.course { timeline.gauges() } else { Vec::new() };
        gauges.extend((scope.model.varied.capacity > 1).then(|| (Gauge::Steps, steps.get().to_real())));
        gauges.extend(detector.arming().map(|(span, flag)| (Gauge::NeverFalse(span), flag.get().select(0.0, 1.0))));
        let containers = scope.containers.iter().enumerate();
        gauges.extend(containers.filter_map(|(index, one)| Some((Gauge::HighWater(index), one.high_water()?))));
        gauges.extend(scope.history.iter().filter_map(|history| history.ring.gauge()));
        gauges.extend(self.executor.breaks.iter().filter_map(Breaks::gauge));
        gauges.extend(resolution.iter().flat_map(|resolution| resolution.gauges()));
        gauges.extend(scales.iter().flat_map(|scales| scales.gauges(elapsed)));
        gauges
    }

    /// What the program records: the variable that counts its rows, the series in each, and how many there are.
    pub fn records(&self) -> (Var<'p, u32>, u32, u32) {
        match &self.executor.journal {
            Some(journal) => (journal.row, journal::SERIES, journal.plan.rows()),
            None => (self.rows.row, self.rows.of_traces.len() as u32, self.rows.count()),
        }
    }

    pub fn warnings(&self) -> Vec<(String, Span)> {
        if let Course::Timeline(timeline) = &self.course { timeline.warnings() } else { Vec::new() }
    }
}
