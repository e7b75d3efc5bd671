//! The handlers that run at times of their own, and which of them is next.

use super::{Time, TimeVar, Timetable};
use crate::ir::{Bool, Int, List, Var};
use crate::lang::model::{ExprId, Handler, Trigger};
use crate::lower::fault::{Cause, Trouble};
use crate::lower::replica::Replica;

pub struct Agenda<'r, 'p> {
    replica: &'r Replica<'p>,
    /// In the order of the file.
    entries: Vec<(&'p Handler, Appointments<'p>)>,
}

impl<'r, 'p> Agenda<'r, 'p> {
    pub fn new(replica: &'r Replica<'p>) -> Self {
        let entries = replica.model.handlers.iter().filter_map(|handler| match &handler.trigger {
            Trigger::At(times) => Some((handler, Appointments::new(replica, times))),
            Trigger::Start | Trigger::Step => None,
        });
        Self { replica, entries: entries.collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn next(&self) -> Time<'p> {
        self.entries.iter().map(|(_, times)| times.next.get()).fold(Time::never(self.replica.builder), Time::earliest)
    }

    /// Runs the first handler that is due.
    pub fn run_one(&self, now: Time<'p>) {
        let replica = self.replica;
        let due: Vec<Bool> =
            self.entries.iter().map(|(_, times)| now.has_reached(times.next.get(), replica.origin())).collect();
        let mut is_first = replica.builder.constant(true);
        for ((handler, times), due) in self.entries.iter().zip(due) {
            replica.builder.when(is_first & due, || {
                times.advance();
                replica.run_handler(handler, now.high);
            });
            is_first = is_first & !due;
        }
    }
}

/// The times of an `at`, in order, from the start on.
struct Appointments<'p> {
    times: Times<'p>,
    cursor: Var<'p, u32>,
    next: TimeVar<'p>,
}

enum Times<'p> {
    Constant(Timetable<'p>),
    /// Each replica's own, followed by never.
    Drawn([List<'p, f64>; 2]),
}

impl<'p> Appointments<'p> {
    fn new(replica: &Replica<'p>, times: &[ExprId]) -> Self {
        let builder = replica.builder;
        let start = Time::constant(builder, 0.0);
        let mut point = replica.at(start.high);
        let mut trouble = Trouble::NONE;
        let mut time_of = |&id| {
            let value = point.value(id);
            let distance = replica.direction() * value.beyond(replica.origin());
            let is_nan = replica.faults.raise(distance.is_nan(), Cause::Time, replica.model[id].span);
            trouble = trouble.or(value.trouble).or(is_nan);
            let time = Time::of(distance);
            Time::choose(time.has_reached(start, replica.origin()), time, Time::never(builder))
        };
        let times: Vec<Time> = times.iter().map(&mut time_of).collect();
        replica.fail(trouble, start.high);
        let times = match times.iter().map(|time| time.known()).collect::<Option<Vec<f64>>>() {
            Some(mut distances) => {
                distances.sort_by(f64::total_cmp);
                Times::Constant(Timetable::new(builder, &distances))
            }
            None => Times::Drawn(sorted(&times)),
        };
        let appointments = Self { times, cursor: builder.state("at_cursor"), next: TimeVar::new(builder, "at") };
        appointments.go_to(builder.constant(0));
        appointments
    }

    fn advance(&self) {
        self.go_to(self.cursor.get() + 1);
    }

    fn go_to(&self, index: Int<'p>) {
        self.cursor.set(index);
        self.next.set(match &self.times {
            Times::Constant(timetable) => timetable.get(index),
            Times::Drawn([high, low]) => Time { high: high.get(index), low: low.get(index) },
        });
    }
}

/// Stores each time at its rank.
fn sorted<'p>(times: &[Time<'p>]) -> [List<'p, f64>; 2] {
    let (builder, count) = (times[0].high.builder(), times.len() as u32);
    let lists = ["at_times", "at_times_low"].map(|name| builder.list(name, count + 1));
    let store = |index: Int<'p>, time: Time<'p>| {
        lists[0].set(index, time.high);
        lists[1].set(index, time.low);
    };
    for (i, &time) in times.iter().enumerate() {
        let precedes =
            |(j, other): (usize, &Time<'p>)| if j < i { other.high.le(time.high) } else { other.high.lt(time.high) };
        store(
            times
                .iter()
                .enumerate()
                .map(precedes)
                .fold(builder.constant(0), |rank, earlier| rank + earlier.select(1, 0)),
            time,
        );
    }
    store(builder.constant(count), Time::never(builder));
    lists
}
