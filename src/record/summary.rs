//! What the launcher says when the program has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use rocprof_rs::text::printable;

use crate::analysis::unfinished::{self, Origin};
use crate::folder::claim as folder;
use crate::folder::recovery;
use crate::trace::stacks::UserCode;
use crate::trace::{Class, Ending, GpuTotals, Item, Process, Trace, Walk};
use crate::util::format::{bytes, clipped, counted, counted_as, duration};
use crate::util::output::tell;
use crate::util::path::{quoted, shown};

const NAME_WIDTH: usize = 100;
const LISTED: usize = 5;
/// Readers open every stream file at once, and 1024 descriptors are the usual limit.
const MANY_FILES: usize = 1000;

/// `gaps` says why something that was asked for is missing. It is told whether the trace is empty.
pub fn print(
    folder: &Path,
    quiet: bool,
    status: ExitStatus,
    gaps: impl FnOnce(&[Process], bool) -> Vec<String>,
) {
    let opened = Trace::open_without_calls(folder)
        .and_then(|trace| if has_abrupt_ending(&trace) { Trace::open(folder) } else { Ok(trace) });
    let trace = match opened {
        Ok(trace) => trace,
        Err(damage) => return tell(&format!("the trace cannot be read: {damage}")),
    };
    let processes = trace.processes();
    let lost: u64 = processes.iter().map(|process| process.lost).sum();
    if quiet {
        if lost > 0 {
            tell(&format!(
                "{} lost; see: rocprof-rs check {}",
                counted(lost, "event"),
                quoted(folder)
            ));
        }
        return;
    }
    let work = GpuTotals::of(&trace);
    let kinds = kinds(&trace, &work);
    let recorded = match total(processes, "memory_events") {
        _ if !kinds.is_empty() => kinds.join(", "),
        0 => "no events".into(),
        count => counted(count, "memory event"),
    };
    let mut lines = vec![format!("{recorded}; {lost} lost")];
    if trace.simulated() {
        lines.push("Kernel times are simulated: this ran on the virtual GPU.".into());
    }
    lines.extend(costliest_kernels(&work));
    lines.extend(post_mortem(&trace, status));
    // Processes that could not record are all the reason that an empty trace needs.
    let is_explained = processes.is_empty() && !recovery::unrecorded(&trace).is_empty();
    let gaps = if is_explained { Vec::new() } else { gaps(processes, kinds.is_empty()) };
    lines.extend(gaps.into_iter().chain(remarks(&trace)).map(|remark| format!("Note: {remark}")));
    lines.push(format!(
        "View: rocprof-rs stats {0}   or: rocprof-rs analyze {0}   or: rocprof-rs report {0}   \
        or: babeltrace2 {0}",
        quoted(folder)
    ));

    let size = bytes(folder::size_of_trace(folder) as f64);
    let of_many = if processes.len() > 1 {
        format!(", {} processes", processes.len())
    } else {
        String::new()
    };
    let text = format!(
        "rocprof-rs: wrote {} ({size}{of_many})\n  {}\n",
        shown(folder),
        lines.join("\n  ")
    );
    // One write, so that the summaries of several hosts do not mix.
    let _ = std::io::stderr().write_all(text.as_bytes());
}

fn total(processes: &[Process], count: &str) -> u64 {
    processes.iter().map(|process| process.count(count)).sum()
}

fn kinds(trace: &Trace, work: &GpuTotals) -> Vec<String> {
    let events = |name: &str| total(trace.processes(), name);
    let count = |class| {
        let mut events = 0;
        trace.events(&[class], |_| events += 1);
        events
    };
    let regular = |count, noun: &str| (count, counted(count, noun));
    let calls = trace
        .apis()
        .iter()
        .map(|api| regular(events(&api.count_name()).div_ceil(2), &format!("{} call", api.title)));
    let others = [
        regular(events("roctx_events").saturating_sub(events("roctx_launches")), "ROCTx event"),
        regular(work.kernels.values().map(|total| total.launches).sum(), "kernel"),
        (work.copies, counted_as(work.copies, "copy", "copies")),
        regular(count(Class::Driver), "driver event"),
        regular(count(Class::Samples), "counter sample"),
    ];
    calls.chain(others).filter(|(count, _)| *count > 0).map(|(_, phrase)| phrase).collect()
}

fn costliest_kernels(work: &GpuTotals) -> Vec<String> {
    let mut kernels: Vec<_> = work.kernels.iter().collect();
    kernels.sort_by_key(|(name, total)| (std::cmp::Reverse(total.time), *name));
    let rows = kernels.into_iter().take(LISTED).map(|(name, total)| {
        format!("{:>12} {:>8}  {}", duration(total.time as f64), total.launches, name_of(name))
    });
    let heading = format!("{:>12} {:>8}  Kernels with the most total time", "Total", "Launches");
    (!work.kernels.is_empty()).then_some(heading).into_iter().chain(rows).collect()
}

fn name_of(name: &[u8]) -> String {
    clipped(&printable(name), NAME_WIDTH).into_owned()
}

/// Only then are the calls read.
fn has_abrupt_ending(trace: &Trace) -> bool {
    trace.processes().iter().any(|process| process.ending == Ending::Abrupt)
}

