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
/// A longer time between two launches, or two kernels, goes into something that a graph would not remove.
const MAX_INTERVAL_NS: u64 = 100_000;
const MIN_RUN: u64 = 5;
const MIN_KERNELS: u64 = 250;
const MIN_PERCENT: u64 = 10;
const MAX_STREAMS: usize = 1024;

/// Short kernels of one stream with no other work and no wait between them.
#[derive(Default)]
struct Run<'t> {
    kernels: u64,
    /// Its first kernels, until there are enough of them for a run.
    undecided: Vec<Kernel<'t>>,
    last_launch: u64,
    end: u64,
}

struct Kernel<'t> {
    spot: Spot<'t>,
    time: u64,
    /// With the idle time since the one before.
    at_stake: u64,
}

#[derive(Default)]
struct ShortKernels<'t> {
    /// By thread, GPU and stream.
    open: FxHashMap<(u32, usize, Option<Stream>), Run<'t>>,
    found: Found<'t>,
    /// In runs or not, which a busy machine can change.
    all: u64,
    gpus: FxHashMap<usize, Gpu>,
}

#[derive(Default)]
struct Gpu {
    has_runs: bool,
    /// How long it was busy with other work, which hides the runs beside it, and until when.
    other_time: u64,
    other_end: u64,
}

#[derive(Default)]
struct Found<'t> {
    kernels: Tally<'t>,
    runs: u64,
    kernel_time: u64,
}

impl<'t> Found<'t> {
    fn add(&mut self, kernel: &Kernel<'t>) {
        self.kernels.add(&kernel.spot, kernel.at_stake);
        self.kernel_time += kernel.time;
    }
}

impl<'t> Watcher<'t> for ShortKernels<'t> {
    fn call(&mut self, call: &HostCall<'t>) {
        if call.stops_host {
            self.open.retain(|&(tid, ..), _| tid != call.tid);
        }
    }

    fn operation(&mut self, operation: &Operation<'t>) {
        let Operation { tid, gpu, start, end, ref context, launched, .. } = *operation;
        let key = (tid, gpu, context.stream);
        let is_short = operation.is_kernel() && end - start < SHORT_NS && context.graph.is_none();
        self.all += u64::from(is_short);
        let Some(launch) = launched.filter(|_| is_short) else {
            self.open.remove(&key);
            let gpu = self.gpus.entry(gpu).or_default();
            gpu.other_time += end.saturating_sub(start.max(gpu.other_end));
            gpu.other_end = end.max(gpu.other_end);
            return;
        };
        if self.open.len() == MAX_STREAMS {
            self.open.clear();
        }
        let run = self.open.entry(key).or_default();
        // Older traces do not name graphs, but a graph's kernels share their launch.
        let interval = launch.saturating_sub(run.last_launch);
        let follows = (1..=MAX_INTERVAL_NS).contains(&interval)
            && start.saturating_sub(run.end) <= MAX_INTERVAL_NS;
        if run.kernels == 0 || !follows {
            (run.kernels, run.end) = (0, start);
            run.undecided.clear();
        }
        let (spot, at_stake) = (Spot::of_operation(operation), end.saturating_sub(run.end));
        let kernel = Kernel { spot, time: end - start, at_stake };
        (run.kernels, run.last_launch, run.end) = (run.kernels + 1, launch, end.max(run.end));
        if run.kernels < MIN_RUN {
            return run.undecided.push(kernel);
        }
        if run.kernels == MIN_RUN {
            self.found.runs += 1;
            self.gpus.entry(gpu).or_default().has_runs = true;
            run.undecided.drain(..).for_each(|earlier| self.found.add(&earlier));
        }
        self.found.add(&kernel);
    }

    fn conclude(self: Box<Self>, verdict: &mut Verdict<'t>) {
        verdict.is_slight = self.all >= MIN_KERNELS;
        let Found { mut kernels, runs, kernel_time } = self.found;
        let others = self.gpus.values().filter(|gpu| gpu.has_runs).map(|gpu| gpu.other_time);
        let free = verdict.span.saturating_sub(others.min().unwrap_or(0));
        kernels.at_stake = kernels.at_stake.min(free);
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
