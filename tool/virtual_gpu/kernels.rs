//! How a kernel behaves, which follows from its name.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::memory::Memory;
use super::settings::Settings;
use super::shaders::{self, Shader};
use super::{Fault, code_object, log};

const FAULT_AFTER_NS: u64 = 200_000_000;
const LATE_NS: u64 = 500_000_000;
const FUTURE_NS: u64 = 3_600_000_000_000;

/// A way to misbehave, for testing tools.
#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    Hang,
    Fault,
    TimeZero,
    TimeReversed,
    TimeOverlap,
    TimeLate,
    TimeFuture,
}

const QUIRKS: [(&str, Quirk); 7] = [
    ("vgpu_hang", Quirk::Hang),
    ("vgpu_fault", Quirk::Fault),
    ("vgpu_time_zero", Quirk::TimeZero),
    ("vgpu_time_reversed", Quirk::TimeReversed),
    ("vgpu_time_overlap", Quirk::TimeOverlap),
    ("vgpu_time_late", Quirk::TimeLate),
    ("vgpu_time_future", Quirk::TimeFuture),
];

pub struct Kernel {
    /// Escaped for the log.
    pub name: Vec<u8>,
    /// `None` if the grid decides.
    duration_ns: Option<u64>,
    pub quirk: Option<Quirk>,
    pub shader: Option<Shader>,
    pub raises_smi_events: bool,
    /// It reads the word at its argument address for the log.
    pub peeks: bool,
}

impl Kernel {
    pub fn new(name: &[u8], settings: &Settings) -> Self {
        let contains = |part: &[u8]| name.windows(part.len()).any(|window| window == part);
        let quirk = QUIRKS.iter().find(|(part, _)| contains(part.as_bytes())).map(|found| found.1);
        let slow = settings.slow.as_ref().filter(|slow| contains(&slow.substring));
        let duration_ns = match quirk {
            Some(Quirk::Hang) => Some(u64::MAX),
            Some(Quirk::Fault) => Some(FAULT_AFTER_NS),
            _ if contains(b"vgpu_grid_us") => None,
            _ => Some(settings.kernel_ns * (100 + slow.map_or(0, |slow| slow.percent)) / 100),
        };
        Self {
            name: log::escape(name),
            duration_ns,
            quirk,
            shader: shaders::of_hip(name),
            raises_smi_events: settings.smi_events && contains(b"vgpu_smi"),
            peeks: contains(b"vgpu_peek"),
        }
    }

    pub fn duration_ns(&self, grid_x: u64) -> u64 {
        self.duration_ns.unwrap_or(grid_x.saturating_mul(1000))
    }

    /// The times that the device reports for a run from `start` to `end`.
    pub fn stamps(&self, [start, end]: [u64; 2]) -> [u64; 2] {
        match self.quirk {
            Some(Quirk::TimeZero) => [0, 0],
            Some(Quirk::TimeReversed) => [end, start],
            Some(Quirk::TimeOverlap) => [start.saturating_sub(2 * (end - start)), end],
            Some(Quirk::TimeLate) => [start, end].map(|time| time.saturating_sub(LATE_NS)),
            Some(Quirk::TimeFuture) => [start, end].map(|time| time + FUTURE_NS),
            Some(Quirk::Hang | Quirk::Fault) | None => [start, end],
        }
    }
}

#[derive(Default)]
pub struct Kernels {
    /// Those seen since code was last loaded, by the address of their descriptor.
    loaded: BTreeMap<u64, Option<Arc<Kernel>>>,
    stand_ins: BTreeMap<&'static [u8], Arc<Kernel>>,
}

impl Kernels {
    /// Returns `None` for code that has no name.
    pub fn get(
        &mut self,
        descriptor: u64,
        memory: &Memory,
        settings: &Settings,
    ) -> Result<Option<Arc<Kernel>>, Fault> {
        if let Some(known) = self.loaded.get(&descriptor) {
            return Ok(known.clone());
        }
        memory.span(descriptor, 64)?;
        let kernel = code_object::kernel_name(memory, descriptor)
            .map(|name| Arc::new(Kernel::new(&name, settings)));
        self.loaded.insert(descriptor, kernel.clone());
        Ok(kernel)
    }

    /// The kernel that stands for nameless code, under a name that the device has given it.
    pub fn stand_in(&mut self, name: &'static [u8], settings: &Settings) -> Arc<Kernel> {
        self.stand_ins.entry(name).or_insert_with(|| Arc::new(Kernel::new(name, settings))).clone()
    }

    pub fn forget(&mut self) {
        self.loaded.clear();
    }

    /// Spares a test the code object.
    #[cfg(test)]
    pub fn define(&mut self, descriptor: u64, name: &[u8], settings: &Settings) {
        self.loaded.insert(descriptor, Some(Arc::new(Kernel::new(name, settings))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_decides_the_stamps() {
        let settings = Settings::from_pairs(&[("KERNEL_NS", "100")]).unwrap();
        let [start, end] = [LATE_NS + 1000, LATE_NS + 1100];
        for (name, stamps) in [
            ("_Z4gemmv", [start, end]),
            ("_Z14vgpu_time_zerov", [0, 0]),
            ("vgpu_time_reversed", [end, start]),
            ("vgpu_time_overlap", [start - 200, end]),
            ("vgpu_time_late", [1000, 1100]),
            ("vgpu_time_future", [start + FUTURE_NS, end + FUTURE_NS]),
        ] {
            assert_eq!(
                Kernel::new(name.as_bytes(), &settings).stamps([start, end]),
                stamps,
                "{name}"
            );
        }
    }

    #[test]
    fn the_name_decides_the_duration() {
        let settings = Settings::from_pairs(&[("KERNEL_NS", "1000"), ("SLOW", "gemm:30")]).unwrap();
        let durations = ["_Z4gemmv", "gem", "vgpu_grid_us", "vgpu_fault", "vgpu_hang"]
            .map(|name| Kernel::new(name.as_bytes(), &settings).duration_ns(7));
        assert_eq!(durations, [1300, 1000, 7000, FAULT_AFTER_NS, u64::MAX]);
    }
}
