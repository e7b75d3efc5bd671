//! The general course of a replica: flow up to the next stop, run what is due, record, and end.

use std::ops::Range;

use super::count::EventCount;
use super::edges::Edges;
use super::flow::{Flow, flow};
use super::leaps::Leaps;
use super::length::RunLength;
use super::{Executor, Rows};
use crate::ir::{Bool, Int, Real, status};
use crate::lang::ModelError;
use crate::lang::model::{ExprId, Handler, TimeAxis, Trigger};
use crate::lang::source::Span;
use crate::lower::events::{Agenda, Detector};
use crate::lower::expr::Scope;
use crate::lower::fault::Cause;
use crate::lower::settings::Gauge;
use crate::lower::system::Quiescence;
use crate::lower::time::{Time, TimeVar};

pub struct Timeline<'p> {
    scope: &'p Scope<'p>,
    executor: &'p Executor<'p>,
    detector: &'p Detector<'p>,
    rows: &'p Rows<'p>,
    axis: &'p TimeAxis,
    agenda: Agenda<'p>,
    flow: Box<dyn Flow<'p> + 'p>,
    edges: Option<Edges<'p>>,
    leaps: Option<Leaps<'p>>,
    length: RunLength<'p>,
    /// Whether the replica ends when nothing is left on its agenda, and each list of guards has one that fails.
    drains: bool,
    guards: Vec<Vec<ExprId>>,
    events: EventCount<'p>,
    /// For a clock that jumps: the next row, or the end.
    horizon: TimeVar<'p>,
}

impl<'p> Timeline<'p> {
    pub fn new(
        executor: &'p Executor<'p>,
        rows: &'p Rows<'p>,
        axis: &'p TimeAxis,
        quiescence: Quiescence,
    ) -> Result<Self, ModelError> {
        let (scope, builder) = (executor.system.scope, executor.system.scope.builder);
        let start = builder.constant(0.0);
        let length = scope.at(start).value(axis.length);
        let is_endless = length.number().known() == Some(f64::INFINITY);
        let is_valid = length.number().is_finite() & length.number().ge(0.0) | is_endless;
        scope.status.fail(length.fault.or(scope.status.raise(!is_valid, Cause::End, axis.span)), start);
        scope.clock.set(Time::constant(builder, 0.0));
        let length = RunLength::new(length.number(), scope.at(start).time_in_data(axis.length, 0.0));
        let leaps = executor.system.leaping.as_ref().map(|leaping| Leaps::new(executor.system, leaping));
        Ok(Self {
            scope,
            executor,
            detector: &executor.detector,
            rows,
            axis,
            agenda: Agenda::new(executor.system, &executor.detector, leaps.as_ref().map(|leaps| leaps.next)),
            leaps,
            flow: flow(executor, axis, length)?,
            edges: axis.interval.map(|interval| Edges::new(scope, interval)),
            length,
            drains: is_endless && matches!(quiescence, Quiescence::Unless(_)),
            guards: if let Quiescence::Unless(guards) = quiescence { guards } else { Vec::new() },
            events: EventCount::new(scope),
            horizon: TimeVar::new(builder, "horizon"),
        })
    }

    /// Runs once, after the `start` handlers.
    pub fn prepare(&self) {
        self.detector.look(self.now().high);
        self.agenda.prepare(self.now());
        self.flow.prepare();
        self.horizon.set(self.rows.next().earliest(self.end()));
        if !self.lingers() {
            self.end_if(self.scope.status.has_stopped() | !self.is_due() & self.is_at_end());
        }
    }

