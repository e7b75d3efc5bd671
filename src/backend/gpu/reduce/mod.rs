//! Drives the hand-written shaders that reduce a table of cells on the device.
//!
//! A workgroup takes one chunk of one cell, and leaves a record. The host merges the records in order, in f64.

mod parzen;
pub(super) mod records;
mod results;
mod shaders;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use rayon::prelude::*;
use wgpu::{BufferBinding, CommandEncoder};

use self::results::{Fetched, Results};
pub use self::shaders::Shaders;
use self::shaders::{Context, Job, LANES, NONE, Stage};
use crate::ir::{Precision, status};
use crate::stats::{CHUNK, Layout, Real, Summary};

/// With only a few columns to reduce, short chunks keep the whole device busy.
const SHORT_CHUNK: u32 = CHUNK as u32 / 8;
const FEW_COLUMNS: usize = 8;
/// What a batch's records may take, unless one chunk needs more.
const RECORD_BYTES: u64 = 32 << 20;
/// The records that are worth a thread of the host.
const RECORDS_A_THREAD: usize = 2048;

/// One `u32` for each replica of a batch, from `offset` bytes into a storage buffer.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub buffer: &'a wgpu::Buffer,
    pub offset: u64,
}

/// Floats as `table[cell * stride + place]`, from `offset` bytes into a storage buffer.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub buffer: &'a wgpu::Buffer,
    pub offset: u64,
    pub stride: u32,
}

/// The layout of one job, on the device.
#[derive(Clone)]
pub struct Reducer {
    context: Arc<Context>,
    layout: Layout,
    /// First the cells', then two for each joint histogram.
    rulers: wgpu::Buffer,
    pieces: wgpu::Buffer,
    pairs: wgpu::Buffer,
}

impl Reducer {
    pub fn new(Shaders(context): &Shaders, layout: &Layout) -> Self {
        let of_joints = layout.joints().iter().flat_map(|joint| &joint.rulers);
        let (rulers, pieces) = records::rulers(layout.rulers().iter().chain(of_joints), context.precision);
        let (rulers, pieces, pairs) =
            (context.upload(&rulers), context.upload(&pieces), context.upload(&records::pairs(layout)));
        Self { context: Arc::clone(context), layout: layout.clone(), rulers, pieces, pairs }
    }

    /// The largest batch whose read-back stays small. A multiple of [`CHUNK`].
    pub fn most_replicas(&self) -> u32 {
        let columns = (self.layout.shape().cells() + self.layout.pairs().len()).max(1) as u64;
        let chunks = RECORD_BYTES / (columns * records::bytes(records::MOMENTS, self.context.real()));
        (CHUNK * chunks.clamp(1, 1024)) as u32
    }

    /// Starts to reduce so many replicas. Any number of reductions may be under way.
    pub fn begin(&self, replicas: u32) -> Reduction {
        Reduction { reducer: self.clone(), replicas, parts: Vec::new() }
    }
}

/// What the results of one dispatch describe.
enum Part {
    Cells(Range<usize>),
    Pairs,
    Joint(usize),
    Census,
}

impl Part {
    fn counters(&self, layout: &Layout) -> Range<usize> {
        match (self, layout.rulers()) {
            (Self::Cells(cells), rulers @ [_, ..]) => rulers[cells.start].first..rulers[cells.end - 1].range().end,
            (Self::Joint(index), _) => layout.joints()[*index].range(),
            _ => 0..0,
        }
    }
}

/// Gathers any of the parts below, over any number of submissions, for one read-back.
pub struct Reduction {
    reducer: Reducer,
    replicas: u32,
    parts: Vec<(Part, Results)>,
}

impl Reduction {
    pub fn outputs(&mut self, encoder: &mut CommandEncoder, table: Table) {
        let layout = self.reducer.layout.clone();
        let (outputs, pairs) = (layout.shape().plain_outputs(), layout.pairs().len());
        let (cells, job) = self.open(table, outputs, outputs + pairs <= FEW_COLUMNS);
        let pairs_buffer = self.reducer.pairs.clone();
        let inputs = [cells, pairs_buffer.as_entire_buffer_binding()];
        self.run(encoder, Part::Cells(0..outputs), outputs, job, inputs.clone());
        self.run(encoder, Part::Pairs, pairs, job, inputs.clone());
        for (index, joint) in layout.joints().iter().enumerate() {
            let [a, b] = joint.outputs.map(|output| output as u32);
            self.run(encoder, Part::Joint(index), 1, Job { a, b, ..job }, inputs.clone());
        }
    }

    /// The table's first cell is the first series of `rows.start`. A replica has only the rows before its `reached`.
    pub fn rows(&mut self, encoder: &mut CommandEncoder, table: Table, rows: Range<u32>, reached: Column) {
        let shape = self.reducer.layout.shape();
        let cell = |row: u32| shape.outputs + row as usize * shape.series;
        let range = cell(rows.start)..cell(rows.end);
        let (cells, job) = self.open(table, range.len(), shape.rows * shape.series <= FEW_COLUMNS);
        let (reached, column) = self.bind(reached);
        let job = Job { column, a: shape.series as u32, b: rows.start, ..job };
        self.run(encoder, Part::Cells(range.clone()), range.len(), job, [cells, reached]);
    }

    pub fn census(&mut self, encoder: &mut CommandEncoder, status: Column, steps: Column) {
        let ((statuses, table), (steps, column)) = (self.bind(status), self.bind(steps));
        let job = Job { table, column, chunk: SHORT_CHUNK, a: status::FIRST_FAILURE, ..Job::default() };
        self.run(encoder, Part::Census, 1, job, [statuses, steps]);
    }

