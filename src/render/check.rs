//! The result of `check` as text and as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::rc::Rc;

use serde::Serialize;

use super::table::write_lines;
use crate::analysis::capture::Condition;
use crate::analysis::check::{Checked, MAX_NAMED, ProcessCheck, Verdict};
use crate::analysis::unfinished::{Link, Origin};
use crate::trace::stacks::UserCode;
use crate::trace::{Domain, Ending, Frame, Process, Trace};
use crate::util::format::{clipped, counted, text};
use crate::util::output;
use crate::util::path::shown;

/// With more than this, the text sums them up.
const MANY_PROCESSES: usize = 16;
/// The counts that the text shows unless they are 0, and what it calls them.
const ODDITIES: [(&str, &str); 5] = [
    ("abandoned_calls", "calls left by a jump, an exception or a cancellation"),
    ("late_operations", "late operations"),
    ("overlapping_operations", "overlapping operations"),
    ("unbalanced_ranges", "unbalanced ranges"),
    ("unknown_packets", "unknown packets"),
];

impl Verdict {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Whole => "The trace is whole",
            Self::Empty => "The trace is empty",
            Self::Lossy => "The trace is lossy",
            Self::Unfinished => "The trace is unfinished",
        }
    }
}

pub fn write_text(checked: &Checked, code: &UserCode, out: &mut impl Write) -> io::Result<()> {
    if checked.processes.len() > MANY_PROCESSES {
        return write_lines(out, &overview(checked, code));
    }
    for same_trace in checked.processes.chunk_by(|a, b| a.trace.folder() == b.trace.folder()) {
        writeln!(out, "{}", shown(same_trace[0].trace.folder()))?;
        same_trace.iter().try_for_each(|check| write_lines(out, &lines(check, code)))?;
        writeln!(out)?;
    }
    write_lines(out, &checked.condition.sentences())?;
    writeln!(out, "{}.", checked.verdict.sentence())
}

/// The sums of all processes, and one of those that have something wrong.
fn overview(checked: &Checked, code: &UserCode) -> Vec<String> {
    const MAX_LINES: usize = 12;
    let all = &checked.processes;
    let sum = |count: fn(&ProcessCheck) -> u64| all.iter().map(count).fold(0, u64::saturating_add);
    let mut recorded = BTreeMap::<Domain, u64>::new();
    for (domain, count) in all.iter().flat_map(|check| &check.recorded) {
        *recorded.entry(*domain).or_default() += count;
    }
    let hosts = BTreeSet::from_iter(all.iter().map(|check| check.trace.hostname())).len() as u64;
    let endings = [("clean", Ending::Clean), ("abrupt", Ending::Abrupt), ("open", Ending::Open)]
        .map(|(word, ending)| {
            (word, all.iter().filter(|it| it.process.ending == ending).count() as u64)
        });
    let operations = counted(sum(|it| it.process.unfinished_count), "GPU operation");
    let figures = [
        ("recorded", tally(recorded.iter().map(|(domain, &count)| (domain.name(), count)))),
        ("lost", counted(sum(|it| it.process.lost), "event")),
        ("unfinished", format!("{operations}, {}", counted(sum(|it| it.unfinished_calls), "call"))),
        ("ending", tally(endings.into_iter().filter(|(_, count)| *count > 0))),
    ];
    let mut overview = vec![format!(
        "{} processes on {}; --format json lists each",
        all.len(),
        counted(hosts, "host")
    )];
    overview.extend(figures.map(|(label, value)| format!("  {label:<12}{value}")));
    let is_troubled = |check: &&ProcessCheck| {
        let Process { lost, unfinished_count, ending, ref notices, .. } = *check.process;
        lost > 0
            || unfinished_count > 0
            || ending != Ending::Clean
            || notices.iter().any(|it| it.missing)
    };
    if let Some(first) = all.iter().find(is_troubled) {
        overview.extend([String::new(), shown(first.trace.folder())]);
        overview.extend(lines(first, code).into_iter().take(MAX_LINES));
    }
    overview.push(String::new());
    overview.extend(checked.condition.brief_sentences());
    overview.push(format!("{}.", checked.verdict.sentence()));
    overview
}

fn lines(check: &ProcessCheck, code: &UserCode) -> Vec<String> {
    let process = check.process;
    let rank = process.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
    let os_pid =
        process.os_pid.map(|pid| format!(" (pid {pid} to the system)")).unwrap_or_default();
    let command = text(&process.command);
    let mut lines =
        vec![format!("Process {}{os_pid}{rank}: {}", process.pid, clipped(&command, 200))];
    let mut add = |label: &str, value: &str| lines.push(format!("  {label:<12}{value}"));

    add("recorded", &tally(check.recorded.iter().map(|(domain, &count)| (domain.name(), count))));
    add("lost", &counted(process.lost, "event"));
    let operations = counted(process.unfinished_count, "GPU operation");
    add("unfinished", &format!("{operations}, {}", counted(check.unfinished_calls, "call")));
    let unfinished = unfinished(check, check.trace, code);
    for Unfinished { name, link, line } in &unfinished {
        add("", name);
        line.iter().for_each(|line| add("", &format!("  {}", link.phrase(line))));
    }
    let hints = unfinished.iter().filter_map(|it| it.line.as_ref()?.hint());
    BTreeSet::from_iter(hints).into_iter().for_each(|hint| add("", hint));
    let anomalies = process.timestamp_anomalies.iter();
    add("bad times", &tally(anomalies.map(|(reason, &count)| (reason.as_str(), count))));
    notices(process, true).iter().for_each(|notice| add("not hooked", notice));
    notices(process, false).iter().for_each(|notice| add("notice", notice));
    for (name, noun) in ODDITIES {
        if let count @ 1.. = process.count(name) {
            add("also", &format!("{count} {noun}"));
        }
    }
    let ending = match process.ending {
        Ending::Open => "open",
        Ending::Abrupt => "abrupt: its exit handlers did not run",
        Ending::Clean => "clean",
    };
    add("ending", ending);
    lines
}

