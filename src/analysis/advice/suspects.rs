//! The user's own kernels that a rule suspects, and which of them take enough time to be reported.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::tally::{Spot, Tally};
use super::watcher::Verdict;
use crate::trace::{KernelCode, Operation, Trace};
use crate::util::format::{counted_as, percentage};

/// Of the time of all the process's kernels.
const MIN_PERCENT: f64 = 10.0;
/// A kernel must reach one of these two.
const MIN_LAUNCHES: u64 = 3;
const MIN_NS: u64 = 1_000_000;
const UNDESCRIBED: &str = "the trace lacks the registers and memory of some kernels";

struct Suspect<'t, T> {
    tally: Tally<'t>,
    /// The duration and the details of its longest launch.
    longest: (u64, T),
}

/// `K` tells the faults of one kernel apart, and `T` has the details of one launch.
pub struct Suspects<'t, K, T> {
    trace: &'t Trace,
    kernel_time: u64,
    has_undescribed: bool,
    /// Only kernels that have a symbol get here, so the trace's symbols bound it.
    by_name: FxHashMap<(u64, K), Suspect<'t, T>>,
}

impl<'t, K: Eq + Hash, T: Copy> Suspects<'t, K, T> {
    pub fn new(trace: &'t Trace) -> Self {
        Self { trace, kernel_time: 0, has_undescribed: false, by_name: FxHashMap::default() }
    }

    /// Must be shown every kernel. Asks `fault` about those that are the user's to change.
    pub fn examine(
        &mut self,
        kernel: &Operation<'t>,
        fault: impl FnOnce(KernelCode) -> Option<(K, T)>,
    ) {
        let time = kernel.end - kernel.start;
        self.kernel_time = self.kernel_time.saturating_add(time);
        let code = kernel.code(self.trace);
        self.has_undescribed |= code.is_none();
        if let Some((kind, details)) = code.filter(|code| !code.is_librarys).and_then(fault) {
            let key = (FxBuildHasher.hash_one(&kernel.name), kind);
            let new = || Suspect { tally: Tally::default(), longest: (0, details) };
            let suspect = self.by_name.entry(key).or_insert_with(new);
            suspect.tally.add(&Spot::of_operation(kernel), time);
            if time > suspect.longest.0 {
                suspect.longest = (time, details);
            }
        }
    }

    /// `explain` gives the sentences that say what is wrong with a launch, and what to change.
    pub fn conclude(self, verdict: &mut Verdict<'t>, explain: impl Fn(T) -> (String, String)) {
        verdict.unchecked.extend(self.has_undescribed.then(|| UNDESCRIBED.to_owned()));
        for Suspect { tally, longest: (_, details) } in self.by_name.into_values() {
            let share = percentage(tally.at_stake, self.kernel_time);
            let is_there = tally.count >= MIN_LAUNCHES || tally.at_stake >= MIN_NS;
            if !is_there || share < MIN_PERCENT {
                verdict.is_slight |= is_there;
                continue;
            }
            let (launches, (fault, advice)) =
                (counted_as(tally.count, "launch", "launches"), explain(details));
            let seen =
                format!("{launches} of one kernel took {share:.0}% of the kernel time. {fault}");
            verdict.find(tally, seen, advice);
        }
    }
}
