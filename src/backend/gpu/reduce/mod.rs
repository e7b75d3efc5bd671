//! Drives the hand-written shaders that reduce a table of cells on the device.

use std::ops::Range;

use crate::ir::Precision;
use crate::stats::{Layout, Smoother, Summary};

/// The reduction shaders, compiled for one device and precision. Cheap to clone; keep it between jobs.
#[derive(Clone)]
pub struct Shaders {}

impl Shaders {
    pub fn new(_: &wgpu::Device, _: &wgpu::Queue, _subgroups: bool, _: Precision) -> Self {
        Self {}
    }
}

impl Smoother for Shaders {}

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
pub struct Reducer {}

impl Reducer {
    pub fn new(_: &Shaders, _: &Layout) -> Self {
        Self {}
    }

    /// The largest batch whose read-back stays small. A multiple of [`crate::stats::CHUNK`].
    pub fn most_replicas(&self) -> u32 {
        1 << 24
    }

    /// Starts to reduce so many replicas. Any number of reductions may be under way.
    pub fn begin(&self, _replicas: u32) -> Reduction {
        Reduction {}
    }
}

/// Gathers any of the parts below, over any number of submissions, for one read-back.
pub struct Reduction {}

impl Reduction {
    pub fn outputs(&mut self, _: &mut wgpu::CommandEncoder, _: Table) {}

    /// The table's first cell is the first series of `rows.start`. A replica has only the rows before its `reached`.
    pub fn rows(&mut self, _: &mut wgpu::CommandEncoder, _: Table, _rows: Range<u32>, _reached: Column) {}

    pub fn census(&mut self, _: &mut wgpu::CommandEncoder, _status: Column, _steps: Column) {}

    /// Copies the results out, and maps them when the encoder is submitted.
    pub fn finish(self, _: &mut wgpu::CommandEncoder) -> Readback {
        Readback {}
    }
}

pub struct Readback {}

impl Readback {
    /// Call it once the device has been polled past the submission. `replica` numbers a place.
    pub fn read(self, _replica: impl Fn(usize) -> u64 + Sync) -> Result<Reduced, Incomplete> {
        Err(Incomplete)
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
