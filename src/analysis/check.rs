//! Decides whether a capture holds all that the program did.

use std::collections::BTreeMap;

use rocprof_rs::store::salvage::roster::Env;
use serde::Serialize;

use super::capture::{Capture, Condition};
use super::unfinished::{self, Origin};
use crate::folder::tables::STARTED_PAUSED;
use crate::trace::Domain;
use crate::trace::{Api, Class, Ending, Item, Process, StackId, Trace, Walk};

/// How many unfinished calls and operations are named for each process.
pub const MAX_NAMED: usize = 10;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Whole,
    Empty,
    Lossy,
    Unfinished,
}

pub struct Checked<'t> {
    pub verdict: Verdict,
    pub condition: Condition,
    pub processes: Vec<ProcessCheck<'t>>,
}

/// What reading all events adds to that which a process says of itself.
pub struct ProcessCheck<'t> {
    pub trace: &'t Trace,
    pub process: &'t Process,
    /// Calls, operations, ranges and samples, and not the events that make them up.
    pub recorded: BTreeMap<Domain, u64>,
    pub unfinished_calls: u64,
    pub first_unfinished_calls: Vec<UnfinishedCall>,
    /// Of each piece of work that the process lists as unfinished.
    pub origins: Vec<Origin>,
    /// The API in whose call the process died.
    cut_off_in: Option<&'t Api>,
}

pub struct UnfinishedCall {
    pub function: String,
    pub tid: u32,
    pub origin: Origin,
}

/// Decodes every event of the capture.
pub fn check(capture: &Capture) -> Checked<'_> {
    let processes: Vec<_> = capture.traces.iter().flat_map(check_trace).collect();
    let mut condition = capture.condition();
    condition.notes.extend_from_slice(capture.left_out());
    let cut_off = processes.iter().filter_map(|check| Some((check.process.pid, check.cut_off_in?)));
    let cut_off = cut_off.map(|(pid, api)| {
        let article = if api.name.communicates() { "an" } else { "a" };
        format!("process {pid} ended inside {article} {} call", api.title)
    });
    condition.problems.extend(cut_off.take(MAX_NAMED));
    let verdict = if processes.iter().any(ProcessCheck::is_unfinished) {
        Verdict::Unfinished
    } else if condition.partial {
        Verdict::Lossy
    } else if processes.iter().all(ProcessCheck::is_empty) {
        Verdict::Empty
    } else {
        Verdict::Whole
    };
    condition.partial = !condition.problems.is_empty();
    Checked { verdict, condition, processes }
}

fn check_trace(trace: &Trace) -> Vec<ProcessCheck<'_>> {
    let (processes, pass) = (trace.processes(), trace.for_one_pass());
    // Reading the tables of names and stacks is what finds damage in them.
    pass.names();
    pass.stack(StackId::default());
    let new = |process| ProcessCheck::new(trace, process, unfinished::origins(&pass, process));
    let mut checks = Vec::from_iter(processes.iter().map(new));
    let mut walk = unfinished::with_stacks(Walk::of_domains(&trace.domains()), trace);
    // What a process says of itself is nothing that it has recorded.
    walk.classes.retain(|&class| class != Class::Process);
    pass.for_each(&walk, |item| {
        if let Ok(index) = processes.binary_search_by_key(&item.pid(), |process| process.pid) {
            checks[index].add(item);
        }
    });
    checks
}

impl<'t> ProcessCheck<'t> {
    fn new(trace: &'t Trace, process: &'t Process, origins: Vec<Origin>) -> Self {
        Self {
            trace,
            process,
            recorded: BTreeMap::new(),
            unfinished_calls: 0,
            first_unfinished_calls: Vec::new(),
            origins,
            cut_off_in: None,
        }
    }

    #[inline]
    fn add(&mut self, item: Item) {
        // These only describe what was recorded.
        if matches!(item, Item::Other(Class::Context | Class::Stacks | Class::Communication, _)) {
            return;
        }
        *self.recorded.entry(item.domain()).or_default() += 1;
        if let Item::Call(call) = item
            && call.end.is_none()
        {
            self.unfinished_calls += 1;
            if self.process.ending == Ending::Abrupt && !call.api.name.is_below_the_program() {
                self.cut_off_in = self.trace.api(call.api.name);
            }
            if self.first_unfinished_calls.len() < MAX_NAMED {
                let (function, origin) = (call.name().to_owned(), Origin::of_call(call.stack));
                self.first_unfinished_calls.push(UnfinishedCall {
                    function,
                    tid: call.tid,
                    origin,
                });
            }
        }
    }

    /// Memory is followed during a pause too, so it does not show that recording was ever on.
    fn is_empty(&self) -> bool {
        let started_paused =
            || Env::read(self.trace.folder()).is_ok_and(|env| env.get(STARTED_PAUSED).is_some());
        self.recorded.keys().all(|&domain| domain == Domain::Memory && started_paused())
    }

    fn is_unfinished(&self) -> bool {
        self.process.ending == Ending::Open
            || self.process.unfinished_count > 0
            || self.cut_off_in.is_some()
    }
}
