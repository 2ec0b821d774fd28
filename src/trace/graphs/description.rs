//! What the events have said of a process's graphs so far.

use std::cell::OnceCell;
use std::rc::Rc;

use rocprof_rs::format::events::{COPY_NODE, FILL_NODE, KERNEL_NODE};
use rocprof_rs::format::labels::{FIXED, Transfer};
use rocprof_rs::text::demangle;
use rustc_hash::FxHashMap;

use super::plan::{Node, Plan, Signature};
use crate::trace::services::Served;
use crate::trace::{Event, Record, StackId, Trace};

/// The nodes of a larger graph are not told apart.
const MAX_NODES: usize = 1 << 18;
const MAX_EDGES: usize = 1 << 22;
const MAX_SERVED: usize = 1024;

/// A graph between two updates.
#[derive(Clone, Default)]
pub struct Description {
    pub nodes: Vec<Node>,
    edges: Rc<Vec<[u32; 2]>>,
    /// The calls of RCCL that a node carries out, by its number.
    pub served: FxHashMap<u32, Rc<[Served]>>,
    /// That it was made from.
    events: u64,
    plan: OnceCell<Rc<Plan>>,
}

impl Description {
    pub fn plan(&self, trace: &Trace) -> &Plan {
        self.plan.get_or_init(|| Plan::new(trace, &self.nodes, &self.edges).into())
    }

    pub fn plan_if_made(&self) -> Option<&Plan> {
        self.plan.get().map(Rc::as_ref)
    }
}

#[derive(Default)]
pub struct Descriptions {
    graphs: FxHashMap<u64, Rc<Description>>,
    /// Our numbers for kernels, by their readable names and by the program's numbers.
    names: FxHashMap<Vec<u8>, u32>,
    kernels: FxHashMap<u64, u32>,
}

impl Descriptions {
    pub fn add(&mut self, event: &Event) {
        let fields = event.fields;
        let graph = fields.unsigned("graph");
        let index = |field| (fields.unsigned(field) as u32).wrapping_sub(1);
        match event.class.name.as_str() {
            "graph" => _ = self.graphs.insert(graph, Rc::default()),
            "graph_destroy" => _ = self.graphs.remove(&graph),
            "graph_kernel" => {
                let next = self.names.len() as u32;
                let name = *self.names.entry(demangle(fields.text("name"))).or_insert(next);
                self.kernels.insert(fields.unsigned("kernel"), name);
            }
            "graph_node" if let Some(node) = self.node(fields) => self.change(graph, |graph| {
                graph.served.remove(&node.number);
                let index = index("node") as usize;
                if index == graph.nodes.len() && index < MAX_NODES {
                    graph.nodes.push(node);
                }
                graph.nodes.get_mut(index).map(|old| *old = node).is_some()
            }),
            "graph_exchange" if let Some(served) = Served::of_graph_node(fields) => {
                self.change(graph, |graph| {
                    let all = graph.served.entry(fields.unsigned("node") as u32).or_default();
                    if all.len() < MAX_SERVED {
                        *all = all.iter().copied().chain([served]).collect();
                    }
                    // The tracer does not count these.
                    false
                })
            }
            "graph_edge" => self.change(graph, |graph| {
                let has_room = graph.edges.len() < MAX_EDGES;
                Rc::make_mut(&mut graph.edges).extend(has_room.then(|| ["from", "to"].map(index)));
                has_room
            }),
            _ => {}
        }
    }

    /// An event counts only if it could be used. Replays that are under way keep the graph as it was.
    fn change(&mut self, graph: u64, apply: impl FnOnce(&mut Description) -> bool) {
        if let Some(graph) = self.graphs.get_mut(&graph).map(Rc::make_mut) {
            graph.plan.take();
            let is_used = apply(graph);
            graph.events += u64::from(is_used);
        }
    }

    fn node(&self, fields: Record) -> Option<Node> {
        let numbers = |names: [&str; 3]| names.map(|name| fields.unsigned(name) as u32);
        let signature = match fields.text("kind") {
            _ if fields.unsigned("enabled") == 0 => None,
            KERNEL_NODE => Some(Signature::Kernel {
                name: *self.kernels.get(&fields.unsigned("kernel"))?,
                blocks: numbers(["blocks_x", "blocks_y", "blocks_z"]),
                workgroup: numbers(["workgroup_x", "workgroup_y", "workgroup_z"]),
            }),
            kind @ (COPY_NODE | FILL_NODE) => Some(Signature::Sized {
                is_fill: kind == FILL_NODE,
                bytes: fields.unsigned("bytes"),
            }),
            _ => None,
        };
        Some(Node { number: fields.unsigned("node") as u32, signature, stack: StackId::of(fields) })
    }

    /// Unless some of the events that the tracer has written of it are missing.
    pub fn get(&self, graph: u64, events: u64) -> Option<Rc<Description>> {
        self.graphs.get(&graph).filter(|graph| events != 0 && graph.events == events).cloned()
    }

    pub fn kernel(&self, name: &[u8]) -> Option<u32> {
        self.names.get(name).copied()
    }
}

/// Whether work of this name is a fill, if it is a copy or fill at all.
pub fn is_fill(name: &[u8]) -> Option<bool> {
    let label = FIXED.iter().position(|fixed| fixed.as_bytes() == name)?;
    (label >= Transfer::HostToHost as usize).then_some(label == Transfer::Fill as usize)
}
