//! What each process says of itself, and the tables of names. None of this reads a call.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use rocprof_rs::settings::{Domains, Settings, Words};
use rustc_hash::FxHashMap;

use super::{Class, Event, Trace, Value};

/// How many entries each list of a process keeps. The counts go on.
const MAX_LISTED: usize = 1000;
const MAX_SWITCHES: usize = 1 << 16;

#[derive(Debug, Default)]
pub struct Process {
    pub pid: u32,
    /// What the system called it, if another process of the trace had that pid before.
    pub os_pid: Option<u32>,
    pub ppid: u32,
    /// From its first event to its last, of those that describe it.
    pub life: Range<u64>,
    /// In an MPI or Slurm job.
    pub rank: Option<u32>,
    /// After the last `exec`.
    pub command: Vec<u8>,
    /// The `domains`, `include` and `exclude` that it was to record. Layouts before 4 do not say.
    pub asked: Option<Settings>,
    /// The driver has agreed to report its events. Layouts before 4 do not say.
    pub follows_driver: bool,
    /// When its recording was paused (true) or resumed.
    switches: BTreeMap<u64, bool>,
    pub runtimes: Vec<Runtime>,
    pub agents: Vec<Agent>,
    pub notices: Vec<Notice>,
    /// The `process_count` events, summed over the programs that the process has run.
    pub counts: BTreeMap<String, u64>,
    /// The count `lost`, plus `events_discarded` of the process's files.
    pub lost: u64,
    pub unfinished: Vec<Unfinished>,
    pub unfinished_count: u64,
    /// By reason.
    pub timestamp_anomalies: BTreeMap<String, u64>,
    pub ending: Ending,
    /// How many of its programs have their `process_end`.
    pub ends: usize,
    /// The stream files that those programs have written, by name.
    pub file_sizes: Vec<(Vec<u8>, u64)>,
    /// The last name of each thread that has one.
    pub thread_names: BTreeMap<u32, Vec<u8>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    /// There is no `process_end`: the process still runs, or the trace needs `recover`.
    #[default]
    Open,
    /// It did not run its exit handlers.
    Abrupt,
    Clean,
}

#[derive(Debug)]
pub struct Runtime {
    pub name: Vec<u8>,
    pub version: Vec<u8>,
}

#[derive(Debug)]
pub struct Agent {
    pub id: u32,
    /// The driver's number, which is the same for all processes of a host.
    pub node: u32,
    /// The GPU's index among all those of its host, whichever of them the process sees. Older traces lack it.
    pub host_gpu: Option<u32>,
    pub name: Vec<u8>,
    pub gfx: Vec<u8>,
    /// What the driver's events call it. This and `units` are 0 if they are not known, as before layout 4.
    pub gpu_id: u32,
    pub units: ComputeUnits,
}

/// How many compute units a GPU has, and what each of them holds.
#[derive(Clone, Copy, Debug)]
pub struct ComputeUnits {
    pub count: u32,
    pub simds: u32,
    pub waves: u32,
    pub lds: u32,
}

#[derive(Debug)]
pub struct Notice {
    pub source: Vec<u8>,
    /// Events of that source are or may be missing.
    pub missing: bool,
    pub text: Vec<u8>,
}

/// GPU work that was submitted and not seen to finish.
#[derive(Debug)]
pub struct Unfinished {
    pub correlation_id: u64,
    /// The thread that submitted it.
    pub tid: u32,
    /// The last that is known of its process.
    pub time: u64,
    pub agent: u32,
    pub queue: u32,
    pub name: Vec<u8>,
}

pub fn read_processes(trace: &Trace) -> Vec<Process> {
    let mut processes: BTreeMap<_, _> =
        trace.unwritten.iter().map(|&pid| (pid, Process::default())).collect();
    for file in trace.files().iter().filter(|file| file.pid != 0) {
        let process = processes.entry(file.pid).or_default();
        process.lost = process.lost.saturating_add(file.discarded);
    }
    trace.events(&[Class::Process], |event| {
        processes.entry(event.packet.pid).or_default().add(&event)
    });
    let complete = |(pid, process): (u32, Process)| Process {
        pid,
        lost: process.lost.saturating_add(process.count("lost")),
        ..process
    };
    processes.into_iter().map(complete).collect()
}

impl Trace {
    /// The index into [`Trace::gpus`] of what a process calls `agent`.
    pub fn gpu_of(&self, pid: u32, agent: u32) -> usize {
        self.gpu_table().index(pid, agent)
    }

    /// Such as `prefetcher (thread 7)`; `None` if the thread has no name.
    pub fn thread_title(&self, pid: u32, tid: u32) -> Option<String> {
        let name = self.process(pid)?.thread_names.get(&tid).filter(|name| !name.is_empty())?;
        Some(format!("{} (thread {tid})", rocprof_rs::text::printable(name)))
    }
}

impl Process {
    /// One `process_count`; 0 if the process has none of that name.
    pub fn count(&self, name: &str) -> u64 {
        self.counts.get(name).copied().unwrap_or(0)
    }

    pub fn agent(&self, id: u32) -> Option<&Agent> {
        self.agents.iter().rfind(|agent| agent.id == id)
    }

