//! A program over lanes of replicas, in SIMD on every core. In f64 it is the reference.
//!
//! The [`compiler`] turns the program into the [`code`] of an accumulator machine, which [`execute`]
//! interprets for up to 128 replicas at once. Each thread is a [`worker`] with one [`machine`]. The
//! [`ledger`] deals it [`chunk`]s of replicas and merges their outcomes in order. No lane affects
//! another, so results do not depend on which replicas shared a machine.

mod accumulator;
mod addresses;
mod chunk;
mod code;
mod compiler;
mod execute;
mod float;
mod initialize;
mod ledger;
mod machine;
mod memory;
mod observations;
mod search;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use self::compiler::Compiled;
use self::float::Float;
use self::ledger::Ledger;
use self::machine::Build;
use self::observations::Observations;
use self::worker::Worker;
use super::{Initializer, Job, Kernel, Outcome, Replicas};
use crate::ir::{Control, Precision, Program, Type, VarId};
use crate::stats::Shape;

/// What all open chunks together may take, and again what all machines' arrays may.
const MEMORY_BYTES: usize = 384 << 20;
/// Roughly what a chunk's accumulators take for each cell.
const ACCUMULATOR_BYTES: usize = 96;

/// A program compiled for the CPU.
#[derive(Clone)]
pub struct CpuKernel {
    compiled: Compiled,
    level: Level,
    precision: Precision,
    shape: Shape,
    control: Control,
    variable_types: Vec<Type>,
}

pub fn compile(program: &Program) -> CpuKernel {
    compile_for(program, Level::new(), false)
}

/// For [`CpuKernel::refilled`]: the code holds none of the reals in the program's first table.
pub fn compile_refillable(program: &Program) -> CpuKernel {
    compile_for(program, Level::new(), true)
}

/// For an instruction set that need not be the best one that the CPU has.
pub(super) fn compile_for(program: &Program, level: Level, is_refillable: bool) -> CpuKernel {
    CpuKernel {
        compiled: compiler::compile(program, dispatch!(level, simd => has_spares_of(simd)), is_refillable),
        level,
        precision: program.precision,
        shape: program.into(),
        control: program.control,
        variable_types: program.variables.iter().map(|variable| variable.ty).collect(),
    }
}

fn has_spares_of<S: Simd>(_: S) -> bool {
    accumulator::has_spares::<S>()
}

/// What runs the kernels, such as "CPU, AVX-512".
pub fn description() -> String {
    match Level::new() {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Level::Avx512(_) => "CPU, AVX-512",
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Level::Avx2(_) => "CPU, AVX2",
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Level::Sse4_2(_) | Level::Sse2(_) => "CPU, SSE",
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => "CPU, Neon",
        _ => "CPU",
    }
    .to_owned()
}

impl CpuKernel {
    /// The kernel of a program that differs from this refillable one's only in the reals in its first table.
    pub fn refilled(&self, program: &Program) -> Self {
        let mut kernel = self.clone();
        kernel.compiled.tables = compiler::tables(program);
        kernel
    }

    fn run_in<F: Float>(&self, job: &Job) -> Outcome {
        let cells = self.shape.cells();
        let chunk_len = chunk::chunk_len(job.replicas.len(), cells * size_of::<F>());
        let chunks = job.replicas.len().div_ceil(chunk_len as u64);
        let chunk_bytes =
            (cells + 1) * (chunk_len * size_of::<F>() + ACCUMULATOR_BYTES) + Observations::<F>::bytes(job.layout);
        let most_open = (MEMORY_BYTES / chunk_bytes).clamp(2, 4096);

        let threads = if chunks > 1 { rayon::current_num_threads().min(most_open) } else { 1 };
        let share = chunks.min(most_open as u64).div_ceil(threads as u64) * chunk_len as u64;
        let build = Build::choose::<F>(&self.compiled, self.level, share.min(job.replicas.len()));
        let workers = threads.min(MEMORY_BYTES / build.array_bytes.max(1)).min(chunks as usize).max(1);

        let ledger = Ledger::<F>::new(job, cells, chunk_len, most_open);
        let work = |_| {
            catch_unwind(AssertUnwindSafe(|| Worker::new(self, job, &ledger, build).work())).unwrap_or_else(|panic| {
                ledger.abandon();
                resume_unwind(panic)
            })
        };
        // The caller works too: a pilot may be done by the time that the pool has woken.
        let mut counts = Vec::new();
        let own = match workers {
            1 => work(0),
            _ => rayon::in_place_scope(|scope| {
                scope.spawn(|_| counts = (1..workers).into_par_iter().with_max_len(1).map(work).collect());
                work(0)
            }),
        };
        counts.push(own);
        let mut outcome = ledger.close();
        counts.into_iter().for_each(|counts| outcome.summary.add_counts(counts));
        if !job.monitor.interrupted() {
            job.monitor.report(outcome.replicas as f64);
        }
        outcome
    }
}

impl Kernel for CpuKernel {
    /// Control returns to the worker after every pass, so `pause_after` asks for nothing more.
    fn run(&self, job: &Job) -> Outcome {
        match self.precision {
            Precision::F32 => self.run_in::<f32>(job),
            Precision::F64 => self.run_in::<f64>(job),
        }
    }
}

impl Initializer for CpuKernel {
    fn initialize(&self, replicas: &Replicas, columns: &mut [(VarId, &mut [u32])]) {
        match self.precision {
            Precision::F32 => initialize::initialize::<f32>(self, replicas, columns),
            Precision::F64 => initialize::initialize::<f64>(self, replicas, columns),
        }
    }
}
