//! Numbers kernels in the order of their launches, which is not that of their starts once there are
//! several queues.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::convert::Infallible;

use rustc_hash::FxHashMap;

use super::{GpuRun, KernelRow, Query};
use crate::trace::{Class, Trace};

/// How many rows can wait for a kernel that was launched before them. Past this they go first.
const MAX_WAITING: usize = 1 << 18;
/// The same for [`Query::launches_nearly`], where as many always wait.
const WINDOW: usize = 1 << 15;

pub struct Numbered<'t> {
    /// From 0, among the kernels of the query.
    pub index: u64,
    /// The same among those of its queue.
    pub queue_index: u64,
    pub kernel: KernelRow<'t>,
}

impl Query {
    /// Visits the kernels in the order of launch. It takes four passes, and memory for each kernel.
    pub fn launches<'t, E>(
        &self,
        trace: &'t Trace,
        mut visit: impl FnMut(Numbered<'t>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut order = LaunchOrder::new(trace);
        let Ok(()) = self.kernels(trace, |kernel| {
            order.add(&kernel.run);
            Ok::<_, Infallible>(())
        });
        let mut indexes = order.into_indexes().into_iter();
        let (mut waiting, mut next) = (BTreeMap::new(), 0);
        let mut queue_lengths = FxHashMap::<u32, u64>::default();
        let mut emit = |(index, kernel): (u64, KernelRow<'t>)| {
            let length = queue_lengths.entry(kernel.run.queue).or_default();
            *length += 1;
            visit(Numbered { index, queue_index: *length - 1, kernel })
        };
        self.kernels(trace, |kernel| {
            waiting.extend(indexes.next().map(|index| (index, kernel)));
            while let is_full = waiting.len() > MAX_WAITING
                && let Some(first) = waiting.first_entry()
                && (*first.key() <= next || is_full)
            {
                next = next.max(first.key() + 1);
                emit(first.remove_entry())?;
            }
            Ok(())
        })?;
        waiting.into_iter().try_for_each(emit)
    }

    /// The same in two passes and bounded memory. A kernel comes too late if more than [`WINDOW`]
    /// others overtook it, and processes are interleaved by their kernels' starts.
    pub fn launches_nearly<'t, E>(
        &self,
        trace: &'t Trace,
        mut visit: impl FnMut(&KernelRow<'t>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut turns, mut position) = (Turns::new(trace), 0_usize);
        let (mut waiting, mut pids) =
            (FxHashMap::<u32, BTreeMap<_, _>>::default(), VecDeque::new());
        let mut emit = |of_process: Option<&mut BTreeMap<_, Box<_>>>| {
            of_process.and_then(BTreeMap::pop_first).map_or(Ok(()), |(_, kernel)| visit(&kernel))
        };
        self.kernels(trace, |kernel| {
            position += 1;
            let key = (turns.next(&kernel.run), kernel.run.start, Reverse(position));
            pids.push_back(kernel.run.pid);
            waiting.entry(kernel.run.pid).or_default().insert(key, Box::new(kernel));
            let is_full = pids.len() > WINDOW;
            emit(pids.pop_front_if(|_| is_full).and_then(|pid| waiting.get_mut(&pid)))
        })?;
        pids.into_iter().try_for_each(|pid| emit(waiting.get_mut(&pid)))
    }
}

struct Launch {
    /// Rises with the launches of one process. The kernels of a graph may share it.
    turn: u64,
    start: u64,
    /// The launch was no later than this.
    time: u64,
    /// Its place in the order of starts.
    position: usize,
}

#[derive(Default)]
struct Process {
    /// With counters, the tracer lists the launches. Each is a queue, a correlation id and a turn.
    listed: BTreeSet<(u32, u64, u64)>,
    latest_turn: u64,
}

/// Finds each kernel's [`Launch::turn`].
struct Turns {
    processes: FxHashMap<u32, Process>,
    /// The turn of each queue's latest kernel.
    queues: FxHashMap<u32, u64>,
}

impl Turns {
    fn new(trace: &Trace) -> Self {
        let (mut processes, mut turn) = (FxHashMap::<_, Process>::default(), 0);
        trace.events(&[Class::Process], |event| {
            if event.class.name == "kernel_dispatch" {
                let [queue, id] =
                    ["queue_id", "correlation_id"].map(|name| event.fields.unsigned(name));
                turn += 1;
                let listed = &mut processes.entry(event.packet.pid).or_default().listed;
                listed.insert((queue as u32, id, turn));
            }
        });
        Self { processes, queues: FxHashMap::default() }
    }

    /// Takes the kernels in the order of their starts.
    fn next(&mut self, run: &GpuRun) -> u64 {
        let process = self.processes.entry(run.pid).or_default();
        let (queue, id) = (run.queue, run.correlation_id);
        let listed = process.listed.range((queue, id, 0)..=(queue, id, u64::MAX)).next().copied();
        let own = match listed.and_then(|listed| process.listed.take(&listed)) {
            Some((.., turn)) => turn,
            None if id == 0 => process.latest_turn,
            None => id,
        };
        // When threads race for a queue, the call that began first need not win.
        let turn = self.queues.entry(queue).or_default();
        *turn = own.max(*turn);
        process.latest_turn = process.latest_turn.max(*turn);
        *turn
    }
}

struct LaunchOrder {
    turns: Turns,
    processes: BTreeMap<u32, Vec<Launch>>,
    count: usize,
}

impl LaunchOrder {
    fn new(trace: &Trace) -> Self {
        Self { turns: Turns::new(trace), processes: BTreeMap::new(), count: 0 }
    }

    /// Takes the kernels in the order of their starts.
    fn add(&mut self, run: &GpuRun) {
        let (turn, time) = (self.turns.next(run), run.launched.unwrap_or(run.start));
        let launch = Launch { turn, start: run.start, time, position: self.count };
        self.processes.entry(run.pid).or_default().push(launch);
        self.count += 1;
    }

    /// Processes know nothing of each other's turns, so they are interleaved by time.
    fn into_indexes(self) -> Vec<u64> {
        let mut all = Vec::new();
        for mut launches in self.processes.into_values() {
            // Of two kernels that start together, the one that ends first has the later position.
            launches.sort_by_key(|launch| (launch.turn, launch.start, Reverse(launch.position)));
            let mut time = u64::MAX;
            for launch in launches.iter_mut().rev() {
                time = time.min(launch.time);
                launch.time = time;
            }
            all.extend(launches.into_iter().map(|launch| (launch.time, launch.position)));
        }
        all.sort_by_key(|&(time, _)| time);
        let mut indexes = vec![0; all.len()];
        (0..).zip(all).for_each(|(index, (_, position))| indexes[position] = index);
        indexes
    }
}
