//! Gives calls and GPU work their stacks, streams and graphs, in bounded memory.

use std::cell::OnceCell;
use std::collections::VecDeque;

use rocprof_rs::format::events::ID_BITS;
use rustc_hash::FxHashMap;

use super::graphs::{Doubts, Graphs};
use super::process::Unfinished;
use super::services::Batches;
use super::stacks::StackId;
use super::streams::Streams;
use super::{ApiName, Class, Context, Event, Operation, Trace};

/// Far more than the queues of a host hold. Past it, the busiest thread forgets its older half.
const MAX_REMEMBERED: usize = 1 << 19;

struct Launch {
    correlation_id: u64,
    handle: u64,
    stack: StackId,
}

#[derive(Default)]
struct Thread {
    /// In the order of their ids.
    launches: VecDeque<Launch>,
    next_call: StackId,
    /// Apart from that, since a walk may read the calls of HIP without those of MPI and RCCL.
    next_communication: StackId,
}

impl Thread {
    /// Like `partition_point` on the ids, but quick for recent ones, which are nearly all.
    fn count(&self, is_counted: impl Fn(u64) -> bool) -> usize {
        let (mut low, mut high, mut step) = (self.launches.len(), self.launches.len(), 1);
        while low > 0 && !is_counted(self.launches[low - 1].correlation_id) {
            (low, high, step) = (low.saturating_sub(step), low - 1, step * 2);
        }
        while low < high {
            let middle = low.midpoint(high);
            if is_counted(self.launches[middle].correlation_id) {
                low = middle + 1
            } else {
                high = middle
            }
        }
        low
    }

    /// The last one up to this id, in the same program: a thread keeps its number across `exec`.
    fn launch_for(&self, correlation_id: u64) -> Option<&Launch> {
        let after = self.count(|id| id <= correlation_id);
        let launch = self.launches.get(after.checked_sub(1)?)?;
        (launch.correlation_id >> ID_BITS == correlation_id >> ID_BITS).then_some(launch)
    }
}

#[derive(Default)]
struct Process {
    streams: Streams,
    graphs: Graphs,
    /// A change of stream may be missing.
    has_gaps: bool,
}

#[derive(Default)]
pub struct Contexts {
    threads: FxHashMap<(u32, u32), Thread>,
    processes: FxHashMap<u32, Process>,
    remembered: usize,
    pub batches: Batches,
    /// Gathered when a graph's work is first seen.
    doubts: OnceCell<Doubts>,
}

impl Contexts {
    pub fn new(trace: &Trace) -> Self {
        let mut contexts = Self::default();
        for file in trace.files_of(&[Class::Context]).iter().filter(|file| file.discarded > 0) {
            contexts.processes.entry(file.pid).or_default().has_gaps = true;
        }
        contexts
    }

    pub fn add(&mut self, event: &Event) {
        let (fields, pid) = (event.fields, event.packet.pid);
        let thread = self.threads.entry((pid, event.packet.tid)).or_default();
        let ids = || (fields.unsigned("stream"), fields.unsigned("correlation_id"));
        match event.class.name.as_str() {
            "launch_context" => {
                let ((handle, correlation_id), stack) = (ids(), StackId::of(fields));
                let place = thread.count(|id| id < correlation_id);
                thread.launches.insert(place, Launch { correlation_id, handle, stack });
                thread.next_call = StackId::default();
                self.remembered += 1;
                if self.remembered > MAX_REMEMBERED {
                    self.forget();
                }
            }
            "call_context" => thread.next_call = StackId::of(fields),
            "communication_context" => thread.next_communication = StackId::of(fields),
            "stream_create" => {
                let (handle, first_id) = ids();
                self.processes.entry(pid).or_default().streams.create(handle, first_id);
            }
            _ => self.processes.entry(pid).or_default().graphs.add(event),
        }
    }

    #[cold]
    fn forget(&mut self) {
        let all = self.threads.values_mut().map(|thread| &mut thread.launches);
        if let Some(busiest) = all.max_by_key(|launches| launches.len()) {
            self.remembered -= busiest.drain(..busiest.len() / 2).len();
        }
    }

