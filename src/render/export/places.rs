//! What a timeline has tracks for, and their names.

use crate::analysis::capture::Capture;
use crate::trace::memory::Space;
use crate::trace::{Stream, Trace, pass_of};
use crate::util::format::{clipped, text};

/// In place of a pid, for what the processes of a trace have together.
pub const ALL_PROCESSES: u32 = u32::MAX;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Place {
    Process,
    Thread(u32),
    PushedRanges(u32),
    StartedRanges,
    Queue {
        gpu: usize,
        queue: u32,
    },
    Stream {
        gpu: usize,
        stream: Stream,
    },
    /// The work of a queue that never finished.
    Stuck {
        gpu: usize,
        queue: u32,
    },
    Driver,
    Allocations(u32),
    Memory(Space),
    /// With what a value is counted over, as the end of its title.
    Counter {
        gpu: usize,
        name: String,
        per: &'static str,
    },
}

pub fn name_of(capture: &Capture, trace: &Trace, pid: u32, place: &Place) -> String {
    let simulated = if trace.simulated() { " (simulated)" } else { "" };
    let thread = |tid| trace.thread_title(pid, tid).unwrap_or_else(|| format!("thread {tid}"));
    match place {
        Place::Process => {
            let process = trace.process(pid);
            let unnamed = if pid == ALL_PROCESSES { "All processes" } else { "" };
            let command = process.map_or(unnamed.into(), |process| text(&process.command));
            let rank = process
                .and_then(|process| process.rank)
                .map(|rank| format!("rank {rank} "))
                .unwrap_or_default();
            let pass =
                pass_of(trace.folder()).map(|pass| format!("pass {pass} ")).unwrap_or_default();
            format!("{}{pass}{rank}{}", capture.host_prefix(trace), clipped(&command, 100))
        }
        Place::Thread(tid) => {
            trace.thread_title(pid, *tid).unwrap_or_else(|| format!("Thread {tid}"))
        }
        Place::PushedRanges(tid) => format!("ROCTx, {}", thread(*tid)),
        Place::Allocations(tid) => format!("Allocations, {}", thread(*tid)),
        Place::Memory(space) => format!("Memory in use: {}", space.title(trace)),
        Place::StartedRanges => "ROCTx, start and stop".to_owned(),
        Place::Queue { gpu, queue } => {
            format!("{} queue {queue}{simulated}", trace.gpu_title(*gpu))
        }
        Place::Stream { gpu, stream } => {
            format!("HIP {stream} on {}{simulated}", trace.gpu_title(*gpu))
        }
        Place::Stuck { gpu, queue } => {
            format!("{} queue {queue}, never finished", trace.gpu_title(*gpu))
        }
        Place::Driver => "Driver events".to_owned(),
        Place::Counter { gpu, name, per } => {
            format!("{} {name}{per}{simulated}", trace.gpu_title(*gpu))
        }
    }
}
