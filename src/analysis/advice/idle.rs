//! Finds out why a GPU was idle, from what the thread that launched its next work was doing.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::calls::HostCall;
use super::tally::Spot;
use crate::trace::{Call, Operation, Trace};

/// Past this many calls and open gaps in all, the busiest thread gives up its older half.
const MAX_REMEMBERED: usize = 1 << 16;
/// A thread that asks again so soon whether work has finished is polling for it.
const MAX_POLL_INTERVAL_NS: u64 = 2_000_000;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Causes {
    /// The next work was not launched yet, and its thread was not waiting.
    pub host_late_ns: u64,
    /// That thread was in a call that stops the host or in one of MPI, or was polling.
    pub host_waiting_ns: u64,
    /// The work was launched, and waited for other work or for its dispatch.
    pub work_waiting_ns: u64,
    /// The launching call is not in the trace, or the recording was paused.
    pub unknown_ns: u64,
}

impl Causes {
    pub fn add(&mut self, more: &Self) {
        self.host_late_ns = self.host_late_ns.saturating_add(more.host_late_ns);
        self.host_waiting_ns = self.host_waiting_ns.saturating_add(more.host_waiting_ns);
        self.work_waiting_ns = self.work_waiting_ns.saturating_add(more.work_waiting_ns);
        self.unknown_ns = self.unknown_ns.saturating_add(more.unknown_ns);
    }

    pub fn total(&self) -> u64 {
        let others = [self.host_waiting_ns, self.work_waiting_ns, self.unknown_ns];
        others.into_iter().fold(self.host_late_ns, u64::saturating_add)
    }
}

/// A time in which a GPU ran nothing, between two pieces of its work.
pub struct Gap<'t> {
    pub gpu: usize,
    pub time: Range<u64>,
    /// The work that ends it, and its process.
    pub next: Spot<'t>,
    pub pid: u32,
    pub causes: Causes,
    /// The part of `host_late_ns` that was spent outside of every [`HostCall`].
    pub own_work: u64,
    /// The last call before the launch that stopped its thread, if that returned during the gap.
    pub after: Option<Rc<HostCall<'t>>>,
    /// The launching call, if it stopped its thread too.
    pub within: Option<Rc<HostCall<'t>>>,
    /// Work that was launched while the recording was paused may have run in it.
    pub is_unseen: bool,
    launched: Option<u64>,
}

/// A call or a time of polling, and how long its thread had been in such before it.
struct Past<'t> {
    start: u64,
    end: u64,
    before: Spent,
    is_waiting: bool,
    blocking: Option<Rc<HostCall<'t>>>,
}

#[derive(Clone, Copy, Default)]
struct Spent {
    in_calls: u64,
    waiting: u64,
}

impl Past<'_> {
    fn spent_until(&self, time: u64) -> Spent {
        let inside = time.min(self.end).saturating_sub(self.start);
        let waiting = self.before.waiting + if self.is_waiting { inside } else { 0 };
        Spent { in_calls: self.before.in_calls + inside, waiting }
    }
}

#[derive(Default)]
struct Thread<'t> {
    calls: VecDeque<Past<'t>>,
    /// The calls before this time are forgotten.
    known_from: u64,
    /// The end of its last call, if that was a query that found the work unfinished.
    asked_in_vain: Option<u64>,
    /// Their launching call has not returned yet.
    open: Vec<Gap<'t>>,
}

impl<'t> Thread<'t> {
    /// False for a call that overlaps the last, as a signal handler's does.
    fn push(
        &mut self,
        time: Range<u64>,
        is_waiting: bool,
        blocking: Option<Rc<HostCall<'t>>>,
    ) -> bool {
        let (Range { start, end }, last) = (time, self.calls.back());
        if last.is_some_and(|last| start < last.end) {
            return false;
        }
        let before = last.map(|last| last.spent_until(start)).unwrap_or_default();
        self.calls.push_back(Past { start, end, before, is_waiting, blocking });
        true
    }

    fn has_passed(&self, time: u64) -> bool {
        self.calls.back().is_some_and(|last| last.start >= time)
    }

    /// How many calls began before `time`. Nearly all questions are about the last few.
    fn calls_before(&self, time: u64) -> usize {
        let recent = self.calls.iter().rev().take(8).position(|call| call.start < time);
        let search = || self.calls.partition_point(|call| call.start < time);
        recent.map_or_else(search, |later| self.calls.len() - later)
    }

    fn spent_until(&self, time: u64) -> Spent {
        let call = self.calls.get(self.calls_before(time).saturating_sub(1));
        call.map(|call| call.spent_until(time)).unwrap_or_default()
    }

    fn explain(&self, gap: &mut Gap<'t>) {
        let Range { start, end } = gap.time;
        let launch = gap.launched.map(|time| (time, self.calls_before(time)));
        let found = launch
            .filter(|&(time, index)| self.calls.get(index).is_some_and(|call| call.start == time));
        let Some((_, index)) = found else {
            let was_queued = gap.launched.is_some_and(|time| time <= start);
            let Causes { work_waiting_ns, unknown_ns, .. } = &mut gap.causes;
            return *if was_queued { work_waiting_ns } else { unknown_ns } = end - start;
        };
        let launch = &self.calls[index];
        let returned = launch.end.clamp(start, end);
        let known = self.known_from.clamp(start, returned);
        if known < returned {
            let [from, to] = [known, returned].map(|time| self.spent_until(time));
            gap.causes.host_waiting_ns = to.waiting - from.waiting;
            gap.causes.host_late_ns = returned - known - gap.causes.host_waiting_ns;
            gap.own_work = returned - known - (to.in_calls - from.in_calls);
            let during = self.calls.range(..index).rev().take_while(|call| call.end > start);
            gap.after = during.filter_map(|call| call.blocking.clone()).next();
            gap.within.clone_from(&launch.blocking);
        }
        gap.causes.unknown_ns = known - start;
        gap.causes.work_waiting_ns = end - returned;
    }

