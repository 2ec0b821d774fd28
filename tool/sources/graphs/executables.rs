//! The graphs that can be launched, and their events.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::makers::CapturedExchange;
use super::shape::{Member, Shape, Work};
use super::types::Node;
use crate::capture::Thread;
use crate::format::events::{
    COPY_NODE, FILL_NODE, GraphDescribed, GraphDestroyed, GraphEdge, GraphExchange, GraphKernel,
    GraphLaunch, GraphNode, KERNEL_NODE, OTHER_NODE,
};
use crate::sources::context::record;

#[derive(Default)]
pub struct Executables {
    live: FxHashMap<u64, Executable>,
    count: u32,
    kernels: Kernels,
}

impl Executables {
    /// Without a shape, its launches are only counted.
    pub fn add(&mut self, handle: u64, shape: Option<Shape>) {
        self.count += 1;
        self.live.insert(handle, Executable::new(self.count, shape.unwrap_or_default()));
    }

    pub fn get(&mut self, handle: u64) -> Option<&mut Executable> {
        self.live.get_mut(&handle)
    }

    pub fn remove(&mut self, thread: &Thread, handle: u64) {
        if let Some(gone) = self.live.remove(&handle).filter(|gone| gone.written.has_begun) {
            record(thread, GraphDestroyed { graph: gone.number });
        }
    }

    /// A launch that is not recorded has no id.
    pub fn launch(&mut self, thread: &Thread, handle: u64, correlation_id: Option<u64>) {
        if !self.live.contains_key(&handle) {
            self.add(handle, None);
        }
        let Some(graph) = self.live.get_mut(&handle) else { return };
        graph.replays += 1;
        if let Some(correlation_id) = correlation_id {
            let is_described =
                graph.is_known && graph.describe(thread, &mut self.kernels).is_some();
            let described_by = if is_described { graph.written.events } else { 0 };
            let (graph, replay) = (graph.number, graph.replays);
            record(thread, GraphLaunch { correlation_id, graph, replay, described_by });
        }
    }
}

/// The symbols that the trace has numbers for.
#[derive(Default)]
struct Kernels(FxHashMap<Arc<[u8]>, u32>);

impl Kernels {
    fn number(&mut self, thread: &Thread, symbol: &Arc<[u8]>) -> Option<u32> {
        self.0.get(symbol).copied().or_else(|| {
            let kernel = self.0.len() as u32 + 1;
            record(thread, GraphKernel { kernel, name: symbol }).then_some(())?;
            self.0.insert(Arc::clone(symbol), kernel);
            Some(kernel)
        })
    }
}

pub struct Executable {
    number: u32,
    replays: u64,
    shape: Shape,
    /// False after a change that we could not follow.
    is_known: bool,
    /// The program names a node by its handle in the graph that was instantiated.
    places: FxHashMap<Node, usize>,
    enabled: Vec<bool>,
    written: Written,
}

/// How much of a graph the trace has.
#[derive(Default)]
struct Written {
    has_begun: bool,
    events: u64,
    edges: usize,
    /// The nodes that it lacks, from the last on, and whether each is among them.
    owed: Vec<usize>,
    is_owed: Vec<bool>,
}

impl Written {
    fn owe(&mut self, node: usize) {
        if !std::mem::replace(&mut self.is_owed[node], true) {
            self.owed.push(node);
        }
    }
}

impl Executable {
    fn new(number: u32, shape: Shape) -> Self {
        let count = shape.nodes.len();
        let (owed, is_owed) = ((0..count).rev().collect(), vec![true; count]);
        Self {
            number,
            replays: 0,
            is_known: count > 0,
            places: shape.nodes.iter().map(|node| node.handle).zip(0..).collect(),
            enabled: vec![true; count],
            written: Written { owed, is_owed, ..Written::default() },
            shape,
        }
    }

    /// The nodes take the work and the stacks of another graph's.
    pub fn update(&mut self, new: Option<Shape>) {
        let new = new.filter(|new| new.can_be_paired(false));
        self.is_known = new.is_some_and(|new| self.replace(0..self.shape.nodes.len(), new));
    }

