//! Runs `init` alone, for a back end that steps the replicas elsewhere.

use bytemuck::cast_slice;
use rayon::prelude::*;

use super::CpuKernel;
use super::code::first_lanes;
use super::compiler::Place;
use super::float::Float;
use super::machine::{Build, Machine};
use crate::backend::Replicas;
use crate::ir::{Type, VarId};

/// The replicas of one task.
const PIECE: usize = 4096;

/// A stretch of one variable's column.
struct Column<'a> {
    place: Place,
    words_each: usize,
    words: &'a mut [u32],
}

pub fn initialize<F: Float>(kernel: &CpuKernel, replicas: &Replicas, columns: &mut [(VarId, &mut [u32])]) {
    let len = replicas.len() as usize;
    let mut pieces: Vec<Vec<Column>> = (0..len.div_ceil(PIECE)).map(|_| Vec::new()).collect();
    for (variable, words) in columns {
        let place = kernel.compiled.frame.place(*variable);
        let is_real = kernel.variable_types[variable.0 as usize] == Type::Real;
        let words_each = if is_real { size_of::<F>() / size_of::<u32>() } else { 1 };
        for (piece, words) in pieces.iter_mut().zip(words[..len * words_each].chunks_mut(PIECE * words_each)) {
            piece.push(Column { place, words_each, words });
        }
    }
    let build = Build::choose::<F>(&kernel.compiled, kernel.level, replicas.len());
    let new_machine = || Machine::<F>::new(&kernel.compiled, build, None);
    pieces.into_par_iter().enumerate().for_each_init(new_machine, |machine, (index, mut piece)| {
        let (start, end) = (index * PIECE, len.min((index + 1) * PIECE));
        for first in (start..end).step_by(build.lanes) {
            let count = build.lanes.min(end - first);
            machine.number(first_lanes(count), |lane| replicas.number((first + lane) as u64));
            machine.run(&kernel.compiled.init, first_lanes(count));
            piece.iter_mut().for_each(|column| column.fill(machine, first - start, count));
        }
    });
}

impl Column<'_> {
    /// Takes `count` values from the machine, for the replicas from `first` on.
    fn fill<F: Float>(&mut self, machine: &Machine<F>, first: usize, count: usize) {
        let words = &mut self.words[first * self.words_each..][..count * self.words_each];
        match self.place {
            Place::Row(row) if self.words_each == 1 => {
                words.iter_mut().zip(machine.words(row)).for_each(|(word, &value)| *word = F::int(value));
            }
            Place::Row(row) => words.copy_from_slice(cast_slice(&machine.words(row)[..count])),
            Place::Flag(flag) => {
                let truths = machine.flag(flag);
                words.iter_mut().zip(0..).for_each(|(word, lane)| *word = (truths >> lane) as u32 & 1);
            }
            Place::Nowhere | Place::Constant(_) => panic!("only a persistent variable outlasts `init`"),
        }
    }
}
