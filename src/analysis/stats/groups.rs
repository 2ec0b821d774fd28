//! Finds the group of a call or of GPU work, for `--by`.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::gpus::HostGpus;
use super::summary::Grouping;
use super::tally::{Group, Keyed, OTHERS};
use crate::analysis::capture::Capture;
use crate::analysis::lines::{self, BACKWARD, Lines};
use crate::trace::operators::Operator;
use crate::trace::{ApiName, Call, Class, Known, Operation, StackId, Stream, Trace};
use crate::util::format::counted;

pub const NO_OPERATOR: &str = "(no operator)";
const NO_STREAM: &str = "(no stream)";
const NO_GRAPH: &str = "(no graph)";
const MAX_GROUPS: usize = 4096;
/// A program can make streams and graphs without end.
const MAX_KNOWN: usize = 1 << 16;
/// Far more replays of one graph than can run side by side.
const MAX_RECENT_REPLAYS: usize = 256;

/// Whether a group of a shared table only says why its members have no other.
pub fn is_placeholder(group: &str) -> bool {
    let name = group.strip_suffix(BACKWARD).unwrap_or(group);
    [NO_OPERATOR, NO_STREAM, NO_GRAPH, OTHERS].contains(&name) || lines::is_placeholder(name)
}

/// The groups of all traces.
pub struct Groups {
    pub names: Keyed<Facts>,
}

#[derive(Default)]
pub struct Facts {
    replays: u64,
    recent_replays: BTreeSet<u64>,
}

impl Groups {
    pub fn new() -> Self {
        Self { names: Keyed::new(MAX_GROUPS) }
    }

    fn named(&mut self, name: &[u8]) -> Group {
        1 + self.names.index_of(0, name)
    }

    fn count_replay(&mut self, group: Group, replay: u64) {
        let facts = self.names.at(group - 1);
        facts.replays += u64::from(facts.recent_replays.insert(replay));
        if facts.recent_replays.len() > MAX_RECENT_REPLAYS {
            facts.recent_replays.pop_first();
        }
    }

    /// By group.
    pub fn into_names(self) -> Vec<Option<String>> {
        let name = |(_, name, facts): (_, String, Facts)| match facts.replays {
            1.. if name != OTHERS => Some(format!("{name} ({})", counted(facts.replays, "replay"))),
            _ => Some(name),
        };
        [None].into_iter().chain(self.names.into_entries().map(name)).collect()
    }
}

/// Stands for a group whose name takes time to work out.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Rank {
        pid: u32,
    },
    Gpu(usize),
    /// With the GPU, if the stream exists once for each.
    Stream {
        pid: u32,
        stream: Stream,
        gpu: Option<usize>,
    },
    Graph {
        pid: u32,
        graph: u32,
    },
    /// With the operator of backward work.
    Stack(StackId, Option<Operator>),
}

/// For one trace.
pub struct Grouper<'a> {
    by: Grouping,
    capture: &'a Capture,
    trace: &'a Trace,
    groups: &'a mut Groups,
    lines: &'a mut Lines,
    /// Streams and graphs are numbered in each process.
    names_processes: bool,
    /// A later counter pass runs the same replays again.
    is_repeat: bool,
    known: FxHashMap<Key, Group>,
}

impl<'a> Grouper<'a> {
    /// Whether the names of groups must say whose they are.
    pub fn needs_processes(by: Grouping, capture: &Capture) -> bool {
        let gpu_processes = |trace: &Trace| {
            let files = trace.files().iter().filter(|file| file.class == Class::Operations);
            BTreeSet::from_iter(files.map(|file| file.pid)).len()
        };
        let first_passes = capture.traces.iter().filter(|trace| !capture.is_repeat(trace));
        matches!(by, Grouping::Stream | Grouping::Graph)
            && first_passes.map(gpu_processes).sum::<usize>() > 1
    }

    pub fn new(
        by: Grouping,
        names_processes: bool,
        capture: &'a Capture,
        trace: &'a Trace,
        groups: &'a mut Groups,
        lines: &'a mut Lines,
    ) -> Self {
        let (is_repeat, known) = (capture.is_repeat(trace), FxHashMap::default());
        Self { by, capture, trace, groups, lines, names_processes, is_repeat, known }
    }

    /// For what has no more than a process, and perhaps a GPU.
    pub fn of_process(&mut self, pid: u32, gpu: Option<usize>, gpus: &HostGpus) -> Group {
        match (self.by, gpu) {
            (Grouping::Rank, _) => self.of_key(Key::Rank { pid }, gpus),
            (Grouping::Gpu, Some(gpu)) => self.of_key(Key::Gpu(gpu), gpus),
            (Grouping::Range, Some(_)) => self.of_range(None),
            _ => 0,
        }
    }

