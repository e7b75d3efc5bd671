//! Finds the machine's adapters, and picks one.

use serde::Serialize;
use wgpu::{Backend, Backends, DeviceType, Features};

use crate::backend::DeviceError;
use crate::fork::Owner;

/// naga reaches the bits of an f64 only through a u64.
const F64_FEATURES: Features = Features::SHADER_F64.union(Features::SHADER_INT64);

/// A GPU, or a program that stands in for one, and what it supports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Adapter {
    /// As the driver gives it. `--device` takes any part of it.
    pub name: String,
    /// `Vulkan`, `Metal` or `DirectX 12`.
    pub api: &'static str,
    /// The driver's name and version.
    pub driver: String,
    /// Where it sits in the machine.
    pub kind: AdapterKind,
    /// Whether it runs on the CPU.
    pub software: bool,
    /// Whether it computes in double precision.
    pub f64: bool,
    /// The least and the most lanes of a subgroup, if it has subgroups and they are not turned off.
    pub subgroup_sizes: Option<[u32; 2]>,
    /// The most memory that a shader can reach through one binding.
    pub max_binding_bytes: u64,
    /// The most memory that the threads of a workgroup can share.
    pub max_workgroup_bytes: u32,
}

/// Kinds of adapter, the most promising first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AdapterKind {
    /// A card with its own memory.
    Discrete,
    /// Shares memory with the CPU.
    Integrated,
    /// Passed into a virtual machine.
    Virtual,
    /// The driver does not say.
    Other,
    /// A program on the CPU, such as lavapipe.
    Software,
}

/// The machine's adapters, the most promising first. A process that was forked after its parent used them has none.
pub fn adapters() -> Vec<Adapter> {
    find(Backends::PRIMARY).into_iter().flatten().map(|(adapter, _)| adapter).collect()
}

pub(super) fn find(backends: Backends) -> Result<Vec<(Adapter, wgpu::Adapter)>, DeviceError> {
    static DRIVERS: Owner = Owner::nobody();
    if !DRIVERS.claim() {
        return Err(DeviceError::Forked);
    }
    // Without flags no validation layer is loaded, which would slow the start.
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let handles = pollster::block_on(instance.enumerate_adapters(backends));
    let mut found: Vec<_> = handles.into_iter().map(|handle| (Adapter::describe(&handle), handle)).collect();
    found.sort_by_key(|(adapter, _)| (adapter.kind, !adapter.f64));
    Ok(found)
}

/// The place of the first adapter that suits. One that is asked for by name may be software.
pub(super) fn choose(adapters: &[&Adapter], name: Option<&str>, accept_software: bool) -> Result<usize, DeviceError> {
    let best = adapters.first().ok_or(DeviceError::NoAdapter)?;
    let Some(name) = name else {
        return if best.software && !accept_software {
            Err(DeviceError::OnlySoftware(best.name.clone()))
        } else {
            Ok(0)
        };
    };
    let part = name.to_lowercase();
    let names = || adapters.iter().map(|adapter| adapter.name.to_lowercase());
    let place = names().position(|known| known == part).or_else(|| names().position(|known| known.contains(&part)));
    place.ok_or_else(|| DeviceError::UnknownDevice {
        wanted: name.to_owned(),
        known: adapters.iter().map(|adapter| adapter.name.clone()).collect(),
    })
}

/// The place of the adapter for this seat, among those that are as good as the chosen one and also bear the name.
pub(super) fn deal(adapters: &[&Adapter], chosen: usize, name: Option<&str>, seat: usize) -> usize {
    let (best, part) = (adapters[chosen], name.unwrap_or_default().to_lowercase());
    let is_named = |other: &Adapter| match best.name.to_lowercase() == part {
        true => other.name == best.name,
        false => other.name.to_lowercase().contains(&part),
    };
    let is_alike = |other: &Adapter| (other.kind, other.api, other.f64) == (best.kind, best.api, best.f64);
    let places: Vec<_> = (chosen..adapters.len()).filter(|&i| is_named(adapters[i]) && is_alike(adapters[i])).collect();
    places[seat % places.len()]
}

