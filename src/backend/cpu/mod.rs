//! A program over lanes of replicas, in SIMD on every core. In f64 it is the reference.

use super::{Initializer, Job, Kernel, Outcome, Replicas};
use crate::ir::{Program, VarId};

/// A program compiled for the CPU.
pub struct CpuKernel;

pub fn compile(_program: &Program) -> CpuKernel {
    CpuKernel
}

/// What runs the kernels, such as "CPU, AVX-512".
pub fn description() -> String {
    "CPU".to_owned()
}

impl Kernel for CpuKernel {
    fn run(&self, _job: &Job) -> Outcome {
        todo!()
    }
}

impl Initializer for CpuKernel {
    fn initialize(&self, _replicas: &Replicas, _columns: &mut [(VarId, &mut [u32])]) {
        todo!()
    }
}
