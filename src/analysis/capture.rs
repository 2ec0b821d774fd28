//! The traces of one run, and what a reader of any result must know about them.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rocprof_rs::store::salvage::roster::Env;
use serde::{Deserialize, Serialize};

use super::clocks::Clocks;
use super::parts::{self, Parts};
use crate::folder::lines::{self, Scope};
use crate::trace::{self, ApiName, Damage, Domain, Ending, FEW_TRACES, Library, Process, Trace};
use crate::util::format::{counted, text};
use crate::util::output::tell;
use crate::util::path::shown;

const MAX_PROBLEMS: usize = 20;
pub const SIMULATED: &str =
    "kernel times and counters are simulated: the program ran on the virtual GPU";

/// What `-d` produced: one trace for each host and counter pass.
pub struct Capture {
    pub traces: Vec<Trace>,
    /// Traces that could not be opened, beside some that could.
    unreadable: Vec<Damage>,
    parts: Parts,
    first_pass: Option<u32>,
    has_several_hosts: bool,
    clocks: OnceCell<Clocks>,
}

/// How far results can be trusted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Condition {
    pub simulated: bool,
    /// Events are missing, for the reasons in `problems`.
    pub partial: bool,
    #[serde(default)]
    pub problems: Vec<String>,
    #[serde(default)]
    pub notes: Vec<String>,
}

impl Capture {
    /// Takes the `-d` folder, a `CTF_trace`, or a folder of hosts or passes.
    pub fn open(folder: &Path) -> Result<Self> {
        let (mut traces, mut unreadable, mut envs, mut gone) =
            <(Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
        let (folders, mut library) = (trace::find(folder)?, Library::default());
        let mut open = |folder: &Path| match folders.len() {
            ..=FEW_TRACES => Trace::open(folder),
            _ => Trace::open_among(folder, &mut library, Vec::new()),
        };
        for folder in &folders {
            let env = Env::read(folder).unwrap_or_default();
            match open_recovered(folder, &mut open) {
                Ok(trace) => {
                    gone.extend(parts::gone_from(&trace, &env));
                    traces.push(trace);
                }
                Err(damage) => unreadable.push(damage),
            }
            envs.push(env);
        }
        if traces.is_empty() {
            return Err(unreadable.swap_remove(0).into());
        }
        let mut parts = Parts::of(folder, folders.iter().map(PathBuf::as_path).zip(&envs));
        parts.gone.extend(gone);
        Ok(Self { unreadable, parts, ..Self::of(traces) })
    }

    pub fn of(traces: Vec<Trace>) -> Self {
        let first_pass = traces.iter().filter_map(|trace| trace::pass_of(trace.folder())).min();
        let has_several_hosts = traces.iter().any(|trace| trace.hostname() != traces[0].hostname());
        let (unreadable, parts, clocks) = Default::default();
        Self { traces, unreadable, parts, first_pass, has_several_hosts, clocks }
    }

    /// With several hosts, the first call reads their collectives.
    pub fn clocks(&self) -> &Clocks {
        self.clocks.get_or_init(|| Clocks::of(&self.traces, |trace| self.is_repeat(trace)))
    }

    /// Whether it has calls of MPI or RCCL.
    pub fn communicates(&self) -> bool {
        self.traces.iter().any(Trace::communicates)
    }

    /// What the capture lacks, perhaps on purpose.
    pub fn left_out(&self) -> &[String] {
        &self.parts.left_out
    }

    pub fn with_progress(mut self) -> Self {
        self.traces.iter_mut().for_each(Trace::show_progress);
        self
    }

    /// The APIs of any of its traces.
    pub fn api_titles(&self) -> BTreeMap<ApiName, String> {
        self.traces.iter().flat_map(Trace::apis).map(|api| (api.name, api.title.clone())).collect()
    }

    /// The domains of any of its traces, in order.
    pub fn domains(&self) -> Vec<Domain> {
        Domain::all(self.api_titles().into_keys())
    }

    pub fn summed_domains(&self) -> Vec<Domain> {
        self.domains().into_iter().filter(|domain| domain.is_summed()).collect()
    }

    /// Each counter pass runs the program again, so only the first counts towards times.
    pub fn is_repeat(&self, trace: &Trace) -> bool {
        trace::pass_of(trace.folder()) > self.first_pass
    }

    /// Whether some host has several traces that are not passes of one run.
    pub fn splits_a_host(&self) -> bool {
        let mut hosts = BTreeSet::new();
        let mut first_passes = self.traces.iter().filter(|trace| !self.is_repeat(trace));
        first_passes.any(|trace| !hosts.insert(trace.hostname()))
    }

    /// The host's name and a space, if there are several hosts.
    pub fn host_prefix(&self, trace: &Trace) -> String {
        if self.has_several_hosts { format!("{} ", text(trace.hostname())) } else { String::new() }
    }

    /// The group of a process for `--by rank`: its rank in a job, or else the process itself.
    pub fn rank_name(&self, trace: &Trace, pid: u32) -> String {
        match trace.rank_of(pid) {
            Some(rank) => format!("rank {rank}"),
            None => format!("{}process {pid}", self.host_prefix(trace)),
        }
    }

    /// Such as `node2 GPU 1`.
    pub fn gpu_name(&self, trace: &Trace, gpu: usize) -> String {
        format!("{}GPU {gpu}", self.host_prefix(trace))
    }

    /// The same for people, with the GPU's number on its host if that differs.
    pub fn gpu_title(&self, trace: &Trace, gpu: usize) -> String {
        self.host_prefix(trace) + &trace.gpu_title(gpu)
    }

    /// Ask after reading, which is what finds damage.
    pub fn condition(&self) -> Condition {
        self.condition_of(self.traces.iter())
    }

    /// The same for some of its traces. What the capture lacks as a whole counts for any.
    pub fn condition_of<'a>(&self, traces: impl Iterator<Item = &'a Trace> + Clone) -> Condition {
        let mut problems: Vec<_> = self.unreadable.iter().map(Damage::to_string).collect();
        problems.extend(self.parts.gone.iter().cloned());
        for trace in traces.clone() {
            problems.extend(trace.damage().iter().map(Damage::to_string));
            problems.extend(crate::folder::recovery::unrecorded(trace));
            let host = self.host_prefix(trace);
            for process in trace.processes() {
                let found = problems_of(process, trace.folder());
                problems.extend(
                    found
                        .into_iter()
                        .map(|problem| format!("{host}process {}{problem}", process.pid)),
                );
            }
        }
        if problems.len() > MAX_PROBLEMS {
            let more = problems.drain(MAX_PROBLEMS..).count();
            problems.push(format!("and {more} more"));
        }
        let simulated = traces.clone().any(Trace::simulated);
        let notes = BTreeSet::from_iter(traces.flat_map(Trace::notes_on_stacks));
        let notes = notes.into_iter().take(MAX_PROBLEMS).collect();
        Condition { simulated, partial: !problems.is_empty(), problems, notes }
    }
}

