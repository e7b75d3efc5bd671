//! Which handler is next. At one time they run in the order of the file.

use super::Lookout;
use super::appointments::Appointments;
use super::rates::Rates;
use crate::ir::{Bool, Real};
use crate::lang::model::{Handler, Trigger};
use crate::lower::clock::Time;
use crate::lower::replica::Replica;

enum Source<'p> {
    Appointments(Appointments<'p>),
    Calendar {
        calendar: usize,
        fields: &'p [usize],
    },
    /// Counting the model's rates, or its conditions, in order.
    Rate(u32),
    Condition(usize),
}

pub struct Agenda<'r, 'p> {
    replica: &'r Replica<'p>,
    lookout: &'r Lookout<'r, 'p>,
    rates: Option<Rates<'r, 'p>>,
    entries: Vec<(&'p Handler, Source<'p>)>,
}

impl<'r, 'p> Agenda<'r, 'p> {
    pub fn new(lookout: &'r Lookout<'r, 'p>) -> Self {
        let replica = lookout.replica;
        let (mut rates, mut conditions) = (0.., 0..);
        let mut source = |trigger: &'p Trigger| {
            Some(match *trigger {
                Trigger::Start | Trigger::Step => return None,
                Trigger::At(ref times) => Source::Appointments(Appointments::at(replica, times)),
                Trigger::Every { period, from, to } => {
                    Source::Appointments(Appointments::every(replica, period, from, to))
                }
                Trigger::Event { calendar, ref fields } => Source::Calendar { calendar, fields },
                Trigger::Rate(_) => Source::Rate(rates.next()?),
                Trigger::When(_) | Trigger::Whenever(_) => Source::Condition(conditions.next()?),
            })
        };
        let entries =
            replica.model.handlers.iter().filter_map(|handler| Some((handler, source(&handler.trigger)?))).collect();
        Self { replica, lookout, rates: Rates::new(replica), entries }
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

    fn time_of(&self, source: &Source<'p>) -> Time<'p> {
        match (source, &self.rates) {
            (Source::Appointments(appointments), _) => appointments.next(),
            (Source::Calendar { calendar, .. }, _) => self.replica.store(*calendar).next(),
            (Source::Rate(_), Some(rates)) => rates.next(),
            _ => Time::never(self.replica.builder),
        }
    }

    /// The first time at which something is to happen, conditions aside.
    pub fn next(&self) -> Time<'p> {
        let sources =
            self.entries.iter().map(|(_, source)| source).filter(|source| !matches!(source, Source::Rate(1..)));
        sources.map(|source| self.time_of(source)).fold(Time::never(self.replica.builder), Time::earliest)
    }

    /// Runs the first handler that is due at `moment`, of which there must be one. Under a fixed clock
    /// the moment may lie before now, and conditions come due only now.
    pub fn run_one(&self, moment: Time<'p>, is_now: Bool<'p>, distance: Real<'p>) {
        let (replica, builder) = (self.replica, self.replica.builder);
        let has_come = |source| moment.has_reached(self.time_of(source), replica.origin());
        // With one source of times, being here shows that its time has come.
        let is_alone = self.entries.iter().filter(|(_, source)| !matches!(source, Source::Rate(1..))).count() == 1;
        let is_due = |source| match (source, &self.rates) {
            (&Source::Condition(index), _) => is_now & self.lookout.is_due(index),
            (&Source::Rate(index), Some(rates)) => (has_come(source) | is_alone) & rates.has_chosen(index),
            _ => has_come(source) | is_alone,
        };
        let due: Vec<Bool> = self.entries.iter().map(|(_, source)| is_due(source)).collect();
        let (mut is_first, mut has_fired) = (builder.constant(true), builder.constant(false));
        let run_first = || {
            for ((handler, source), &due) in self.entries.iter().zip(&due) {
                builder.when(is_first & due, || {
                    self.consume(source);
                    replica.handle(handler, distance);
                });
                if let Source::Rate(_) = source {
                    has_fired = has_fired | is_first & due;
                }
                is_first = is_first & !due;
            }
        };
        self.lookout.around_handler(distance, || replica.logged(distance, false, run_first));
        if let Some(rates) = &self.rates {
            builder
                .when((has_fired | is_alone | rates.vary()) & !replica.has_stopped(), || rates.draw(moment, distance));
        }
    }

    /// `step` handlers may have changed the rates. A firing that has come due stands.
    pub fn refresh_rates(&self, now: Time<'p>) {
        if let Some(rates) = self.rates.as_ref().filter(|rates| rates.vary()) {
            let stands = now.has_reached(rates.next(), self.replica.origin()) | self.replica.has_stopped();
            self.replica.builder.when(!stands, || rates.draw(now, now.high));
        }
    }

    fn consume(&self, source: &Source<'p>) {
        match *source {
            Source::Appointments(ref appointments) => appointments.advance(),
            Source::Calendar { calendar, fields } => {
                self.replica.set_locals(fields, &self.replica.store(calendar).take())
            }
            Source::Condition(index) => self.lookout.dismiss(index),
            Source::Rate(_) => {}
        }
    }
}
