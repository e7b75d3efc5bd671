//! Gathers what the replicas of a batch leave on the device: their reduction, the samples and the failures.

use std::ops::Range;

use wgpu::{Buffer, CommandEncoder};

use super::columns::Columns;
use super::dispatch::Receipt;
use super::excerpt::{Excerpt, Source};
use super::kernel::Run;
use super::reduce::{Column, Readback, Reduction, Table};
use super::tallies::{Counters, Observed, Tallies};
use super::workspace::Workspace;
use crate::backend::{DeviceError, Outcome, Replicas, Sample};

/// Each `request` goes into a submission, and [`Harvest::collect`] reads the answers once that is done.
pub struct Harvest<'a> {
    run: &'a Run<'a>,
    len: u32,
    /// Has the windows so far.
    reduction: Option<Reduction>,
    /// Only a model with tallies has them.
    pub counters: Option<Counters>,
    samples: Vec<Sample>,
    requested: Requested,
    outcome: Option<Outcome>,
    /// Whether the outcome has failures whose details are still on the device.
    lacks_failures: bool,
}

#[derive(Default)]
struct Requested {
    /// Parts of the samples, and the first cell of each.
    cells: Vec<(Excerpt, usize)>,
    statuses: Option<Excerpt>,
    /// All the outputs, and all the statuses.
    block: Option<(Excerpt, Excerpt)>,
    conclusion: Option<Readback>,
    observed: Option<Observed>,
    failures: Option<Excerpt>,
}

impl<'a> Harvest<'a> {
    /// For the replicas at these places of the job.
    pub fn new(run: &'a Run<'a>, places: Range<u64>) -> Self {
        let each = &run.kernel.footprint;
        let cells = each.outputs as usize + each.rows as usize * each.series as usize;
        let blank = |place| Sample { replica: run.job.replicas.number(place), status: 0, cells: vec![f64::NAN; cells] };
        Self {
            run,
            len: (places.end - places.start) as u32,
            reduction: None,
            counters: run.tallies.as_ref().map(Tallies::begin),
            samples: (places.start..places.end.min(run.job.samples)).map(blank).collect(),
            requested: Requested::default(),
            outcome: None,
            lacks_failures: false,
        }
    }

    pub fn is_concluded(&self) -> bool {
        self.outcome.is_some()
    }

    pub fn is_whole(&self) -> bool {
        self.is_concluded() && !self.lacks_failures
    }

    pub fn take_whole(&mut self) -> Option<Outcome> {
        self.outcome.take_if(|_| !self.lacks_failures)
    }

    pub fn request_window(&mut self, encoder: &mut CommandEncoder, workspace: &Workspace, rows: Range<u32>) {
        if rows.is_empty() {
            return;
        }
        let each = &self.run.kernel.footprint;
        let first_cell = each.outputs as usize + rows.start as usize * each.series as usize;
        let cells = self.sample(encoder, self.cells(&workspace.window), rows.len() as u32 * each.series);
        self.requested.cells.extend(cells.map(|cells| (cells, first_cell)));
        let (table, reached) = (self.table(&workspace.window), self.column(workspace, Columns::ROW));
        self.reduction.get_or_insert_with(|| self.run.reducer.begin(self.len)).rows(encoder, table, rows, reached);
    }

