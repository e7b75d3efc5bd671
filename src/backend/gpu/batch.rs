//! One batch of replicas on its way through the device, a submission at a time.
//!
//! Each window of trace rows is stepped to its end, and reduced at the front of the next submission. Then comes the
//! conclusion: the last window, the outputs and the statuses are reduced and read. When a batch of one window is
//! likely to finish in its first sweep, the conclusion goes along on trust, so a short job is a single submission.

use std::ops::Range;
use std::time::Instant;

use wgpu::CommandEncoder;

use super::columns::Columns;
use super::device::{Submission, lock};
use super::dispatch::{Dispatch, Receipt, Sweeps};
use super::excerpt::{Excerpt, Source};
use super::kernel::GpuKernel;
use super::pace::Measurement;
use super::plan::Plan;
use super::reduce::{Column, Readback, Reducer, Reduction, Table};
use super::workspace::Workspace;
use crate::backend::{DeviceError, Job, Outcome, Replicas, Sample};

/// What the batches of one job share.
pub struct Run<'a> {
    pub kernel: &'a GpuKernel,
    pub job: &'a Job<'a>,
    pub plan: Plan,
    pub reducer: Reducer,
}

pub struct Batch<'a> {
    run: &'a Run<'a>,
    replicas: Replicas,
    len: u32,
    workspace: Workspace,
    bindings: wgpu::BindGroup,
    window: u32,
    sweeps: Sweeps,
    /// The passes that all replicas together have taken in this window.
    work: u64,
    /// Has the windows before this one.
    reduction: Option<Reduction>,
    samples: Vec<Sample>,
    /// Whole once nothing is pending.
    outcome: Option<Outcome>,
    pending: Option<Pending>,
}

/// A submission, and what will be read when it is done.
struct Pending {
    submission: Submission,
    time: Instant,
    dispatch: Dispatch,
    reads: Reads,
}

#[derive(Default)]
struct Reads {
    /// Parts of the samples, and the first cell of each.
    cells: Vec<(Excerpt, usize)>,
    statuses: Option<Excerpt>,
    conclusion: Option<Readback>,
    failures: Option<Excerpt>,
}

impl<'a> Batch<'a> {
    /// Draws the replicas at these places of the job, and makes their first submission.
    pub fn start(run: &'a Run<'a>, places: Range<u64>) -> Result<Self, DeviceError> {
        let (kernel, device) = (run.kernel, &run.kernel.device);
        let cells = kernel.outputs as usize + kernel.footprint.rows as usize * kernel.footprint.series as usize;
        let blank = |place| Sample { replica: run.job.replicas.number(place), status: 0, cells: vec![f64::NAN; cells] };
        let (len, workspace) = ((places.end - places.start) as u32, device.workspace(run.plan.sizes));
        let mut batch = Self {
            run,
            samples: (places.start..places.end.min(run.job.samples)).map(blank).collect(),
            replicas: run.job.replicas.slice(places),
            len,
            bindings: workspace.bind(&device.handle, &device.pipelines.bindings, &kernel.tables),
            workspace,
            window: 0,
            sweeps: Sweeps::new(len),
            work: 0,
            reduction: None,
            outcome: None,
            pending: None,
        };
        let mut encoder = batch.encoder();
        kernel.upload(&mut encoder, &mut batch.workspace, &batch.replicas, run.plan.stride)?;
        batch.step(encoder, Reads::default());
        Ok(batch)
    }

    /// When the pending submission was made.
    pub fn submitted(&self) -> Option<Instant> {
        self.pending.as_ref().map(|pending| pending.time)
    }

    /// Waits for the pending submission, and makes the next, if one is needed. An interrupt abandons the batch.
    pub fn advance(&mut self) -> Result<(), DeviceError> {
        let Some(pending) = self.pending.take() else { return Ok(()) };
        let Some(receipt) = self.await_receipt(&pending)? else {
            self.outcome = None;
            return Ok(());
        };
        self.sweeps.record(&pending.dispatch, &receipt);
        let failed = self.read(pending.reads)?;
        if self.outcome.is_some() && !failed {
            return Ok(());
        }

        let (mut encoder, mut reads) = (self.encoder(), Reads::default());
        if failed {
            let position_end = Columns::POSITION + self.run.kernel.footprint.real as u32 / 4;
            reads.failures = Some(self.excerpt(&mut encoder, &self.workspace.state, 4, 0..position_end, self.len));
            self.submit(encoder, Dispatch::default(), reads);
        } else if self.sweeps.waiting() > 0 {
            self.step(encoder, reads);
        } else if self.window + 1 < self.run.plan.windows() {
            self.reduction = Some(self.reduce_window(&mut encoder, &mut reads));
            (self.window, self.sweeps, self.work) = (self.window + 1, Sweeps::new(self.len), 0);
            self.step(encoder, reads);
        } else {
            self.conclude(&mut encoder, &mut reads);
            self.submit(encoder, Dispatch::default(), reads);
        }
        Ok(())
    }