/// Such as `44 kernel, 4 copy`.
fn tally<'a>(counts: impl Iterator<Item = (&'a str, u64)>) -> String {
    let parts: Vec<_> = counts.map(|(name, count)| format!("{count} {name}")).collect();
    if parts.is_empty() { "none".to_owned() } else { parts.join(", ") }
}

impl Link {
    /// Such as `launched at train.py:12`.
    pub fn phrase(self, line: &Frame) -> String {
        let deed = match self {
            Self::Call => "called",
            Self::Launch => "launched",
            Self::Node => "put into its graph",
            Self::Replay => "in the replay of a graph that was launched",
        };
        let (place, function) = (line.place(), &line.function);
        let phrase = format!("{deed} at {}", text(&place));
        // Without a symbol, the function is only the address again.
        if line.lacks_debug_information() && !place.ends_with(function) {
            return format!("{phrase}, in {}", clipped(&text(function), 100));
        }
        phrase
    }
}

struct Unfinished {
    name: String,
    link: Link,
    line: Option<Rc<Frame>>,
}

/// The first few operations, and the first few calls.
fn unfinished(check: &ProcessCheck, trace: &Trace, code: &UserCode) -> Vec<Unfinished> {
    let entry = |name, origin: Origin| Unfinished {
        name,
        link: origin.link,
        line: origin.line(trace, code),
    };
    let operations = check.process.unfinished.iter().zip(&check.origins).take(MAX_NAMED);
    let operations = operations.map(|(work, &origin)| {
        entry(format!("{} on agent {}, queue {}", text(&work.name), work.agent, work.queue), origin)
    });
    let calls = check.first_unfinished_calls.iter();
    let calls =
        calls.map(|call| entry(format!("{} on thread {}", call.function, call.tid), call.origin));
    operations.chain(calls).collect()
}

fn notices(process: &Process, missing: bool) -> Vec<String> {
    let chosen = process.notices.iter().filter(|notice| notice.missing == missing);
    chosen.map(|notice| format!("{}: {}", text(&notice.source), text(&notice.text))).collect()
}

#[derive(Serialize)]
struct CheckJson<'a> {
    verdict: Verdict,
    #[serde(flatten)]
    condition: &'a Condition,
    processes: Vec<ProcessJson<'a>>,
}

#[derive(Serialize)]
struct ProcessJson<'a> {
    trace: String,
    pid: u32,
    os_pid: u32,
    rank: Option<u32>,
    command: String,
    ending: Ending,
    recorded: &'a BTreeMap<Domain, u64>,
    lost_events: u64,
    unfinished_operations: u64,
    unfinished_calls: u64,
    unfinished: Vec<String>,
    unfinished_lines: Vec<LineJson>,
    not_hooked: Vec<String>,
    notices: Vec<String>,
    timestamp_anomalies: &'a BTreeMap<String, u64>,
    counts: &'a BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct LineJson {
    /// As in `unfinished`.
    name: String,
    line: String,
    function: String,
    of: Link,
}

impl LineJson {
    fn of(Unfinished { name, link, line }: Unfinished) -> Option<Self> {
        let frame = line?;
        let (line, function) = (text(&frame.place()).into(), text(&frame.function).into());
        Some(Self { name, line, function, of: link })
    }
}

pub fn write_json(checked: &Checked, code: &UserCode, out: &mut impl Write) -> io::Result<()> {
    let mut pass = None::<Trace>;
    let processes = checked.processes.iter().map(|check| {
        pass.take_if(|trace| trace.folder() != check.trace.folder());
        let trace = pass.get_or_insert_with(|| check.trace.for_one_pass());
        let (process, unfinished) = (check.process, unfinished(check, trace, code));
        ProcessJson {
            trace: shown(check.trace.folder()),
            pid: process.pid,
            os_pid: process.os_pid.unwrap_or(process.pid),
            rank: process.rank,
            command: text(&process.command).into_owned(),
            ending: process.ending,
            recorded: &check.recorded,
            lost_events: process.lost,
            unfinished_operations: process.unfinished_count,
            unfinished_calls: check.unfinished_calls,
            unfinished: unfinished.iter().map(|it| it.name.clone()).collect(),
            unfinished_lines: unfinished.into_iter().filter_map(LineJson::of).collect(),
            not_hooked: notices(process, true),
            notices: notices(process, false),
            timestamp_anomalies: &process.timestamp_anomalies,
            counts: &process.counts,
        }
    });
    let Checked { verdict, ref condition, .. } = *checked;
    output::json(out, &CheckJson { verdict, condition, processes: processes.collect() })
}
