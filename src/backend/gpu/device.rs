//! An open device.

use std::sync::Arc;

use super::adapter::{self, Adapter};
use crate::backend::DeviceError;

/// An open device. Clones share it.
#[derive(Clone)]
pub struct Gpu(Arc<Shared>);

struct Shared {
    info: Adapter,
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Gpu {
    /// Opens the adapter whose name contains `name`, or else the most promising one.
    pub fn open(name: Option<&str>, accept_software: bool) -> Result<Self, DeviceError> {
        let mut found = adapter::find(wgpu::Backends::PRIMARY);
        let place = adapter::choose(&found.iter().map(|(info, _)| info).collect::<Vec<_>>(), name, accept_software)?;
        let (info, handle) = found.swap_remove(place);
        let descriptor = wgpu::DeviceDescriptor {
            required_features: info.features(),
            required_limits: handle.limits(),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(handle.request_device(&descriptor))
            .map_err(|error| DeviceError::Driver(error.to_string()))?;
        Ok(Self(Arc::new(Shared { info, device, queue })))
    }

    /// What the device is, and what it supports.
    pub fn info(&self) -> &Adapter {
        &self.0.info
    }

    pub(super) fn device(&self) -> &wgpu::Device {
        &self.0.device
    }

    pub(super) fn queue(&self) -> &wgpu::Queue {
        &self.0.queue
    }
}

/// The device that all tests share. Without one the caller is skipped, or fails if `GRAPESHOT_REQUIRE_GPU` is set.
#[cfg(test)]
pub fn test_gpu() -> Option<Gpu> {
    use std::io::Write;

    static GPU: std::sync::LazyLock<Result<Gpu, DeviceError>> = std::sync::LazyLock::new(|| Gpu::open(None, true));
    if let Err(error) = &*GPU {
        assert!(std::env::var_os("GRAPESHOT_REQUIRE_GPU").is_none(), "GRAPESHOT_REQUIRE_GPU is set, but {error}");
        // The harness would hide what `eprintln!` writes.
        let test = std::thread::current();
        writeln!(std::io::stderr(), "skipped on the GPU, for there is none: {}", test.name().unwrap_or("a test")).ok();
    }
    GPU.clone().ok()
}
