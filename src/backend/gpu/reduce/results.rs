//! What one dispatch writes, on its way back to the host.

use std::num::NonZeroU64;
use std::sync::{Arc, OnceLock};

use wgpu::{BufferBinding, BufferUsages};

use super::Incomplete;
use super::shaders::{Context, buffer};

/// A record for each workgroup, then counters. It starts as zeros, so a workgroup that never ran leaves no token.
pub struct Results {
    buffer: wgpu::Buffer,
    places: Places,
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
        Self { buffer: buffer(&context.device, size, BufferUsages::STORAGE | BufferUsages::COPY_SRC), places }
    }

    pub fn bindings(&self) -> [BufferBinding<'_>; 2] {
        let Self { buffer, places } = self;
        let records = BufferBinding { buffer, offset: 0, size: NonZeroU64::new(places.records) };
        [records, BufferBinding { buffer, offset: places.counters_from, size: None }]
    }

    /// Copies them out, and maps the copy when the encoder is submitted.
    pub fn fetch(self, context: &Context, encoder: &mut wgpu::CommandEncoder) -> Fetched {
        let copy = buffer(&context.device, self.buffer.size(), BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        encoder.copy_buffer_to_buffer(&self.buffer, 0, &copy, 0, None);
        let mapped = Arc::new(OnceLock::new());
        let signal = Arc::clone(&mapped);
        encoder.map_buffer_on_submit(&copy, wgpu::MapMode::Read, .., move |result| {
            signal.get_or_init(|| result.is_ok());
        });
        Fetched { copy, places: self.places, mapped }
    }
}

pub struct Fetched {
    copy: wgpu::Buffer,
    places: Places,
    mapped: Arc<OnceLock<bool>>,
}

impl Fetched {
    /// Whether the device has answered, well or not.
    pub fn has_arrived(&self) -> bool {
        self.mapped.get().is_some()
    }

    /// Lends out the records' bytes and the counters.
    pub fn read<T>(&self, reader: impl FnOnce(&[u8], &[u32]) -> Result<T, Incomplete>) -> Result<T, Incomplete> {
        let bytes = self.copy.get_mapped_range(..).map_err(|_| Incomplete)?;
        let Places { records, counters_from, counters } = self.places;
        let counters = bytemuck::cast_slice(&bytes[counters_from as usize..][..counters as usize]);
        reader(&bytes[..records as usize], counters)
    }
}
