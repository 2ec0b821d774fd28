//! A host that waits after every few kernels, and so lets the GPU run dry.

use std::collections::VecDeque;

use crate::analysis::advice::calls::{HostCall, Kind};
use crate::analysis::advice::idle::Gap;
use crate::analysis::advice::inputs::Input;
use crate::analysis::advice::tally::{Spot, Tally};
use crate::analysis::advice::watcher::{Rule, Verdict, Watcher};
use crate::trace::Operation;

pub const RULE: Rule = Rule {
    name: "frequent-sync",
    needs: &[Input::HipCalls, Input::Kernels, Input::Copies],
    watch: |_, _| Box::new(FrequentSync::default()),
};

const ADVICE: &str = "Wait only where the host needs a result. A stream runs its work in order \
    without any wait, and hipStreamWaitEvent orders two streams without stopping the host. To time \
    kernels, give each its own events and read them after the loop.";
const MAX_OPERATIONS: u64 = 4;
/// Beside a longer wait, the restart of the GPU costs nothing that matters.
const MAX_WAIT_NS: u64 = 5_000_000;
const MIN_WAITS: u64 = 15;
const MIN_PERCENT: u64 = 2;
/// A wait's gap is shown when the work after it has ended, which may be a few waits later.
const MAX_RECENT: usize = 16;

#[derive(Default)]
struct FrequentSync<'t> {
    waits: Tally<'t>,
    /// What has ended since the last wait.
    operations: u64,
    has_result: bool,
    /// When the recent waits began that followed little work and brought the host no result.
    needless: VecDeque<u64>,
    needless_count: u64,
}

impl<'t> Watcher<'t> for FrequentSync<'t> {
    fn operation(&mut self, operation: &Operation<'t>) {
        self.operations += 1;
        self.has_result |= !operation.is_kernel() && operation.name.ends_with(b"ToHost");
    }

    fn call(&mut self, call: &HostCall<'t>) {
        if !call.stops_host {
            return;
        }
        let is_frequent = (1..=MAX_OPERATIONS).contains(&self.operations);
        if call.kind == Kind::Wait && is_frequent && !self.has_result {
            self.needless_count += 1;
            self.needless.truncate(MAX_RECENT - 1);
            self.needless.push_front(call.start);
        }
        (self.operations, self.has_result) = (0, false);
    }

    fn gap(&mut self, gap: &Gap<'t>) {
        // A blocking copy right after the wait would have stopped the host by itself, and a wait
        // that found the GPU idle is not why it ran dry.
        if let (Some(wait), None) = (&gap.after, &gap.within)
            && wait.start < gap.time.start
            && wait.end - wait.start <= MAX_WAIT_NS
            && let Some(index) = self.needless.iter().position(|&start| start == wait.start)
        {
            self.needless.remove(index);
            // Without the wait, the host would have been ahead by no more than it lasted.
            let gain = wait.end - wait.start + gap.causes.work_waiting_ns;
            let spot = Spot { stream: gap.next.stream, gpu: Some(gap.gpu), ..wait.spot.clone() };
            self.waits.add(&spot, gain.min(gap.causes.total()));
        }
    }

    fn conclude(self: Box<Self>, verdict: &mut Verdict<'t>) {
        verdict.is_slight = self.needless_count >= MIN_WAITS;
        if self.waits.count >= MIN_WAITS && verdict.matters(self.waits.at_stake, MIN_PERCENT) {
            let seen = format!(
                "The host waited {} times for at most {MAX_OPERATIONS} kernels or copies, none of \
                which copied a result to it. Each time, the GPU ran dry.",
                self.waits.count
            );
            verdict.find(self.waits, seen, ADVICE);
        }
    }
}