fn open_recovered(
    folder: &Path,
    mut open: impl FnMut(&Path) -> Result<Trace, Damage>,
) -> Result<Trace, Damage> {
    let mut trace = open(folder)?;
    if crate::folder::recovery::is_needed(&trace) {
        // If this fails, as on a read-only copy, the process is reported as not ended.
        let _ = crate::folder::recovery::recover(folder);
        trace = open(folder)?;
    }
    if lines::are_stale(&trace) && lines::resolve(folder, Scope::New).is_ok() {
        trace = open(folder)?;
    }
    Ok(trace)
}

fn problems_of(process: &Process, folder: &Path) -> Vec<String> {
    let mut problems = Vec::new();
    if process.ending == Ending::Open {
        problems.push(format!(
            " has not ended: it still runs, `rocprof-rs recover {}` is needed, or its last events are gone",
            shown(folder)
        ));
    }
    if process.lost > 0 {
        problems.push(format!(" lost {}", counted(process.lost, "event")));
    }
    if process.unfinished_count > 0 {
        problems.push(format!(
            " left {} unfinished",
            counted(process.unfinished_count, "GPU operation")
        ));
    }
    let missing = process.notices.iter().filter(|notice| notice.missing);
    problems.extend(missing.map(|notice| {
        format!(" may lack {} events: {}", text(&notice.source), text(&notice.text))
    }));
    problems
}

impl Condition {
    /// One sentence for each thing to know, the gravest first.
    pub fn sentences(&self) -> Vec<String> {
        let problems = self.problems.iter().map(|problem| format!("partial: {problem}"));
        problems
            .chain(self.simulated.then(|| SIMULATED.to_owned()))
            .chain(self.notes.iter().cloned())
            .collect()
    }

    /// The same with only the first few problems, for a screen that has other things to show.
    pub fn brief_sentences(&self) -> Vec<String> {
        const FEW: usize = 6;
        let mut sentences = self.sentences();
        if self.problems.len() > FEW {
            sentences.splice(
                FEW - 1..self.problems.len(),
                ["partial: and more, which --format json lists".to_owned()],
            );
        }
        sentences
    }

    /// For output that has no place for them.
    pub fn tell(&self) {
        self.sentences()
            .iter()
            .for_each(|sentence| tell(&rocprof_rs::text::printable(sentence.as_bytes())));
    }
}
