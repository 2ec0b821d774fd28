//! The replays of one process whose work may still come, in bounded memory.

use std::collections::VecDeque;
use std::rc::Rc;

use rocprof_rs::format::events::ID_BITS;
use rustc_hash::FxHashMap;

use super::description::{Description, Descriptions, is_fill};
use super::plan::{Answer, Group, Node, Signature};
use crate::trace::services::Service;
use crate::trace::{Event, Operation, Record, Trace, Work};

/// Of the replays that are kept, in nodes. It is several times what a process's queues hold.
const MAX_WEIGHT: usize = 1 << 18;
/// This many are kept whatever they weigh, and as many older ones that lack kernels.
const FEW: usize = 32;

pub struct Replay {
    pub graph: u32,
    pub number: u64,
    description: Option<Rc<Description>>,
    /// The count of each group of the plan. It is empty until the first work.
    done: Vec<u64>,
}

impl Replay {
    /// Counts a piece of work, and gives its group and, if it fits there, its node.
    pub fn advance(
        &mut self,
        trace: &Trace,
        signature: Signature,
        amount: u64,
    ) -> Option<(&Group, Option<Answer>)> {
        let plan = self.description.as_ref()?.plan(trace);
        let &place = plan.places.get(&signature)?;
        self.done.resize(plan.groups.len(), 0);
        let (group, done) = (&plan.groups[place], self.done[place]);
        self.done[place] = done.saturating_add(amount);
        Some((group, group.next(done, amount)))
    }

    /// Each group with its count, once there has been any work.
    pub fn counts(&self) -> impl Iterator<Item = (&Group, u64)> {
        let plan = self.description.as_ref().and_then(|it| it.plan_if_made());
        plan.into_iter().flat_map(|plan| &plan.groups).zip(self.done.iter().copied())
    }

    pub fn service(&self, node: u32) -> Option<Service> {
        let calls = self.description.as_ref()?.served.get(&node)?;
        Some(Service { calls: Rc::clone(calls), is_continued: false })
    }

    fn nodes(&self) -> &[Node] {
        self.description.as_ref().map_or(&[], |description| &description.nodes)
    }

    fn weight(&self) -> usize {
        const OWN: usize = 4;
        OWN + self.nodes().len()
    }

    fn lacks_kernels(&self) -> bool {
        let is_short = |(group, done): (&Group, u64)| {
            matches!(group.signature, Signature::Kernel { .. }) && done < group.total()
        };
        self.done.is_empty() || self.counts().any(is_short)
    }
}

#[derive(Default)]
pub struct Replays {
    descriptions: Descriptions,
    /// By correlation id.
    kept: FxHashMap<u64, Replay>,
    recent: VecDeque<u64>,
    weight: usize,
    /// A slow replay can be overtaken by any number of another stream's.
    overtaken: VecDeque<u64>,
    numbering: Numbering,
}

/// After `exec`, a process counts its graphs from 1 again.
#[derive(Default)]
struct Numbering {
    program: u64,
    earlier: u32,
    highest: u32,
}

impl Numbering {
    fn of(&mut self, correlation_id: u64, graph: u32) -> u32 {
        let program = correlation_id >> ID_BITS;
        if std::mem::replace(&mut self.program, program) != program {
            self.earlier = self.highest;
        }
        let number = self.earlier.saturating_add(graph);
        self.highest = self.highest.max(number);
        number
    }
}

impl Replays {
    /// `retire` is given the replays that make room.
    pub fn add(&mut self, event: &Event, mut retire: impl FnMut(Replay)) {
        if event.class.name != "graph_launch" {
            return self.descriptions.add(event);
        }
        self.launch(event.fields);
        while self.weight > MAX_WEIGHT
            && self.recent.len() > FEW
            && let Some(oldest) = self.recent.pop_front()
        {
            let replay = &self.kept[&oldest];
            self.weight -= replay.weight();
            let gone = if replay.lacks_kernels() {
                self.overtaken.push_back(oldest);
                (self.overtaken.len() > FEW).then(|| self.overtaken.pop_front()).flatten()
            } else {
                Some(oldest)
            };
            gone.and_then(|id| self.kept.remove(&id)).into_iter().for_each(&mut retire);
        }
    }

    fn launch(&mut self, fields: Record) {
        let [id, graph, number, events] =
            ["correlation_id", "graph", "replay", "described_by"].map(|name| fields.unsigned(name));
        // Only damage repeats an id.
        if id != 0 && !self.kept.contains_key(&id) {
            let description = self.descriptions.get(graph, events);
            let graph = self.numbering.of(id, graph as u32);
            let replay = Replay { graph, number, description, done: Vec::new() };
            self.weight += replay.weight();
            self.recent.push_back(id);
            self.kept.insert(id, replay);
        }
    }

    pub fn into_rest(mut self) -> impl Iterator<Item = Replay> {
        self.overtaken.into_iter().chain(self.recent).filter_map(move |id| self.kept.remove(&id))
    }

    /// Its replay, and its shares of that replay's groups.
    #[inline]
    pub fn of_operation(
        &mut self,
        operation: &Operation,
    ) -> Option<(&mut Replay, impl Iterator<Item = (Signature, u64)> + use<>)> {
        let replay = self.kept.get_mut(&operation.correlation_id)?;
        let signature = match operation.work {
            Work::Kernel { grid, workgroup, .. } => {
                // A node counts whole blocks, even if its launch had a part of one more.
                let blocks = |axis: usize| (grid[axis] / u64::from(workgroup[axis].max(1))) as u32;
                let name = self.descriptions.kernel(&operation.name);
                name.map(|name| Signature::Kernel {
                    name,
                    blocks: [0, 1, 2].map(blocks),
                    workgroup,
                })
            }
            Work::Copy { bytes, .. } => {
                is_fill(&operation.name).map(|is_fill| Signature::Sized { is_fill, bytes })
            }
        };
        Some((replay, signature.into_iter().flat_map(Signature::shares)))
    }

    pub fn get(&self, correlation_id: u64) -> Option<&Replay> {
        self.kept.get(&correlation_id)
    }

    /// A replay, and those of its nodes that can give work of this name.
    pub fn named(&self, correlation_id: u64, name: &[u8]) -> Option<(&Replay, Vec<Node>)> {
        let replay = self.kept.get(&correlation_id)?;
        let (kernel, fills) = (self.descriptions.kernel(name), is_fill(name));
        let fits = |node: &&Node| match node.signature {
            Some(Signature::Kernel { name, .. }) => Some(name) == kernel,
            Some(Signature::Sized { is_fill, .. }) => Some(is_fill) == fills,
            _ => false,
        };
        Some((replay, replay.nodes().iter().filter(fits).copied().collect()))
    }
}
