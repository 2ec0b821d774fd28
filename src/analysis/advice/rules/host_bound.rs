//! A GPU that idles between kernels while the host does work of its own.

use std::collections::BTreeMap;

use crate::analysis::advice::idle::Gap;
use crate::analysis::advice::inputs::Input;
use crate::analysis::advice::tally::{Spot, Subject, Tally};
use crate::analysis::advice::watcher::{Rule, Verdict, Watcher};
use crate::trace::Operation;
use crate::util::format::{counted, duration, percentage};

pub const RULE: Rule = Rule {
    name: "host-bound",
    needs: &[Input::HipCalls, Input::Kernels],
    watch: |_, _| Box::new(HostBound::default()),
};

const ADVICE: &str = "Shorten what the host does before this launch, or do it while the GPU is busy: \
    prepare the next step's input on another thread or ahead of time, and give each launch more work.";
/// Less is what any program needs between two calls.
const MIN_DELAY_NS: u64 = 5_000;
const MIN_DELAYS: u64 = 5;
const MIN_PERCENT: f64 = 20.0;
/// So many of the longest delays may be start-up, or the system's doing, and prove no habit.
const OUTLIERS: usize = 3;
/// A delay of this length is worth a finding by itself.
const LONG_DELAY_NS: u64 = 1_000_000_000;

#[derive(Default)]
struct Gpu<'t> {
    delays: Tally<'t>,
    /// In rising order.
    longest: [u64; OUTLIERS],
    first_kernel: Option<u64>,
    /// The longest delay since the last kernel, and all of them together. They count only if a
    /// kernel follows: after the last one, the program is reading its results.
    pending: Option<(Spot<'t>, u64, u64)>,
}

impl Gpu<'_> {
    /// The share of the delays that are a habit, or of all if one is very long.
    fn percentage(&self, span: u64) -> f64 {
        let (all, outliers) = (self.delays.at_stake, self.longest.iter().sum::<u64>());
        let habit = percentage(all - outliers, span.saturating_sub(outliers));
        let habit = if self.delays.count >= MIN_DELAYS { habit } else { 0.0 };
        let has_long_one = self.longest[OUTLIERS - 1] >= LONG_DELAY_NS;
        if has_long_one { habit.max(percentage(all, span)) } else { habit }
    }

    fn commit(&mut self) {
        if let Some((spot, _, delay)) = self.pending.take() {
            self.delays.add(&spot, delay);
            self.longest[0] = self.longest[0].max(delay);
            self.longest.sort_unstable();
        }
    }
}

#[derive(Default)]
struct HostBound<'t>(BTreeMap<usize, Gpu<'t>>);

impl<'t> Watcher<'t> for HostBound<'t> {
    fn operation(&mut self, operation: &Operation<'t>) {
        if operation.is_kernel() {
            let gpu = self.0.entry(operation.gpu).or_default();
            gpu.first_kernel.get_or_insert(operation.start);
            gpu.commit();
        }
    }

    fn gap(&mut self, gap: &Gap<'t>) {
        let Some(gpu) = self.0.get_mut(&gap.gpu).filter(|_| gap.own_work >= MIN_DELAY_NS) else {
            return;
        };
        if gpu.first_kernel.is_some_and(|first| first <= gap.time.start) {
            let (spot, longest, total) = gpu.pending.get_or_insert_default();
            *total += gap.own_work;
            if gap.own_work > *longest {
                (*spot, *longest) =
                    (Spot { time: gap.time.start, ..gap.next.clone() }, gap.own_work);
            }
            if gap.next.subject == Subject::Kernel {
                gpu.commit();
            }
        }
    }

    fn conclude(self: Box<Self>, verdict: &mut Verdict<'t>) {
        let gpus = self.0.into_values().map(|gpu| (gpu.percentage(verdict.span), gpu));
        let Some((share, Gpu { delays, longest, .. })) = gpus.max_by(|a, b| a.0.total_cmp(&b.0))
        else {
            return;
        };
        verdict.is_slight = share >= MIN_PERCENT / 4.0;
        if share >= MIN_PERCENT {
            let seen = format!(
                "The GPU stood idle {} while the host was busy with work of its own, for up to {}.",
                counted(delays.count, "time"),
                duration(longest[OUTLIERS - 1] as f64)
            );
            verdict.find(delays, seen, ADVICE);
        }
    }
}
