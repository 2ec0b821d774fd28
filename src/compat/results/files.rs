//! Derives the old tools' files from the finished traces.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use nix::sys::signal::{SigSet, Signal};

use super::destination::{Files, processes_with_records};
use super::{v1, v2, v3};
use crate::analysis::capture::Capture;
use crate::compat::dialect::Dialect;
use crate::compat::plan::Plan;
use crate::folder::run_file;
use crate::record::topology;
use crate::record::virtual_gpu::VirtualGpu;
use crate::trace::{Trace, pass_of};
use crate::util::output::tell;
use crate::util::path::shown;
use crate::util::topology::Node;

/// The names of so many files are told.
const LISTED: usize = 24;

/// A pass whose files this launcher is to write.
pub struct Finished {
    /// The key of the first says which ranks share them all.
    pub plans: Vec<Plan>,
    /// Its `CTF_trace`.
    pub trace: PathBuf,
    pub virtual_gpu: Option<VirtualGpu>,
}

type Part<'a> = (&'a Finished, &'a Plan);

/// False if files are missing that the line surely asked for. The reason has been told.
pub fn write_files(passes: &[Finished]) -> bool {
    let parts = passes.iter().flat_map(|pass| pass.plans.iter().map(move |plan| (pass, plan)));
    let mut parts = Vec::from_iter(parts);
    let Some((first, _)) = parts.first() else { return true };
    // The trace is safe now, so the user may give up on the rest.
    let _ = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]).thread_unblock();
    // A rank that starts after the others have ended writes their files again, and must do so last.
    let turn = File::open(&first.trace);
    let _ = turn.as_ref().map(File::lock);
    let is_v1 = |(_, plan): &Part| plan.style.dialect == Some(Dialect::V1);
    parts.sort_by_key(|part| !is_v1(part));
    let mut complete = true;
    for group in parts.chunk_by(|a, b| is_v1(a) && is_v1(b) && a.1.key() == b.1.key()) {
        if let Err(error) = write_group(group) {
            tell(&format!("{error:#}; the trace is in {}", shown(&group[0].0.trace)));
            complete &= !group[0].1.style.is_old;
        }
    }
    complete
}

fn write_group(parts: &[Part]) -> Result<()> {
    let open = |(pass, _): &Part| {
        let mut trace = Trace::open(&pass.trace)?;
        if let Some(ranks) = run_file::ranks_writing(&pass.trace, &pass.plans[0].key()) {
            trace.keep_ranks(&ranks);
        }
        Ok(trace)
    };
    let capture = Capture::of(parts.iter().map(open).collect::<Result<_>>()?).with_progress();
    let (mut plan, trace) = (parts[0].1.clone(), &capture.traces[0]);
    plan.kernel_table |= parts.iter().any(|(_, plan)| plan.kernel_table);
    let has_counters = |trace: &Trace| {
        !trace.names().dispatch_counters.is_empty() || !trace.names().sample_counters.is_empty()
    };
    if !capture.traces.iter().any(has_counters) {
        plan.give_times_for_counters();
    }
    let dialect = plan.style.dialect;
    let has_agents = dialect == Some(Dialect::V3) && !trace.gpus().is_empty();
    let topology =
        if has_agents { topology::read(parts[0].0.virtual_gpu.as_ref()) } else { Vec::new() };
    let pass = pass_folder(&plan, trace).filter(|_| dialect != Some(Dialect::V1));
    let mut written = Vec::new();
    if plan.style.is_faithful && matches!(dialect, Some(Dialect::V2 | Dialect::V3)) {
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for process in processes_with_records(trace) {
            places.entry(plan.place_of(process)?).or_default().push(process.pid);
        }
        for (place, pids) in places {
            (plan.folder, plan.name) = place;
            plan.folder.extend(&pass);
            let own = Capture::of(vec![trace.of_processes(&pids)]);
            written.extend(write_set(&plan, &own, &topology)?);
        }
    } else {
        plan.folder.extend(&pass);
        written = write_set(&plan, &capture, &topology)?;
    }
    if written.len() > LISTED {
        let more = written.drain(LISTED - 1..).count();
        written.push(format!("and {more} more"));
    }
    if !plan.quiet && !written.is_empty() {
        let remark = if trace.simulated() { " (simulated)" } else { "" };
        tell(&format!("from the trace{remark}: {}", written.join(", ")));
    }
    Ok(())
}

/// Returns the names of the files.
fn write_set(plan: &Plan, capture: &Capture, topology: &[Node]) -> Result<Vec<String>> {
    let mut files = Files::new(plan, capture, topology);
    match plan.style.dialect {
        Some(Dialect::V1) => v1::write(&mut files)?,
        Some(Dialect::V2) => v2::write(&mut files)?,
        Some(Dialect::V3) => v3::write(&mut files)?,
        None => {}
    }
    if let Some(target) = &plan.summary {
        files.tables(target)?;
    }
    Ok(files.written)
}

/// The old tools number the runs of an input file even if there is only one.
fn pass_folder(plan: &Plan, trace: &Trace) -> Option<String> {
    let counted = plan.input.is_some() && !trace.names().dispatch_counters.is_empty();
    let number = pass_of(trace.folder()).or(counted.then_some(1))?;
    let is_pmc = plan.has_classic_input || plan.style.dialect == Some(Dialect::V2);
    Some(format!("{}_{number}", if is_pmc { "pmc" } else { "pass" }))
}
