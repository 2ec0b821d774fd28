//! The CPUs and GPUs of a host. The SDK goes by the driver's nodes, in which the CPUs come first.

use std::collections::BTreeMap;

use super::agent::{Agent, AgentId};
use crate::trace::Trace;
use crate::trace::rows::{CopyRow, GpuRun, Memory};
use crate::util::format::text;
use crate::util::topology::Node;

pub struct Agents {
    /// The node of the host's GPU 0. A runtime that hides GPUs numbers its nodes anew, so two ranks
    /// can have one node for different GPUs.
    first_gpu: u32,
    /// By their numbers.
    nodes: BTreeMap<u32, Node>,
    /// The target and the product of the GPUs that the trace describes.
    names: BTreeMap<u32, [String; 2]>,
    /// Empty if the driver has not been asked.
    readable: Vec<u32>,
}

impl Agents {
    /// Without the host's `topology`, they are only the GPUs that the processes saw, and the CPUs.
    pub fn of(trace: &Trace, topology: &[Node]) -> Self {
        let seen = || trace.processes().iter().flat_map(|process| &process.agents);
        let cpus = topology.iter().filter(|node| !node.is_gpu()).count() as u32;
        let firsts = seen().filter_map(|agent| agent.node.checked_sub(agent.host_gpu?));
        // A damaged trace may have any number.
        let guess = firsts.filter(|&first| first <= 1024).max().unwrap_or(1);
        let first_gpu = if topology.is_empty() { guess } else { cpus };
        let mut nodes = BTreeMap::from_iter(topology.iter().map(|it| (it.number, it.clone())));
        let mut names = BTreeMap::new();
        for agent in seen() {
            let (number, units) =
                (first_gpu.saturating_add(agent.host_gpu.unwrap_or(agent.id)), agent.units);
            names.insert(number, [&agent.gfx, &agent.name].map(|name| text(name).into_owned()));
            let properties = [
                ("gpu_id", agent.gpu_id),
                ("simd_count", units.count.saturating_mul(units.simds)),
                ("simd_per_cu", units.simds),
                ("max_waves_per_simd", units.waves.checked_div(units.simds).unwrap_or(0)),
                ("lds_size_in_kb", units.lds / 1024),
            ];
            let properties = properties.map(|(name, value)| (name.into(), value.into())).into();
            nodes.entry(number).or_insert(Node { number, properties, ..Node::default() });
        }
        (0..first_gpu).for_each(|number| _ = nodes.entry(number).or_default());
        Self { first_gpu, nodes, names, readable: topology.iter().map(|it| it.number).collect() }
    }

    pub fn all(&self) -> impl Iterator<Item = Agent> {
        self.nodes.keys().map(|&node| self.describe(self.at(node)))
    }

    pub fn describe(&self, id: AgentId) -> Agent {
        let node = self.nodes.get(&id.node).cloned().unwrap_or_default();
        let (vendor, [name, product], model) = match self.names.get(&id.node) {
            // AMD's `rocpd` gives up at an agent without a name.
            _ if !id.is_gpu && node.name.is_empty() => {
                ("CPU", ["CPU"; 2].map(Into::into), String::new())
            }
            _ if !id.is_gpu => ("CPU", [node.name.clone(), node.name.clone()], String::new()),
            Some(names) => ("AMD", names.clone(), node.name.clone()),
            None => ("AMD", [node.gfx().unwrap_or_default(), String::new()], node.name.clone()),
        };
        let is_visible = !id.is_gpu || self.names.contains_key(&id.node);
        Agent { id, name, vendor, product, model, is_visible, node }
    }

    fn at(&self, node: u32) -> AgentId {
        let logical = self.readable.binary_search(&node).map_or(node, |place| place as u32);
        let is_gpu = node >= self.first_gpu;
        let of_type = if is_gpu { logical.saturating_sub(self.first_gpu) } else { logical };
        AgentId { node, logical, of_type, is_gpu }
    }

    /// By the host's number for it. `None` stands for the host's memory.
    pub fn gpu(&self, host_gpu: Option<u32>) -> AgentId {
        self.at(host_gpu.map_or(0, |gpu| self.first_gpu.saturating_add(gpu)))
    }

    /// By its index into [`Trace::gpus`].
    pub fn gpu_of(&self, trace: &Trace, gpu: Option<usize>) -> AgentId {
        self.gpu(gpu.map(|gpu| trace.host_gpu(gpu).unwrap_or(gpu as u32)))
    }

    pub fn running(&self, run: &GpuRun) -> AgentId {
        self.gpu(run.host_gpu().or(Some(run.agent)))
    }

    /// The source and the destination. A GPU that is not known is taken for the one that copies.
    pub fn ends(&self, copy: &CopyRow) -> [AgentId; 2] {
        let [from, to] = copy.direction().unwrap_or([Memory::Device; 2]);
        [(from, copy.source), (to, copy.destination)].map(|end| match end {
            (Memory::Host, _) => self.gpu(None),
            (Memory::Device, None) => self.running(&copy.run),
            (Memory::Device, gpu) => self.gpu(gpu),
        })
    }
}
