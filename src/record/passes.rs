//! Checks the recordings with the SDK, splits those that ask too much, and runs them in turn.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Once;

use anyhow::{Result, anyhow, bail, ensure};
use rocprof_rs::sources::counters::gpus::no_such_gpu;
use rocprof_rs::sources::counters::request::Request;
use rocprof_rs::sources::counters::{NO_PERFMON, has_perfmon};

use super::launch::{self, Recorded};
use super::recording::{Recording, blame, counter_names, counts_kernels};
use super::sdk_probe::{self, Answer, Question};
use super::virtual_gpu;
use crate::folder::claim::{self, RunId};
use crate::util::output::tell;
use crate::util::prose::series;

pub const SIMULATED: &str = "the virtual GPU has no counters: these values are not measurements";

/// A recording, or the part of its counters that the hardware can count at once.
pub struct Pass {
    recording: Recording,
    /// The index of the recording that it was made from.
    made_from: usize,
}

#[derive(Default)]
pub struct Outcome {
    /// That of the last pass that ran.
    pub status: ExitStatus,
    /// The traces that this launcher is to derive files from, each with the index of its recording.
    pub traces: Vec<(usize, PathBuf)>,
}

/// The sub-folder of the pass at `index`, if there are several.
pub fn subfolder(index: usize, count: usize) -> Option<String> {
    (count > 1).then(|| format!("pass_{}", index + 1))
}

/// The recordings must be of one program.
pub fn fit_to_hardware(recordings: &[Recording]) -> Result<Vec<Pass>> {
    let counting = recordings.iter().find(|recording| recording.has_counters());
    let runtime = counting.and_then(|first| sdk_probe::linked_runtime(&first.program.path));
    let mut passes = Vec::new();
    for (made_from, whole) in recordings.iter().enumerate() {
        let parts = if whole.has_counters() {
            split(whole, runtime.as_deref())
                .map_err(|error| blame(whole.origin.as_deref(), error))?
        } else {
            vec![whole.clone()]
        };
        if parts.len() > 1 {
            let (names, count) = (counter_names(&whole.request).join(", "), parts.len());
            tell(&format!(
                "the hardware cannot count {names} at once, so they are split into {count} passes"
            ));
        }
        passes.extend(parts.into_iter().map(|recording| Pass { recording, made_from }));
    }
    Ok(passes)
}

/// Stops after the first pass whose program fails.
pub fn run(passes: &[Pass]) -> Result<Outcome> {
    warn(passes.iter().map(|pass| &pass.recording));
    let (id, mut outcome) = (RunId::new(), Outcome::default());
    for (index, Pass { recording, made_from }) in passes.iter().enumerate() {
        let (number, count) = (index + 1, passes.len());
        if count > 1 && !recording.quiet {
            let counters = if recording.has_counters() {
                counter_names(&recording.request).join(", ")
            } else {
                "no counters".into()
            };
            tell(&format!("pass {number} of {count}: {counters}"));
        }
        // The jobs of an input file can each name a folder.
        let beside =
            |other: &Pass| other.recording.destination.directory == recording.destination.directory;
        let all = (1..).zip(passes).filter(|(_, other)| beside(other)).map(|(number, _)| number);
        let is_first = !passes[..index].iter().any(beside);
        let pass = subfolder(index, count).map(|folder| claim::Pass {
            folder,
            all: all.collect(),
            is_first,
        });
        let Recorded { status, trace } = launch::run_pass(recording, &id, pass.as_ref())?;
        outcome.status = status;
        outcome.traces.extend(trace.map(|trace| (*made_from, trace)));
        if !status.success() {
            if number < count {
                tell(&format!("pass {number} of {count} failed, so the rest are not run"));
            }
            break;
        }
    }
    Ok(outcome)
}

/// Recordings that the hardware can count, which together have the counters of `whole`.
pub fn split(whole: &Recording, runtime: Option<&Path>) -> Result<Vec<Recording>> {
    let Request { rocm_root, gpus, .. } = whole.request.clone();
    let may_bring_its_own = runtime.is_none() && rocm_root.is_none();
    let question = Question {
        rocm_root,
        runtime: runtime.map(Into::into),
        counters: counter_names(&whole.request),
        gpus,
    };
    let part = |names: Vec<String>| {
        let mut part = whole.clone();
        part.request.counters.retain(|name| names.contains(&name.to_string()));
        part
    };
    match sdk_probe::ask(&question, whole.virtual_gpu.as_ref())? {
        Answer::Passes(groups) => Ok(groups.into_iter().map(part).collect()),
        Answer::NoSdk(reason) if may_bring_its_own => {
            tell(&format!(
                "{reason}. Unless the program brings a ROCm with the SDK, there will be no counters"
            ));
            Ok(vec![whole.clone()])
        }
        Answer::NoSdk(reason) | Answer::Refused(reason) => Err(anyhow!(reason)),
        Answer::LastGpu(last) => match without_absent_gpus(whole, last)? {
            rest if rest.has_counters() => split(&rest, runtime),
            rest => Ok(vec![rest]),
        },
        Answer::Listing(_) => bail!("no counter is named"),
    }
}

fn without_absent_gpus(whole: &Recording, last: u32) -> Result<Recording> {
    /// The same list is often in every pass.
    static SAID: Once = Once::new();
    let (present, absent): (Vec<u32>, Vec<u32>) =
        whole.request.gpus.iter().partition(|&&index| index <= last);
    ensure!(whole.may_lack_gpus, no_such_gpu(absent[0], last));
    let mut rest = whole.clone();
    let absent = series(&Vec::from_iter(absent.iter().take(16).map(u32::to_string)), "or");
    let outcome = if present.is_empty() {
        "there are times and no counters"
    } else {
        "only the others are counted"
    };
    SAID.call_once(|| tell(&format!("there is no GPU {absent} here, so {outcome}")));
    rest.request = if present.is_empty() {
        Request::default()
    } else {
        Request { gpus: present, ..rest.request }
    };
    Ok(rest)
}

/// What the user should know before reading the values.
pub fn warn<'a>(recordings: impl Iterator<Item = &'a Recording> + Clone) {
    let any = |test: fn(&Recording) -> bool| recordings.clone().any(test);
    if any(|one| counts_kernels(&one.request) && !one.quiet) {
        tell(
            "while they are counted, kernels run one at a time, so the timeline is not that of a normal run",
        );
    }
    if any(|one| one.request.interval.is_some()) && !has_perfmon() {
        tell(NO_PERFMON);
    }
    if any(|one| one.has_counters() && (one.virtual_gpu.is_some() || virtual_gpu::is_inherited())) {
        tell(SIMULATED);
    }
}
