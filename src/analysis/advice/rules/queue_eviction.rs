//! Times at which the driver stops all of a process's queues, because its memory has changed.

use std::collections::VecDeque;

use crate::analysis::advice::inputs::Input;
use crate::analysis::advice::stalls::{Stall, Stalls};
use crate::analysis::advice::watcher::{Rule, Verdict, Watcher};
use crate::trace::{Class, Event, Operation, Process, Trace};
use crate::util::format::counted;

pub const RULE: Rule = Rule {
    name: "queue-eviction",
    needs: &[Input::DriverEvents],
    watch: |trace, process| Box::new(QueueEviction { trace, process, seen: Seen::default() }),
};

/// The cause and the advice for the first of Linux's `KFD_QUEUE_EVICTION_TRIGGERS`. The others are
/// a suspend and a checkpoint, which are not the program's doing.
const CAUSES: [(&str, &str); 3] = [
    (
        "pages of managed or registered memory moved or were unmapped",
        "Prefetch and free managed memory less often, and reuse buffers from hipHostMalloc for \
         copies. Linux moves pages too, unless kernel.numa_balancing is 0.",
    ),
    (
        "Linux changed host pages that the GPU uses",
        "Reuse buffers from hipHostMalloc for copies, and do not fork while the GPU works. Linux \
         moves pages too, unless kernel.numa_balancing is 0.",
    ),
    (
        "buffers had to move to make room",
        "Keep less in the GPU's memory at once, or run fewer processes on it.",
    ),
];
/// Past this many evictions without GPU work between them, the oldest is counted as it is.
const MAX_WAITING: usize = 4096;

struct QueueEviction<'t> {
    trace: &'t Trace,
    process: &'t Process,
    seen: Seen<'t>,
}

#[derive(Default)]
struct Seen<'t> {
    /// The driver reports each eviction once for every GPU, so we follow one of them.
    gpu_id: Option<u64>,
    open: Option<Stall<'t>>,
    /// Evictions before the first GPU work or after the last hold nothing up, so they wait for work.
    waiting: VecDeque<Stall<'t>>,
    first_launch: Option<u64>,
    by_cause: [Stalls<'t>; CAUSES.len()],
}

impl<'t> Seen<'t> {
    fn close(&mut self, end: Option<u64>) {
        self.waiting.extend(self.open.take().map(|eviction| Stall { end, ..eviction }));
        self.count(self.waiting.len().saturating_sub(MAX_WAITING));
    }

    fn count(&mut self, evictions: usize) {
        for eviction in self.waiting.drain(..evictions) {
            let last_known = eviction.end.unwrap_or(eviction.start.time);
            if let Some(stalls) = self.by_cause.get_mut(eviction.trigger as usize)
                && self.first_launch.is_none_or(|first| last_known >= first)
            {
                stalls.add(&eviction);
            }
        }
    }
}

impl<'t> Watcher<'t> for QueueEviction<'t> {
    fn event(&mut self, _: Class, event: &Event<'t, '_>) {
        let (seen, gpu_id) = (&mut self.seen, || event.fields.unsigned("gpu_id"));
        match event.class.name.as_str() {
            "kfd_queue_eviction" if *seen.gpu_id.get_or_insert(gpu_id()) == gpu_id() => {
                seen.close(None);
                seen.open = Some(Stall::begun(event, self.trace, self.process));
            }
            // With an `R`, the driver says that it has put the restore off.
            "kfd_queue_restore"
                if seen.gpu_id == Some(gpu_id()) && !event.fields.text("text").ends_with(b" R") =>
            {
                seen.close(Some(event.time));
            }
            _ => {}
        }
    }

    fn operation(&mut self, operation: &Operation<'t>) {
        let seen = &mut self.seen;
        seen.first_launch.get_or_insert(operation.launched.unwrap_or(operation.start));
        if !seen.waiting.is_empty() {
            seen.count(seen.waiting.len());
        }
    }

    fn conclude(self: Box<Self>, verdict: &mut Verdict<'t>) {
        let mut seen = self.seen;
        // If no GPU work was recorded, any of them may have held some up.
        if seen.first_launch.is_none() {
            seen.close(None);
            seen.count(seen.waiting.len());
        }
        for (stalls, (cause, advice)) in seen.by_cause.into_iter().zip(CAUSES) {
            let times = counted(stalls.tally.count, "time");
            let what = format!("Because {cause}, the driver stopped the process's queues {times}");
            stalls.report(verdict, &what, advice);
        }
    }
}
