//! A program as a WGSL compute shader, and the device that runs it.

mod adapter;
mod batch;
mod columns;
mod device;
mod dispatch;
mod draws;
mod excerpt;
mod kernel;
mod pace;
mod pipeline;
mod plan;
mod profile;
mod upload;
mod wgsl;
mod workspace;

pub use adapter::{Adapter, AdapterKind, adapters};
pub use device::Gpu;
#[cfg(test)]
pub use device::test_gpu;
pub use kernel::GpuKernel;
pub use wgsl::wgsl;

pub mod reduce;