    /// When its recording was paused, in order. Layouts before 4 do not say. Past a limit on their
    /// number, the last one covers all the rest.
    pub fn pauses(&self) -> Vec<Range<u64>> {
        let (mut pauses, mut since) = (Vec::new(), None);
        for (&time, &paused) in &self.switches {
            if paused {
                since.get_or_insert(time);
            } else {
                pauses.extend(since.take().map(|start| start..time));
            }
        }
        pauses.extend(since.map(|start| start..u64::MAX));
        pauses
    }

    fn switch(&mut self, time: u64, paused: bool) {
        self.switches.insert(time, paused);
        if self.switches.len() > MAX_SWITCHES {
            self.switches.pop_last();
            self.switches.last_entry().map(|mut last| last.insert(true));
        }
    }

    fn add(&mut self, event: &Event) {
        let fields = event.fields;
        let text = |name| fields.text(name).to_vec();
        let number = |name| fields.unsigned(name) as u32;
        // A negative number stands for none.
        let optional = |name| fields.get(name).and_then(|value| value.integer()?.try_into().ok());
        let globs = |name| {
            String::from_utf8_lossy(fields.text(name))
                .split_terminator(',')
                .map(Into::into)
                .collect()
        };
        self.life = if self.life.end == 0 { event.time } else { self.life.start }..event.time;
        match event.class.name.as_str() {
            "process_start" => {
                self.ppid = number("ppid");
                self.asked = fields.get("sources").map(|_| Settings {
                    domains: Domains::parse(OsStr::from_bytes(fields.text("sources"))),
                    include: globs("include"),
                    exclude: globs("exclude"),
                    ..Settings::default()
                });
                self.rank = optional("rank");
                self.os_pid = optional("os_pid").filter(|&pid| pid != event.packet.pid);
                self.command = text("command");
                self.ending = Ending::Open;
                self.switch(event.time, false);
            }
            "recording_switch" => self.switch(fields.unsigned("time"), number("paused") != 0),
            "driver_subscription" => self.follows_driver = true,
            "thread_name" => drop(self.thread_names.insert(number("tid"), text("name"))),
            "stream_file" => self.file_sizes.push((text("name"), fields.unsigned("size"))),
            "process_end" => {
                self.ends += 1;
                self.ending = if number("clean") == 0 { Ending::Abrupt } else { Ending::Clean }
            }
            "process_count" => {
                tally(&mut self.counts, fields.text("name"), fields.unsigned("value"))
            }
            "timestamp_anomaly" => tally(&mut self.timestamp_anomalies, fields.text("reason"), 1),
            "runtime" => {
                list(&mut self.runtimes, Runtime { name: text("name"), version: text("version") })
            }
            "agent" => {
                let agent = Agent {
                    id: number("agent_id"),
                    node: number("node"),
                    host_gpu: optional("host_gpu"),
                    name: text("name"),
                    gfx: text("gfx"),
                    gpu_id: number("gpu_id"),
                    units: ComputeUnits {
                        count: number("compute_units"),
                        simds: number("simds_per_unit"),
                        waves: number("waves_per_unit"),
                        lds: number("lds_per_unit"),
                    },
                };
                list(&mut self.agents, agent);
            }
            "notice" => {
                let notice = Notice {
                    source: text("source"),
                    missing: number("missing") != 0,
                    text: text("text"),
                };
                list(&mut self.notices, notice);
            }
            "unfinished_operation" => {
                self.unfinished_count += 1;
                let operation = Unfinished {
                    correlation_id: fields.unsigned("correlation_id"),
                    tid: number("tid"),
                    time: event.time,
                    agent: number("agent_id"),
                    queue: number("queue_id"),
                    name: text("name"),
                };
                list(&mut self.unfinished, operation);
            }
            _ => {}
        }
    }
}

fn list<T>(list: &mut Vec<T>, entry: T) {
    if list.len() < MAX_LISTED {
        list.push(entry);
    }
}

fn tally(counts: &mut BTreeMap<String, u64>, name: &[u8], amount: u64) {
    let count = counts.entry(rocprof_rs::text::printable(name)).or_default();
    *count = count.saturating_add(amount);
}

/// The tables of stream classes 0 and 1.
#[derive(Default)]
pub struct Names {
    /// The exact bytes of each `kernel_name` label.
    pub(super) operations: FxHashMap<u64, Vec<u8>>,
    /// What the values of a kernel's counters are, in order.
    pub dispatch_counters: Vec<Vec<u8>>,
    /// The same for a sample.
    pub sample_counters: Vec<Vec<u8>>,
}

pub fn read_names(trace: &Trace) -> Names {
    let mut names = Names::default();
    trace.events(&[Class::Names, Class::CounterNames], |Event { class, fields, .. }| {
        match class.name.as_str() {
            "operation_name" => drop(
                names.operations.insert(fields.unsigned("label"), fields.text("name").to_vec()),
            ),
            "metrics_table" => {
                let table = fields
                    .list("metrics_names")
                    .iter()
                    .filter_map(Value::text)
                    .map(<[u8]>::to_vec)
                    .collect();
                match fields.text("kind") {
                    b"sample" => names.sample_counters = table,
                    _ => names.dispatch_counters = table,
                }
            }
            _ => {}
        }
    });
    names
}
