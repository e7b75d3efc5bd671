//! Hands the device what it cannot compute about a batch: the host's draws, or replicas' numbers and rows.

use wgpu::{CommandEncoder, MapMode};

use super::kernel::GpuKernel;
use super::workspace::Workspace;
use crate::backend::{DeviceError, Replicas};

impl GpuKernel {
    pub(super) fn upload(
        &self,
        encoder: &mut CommandEncoder,
        workspace: &mut Workspace,
        replicas: &Replicas,
        stride: u32,
    ) -> Result<(), DeviceError> {
        let start_of = |column: u32| 4 * u64::from(column) * u64::from(stride);
        if let (Some(column), Replicas::List(numbers)) = (self.columns.numbers, replicas) {
            for half in 0..2 {
                let words: Vec<_> = numbers.iter().map(|number| (number >> (32 * half)) as u32).collect();
                self.device.queue.write_buffer(&workspace.state, start_of(column + half), bytemuck::cast_slice(&words));
            }
        }
        if let Some((feed, first)) = &self.columns.given {
            let numbers: Vec<u64> = (0..replicas.len()).map(|place| replicas.number(place)).collect();
            let (rows, each) = (feed.rows(&numbers), self.columns.real_words);
            for word in 0..feed.columns() * each {
                let bits =
                    |&x: &f64| if each == 1 { (x as f32).to_bits() } else { (x.to_bits() >> (word % 2 * 32)) as u32 };
                let column = rows[(word / each) as usize..].iter().step_by(feed.columns() as usize);
                let words: Vec<u32> = column.map(bits).collect();
                self.device.queue.write_buffer(&workspace.state, start_of(first + word), bytemuck::cast_slice(&words));
            }
        }
        if self.columns.drawn.is_empty() {
            return Ok(());
        }

        let (bytes, mut staged) = (4 * replicas.len(), 0);
        let mut view =
            workspace.upload.get_mapped_range_mut(..).map_err(|error| DeviceError::Lost(error.to_string()))?;
        for (drawn, values) in self.columns.drawn.iter().zip(self.draw(replicas, &mut workspace.drawn)) {
            // Such as the status, which may differ between replicas but seldom does.
            let zero = values.iter().all(|&word| word == 0);
            for word in 0..drawn.words {
                let target = start_of(drawn.column + word);
                if zero {
                    encoder.clear_buffer(&workspace.state, target, Some(bytes));
                    continue;
                }
                let mut column = view.slice(staged as usize..(staged + bytes) as usize);
                if drawn.words == 1 {
                    column.copy_from_slice(bytemuck::cast_slice(values));
                } else {
                    let halves = values.as_chunks::<2>().0.iter().map(|pair| pair[word as usize].to_ne_bytes());
                    column.into_chunks().0.write_iter(halves);
                }
                encoder.copy_buffer_to_buffer(&workspace.upload, staged, &workspace.state, target, bytes);
                staged += bytes;
            }
        }
        drop(view);
        workspace.upload.unmap();
        // A failure shows when the buffer is next written.
        encoder.map_buffer_on_submit(&workspace.upload, MapMode::Write, .., drop);
        Ok(())
    }

    /// The values of each drawn variable.
    fn draw<'a>(&self, replicas: &Replicas, memory: &'a mut Vec<u32>) -> Vec<&'a [u32]> {
        let lengths = self.columns.drawn.iter().map(|drawn| drawn.words as usize * replicas.len() as usize);
        memory.resize(memory.len().max(lengths.clone().sum()), 0);
        let mut rest = memory.as_mut_slice();
        let parts = lengths.filter_map(|len| rest.split_off_mut(..len));
        let mut columns: Vec<_> = self.columns.drawn.iter().map(|drawn| drawn.variable).zip(parts).collect();
        if let Some(initializer) = &self.initializer {
            initializer.initialize(replicas, &mut columns);
        }
        columns.into_iter().map(|(_, values)| &*values).collect()
    }
}
