//! Runs of kernels that take no longer than their launches.

use rustc_hash::FxHashMap;

use crate::analysis::advice::calls::HostCall;
use crate::analysis::advice::inputs::Input;
use crate::analysis::advice::tally::{Spot, Tally};
use crate::analysis::advice::watcher::{Rule, Verdict, Watcher};
use crate::trace::{Operation, Stream};
use crate::util::format::{counted, duration};

pub const RULE: Rule = Rule {
    name: "short-kernels",
    needs: &[Input::HipCalls, Input::Kernels],
    watch: |_, _| Box::new(ShortKernels::default()),
};

const ADVICE: &str = "Fuse neighbouring kernels into one. Or, if each step launches the same ones, \
    capture them once into a HIP graph and replay it with hipGraphLaunch.";
const SHORT_NS: u64 = 10_000;
/// A host that takes longer between two launches is busy with something that a graph would not remove.
const MAX_LAUNCH_INTERVAL_NS: u64 = 100_000;
const MIN_RUN: u64 = 5;
const MIN_KERNELS: u64 = 250;
const MIN_PERCENT: u64 = 10;
const MAX_STREAMS: usize = 1024;

/// Short kernels of one stream with no other work and no wait between them.
struct Run<'t> {
    first: Spot<'t>,
    kernels: u64,
    kernel_time: u64,
    last_launch: u64,
    end: u64,
}

#[derive(Default)]
struct ShortKernels<'t> {
    /// By thread, GPU and stream.
    open: FxHashMap<(u32, usize, Option<Stream>), Run<'t>>,
    found: Found<'t>,
    /// In runs or not, which a busy machine can change.
    all: u64,
}

#[derive(Default)]
struct Found<'t> {
    kernels: Tally<'t>,
    runs: u64,
    kernel_time: u64,
}

impl<'t> Found<'t> {
    fn add(&mut self, run: Run<'t>) {
        if run.kernels >= MIN_RUN {
            self.kernels.add_many(&run.first, run.kernels, run.end - run.first.time);
            self.runs += 1;
            self.kernel_time += run.kernel_time;
        }
    }
}

impl<'t> Watcher<'t> for ShortKernels<'t> {
    fn call(&mut self, call: &HostCall<'t>) {
        if call.stops_host {
            let ended = self.open.extract_if(|&(tid, ..), _| tid == call.tid);
            ended.for_each(|(_, run)| self.found.add(run));
        }
    }

    fn operation(&mut self, operation: &Operation<'t>) {
        let Operation { tid, gpu, start, end, context, launched, .. } = *operation;
        let key = (tid, gpu, context.stream);
        let is_short = operation.is_kernel() && end - start < SHORT_NS && context.graph.is_none();
        self.all += u64::from(is_short);
        let launch = launched.filter(|_| is_short);
        // Older traces do not name graphs, but a graph's kernels share their launch.
        let follows = |time: u64, last: u64| time > last && time - last <= MAX_LAUNCH_INTERVAL_NS;
        if let (Some(run), Some(time)) = (self.open.get_mut(&key), launch)
            && follows(time, run.last_launch)
        {
            (run.last_launch, run.end) = (time, end.max(run.end));
            run.kernels += 1;
            run.kernel_time += end - start;
            return;
        }
        self.open.remove(&key).into_iter().for_each(|run| self.found.add(run));
        if self.open.len() == MAX_STREAMS {
            self.open.drain().for_each(|(_, run)| self.found.add(run));
        }
        if let Some(last_launch) = launch {
            let (first, kernel_time) = (Spot::of_operation(operation), end - start);
            self.open.insert(key, Run { first, kernels: 1, kernel_time, last_launch, end });
        }
    }

    fn conclude(self: Box<Self>, verdict: &mut Verdict<'t>) {
        let Self { open, mut found, all } = *self;
        verdict.is_slight = all >= MIN_KERNELS;
        open.into_values().for_each(|run| found.add(run));
        let Found { kernels, runs, kernel_time } = found;
        if kernels.count >= MIN_KERNELS && verdict.matters(kernels.at_stake, MIN_PERCENT) {
            let seen = format!(
                "{} kernels of {} on average were launched one by one, in {} without a wait.",
                kernels.count,
                duration(kernel_time as f64 / kernels.count as f64),
                counted(runs, "run")
            );
            verdict.find(kernels, seen, ADVICE);
        }
    }
}
