//! The times of `at` and `every`.

use crate::ir::{Int, List, Var};
use crate::lang::model::{Expr, ExprId};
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
        from: SettledTime<'p>,
        period: SettledTime<'p>,
        to: Option<SettledTime<'p>>,
        slack: f64,
    },
}

#[derive(Clone, Copy)]
struct SettledTime<'p>([Settled<'p, f64>; 2]);

impl<'p> SettledTime<'p> {
    fn new(name: &str, time: Time<'p>) -> Self {
        Self([Settled::new(name, time.high), Settled::new(&format!("{name}_low"), time.low)])
    }

    fn get(self) -> Time<'p> {
        Time { high: self.0[0].get(), low: self.0[1].get() }
    }
}

impl<'p> Appointments<'p> {
    pub fn at(replica: &Replica<'p>, times: &[ExprId]) -> Self {
        let (builder, start) = (replica.builder, Time::constant(replica.builder, 0.0));
        let unless_past =
            |time: Time<'p>| Time::choose(time.has_reached(start, replica.origin()), time, Time::never(builder));
        let times: Vec<Time> = times.iter().map(|&id| unless_past(replica.distance_to(id))).collect();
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
        let is_exact = |&id: &ExprId| matches!(replica.model[id].expr, Expr::Number(_) | Expr::Varied(_));
        let rounding = 4.0 * builder.precision().epsilon();
        let slack = if [period, from].iter().chain(&to).all(is_exact) { 1e-12 } else { rounding };
        let (period, from) = (replica.at(start).span_of_time(period), replica.distance_to(from));
        let from = SettledTime::new("every_from", first_in_run(from, period, rounding));
        let to = to.map(|to| SettledTime::new("every_to", replica.distance_to(to)));
        Self::new(Times::Periodic { from, period: SettledTime::new("period", period), to, slack }, builder.constant(0))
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
                let time = from.get().plus(period.get().times(index));
                let is_late = |to: SettledTime<'p>| time.since(to.get()).gt(slack * time.high);
                to.map_or(time, |to| Time::choose(is_late(to), Time::never(index.builder()), time))
            }
        });
    }
}

impl<'p> Replica<'p> {
    /// How far from the start a value on the time axis lies. Belongs in `init`.
    fn distance_to(&self, id: ExprId) -> Time<'p> {
        let start = self.builder.constant(0.0);
        let mut point = self.at(start);
        let value = point.value(id);
        let is_nan = value.number().is_nan();
        self.fail(value.trouble.or(self.faults.raise(is_nan, Cause::Time, self.model[id].span)), start);
        point.distance_to(id)
    }
}

/// Skips the periodic times before the start, but not one that `rounding` has put there.
fn first_in_run<'p>(from: Time<'p>, period: Time<'p>, rounding: f64) -> Time<'p> {
    let builder = from.high.builder();
    if let Some((from, period)) = from.known().zip(period.known()) {
        let skipped = ((1e-12 - 1.0) * (from / period)).ceil();
        return Time::constant(builder, if skipped > 0.0 { (from + skipped * period).max(0.0) } else { from });
    }
    if from.high.ge(0.0).known() == Some(true) {
        return from;
    }
    let skipped = ((rounding - 1.0) * (from.high / period.high)).ceil().max(0.0).min(2e9);
    let first = from.plus(period.times(skipped.to_int()));
    Time::choose(from.high.ge(0.0), from, Time::choose(first.high.gt(0.0), first, Time::constant(builder, 0.0)))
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
