//! Many small copies in a row, where one would do. Calls count, and not the pieces that HIP makes.

use rustc_hash::FxHashMap;

use super::delays::Delays;
use crate::analysis::advice::calls::{HostCall, Kind, Transfer};
use crate::analysis::advice::inputs::Input;
use crate::analysis::advice::watcher::{Rule, Verdict, Watcher};
use crate::trace::Operation;
use crate::util::format::bytes;

pub const RULE: Rule = Rule {
    name: "small-copies",
    needs: &[Input::HipCalls, Input::Kernels, Input::Copies],
    watch: |_, _| {
        Box::new(SmallCopies { delays: Delays::new(MIN_COPIES), last: FxHashMap::default() })
    },
};

const ADVICE: &str = "Put the pieces side by side in one buffer on each side, and copy that once. \
    For rows that lie at equal distances, use hipMemcpy2DAsync.";
/// A bus moves as much in less time than it takes to start a copy.
const MAX_BYTES: u64 = 32 << 10;
/// Between two launches.
const MIN_COPIES: u64 = 8;
const MAX_THREADS: usize = 1024;

struct Last<'t> {
    call: HostCall<'t>,
    copy: Transfer,
    /// From the addresses of the copy before. `None` for the first in a row.
    step: Option<[u64; 2]>,
}

struct SmallCopies<'t> {
    delays: Delays<'t>,
    /// Of the threads whose last call was a small copy.
    last: FxHashMap<u32, Last<'t>>,
}

impl<'t> Watcher<'t> for SmallCopies<'t> {
    fn call(&mut self, call: &HostCall<'t>) {
        self.delays.call(call);
        if self.last.is_empty() && call.kind != Kind::Copy {
            return;
        }
        let last = self.last.remove(&call.tid);
        let Some(copy) = call.transfer else { return };
        let Some(size @ ..=MAX_BYTES) = copy.bytes else { return };
        let direction = |copy: &Transfer| copy.ends.map(|end| (end.is_on_host(), end.gpu()));
        let can_join = |last: &Last| {
            last.call.spot.stream == call.spot.stream && direction(&last.copy) == direction(&copy)
        };
        let step = last.filter(can_join).map(|last| {
            let step = [0, 1].map(|end| copy.addresses[end].wrapping_sub(last.copy.addresses[end]));
            // Separate buffers that are each copied once are no loop, however many they are.
            let is_one_buffer =
                |end: usize| copy.ends[end].is_on_host() || copy.bases[end] == last.copy.bases[end];
            let is_repeat =
                last.step.is_none_or(|it| it == step) && is_one_buffer(0) && is_one_buffer(1);
            if last.step.is_none() {
                // The one copy that remains takes as long as the first, which may have waited.
                let first = HostCall { end: last.call.start, ..last.call };
                self.delays.add(&first, last.copy.bytes.unwrap_or(0), is_repeat);
            }
            self.delays.add(call, size, is_repeat);
            step
        });
        if self.last.len() == MAX_THREADS {
            self.last.clear();
        }
        self.last.insert(call.tid, Last { call: call.clone(), copy, step });
    }

    fn operation(&mut self, operation: &Operation<'t>) {
        self.delays.operation(operation);
    }

    fn conclude(self: Box<Self>, verdict: &mut Verdict<'t>) {
        if let Some(cost) = self.delays.conclude(verdict) {
            let seen = format!(
                "{} copies of {} on average came one after another, in the same direction and \
                stream. Such a copy takes longer to start than to move its bytes.",
                cost.tally.count,
                bytes((cost.bytes / cost.tally.count) as f64)
            );
            verdict.find(cost.tally, seen, ADVICE);
        }
    }
}