impl Adapter {
    fn describe(handle: &wgpu::Adapter) -> Self {
        let (info, features, limits) = (handle.get_info(), handle.features(), handle.limits());
        let subgroups_off = std::env::var_os("GRAPESHOT_SUBGROUPS").is_some_and(|value| value == "off");
        Self {
            name: info.name,
            api: match info.backend {
                Backend::Vulkan => "Vulkan",
                Backend::Metal => "Metal",
                Backend::Dx12 => "DirectX 12",
                other => other.to_str(),
            },
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            kind: match info.device_type {
                DeviceType::DiscreteGpu => AdapterKind::Discrete,
                DeviceType::IntegratedGpu => AdapterKind::Integrated,
                DeviceType::VirtualGpu => AdapterKind::Virtual,
                DeviceType::Other => AdapterKind::Other,
                DeviceType::Cpu => AdapterKind::Software,
            },
            software: info.device_type == DeviceType::Cpu,
            f64: features.contains(F64_FEATURES),
            subgroup_sizes: (features.contains(Features::SUBGROUP) && !subgroups_off)
                .then_some([info.subgroup_min_size, info.subgroup_max_size]),
            max_binding_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
            max_workgroup_bytes: limits.max_compute_workgroup_storage_size,
        }
    }

    /// What to ask for when the device is opened.
    pub(super) fn features(&self) -> Features {
        let mut features = Features::IMMEDIATES;
        features.set(F64_FEATURES, self.f64);
        features.set(Features::SUBGROUP, self.subgroup_sizes.is_some());
        features
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adapter(name: &str, kind: AdapterKind) -> Adapter {
        Adapter {
            name: name.to_owned(),
            api: "Vulkan",
            driver: String::new(),
            kind,
            software: kind == AdapterKind::Software,
            f64: true,
            subgroup_sizes: None,
            max_binding_bytes: 1 << 27,
            max_workgroup_bytes: 1 << 14,
        }
    }

    #[test]
    fn a_whole_name_beats_a_part_of_one() {
        let all = [&adapter("RTX 4070 Ti", AdapterKind::Discrete), &adapter("RTX 4070", AdapterKind::Discrete)];
        assert_eq!(choose(&all, Some("rtx 4070"), false), Ok(1));
        assert_eq!(choose(&all, Some("4070"), false), Ok(0));
        let message = choose(&all, Some("Radeon"), false).unwrap_err().to_string();
        assert!(message.contains("`Radeon`") && message.contains("RTX 4070 Ti; RTX 4070"), "{message}");
    }

    #[test]
    fn workers_take_the_cards_in_turn() {
        let cards = ["RTX 4070", "RTX 4070 Ti", "RTX 4070"].map(|name| adapter(name, AdapterKind::Discrete));
        let all = [&cards[0], &cards[1], &cards[2], &adapter("Iris", AdapterKind::Integrated)];
        let dealt = |name| [0, 1, 2, 3].map(|seat| deal(&all, choose(&all, name, false).unwrap(), name, seat));
        assert_eq!(dealt(None), [0, 1, 2, 0]);
        assert_eq!(dealt(Some("RTX 4070")), [0, 2, 0, 2]);
        assert_eq!(dealt(Some("iris")), [3; 4]);
    }

    #[test]
    fn software_is_used_only_when_asked_for() {
        let all = [&adapter("llvmpipe", AdapterKind::Software)];
        assert_eq!(choose(&all, None, false), Err(DeviceError::OnlySoftware("llvmpipe".to_owned())));
        assert_eq!(choose(&all, None, true), Ok(0));
        assert_eq!(choose(&all, Some("llvm"), false), Ok(0));
    }

    #[test]
    fn a_machine_without_a_driver_has_no_adapter() {
        assert!(find(Backends::empty()).unwrap().is_empty());
        assert_eq!(choose(&[], Some("RTX"), true), Err(DeviceError::NoAdapter));
    }
}
