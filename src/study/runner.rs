//! Runs replicas on one target, and tries again those whose failure has a remedy.

use std::collections::BTreeSet;
use std::ops::Range;

use indexmap::IndexSet;

use super::results::{Backend, Draw};
use super::{Error, Study};
use crate::backend::gpu::Gpu;
use crate::backend::{Failure, Job, Monitor, Outcome, Replicas, Sample, cpu};
use crate::ir::{Precision, Program, status};
use crate::lower::{Cause, Fault, Lowered};
use crate::stats::{CHUNK, Layout, Shape};

/// Where and how replicas run.
#[derive(Clone)]
pub(super) struct Target {
    pub gpu: Option<Gpu>,
    pub draw: Draw,
    pub precision: Precision,
}

impl Target {
    pub const REFERENCE: Self = Self::cpu(Precision::F64);

    pub const fn cpu(precision: Precision) -> Self {
        Self { gpu: None, draw: Draw::Host, precision }
    }

    pub fn is_reference(&self) -> bool {
        self.gpu.is_none() && self.precision == Precision::F64
    }

    pub fn backend(&self) -> Backend {
        if self.gpu.is_some() { Backend::Gpu } else { Backend::Cpu }
    }

    pub fn device(&self) -> String {
        self.gpu.as_ref().map_or_else(cpu::description, |gpu| gpu.info().name.clone())
    }

    /// How many replicas one job takes: enough to keep the machine busy, and no more, as a retry repeats the job.
    fn segment(&self) -> u64 {
        CHUNK * if self.gpu.is_some() { 1024 } else { 64 }
    }
}

/// The forms that one model's program takes. [`Settings`](crate::lower::Settings) explains each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Variant {
    pub refined: bool,
    pub careful: bool,
    pub stiff: bool,
}

impl Variant {
    /// The form in which replicas that failed for this cause may succeed.
    fn remedy(self, cause: &Cause) -> Option<Self> {
        match cause {
            Cause::Stiff if !self.stiff => Some(Self { stiff: true, ..self }),
            _ => None,
        }
    }
}

/// The outcome of jobs whose programs may number their faults differently.
pub(super) struct Totals {
    /// Its failures are keyed by their place in `faults`.
    pub outcome: Outcome,
    faults: IndexSet<Fault>,
    /// The last form that any replica needed.
    pub variant: Variant,
}

impl Totals {
    pub fn empty(layout: &Layout, variant: Variant) -> Self {
        Self { outcome: Outcome::empty(layout), faults: IndexSet::new(), variant }
    }

    pub fn failures(&self) -> impl Iterator<Item = (&Fault, &Failure)> {
        self.outcome.failures.iter().map(|(&place, failure)| (&self.faults[place as usize], failure))
    }

    fn add(&mut self, mut outcome: Outcome, lowered: &Lowered) {
        let by_status = std::mem::take(&mut outcome.failures);
        for (status, failure) in by_status {
            let (place, _) = self.faults.insert_full(fault(lowered, status).clone());
            // Nothing is tried again from here on, and the set would grow with the run.
            outcome.failures.insert(place as u32, Failure { chunks: BTreeSet::new(), ..failure });
        }
        self.outcome.merge(outcome);
    }
}

fn fault(lowered: &Lowered, status: u32) -> &Fault {
    &lowered.faults[(status - status::FIRST_FAILURE) as usize]
}

pub(super) fn has_failed(sample: &Sample) -> bool {
    sample.status >= status::FIRST_FAILURE
}

pub(super) fn shape(program: &Program) -> Shape {
    Shape { outputs: program.outputs as usize, series: program.series as usize, rows: program.rows as usize }
}

/// What is to be run, and what is to be kept of it.
pub(super) struct Order<'a> {
    pub target: &'a Target,
    pub replicas: Replicas,
    pub layout: &'a Layout,
    /// So many of the first replicas come back whole.
    pub samples: u64,
}

