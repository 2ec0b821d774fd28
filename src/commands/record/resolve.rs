//! Turns runs into recordings: finds the program, fills in the placeholders, and plans the old
//! tools' files.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rocprof_rs::apis::APIS;
use rocprof_rs::settings::{self, Settings};

use super::options::{CodeObjects, Options, Stacks};
use super::runs::Run;
use crate::compat::{Dialect, Plan, Style};
use crate::folder::claim::{Destination, Existing};
use crate::folder::torchrun::Node;
use crate::record::functions;
use crate::record::program::{self, Program};
use crate::record::recording::{Chosen, Recording, blame};
use crate::util::prose::series;

/// For each run, its recording and the files to derive from it. All are checked now, so that no
/// mistake waits for the runs before it.
pub fn all(runs: &[Run]) -> Result<(Vec<Recording>, Vec<Vec<Plan>>)> {
    let resolve = |(index, run): (usize, &Run)| {
        // A mistake on the command line shows in the first run, and is no fault of the file.
        let origin = run.origin.as_deref().filter(|_| index > 0);
        one(run).map_err(|error| blame(origin, error))
    };
    runs.iter().enumerate().map(resolve).collect()
}

fn one(run: &Run) -> Result<(Recording, Vec<Plan>)> {
    let (options, line) = (&run.options, run.options.command_line());
    let name = options
        .command
        .first()
        .context("name the program to run, as in: rocprof-rs -d out ./app")?;
    check_globs(options)?;
    // rocprof looks in the working folder before it searches `PATH`.
    let is_near = options.legacy.tool() == Some(Dialect::V1) && !name.as_bytes().contains(&b'/');
    let near = is_near.then(|| program::find(Path::new(".").join(name).as_os_str()).ok()).flatten();
    let path = near.map_or_else(|| program::find(name), Ok)?;
    let program = Program { path, command: options.command.clone(), bounds: None };
    let directory = run.directory()?;
    let plans = Plan::all(&line)?;
    plans.iter().try_for_each(Plan::check_place)?;
    let destination = Destination {
        existing: match (options.overwrite, options.append) {
            (true, _) => Existing::Overwrite,
            (_, true) => Existing::Append,
            _ if Style::of(&line).is_old => Existing::StepAside,
            _ => Existing::Refuse,
        },
        max_size: options.max_size,
        derived_files: plans.first().map(Plan::key),
        node: Node::started_by(&options.command),
        ..directory.into()
    };
    let recording = Recording {
        program,
        destination,
        is_traced: !options.no_trace,
        settings: tracer_settings(run),
        chosen: Chosen { domains: line.asked(), roctx_by_name: line.sources.names_roctx() },
        schedule: options.window.schedule(),
        starts_paused: options.window.starts_paused(),
        request: run.request.clone(),
        may_lack_gpus: run.may_lack_gpus,
        virtual_gpu: run.virtual_gpu.clone(),
        preload: options.legacy.preload.clone(),
        quiet: options.quiet,
        origin: run.origin.clone(),
    };
    Ok((recording, plans))
}

fn tracer_settings(run: &Run) -> Settings {
    let (options, sources) = (&run.options, &run.options.sources);
    let mut switches = settings::Options::empty();
    switches.set(settings::Options::NO_LANE_LABELS, options.no_lane_labels);
    switches.set(settings::Options::NO_INTERCEPT, sources.no_queue_intercept);
    switches.set(settings::Options::STARTS_PAUSED, options.window.awaits_start());
    switches |= match sources.code_objects {
        CodeObjects::Symbols => settings::Options::empty(),
        CodeObjects::Memory => settings::Options::COPY_MEMORY_OBJECTS,
        CodeObjects::All => {
            settings::Options::COPY_MEMORY_OBJECTS | settings::Options::COPY_FILE_OBJECTS
        }
    };
    switches |= match sources.stacks {
        None => settings::Options::empty(),
        Some(Stacks::Python) => settings::Options::PYTHON_STACKS,
        Some(Stacks::Native) => settings::Options::NATIVE_STACKS,
        Some(Stacks::All) => settings::Options::STACKS,
    };
    let flush_rate = options.flush_rate.map(|period| period.as_millis().max(1) as u64);
    Settings {
        domains: run.domains(),
        options: switches,
        include: sources.include.clone(),
        exclude: sources.exclude.clone(),
        range: options.window.range.clone().map(OsString::into_vec),
        ranks: sources.profile_mpi_ranks.clone(),
        flush_ms: flush_rate.or(options.legacy.flush_interval.map(|ms| ms as u64)).unwrap_or(0),
        ..Settings::default()
    }
}

/// A glob that matches nothing is a typing error, and would leave the trace empty or too large.
fn check_globs(options: &Options) -> Result<()> {
    let titles = Vec::from_iter(APIS.iter().map(|api| api.title).chain(["KFD"]));
    for glob in options.sources.include.iter().chain(&options.sources.exclude) {
        ensure!(
            !functions::matched_by(glob).is_empty(),
            "{glob:?} matches no {} function; a glob must match the whole name, as in 'hipMemcpy*'",
            series(&titles, "or")
        );
    }
    Ok(())
}
