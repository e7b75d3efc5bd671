//! Recording outputs and traces.

use std::sync::Arc;

use super::clock::{Time, Timetable, same_time};
use super::expr::{Evaluator, Uses, reachable};
use super::fault::{Cause, Trouble};
use super::replica::Replica;
use crate::ir::{Bool, Real, Shared, Var};
use crate::lang::model::{Expr, Observable};

/// The value, or NaN where it does not count.
fn observe<'p>(
    replica: &Replica<'p>,
    point: &mut Evaluator<'_, 'p>,
    observable: &Observable,
    wanted: Bool<'p>,
) -> (Real<'p>, Trouble<'p>) {
    let model = replica.model;
    let (passes, filter_trouble) = point.passes(observable.filter);
    let value = point.value(observable.value);
    // An average or an extreme `where` something holds has no value until it has held.
    let no_aggregate = |id| !replica.analysis.uses(id).any(Uses::AGGREGATE);
    let mut defined = replica.builder.constant(true);
    for id in reachable(model, [observable.value], no_aggregate) {
        if let Expr::Aggregate(index) = model[id].expr {
            defined = defined & replica.gatherers[index].is_defined(replica, point);
        }
    }
    let is_finite = value.number().is_finite();
    let counts = wanted & passes & (defined | is_finite & !observable.is_condition);
    let not_finite = replica.faults.raise(!is_finite, Cause::NotFinite(observable.name.clone()), observable.span);
    let trouble = filter_trouble.only_if(wanted).or(value.trouble.or(not_finite).only_if(counts));
    (counts.select(value.number(), f64::NAN), trouble)
}

pub fn write_outputs<'p>(replica: &Replica<'p>, distance: Real<'p>) {
    let mut point = replica.at(distance);
    let always = replica.builder.constant(true);
    let observed = replica.model.outputs.iter().map(|output| observe(replica, &mut point, output, always));
    let (values, troubles): (Vec<_>, Vec<_>) = observed.unzip();
    replica.fail(troubles.into_iter().collect(), distance);
    let is_sound = replica.is_sound();
    for (value, index) in values.into_iter().zip(0..) {
        replica.builder.output(index, is_sound.select(value, f64::NAN));
    }
}

/// The times of all the traces together: one row each.
pub struct Rows<'p> {
    /// How many have been recorded.
    pub row: Var<'p, u32>,
    pub distances: Vec<f64>,
    /// For each trace, the row of each of its times.
    pub of_traces: Vec<Vec<u32>>,
    timetable: Timetable<'p>,
    /// For each trace that skips some rows, 1 in the rows that it has.
    wanted: Vec<Option<Shared<'p, u32>>>,
}

impl<'p> Rows<'p> {
    pub fn new(replica: &Replica<'p>) -> Self {
        let (builder, traces) = (replica.builder, &replica.model.traces);
        let mut schedules: Vec<_> = traces.iter().map(|trace| &trace.times).collect();
        schedules.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let mut distances: Vec<f64> = schedules.into_iter().flat_map(|times| times.iter().copied()).collect();
        distances.sort_by(f64::total_cmp);
        distances.dedup_by(|later, earlier| same_time(*earlier, *later, replica.origin()));

        let row_of = |time: &f64| distances.partition_point(|distance| distance <= time) as u32 - 1;
        let of_traces: Vec<Vec<u32>> = traces.iter().map(|trace| trace.times.iter().map(row_of).collect()).collect();
        let flags = |rows: &Vec<u32>| {
            let has = |row| u32::from(rows.binary_search(&row).is_ok());
            (rows.len() < distances.len()).then(|| builder.ints((0..distances.len() as u32).map(has).collect()))
        };
        let wanted = of_traces.iter().map(flags).collect();
        Self { row: builder.state("row"), timetable: Timetable::new(builder, &distances), distances, of_traces, wanted }
    }

    pub fn count(&self) -> u32 {
        self.distances.len() as u32
    }

    pub fn remain(&self) -> Bool<'p> {
        if self.distances.is_empty() {
            self.timetable.builder().constant(false)
        } else {
            self.row.get().lt(self.count())
        }
    }

    /// The time of the next row, or never.
    pub fn next(&self) -> Time<'p> {
        self.timetable.get(self.row.get())
    }

    /// Records the next row.
    pub fn record(&self, replica: &Replica<'p>, mut point: Evaluator<'_, 'p>) {
        let (builder, row) = (replica.builder, self.row.get());
        let observed = replica.model.traces.iter().zip(&self.wanted).map(|(trace, wanted)| {
            let wanted = wanted.map_or(builder.constant(true), |flags| flags.get(row).ne(0));
            observe(replica, &mut point, &trace.observable, wanted)
        });
        let (values, troubles): (Vec<_>, Vec<_>) = observed.unzip();
        replica.fail(troubles.into_iter().collect(), point.distance());
        builder.when(replica.is_sound(), || {
            for (value, series) in values.into_iter().zip(0..).filter(|_| replica.journal.is_none()) {
                builder.record(series, value);
            }
            self.row.set(row + 1);
        });
    }
}
