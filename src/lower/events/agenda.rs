//! Which handler is next. At one time they run in the order of the file.

use std::ops::Range;

use super::Detector;
use super::appointments::Appointments;
use super::rates::Rates;
use crate::ir::{Bool, Real};
use crate::lang::model::{Handler, Trigger};
use crate::lang::source::Span;
use crate::lower::containers::Booking;
use crate::lower::expr::Scope;
use crate::lower::settings::Gauge;
use crate::lower::system::System;
use crate::lower::time::{Time, TimeVar};

enum Source<'p> {
    Appointments(Box<Appointments<'p>>),
    Calendar {
        calendar: usize,
        fields: &'p [usize],
    },
    /// Counting the model's rates, or its conditions, in order.
    Rate(u32),
    Condition(usize),
    Leap(TimeVar<'p>),
}

pub struct Agenda<'p> {
    scope: &'p Scope<'p>,
    detector: &'p Detector<'p>,
    rates: Option<Rates<'p>>,
    entries: Vec<(&'p Handler, Source<'p>)>,
}

impl<'p> Agenda<'p> {
    pub fn new(system: &'p System<'p>, detector: &'p Detector<'p>, next_leap: Option<TimeVar<'p>>) -> Self {
        let scope = system.scope;
        let (mut rates, mut conditions) = (0.., 0..);
        let mut source = |handler: &'p Handler| {
            Some(match handler.trigger {
                Trigger::Start | Trigger::Step | Trigger::End => return None,
                Trigger::At(ref times) => Source::Appointments(Appointments::at(scope, times).into()),
                Trigger::Rows(ref rows) => Source::Appointments(Appointments::rows(scope, rows).into()),
                Trigger::Every { period, from, to } => {
                    Source::Appointments(Appointments::every(scope, period, from, to).into())
                }
                Trigger::Event { calendar, ref fields } => Source::Calendar { calendar, fields },
                Trigger::Leap => Source::Leap(next_leap?),
                Trigger::Rate(_) => Source::Rate(rates.next()?),
                Trigger::When(_) | Trigger::Whenever(_) => Source::Condition(conditions.next()?),
            })
        };
        let entries = scope.model.handlers.iter().filter_map(|handler| Some((handler, source(handler)?))).collect();
        Self { scope, detector, rates: Rates::new(system), entries }
    }

    /// Runs once, after the `start` handlers.
    pub fn prepare(&self, now: Time<'p>) {
        if let Some(rates) = &self.rates {
            rates.draw(now, now.high);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn ends_in_condition(&self) -> bool {
        matches!(self.entries.last(), Some((_, Source::Condition(_))))
    }

    pub fn gauges(&self) -> impl Iterator<Item = (Gauge, Real<'p>)> {
        self.entries.iter().filter_map(|(handler, source)| {
            let Source::Appointments(appointments) = source else { return None };
            Some((Gauge::TooEarly(handler.span), appointments.was_too_early?.get().select(1.0, 0.0)))
        })
    }

    fn time_of(&self, source: &Source<'p>) -> Time<'p> {
        match (source, &self.rates) {
            (Source::Appointments(appointments), _) => appointments.next(),
            (Source::Calendar { calendar, .. }, _) => self.scope.containers[*calendar].next(),
            (Source::Rate(_), Some(rates)) => rates.next(),
            (Source::Leap(next), _) => next.get(),
            _ => Time::never(self.scope.builder),
        }
    }

    /// The first time at which something is to happen, conditions aside.
    pub fn next(&self) -> Time<'p> {
        self.earliest(|source| !matches!(source, Source::Rate(1..)))
    }

    /// The first that is not drawn or planned anew after each event.
    pub fn next_appointed(&self) -> Time<'p> {
        self.earliest(|source| matches!(source, Source::Appointments(_) | Source::Calendar { .. }))
    }

    fn earliest(&self, counts: impl Fn(&Source) -> bool) -> Time<'p> {
        let sources = self.entries.iter().map(|(_, source)| source).filter(|source| counts(source));
        sources.map(|source| self.time_of(source)).fold(Time::never(self.scope.builder), Time::earliest)
    }

    /// One for each line, since a loop makes many handlers of one.
    pub fn warnings(&self) -> Vec<(String, Span)> {
        let mut warnings: Vec<(String, Span)> = Vec::new();
        for (handler, source) in &self.entries {
            if let Source::Appointments(appointments) = source
                && warnings.iter().all(|(_, known)| *known != handler.span)
            {
                warnings.extend(appointments.warning.clone().map(|warning| (warning, handler.span)));
            }
        }
        warnings
    }

    /// Takes an entry that is due off the agenda, and returns its handler.
    pub fn take(&self, entry: usize) -> &'p Handler {
        let (scope, (handler, source)) = (self.scope, &self.entries[entry]);
        match *source {
            Source::Appointments(ref appointments) => {
                if let Trigger::Rows(rows) = &handler.trigger {
                    scope.set_locals(&[rows.position], &[appointments.position().to_real()]);
                }
                appointments.advance();
            }
            Source::Calendar { calendar, fields } => {
                let (Booking { time, residue }, record) = scope.containers[calendar].take_event();
                // Delays count from the event's own time, but under a fixed clock from the edge.
                if !self.detector.is_on_edges {
                    scope.clock.residue.set(residue + time.since(scope.clock.now()).opaque());
                }
                scope.set_locals(fields, &record);
            }
            Source::Condition(index) => self.detector.dismiss(index),
            Source::Rate(_) | Source::Leap(_) => {}
        }
        handler
    }

    /// A handler has run at `moment`, which was that of a rate or of something else.
    pub fn redraw_rates(&self, was_rate: Bool<'p>, moment: Time<'p>, elapsed: Real<'p>) {
        if let Some(rates) = &self.rates {
            let is_stale = (was_rate | rates.vary()) & !self.scope.status.has_stopped();
            self.scope.builder.when(is_stale, || rates.draw(moment, elapsed));
        }
    }

    /// For each of these entries, whether it is the first that is due at `moment`; and whether that one is a rate. One must be
    /// due. Under a fixed clock the moment may lie before now, and conditions come due only now.
    pub fn first_due(&self, among: Range<usize>, moment: Time<'p>, is_now: Bool<'p>) -> (Vec<Bool<'p>>, Bool<'p>) {
        let (always, entries) = (self.scope.builder.constant(true), &self.entries[among]);
        let is_rate = |(_, source): &(_, Source)| matches!(source, Source::Rate(_));
        // The last source needs no test: it is due if no other is. All the rates are one source.
        let last = entries.len() - entries.iter().rev().take_while(|entry| is_rate(entry)).count().max(1);
        // Rates exclude one another already.
        let (mut no_rate, mut no_other, mut is_first) = (always, always, Vec::new());
        for (place, (_, source)) in entries.iter().enumerate() {
            let has_come = match *source {
                Source::Condition(index) => is_now & self.detector.is_due(index),
                _ => moment.has_reached(self.time_of(source), self.scope.model.origin()),
            } | (place >= last);
            if let (&Source::Rate(index), Some(rates)) = (source, &self.rates) {
                let fires = no_other & has_come & rates.has_chosen(index);
                is_first.push(fires);
                no_rate = no_rate & !fires;
            } else {
                is_first.push(no_rate & no_other & has_come);
                no_other = no_other & !has_come;
            }
        }
        let others = entries.iter().zip(&is_first).filter(|(entry, _)| !is_rate(entry));
        let is_rate = others.fold(always, |is_rate, (_, &is_first)| is_rate & !is_first);
        (is_first, is_rate)
    }

    /// `step` handlers may have changed the rates. A firing that has come due stands.
    pub fn refresh_rates(&self, now: Time<'p>) {
        if let Some(rates) = self.rates.as_ref().filter(|rates| rates.vary()) {
            let stands = now.has_reached(rates.next(), self.scope.model.origin()) | self.scope.status.has_stopped();
            self.scope.builder.when(!stands, || rates.draw(now, now.high));
        }
    }
}