    fn close(&mut self, are_all_due: bool, visit: &mut impl FnMut(&Gap<'t>)) -> usize {
        let mut open = std::mem::take(&mut self.open);
        let is_due = |gap: &mut Gap| are_all_due || self.has_passed(gap.launched.unwrap_or(0));
        let explain = |mut gap| {
            self.explain(&mut gap);
            visit(&gap);
        };
        let closed = open.extract_if(.., is_due).map(explain).count();
        self.open = open;
        closed
    }
}

/// Those of one trace, cut to a window of time.
pub struct Gaps<'t> {
    window: Range<u64>,
    threads: FxHashMap<(u32, u32), Thread<'t>>,
    remembered: usize,
    /// By pid, for the processes that have any.
    pauses: FxHashMap<u32, Vec<Range<u64>>>,
    /// By GPU, of the work that has ended.
    last_launches: FxHashMap<usize, u64>,
}

impl<'t> Gaps<'t> {
    pub fn new(trace: &Trace, window: Range<u64>) -> Self {
        let pauses = trace.processes().iter().map(|process| (process.pid, process.pauses()));
        let pauses = pauses.filter(|(_, pauses)| !pauses.is_empty()).collect();
        let (threads, last_launches) = Default::default();
        Self { window, threads, remembered: 0, pauses, last_launches }
    }

    pub fn add_call(&mut self, call: HostCall<'t>, mut visit: impl FnMut(&Gap<'t>)) {
        let thread = self.threads.entry((call.pid, call.tid)).or_default();
        thread.asked_in_vain = None;
        let (time, is_waiting) = (call.start..call.end, call.stops_host);
        if !thread.push(time, is_waiting, is_waiting.then(|| Rc::new(call))) {
            return;
        }
        if !thread.open.is_empty() {
            self.remembered -= thread.close(false, &mut visit);
        }
        self.remember(&mut visit);
    }

    /// For a call that waits for other ranks.
    pub fn add_wait(&mut self, call: &Call, mut visit: impl FnMut(&Gap<'t>)) {
        let thread = self.threads.entry((call.pid, call.tid)).or_default();
        if call.end.is_some_and(|end| thread.push(call.start..end.max(call.start), true, None)) {
            self.remember(&mut visit);
        }
    }

    pub fn add_query(&mut self, call: &HostCall, is_ready: bool, mut visit: impl FnMut(&Gap<'t>)) {
        let thread = self.threads.entry((call.pid, call.tid)).or_default();
        let asked = std::mem::replace(&mut thread.asked_in_vain, (!is_ready).then_some(call.end));
        let is_recent = |&since: &u64| {
            (since..=since.saturating_add(MAX_POLL_INTERVAL_NS)).contains(&call.start)
        };
        let Some(since) = asked.filter(is_recent) else { return };
        if let Some(polling) = thread.calls.back_mut().filter(|it| it.is_waiting && it.end == since)
        {
            polling.end = call.end;
        } else if thread.push(since..call.end, true, None) {
            self.remember(&mut visit);
        }
    }

    pub fn add_operation(&mut self, operation: &Operation<'t>, mut visit: impl FnMut(&Gap<'t>)) {
        let Operation { pid, tid, gpu, launched, .. } = *operation;
        let is_unseen = self.follows_pause(operation);
        let launched = launched.filter(|_| !is_unseen);
        let Some(since) = operation.idle_since else { return };
        let time = since.max(self.window.start)..operation.start.min(self.window.end);
        if time.is_empty() {
            return;
        }
        let (next, causes) = (Spot::of_operation(operation), Causes::default());
        let mut gap = Gap {
            gpu,
            time,
            next,
            pid,
            causes,
            own_work: 0,
            after: None,
            within: None,
            is_unseen,
            launched,
        };
        let thread = self.threads.entry((pid, tid)).or_default();
        if launched.is_none_or(|time| thread.has_passed(time)) {
            thread.explain(&mut gap);
            visit(&gap);
        } else {
            thread.open.push(gap);
            self.remember(&mut visit);
        }
    }

    /// Whether the recording was paused between the GPU's last launch and this one.
    fn follows_pause(&mut self, operation: &Operation) -> bool {
        let Some(pauses) = self.pauses.get(&operation.pid) else { return false };
        let launched = operation.launched.unwrap_or(operation.start);
        let last = self.last_launches.insert(operation.gpu, launched).unwrap_or(0);
        let since = last.min(operation.idle_since.unwrap_or(last));
        let next = pauses.get(pauses.partition_point(|pause| pause.end <= since));
        next.is_some_and(|pause| pause.start < launched)
    }

    pub fn finish(&mut self, mut visit: impl FnMut(&Gap<'t>)) {
        self.threads.values_mut().for_each(|thread| _ = thread.close(true, &mut visit));
    }

    fn remember(&mut self, visit: &mut impl FnMut(&Gap<'t>)) {
        self.remembered += 1;
        let size = |thread: &&mut Thread| thread.calls.len() + thread.open.len();
        if self.remembered > MAX_REMEMBERED
            && let Some(busiest) = self.threads.values_mut().max_by_key(size)
        {
            let half = busiest.calls.len().div_ceil(2);
            self.remembered -= busiest.close(true, visit) + half;
            let forgotten = busiest.calls.drain(..half).next_back();
            busiest.known_from = forgotten.map_or(busiest.known_from, |call| call.end);
            busiest.calls.shrink_to(3 * half);
            busiest.open.shrink_to_fit();
        }
    }
}
