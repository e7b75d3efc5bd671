//! One batch of replicas on its way through the device, a submission at a time.
//!
//! Each window of trace rows is stepped to its end, and reduced at the front of the next submission. Then comes the
//! conclusion: the last window, the outputs and the statuses are reduced and read. When a batch of one window is
//! likely to finish in its first sweep, the conclusion goes along on trust, so a short job is a single submission.

use std::ops::Range;
use std::time::Instant;

use wgpu::CommandEncoder;

use super::device::{Submission, lock};
use super::dispatch::{Dispatch, Receipt, Sweeps};
use super::harvest::Harvest;
use super::kernel::Run;
use super::pace::Measurement;
use super::workspace::Workspace;
use crate::backend::{DeviceError, Outcome, Replicas};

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
    harvest: Harvest<'a>,
    pending: Option<Pending>,
}

struct Pending {
    submission: Submission,
    time: Instant,
    dispatch: Dispatch,
}

impl<'a> Batch<'a> {
    /// Draws the replicas at these places of the job, and makes their first submission.
    pub fn start(run: &'a Run<'a>, places: Range<u64>) -> Result<Self, DeviceError> {
        let (kernel, device) = (run.kernel, &run.kernel.device);
        let (len, workspace) = ((places.end - places.start) as u32, device.workspace(run.plan.sizes));
        let mut batch = Self {
            run,
            replicas: run.job.replicas.slice(places.clone()),
            len,
            bindings: workspace.bind(&device.handle, &device.pipelines.bindings, &kernel.tables),
            workspace,
            window: 0,
            sweeps: Sweeps::new(len),
            work: 0,
            harvest: Harvest::new(run, places),
            pending: None,
        };
        let mut encoder = batch.encoder();
        kernel.upload(&mut encoder, &mut batch.workspace, &batch.replicas, run.plan.stride)?;
        batch.step(encoder);
        Ok(batch)
    }

    /// When the pending submission was made.
    pub fn submitted(&self) -> Option<Instant> {
        self.pending.as_ref().map(|pending| pending.time)
    }

    /// Waits for the pending submission, and makes the next, if one is needed. An interrupt abandons the batch.
    pub fn advance(&mut self) -> Result<(), DeviceError> {
        let Some(pending) = self.pending.take() else { return Ok(()) };
        let Some(receipt) = self.await_receipt(&pending)? else { return Ok(()) };
        self.sweeps.record(&pending.dispatch, &receipt);
        if self.sweeps.waiting() == 0 {
            lock(&self.run.kernel.pipeline.pace).longest = self.sweeps.passes;
        } else {
            self.harvest.withdraw_conclusion();
        }
        self.harvest.collect(&self.replicas)?;
        if !self.harvest.is_whole() {
            self.submit_next();
        }
        Ok(())
    }

    /// Once the batch is whole.
    pub fn take_outcome(&mut self) -> Option<Outcome> {
        self.harvest.take_whole()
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

    fn submit_next(&mut self) {
        let mut encoder = self.encoder();
        if self.sweeps.waiting() > 0 {
            return self.step(encoder);
        }
        if self.window + 1 < self.run.plan.windows() {
            self.harvest.request_window(&mut encoder, &self.workspace, self.run.plan.rows(self.window));
            (self.window, self.sweeps, self.work) = (self.window + 1, Sweeps::new(self.len), 0);
            return self.step(encoder);
        }
        if self.harvest.is_concluded() {
            self.harvest.request_failures(&mut encoder, &self.workspace);
        } else {
            self.conclude(&mut encoder);
        }
        // Steps no replica, and only fills in the receipt.
        let dispatch = self.dispatch(&mut encoder, Dispatch::default());
        self.send(encoder, dispatch);
    }

    /// Submits as much stepping as the device can do in good time.
    fn step(&mut self, mut encoder: CommandEncoder) {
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
            self.conclude(&mut encoder);
        }
        self.send(encoder, dispatch);
    }

    fn conclude(&mut self, encoder: &mut CommandEncoder) {
        self.harvest.request_window(encoder, &self.workspace, self.run.plan.rows(self.window));
        self.harvest.request_conclusion(encoder, &self.workspace);
    }

    fn dispatch(&self, encoder: &mut CommandEncoder, dispatch: Dispatch) -> Dispatch {
        let kernel = self.run.kernel;
        let dispatch = Dispatch { token: kernel.device.next_token(), ..dispatch };
        encoder.clear_buffer(&self.workspace.receipt, 0, None);
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&kernel.pipeline.handle);
        pass.set_bind_group(0, &self.bindings, &[]);
        if let Some(counters) = &self.harvest.counters {
            pass.set_bind_group(1, &counters.bindings, &[]);
        }
        pass.set_immediates(0, bytemuck::bytes_of(&dispatch));
        pass.dispatch_workgroups(dispatch.workgroups(kernel.workgroup), 1, 1);
        dispatch
    }

    /// The receipt is copied last, so that it vouches for the whole submission.
    fn send(&mut self, mut encoder: CommandEncoder, dispatch: Dispatch) {
        let Workspace { receipt, receipt_copy, .. } = &self.workspace;
        encoder.copy_buffer_to_buffer(receipt, 0, receipt_copy, 0, Receipt::BYTES);
        let time = Instant::now();
        let submission = self.run.kernel.device.submit(encoder, receipt_copy);
        self.pending = Some(Pending { submission, time, dispatch });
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
}