    /// Copies the results out, and maps them when the encoder is submitted.
    pub fn finish(self, encoder: &mut CommandEncoder) -> Readback {
        let Self { reducer, replicas, parts } = self;
        let parts = parts.into_iter().map(|(part, results)| (part, results.fetch(&reducer.context, encoder))).collect();
        Readback { layout: reducer.layout, precision: reducer.context.precision, replicas, parts }
    }

    fn bind<'a>(&self, column: Column<'a>) -> (BufferBinding<'a>, u32) {
        self.reducer.context.bind(column.buffer, column.offset, self.replicas.into(), 4)
    }

    fn open<'a>(&self, table: Table<'a>, cells: usize, few: bool) -> (BufferBinding<'a>, Job) {
        let context = &self.reducer.context;
        let floats = cells.saturating_sub(1) as u64 * u64::from(table.stride) + u64::from(self.replicas);
        let (binding, first) = context.bind(table.buffer, table.offset, floats, context.real());
        let chunk = if few { SHORT_CHUNK } else { CHUNK as u32 };
        (binding, Job { table: first, stride: table.stride, chunk, ..Job::default() })
    }

    /// Dispatches a workgroup for each chunk of so many columns.
    fn run(&mut self, encoder: &mut CommandEncoder, part: Part, columns: usize, job: Job, inputs: [BufferBinding; 2]) {
        let Reducer { context, layout, rulers, pieces, .. } = &self.reducer;
        let chunks = self.replicas.div_ceil(job.chunk);
        let groups = columns as u32 * chunks;
        if groups == 0 {
            return;
        }
        let counters = part.counters(layout);
        let (stage, record, ruler) = match &part {
            Part::Cells(cells) => (Stage::Moments, records::MOMENTS, cells.start),
            Part::Pairs => (Stage::CoMoments, records::COMOMENTS, 0),
            Part::Joint(index) => (Stage::Joint, (0, 1), layout.rulers().len() + 2 * index),
            Part::Census => (Stage::Census, (0, records::CENSUS_WORDS), 0),
        };
        let ruler = if counters.is_empty() { NONE } else { ruler as u32 };
        let job = Job { groups, replicas: self.replicas, chunks, ruler, counter: counters.start as u32, ..job };
        let results = Results::new(context, u64::from(groups) * records::bytes(record, context.real()), counters.len());
        let [first, second] = inputs;
        let inputs = [first, second, rulers.as_entire_buffer_binding(), pieces.as_entire_buffer_binding()];
        context.dispatch(encoder, stage, job, &inputs, &results);
        self.parts.push((part, results));
    }
}

pub struct Readback {
    layout: Layout,
    precision: Precision,
    replicas: u32,
    parts: Vec<(Part, Fetched)>,
}

impl Readback {
    /// Call it once the device has been polled past the submission. `replica` numbers a place.
    pub fn read(self, replica: impl Fn(usize) -> u64 + Sync) -> Result<Reduced, Incomplete> {
        match self.precision {
            Precision::F32 => self.read_as::<f32>(&replica),
            Precision::F64 => self.read_as::<f64>(&replica),
        }
    }

    fn read_as<T: Real + Pod>(mut self, replica: &(impl Fn(usize) -> u64 + Sync)) -> Result<Reduced, Incomplete> {
        let mut reduced = Reduced { summary: Summary::empty(&self.layout), census: Census::default() };
        for (part, fetched) in std::mem::take(&mut self.parts) {
            fetched.read(|bytes, counters| {
                let summary = &mut reduced.summary;
                summary.add_counters(part.counters(&self.layout).start, counters);
                match part {
                    Part::Cells(cells) => {
                        self.each_column(&mut summary.moments_mut()[cells.clone()], bytes, |cell, chunks| {
                            records::add_moments::<T>(cell, chunks, replica)
                        })
                    }
                    Part::Pairs => self.each_column(summary.comoments_mut(), bytes, records::add_comoments::<T>),
                    Part::Joint(_) => bytemuck::cast_slice(bytes)
                        .iter()
                        .all(|&token: &u32| token == LANES)
                        .then_some(())
                        .ok_or(Incomplete),
                    Part::Census => records::census(bytes, self.replicas).map(|census| reduced.census = census),
                }
            })?;
        }
        Ok(reduced)
    }

    /// Hands each accumulator the records of its chunks.
    fn each_column<A: Send>(
        &self,
        accumulators: &mut [A],
        bytes: &[u8],
        add: impl Fn(&mut A, &[u8]) -> Result<(), Incomplete> + Sync,
    ) -> Result<(), Incomplete> {
        let columns_a_thread = RECORDS_A_THREAD.div_ceil(u64::from(self.replicas).div_ceil(CHUNK) as usize);
        let columns = bytes.par_chunks_exact(bytes.len() / accumulators.len());
        accumulators
            .par_iter_mut()
            .zip(columns)
            .with_min_len(columns_a_thread)
            .try_for_each(|(sum, chunks)| add(sum, chunks))
    }
}

pub struct Reduced {
    pub summary: Summary,
    pub census: Census,
}

/// How many replicas have each status, and their steps together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub running: u64,
    pub done: u64,
    pub stopped: u64,
    pub failed: u64,
    pub steps: u64,
}

/// The results could not be read, or some workgroup left no token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Incomplete;
