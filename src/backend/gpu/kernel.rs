//! A program compiled for a device.

use std::sync::Arc;

use super::Gpu;
use crate::backend::{DeviceError, Initializer, Job, Kernel, Outcome};
use crate::ir::Program;

/// A program compiled for a device.
pub struct GpuKernel {}

impl Gpu {
    /// With an `initializer` the host draws and uploads; without one `init` runs on the device.
    pub(crate) fn compile(&self, _: &Program, _: Option<Arc<dyn Initializer>>) -> Result<GpuKernel, DeviceError> {
        Err(DeviceError::Driver("the GPU back end cannot run programs yet".to_owned()))
    }
}

impl Kernel for GpuKernel {
    fn run(&self, job: &Job) -> Outcome {
        Outcome::empty(job.layout)
    }
}

/// The program as a compute shader.
pub fn wgsl(_program: &Program, _host_draws: bool) -> String {
    String::new()
}
