//! One run of the program, from claiming the folder to the summary.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::Result;
use rocprof_rs::job::Job;
use rocprof_rs::settings::{Domains, Options, Settings};
use rocprof_rs::sources::counters::request::Request;
use rocprof_rs::sources::gpu;
use rocprof_rs::store::ledger::Word;

use super::environment::Environment;
use super::other_users::Tally;
use super::recording::{Recording, counter_names, counts_kernels};
use super::virtual_gpu::LoadedFiles;
use super::{child, explain, kokkos, libraries, signals, summary, virtual_gpu};
use crate::folder::claim::{Claim, Pass, RunId};
use crate::folder::lines::{self, Scope};
use crate::folder::pulse::Pulse;
use crate::folder::session::{Ended, Session};
use crate::folder::tables::Counters;
use crate::folder::{control, recovery};
use crate::util::output::tell;

pub struct Recorded {
    pub status: ExitStatus,
    /// The trace, if it falls to this launcher to derive files from it.
    pub trace: Option<PathBuf>,
}

/// Runs a recording that has no other passes.
pub fn run(recording: &Recording) -> Result<Recorded> {
    run_pass(recording, &RunId::new(), None)
}

pub fn run_pass(recording: &Recording, id: &RunId, pass: Option<&Pass>) -> Result<Recorded> {
    let mut environment = Environment::inherited();
    let loaded = recording.virtual_gpu.as_ref().and_then(|_| LoadedFiles::new());
    environment.set(loaded.as_ref().map(LoadedFiles::variable));
    let recorded = run_in(environment, recording, id, pass);
    if let Some(loaded) = loaded {
        loaded.advise();
    }
    recorded
}

fn run_in(
    mut environment: Environment,
    recording: &Recording,
    id: &RunId,
    pass: Option<&Pass>,
) -> Result<Recorded> {
    let Recording { program, schedule, .. } = recording;
    if let Some(virtual_gpu) = &recording.virtual_gpu {
        if !recording.is_traced || !traces_this_rank(&recording.settings) {
            virtual_gpu::tell_outer_trace();
        }
        environment.extend_list("LD_PRELOAD", ":", &[], &[libraries::VIRTUAL_GPU.install()?]);
        environment.set(virtual_gpu.environment()?);
    }
    environment.extend_list("LD_PRELOAD", ":", &recording.preload, &[]);
    // AddressSanitizer refuses to run after other libraries, lest they take its functions; ours pass
    // each call on. The user's own options come later, and so win.
    environment.extend_list("ASAN_OPTIONS", ":", &["verify_asan_link_order=0".into()], &[]);
    if !recording.is_traced {
        return Ok(Recorded { status: child::run(program, &environment, |_| None)?, trace: None });
    }
    let request_variables = if recording.has_counters() {
        let sdk_tool = libraries::SDK_TOOL.install()?;
        Request { sdk_tool, ..recording.request.clone() }.to_environment()
    } else {
        Request::none_in_environment()
    };
    let tracer = libraries::TRACER.install()?;
    // A write past `ulimit -f` must be an error to report, and an interruption must not leave half a trace.
    signals::block_all();
    let simulated = recording.virtual_gpu.is_some() || virtual_gpu::is_inherited();
    let claim = Claim::new(&recording.destination, id, simulated, recording.starts_paused);
    let claim = claim.of_ranks(recording.settings.ranks.as_ref());
    let session = claim.open(pass, counter_table(recording).as_slice())?;
    let other_users = Tally::beside(&tracer);
    if traces_this_rank(&recording.settings) {
        environment.set(request_variables);
        let (trace, tally) =
            (session.trace.clone(), other_users.as_ref().map(|it| it.path().into()));
        add_tracer(
            &mut environment,
            tracer,
            &Settings { trace, tally, ..recording.settings.clone() },
        )?;
    }
    let mut is_on = !schedule.starts_paused();
    let mut keep_schedule = |time| {
        let (wanted, next) = schedule.at(time);
        if session.leads && std::mem::replace(&mut is_on, wanted) != wanted {
            // A trace that has vanished is reported at the end.
            let _ = control::switch(&session.trace, &session.ledger, wanted);
        }
        next.filter(|_| session.leads)
    };
    let is_unseen = Job::of_this_process().is_some_and(|job| job.several_hosts)
        || session.ledger.get(Word::PreferMemory).is_ok_and(|it| it != 0);
    let mut pulse = None;
    let tick = |time| {
        // Only once the program runs, since no thread may be there when we fork.
        if is_unseen && pulse.is_none() {
            pulse = Some(Pulse::start(&session.trace));
        }
        keep_schedule(time)
    };
    match child::run(program, &environment, tick) {
        Ok(status) => {
            if let Some(count @ 1..) = other_users.as_ref().map(Tally::count) {
                let _ =
                    session.ledger.lock().and_then(|ledger| ledger.add(Word::OtherUsers, count));
            }
            if let Some((job, signal)) = Job::of_this_process().zip(status.signal()) {
                let _ =
                    crate::folder::signals::note(&session.trace, &session.ledger, job.rank, signal);
            }
            let trace = finish(recording, &session, status);
            pulse
                .into_iter()
                .flatten()
                .for_each(|pulse| pulse.finish(&session.trace, &session.ledger));
            Ok(Recorded { status, trace })
        }
        Err(error) => {
            session.abandon();
            Err(error)
        }
    }
}