/// Answers "which kernel faulted or hung, and where was the program waiting".
fn post_mortem(trace: &Trace, status: ExitStatus) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(signal) = status.signal() {
        let name = nix::sys::signal::Signal::try_from(signal)
            .map_or(format!("signal {signal}"), |signal| signal.to_string());
        lines.push(format!("The program was ended by {name}."));
    }
    let mut hints = BTreeSet::new();
    // A further line for an entry, which says where its suspect comes from.
    let mut whence = |name: &str, origin: Origin| {
        let line = origin.line(trace, &UserCode::default())?;
        hints.extend(line.hint());
        Some(format!("\n      {name} was {}", origin.link.phrase(&line)))
    };
    let threads = open_calls(trace).into_iter().map(|((pid, tid), calls)| {
        let names: Vec<_> = calls.iter().map(|(name, _)| *name).collect();
        let line = calls.iter().rev().find_map(|&(name, origin)| whence(name, origin));
        format!("{} (process {pid}, thread {tid}){}", names.join(" > "), line.unwrap_or_default())
    });
    lines.extend(listed("Calls that never returned:", threads.collect()));
    let mut queues = BTreeMap::<_, (Origin, Vec<_>)>::new();
    for process in trace.processes() {
        for (work, origin) in process.unfinished.iter().zip(unfinished::origins(trace, process)) {
            let queue = queues.entry((process.pid, work.agent, work.queue));
            queue.or_insert((origin, Vec::new())).1.push(name_of(&work.name));
        }
    }
    let unfinished: u64 = trace.processes().iter().map(|process| process.unfinished_count).sum();
    let queues = queues.into_iter().map(|((pid, agent, queue), (origin, mut names))| {
        names.dedup();
        let more = if names.len() > 3 { ", ..." } else { "" };
        names.truncate(3);
        let (line, names) = (whence(&names[0], origin).unwrap_or_default(), names.join(", then "));
        format!("{names}{more} (process {pid}, GPU {agent}, queue {queue}){line}")
    });
    lines.extend(listed(
        &format!("GPU work that was submitted but never finished ({unfinished}), oldest first:"),
        queues.collect(),
    ));
    lines.extend(hints.into_iter().map(str::to_owned));
    lines
}

/// Those in which each thread of a process that ended abruptly was, from the outermost on.
fn open_calls(trace: &Trace) -> BTreeMap<(u32, u32), Vec<(&str, Origin)>> {
    let ended_abruptly = |pid| trace.process(pid).is_some_and(|it| it.ending == Ending::Abrupt);
    let mut open = Vec::new();
    if has_abrupt_ending(trace) {
        let classes = Vec::from_iter(trace.apis().iter().map(|api| Class::Calls(api.name)));
        trace.for_each(&unfinished::with_stacks(Walk::of_classes(&classes), trace), |item| {
            if let Item::Call(call) = item
                && call.end.is_none()
                && ended_abruptly(call.pid)
            {
                open.push((call.start, call.name(), (call.pid, call.tid), call.stack));
            }
        });
    }
    open.sort_by_key(|&(start, name, ..)| (start, name));
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    for (_, name, thread, stack) in open {
        threads.entry(thread).or_default().push((name, Origin::of_call(stack)));
    }
    threads
}

fn listed(heading: &str, mut entries: Vec<String>) -> Vec<String> {
    const MOST: usize = 10;
    if entries.len() > MOST {
        let more = entries.drain(MOST..).count();
        entries.push(format!("and {more} more"));
    }
    let heading = (!entries.is_empty()).then(|| heading.to_owned());
    heading.into_iter().chain(entries.into_iter().map(|entry| format!("  {entry}"))).collect()
}

/// What the processes have noticed and counted, each said once.
fn remarks(trace: &Trace) -> Vec<String> {
    let processes = trace.processes();
    let mut remarks = Vec::new();
    for notice in processes.iter().flat_map(|process| &process.notices) {
        let text = printable(&notice.text);
        if !remarks.contains(&text) {
            remarks.push(text);
        }
    }
    let anomalies = processes.iter().flat_map(|process| process.timestamp_anomalies.values()).sum();
    let counts = [
        (total(processes, "unknown_packets"), "unknown packet", "passed on unchanged and untimed"),
        (total(processes, "unbalanced_ranges"), "unbalanced ROCTx range", "kept"),
        (anomalies, "impossible device time", "kept as timestamp_anomaly events"),
    ];
    remarks.extend(
        counts
            .into_iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, noun, fate)| format!("{}, {fate}", counted(count, noun))),
    );
    remarks.extend(recovery::unrecorded(trace));
    let open = recovery::not_ended(trace).count();
    if open > 0 {
        remarks.push(format!(
            "the trace lacks the end of {}, whose calls are not counted above: still running, or \
             the staging files were removed",
            recovery::processes(open)
        ));
    }
    if trace.files().len() > MANY_FILES {
        remarks.push(format!(
            "the trace has {} files; raise `ulimit -n` before babeltrace2 or Trace Compass",
            trace.files().len()
        ));
    }
    remarks.extend(
        trace.damage().iter().map(|damage| format!("part of the trace cannot be read: {damage}")),
    );
    remarks
}
