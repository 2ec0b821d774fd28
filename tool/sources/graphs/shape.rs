//! The nodes and edges of a graph at one moment, with those of its child graphs.

use std::collections::hash_map::Entry;
use std::mem::discriminant;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::{FxHashMap, FxHashSet};

use super::hip::Hip;
use super::makers::{CapturedExchange, Maker, Makers};
use super::types::{Graph, KernelParameters, Node, NodeType};
use crate::sources::stacks::StackIds;

#[derive(Clone, PartialEq)]
pub enum Work {
    Kernel {
        symbol: Arc<[u8]>,
        blocks: [u32; 3],
        workgroup: [u32; 3],
    },
    Copy(u64),
    Fill(u64),
    /// The child's nodes are the next ones, this many.
    Child(usize),
    Other,
}

impl Work {
    pub fn kernel(symbol: Arc<[u8]>, parameters: KernelParameters) -> Self {
        Self::Kernel { symbol, blocks: parameters.blocks, workgroup: parameters.workgroup }
    }

    /// Whether an update can turn one into the other.
    pub fn is_like(&self, other: &Self) -> bool {
        discriminant(self) == discriminant(other) && self.inner() == other.inner()
    }

    pub fn inner(&self) -> usize {
        if let Self::Child(count) = *self { count } else { 0 }
    }
}

pub struct Member {
    pub handle: Node,
    pub work: Work,
    pub stacks: StackIds,
    pub exchanges: Vec<CapturedExchange>,
    /// An index into the shape's `graphs`.
    graph: usize,
}

impl Member {
    pub fn maker(&self) -> Maker {
        let bytes = if let Work::Copy(bytes) = self.work { bytes } else { 0 };
        Maker { stacks: self.stacks, bytes, exchanges: self.exchanges.clone() }
    }
}

#[derive(Default)]
pub struct Shape {
    pub nodes: Vec<Member>,
    pub edges: Vec<[usize; 2]>,
    /// Each with the index of the graph around it.
    graphs: Vec<(Graph, Option<usize>)>,
    is_chain: bool,
    has_child_with_branches: bool,
}

/// Whether the program has ever joined nodes that were there already, which can make an older one wait
/// for a newer.
pub static HAS_LATE_EDGES: AtomicBool = AtomicBool::new(false);

type Symbols = FxHashMap<usize, Arc<[u8]>>;

impl Shape {
    pub fn of(hip: &Hip, graph: Graph) -> Option<Self> {
        let mut shape = Self::default();
        shape.is_chain = shape.append(hip, (graph, None), &mut Symbols::default())?.is_some();
        Some(shape)
    }

