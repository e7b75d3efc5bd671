//! Evaluates expressions on the CPU and the GPU in both precisions, for the tests of whatever builds them.

use super::gpu::{Gpu, test_gpu};
use super::{Job, Kernel, Monitor, Replicas, cpu};
use crate::ir::{self, Builder, Precision, Program, Real, status};
use crate::lower::Settings;
use crate::stats::{Layout, Shape};

/// For lowering a model as a first attempt would.
pub fn settings(precision: Precision) -> Settings {
    let (seed, replicas, max_steps) = (1, 1 << 20, 100_000);
    Settings {
        precision,
        seed,
        replicas,
        max_steps,
        refined: false,
        careful: false,
        stiff: false,
        audit: Default::default(),
        census: Default::default(),
        design: Default::default(),
        journal: Default::default(),
        rooms: Default::default(),
    }
}

pub struct Probe {
    pub name: String,
    pub precision: Precision,
    pub gpu: Option<Gpu>,
}

impl Probe {
    /// The reference comes first.
    pub fn all() -> Vec<Self> {
        let mut probes = Vec::new();
        for gpu in std::iter::once(None).chain(test_gpu().map(Some)) {
            for precision in [Precision::F64, Precision::F32] {
                if precision == Precision::F32 || gpu.as_ref().is_none_or(|gpu| gpu.info().f64) {
                    let name = format!("{} {precision:?}", if gpu.is_some() { "GPU" } else { "CPU" });
                    probes.push(Self { name, precision, gpu: gpu.clone() });
                }
            }
        }
        probes
    }

    /// The program whose outputs are the expressions, which are made in `init`.
    pub fn program(&self, expressions: impl for<'p> FnOnce(&'p Builder) -> Vec<Real<'p>>) -> Program {
        let b = &Builder::new(self.precision);
        let (status, row, steps, position) = (b.state("status"), b.state("row"), b.state("steps"), b.state("at"));
        let mut kept = Vec::new();
        let init = b.block(|| {
            for expression in expressions(b) {
                kept.push(b.state("result"));
                kept[kept.len() - 1].set(expression);
            }
        });
        let pass = b.block(|| status.set(status::DONE));
        let finish = b.block(|| kept.iter().zip(0..).for_each(|(result, index)| b.output(index, result.get())));
        let outputs = kept.len() as u32;
        b.finish(ir::Shape {
            init,
            pass,
            finish,
            status,
            row,
            steps,
            position,
            outputs,
            series: 0,
            rows: 0,
            tallies: 0,
        })
    }

    pub fn compile(&self, program: &Program) -> Box<dyn Kernel> {
        match &self.gpu {
            Some(gpu) => Box::new(gpu.compile(program, None).expect("the shader compiles")),
            None => Box::new(cpu::compile(program)),
        }
    }

    /// For each expression, its value in each of the replicas.
    pub fn evaluate(
        &self,
        replicas: std::ops::Range<u64>,
        expressions: impl for<'p> FnOnce(&'p Builder) -> Vec<Real<'p>>,
    ) -> Vec<Vec<f64>> {
        let program = self.program(expressions);
        let kernel = self.compile(&program);
        let layout = &Layout::plain(Shape::from(&program));
        let (samples, replicas) = (replicas.end - replicas.start, Replicas::Range(replicas));
        let outcome = kernel.run(&Job {
            replicas,
            layout,
            samples,
            blocks: false,
            pause_after: None,
            monitor: Monitor::default(),
        });
        assert_eq!((outcome.fault, outcome.samples.len() as u64), (None, samples), "{}", self.name);
        (0..program.cells()).map(|cell| outcome.samples.iter().map(|sample| sample.cells[cell]).collect()).collect()
    }
}
