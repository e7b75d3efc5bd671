//! A program compiled for a device, and the loop that keeps the device busy with it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::batch::Batch;
use super::columns::Columns;
use super::device::{Device, Gpu};
use super::dispatch::Dispatch;
use super::pipeline::Pipeline;
use super::plan::{Footprint, Plan};
use super::reduce::{Reducer, Shaders};
use super::tallies::Tallies;
use super::wgsl::Shader;
use crate::backend::{DeviceError, Initializer, Job, Kernel, Outcome};
use crate::ir::{Precision, Program};
use crate::stats::{Layout, Shape};

/// While the host draws for one batch or reads its results, the device works on the other.
const BATCHES_UNDER_WAY: usize = 2;

/// A program compiled for a device.
pub struct GpuKernel {
    pub(super) device: Arc<Device>,
    pub(super) pipeline: Arc<Pipeline>,
    pub(super) tables: wgpu::Buffer,
    pub(super) initializer: Option<Arc<dyn Initializer>>,
    pub(super) columns: Columns,
    pub(super) footprint: Footprint,
    pub(super) workgroup: u32,
    /// That a thread may take in one dispatch.
    pub(super) most_passes: u32,
    precision: Precision,
    shaders: Shaders,
}

/// What the batches of one job share.
pub(super) struct Run<'a> {
    pub kernel: &'a GpuKernel,
    pub job: &'a Job<'a>,
    pub plan: Plan,
    pub reducer: Reducer,
    pub tallies: Option<Tallies<'a>>,
}

impl Gpu {
    /// With an `initializer` the host draws and uploads; without one `init` runs on the device. So it does, too, unless
    /// [`host_can_draw`](super::host_can_draw).
    pub(crate) fn compile(
        &self,
        program: &Program,
        initializer: Option<Arc<dyn Initializer>>,
    ) -> Result<GpuKernel, DeviceError> {
        let device = Arc::clone(&self.0);
        device.require(program.precision)?;
        let shader = Shader::new(program, initializer.is_some(), device.info.max_workgroup_bytes, &device.profile);
        let footprint = Footprint::of(program, &shader.columns);
        footprint.check(device.info.max_binding_bytes)?;
        shader.check_nesting()?;
        let shaders = self.shaders(program.precision)?;
        Ok(GpuKernel {
            most_passes: most_passes(&shader, &device)?,
            tables: upload_tables(&shader, &device)?,
            pipeline: shaders.prepare_beside(&Layout::plain(Shape::default()), || device.pipeline(&shader))?,
            shaders,
            precision: program.precision,
            workgroup: shader.workgroup,
            columns: shader.columns,
            footprint,
            initializer,
            device,
        })
    }
}

fn most_passes(shader: &Shader, device: &Device) -> Result<u32, DeviceError> {
    let Some(limit) = device.profile.most_turns else { return Ok(Dispatch::MOST_PASSES) };
    match shader.most_passes(limit) {
        0 => Err(DeviceError::TooLarge(format!(
            "its loops may turn {} times without a pause, and {} cuts them short after {limit}",
            shader.turns(1),
            device.info.name,
        ))),
        passes => Ok(passes.min(Dispatch::MOST_PASSES.into()) as u32),
    }
}

fn upload_tables(shader: &Shader, device: &Device) -> Result<wgpu::Buffer, DeviceError> {
    let bytes: &[u8] = bytemuck::cast_slice(&shader.tables);
    let (size, most) = (bytes.len() as u64, device.info.max_binding_bytes);
    if size > most {
        return Err(DeviceError::TooLarge(format!("its tables need {size} bytes, and there is room for {most}")));
    }
    device.guard(|| Ok(device.upload(bytes)))
}

impl Kernel for GpuKernel {
    fn run(&self, job: &Job) -> Outcome {
        let mut outcome = Outcome::empty(job.layout);
        outcome.fault = self.shaders.prepare_beside(job.layout, || self.run_batches(job, &mut outcome)).err();
        outcome
    }
}

impl GpuKernel {
    fn plan(&self, job: &Job, reducer: &Reducer) -> Plan {
        let device = &self.device;
        let most_threads = device.handle.limits().max_compute_workgroups_per_dimension.saturating_mul(self.workgroup);
        let most = reducer.most_replicas().min(most_threads);
        Plan::new(job.replicas.len(), &self.footprint, &device.profile, most, device.info.max_binding_bytes)
    }

    /// Adds the batches to `outcome` in their order, each when it is whole.
    fn run_batches(&self, job: &Job, outcome: &mut Outcome) -> Result<(), DeviceError> {
        let device = &self.device;
        let reducer = device.guard(|| Ok(Reducer::new(&self.shaders, job.layout)))?;
        let tallies = device.guard(|| Ok(Tallies::new(device, job.layout, self.precision)))?;
        let run = Run { kernel: self, job, plan: self.plan(job, &reducer), reducer, tallies };
        let (mut waiting, mut under_way) = (run.plan.batches(), VecDeque::new());
        let mut progress = 0f64;
        while !job.monitor.interrupted() {
            if under_way.len() < BATCHES_UNDER_WAY
                && let Some(places) = waiting.next()
            {
                under_way.push_back(device.guard(|| Batch::start(&run, places))?);
                continue;
            }
            let submitted = under_way.iter_mut().filter_map(|batch| Some((batch.submitted()?, batch)));
            let Some((_, oldest)) = submitted.min_by_key(|(time, _)| *time) else { break };
            device.guard(|| oldest.advance())?;
            while let Some(finished) = under_way.front_mut().and_then(Batch::take_outcome) {
                outcome.merge(finished);
                under_way.pop_front().into_iter().for_each(Batch::recycle);
            }
            progress = progress.max(outcome.replicas as f64 + under_way.iter().map(Batch::progress).sum::<f64>());
            job.monitor.report(progress);
        }
        Ok(())
    }
}
