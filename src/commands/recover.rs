//! `rocprof-rs recover`: completes a trace whose launcher did not live to do so.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use rocprof_rs::store::salvage::Outcome;
use rocprof_rs::text::printable;

use crate::folder::elsewhere;
use crate::folder::lines::{self, Scope};
use crate::folder::recovery::{
    is_partly_staged, is_staged, not_ended, processes, recover_ended, report,
};
use crate::trace::{self, Trace};
use crate::util::output::tell;
use crate::util::path::shown;

#[derive(clap::Args)]
pub struct Arguments {
    /// The output folder of the recording, as it was given to -d
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The job has ended on all hosts: recover their traces here, as far as the staging files allow
    #[arg(long)]
    job_ended: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let mut whole = true;
    for trace in trace::find(&arguments.folder)? {
        if !arguments.job_ended && elsewhere::may_be_recorded(&trace) {
            tell(&format!(
                "{}: the host {} may still be recording this, so it is left alone. Run `recover` \
                 there, as the user who recorded; if that cannot be done and the job has ended, add \
                 --job-ended",
                shown(&trace),
                elsewhere::host_of(&trace).unwrap_or_default()
            ));
            whole = false;
            continue;
        }
        let outcome = recover_ended(&trace)?;
        match outcome.finished {
            0 => tell(&format!("{}: no ended process had anything staged", shown(&trace))),
            count => {
                tell(&format!("{}: completed the trace of {}", shown(&trace), processes(count)))
            }
        }
        report(&trace, &outcome, true);
        whole &= outcome.failures.is_empty() && !report_stranded(&trace, &outcome);
        match lines::resolve(&trace, Scope::Failed) {
            Ok(notes) => notes.iter().for_each(|note| tell(note)),
            Err(error) => {
                lines::report(&trace, &error);
                whole = false;
            }
        }
    }
    Ok(ExitCode::from(if whole { 0 } else { 2 }))
}

/// Tells of processes that have no end in the trace and no staging files here; true if there are any.
fn report_stranded(folder: &Path, outcome: &Outcome) -> bool {
    let Ok(trace) = Trace::open(folder) else { return false };
    let stranded = not_ended(&trace).count();
    let lacks_files = !is_staged(folder) || is_partly_staged(folder);
    let is_stranded = stranded > 0 && outcome.running.is_empty() && lacks_files;
    if is_stranded {
        tell(&format!(
            "{}: the staging files of {} are not here. They were removed, or are in /dev/shm of \
             the host {}: run `recover` there, as the user who recorded",
            shown(folder),
            processes(stranded),
            printable(trace.hostname())
        ));
    }
    is_stranded
}
