//! Communication during which a rank's GPU computes nothing.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Verdicts;
use crate::analysis::advice::finding::{Finding, places};
use crate::analysis::advice::tally::{Spot, Tally};
use crate::analysis::capture::Capture;
use crate::analysis::lines::Lines;
use crate::analysis::waits::Rank;
use crate::trace::communication::{Pattern, Seat, Step, Steps};
use crate::trace::{ApiName, Class, Extras, Operation, Trace, Walk, Window};
use crate::util::format::{duration, percentage};

pub const RULE: &str = "exposed-communication";

const MIN_PERCENT: u64 = 20;
const SLIGHT_PERCENT: u64 = 10;
const MIN_NS: u64 = 1_000_000;
/// With less computing than this there is nothing to hide behind, as in a benchmark of the network.
const MIN_COMPUTING_PERCENT: u64 = 5;
/// The time of MPI's smaller messages is latency and the host's scheduling.
const MIN_MEAN_BYTES: u64 = 16 << 10;
const MAX_REMEMBERED: usize = 1 << 12;
const RCCL_ADVICE: &str = "Queue the collectives on a stream of their own, each as soon as its data is ready, \
    and wait for them only where their results are needed. In PyTorch, use async_op=True, or smaller \
    buckets in DistributedDataParallel.";
const MPI_ADVICE: &str = "Start the exchange with MPI's non-blocking calls, launch the kernels that do not \
    need its data, and wait only then. An MPI that takes GPU pointers also saves the copies through the host.";

/// The length of all times together. They must come in the order of their ends.
#[derive(Default)]
struct Union {
    length: u64,
    recent: VecDeque<Range<u64>>,
}

impl Union {
    fn add(&mut self, mut time: Range<u64>) {
        while let Some(last) = self.recent.pop_back_if(|last| last.end >= time.start) {
            self.length -= last.end - last.start;
            time = time.start.min(last.start)..time.end.max(last.end);
        }
        self.length += time.end - time.start;
        self.recent.push_back(time);
        if self.recent.len() > MAX_REMEMBERED {
            self.recent.pop_front();
        }
    }
}

/// Of one rank.
#[derive(Default)]
struct Exposure<'t> {
    computing: Union,
    either: Union,
    /// From its first kernel to its last, and how much of that was communication alone.
    span: Option<Range<u64>>,
    exposed: u64,
    tally: Tally<'t>,
    bytes: u64,
    exchanges: u64,
}

impl<'t> Exposure<'t> {
    fn add_kernel(&mut self, kernel: &Operation, computes: bool) {
        let time = kernel.start..kernel.end;
        let span = self.span.get_or_insert(time.clone());
        *span = span.start.min(time.start)..span.end.max(time.end);
        if computes {
            self.computing.add(time.clone());
        }
        self.either.add(time);
        self.exposed = self.either.length.saturating_sub(self.computing.length);
    }
}

pub fn judge(
    capture: &Capture,
    window: Window,
    ranks: &[Rank],
    lines: &mut Lines,
    verdicts: &mut Verdicts,
) {
    for same_trace in ranks.chunk_by(|a, b| a.trace == b.trace) {
        let trace = capture.traces[same_trace[0].trace].for_one_pass();
        let mut exposures = measure(&trace, window, same_trace);
        for rank in same_trace {
            let Some(exposure) = exposures.remove(&rank.seat) else { continue };
            // Waiting for a slow rank is the other rule's.
            let exposed = exposure.exposed.saturating_sub(rank.held_up());
            let span = exposure.span.map_or(0, |span| span.end - span.start);
            let is_mpi = rank.seat.agent.is_none();
            let reaches = |percent| {
                exposed >= MIN_NS.max(span / 100 * percent)
                    && exposure.computing.length >= span / 100 * MIN_COMPUTING_PERCENT
                    && (!is_mpi || exposure.bytes / exposure.exchanges.max(1) >= MIN_MEAN_BYTES)
            };
            if !reaches(MIN_PERCENT) || exposure.tally.count == 0 {
                verdicts.slight.extend(reaches(SLIGHT_PERCENT).then_some(RULE));
                continue;
            }
            let (what, advice) = if is_mpi {
                ("in MPI's calls", MPI_ADVICE)
            } else {
                ("in RCCL's kernels", RCCL_ADVICE)
            };
            let seen = format!(
                "It spent {} {what} while its GPU computed nothing, not counting the waits for slower ranks. \
                 Its GPU computed for {:.1}% of the time.",
                duration(exposed as f64),
                percentage(exposure.computing.length, span),
            );
            let count = exposure.tally.count;
            let mut places = places(exposure.tally.into_sites(), capture, &trace, lines);
            places.iter_mut().for_each(|place| place.at_stake_ns = place.at_stake_ns.min(exposed));
            // No more can be hidden than there is work to hide it behind.
            let stake = [exposed.min(exposure.computing.length), span];
            verdicts.found.push(Finding {
                count,
                places,
                ..Finding::of_rank(RULE, capture, rank, stake, seen, advice)
            });
        }
    }
}

fn measure<'t>(trace: &'t Trace, window: Window, ranks: &[Rank]) -> FxHashMap<Seat, Exposure<'t>> {
    let mut all = FxHashMap::from_iter(ranks.iter().map(|rank| (rank.seat, Exposure::default())));
    let (window, mut steps) = (window.within(trace), Steps::new(trace));
    let mut walk = Walk::of_communication(trace, ApiName::COMMUNICATING).with(Extras::CONTEXTS);
    walk.classes.extend([Class::Operations, Class::Roctx]);
    let mut add = |step: Step<'t, '_>| match step {
        Step::Kernel(kernel) if window.contains(&kernel.start) => {
            let service = kernel.context.service.as_ref();
            let computes = service.is_none() && !kernel.name.starts_with(b"ncclDevKernel");
            if let Some(of_mpi) = all.get_mut(&Seat { pid: kernel.pid, agent: None }) {
                of_mpi.add_kernel(kernel, true);
            }
            if let Some(of_rccl) =
                all.get_mut(&Seat { pid: kernel.pid, agent: Some(kernel.agent as i32) })
            {
                of_rccl.add_kernel(kernel, computes);
                if let Some(service) = service {
                    let name = trace
                        .function_name(ApiName::RCCL, service.calls[0].function)
                        .as_bytes()
                        .into();
                    of_rccl.tally.add(
                        &Spot { name, ..Spot::of_operation(kernel) },
                        kernel.end - kernel.start,
                    );
                }
            }
        }
        Step::Part(part) if window.contains(&part.time.start) => {
            if let Some(exposure) = all
                .get_mut(&part.seat)
                .filter(|_| part.bytes() > 0 || part.exchange.pattern == Pattern::Barrier)
            {
                (exposure.bytes, exposure.exchanges) =
                    (exposure.bytes.saturating_add(part.bytes()), exposure.exchanges + 1);
            }
        }
        Step::Call { call, since }
            if call.api.name == ApiName::MPI && window.contains(&call.start) =>
        {
            let exposure = all.get_mut(&Seat { pid: call.pid, agent: None });
            let is_exchange = !["MPI_File", "MPI_Init", "MPI_Finalize"]
                .iter()
                .any(|it| call.name().starts_with(it));
            if let Some((exposure, end)) =
                exposure.filter(|it| it.span.is_some() && is_exchange).zip(call.end)
            {
                exposure.either.add(since.min(end)..end);
                exposure.tally.add(&Spot::of_call(call), end.saturating_sub(call.start));
            }
        }
        _ => {}
    };
    trace.for_each(&walk, |item| steps.add(item, &mut add));
    all
}
