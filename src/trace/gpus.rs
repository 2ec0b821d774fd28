//! The GPUs of the recording host, and which of them each process's agents are.

use rustc_hash::FxHashMap;

use super::Trace;

/// The same for all processes of a host, and in the order of the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GpuIdentity {
    Host(u32),
    /// All that layout 1 has. A runtime that hides GPUs may number its nodes anew.
    Node(u32),
}

/// One device of the recording host.
#[derive(Debug)]
pub struct Gpu {
    pub identity: GpuIdentity,
    pub name: Vec<u8>,
    pub gfx: Vec<u8>,
}

impl Gpu {
    /// Such as `gfx90a`, with the product's name if it has another.
    pub fn model(&self) -> String {
        let [name, gfx] = [&self.name, &self.gfx].map(|text| rocprof_rs::text::printable(text));
        if name.is_empty() || name == gfx { gfx } else { format!("{name} ({gfx})") }
    }

    /// Its number among all GPUs of the host, whichever of them the processes saw.
    pub fn host_gpu(&self) -> Option<u32> {
        if let GpuIdentity::Host(number) = self.identity { Some(number) } else { None }
    }
}

/// What to add to the name of the GPU with this index: nothing if the host has the same number for it.
pub fn host_gpu_remark(index: usize, host_gpu: Option<u32>) -> String {
    let other = host_gpu.filter(|&number| number as usize != index);
    other.map(|number| format!(" (host GPU {number})")).unwrap_or_default()
}

/// The GPUs that any process saw, in the driver's order.
#[derive(Default)]
pub struct GpuTable {
    pub gpus: Vec<Gpu>,
    by_agent: FxHashMap<(u32, u32), usize>,
}

impl GpuTable {
    pub fn new(trace: &Trace) -> Self {
        let mut agents = Vec::new();
        for process in trace.processes() {
            agents.extend(process.agents.iter().map(|agent| {
                let identity =
                    agent.host_gpu.map_or(GpuIdentity::Node(agent.node), GpuIdentity::Host);
                (identity, process.pid, agent)
            }));
        }
        agents.sort_by_key(|(identity, ..)| *identity);
        let mut table = Self::default();
        for same in agents.chunk_by(|a, b| a.0 == b.0) {
            let (index, (identity, _, agent)) = (table.gpus.len(), same[0]);
            table.by_agent.extend(same.iter().map(|(_, pid, agent)| ((*pid, agent.id), index)));
            table.gpus.push(Gpu { identity, name: agent.name.clone(), gfx: agent.gfx.clone() });
        }
        table
    }

    /// An agent that its process did not describe keeps its own index, which may be past `gpus`.
    pub fn index(&self, pid: u32, agent: u32) -> usize {
        self.by_agent.get(&(pid, agent)).copied().unwrap_or(agent as usize)
    }
}
