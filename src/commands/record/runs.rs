//! The runs of the program that a command line and its input file ask for.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::ArgMatches;
use rocprof_rs::settings::Domains;
use rocprof_rs::sources::counters::request::Request;

use super::options::Options;
use super::options::counters::CounterOptions;
use crate::compat::input::{Job, Merged};
use crate::compat::placeholders::{self, Expanded};
use crate::compat::{self, Dialect, input};
use crate::record::recording::{blame, counts_kernels};
use crate::record::virtual_gpu::VirtualGpu;
use crate::util::output::tell;
use crate::util::path::shown;

/// A run as it was asked for. It needs no program and no folder yet, so `--dry-run` can show it.
pub struct Run {
    /// Those of the command line, with those of the input file's job.
    pub options: Options,
    /// With no counter in it, the run only traces.
    pub request: Request,
    /// Its GPUs were not chosen with `--gpu`, for this very machine.
    pub may_lack_gpus: bool,
    pub virtual_gpu: Option<VirtualGpu>,
    /// `file:line`, if an input file asked for the run.
    pub origin: Option<String>,
    /// The arguments that the file added, apart from those for counters.
    pub added: Vec<String>,
}

impl Run {
    pub fn domains(&self) -> Domains {
        let line = self.options.command_line();
        let mut recorded = compat::recorded_domains(&line);
        if self.options.sources.stacks.is_some() {
            recorded |= Domains::MEMORY - line.sources.declined();
        }
        // Values for kernels need the kernels.
        if counts_kernels(&self.request) { recorded | Domains::KERNELS } else { recorded }
    }

    pub fn directory(&self) -> Result<Expanded> {
        let pattern = compat::trace_folder(&self.options.command_line());
        placeholders::expand(pattern.as_os_str(), &self.options.command)
    }
}

/// At least one. `given` is what `options` were parsed from.
pub fn list(options: &Options, given: &ArgMatches) -> Result<Vec<Run>> {
    let mut runs = match &options.counters.input {
        Some(path) => of_file(path, options, given)?,
        None => of_options(options)?,
    };
    runs.iter_mut().for_each(|run| run.may_lack_gpus = options.counters.gpu.is_empty());
    let lines = Vec::from_iter(runs.iter().map(|run| run.options.command_line()));
    for (run, line) in runs.iter().zip(&lines) {
        compat::refuse_lacking(line, &lines)
            .map_err(|error| blame(run.origin.as_deref(), error))?;
    }
    let filters = |run: &Run| !run.request.filter.is_empty() || !run.request.gpus.is_empty();
    let counts = |run: &Run| !run.request.counters.is_empty();
    if runs.iter().any(filters) && !runs.iter().any(counts) && compat::speaks_for_job(&lines) {
        tell(
            "the filters for kernels and GPUs have no effect: they choose what is counted, and no counter is named",
        );
    }
    Ok(runs)
}

fn of_file(path: &Path, options: &Options, given: &ArgMatches) -> Result<Vec<Run>> {
    let (mut runs, tool) = (Vec::new(), options.legacy.tool());
    let jobs = input::read(path, tool)?;
    let (mut options, mut given) = (options.clone(), given.clone());
    // rocprofv3 makes the passes of the command line, and then those of the file.
    if tool == Some(Dialect::V3) && !options.counters.pmc.is_empty() && jobs.iter().all(Job::counts)
    {
        runs = of_options(&options)?;
        options.counters.pmc.clear();
        given.try_clear_id("pmc").expect("that is an option");
    }
    for job in jobs {
        let mut options = options.clone();
        let Merged { mut added, lacking } =
            input::merge(&mut options, &given, &job, tool).map_err(|fault| fault.in_file(path))?;
        options.legacy.lacking.extend(lacking);
        added.retain(|argument| !CounterOptions::owns(argument));
        added.sort_by(|a, b| a.split('=').next().cmp(&b.split('=').next()));
        let origin = format!("{}:{}", shown(path), job.line());
        for run in of_options(&options).with_context(|| origin.clone())? {
            runs.push(Run { origin: Some(origin.clone()), added: added.clone(), ..run });
        }
    }
    Ok(runs)
}

/// One run for each list of counters, or one that only traces.
fn of_options(options: &Options) -> Result<Vec<Run>> {
    let virtual_gpu = options.virtual_gpu.resolve()?;
    let requests = options.counters.requests()?;
    ensure!(
        !options.no_trace || requests.iter().all(|request| request.counters.is_empty()),
        "counters go into the trace, and --no-trace leaves none"
    );
    let run = |request| Run {
        options: options.clone(),
        request,
        may_lack_gpus: false,
        virtual_gpu: virtual_gpu.clone(),
        origin: None,
        added: Vec::new(),
    };
    Ok(requests.into_iter().map(run).collect())
}
