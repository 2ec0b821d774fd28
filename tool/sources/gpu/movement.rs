//! What a copy or fill moves, and between which memories.

use crate::format::labels::Transfer;
use crate::format::operation::{Ends, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    /// Its index among the GPUs that the process sees.
    pub agent: u32,
    pub host_gpu: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Host,
    Gpu(Device),
    /// Memory that another process has shared, on a GPU that we cannot name.
    OtherGpu,
}

impl Location {
    pub fn agent(self) -> Option<u32> {
        self.device().map(|device| device.agent)
    }

    fn host_gpu(self) -> Option<u16> {
        self.device()?.host_gpu.try_into().ok()
    }

    fn device(self) -> Option<Device> {
        if let Self::Gpu(device) = self { Some(device) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Movement {
    pub direction: Transfer,
    pub ends: Ends,
    pub bytes: u64,
}

impl Movement {
    pub fn copy(source: Location, destination: Location, bytes: u64) -> Self {
        let direction = match (source, destination) {
            (Location::Host, Location::Host) => Transfer::HostToHost,
            (Location::Host, _) => Transfer::HostToDevice,
            (_, Location::Host) => Transfer::DeviceToHost,
            _ => Transfer::DeviceToDevice,
        };
        let ends = Ends { source: source.host_gpu(), destination: destination.host_gpu() };
        Self { direction, ends, bytes }
    }

    pub fn fill(destination: Location, bytes: u64) -> Self {
        Self { direction: Transfer::Fill, ..Self::copy(Location::Host, destination, bytes) }
    }

    /// Two that complete as one. Only what they have in common is kept.
    pub fn with(self, other: Self) -> Self {
        let common = |a: Option<u16>, b| a.filter(|_| a == b);
        let is_alike = self.direction == other.direction;
        Self {
            direction: if is_alike { self.direction } else { Transfer::Undirected },
            ends: Ends {
                source: common(self.ends.source, other.ends.source),
                destination: common(self.ends.destination, other.ends.destination),
            },
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }

    /// The label and the work of its operation.
    pub fn recorded(self) -> (u32, Work) {
        (self.direction as u32, Work::Transfer { bytes: self.bytes, ends: self.ends })
    }
}