    pub fn of_call(&mut self, call: &Call, gpus: &HostGpus) -> Group {
        let operator = call.range.and_then(|ranges| ranges.operator());
        match self.by {
            Grouping::Range => self.of_range(call.range.map(|range| range.name())),
            Grouping::Line | Grouping::Function
                if call.api.name == ApiName::HIP || call.api.name.communicates() =>
            {
                self.of_line(Known::Exactly(call.stack), operator, gpus)
            }
            Grouping::Operator => self.of_operator(operator),
            _ => self.of_process(call.pid, None, gpus),
        }
    }

    pub fn of_operation(&mut self, operation: &Operation, gpus: &HostGpus) -> Group {
        let Operation { pid, gpu, ref context, .. } = *operation;
        let operator = operation.range.as_ref().and_then(|ranges| ranges.operator());
        match self.by {
            Grouping::Rank | Grouping::Gpu => self.of_process(pid, Some(gpu), gpus),
            Grouping::Range => self.of_range(operation.range.as_ref().map(|range| range.name())),
            Grouping::Line | Grouping::Function => {
                // A graph's work has the operator of the replay, which says nothing of a node's line.
                self.of_line(context.stack(), operator.filter(|_| context.graph.is_none()), gpus)
            }
            Grouping::Operator => self.of_operator(operator),
            Grouping::Stream => {
                let Some(stream) = context.stream else {
                    return self.groups.named(NO_STREAM.as_bytes());
                };
                let gpu = (!matches!(stream, Stream::Created(_))).then_some(gpu);
                self.of_key(Key::Stream { pid, stream, gpu }, gpus)
            }
            Grouping::Graph => {
                let Some(run) = context.graph else {
                    return self.groups.named(NO_GRAPH.as_bytes());
                };
                let group = self.of_key(Key::Graph { pid, graph: run.graph }, gpus);
                if !self.is_repeat {
                    self.groups.count_replay(group, run.replay);
                }
                group
            }
        }
    }

    fn of_range(&mut self, range: Option<&[u8]>) -> Group {
        self.groups.named(range.unwrap_or(b"(no range)"))
    }

    fn of_operator(&mut self, operator: Option<&Operator>) -> Group {
        let Some(operator) = operator else {
            return self.groups.named(NO_OPERATOR.as_bytes());
        };
        match operator.backward_of() {
            Some(forward) => self.groups.named(&[&forward, BACKWARD.as_bytes()].concat()),
            None => self.groups.named(operator.name()),
        }
    }

    fn of_line(
        &mut self,
        own: Known<StackId>,
        operator: Option<&Operator>,
        gpus: &HostGpus,
    ) -> Group {
        let own = match own {
            Known::Exactly(stack) => stack,
            Known::Ambiguous => return self.groups.named(lines::AMBIGUOUS.as_bytes()),
            Known::Not => StackId::default(),
        };
        let backward = operator.filter(|it| it.is_backward());
        self.of_key(Key::Stack(own, backward.cloned()), gpus)
    }

    fn of_key(&mut self, key: Key, gpus: &HostGpus) -> Group {
        if let Some(&group) = self.known.get(&key) {
            return group;
        }
        if self.known.len() == MAX_KNOWN {
            self.known.clear();
        }
        let name = self.name(&key, gpus);
        *self.known.entry(key).or_insert(self.groups.named(name.as_bytes()))
    }

    fn name(&mut self, key: &Key, gpus: &HostGpus) -> String {
        match *key {
            Key::Rank { pid } => self.capture.rank_name(self.trace, pid),
            Key::Gpu(gpu) => gpus.name(gpu),
            Key::Stream { pid, stream, gpu } => {
                let gpu = gpu.map(|gpu| format!(" on {}", gpus.name(gpu))).unwrap_or_default();
                format!("{}{stream}{gpu}", self.process_prefix(pid))
            }
            Key::Graph { pid, graph } => format!("{}graph {graph}", self.process_prefix(pid)),
            Key::Stack(stack, None) => self.lines.name(self.trace, stack),
            Key::Stack(stack, Some(ref operator)) => {
                self.lines.name_backward(self.trace, stack, operator)
            }
        }
    }

    /// A rank alone would not do, since a rank's children share it.
    fn process_prefix(&self, pid: u32) -> String {
        if !self.names_processes {
            return String::new();
        }
        match self.trace.rank_of(pid) {
            Some(rank) => format!("rank {rank}, process {pid}, "),
            None => format!("{}process {pid}, ", self.capture.host_prefix(self.trace)),
        }
    }
}
