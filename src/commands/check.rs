//! `rocprof-rs check`: whether a trace holds all that the program did.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::analysis::capture::{Capture, Condition};
use crate::analysis::domain::Domain;
use crate::render::table::write_lines;
use crate::trace::{Class, Ending, Item, Process, Trace, Walk};
use crate::util::format::{clipped, counted, text};
use crate::util::output;
use crate::util::path::shown;

/// How many unfinished calls and operations are named for each process.
const MAX_NAMED: usize = 10;
const ODDITIES: [&str; 4] =
    ["unknown_packets", "unbalanced_ranges", "late_operations", "overlapping_operations"];

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that was given to -d, or a CTF_trace in it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Whole,
    Empty,
    Lossy,
    Unfinished,
}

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

#[derive(Serialize)]
pub struct Checked {
    pub verdict: Verdict,
    #[serde(flatten)]
    pub condition: Condition,
    pub processes: Vec<ProcessCheck>,
}

#[derive(Default, Serialize)]
pub struct ProcessCheck {
    trace: String,
    pid: u32,
    rank: Option<u32>,
    pub command: String,
    ending: &'static str,
    /// Calls, operations, ranges and samples, and not the events that make them up.
    recorded: BTreeMap<Domain, u64>,
    lost_events: u64,
    unfinished_operations: u64,
    unfinished_calls: u64,
    /// The first few of both.
    unfinished: Vec<String>,
    not_hooked: Vec<String>,
    notices: Vec<String>,
    timestamp_anomalies: BTreeMap<String, u64>,
    counts: BTreeMap<String, u64>,
    /// The runtime's own threads wait in HSA and KFD calls until the end, so only HIP shows this.
    #[serde(skip)]
    cut_off_in_a_call: bool,
}

pub fn run(arguments: &Arguments) -> Result<bool> {
    let checked = check(&Capture::open(&arguments.folder)?.with_progress());
    output::write(None, |out| match arguments.format {
        Format::Text => write_text(&checked, out),
        Format::Json => output::json(out, &checked),
    })?;
    Ok(checked.verdict == Verdict::Whole)
}

/// Decodes every event of the capture.
pub fn check(capture: &Capture) -> Checked {
    let processes: Vec<_> = capture.traces.iter().flat_map(check_trace).collect();
    let mut condition = capture.condition();
    let cut_off = processes.iter().filter(|process| process.cut_off_in_a_call).take(MAX_NAMED);
    condition
        .problems
        .extend(cut_off.map(|process| format!("process {} ended inside a HIP call", process.pid)));
    let unfinished = |process: &ProcessCheck| {
        process.ending == "open" || process.unfinished_operations > 0 || process.cut_off_in_a_call
    };
    let verdict = if processes.iter().any(unfinished) {
        Verdict::Unfinished
    } else if condition.partial {
        Verdict::Lossy
    } else if processes.iter().all(|process| process.recorded.is_empty()) {
        Verdict::Empty
    } else {
        Verdict::Whole
    };
    condition.partial = !condition.problems.is_empty();
    Checked { verdict, condition, processes }
}

fn check_trace(trace: &Trace) -> Vec<ProcessCheck> {
    trace.names();
    let processes = trace.processes();
    let mut checks: Vec<_> =
        processes.iter().map(|process| ProcessCheck::new(trace, process)).collect();
    let classes: Vec<_> = Class::ALL
        .into_iter()
        .filter(|&class| class > Class::CounterNames && class != Class::Process)
        .collect();
    trace.for_each(Walk { classes: &classes, ..Walk::default() }, |item| {
        let Ok(index) = processes.binary_search_by_key(&item.pid(), |process| process.pid) else {
            return;
        };
        let check = &mut checks[index];
        *check.recorded.entry(Domain::of(item)).or_default() += 1;
        if let Item::Call(call) = item
            && call.end.is_none()
        {
            check.unfinished_calls += 1;
            check.cut_off_in_a_call |=
                call.api == Class::Hip && processes[index].ending == Ending::Abrupt;
            if check.unfinished_calls <= MAX_NAMED as u64 {
                check.unfinished.push(format!("{} on thread {}", call.name(), call.tid));
            }
        }
    });
    checks
}

impl ProcessCheck {
    fn new(trace: &Trace, process: &Process) -> Self {
        let notices = |missing| {
            let chosen = process.notices.iter().filter(move |notice| notice.missing == missing);
            chosen
                .map(|notice| format!("{}: {}", text(&notice.source), text(&notice.text)))
                .collect()
        };
        let unfinished = process.unfinished.iter().take(MAX_NAMED);
        Self {
            trace: shown(trace.folder()),
            pid: process.pid,
            rank: process.rank,
            command: text(&process.command).into_owned(),
            ending: match process.ending {
                Ending::Open => "open",
                Ending::Abrupt => "abrupt",
                Ending::Clean => "clean",
            },
            lost_events: process.lost,
            unfinished_operations: process.unfinished_count,
            unfinished: unfinished
                .map(|work| {
                    format!("{} on agent {}, queue {}", text(&work.name), work.agent, work.queue)
                })
                .collect(),
            not_hooked: notices(true),
            notices: notices(false),
            timestamp_anomalies: process.timestamp_anomalies.clone(),
            counts: process.counts.clone(),
            ..Self::default()
        }
    }

    fn lines(&self) -> Vec<String> {
        let rank = self.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
        let mut lines =
            vec![format!("Process {}{rank}: {}", self.pid, clipped(&self.command, 200))];
        let mut add = |label: &str, value: &str| lines.push(format!("  {label:<12}{value}"));
        let listed = |parts: Vec<String>| {
            if parts.is_empty() { "none".to_owned() } else { parts.join(", ") }
        };
        add(
            "recorded",
            &listed(
                self.recorded.iter().map(|(domain, n)| format!("{n} {}", domain.name())).collect(),
            ),
        );
        add("lost", &counted(self.lost_events, "event"));
        let (operations, calls) = (
            counted(self.unfinished_operations, "GPU operation"),
            counted(self.unfinished_calls, "call"),
        );
        add("unfinished", &format!("{operations}, {calls}"));
        self.unfinished.iter().for_each(|name| add("", name));
        add(
            "bad times",
            &listed(
                self.timestamp_anomalies
                    .iter()
                    .map(|(reason, n)| format!("{n} {reason}"))
                    .collect(),
            ),
        );
        self.not_hooked.iter().for_each(|notice| add("not hooked", notice));
        self.notices.iter().for_each(|notice| add("notice", notice));
        for (name, count) in self
            .counts
            .iter()
            .filter(|(name, count)| **count > 0 && ODDITIES.contains(&name.as_str()))
        {
            add("also", &format!("{count} {}", name.replace('_', " ")));
        }
        add(
            "ending",
            if self.ending == "abrupt" {
                "abrupt: its exit handlers did not run"
            } else {
                self.ending
            },
        );
        lines
    }
}

fn write_text(checked: &Checked, out: &mut impl Write) -> io::Result<()> {
    for same_trace in checked.processes.chunk_by(|a, b| a.trace == b.trace) {
        writeln!(out, "{}", same_trace[0].trace)?;
        same_trace.iter().try_for_each(|process| write_lines(out, &process.lines()))?;
        writeln!(out)?;
    }
    write_lines(out, &checked.condition.sentences())?;
    writeln!(out, "{}.", checked.verdict.sentence())
}
