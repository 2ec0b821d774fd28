//! `rocprof-rs ctl`: switches a running capture, or says whether it is recording.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use rocprof_rs::capture::gate;
use rocprof_rs::store::ledger::{Ledger, Word};
use rocprof_rs::sys;

use crate::folder::control::{running, switch};
use crate::folder::recovery::processes;
use crate::trace;
use crate::util::output::{self, tell};
use crate::util::path::shown;

#[derive(clap::Args)]
pub struct Arguments {
    /// The output folder of the recording, as it was given to -d
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// What to do, to all processes of that recording on this host
    action: Action,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Start or resume recording
    Start,
    /// Pause recording, while the program keeps running
    Stop,
    /// Say whether it is recording or paused
    Status,
}

/// Exits with 1 if nothing is running there.
pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let mut lines = Vec::new();
    for trace in trace::find(&arguments.folder)? {
        let Ok(found) = Ledger::path(&trace).metadata() else { continue };
        ensure!(
            found.uid() == sys::user_id(),
            "only the owner of {} (user {}) can control its capture",
            shown(&trace),
            found.uid()
        );
        let line = control(&trace.canonicalize()?, arguments.action)
            .with_context(|| format!("cannot reach {}", shown(&trace)))?;
        lines.extend(line.map(|line| format!("{}: {line}", shown(&trace))));
    }
    if lines.is_empty() {
        tell(&format!(
            "nothing is recording to {} on this host: the program has ended, or runs elsewhere",
            shown(&arguments.folder)
        ));
        return Ok(ExitCode::FAILURE);
    }
    output::write(None, |out| Ok(writeln!(out, "{}", lines.join("\n"))?))?;
    Ok(ExitCode::SUCCESS)
}

/// Describes the capture after the action; `None` if it is not running on this host.
fn control(trace: &Path, action: Action) -> io::Result<Option<String>> {
    let ledger = Ledger::open(trace)?;
    if !crate::folder::run_file::is_of_this_boot(trace)
        || (!ledger.has_launcher() && running(trace, &ledger)?.is_empty())
    {
        return Ok(None);
    }
    if action != Action::Status {
        switch(trace, &ledger, action == Action::Start)?;
    }
    let gates: Vec<_> =
        running(trace, &ledger)?.iter().map(|status| status.gate.load(Relaxed)).collect();
    let paused = gates.iter().filter(|&word| word & gate::PAUSED != 0).count();
    let state = match paused {
        _ if gates.is_empty() && ledger.get(Word::Paused)? != 0 => "paused".into(),
        0 if gates.iter().any(|word| word & gate::OUTSIDE_RANGE != 0) => {
            "recording once inside the range".into()
        }
        0 => "recording".into(),
        _ if paused == gates.len() => "paused".into(),
        _ => format!("recording, but {paused} paused"),
    };
    Ok(Some(format!("{state} ({})", processes(gates.len()))))
}
