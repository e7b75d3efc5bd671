//! A program as a WGSL compute shader, and the device that runs it.

mod adapter;
mod device;
mod kernel;

pub use adapter::{Adapter, AdapterKind, adapters};
pub use device::Gpu;
#[cfg(test)]
pub use device::test_gpu;
pub use kernel::{GpuKernel, wgsl};

pub mod reduce;
