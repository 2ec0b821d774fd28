//! The CPUs and GPUs of this machine, as the GPU driver describes them.

use std::collections::BTreeMap;
use std::fs;

use rocprof_rs::sys::driver;
use serde::{Deserialize, Serialize};

const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Node {
    pub number: u32,
    /// The chip of a GPU, or the model of a CPU.
    pub name: String,
    /// By the driver's names, with `gpu_id` among them.
    pub properties: BTreeMap<String, u64>,
}

/// In order. The driver refuses to describe a GPU that a container or a job's cgroup withholds.
pub fn nodes() -> Vec<Node> {
    let entries = fs::read_dir(NODES).into_iter().flatten().flatten();
    let mut numbers: Vec<u32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    numbers.sort_unstable();
    numbers.into_iter().filter_map(Node::read).collect()
}

impl Node {
    fn read(number: u32) -> Option<Self> {
        let read = |file| driver::read(format!("{NODES}/{number}/{file}"));
        let lines =
            format!("gpu_id {}\n{}", read("gpu_id").unwrap_or_default(), read("properties")?);
        let property = |line: &str| {
            let (name, value) = line.split_once(' ')?;
            Some((name.to_owned(), value.parse().ok()?))
        };
        let properties: BTreeMap<_, _> = lines.lines().filter_map(property).collect();
        let is_cpu = *properties.get("simd_count")? == 0;
        let name = if is_cpu { cpu_model() } else { read("name") };
        Some(Self { number, name: name.unwrap_or_default().trim().into(), properties })
    }

    /// 0 if the driver does not say.
    pub fn get(&self, property: &str) -> u64 {
        self.properties.get(property).copied().unwrap_or(0)
    }

    pub fn ratio(&self, dividend: &str, divisor: &str) -> u64 {
        self.get(dividend).checked_div(self.get(divisor)).unwrap_or(0)
    }

    pub fn is_gpu(&self) -> bool {
        self.get("simd_count") > 0
    }

    /// The driver gives two decimal digits each to the minor version and the stepping.
    pub fn gfx(&self) -> Option<String> {
        let version = Some(self.get("gfx_target_version")).filter(|&version| version > 0)?;
        Some(format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100))
    }
}

fn cpu_model() -> Option<String> {
    let text = fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = text.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.into())
}

#[test]
fn targets_are_named_as_the_compiler_names_them() {
    let gfx = |version| {
        let properties = [("gfx_target_version".into(), version)].into();
        Node { properties, ..Node::default() }.gfx().unwrap()
    };
    assert_eq!([90_010, 90_402, 110_501].map(gfx), ["gfx90a", "gfx942", "gfx1151"]);
}
