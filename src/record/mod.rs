//! Recording: prepares the trace, runs the program with our library in it, and finishes the trace.

mod child;
pub mod counters;
pub mod explain;
pub mod libraries;
pub mod options;
pub mod program;
mod schedule;
pub mod signals;
mod sources;
pub mod summary;
pub mod witness;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, Result, ensure};
use rocprof_rs::format::{api, ioctls};
use rocprof_rs::settings::Domains;
use rocprof_rs::sources::gpu;

use self::child::Environment;
pub use self::child::end_like;
pub use self::options::Options;
use self::program::CannotRun;
use crate::commands::ctl as control;
use crate::compat as legacy;
use crate::compat::{Finished, Plan, Style};
use crate::folder::claim::{Claim, Existing};
use crate::folder::session::{Ended, Session};
use crate::folder::tables::Counters;
use crate::util::output::tell;

/// What one run of the program has beyond the options.
#[derive(Default)]
pub struct Pass {
    /// A sub-folder of the output folder, such as `pass_1`.
    pub folder: Option<String>,
    pub domains: Domains,
    pub environment: Vec<(String, OsString)>,
    pub counters: Vec<Counters>,
}

/// A program that is ready to be recorded, once or in several passes.
pub struct Launch {
    options: Options,
    program: PathBuf,
    claim: Claim,
    plan: Option<Plan>,
}

pub struct Recorded {
    pub status: ExitStatus,
    /// For [`conclude`], if this launcher has files to write.
    pub files: Option<Finished>,
}

impl Launch {
    pub fn new(options: &Options) -> Result<Self> {
        let name = options
            .command
            .first()
            .context("name the program to run, as in: rocprof-rs -d out ./app")?;
        check_globs(options)?;
        let program = program::find(name)?;
        let existing = match (options.overwrite, options.append) {
            (true, _) => Existing::Overwrite,
            (_, true) => Existing::Append,
            _ if Style::of(options).is_old => Existing::StepAside,
            _ => Existing::Refuse,
        };
        let claim =
            Claim::new(options.expanded_directory()?, existing, options.virtual_gpu.enabled);
        let plan = Plan::of(options)?;
        plan.as_ref().map(Plan::check_place).transpose()?;
        let claim = Claim {
            paused: options.window.starts_paused(),
            max_size: options.max_size,
            output: plan.as_ref().map(Plan::key),
            ..claim
        };
        Ok(Self { options: options.clone(), program, claim, plan })
    }

    /// A further pass of the same run, with options of its own.
    pub fn beside(&self, options: &Options) -> Result<Self> {
        let mut launch = Self::new(options)?;
        launch.claim.id.clone_from(&self.claim.id);
        Ok(launch)
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    pub fn run(&self, pass: &Pass) -> Result<Recorded> {
        let options = &self.options;
        let mut environment = Environment::inherited();
        if options.virtual_gpu.enabled {
            environment.extend_list("LD_PRELOAD", ":", &[], &[libraries::VIRTUAL_GPU.install()?]);
            environment.set(options.virtual_gpu.environment()?);
        }
        environment.extend_list("LD_PRELOAD", ":", &options.legacy.preload, &[]);
        if options.no_trace {
            let status = child::run(&self.program, &options.command, &environment, |_| None)?;
            return Ok(Recorded { status, files: None });
        }
        let tracer = libraries::TRACER.install()?;
        // A write past `ulimit -f` must be an error to report, and an interruption must not leave half a trace.
        signals::block_all();
        let session = self.claim.open(pass.folder.as_deref(), &pass.counters)?;
        if self.traces_this_rank() {
            let mut settings = options.settings(session.trace.clone());
            settings.domains = settings.domains.union(pass.domains);

            environment.set(settings.environment());
            environment.set(pass.environment.iter().cloned());
            environment.extend_list("LD_PRELOAD", ":", std::slice::from_ref(&tracer), &[]);
            let has_tools = environment.get("HSA_TOOLS_LIB").is_some();
            let first = has_tools.then(|| libraries::FIRST_TOOL.install()).transpose()?;
            environment.extend_list("HSA_TOOLS_LIB", " ", first.as_slice(), &[tracer]);
            if settings.domains.intersects(Domains::GPU) && !options.sources.no_queue_intercept {
                keep_queues_in_reach(&mut environment);
            }
        }
        let schedule = options.window.schedule();
        let mut recording = !schedule.starts_paused();
        let keep_schedule = |time| {
            let (wanted, next) = schedule.at(time);
            if session.leads && std::mem::replace(&mut recording, wanted) != wanted {
                // A trace that has vanished is reported at the end.
                let _ = control::switch(&session.trace, &session.ledger, wanted);
            }
            next.filter(|_| session.leads)
        };
        let status = child::run(&self.program, &options.command, &environment, keep_schedule)
            .inspect_err(|_| session.abandon())?;
        Ok(Recorded { status, files: self.finish(&session, status) })
    }

    fn traces_this_rank(&self) -> bool {
        let ranks = self.options.sources.profile_mpi_ranks.as_ref();
        self.claim.job.as_ref().zip(ranks).is_none_or(|(job, ranks)| ranks.contains(job.rank))
    }

    /// Whatever goes wrong now, the launcher still ends as the program did.
    fn finish(&self, session: &Session, status: ExitStatus) -> Option<Finished> {
        match session.finish() {
            Ok(Ended { outcome, is_last, writes_files }) => {
                crate::folder::recovery::report(
                    &session.shown,
                    &outcome,
                    is_last && !self.options.quiet,
                );
                if is_last {
                    summary::print(
                        &session.shown,
                        self.options.quiet,
                        status,
                        |processes, is_empty| {
                            explain::gaps(processes, &self.options, &self.program, is_empty)
                        },
                    );
                }
                let plan = self.plan.clone().filter(|_| writes_files)?;
                Some(Finished { plan, trace: session.shown.clone() })
            }
            Err(error) => {
                tell(&format!("{error:#}"));
                None
            }
        }
    }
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

/// A glob that matches nothing is a typing error, and would leave the trace empty or too large.
fn check_globs(options: &Options) -> Result<()> {
    for glob in options.sources.include.iter().chain(&options.sources.exclude) {
        let known = api::FUNCTIONS
            .iter()
            .any(|function| wildmatch::WildMatch::new(glob).matches(function.name))
            || ioctls::REQUESTS
                .iter()
                .any(|request| wildmatch::WildMatch::new(glob).matches(&request.function()));
        ensure!(
            known,
            "{glob:?} matches no HIP, HSA or KFD function; a glob must match the whole name, as in 'hipMemcpy*'"
        );
    }
    Ok(())
}

/// Writes the old tools' files, and ends as the program did unless they are missing.
pub fn conclude(status: ExitStatus, passes: &[Finished]) -> ExitCode {
    let complete = legacy::write_files(passes);
    if complete || !status.success() { end_like(status) } else { ExitCode::from(2) }
}

/// Reports an error of ours, and gives the exit code for it.
pub fn fail(error: &anyhow::Error) -> ExitCode {
    tell(&format!("{error:#}"));
    ExitCode::from(error.downcast_ref::<CannotRun>().map_or(2, |cannot| cannot.code))
}
