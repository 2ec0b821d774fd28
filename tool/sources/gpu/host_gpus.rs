//! Numbers the host's GPUs in the driver's order.
//!
//! The runtime's own numbers skip the GPUs that a container or a job's cgroup keeps from the process.
//! The driver lists those too, although it refuses to describe them.

use std::path::Path;

use crate::sys::driver;

const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PciAddress {
    pub domain: u32,
    /// The bus, device and function. The partitions of one GPU differ in the last.
    pub location: u32,
}

/// The address and the driver's id of each. A GPU that is kept from us has `None` and 0.
pub struct HostGpus(Vec<(Option<PciAddress>, u32)>);

impl HostGpus {
    pub fn read() -> Self {
        Self::read_in(Path::new(NODES))
    }

    fn read_in(nodes: &Path) -> Self {
        let mut gpus = Vec::new();
        for node in 0u32.. {
            let folder = nodes.join(node.to_string());
            if !driver::is_folder(&folder) {
                break;
            }
            let properties = driver::read(folder.join("properties")).unwrap_or_default();
            let value = |key: &str| {
                let mut lines = properties.lines().filter_map(|line| line.split_once(' '));
                lines.find(|line| line.0 == key)?.1.parse::<u32>().ok()
            };
            // A CPU is never kept from a process.
            if value("simd_count") != Some(0) {
                let address = value("domain").zip(value("location_id"));
                let address = address.map(|(domain, location)| PciAddress { domain, location });
                let id = driver::read(folder.join("gpu_id")).unwrap_or_default();
                gpus.push((address, id.trim().parse().unwrap_or(0)));
            }
        }
        Self(gpus)
    }

    /// `None` unless exactly one GPU has that address.
    pub fn index(&self, address: PciAddress) -> Option<u32> {
        let mut found = (0..).zip(&self.0).filter(|(_, gpu)| gpu.0 == Some(address));
        found.next().filter(|_| found.next().is_none()).map(|(index, _)| index)
    }

    /// What the driver's events call the GPU with this index; 0 if that is not known.
    pub fn driver_id(&self, index: u32) -> u32 {
        self.0.get(index as usize).map_or(0, |gpu| gpu.1)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn gpus_that_cannot_be_read_keep_their_numbers() {
        let nodes = tempfile::tempdir().unwrap();
        let cpu = Some("simd_count 0\nlocation_id 0\ndomain 0\n".to_owned());
        let gpu = |domain, location| {
            Some(format!("simd_count 416\nlocation_id {location}\ndomain {domain}\n"))
        };
        let all = [cpu.clone(), cpu, gpu(0, 7), None, None, gpu(1, 7), gpu(0, 9), gpu(0, 9)];
        for (node, properties) in all.into_iter().enumerate() {
            let folder = nodes.path().join(node.to_string());
            fs::create_dir(&folder).unwrap();
            if let Some(text) = properties {
                fs::write(folder.join("properties"), text).unwrap();
                fs::write(folder.join("gpu_id"), format!("{}\n", 100 + node)).unwrap();
            }
        }
        let gpus = HostGpus::read_in(nodes.path());
        let index = |(domain, location)| gpus.index(PciAddress { domain, location });
        assert_eq!([(0, 7), (1, 7), (0, 9), (0, 0)].map(index), [Some(0), Some(3), None, None]);
        assert_eq!([0, 1, 3, 6].map(|index| gpus.driver_id(index)), [102, 0, 105, 0]);
    }
}
