//! Finds the graph, the replay and the node of GPU work.
//!
//! Nothing in a packet names its node. So the work of a replay is matched to the nodes by what it is,
//! and among equal nodes by the order that the graph's edges force on them. One missing operation would
//! shift that order, so an earlier pass finds the replays whose work does not add up.

mod description;
mod doubts;
mod order;
mod plan;
mod replays;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;

pub use self::doubts::Doubts;
use self::doubts::Flaw;
use self::plan::{Answer, Signature};
use self::replays::{Replay, Replays};
use super::services::Service;
use super::{Event, GraphRun, Known, Operation, Trace};

/// Those of one process.
#[derive(Default)]
pub struct Graphs(Replays);

impl Graphs {
    /// Is given each event of the process's context streams that is not about a stream or a call.
    pub fn add(&mut self, event: &Event) {
        self.0.add(event, drop);
    }

    /// Is asked once for each operation, when that ends. `doubts` serves all processes.
    #[inline]
    pub fn find(
        &mut self,
        trace: &Trace,
        operation: &Operation,
        doubts: &OnceCell<Doubts>,
    ) -> Option<GraphRun> {
        let (replay, signatures) = self.0.of_operation(operation)?;
        let doubts = doubts.get_or_init(|| Doubts::gather(trace));
        let (graph, number) = ((operation.pid, replay.graph), replay.number);
        let mut best = None;
        for (signature, amount) in signatures {
            let Some((group, next)) = replay.advance(trace, signature, amount) else { continue };
            let answer = match (doubts.flaw(graph, number, signature), next) {
                (None, Some(next)) => next,
                (Some(_), _) if matches!(signature, Signature::Sized { .. }) => continue,
                (Some(Flaw::Shortage), _) => group.any,
                _ => group.any.doubted(),
            };
            best.get_or_insert(answer);
        }
        Some(run(replay, best))
    }

    pub fn service(&self, correlation_id: u64, run: &GraphRun) -> Option<Service> {
        self.0.get(correlation_id)?.service(run.node.exactly()?)
    }

    /// For a kernel that never finished, and has `later` of the same name behind it in its replay. RCCL
    /// runs the kernels of one communicator in the order of their capture.
    pub fn service_by_name(
        &self,
        correlation_id: u64,
        name: &[u8],
        later: usize,
    ) -> Option<Service> {
        let (replay, nodes) = self.0.named(correlation_id, name)?;
        replay.service(nodes.iter().nth_back(later)?.number)
    }

    /// For work that never finished, of which only the name is known.
    pub fn find_by_name(
        &self,
        trace: &Trace,
        correlation_id: u64,
        name: &[u8],
    ) -> Option<GraphRun> {
        let (replay, nodes) = self.0.named(correlation_id, name)?;
        Some(run(replay, (!nodes.is_empty()).then(|| Answer::among(trace, &nodes))))
    }
}

fn run(replay: &Replay, answer: Option<Answer>) -> GraphRun {
    let (node, stack) = answer.map_or((Known::Not, Known::Not), |it| (it.node, it.stack));
    GraphRun { graph: replay.graph, replay: replay.number, node, stack }
}
