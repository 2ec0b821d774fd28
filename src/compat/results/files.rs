//! Derives the old tools' files from the finished traces.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use nix::sys::signal::{SigSet, Signal};

use super::destination::Files;
use super::{v1, v2, v3};
use crate::analysis::capture::Capture;
use crate::compat::plan::{Dialect, Plan};
use crate::folder::run_file;
use crate::trace::{Trace, pass_of};
use crate::util::output::tell;
use crate::util::path::shown;

/// A pass whose files this launcher is to write.
pub struct Finished {
    pub plan: Plan,
    /// Its `CTF_trace`.
    pub trace: PathBuf,
}

/// False if files are missing that the line surely asked for. The reason has been told.
pub fn write_files(passes: &[Finished]) -> bool {
    let Some(first) = passes.first() else { return true };
    // The trace is safe now, so the user may give up on the rest.
    let _ = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]).thread_unblock();
    // A rank that starts after the others have ended writes their files again, and must do so last.
    let turn = File::open(&first.trace);
    let _ = turn.as_ref().map(File::lock);
    let share_files = |a: &Finished, b: &Finished| {
        [a, b].iter().all(|pass| pass.plan.style.dialect == Some(Dialect::V1))
            && a.plan.key() == b.plan.key()
    };
    let mut complete = true;
    for group in passes.chunk_by(share_files) {
        if let Err(error) = write_group(group) {
            tell(&format!("{error:#}; the trace is in {}", shown(&group[0].trace)));
            complete &= !group[0].plan.style.is_old;
        }
    }
    complete
}

fn write_group(passes: &[Finished]) -> Result<()> {
    let open = |pass: &Finished| {
        let mut trace = Trace::open(&pass.trace)?;
        if let Some(ranks) = run_file::ranks_writing(&pass.trace, &pass.plan.key()) {
            trace.keep_ranks(&ranks);
        }
        Ok(trace)
    };
    let capture = Capture::of(passes.iter().map(open).collect::<Result<_>>()?).with_progress();
    let mut plan = passes[0].plan.clone();
    plan.kernel_table |= passes.iter().any(|pass| pass.plan.kernel_table);
    if plan.style.dialect != Some(Dialect::V1) {
        plan.folder.extend(pass_folder(&plan, &capture.traces[0]));
    }
    let mut files = Files { plan: &plan, capture: &capture, written: Vec::new() };
    match plan.style.dialect {
        Some(Dialect::V1) => v1::write(&mut files)?,
        Some(Dialect::V2) => v2::write(&mut files)?,
        Some(Dialect::V3) => v3::write(&mut files)?,
        None => {}
    }
    if let Some(target) = &plan.summary {
        files.tables(target)?;
    }
    if !plan.quiet && !files.written.is_empty() {
        let remark = if capture.traces[0].simulated() { " (simulated)" } else { "" };
        tell(&format!("from the trace{remark}: {}", files.written.join(", ")));
    }
    Ok(())
}

/// The old tools number the runs of an input file even if there is only one.
fn pass_folder(plan: &Plan, trace: &Trace) -> Option<String> {
    let counted = plan.input.is_some() && !trace.names().dispatch_counters.is_empty();
    let number = pass_of(trace.folder()).or(counted.then_some(1))?;
    let is_pmc = plan.has_classic_input || plan.style.dialect == Some(Dialect::V2);
    Some(format!("{}_{number}", if is_pmc { "pmc" } else { "pass" }))
}