impl Study<'_> {
    /// Describes an unbroken range from the first replica on: all of them, unless interrupted or the device fails.
    pub(super) fn execute(self, order: &Order, variant: Variant) -> Result<Totals, Error> {
        let mut totals = Totals::empty(order.layout, variant);
        let all = order.replicas.len();
        let mut start = 0;
        while start < all && totals.outcome.replicas == start && totals.outcome.fault.is_none() {
            let end = all.min(start + order.target.segment());
            self.attempt(order, start..end, variant, &mut totals)?;
            start = end;
        }
        if totals.outcome.fault.is_some() {
            self.engine.forget_devices();
        }
        Ok(totals)
    }

    /// Runs a few replicas to their end, and keeps all that they record.
    pub(super) fn sample(self, target: &Target, variant: Variant, replicas: Replicas) -> Result<Totals, Error> {
        let layout = Layout::plain(shape(&self.lowered(target.precision, variant)?.program));
        let samples = replicas.len();
        let totals = self.silent().execute(&Order { target, replicas, layout: &layout, samples }, variant)?;
        match totals.outcome.fault {
            Some(fault) => Err(fault.into()),
            None if totals.outcome.replicas < samples => Err(Error::Interrupted(None)),
            None => Ok(totals),
        }
    }

    /// A replica that is to be tried again has already left traces in the accumulators. So the whole attempt is
    /// dropped, and made again in pieces: the chunks that hold such replicas with the remedy, and the rest as before.
    fn attempt(self, order: &Order, places: Range<u64>, variant: Variant, totals: &mut Totals) -> Result<(), Error> {
        let lowered = self.lowered(order.target.precision, variant)?;
        let progress = |done: f64| self.monitor.report(places.start as f64 + done);
        let job = Job {
            replicas: order.replicas.slice(places.clone()),
            layout: order.layout,
            samples: order.samples.clamp(places.start, places.end) - places.start,
            pause_after: None,
            monitor: Monitor { progress: Some(&progress), ..self.monitor },
        };
        let outcome = self.kernel(order.target, variant)?.run(&job);

        let (mut remedied, mut chunks) = (variant, BTreeSet::new());
        for (&status, failure) in &outcome.failures {
            let cause = &fault(&lowered, status).cause;
            if variant.remedy(cause).is_some() {
                remedied = remedied.remedy(cause).unwrap_or(remedied);
                chunks.extend(&failure.chunks);
            }
        }
        if remedied == variant {
            totals.add(outcome, &lowered);
            return Ok(());
        }
        if outcome.fault.is_some() {
            totals.outcome.fault = outcome.fault;
            return Ok(());
        }
        drop(outcome);
        totals.variant = remedied;
        for (piece, needs_remedy) in pieces(&order.replicas, places, &chunks) {
            if totals.outcome.replicas == piece.start && totals.outcome.fault.is_none() {
                self.attempt(order, piece, if needs_remedy { remedied } else { variant }, totals)?;
            }
        }
        Ok(())
    }
}

/// Cuts the places into runs that lie all inside or all outside these chunks. A list is short, and is not cut.
fn pieces(replicas: &Replicas, places: Range<u64>, chunks: &BTreeSet<u64>) -> Vec<(Range<u64>, bool)> {
    if matches!(replicas, Replicas::List(_)) {
        return vec![(places, true)];
    }
    let mut pieces: Vec<(Range<u64>, bool)> = Vec::new();
    let mut start = places.start;
    while start < places.end {
        let number = replicas.number(start);
        let (end, inside) = (places.end.min(start + CHUNK - number % CHUNK), chunks.contains(&(number / CHUNK)));
        match pieces.last_mut() {
            Some((last, was_inside)) if *was_inside == inside => last.end = end,
            _ => pieces.push((start..end, inside)),
        }
        start = end;
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_end_on_the_edges_of_chunks_wherever_the_range_starts() {
        let replicas = Replicas::Range(10..5 * CHUNK);
        let found = pieces(&replicas, 0..4 * CHUNK, &BTreeSet::from([1, 2, 4]));
        let edge = |chunk| chunk * CHUNK - 10;
        let expected =
            [(0..edge(1), false), (edge(1)..edge(3), true), (edge(3)..edge(4), false), (edge(4)..4 * CHUNK, true)];
        assert_eq!(found, expected);
    }
}