fn counter_table(recording: &Recording) -> Option<Counters> {
    let kind = if counts_kernels(&recording.request) { "dispatch" } else { "sample" };
    let names = counter_names(&recording.request);
    recording.has_counters().then(|| Counters { kind: kind.into(), names })
}

fn traces_this_rank(settings: &Settings) -> bool {
    let ranks = settings.ranks.as_ref();
    Job::of_this_process().zip(ranks).is_none_or(|(job, ranks)| ranks.contains(job.rank))
}

fn add_tracer(environment: &mut Environment, tracer: PathBuf, settings: &Settings) -> Result<()> {
    environment.set(settings.environment());
    environment.extend_list("LD_PRELOAD", ":", std::slice::from_ref(&tracer), &[]);
    let has_tools = environment.get("HSA_TOOLS_LIB").is_some();
    let first = has_tools.then(|| libraries::FIRST_TOOL.install()).transpose()?;
    environment.extend_list("HSA_TOOLS_LIB", " ", first.as_slice(), &[tracer]);
    if settings.domains.intersects(Domains::GPU)
        && !settings.options.contains(Options::NO_INTERCEPT)
    {
        keep_queues_in_reach(environment);
    }
    if settings.domains.intersects(Domains::KOKKOS) {
        kokkos::add_tool(environment)?;
    }
    Ok(())
}

/// Switches off the runtimes' options that would take the queues out of the tracer's reach.
fn keep_queues_in_reach(environment: &mut Environment) {
    let switches = [
        (gpu::DIRECT_DOORBELL, "HIP would start kernels before they can be timed"),
        ("HSA_ALLOCATE_QUEUE_DEV_MEM", "every packet would be read back from device memory"),
    ];
    for (name, reason) in switches {
        if environment.get(name).is_some_and(|value| value != "0") {
            tell(&format!("{name} is set to 0 for this run: {reason}"));
        }
        environment.set([(name, "0")]);
    }
}

/// Whatever goes wrong now, the launcher still ends as the program did.
fn finish(recording: &Recording, session: &Session, status: ExitStatus) -> Option<PathBuf> {
    match session.finish() {
        Ok(Ended { outcome, is_last, writes_files }) => {
            recovery::report(&session.shown, &outcome, is_last && !recording.quiet);
            let notes = resolve_lines(recording, session);
            if is_last {
                summary::print(&session.shown, recording.quiet, status, |processes, is_empty| {
                    [explain::gaps(processes, recording, is_empty), notes].concat()
                });
            }
            writes_files.then(|| session.shown.clone())
        }
        Err(error) => {
            tell(&format!("{error:#}"));
            None
        }
    }
}

/// Returns the reasons why frames lack their lines.
fn resolve_lines(recording: &Recording, session: &Session) -> Vec<String> {
    if !recording.settings.options.intersects(Options::PYTHON_STACKS | Options::NATIVE_STACKS) {
        return Vec::new();
    }
    let notes = lines::resolve(&session.shown, Scope::New);
    notes.inspect_err(|error| lines::report(&session.shown, error)).unwrap_or_default()
}
