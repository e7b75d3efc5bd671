//! Arrays and tables, which each lane indexes on its own.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use super::code::{Code, Instruction, Mask, for_lanes, row};
use super::compiler::Compiled;
use super::float::Float;

pub struct Memory<'a, F: Float> {
    compiled: &'a Compiled,
    /// Element after element, each with a word for each lane in use: replicas tend to be at nearby indices.
    arrays: Vec<Vec<F::Word>>,
    lanes_in_use: usize,
    lanes_in_row: usize,
}

impl<'a, F: Float> Memory<'a, F> {
    pub fn new(compiled: &'a Compiled, lanes_in_use: usize, lanes_in_row: usize) -> Self {
        // Pages that no replica touches cost nothing.
        let arrays = compiled.arrays.iter().map(|len| bytemuck::zeroed_vec(len * lanes_in_use)).collect();
        Self { compiled, arrays, lanes_in_use, lanes_in_row }
    }

    /// Runs a `Load` or a `Lookup`, into [`row::GATHERED`].
    #[inline(never)]
    pub fn gather(&self, instruction: &Instruction, rows: &mut [u32], mask: Mask) {
        const { assert!(row::GATHERED == 0) };
        let (gathered, rows) = cast_slice_mut::<_, F::Word>(rows).split_at_mut(self.lanes_in_row);
        let (indices, source) = (self.row(rows, instruction.a - 1), instruction.d as usize);
        // An integer left behind would be a subnormal real, which is slow to compute with.
        gathered.fill(F::Word::zeroed());
        if instruction.code == Code::Lookup {
            let table = &self.compiled.tables[source][..];
            for_lanes(mask, |lane| gathered[lane] = F::word(table[clamp::<F>(indices[lane], table.len())]));
        } else {
            let (array, len, stride) = (&self.arrays[source][..], self.compiled.arrays[source], self.lanes_in_use);
            for_lanes(mask, |lane| gathered[lane] = array[clamp::<F>(indices[lane], len) * stride + lane]);
        }
    }

    /// Runs a `Store`.
    #[inline(never)]
    pub fn scatter(&mut self, instruction: &Instruction, rows: &[u32], mask: Mask) {
        let [indices, values] = [instruction.a, instruction.b].map(|number| self.row(cast_slice(rows), number));
        let target = instruction.d as usize;
        let (array, len, stride) = (&mut self.arrays[target][..], self.compiled.arrays[target], self.lanes_in_use);
        for_lanes(mask, |lane| array[clamp::<F>(indices[lane], len) * stride + lane] = values[lane]);
    }

    fn row<'r>(&self, rows: &'r [F::Word], number: u64) -> &'r [F::Word] {
        &rows[number as usize * self.lanes_in_row..][..self.lanes_in_row]
    }
}

fn clamp<F: Float>(index: F::Word, len: usize) -> usize {
    (F::int(index) as usize).min(len - 1)
}
