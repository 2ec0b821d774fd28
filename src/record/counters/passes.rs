//! Checks the planned runs with the SDK, splits those that ask too much, and runs them.

use std::path::Path;
use std::process::{ExitCode, ExitStatus};

use anyhow::{Result, anyhow, bail};
use rocprof_rs::sources::counters::request::Request;
use rocprof_rs::sources::counters::{NO_PERFMON, has_perfmon};

use super::plan::{self, Run};
use super::probe::{self, Answer, Question};
use crate::folder::tables::Counters;
use crate::record::libraries::SDK_TOOL;
use crate::record::{Launch, Pass, Recorded, conclude};
use crate::util::output::tell;

pub const SIMULATED: &str = "the virtual GPU has no counters: these values are not measurements";

pub fn run(planned: Vec<Run>) -> Result<ExitCode> {
    let first = Launch::new(&planned[0].options)?;
    let runs = fit_to_hardware(planned, first.program())?;
    // All of them now, so that no mistake waits for the passes before it.
    let launches =
        runs.iter().map(|run| first.beside(&run.options).map_err(|error| run.blame(error)));
    let launches = launches.collect::<Result<Vec<_>>>()?;
    crate::compat::announce(runs.iter().map(|run| &run.options));
    warn(&runs);
    let mut finished = Vec::new();
    for (index, (run, launch)) in runs.iter().zip(launches).enumerate() {
        let (number, count) = (index + 1, runs.len());
        if count > 1 && !run.options.quiet {
            let counters = if run.request.counters.is_empty() {
                "no counters".into()
            } else {
                run.names().join(", ")
            };
            tell(&format!("pass {number} of {count}: {counters}"));
        }
        let Recorded { status, files } = launch.run(&pass(run, plan::folder(index, &runs))?)?;
        finished.extend(files);
        if !status.success() {
            if number < count {
                tell(&format!("pass {number} of {count} failed, so the rest are not run"));
            }
            return Ok(conclude(status, &finished));
        }
    }
    Ok(conclude(ExitStatus::default(), &finished))
}

fn fit_to_hardware(planned: Vec<Run>, program: &Path) -> Result<Vec<Run>> {
    if planned.iter().all(|run| run.request.counters.is_empty()) {
        return Ok(planned);
    }
    let runtime = probe::linked_runtime(program);
    let mut runs = Vec::new();
    for run in planned {
        let parts = if run.request.counters.is_empty() {
            Ok(vec![run.clone()])
        } else {
            split(&run, runtime.as_deref())
        };
        let parts = parts.map_err(|error| run.blame(error))?;
        if parts.len() > 1 {
            let (names, count) = (run.names().join(", "), parts.len());
            tell(&format!(
                "the hardware cannot count {names} at once, so they are split into {count} passes"
            ));
        }
        runs.extend(parts);
    }
    Ok(runs)
}

/// Runs that the hardware can count, which together have the counters of `run`.
pub fn split(run: &Run, runtime: Option<&Path>) -> Result<Vec<Run>> {
    let Request { rocm_root, gpus, .. } = run.request.clone();
    let may_bring_its_own = runtime.is_none() && rocm_root.is_none();
    let question =
        Question { rocm_root, runtime: runtime.map(Into::into), counters: run.names(), gpus };
    let part = |names: Vec<String>| {
        let mut part = run.clone();
        part.request.counters.retain(|name| names.contains(&name.to_string()));
        part
    };
    match probe::ask(&question, &run.options.virtual_gpu)? {
        Answer::Passes(groups) => Ok(groups.into_iter().map(part).collect()),
        Answer::NoSdk(reason) if may_bring_its_own => {
            tell(&format!(
                "{reason}. Unless the program brings a ROCm with the SDK, there will be no counters"
            ));
            Ok(vec![run.clone()])
        }
        Answer::NoSdk(reason) | Answer::Refused(reason) => Err(anyhow!(reason)),
        Answer::Listing(_) => bail!("no counter is named"),
    }
}

/// What the user should know before reading the values.
pub fn warn(runs: &[Run]) {
    if runs.iter().any(|run| run.counts_kernels() && !run.options.quiet) {
        tell(
            "while they are counted, kernels run one at a time, so the timeline is not that of a normal run",
        );
    }
    if runs.iter().any(|run| run.request.interval.is_some()) && !has_perfmon() {
        tell(NO_PERFMON);
    }
    if runs.iter().any(|run| !run.request.counters.is_empty() && run.options.virtual_gpu.enabled) {
        tell(SIMULATED);
    }
}

pub fn pass(run: &Run, folder: Option<String>) -> Result<Pass> {
    if run.request.counters.is_empty() {
        return Ok(Pass { folder, environment: Request::none_in_environment(), ..Pass::default() });
    }
    let request = Request { sdk_tool: SDK_TOOL.install()?, ..run.request.clone() };
    let kind = if run.counts_kernels() { "dispatch" } else { "sample" };
    Ok(Pass {
        folder,
        domains: run.needed_domains(),
        environment: request.to_environment(),
        counters: vec![Counters { kind: kind.into(), names: run.names() }],
    })
}
