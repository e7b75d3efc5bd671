//! Failed replicas by cause, in the model's words.

use std::cmp::Reverse;

use super::Study;
use super::results::Failure;
use super::runner::{Target, Totals};
use crate::backend::{self, Replicas};
use crate::lower::{Cause, Fault, Variant};

impl Study<'_> {
    /// The most frequent first. A vague cause is looked into if replicas `can_run` again.
    pub(super) fn failures(self, target: &Target, totals: &Totals, can_run: bool) -> Vec<Failure> {
        let mut failures: Vec<Failure> = totals
            .failures()
            .map(|(fault, failure)| {
                let vague = self.describe(fault, failure);
                let exact = (can_run && fault.cause == Cause::SomeState)
                    .then(|| self.look_closer(target, totals.variant, &vague));
                let failed_in = can_run.then_some((target, totals.variant));
                exact.flatten().unwrap_or_else(|| self.in_detail(fault, vague, failed_in))
            })
            .collect();
        failures.sort_by_key(|failure| (Reverse(failure.count), failure.replica));
        failures
    }

    /// Runs the first of these replicas again with a check in every step. The CPU compiles the sooner, but its
    /// rounding may spare a replica that failed on a GPU.
    fn look_closer(self, target: &Target, variant: Variant, vague: &Failure) -> Option<Failure> {
        let on = |target: &Target| {
            let careful = Variant { careful: true, ..variant };
            let totals = self.sample(target, careful, Replicas::List(vec![vague.replica])).ok()?;
            totals.failures().next().map(|(fault, failure)| self.describe(fault, failure))
        };
        let exact = on(&Target::cpu(target.precision)).or_else(|| on(target))?;
        let shared = vague.count > 1 && exact.cause != vague.cause;
        let cause = if shared { format!("{}; in the first, {}", vague.cause, exact.cause) } else { exact.cause };
        Some(Failure { cause, count: vague.count, ..exact })
    }

    /// Names the column and the row of a missing cell, and the processes in a deadlock.
    pub(super) fn in_detail(self, fault: &Fault, vague: Failure, failed_in: Option<(&Target, Variant)>) -> Failure {
        match (&fault.cause, failed_in) {
            (&Cause::Missing(gap), _) => self.with_missing_cell(gap, vague, failed_in),
            (Cause::Deadlock, Some((target, variant))) => self.with_waiters(vague, target, variant),
            _ => vague,
        }
    }

    fn with_waiters(self, vague: Failure, target: &Target, variant: Variant) -> Failure {
        const MOST: usize = 6;
        let (target, variant) = (Target::cpu(target.precision), Variant { journal: true, records: true, ..variant });
        let Ok(totals) = self.sample(&target, variant, Replicas::List(vec![vague.replica])) else { return vague };
        let mut situations = self.model.deadlock_in(&self.model.read_logs(&totals.outcome.logs).1);
        if situations.len() > MOST {
            situations.splice(MOST.., ["and others".to_owned()]);
        }
        let opening = if vague.count > 1 { "a deadlock; in the first," } else { "a deadlock:" };
        if situations.is_empty() {
            vague
        } else {
            Failure { cause: format!("{opening} {}", situations.join(", ")), ..vague }
        }
    }

    fn with_missing_cell(self, gap: usize, vague: Failure, failed_in: Option<(&Target, Variant)>) -> Failure {
        let cause = match self.missing_cell(gap, vague.replica, failed_in) {
            Some((cause, Some(cell))) if vague.count > 1 => format!("{cause}; in the first, at {cell}"),
            Some((cause, Some(cell))) => format!("{cause} at {cell}"),
            Some((cause, None)) => cause,
            None => return vague,
        };
        Failure { cause, ..vague }
    }

    pub(super) fn describe(self, fault: &Fault, failure: &backend::Failure) -> Failure {
        let sources = &self.model.sources;
        Failure {
            cause: fault.cause.to_string(),
            count: failure.count,
            replica: failure.first,
            id: self.model.id_of(failure.first).map(str::to_owned),
            time: self.model.time_at(failure.position),
            line: sources.line(fault.span),
            file: sources.title(fault.span.source).into_owned(),
        }
    }
}
