//! What the calls that made nodes have said of them.

use rustc_hash::FxHashMap;

use super::types::{Graph, Node};
use crate::format::exchange::Exchange;
use crate::sources::stacks::StackIds;

/// A call of RCCL that a kernel carries out at each replay.
#[derive(Clone, Copy, PartialEq)]
pub struct CapturedExchange {
    pub exchange: Exchange,
    pub cid: u16,
}

#[derive(Clone, Default)]
pub struct Maker {
    pub stacks: StackIds,
    /// Of a copy. HIP gives no size for most of them.
    pub bytes: u64,
    pub exchanges: Vec<CapturedExchange>,
}

/// Handles come back, so a graph's entries go when it is destroyed, and again when its handle is given
/// out. The nodes that HIP copies into a child graph are filed under the graph that got the child.
#[derive(Default)]
pub struct Makers(FxHashMap<Graph, FxHashMap<Node, Maker>>);

impl Makers {
    pub fn add(&mut self, graph: Graph, node: Node, maker: Maker) {
        self.0.entry(graph).or_default().insert(node, maker);
    }

    pub fn add_if_new(&mut self, graph: Graph, node: Node, maker: Maker) {
        self.0.entry(graph).or_default().entry(node).or_insert(maker);
    }

    pub fn add_exchange(&mut self, graph: Graph, node: Node, exchange: CapturedExchange) {
        self.0.entry(graph).or_default().entry(node).or_default().exchanges.push(exchange);
    }

    pub fn get(&self, graph: Graph, node: Node) -> Option<Maker> {
        self.0.get(&graph)?.get(&node).cloned()
    }

    pub fn resize(&mut self, node: Node, bytes: u64) {
        let known = self.0.values_mut().filter_map(|nodes| nodes.get_mut(&node));
        known.for_each(|maker| maker.bytes = bytes);
    }

    pub fn forget_node(&mut self, node: Node) {
        self.0.values_mut().for_each(|nodes| _ = nodes.remove(&node));
    }

    pub fn forget_graph(&mut self, graph: Graph) {
        self.0.remove(&graph);
    }
}