    /// The outputs and the statuses, after the last window.
    pub fn request_conclusion(&mut self, encoder: &mut CommandEncoder, workspace: &Workspace) {
        let mut reduction = self.reduction.take().unwrap_or_else(|| self.run.reducer.begin(self.len));
        reduction.outputs(encoder, self.table(&workspace.outputs));
        reduction.census(encoder, self.column(workspace, Columns::STATUS), self.column(workspace, Columns::STEPS));
        self.requested.conclusion = Some(reduction.finish(encoder));
        if let (Some(tallies), Some(counters)) = (&self.run.tallies, &self.counters) {
            self.requested.observed =
                Some(tallies.request(encoder, counters, self.cells(&workspace.outputs), self.len));
        }
        let outputs = self.sample(encoder, self.cells(&workspace.outputs), self.run.kernel.footprint.outputs);
        self.requested.cells.extend(outputs.map(|outputs| (outputs, 0)));
        self.requested.statuses = self.sample(encoder, self.state(workspace), Columns::ROW + 1);
        self.requested.block = self.run.job.blocks.then(|| {
            let outputs =
                self.cells(&workspace.outputs).excerpt(encoder, 0..self.run.kernel.footprint.outputs, self.len);
            (outputs, self.state(workspace).excerpt(encoder, 0..Columns::STATUS + 1, self.len))
        });
    }

    pub fn request_failures(&mut self, encoder: &mut CommandEncoder, workspace: &Workspace) {
        let columns = Columns::POSITION + self.run.kernel.footprint.real as u32 / 4;
        self.requested.failures = Some(self.state(workspace).excerpt(encoder, 0..columns, self.len));
    }

    /// Forgets a conclusion that was requested on trust, and too early.
    pub fn withdraw_conclusion(&mut self) {
        if self.requested.conclusion.is_some() {
            self.requested = Requested::default();
        }
    }

    pub fn collect(&mut self, replicas: &Replicas) -> Result<(), DeviceError> {
        let Requested { cells, statuses, block, conclusion, observed, failures } = std::mem::take(&mut self.requested);
        let each = &self.run.kernel.footprint;
        for (cells, first_cell) in cells {
            cells.fill_cells(&mut self.samples, first_cell, each.real)?;
        }
        if let Some(statuses) = statuses {
            statuses.fill_statuses(&mut self.samples, each.outputs, each.series)?;
        }
        if let Some(conclusion) = conclusion {
            let reduced = conclusion.read(|place| replicas.number(place as u64)).ok();
            let mut reduced = reduced.filter(|reduced| reduced.census.running == 0).ok_or_else(Receipt::undone)?;
            observed.map_or(Ok(()), |observed| observed.add_to(&mut reduced.summary, replicas))?;
            self.lacks_failures = reduced.census.failed > 0;
            self.outcome = Some(Outcome {
                replicas: self.len.into(),
                stopped: reduced.census.stopped,
                steps: reduced.census.steps,
                failures: Default::default(),
                summary: reduced.summary,
                samples: std::mem::take(&mut self.samples),
                blocks: Vec::from_iter(
                    block.map(|(outputs, statuses)| outputs.block(&statuses, each.real)).transpose()?,
                ),
                specimens: Vec::new(),
                fault: None,
            });
        }
        if let (Some(failures), Some(outcome)) = (failures, &mut self.outcome) {
            failures.note_failures(replicas, outcome)?;
            self.lacks_failures = false;
        }
        Ok(())
    }

    fn sample(&self, encoder: &mut CommandEncoder, source: Source, columns: u32) -> Option<Excerpt> {
        (!self.samples.is_empty()).then(|| source.excerpt(encoder, 0..columns, self.samples.len() as u32))
    }

    fn cells<'b>(&'b self, buffer: &'b Buffer) -> Source<'b> {
        let Run { kernel, plan, .. } = self.run;
        Source { device: &kernel.device.handle, buffer, stride: plan.stride, slot_bytes: kernel.footprint.real }
    }

    fn state<'b>(&'b self, workspace: &'b Workspace) -> Source<'b> {
        Source { slot_bytes: 4, ..self.cells(&workspace.state) }
    }

    fn table<'b>(&self, buffer: &'b Buffer) -> Table<'b> {
        Table { buffer, offset: 0, stride: self.run.plan.stride }
    }

    fn column<'b>(&self, workspace: &'b Workspace, column: u32) -> Column<'b> {
        Column { buffer: &workspace.state, offset: 4 * u64::from(column * self.run.plan.stride) }
    }
}
