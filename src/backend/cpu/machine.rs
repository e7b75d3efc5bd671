//! The state of one group of lanes, and the choice of the interpreter that runs it.

use std::sync::atomic::AtomicBool;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch, prelude::*};

use super::code::{Instruction, Mask, first_lanes, flag, for_lanes, pack, pack_words, row};
use super::compiler::Compiled;
use super::execute::{Block, execute};
use super::float::Float;
use super::memory::Memory;
use crate::ir::Feed;

/// Vectors in a row. Eight fill half of AVX2's registers, and hide the cost of decoding an instruction.
const WIDE: usize = 8;
/// For jobs with too few replicas to fill wide rows on every core.
const NARROW: usize = 2;
const _: () = assert!(WIDE.is_multiple_of(2) && NARROW.is_multiple_of(2), "a search takes vectors in pairs");
/// What the arrays of one machine may take, unless a single replica needs more.
const ARRAY_BYTES: usize = 64 << 20;

/// How a machine is laid out.
#[derive(Clone, Copy, Debug)]
pub struct Build {
    level: Level,
    width: usize,
    lanes_in_row: usize,
    /// How many replicas it runs at once.
    pub lanes: usize,
    pub array_bytes: usize,
}

impl Build {
    /// The best machine for one thread that has so many replicas to run.
    pub fn choose<F: Float>(compiled: &Compiled, level: Level, replicas: u64) -> Self {
        let replica_bytes = compiled.arrays.iter().sum::<usize>() * size_of::<F>();
        let wanted = replicas.min((ARRAY_BYTES / replica_bytes.max(1)) as u64).max(1) as usize;
        let vector = dispatch!(level, simd => lanes_in_vector::<_, F>(simd));
        let width = if wanted <= NARROW * vector { NARROW } else { WIDE };
        let lanes = wanted.min(width * vector);
        Self { level, width, lanes_in_row: width * vector, lanes, array_bytes: lanes * replica_bytes }
    }
}

fn lanes_in_vector<S: Simd, F: Float>(_: S) -> usize {
    F::Reals::<S>::LEN
}

/// Aligns the rows, so that no vector straddles two cache lines.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u32; 16]);

pub struct Machine<'a, F: Float> {
    compiled: &'a Compiled,
    build: Build,
    rows: Vec<CacheLine>,
    flags: Vec<Mask>,
    memory: Memory<'a, F>,
    interrupt: &'a AtomicBool,
}

impl<'a, F: Float> Machine<'a, F> {
    pub fn new(compiled: &'a Compiled, build: Build, interrupt: Option<&'a AtomicBool>) -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        let bytes = compiled.size.rows as usize * build.lanes_in_row * size_of::<F>();
        let mut flags = vec![0; compiled.size.flags as usize];
        flags[flag::TRUE as usize] = first_lanes(build.lanes_in_row);
        let mut rows = vec![CacheLine::zeroed(); bytes.div_ceil(size_of::<CacheLine>())];
        for (row, &bits) in
            compiled.frame.refillable.clone().into_iter().flatten().zip(compiled.tables.iter().flatten())
        {
            cast_slice_mut(&mut rows)[row as usize * build.lanes_in_row..][..build.lanes_in_row].fill(F::word(bits));
        }
        Self {
            compiled,
            build,
            rows,
            flags,
            memory: Memory::new(compiled, build.lanes, build.lanes_in_row),
            interrupt: interrupt.unwrap_or(&NEVER),
        }
    }

    /// A narrower machine with the replicas of these lanes in its first lanes, if there is one that holds them.
    pub fn narrowed(&self, lanes: Mask) -> Option<Self> {
        let (count, lanes_in_row) = (lanes.count_ones() as usize, self.build.lanes_in_row / WIDE * NARROW);
        if self.build.width == NARROW || count == 0 || count > lanes_in_row {
            return None;
        }
        let build = Build { width: NARROW, lanes_in_row, lanes: count, ..self.build };
        let memory = self.memory.packed(lanes, lanes_in_row);
        let mut narrow = Self { memory, ..Self::new(self.compiled, build, Some(self.interrupt)) };
        let kept = self.compiled.frame.size;
        for (row, packed) in (0..kept.rows).zip(cast_slice_mut(&mut narrow.rows).chunks_exact_mut(lanes_in_row)) {
            pack_words(self.words(row), lanes, packed);
        }
        for flag in flag::FIRST_VARIABLE..kept.flags {
            narrow.flags[flag as usize] = pack(self.flag(flag), lanes);
        }
        Some(narrow)
    }

    /// Runs a block in these lanes, at least one. Returns how many instructions that took, or `None` if it was interrupted.
    pub fn run(&mut self, code: &[Instruction], lanes: Mask) -> Option<u64> {
        self.flags[flag::ACTIVE as usize] = lanes;
        if self.build.width == WIDE { self.interpret::<WIDE>(code) } else { self.interpret::<NARROW>(code) }
    }

    fn interpret<const WIDTH: usize>(&mut self, code: &[Instruction]) -> Option<u64> {
        let (rows, flags) = (cast_slice_mut(&mut self.rows), &mut self.flags[..]);
        let block =
            &mut Block { code, memory: &mut self.memory, interrupt: self.interrupt, executed: code.len() as u64 };
        dispatch!(self.build.level, simd => execute::<_, F, WIDTH>(simd, block, rows, flags))?;
        Some(block.executed)
    }

    /// Gives each of these lanes the number of the replica that `init` is to start there.
    pub fn number(&mut self, lanes: Mask, mut number: impl FnMut(usize) -> u64) {
        const { assert!(row::REPLICA_HIGH == row::REPLICA_LOW + 1) };
        let len = self.build.lanes_in_row;
        let words = &mut cast_slice_mut::<_, F::Word>(&mut self.rows)[row::REPLICA_LOW as usize * len..];
        let (low, high) = words.split_at_mut(len);
        for_lanes(lanes, |lane| {
            let number = number(lane);
            (low[lane], high[lane]) = ((number as u32).into(), ((number >> 32) as u32).into());
        });
        if let Some(feed) = &self.compiled.feed {
            self.give(lanes, &**feed);
        }
    }

    /// Gives each of these lanes its replica's row.
    fn give(&mut self, lanes: Mask, feed: &dyn Feed) {
        let [low, high] = [row::REPLICA_LOW, row::REPLICA_HIGH].map(|row| self.words(row));
        let mut numbers = Vec::new();
        for_lanes(lanes, |lane| numbers.push(u64::from(F::int(high[lane])) << 32 | u64::from(F::int(low[lane]))));
        let (values, len) = (feed.rows(&numbers), self.build.lanes_in_row);
        let mut rows = values.chunks(feed.columns() as usize);
        let given = &mut cast_slice_mut::<_, F>(&mut self.rows)[self.compiled.frame.first_given as usize * len..];
        for_lanes(lanes, |lane| {
            for (column, &value) in rows.next().expect("each replica has a row").iter().enumerate() {
                given[column * len + lane] = F::narrow(value);
            }
        });
    }

    /// Visits each `Tally` that has run since the last call: its tally, its lanes, and the value in every lane.
    pub fn drain_observations(&mut self, visit: impl FnMut(usize, Mask, &[F])) {
        self.memory.drain_log(visit);
    }

    pub fn flag(&self, flag: u32) -> Mask {
        self.flags[flag as usize]
    }

    pub fn words(&self, row: u32) -> &[F::Word] {
        &cast_slice(&self.rows)[row as usize * self.build.lanes_in_row..][..self.build.lanes_in_row]
    }

    pub fn reals(&self, row: u32) -> &[F] {
        cast_slice(self.words(row))
    }
}
