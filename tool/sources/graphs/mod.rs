//! Follows HIP's graphs, so that a reader can tell which node each piece of a replay's work is.
//!
//! HIP is asked for a graph's nodes when it is instantiated or updated. Only what HIP cannot say is
//! gathered from the calls that make nodes: their stacks, and the sizes of copies. All this goes on
//! while the recording is paused, but nothing is written until a launch is recorded.

mod calls;
mod executables;
mod hip;
mod makers;
mod shape;
mod types;

use std::sync::Mutex;

pub use self::calls::OBSERVERS;
use self::executables::Executables;
pub use self::hip::FUNCTIONS;
use self::hip::Hip;
pub use self::makers::CapturedExchange;
use self::makers::{Maker, Makers};
use self::shape::Shape;
use self::types::{Graph, Node, NodeType};
use super::stacks;
use crate::capture::Thread;
use crate::settings::Domains;
use crate::sys::fork_local::ForkLocal;
use crate::sys::lock;
use crate::sys::thread::{as_guest, as_sole_guest};

#[derive(Default)]
struct Graphs {
    makers: Makers,
    executables: Executables,
}

/// `work` must not call HIP, whose locks another thread may hold while it waits for this one.
fn with_graphs<T>(work: impl FnOnce(&mut Graphs) -> T) -> Option<T> {
    static GRAPHS: ForkLocal<Mutex<Graphs>> = ForkLocal::new();
    as_sole_guest(|| work(&mut lock(GRAPHS.get_or_init(Mutex::default))))
}

/// Only straight after a call of the program's that has succeeded.
fn ask<T>(question: impl FnOnce(&Hip) -> Option<T>) -> Option<T> {
    as_guest(|| question(&Hip::unless_noticed()?))?
}

fn shape_of(graph: Graph) -> Option<Shape> {
    let mut shape = ask(|hip| Shape::of(hip, graph))?;
    with_graphs(|graphs| shape.add_makers(&graphs.makers))?;
    Some(shape)
}

/// The thread is in a call that launches this executable graph, and has not queued its work yet.
pub fn note_replay(thread: &Thread, executable: u64) {
    if thread.process.settings.domains.intersects(Domains::GPU) {
        let origin = thread.origin.get().filter(|origin| origin.is_recorded());
        let correlation_id = origin.map(|origin| origin.correlation_id);
        with_graphs(|graphs| graphs.executables.launch(thread, executable, correlation_id));
    }
}

/// A launch, or a copy or fill of `bytes`, has succeeded while some stream was being captured.
pub fn note_captured(thread: &Thread, stream: u64, is_launch: bool, bytes: u64) {
    let captured = ask(|hip| {
        let (graph, node) = hip.capture_of(stream)?;
        let node = node?;
        ((hip.type_of(node)? == NodeType::Kernel) == is_launch).then_some((graph, node))
    });
    if let Some((graph, node)) = captured {
        let maker = Maker { stacks: stacks::capture(thread), bytes, ..Maker::default() };
        // Some calls succeed without adding a node, such as a copy of nothing.
        with_graphs(|graphs| graphs.makers.add_if_new(graph, node, maker));
    }
}

/// A stream that is being captured, and the node that its next one would follow.
pub struct Frontier {
    stream: u64,
    last: Option<Node>,
}

impl Frontier {
    pub fn of(stream: u64) -> Option<Self> {
        ask(|hip| hip.capture_of(stream)).map(|(_, last)| Self { stream, last })
    }
}

/// RCCL has launched. If its stream now ends in a new kernel, that one carries out the exchange.
pub fn note_exchange(before: Frontier, exchange: CapturedExchange) {
    let captured = ask(|hip| {
        let (graph, node) = hip.capture_of(before.stream).filter(|now| now.1 != before.last)?;
        (hip.type_of(node?)? == NodeType::Kernel).then_some((graph, node?))
    });
    if let Some((graph, node)) = captured {
        with_graphs(|graphs| graphs.makers.add_exchange(graph, node, exchange));
    }
}