    /// The same for those of a child graph.
    pub fn update_child(&mut self, node: Node, new: Option<Shape>) {
        let new = new.filter(|new| new.can_be_paired(true));
        self.is_known &= self.places.get(&node).copied().zip(new).is_some_and(|(index, new)| {
            self.replace(index + 1..index + 1 + self.shape.nodes[index].work.inner(), new)
        });
    }

    fn replace(&mut self, nodes: std::ops::Range<usize>, new: Shape) -> bool {
        let mut pairs = self.shape.nodes[nodes.clone()].iter().zip(&new.nodes);
        let fits = pairs.all(|(old, new)| old.work.is_like(&new.work))
            && self.shape.is_joined_like(nodes.clone(), &new);
        for (index, Member { work, stacks, exchanges, .. }) in nodes.zip(new.nodes).filter(|_| fits)
        {
            let old = &mut self.shape.nodes[index];
            if (&old.work, old.stacks, &old.exchanges) != (&work, stacks, &exchanges) {
                (old.work, old.stacks, old.exchanges) = (work, stacks, exchanges);
                self.written.owe(index);
            }
        }
        fits
    }

    pub fn set_work(&mut self, node: Node, work: Option<Work>) {
        match (self.places.get(&node), work) {
            (Some(&index), Some(work)) if self.shape.nodes[index].work == work => {}
            (Some(&index), Some(work)) if self.shape.nodes[index].work.inner() == 0 => {
                self.shape.nodes[index].work = work;
                self.written.owe(index);
            }
            _ => self.is_known = false,
        }
    }

    pub fn enable(&mut self, node: Node, is_enabled: bool) {
        let Some(&index) = self.places.get(&node) else { return self.is_known = false };
        if std::mem::replace(&mut self.enabled[index], is_enabled) != is_enabled {
            self.written.owe(index);
        }
    }

    /// Writes what the trace lacks. If an event is lost, the next launch goes on from there.
    fn describe(&mut self, thread: &Thread, kernels: &mut Kernels) -> Option<()> {
        let (graph, written) = (self.number, &mut self.written);
        if !written.has_begun {
            record(thread, GraphDescribed { graph }).then_some(())?;
            written.has_begun = true;
        }
        while let Some(&index) = written.owed.last() {
            let Member { work, stacks, exchanges, .. } = &self.shape.nodes[index];
            let (kind, kernel, blocks, workgroup, bytes) = match *work {
                Work::Kernel { ref symbol, blocks, workgroup } => {
                    (KERNEL_NODE, kernels.number(thread, symbol)?, blocks, workgroup, 0)
                }
                Work::Copy(bytes) => (COPY_NODE, 0, [0; 3], [0; 3], bytes),
                Work::Fill(bytes) => (FILL_NODE, 0, [0; 3], [0; 3], bytes),
                Work::Child(_) | Work::Other => (OTHER_NODE, 0, [0; 3], [0; 3], 0),
            };
            let ([blocks_x, blocks_y, blocks_z], [workgroup_x, workgroup_y, workgroup_z]) =
                (blocks, workgroup);
            let event = GraphNode {
                graph,
                node: index as u32 + 1,
                kind,
                enabled: self.enabled[index].into(),
                kernel,
                blocks_x,
                blocks_y,
                blocks_z,
                workgroup_x,
                workgroup_y,
                workgroup_z,
                bytes,
                python_stack: stacks.python,
                native_stack: stacks.native,
            };
            record(thread, event).then_some(())?;
            for &CapturedExchange { exchange, cid } in exchanges {
                record(thread, GraphExchange { graph, node: index as u32 + 1, exchange, cid });
            }
            written.owed.pop();
            written.is_owed[index] = false;
            written.events += 1;
        }
        for edge in &self.shape.edges[written.edges..] {
            let [from, to] = edge.map(|end| end as u32 + 1);
            record(thread, GraphEdge { graph, from, to }).then_some(())?;
            written.edges += 1;
            written.events += 1;
        }
        Some(())
    }
}
