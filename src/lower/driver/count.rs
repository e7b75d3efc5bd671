//! Counts the handlers that have run, and fails a replica whose events have no end.

use crate::ir::{Int, Var};
use crate::lang::model::Kinetics;
use crate::lang::source::Span;
use crate::lower::expr::Scope;
use crate::lower::fault::Cause;
use crate::lower::time::TimeVar;

/// So many handlers in a row at one time are events without end: twice what the longest queue could need.
const PILE: u32 = 1 << 21;

pub struct EventCount<'p> {
    events: Var<'p, u32>,
    /// The count at which to look next, and the time of the last look.
    alarm: Var<'p, u32>,
    milestone: TimeVar<'p>,
}

impl<'p> EventCount<'p> {
    pub fn new(scope: &'p Scope<'p>) -> Self {
        let [events, alarm] = ["events", "alarm"].map(|name| scope.builder.state(name));
        let most_exact = if is_auto_exact(scope) { Kinetics::MOST_EXACT } else { u32::MAX };
        alarm.set(scope.settings.max_steps.min(PILE - 1).min(most_exact) + 1);
        Self { events, alarm, milestone: TimeVar::new(scope.builder, "milestone") }
    }

    pub fn get(&self) -> Int<'p> {
        self.events.get()
    }

    pub fn add_one(&self, scope: &'p Scope<'p>, span: Span) {
        let (events, now, max_steps) = (self.events.get() + 1, scope.clock.now(), scope.settings.max_steps);
        self.events.set(events);
        scope.builder.when(events.eq(self.alarm.get()), || {
            let is_stuck = now.since(self.milestone.get()).le(1e-9 * now.high);
            let pile = scope.status.raise(is_stuck, Cause::PileUp, span);
            let too_many = scope.status.raise(events.gt(max_steps), Cause::TooManySteps(max_steps), span);
            let is_slow = events.gt(Kinetics::MOST_EXACT) & is_auto_exact(scope);
            scope.status.fail(scope.status.raise(is_slow, Cause::ManyReactions, span).or(pile).or(too_many), now.high);
            self.milestone.set(now);
            self.alarm.set(events + (max_steps - events).min(PILE - 1) + 1);
        });
    }
}

/// Whether `kinetics auto` is still exact.
fn is_auto_exact(Scope { model, settings, .. }: &Scope) -> bool {
    let is_auto = model.network.as_ref().is_some_and(|network| network.kinetics == Kinetics::Auto);
    is_auto && settings.variant.refinement.leaps.is_none()
}
