//! The times of `at` and `every`.

use crate::ir::{Int, List, Var};
use crate::lang::model::ExprId;
use crate::lower::clock::{Time, TimeVar, Timetable};
use crate::lower::fault::Cause;
use crate::lower::replica::{Replica, Settled};

/// A rising sequence of times, from the start on.
pub struct Appointments<'p> {
    times: Times<'p>,
    cursor: Var<'p, u32>,
    next: TimeVar<'p>,
}

enum Times<'p> {
    Constant(Timetable<'p>),
    /// Each replica's own, followed by never.
    Drawn([List<'p, f64>; 2]),
    Periodic {
        from: Settled<'p, f64>,
        period: Settled<'p, f64>,
        to: Option<Settled<'p, f64>>,
        slack: f64,
    },
}

impl<'p> Appointments<'p> {
    pub fn at(replica: &Replica<'p>, times: &[ExprId]) -> Self {
        let (builder, start) = (replica.builder, Time::constant(replica.builder, 0.0));
        let unless_past =
            |time: Time<'p>| Time::choose(time.has_reached(start, replica.origin()), time, Time::never(builder));
        let times: Vec<Time> = times.iter().map(|&id| unless_past(Time::of(replica.distance_to(id).get()))).collect();
        let times = match times.iter().map(|time| time.known()).collect::<Option<Vec<f64>>>() {
            Some(mut distances) => {
                distances.sort_by(f64::total_cmp);
                Times::Constant(Timetable::new(builder, &distances))
            }
            None => Times::Drawn(sorted(&times)),
        };
        Self::new(times, builder.constant(0))
    }

    pub fn every(replica: &Replica<'p>, period: ExprId, from: ExprId, to: Option<ExprId>) -> Self {
        let (builder, start) = (replica.builder, replica.builder.constant(0.0));
        let value = replica.at(start).value(period);
        let is_valid = value.number().is_finite() & value.number().gt(0.0);
        replica
            .fail(value.trouble.or(replica.faults.raise(!is_valid, Cause::Period, replica.model[period].span)), start);
        let (period, from) = (value.number(), replica.distance_to(from).get());
        // Times before the start are skipped, but not one that rounding has put there.
        let rounding = |known: bool| if known { 1e-12 } else { 4.0 * builder.precision().epsilon() };
        let slack = rounding(from.known().and(period.known()).is_some());
        let skipped = ((slack - 1.0) * (from / period)).ceil().max(0.0);
        let from = Settled::new("every_from", skipped.gt(0.0).select((from + skipped * period).max(0.0), from));
        let to = to.map(|to| replica.distance_to(to));
        let slack = slack.max(rounding(to.is_none_or(|to| to.get().known().is_some())));
        Self::new(Times::Periodic { from, period: Settled::new("period", period), to, slack }, builder.constant(0))
    }

    fn new(times: Times<'p>, first: Int<'p>) -> Self {
        let builder = first.builder();
        let appointments =
            Self { times, cursor: builder.state("appointment"), next: TimeVar::new(builder, "appointed") };
        appointments.go_to(first);
        appointments
    }

    pub fn next(&self) -> Time<'p> {
        self.next.get()
    }

    pub fn advance(&self) {
        self.go_to(self.cursor.get() + 1);
    }

    fn go_to(&self, index: Int<'p>) {
        self.cursor.set(index);
        self.next.set(match self.times {
            Times::Constant(ref timetable) => timetable.get(index),
            Times::Drawn([high, low]) => Time { high: high.get(index), low: low.get(index) },
            Times::Periodic { from, period, to, slack } => {
                let time = Time::of(from.get()).plus(Time::of(period.get()).times(index));
                let is_late = |to: Settled<'p, f64>| time.since(Time::of(to.get())).gt(slack * time.high);
                to.map_or(time, |to| Time::choose(is_late(to), Time::never(index.builder()), time))
            }
        });
    }
}

impl<'p> Replica<'p> {
    /// How far from the start a value on the time axis lies. Belongs in `init`.
    fn distance_to(&self, id: ExprId) -> Settled<'p, f64> {
        let start = self.builder.constant(0.0);
        let value = self.at(start).value(id);
        let distance = self.direction() * value.beyond(self.origin());
        self.fail(value.trouble.or(self.faults.raise(distance.is_nan(), Cause::Time, self.model[id].span)), start);
        Settled::new("appointed_time", distance)
    }
}

/// Stores each time at its rank.
fn sorted<'p>(times: &[Time<'p>]) -> [List<'p, f64>; 2] {
    let (builder, count) = (times[0].high.builder(), times.len() as u32);
    let lists = ["at_times", "at_times_low"].map(|name| builder.list(name, count + 1));
    let given = builder.list("given_times", count);
    times.iter().zip(0..).for_each(|(time, place)| given.set(place, time.high));
    let store = |place: Int<'p>, time: Time<'p>| {
        lists[0].set(place, time.high);
        lists[1].set(place, time.low);
    };
    for (&time, own) in times.iter().zip(0..) {
        let (rank, other) = (builder.local("rank", 0), builder.local("other", 0));
        builder.repeat(count, count, || {
            let theirs = given.get(other.get());
            rank.set_if(theirs.lt(time.high) | theirs.eq(time.high) & other.get().lt(own), rank.get() + 1);
            other.set(other.get() + 1);
        });
        store(rank.get(), time);
    }
    store(builder.constant(count), Time::never(builder));
    lists
}
