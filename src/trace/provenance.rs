//! Where a kernel or copy comes from, and how sure that is.

use super::services::Service;
use super::stacks::StackId;
use super::streams::Stream;

#[derive(Clone, Default)]
pub struct Context {
    /// A graph's work has the stream in which the graph was launched.
    pub stream: Option<Stream>,
    /// Of the call that launched it, or its graph.
    pub launch_stack: StackId,
    pub graph: Option<GraphRun>,
    /// Of a kernel that carries out calls of RCCL.
    pub service: Option<Service>,
}

impl Context {
    /// The stack that it is put down to. For a graph's work, that is its node's and not the replay's.
    pub fn stack(&self) -> Known<StackId> {
        match self.graph {
            Some(run) => run.stack,
            None if self.launch_stack.exists() => Known::Exactly(self.launch_stack),
            None => Known::Not,
        }
    }
}

/// The part that a kernel or copy has in a HIP graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GraphRun {
    /// Numbered from 1, in the order in which the process instantiated them.
    pub graph: u32,
    /// Counts the graph's launches from 1.
    pub replay: u64,
    /// Numbered from 1.
    pub node: Known<u32>,
    /// Of the call that captured or added the node.
    pub stack: Known<StackId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known<T> {
    Exactly(T),
    /// Several fit, and the trace cannot tell them apart.
    Ambiguous,
    Not,
}

impl<T> Known<T> {
    pub fn exactly(self) -> Option<T> {
        if let Self::Exactly(value) = self { Some(value) } else { None }
    }
}
