//! The one walk over a trace, which shows it to every rule.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::calls::{HostCalls, Kind};
use super::idle::{Gap, Gaps};
use super::time::Times;
use super::watcher::{Rule, Verdict, Watcher};
use crate::trace::{
    ApiName, Call, Class, Domain, Extras, Item, Operation, Process, Trace, Walk, Window,
};

struct Watched<'t> {
    /// In the order of the rules.
    watchers: Vec<Box<dyn Watcher<'t> + 't>>,
    gpu_work: Option<Range<u64>>,
    /// By GPU, how much of that the recording has not seen.
    unseen: FxHashMap<usize, u64>,
}

pub struct Pass<'t> {
    window: Range<u64>,
    rules: &'t [&'static Rule],
    processes: BTreeMap<u32, Watched<'t>>,
    blocking_calls: FxHashMap<&'t str, u64>,
    pub times: Times,
}

impl<'t> Pass<'t> {
    pub fn over(trace: &'t Trace, window: Window, rules: &'t [&'static Rule]) -> Self {
        let window = window.within(trace);
        let (mut calls, mut gaps) = (HostCalls::new(trace), Gaps::new(trace, window.clone()));
        let watch = |process: &'t Process| {
            let watchers = rules.iter().map(|rule| (rule.watch)(trace, process)).collect();
            (process.pid, Watched { watchers, gpu_work: None, unseen: FxHashMap::default() })
        };
        let processes = trace.processes().iter().map(watch).collect();
        let (times, blocking_calls) = (Times::new(window.clone()), FxHashMap::default());
        let mut pass = Self { window, rules, processes, blocking_calls, times };
        let walk = Walk::of_domains(&[Domain::Kernel, Domain::HIP, Domain::Memory, Domain::Driver]);
        let mut walk = walk.with(Extras::IN_STEP | Extras::CONTEXTS | Extras::ARGUMENTS);
        walk.classes.extend([Class::Context, Class::Calls(ApiName::MPI)]);
        walk.functions = Some(|name, arguments| {
            name.starts_with("MPI_") || HostCalls::describes(name, arguments)
        });
        trace.for_each(&walk, |item| match item {
            Item::Call(call) if call.api.name == ApiName::MPI => {
                gaps.add_wait(call, |gap| pass.add_gap(gap))
            }
            Item::Call(call) => pass.add_call(call, &mut calls, &mut gaps),
            Item::Operation(operation) => {
                gaps.add_operation(operation, |gap| pass.add_gap(gap));
                pass.add_operation(operation);
            }
            Item::Other(Class::Context, event) => calls.add_event(Class::Context, event),
            Item::Other(class, event) => {
                calls.add_event(class, event);
                pass.show(event.packet.pid, event.time, |watcher| watcher.event(class, event));
            }
            Item::Range(_) | Item::Mark(_) | Item::Sample(_) => {}
        });
        gaps.finish(|gap| pass.add_gap(gap));
        pass
    }

    #[inline]
    fn add_call(&mut self, call: &Call<'t, '_>, calls: &mut HostCalls<'t>, gaps: &mut Gaps<'t>) {
        let Some(call) = calls.describe(call) else { return };
        if let Kind::Query { is_ready } = call.kind {
            return gaps.add_query(&call, is_ready, |gap| self.add_gap(gap));
        }
        if call.stops_host && self.window.contains(&call.start) {
            *self.blocking_calls.entry(call.function).or_default() += 1;
        }
        self.show(call.pid, call.start, |watcher| watcher.call(&call));
        gaps.add_call(call, |gap| self.add_gap(gap));
    }

    fn add_operation(&mut self, operation: &Operation<'t>) {
        let Operation { pid, start, end, .. } = *operation;
        self.times.add_operation(operation);
        if let Some(process) = self.show(pid, start, |watcher| watcher.operation(operation)) {
            let span = process.gpu_work.get_or_insert(start..end);
            *span = span.start.min(start)..span.end.max(end);
        }
    }

    fn add_gap(&mut self, gap: &Gap<'t>) {
        self.times.add_gap(gap);
        let process = self.show(gap.pid, gap.next.time, |watcher| watcher.gap(gap));
        if let Some(process) = process.filter(|_| gap.is_unseen) {
            *process.unseen.entry(gap.gpu).or_default() += gap.causes.total();
        }
    }

    /// Does nothing for a time outside the window.
    fn show(
        &mut self,
        pid: u32,
        time: u64,
        mut show: impl FnMut(&mut dyn Watcher<'t>),
    ) -> Option<&mut Watched<'t>> {
        let process = self.processes.get_mut(&pid).filter(|_| self.window.contains(&time))?;
        process.watchers.iter_mut().for_each(|watcher| show(&mut **watcher));
        Some(process)
    }

    pub fn blocking_calls(&self) -> impl Iterator<Item = (&'t str, u64)> {
        self.blocking_calls.iter().map(|(&function, &count)| (function, count))
    }

    /// Visits each rule's verdict on each process, by its pid.
    pub fn conclude(&mut self, mut visit: impl FnMut(&Rule, u32, Verdict<'t>)) {
        for (pid, Watched { watchers, gpu_work, unseen }) in std::mem::take(&mut self.processes) {
            let span = gpu_work.map_or(0, |work| work.end - work.start);
            let span = span.saturating_sub(unseen.into_values().min().unwrap_or(0));
            for (rule, watcher) in self.rules.iter().zip(watchers) {
                let mut verdict = Verdict { span, ..Verdict::default() };
                watcher.conclude(&mut verdict);
                visit(rule, pid, verdict);
            }
        }
    }
}