    /// Returns the graph's first node and its last, if it is one chain.
    fn append(
        &mut self,
        hip: &Hip,
        graph: (Graph, Option<usize>),
        symbols: &mut Symbols,
    ) -> Option<Option<[usize; 2]>> {
        let edges = hip.edges(graph.0).filter(|edges| !has_cycle(edges))?;
        let (handles, own) = (hip.nodes(graph.0)?, self.graphs.len());
        self.graphs.push(graph);
        let ends = ends_of_chain(&handles, &edges);
        // Of each node, its index and that of the node which those after it wait for.
        let mut places = FxHashMap::default();
        for &handle in &handles {
            let (index, stacks, exchanges) = (self.nodes.len(), StackIds::default(), Vec::new());
            self.nodes.push(Member { handle, work: Work::Other, stacks, exchanges, graph: own });
            let mut end = Some(index);
            self.nodes[index].work = match hip.type_of(handle)? {
                NodeType::Kernel => {
                    let kernel = hip.kernel(handle)?;
                    let symbol = match symbols.entry(kernel.function) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(new) => new.insert(hip.symbol(kernel.function)?.into()),
                    };
                    Work::kernel(Arc::clone(symbol), kernel)
                }
                NodeType::Copy => Work::Copy(0),
                NodeType::Fill => Work::Fill(hip.fill(handle)?.bytes()),
                NodeType::Child => {
                    // HIP 6.3 keeps to the edges around a child only if neither graph has branches.
                    let chain = self.append(hip, (hip.child(handle)?, Some(own)), symbols)?;
                    self.has_child_with_branches |= chain.is_none();
                    let chain = chain.filter(|_| ends.is_some());
                    self.edges.extend(chain.map(|[first, _]| [index, first]));
                    end = chain.map(|[_, last]| last);
                    Work::Child(self.nodes.len() - index - 1)
                }
                NodeType::Other => Work::Other,
            };
            places.insert(handle, (index, end));
        }
        for (from, to) in if hip.is_before_7() { without_crossings(edges) } else { edges } {
            let ((_, end), (to, _)) = (places.get(&from)?, places.get(&to)?);
            self.edges.extend(end.map(|end| [end, *to]));
        }
        let ends = ends.filter(|_| places.values().all(|(_, end)| end.is_some()));
        Some(ends.and_then(|[first, last]| Some([places[&first].0, places[&last].1?])))
    }

    pub fn add_makers(&mut self, makers: &Makers) {
        for node in &mut self.nodes {
            let around = |graph: &(Graph, Option<usize>)| Some(self.graphs[graph.1?]);
            let mut graphs = std::iter::successors(Some(self.graphs[node.graph]), around);
            let maker = graphs.find_map(|(graph, _)| makers.get(graph, node.handle));
            let Maker { stacks, bytes, exchanges } = maker.unwrap_or_default();
            (node.stacks, node.exchanges) = (stacks, exchanges);
            // Older releases have further types for copies.
            if matches!(node.work, Work::Copy(_) | Work::Other) && bytes > 0 {
                node.work = Work::Copy(bytes);
            }
        }
    }

    /// HIP updates a child's nodes in the order in which they were added, and does not tell that order.
    /// It is ours for certain only in a chain that has grown from its start.
    pub fn can_be_paired(&self, is_child: bool) -> bool {
        let has_long_child = self.nodes.iter().any(|node| node.work.inner() > 1)
            || (is_child && self.nodes.len() > 1);
        let has_branches = self.has_child_with_branches || (is_child && !self.is_chain);
        !has_long_child || !(has_branches || HAS_LATE_EDGES.load(Relaxed))
    }

    /// Whether these nodes of ours are joined as `other`'s are, in the same order. HIP pairs the nodes of
    /// two graphs by an order that differs between its releases, and only then do they all agree.
    pub fn is_joined_like(&self, nodes: std::ops::Range<usize>, other: &Self) -> bool {
        let within = self.edges.iter().filter(|edge| edge.iter().all(|end| nodes.contains(end)));
        nodes.len() == other.nodes.len()
            && within.map(|edge| edge.map(|end| end - nodes.start)).eq(other.edges.iter().copied())
    }
}

/// Older releases can overlook an edge that is not the first from its node, and not the only one to the
/// other. The edges from one node come together.
fn without_crossings(mut edges: Vec<(Node, Node)>) -> Vec<(Node, Node)> {
    let mut arrivals = FxHashMap::<Node, usize>::default();
    edges.iter().for_each(|edge| *arrivals.entry(edge.1).or_default() += 1);
    let mut last = None;
    edges.retain(|&(from, to)| last.replace(from) != Some(from) || arrivals[&to] == 1);
    edges
}

/// Without a cycle, one edge fewer than nodes, and one node at each end, leave room for no branch.
fn ends_of_chain(nodes: &[Node], edges: &[(Node, Node)]) -> Option<[Node; 2]> {
    let (from, to): (FxHashSet<_>, FxHashSet<_>) = edges.iter().copied().unzip();
    let outside = |set: FxHashSet<Node>| {
        let is_whole = set.len() == edges.len() && edges.len() + 1 == nodes.len();
        nodes.iter().copied().find(|node| is_whole && !set.contains(node))
    };
    Some([outside(to)?, outside(from)?])
}

/// HIP copies such a graph, but refuses to list its nodes.
fn has_cycle(edges: &[(Node, Node)]) -> bool {
    let mut nodes = FxHashMap::<Node, (usize, Vec<Node>)>::default();
    for &(from, to) in edges {
        nodes.entry(from).or_default().1.push(to);
        nodes.entry(to).or_default().0 += 1;
    }
    let mut ready =
        Vec::from_iter(nodes.iter().filter(|(_, one)| one.0 == 0).map(|(&node, _)| node));
    while let Some((_, later)) = ready.pop().and_then(|node| nodes.remove(&node)) {
        for node in later {
            let awaited = &mut nodes.entry(node).or_default().0;
            *awaited -= 1;
            ready.extend((*awaited == 0).then_some(node));
        }
    }
    !nodes.is_empty()
}