    pub fn events(&self) -> Int<'p> {
        if self.agenda.is_empty() { self.scope.builder.constant(0) } else { self.events.get() }
    }

    pub fn gauges(&self) -> Vec<(Gauge, Real<'p>)> {
        let mut gauges = self.flow.gauges();
        gauges.extend(self.agenda.gauges());
        if let Some(edges) = &self.edges {
            gauges.push((Gauge::Events, self.events().to_real()));
            gauges.push((Gauge::Grouped, edges.grouped.get().to_real()));
            gauges.push((Gauge::Duration, self.now().high));
        }
        gauges
    }

    pub fn warnings(&self) -> Vec<(String, Span)> {
        self.agenda.warnings()
    }

    fn now(&self) -> Time<'p> {
        self.scope.clock.now()
    }

    fn end(&self) -> Time<'p> {
        self.length.end()
    }

    fn has_reached(&self, time: Time<'p>) -> Bool<'p> {
        self.now().has_reached(time, self.scope.model.origin())
    }

    fn is_at_end(&self) -> Bool<'p> {
        if !self.drains {
            return self.has_reached(self.end());
        }
        let mut point = self.scope.at(self.now().high);
        let builder = self.scope.builder;
        let all_hold = |guards: &Vec<ExprId>| !builder.any(guards.iter().map(|&guard| !point.holds(guard).0));
        self.agenda.next().is_never() & !builder.any(self.guards.iter().map(all_hold))
    }

    /// Whether a handler may run now.
    fn is_due(&self) -> Bool<'p> {
        let is_due = self.has_reached(self.agenda.next()) | self.detector.any_due();
        self.edges.as_ref().map_or(is_due, |edges| is_due & edges.is_on_edge())
    }

    /// Without rows to record, a replica that has ended is given no further pass.
    fn lingers(&self) -> bool {
        self.rows.count() > 0
    }

    pub fn pass(&self) {
        if self.flow.jumps() && self.edges.is_none() { self.jump() } else { self.flow_on() }
    }

    /// With nothing to step, a pass is the next handler, or else the row or the end that comes before it.
    fn jump(&self) {
        let (scope, builder) = (self.scope, self.scope.builder);
        let next = Time::choose(self.detector.any_due(), self.now(), self.agenda.next());
        let horizon = if self.lingers() { self.horizon.get() } else { self.end() };
        let is_endless = self.end().is_never().known();
        let is_within = horizon.has_reached(next, scope.model.origin()) | (is_endless == Some(true) && !self.lingers());
        let is_event = is_within & !(next.is_never() & (is_endless != Some(false)));
        let goes_on = !(scope.status.has_ended() & self.lingers() | next.is_never() & self.drains);
        let to_handler = || {
            self.flow.advance(next);
            self.run_handler();
            self.end_if(scope.status.has_stopped() & !self.lingers());
        };
        let to_horizon = || {
            builder.when(goes_on, || self.flow.advance(horizon));
            if !self.lingers() {
                return self.end_if(builder.constant(true));
            }
            self.record(self.rows.next(), builder.constant(false));
            self.horizon.set(self.rows.next().earliest(self.end()));
        };
        builder.branch(goes_on & is_event, to_handler, to_horizon);
    }

    fn flow_on(&self) {
        let (scope, builder, lingers) = (self.scope, self.scope.builder, self.lingers());
        let (row, has_ended) = (self.rows.next(), scope.status.has_ended() & lingers);
        let has_work_here = self.is_due() | has_ended | (self.has_reached(row) | self.is_at_end()) & lingers;
        builder.when(!has_work_here, || self.advance(row));

        // The rows that a step has passed come before the handlers at its end.
        let is_past = !row.has_reached(self.now(), scope.model.origin()) & self.flow.interpolates();
        let may_run = !is_past & !has_ended & !(scope.status.has_stopped() & self.steps_run_handlers());
        builder.when(may_run & self.is_due(), || self.run_handler());

        if lingers {
            self.record(row, is_past);
        } else {
            let is_at_end = self.is_at_end();
            builder.when(is_at_end | scope.status.has_stopped(), || {
                self.end_if(scope.status.has_stopped() | !self.is_due())
            });
        }
    }

    fn steps_run_handlers(&self) -> bool {
        self.scope.model.handlers.iter().any(|handler| matches!(handler.trigger, Trigger::Step))
    }

    fn advance(&self, row: Time<'p>) {
        let (scope, mut next) = (self.scope, self.agenda.next());
        if let Some(edges) = &self.edges {
            let must_look = self.detector.flows() || self.steps_run_handlers();
            next = edges.stop_for(Time::choose(self.detector.any_due(), self.now(), next), must_look);
        }
        let stop = next.earliest(self.end());
        self.flow.advance(if self.flow.interpolates() { stop } else { stop.earliest(row) });
        self.detector.look_at_end(self.has_reached(self.end()), self.now().high);
        if let Some(edges) = &self.edges {
            edges.arrive(self.has_reached(self.end()));
            scope.builder.when(edges.is_on_edge(), || self.detector.look(self.now().high));
        }
        if self.steps_run_handlers() {
            self.agenda.refresh_rates(self.now());
            self.leaps.iter().for_each(Leaps::review);
        }
        if self.end().is_never().known() == Some(true) && !(self.drains && self.guards.is_empty()) {
            let is_lost = self.now().high.gt(1e30);
            scope.status.fail(scope.status.raise(is_lost, Cause::Endless, self.axis.span), self.now().high);
        }
    }

    /// A condition that is last in the file often holds after another handler, and then runs in the same pass.
    fn run_handler(&self) {
        let (scope, entries) = (self.scope, self.agenda.len());
        if self.edges.is_some() || entries < 2 || !self.agenda.ends_in_condition() {
            return self.run_first_of(0..entries);
        }
        let others_are_due = || self.has_reached(self.agenda.next()) | self.detector.any_due_but_last();
        scope.builder.when(others_are_due(), || self.run_first_of(0..entries - 1));
        let is_due = self.detector.any_due() & !others_are_due() & !scope.status.has_stopped();
        scope.builder.when(is_due, || self.run_first_of(entries - 1..entries));
    }

    fn run_first_of(&self, entries: Range<usize>) {
        let (scope, now) = (self.scope, self.now());
        let (moment, is_now) = match &self.edges {
            Some(edges) => {
                edges.count_event();
                let moment = self.agenda.next().earliest(now);
                (moment, moment.has_reached(now, scope.model.origin()))
            }
            None => (now, scope.builder.constant(true)),
        };
        let attend_leaps = |handler: &Handler| match (&self.leaps, &handler.trigger) {
            (Some(leaps), Trigger::Leap) => {
                leaps.run(self.agenda.next_appointed().earliest(self.rows.next()).earliest(self.end()))
            }
            (Some(leaps), _) => leaps.note(handler),
            (None, _) => {}
        };
        self.executor.run_first_due(&self.agenda, entries, moment, is_now, attend_leaps);
        self.flow.disturb();
        self.events.add_one(scope, self.axis.span);
    }

    /// Records the next row if its time has come, and ends once there are none left.
    fn record(&self, row: Time<'p>, is_past: Bool<'p>) {
        let scope = self.scope;
        let (is_settled, row_has_come) = (!self.is_due(), self.has_reached(row));
        let is_over = scope.status.is_over.get() | is_settled & self.is_at_end() & (!row_has_come | self.drains);
        scope.status.is_over.set(is_over & !is_past);
        scope.builder.when(
            self.rows.remain() & (is_past | scope.status.has_ended() | is_settled & row_has_come),
            || {
                let point = self.executor.system.at(is_past.select(row.high, self.now().high));
                let between = self.flow.interpolate(row).into_iter().zip(scope.states.continuous_values());
                let continuous: Vec<_> = between.map(|(then, now)| is_past.select(then, now)).collect();
                self.rows.record(if self.flow.interpolates() { point.with_continuous(&continuous) } else { point });
                self.leaps.iter().for_each(Leaps::review);
            },
        );
        self.end_if(scope.status.has_ended() & !self.rows.remain());
    }

    fn end_if(&self, condition: Bool<'p>) {
        let scope = self.scope;
        let status = scope.status.has_stopped().select(status::STOPPED, status::DONE);
        scope.status.code.set_if(condition & scope.status.is_running(), status);
    }
}