    /// Of the call that a thread begins now. The id is 0 for one that launches nothing.
    pub fn stack_of_call(&mut self, thread: (u32, u32), correlation_id: u64) -> StackId {
        let next_call = self.threads.get_mut(&thread).map(|it| std::mem::take(&mut it.next_call));
        match correlation_id {
            0 => next_call.unwrap_or_default(),
            _ => self.stack_of_launch(thread, correlation_id),
        }
    }

    /// The same for a call of MPI or RCCL.
    pub fn stack_of_communication(&mut self, thread: (u32, u32)) -> StackId {
        let thread = self.threads.get_mut(&thread);
        thread.map(|it| std::mem::take(&mut it.next_communication)).unwrap_or_default()
    }

    pub fn stack_of_launch(&self, thread: (u32, u32), correlation_id: u64) -> StackId {
        let launch = self.threads.get(&thread).and_then(|it| it.launch_for(correlation_id));
        launch
            .filter(|it| it.correlation_id == correlation_id)
            .map(|it| it.stack)
            .unwrap_or_default()
    }

    pub fn of_operation(&mut self, trace: &Trace, operation: &Operation) -> Context {
        let Operation { pid, tid, correlation_id, .. } = *operation;
        let graphs = &mut self.processes.entry(pid).or_default().graphs;
        let graph = graphs.find(trace, operation, &self.doubts);
        let service = match &graph {
            _ if !operation.is_kernel() => None,
            Some(run) => graphs.service(correlation_id, run),
            None => self.batches.find((pid, tid), operation.agent, correlation_id, &operation.name),
        };
        Context { graph, service, ..self.of_launch((pid, tid), correlation_id) }
    }

    /// Of the first of a process's pieces of work that never finished, once all events have been added.
    fn of_unfinished(&mut self, trace: &Trace, pid: u32, all: &[Unfinished]) -> Context {
        let Unfinished { tid, correlation_id, agent, ref name, .. } = all[0];
        let graphs = &self.processes.entry(pid).or_default().graphs;
        let graph = graphs.find_by_name(trace, correlation_id, name);
        let service = if graph.is_some() {
            let later = all[1..]
                .iter()
                .filter(|it| (it.correlation_id, &it.name) == (correlation_id, name));
            graphs.service_by_name(correlation_id, name, later.count())
        } else {
            self.batches.find((pid, tid), agent, correlation_id, name)
        };
        Context { graph, service, ..self.of_launch((pid, tid), correlation_id) }
    }

    fn of_launch(&mut self, (pid, tid): (u32, u32), correlation_id: u64) -> Context {
        let launch = self.threads.get(&(pid, tid)).and_then(|it| it.launch_for(correlation_id));
        let own = launch.filter(|launch| launch.correlation_id == correlation_id);
        let process = self.processes.entry(pid).or_default();
        let trusted = if process.has_gaps { own } else { launch };
        let stream = trusted.and_then(|it| process.streams.find(it.handle, tid, correlation_id));
        let launch_stack = own.map(|it| it.stack).unwrap_or_default();
        Context { stream, launch_stack, graph: None, service: None }
    }
}

impl Trace {
    /// One for each of the process's unfinished operations.
    pub fn contexts_of_unfinished(&self, process: &super::Process) -> Vec<Context> {
        let files_of = |class| {
            let mut files = self.files_of(&[class]);
            files.retain(|file| file.pid == process.pid && !process.unfinished.is_empty());
            files
        };
        let mut contexts = Contexts::new(self);
        self.events_of(&files_of(Class::Context), |event| contexts.add(&event));
        self.events_of(&files_of(Class::Calls(ApiName::RCCL)), |event| {
            contexts.batches.add(&event)
        });
        let rests = (0..process.unfinished.len()).map(|first| &process.unfinished[first..]);
        rests.map(|rest| contexts.of_unfinished(self, process.pid, rest)).collect()
    }
}

#[test]
fn counting_from_the_back_finds_every_place() {
    let mut thread = Thread::default();
    for correlation_id in (0..40).map(|index| index / 2 * 3) {
        thread.launches.push_back(Launch { correlation_id, handle: 0, stack: StackId::default() });
        for limit in 0..60 {
            let expected = thread.launches.partition_point(|one| one.correlation_id < limit);
            assert_eq!(thread.count(|id| id < limit), expected);
        }
    }
}