    pub fn take_outcome(&mut self) -> Option<Outcome> {
        self.outcome.take_if(|_| self.pending.is_none())
    }

    pub fn recycle(self) {
        self.run.kernel.device.recycle(self.workspace);
    }

    /// In replicas' worth of work.
    pub fn progress(&self) -> f64 {
        let (len, longest) = (f64::from(self.len), lock(&self.run.kernel.pipeline.pace).longest);
        let by_passes = if longest == 0 { 0.0 } else { (self.work as f64 / longest as f64).min(len) };
        let in_window = by_passes.max(len - f64::from(self.sweeps.unfinished()));
        (f64::from(self.window) * len + in_window) / f64::from(self.run.plan.windows())
    }

    fn encoder(&self) -> CommandEncoder {
        self.run.kernel.device.handle.create_command_encoder(&Default::default())
    }

    /// Submits as much stepping as the device can do in good time.
    fn step(&mut self, mut encoder: CommandEncoder, mut reads: Reads) {
        let Run { kernel, job, plan, .. } = self.run;
        let pace = *lock(&kernel.pipeline.pace);
        let stint = pace.stint(self.sweeps.waiting(), job.pause_after.unwrap_or(u32::MAX).clamp(1, kernel.most_passes));
        let (first, rows) = (self.replicas.number(0), plan.rows(self.window));
        let batch = Dispatch {
            first_low: first as u32,
            first_high: (first >> 32) as u32,
            numbers_listed: matches!(self.replicas, Replicas::List(_)).into(),
            stride: plan.stride,
            fresh: (self.window == 0 && self.sweeps.is_first()).into(),
            first_row: rows.start,
            rows: rows.len() as u32,
            hold_row: if self.window + 1 < plan.windows() { rows.end } else { u32::MAX },
            ..Dispatch::default()
        };
        let dispatch = self.dispatch(&mut encoder, self.sweeps.assign(stint, batch));
        let may_finish = self.sweeps.is_first() && stint.replicas == self.sweeps.unfinished();
        if plan.windows() == 1 && may_finish && u64::from(stint.passes) >= pace.longest {
            self.conclude(&mut encoder, &mut reads);
        }
        self.send(encoder, dispatch, reads);
    }

    fn submit(&mut self, mut encoder: CommandEncoder, dispatch: Dispatch, reads: Reads) {
        let dispatch = self.dispatch(&mut encoder, dispatch);
        self.send(encoder, dispatch, reads);
    }

