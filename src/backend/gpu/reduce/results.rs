//! What one dispatch writes, on its way back to the host.

use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, OnceLock};

use wgpu::{BufferBinding, BufferUsages};

use super::Incomplete;
use super::shaders::{Context, buffer};
use crate::backend::gpu::device::lock;

/// A record for each workgroup, then counters. It starts as zeros, so a workgroup that never ran leaves no token.
pub struct Results {
    buffers: Buffers,
    places: Places,
}

struct Buffers {
    written: wgpu::Buffer,
    copy: wgpu::Buffer,
}

/// Buffers that have been read, kept for later batches and runs; the most recent last.
#[derive(Default)]
pub struct Spares(Mutex<Vec<Buffers>>);

impl Spares {
    const MOST: usize = 64;
    const MOST_BYTES: u64 = 64 << 20;

    /// With room for so many bytes, and not for many more.
    fn take(&self, bytes: u64) -> Option<Buffers> {
        let mut kept = lock(&self.0);
        let place = kept.iter().rposition(|buffers| (bytes..=2 * bytes).contains(&buffers.copy.size()))?;
        Some(kept.remove(place))
    }

    fn keep(&self, buffers: Buffers) {
        let mut kept = lock(&self.0);
        kept.push(buffers);
        while kept.len() > Self::MOST || kept.iter().map(|buffers| buffers.copy.size()).sum::<u64>() > Self::MOST_BYTES
        {
            kept.remove(0);
        }
    }
}

/// In bytes.
#[derive(Clone, Copy)]
struct Places {
    records: u64,
    counters_from: u64,
    counters: u64,
}

impl Results {
    pub fn new(context: &Context, record_bytes: u64, counters: usize) -> Self {
        let counters_from = record_bytes.next_multiple_of(context.limits.min_storage_buffer_offset_alignment.into());
        let places = Places { records: record_bytes, counters_from, counters: 4 * counters as u64 };
        let size = counters_from + places.counters.max(4);
        let new = |usage| buffer(&context.device, size, usage | BufferUsages::COPY_DST);
        let buffers = context.spares.take(size).unwrap_or_else(|| Buffers {
            written: new(BufferUsages::STORAGE | BufferUsages::COPY_SRC),
            copy: new(BufferUsages::MAP_READ),
        });
        Self { buffers, places }
    }

    pub fn clear(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.clear_buffer(&self.buffers.written, 0, None);
    }

    pub fn bindings(&self) -> [BufferBinding<'_>; 2] {
        let Self { buffers: Buffers { written: buffer, .. }, places } = self;
        let records = BufferBinding { buffer, offset: 0, size: NonZeroU64::new(places.records) };
        [records, BufferBinding { buffer, offset: places.counters_from, size: None }]
    }

    /// Copies them out, and maps the copy when the encoder is submitted.
    pub fn fetch(self, context: &Context, encoder: &mut wgpu::CommandEncoder) -> Fetched {
        let Buffers { written, copy } = &self.buffers;
        encoder.copy_buffer_to_buffer(written, 0, copy, 0, None);
        let mapped = Arc::new(OnceLock::new());
        let signal = Arc::clone(&mapped);
        encoder.map_buffer_on_submit(copy, wgpu::MapMode::Read, .., move |result| {
            signal.get_or_init(|| result.is_ok());
        });
        Fetched { results: self, mapped, spares: Arc::clone(&context.spares) }
    }
}

pub struct Fetched {
    results: Results,
    mapped: Arc<OnceLock<bool>>,
    spares: Arc<Spares>,
}

impl Fetched {
    /// Whether the device has answered, well or not.
    pub fn has_arrived(&self) -> bool {
        self.mapped.get().is_some()
    }

    /// Lends out the records' bytes and the counters.
    pub fn read<T>(self, reader: impl FnOnce(&[u8], &[u32]) -> Result<T, Incomplete>) -> Result<T, Incomplete> {
        let Results { buffers, places: Places { records, counters_from, counters } } = self.results;
        let bytes = buffers.copy.get_mapped_range(..).map_err(|_| Incomplete)?;
        let counters = bytemuck::cast_slice(&bytes[counters_from as usize..][..counters as usize]);
        let found = reader(&bytes[..records as usize], counters)?;
        drop(bytes);
        buffers.copy.unmap();
        self.spares.keep(buffers);
        Ok(found)
    }
}
