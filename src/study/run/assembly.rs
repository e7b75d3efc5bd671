//! Puts the results of a run together.

use std::time::Instant;

use super::RunState;
use crate::lower::Variant;
use crate::study::plan::Plan;
use crate::study::quantiles::Sorted;
use crate::study::records::Origin;
use crate::study::results::{FORMAT, Results, Timing};
use crate::study::statistics::Statistics;
use crate::study::{Error, Study};

impl Study<'_> {
    pub(in crate::study) fn results(self, finished: RunState, called: Instant) -> Result<Results, Error> {
        let RunState {
            mut plan, totals, requested, is_complete, began, columns, can_run, repeats, starts_stiff, ..
        } = finished;
        let lowered = self.lowered(plan.target.precision, totals.variant)?;
        plan.settle_draw(&lowered.program);
        let Plan { target, reasons, warnings, accuracy, .. } = plan;
        let method = self.model.method_under(totals.variant.refinement);
        let (model, outcome) = (self.model, &totals.outcome);
        let statistics = Statistics {
            model,
            lowered: &lowered,
            outcome,
            paths: self.paths() as usize,
            sorted: Sorted::of(outcome, columns),
        };
        let mut results = Results {
            format: FORMAT,
            model: model.name().to_owned(),
            text: model.text().to_owned(),
            params: model.params.iter().cloned().collect(),
            seed: self.options.seed,
            replicas: outcome.replicas,
            requested,
            partial: !is_complete,
            stopped: outcome.stopped,
            failed: outcome.failed(),
            failures: self.failures(&target, &totals, can_run),
            backend: target.backend(),
            device: target.device(),
            precision: target.precision,
            draw: target.draw,
            method: method.map(|method| statistics.method(method)).map(str::to_owned),
            kinetics: model.kinetics_under(totals.variant.refinement).map(|kinetics| kinetics.name().to_owned()),
            reasons,
            accuracy: accuracy.under(model, totals.variant.refinement),
            steps: outcome.steps,
            timing: Timing::default(),
            warnings,
            time: model.time_axis(),
            clock: statistics.clock(),
            outputs: statistics.outputs(),
            correlation: statistics.correlation(),
            traces: statistics.traces(),
            against: statistics.against(),
            together: statistics.together(),
            // After an interrupt the device may still be busy.
            densities: statistics.densities(target.gpu.as_ref().filter(|_| !self.monitor.interrupted())),
            regressions: statistics.regressions(),
            tests: statistics.tests(),
            origin: Origin { first: 0, variant: Variant { stiff: starts_stiff, ..totals.variant } },
        };
        if is_complete && can_run && repeats && statistics.sorted.is_none() {
            // If that is interrupted or the device fails, the bins' own quantiles still stand.
            _ = self.resolve_spikes(&target, &totals, &mut results);
        }
        let more = self.warnings(&results, &statistics);
        results.warnings.splice(0..0, more);
        results.warnings.extend(totals.displacement());
        let (total_s, startup_s) = (called.elapsed().as_secs_f64(), (began - called).as_secs_f64());
        results.timing = Timing { total_s, startup_s, run_s: total_s - startup_s };
        Ok(results)
    }
}