    fn dispatch(&self, encoder: &mut CommandEncoder, dispatch: Dispatch) -> Dispatch {
        let kernel = self.run.kernel;
        let dispatch = Dispatch { token: kernel.device.next_token(), ..dispatch };
        encoder.clear_buffer(&self.workspace.receipt, 0, None);
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&kernel.pipeline.handle);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.set_immediates(0, bytemuck::bytes_of(&dispatch));
        pass.dispatch_workgroups(dispatch.workgroups(kernel.workgroup), 1, 1);
        dispatch
    }

    /// The receipt is copied last, so that it vouches for the whole submission.
    fn send(&mut self, mut encoder: CommandEncoder, dispatch: Dispatch, reads: Reads) {
        let Workspace { receipt, receipt_copy, .. } = &self.workspace;
        encoder.copy_buffer_to_buffer(receipt, 0, receipt_copy, 0, Receipt::BYTES);
        let time = Instant::now();
        let submission = self.run.kernel.device.submit(encoder, receipt_copy);
        self.pending = Some(Pending { submission, time, dispatch, reads });
    }

    /// `None` at an interrupt.
    fn await_receipt(&mut self, pending: &Pending) -> Result<Option<Receipt>, DeviceError> {
        let (kernel, dispatch, began) = (self.run.kernel, &pending.dispatch, Instant::now());
        if !kernel.device.wait(&pending.submission, &self.run.job.monitor)? {
            return Ok(None);
        }
        let (elapsed, waited) = (pending.time.elapsed(), began.elapsed());
        let receipt = Receipt::read(&self.workspace.receipt_copy, dispatch, kernel.workgroup)?;
        if dispatch.count > 0 {
            let work = u64::from(receipt.passes) * u64::from(kernel.workgroup);
            let (started, depth) = (dispatch.fresh * dispatch.count, receipt.most_passes);
            lock(&kernel.pipeline.pace).learn(Measurement { started, work, depth, elapsed, waited });
            self.work += work;
        }
        Ok(Some(receipt))
    }

    fn reduce_window(&mut self, encoder: &mut CommandEncoder, reads: &mut Reads) -> Reduction {
        let Run { kernel, plan, reducer, .. } = self.run;
        let mut reduction = self.reduction.take().unwrap_or_else(|| reducer.begin(self.len));
        let (rows, series) = (plan.rows(self.window), kernel.footprint.series);
        if !rows.is_empty() {
            reduction.rows(encoder, self.table(&self.workspace.window), rows.clone(), self.column(Columns::ROW));
            let first_cell = kernel.outputs as usize + rows.start as usize * series as usize;
            let cells = self.sample(encoder, &self.workspace.window, kernel.footprint.real, rows.len() as u32 * series);
            reads.cells.extend(cells.map(|cells| (cells, first_cell)));
        }
        reduction
    }

    fn conclude(&mut self, encoder: &mut CommandEncoder, reads: &mut Reads) {
        let mut reduction = self.reduce_window(encoder, reads);
        let (kernel, Workspace { outputs, state, .. }) = (self.run.kernel, &self.workspace);
        reduction.outputs(encoder, self.table(outputs));
        reduction.census(encoder, self.column(Columns::STATUS), self.column(Columns::STEPS));
        reads.conclusion = Some(reduction.finish(encoder));
        reads
            .cells
            .extend(self.sample(encoder, outputs, kernel.footprint.real, kernel.outputs).map(|cells| (cells, 0)));
        reads.statuses = self.sample(encoder, state, 4, Columns::ROW + 1);
    }

    /// Takes in what a submission brought back. Returns whether there are failures that have yet to be read.
    fn read(&mut self, reads: Reads) -> Result<bool, DeviceError> {
        let kernel = self.run.kernel;
        if self.sweeps.waiting() == 0 {
            lock(&kernel.pipeline.pace).longest = self.sweeps.passes;
        } else if reads.conclusion.is_some() {
            // It was taken on trust, and too early.
            return Ok(false);
        }
        for (cells, first_cell) in &reads.cells {
            cells.fill_cells(&mut self.samples, *first_cell, kernel.footprint.real)?;
        }
        if let Some(statuses) = reads.statuses {
            statuses.fill_statuses(&mut self.samples, kernel.outputs, kernel.footprint.series)?;
        }
        if let (Some(failures), Some(outcome)) = (reads.failures, &mut self.outcome) {
            failures.note_failures(&self.replicas, outcome)?;
        }
        let Some(conclusion) = reads.conclusion else { return Ok(false) };
        let replicas = &self.replicas;
        let reduced = conclusion.read(|place| replicas.number(place as u64)).ok().filter(|it| it.census.running == 0);
        let reduced = reduced.ok_or_else(Receipt::undone)?;
        self.outcome = Some(Outcome {
            replicas: self.len.into(),
            stopped: reduced.census.stopped,
            steps: reduced.census.steps,
            failures: Default::default(),
            summary: reduced.summary,
            samples: std::mem::take(&mut self.samples),
            fault: None,
        });
        Ok(reduced.census.failed > 0)
    }

    fn table<'b>(&self, buffer: &'b wgpu::Buffer) -> Table<'b> {
        Table { buffer, offset: 0, stride: self.run.plan.stride }
    }

    fn column(&self, column: u32) -> Column<'_> {
        Column { buffer: &self.workspace.state, offset: 4 * u64::from(column * self.run.plan.stride) }
    }

    fn sample(&self, encoder: &mut CommandEncoder, buffer: &wgpu::Buffer, bytes: u64, columns: u32) -> Option<Excerpt> {
        let slots = self.samples.len() as u32;
        (slots > 0).then(|| self.excerpt(encoder, buffer, bytes, 0..columns, slots))
    }

    fn excerpt(
        &self,
        encoder: &mut CommandEncoder,
        buffer: &wgpu::Buffer,
        slot_bytes: u64,
        columns: Range<u32>,
        slots: u32,
    ) -> Excerpt {
        let source = Source { buffer, stride: self.run.plan.stride, slot_bytes };
        Excerpt::take(&self.run.kernel.device.handle, encoder, source, columns, slots)
    }
}
