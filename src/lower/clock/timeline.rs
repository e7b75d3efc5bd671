//! The general course of a replica: flow up to the next stop, run what is due, record, and end.

use super::agenda::Agenda;
use super::{Time, TimeVar};
use crate::ir::{Bool, Var, status};
use crate::lang::ModelError;
use crate::lang::model::TimeAxis;
use crate::lower::fault::Cause;
use crate::lower::method::{self, Flow};
use crate::lower::observe::Rows;
use crate::lower::replica::{Replica, Settled};

pub struct Timeline<'r, 'p> {
    replica: &'r Replica<'p>,
    rows: &'r Rows<'p>,
    agenda: Agenda<'r, 'p>,
    flow: Box<dyn Flow<'p> + 'r>,
    clock: TimeVar<'p>,
    length: Settled<'p, f64>,
}

impl<'r, 'p> Timeline<'r, 'p> {
    pub fn new(replica: &'r Replica<'p>, rows: &'r Rows<'p>, axis: &TimeAxis) -> Result<Self, ModelError> {
        let start = replica.builder.constant(0.0);
        let length = replica.at(start).value(axis.length);
        let is_valid = length.number().is_finite() & length.number().ge(0.0);
        replica.fail(length.trouble.or(replica.faults.raise(!is_valid, Cause::End, axis.span)), start);
        let (clock, length) = (TimeVar::new(replica.builder, "time"), Settled::new("end", length.number()));
        let flow = method::flow(replica, axis, clock, length)?;
        Ok(Self { replica, rows, agenda: Agenda::new(replica), flow, clock, length })
    }

    pub fn prepare(&self) {
        self.clock.set(Time::constant(self.replica.builder, 0.0));
        self.flow.prepare();
        if self.only_flows() {
            self.end_if(self.has_reached(self.end()));
        }
    }

    pub fn now(&self) -> Time<'p> {
        self.clock.get()
    }

    pub fn stiffness(&self) -> Option<Var<'p, bool>> {
        self.flow.stiffness()
    }

    fn end(&self) -> Time<'p> {
        Time::of(self.length.get())
    }

    fn has_reached(&self, time: Time<'p>) -> Bool<'p> {
        self.now().has_reached(time, self.replica.origin())
    }

    /// With no handler to run and no row to record, every pass has time to cover.
    fn only_flows(&self) -> bool {
        self.agenda.is_empty() && self.rows.count() == 0
    }

    pub fn pass(&self) {
        let (replica, builder) = (self.replica, self.replica.builder);
        let (row, interpolates) = (self.rows.next(), self.flow.interpolates());
        let event = self.agenda.next().earliest(self.end());
        let stop = if interpolates { event } else { event.earliest(row) };
        builder
            .when(!(self.has_reached(event) | self.has_reached(row)) | self.only_flows(), || self.flow.advance(stop));

        // The rows that a step has passed come before the handlers at its end.
        let is_past =
            if interpolates { !row.has_reached(self.now(), replica.origin()) } else { builder.constant(false) };
        builder.when(!is_past & self.has_reached(self.agenda.next()), || {
            self.agenda.run_one(self.now());
            self.flow.disturb();
        });

        let is_settled = !self.has_reached(self.agenda.next());
        let has_ended = is_settled & self.has_reached(self.end());
        builder.when(self.rows.remain() & (is_past | has_ended | is_settled & self.has_reached(row)), || {
            let point = replica.at(is_past.select(row.high, self.now().high));
            let between = self.flow.interpolate(row).into_iter().zip(replica.continuous_values());
            let continuous: Vec<_> = between.map(|(then, now)| is_past.select(then, now)).collect();
            self.rows.record(replica, if interpolates { point.with_continuous(&continuous) } else { point });
        });
        self.end_if(has_ended & !self.rows.remain());
    }

    fn end_if(&self, condition: Bool<'p>) {
        self.replica.status.set_if(condition & self.replica.is_running(), status::DONE);
    }
}
