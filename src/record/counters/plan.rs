//! The runs of the program that a command line and its input file ask for.

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{CommandFactory, Parser};
use rocprof_rs::settings::Domains;
use rocprof_rs::settings::Words;
use rocprof_rs::sources::counters::request::Request;
use serde_json::{Value, json};

use super::args::{CounterArgs, DEFAULT_INTERVAL};
use crate::cli::Cli;
use crate::compat::input;
use crate::record::Options;
use crate::util::output::tell;
use crate::util::path::shown;

#[derive(Clone)]
pub struct Run {
    pub options: Options,
    /// With no names, the run only traces.
    pub request: Request,
    /// `file:line`, if an input file asked for the run.
    origin: Option<String>,
    /// The arguments that the file added, apart from those for counters.
    added: Vec<String>,
}

impl Run {
    pub fn new(options: Options, request: Request) -> Self {
        Self { options, request, origin: None, added: Vec::new() }
    }

    pub fn counts_kernels(&self) -> bool {
        !self.request.counters.is_empty() && self.request.interval.is_none()
    }

    pub fn names(&self) -> Vec<String> {
        self.request.counters.iter().map(ToString::to_string).collect()
    }

    /// Values for kernels need the kernels.
    pub fn needed_domains(&self) -> Domains {
        if self.counts_kernels() { Domains::KERNELS } else { Domains::empty() }
    }

    /// Points an error at the line that asked for this run.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        match &self.origin {
            Some(origin) => error.context(origin.clone()),
            None => error,
        }
    }
}

/// The sub-folder of the run at `index`, if there are several runs.
pub fn folder(index: usize, runs: &[Run]) -> Option<String> {
    (runs.len() > 1).then(|| format!("pass_{}", index + 1))
}

pub fn runs(cli: &Cli, arguments: &[OsString]) -> Result<Vec<Run>> {
    let runs = match &cli.counters.input {
        Some(path) => from_file(path, arguments)?,
        None => expand(cli)?,
    };
    let filters = |run: &Run| !run.request.filter.is_empty() || !run.request.gpus.is_empty();
    if runs.iter().all(|run| run.request.counters.is_empty()) && runs.iter().any(filters) {
        tell(
            "the filters for kernels and GPUs have no effect: they choose what is counted, and no counter is named",
        );
    }
    Ok(runs)
}

fn from_file(path: &std::path::Path, arguments: &[OsString]) -> Result<Vec<Run>> {
    let command = Cli::command();
    let given = command.clone().try_get_matches_from(arguments)?;
    let mut runs = Vec::new();
    for job in input::read(path)? {
        let mut added =
            input::merge(&command, &given, &job).map_err(|fault| fault.in_file(path))?;
        let origin = format!("{}:{}", shown(path), job.line());
        let (name, rest) = arguments.split_at(1);
        let whole = name
            .iter()
            .cloned()
            .chain(added.iter().map(OsString::from))
            .chain(rest.iter().cloned());
        let cli = Cli::try_parse_from(whole).map_err(|error| anyhow!(input::cause_of(&error)));
        let expanded = cli.and_then(|cli| expand(&cli)).with_context(|| origin.clone())?;
        added.retain(|argument| !CounterArgs::owns(argument));
        added.sort_by(|a, b| a.split('=').next().cmp(&b.split('=').next()));
        runs.extend(expanded.into_iter().map(|run| Run {
            origin: Some(origin.clone()),
            added: added.clone(),
            ..run
        }));
    }
    Ok(runs)
}

/// One run for each list of counters, or one that only traces.
fn expand(Cli { record: options, counters: args, .. }: &Cli) -> Result<Vec<Run>> {
    let (lists, interval) = match (&args.pmc[..], &args.sample_pmc[..]) {
        (lists, []) => (lists, None),
        ([], lists) => (lists, Some(args.sample_interval.unwrap_or(DEFAULT_INTERVAL))),
        _ => bail!(
            "--pmc and --sample-pmc program the same hardware, so each needs a run of its own"
        ),
    };
    let filter = args.filter();
    ensure!(
        interval.is_some() || args.sample_interval.is_none(),
        "--sample-interval needs --sample-pmc"
    );
    ensure!(
        interval.is_none() || filter.is_empty(),
        "--sample-pmc reads the whole GPU, so filters for kernels cannot apply"
    );
    ensure!(
        lists.is_empty() || !options.no_trace,
        "counters go into the trace, and --no-trace leaves none"
    );
    let rocm_root = args.rocm_root.as_ref().map(std::path::absolute).transpose()?;
    let request =
        Request { interval, gpus: args.gpu.clone(), filter, rocm_root, ..Request::default() };
    let mut options = options.clone();
    options.legacy.input_file.clone_from(&args.input);
    let run = |counters| Run::new(options.clone(), Request { counters, ..request.clone() });
    Ok(if lists.is_empty() {
        vec![run(Vec::new())]
    } else {
        lists.iter().map(|list| run(list.0.clone())).collect()
    })
}

/// What `--dry-run` prints.
pub fn describe(runs: &[Run]) -> Value {
    let describe = |(index, run): (usize, &Run)| {
        let Request { filter, gpus, interval, .. } = &run.request;
        let mut directory = run.options.directory();
        directory.extend(folder(index, runs));
        json!({
            "counters": run.names(),
            "sample_interval_ns": interval.map(|interval| interval.as_nanos() as u64),
            "filters": {
                "dispatch_range": filter.dispatches.map(|range| json!({"start": range.start, "end": range.end})),
                "gpus": gpus,
                "kernels": filter.kernels,
                "kernel_include_regex": filter.include.as_ref().map(|regex| regex.as_str()),
                "kernel_exclude_regex": filter.exclude.as_ref().map(|regex| regex.as_str()),
                "kernel_iterations": filter.iterations.0,
            },
            "domains": run.options.domains().union(run.needed_domains()).words(),
            "functions": run.options.sources.include,
            "options": run.added,
            "output_directory": directory.to_string_lossy(),
        })
    };
    json!({ "version": 1, "runs": runs.iter().enumerate().map(describe).collect::<Vec<_>>() })
}
