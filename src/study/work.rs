//! Counted work, on which every automatic choice rests, so that none depends on a stopwatch or on the threads.

use crate::ir::{Cost, Stmt};
use crate::lower::Lowered;

/// The operations of a typical replica.
#[derive(Clone, Copy, Debug)]
pub(super) struct Work {
    /// Seeding its generators and drawing its inputs.
    pub drawing: f64,
    /// All the rest.
    pub stepping: f64,
    /// The values that it records.
    pub cells: usize,
}

impl Work {
    /// Reducing one recorded value takes about so many operations.
    const PER_CELL: f64 = 50.0;
    /// A GPU does about so many times the work of a CPU.
    pub const GPU_SPEEDUP: f64 = 200.0;

    pub fn new(lowered: &Lowered, steps: f64) -> Self {
        let program = &lowered.program;
        let reducing = program.cells() as f64 * Self::PER_CELL;
        let stepping = steps * lowered.operations_per_step as f64 + typical(&program.finish) + reducing;
        Self { drawing: typical(&program.init), stepping, cells: program.cells() }
    }

    pub fn total(self) -> f64 {
        (self.drawing + self.stepping).max(1.0)
    }

    /// How many replicas' records are held in memory at once.
    pub fn most_samples(self) -> u64 {
        const VALUES: usize = 1 << 22;
        (VALUES / self.cells.max(1)).clamp(1, 1 << 16) as u64
    }
}

/// Loops outside the steps reject draws or search, and end long before their bounds.
fn typical(block: &[Stmt]) -> f64 {
    const TURNS: u32 = 4;
    let operations = |stmt: &Stmt| match stmt {
        Stmt::If { then, otherwise, .. } => typical(then) + typical(otherwise),
        Stmt::Repeat { most, body, .. } | Stmt::While { most, body, .. } => f64::from(TURNS.min(*most)) * typical(body),
        _ => Cost::of(std::slice::from_ref(stmt)).operations as f64,
    };
    block.iter().map(operations).sum()
}
