//! A quick look at the errors of the method and of rounding, on a few replicas at each of many points.

use std::ops::Range;

use super::grid::Group;
use super::sweeper::Sweeper;
use super::trial::Sound;
use crate::backend::{Replicas, Sample};
use crate::ir::Precision;
use crate::lower::{MOST_POINTS, POINT_SHIFT};
use crate::study::pilot::scatter;
use crate::study::runner::Target;
use crate::study::validate::{Comparison, Stepping};
use crate::study::{Error, Study};

/// Each point is looked at on so many replicas, as the cost allows.
const FEWEST: u64 = 4;
const MOST: u64 = 256;

impl Sweeper<'_> {
    /// Those of the points at which an error may matter under another point's plan, the worst first.
    pub(super) fn screen(&self, group: &Group, points: &[usize], sound: &Sound) -> Result<Vec<usize>, Error> {
        let Sound { plan, survey, variant } = sound;
        if points.is_empty() || !group.model.has_steps(variant.refinement) && !plan.on_trial {
            return Ok(Vec::new());
        }
        let (all, most_samples) = (self.study.options.replicas, survey.work.most_samples());
        let (machine, affordable) = self.on(&group.model).affordable(&plan.target, survey, plan.size.replicas);
        let numbers = scatter(all, (affordable / points.len() as u64).clamp(FEWEST, MOST).min(most_samples));
        let points_per_job = (most_samples as usize / numbers.len()).min(points.len()).min(MOST_POINTS);
        let mut worst = Vec::new();
        for points in points.chunks(points_per_job) {
            let (model, rows) = (&self.grid.model(group, points, points_per_job), 0..points.len() as u64);
            let replicas = rows.flat_map(|row| numbers.iter().map(move |number| (row << POINT_SHIFT) + number));
            let excesses =
                self.on(model).excesses(&machine, sound, points.len(), Replicas::List(replicas.collect()))?;
            worst.extend(excesses.into_iter().zip(points).filter_map(|(excess, &point)| Some((excess?, point))));
        }
        worst.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(worst.into_iter().map(|(_, point)| point).collect())
    }
}

impl Study<'_> {
    /// The larger [excess](Self::excess) of the two errors, for each of the model's rows of params.
    fn excesses(
        self,
        machine: &Target,
        Sound { plan, survey, variant }: &Sound,
        rows: usize,
        replicas: Replicas,
    ) -> Result<Vec<Option<f64>>, Error> {
        let stepping = Stepping { variant: *variant, steps: survey.steps };
        let runs = self
            .model
            .has_steps(variant.refinement)
            .then(|| self.both_runs(machine, stepping, self.pinned_finer(), replicas.clone()));
        let runs = runs.transpose()?;
        let on = |target: &Target| match runs.as_ref().filter(|runs| runs.coarse.len() as u64 == replicas.len()) {
            Some(runs) if target.is_reference() == machine.is_reference() => Ok(runs.coarse.clone()),
            _ => self.sample(target, *variant, replicas.clone()).map(|totals| totals.outcome.samples),
        };
        let paired = if plan.on_trial { Some((on(&Target::REFERENCE)?, on(&plan.target)?)) } else { None };

        let lowered = self.lowered(Precision::F64, *variant)?;
        let excess = |row: usize| {
            let of_method = runs.as_ref().and_then(|runs| match places(&runs.fine, row) {
                // The finer run could not finish them all, which only the full check can judge.
                places if places.len() * rows < replicas.len() as usize => Some(f64::INFINITY),
                places => self.excess(&lowered, runs.comparison_at(places), self.method_share()),
            });
            let of_rounding = paired.as_ref().and_then(|(reference, other)| {
                let places = places(reference, row);
                let comparison = Comparison::of(self.model.outputs.len(), &reference[places.clone()], &other[places]);
                self.excess(&lowered, comparison, self.rounding_share(&plan.target))
            });
            of_method.into_iter().chain(of_rounding).reduce(f64::max)
        };
        Ok((0..rows).map(excess).collect())
    }
}

/// Where the replicas of one row lie.
fn places(samples: &[Sample], row: usize) -> Range<usize> {
    let start = |row: usize| samples.partition_point(|sample| sample.replica >> POINT_SHIFT < row as u64);
    start(row)..start(row + 1)
}
