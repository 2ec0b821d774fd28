//! The files of rocprof: `results.csv`, `results.stats.csv` and the others beside them.

pub mod kernel_table;
mod names;
mod text_traces;
mod timeline;

use std::io;

use anyhow::Result;
use rocprof_rs::settings::Domains;

use self::kernel_table::KernelTable;
use self::names::Names;
use super::destination::Files;
use crate::analysis::stats::summary::Summary;
use crate::render::export::chrome;
use crate::trace::Domain;
use crate::util::csv::{Bare, Csv, Text};
use crate::util::format::percentage;

pub fn write(files: &mut Files) -> Result<()> {
    let (plan, traces) = (files.plan, &files.capture.traces);
    let names = &Names::of(files);
    if plan.kernel_table {
        let (times, durations) = (plan.timestamps, plan.style.statistics);
        let table = KernelTable { times, durations, query: files.query(&[Domain::Kernel]), names };
        files.csv(("", ".csv"), |csv| table.write(traces, csv))?;
    }
    if plan.style.statistics {
        write_statistics(files, names)?;
        if plan.style.is_faithful {
            let query = files.query(&files.domains());
            files.write(("", ".json"), |out| timeline::write(&traces[0], &query, names, out))?;
        } else if plan.style.is_old && plan.domains.difference(Domains::GPU) != Domains::empty() {
            files.export(".json", chrome::write)?;
        }
    }
    plan.raw_data.as_deref().map_or(Ok(()), |folder| text_traces::write(files, folder, names))
}

fn write_statistics(files: &mut Files, names: &Names) -> Result<()> {
    let (summary, mut domains) = (&*files.summary(), files.domains());
    domains.sort_by_key(|&domain| domain == Domain::Copy);
    for domain in domains {
        let ending = match domain {
            Domain::Kernel => ".stats.csv".to_owned(),
            Domain::Copy | Domain::Api(_) => format!(".{}_stats.csv", domain.name()),
            _ => continue,
        };
        files.csv(("", ending), |csv| statistics(summary, domain, names, csv))?;
    }
    Ok(())
}

fn statistics(summary: &Summary, domain: Domain, names: &Names, csv: &mut Csv) -> io::Result<()> {
    csv.header("Name Calls TotalDurationNs AverageNs Percentage")?;
    let all = summary.rows_of(domain).fold(0, |all: u64, row| all.saturating_add(row.total_ns));
    summary.rows_of(domain).try_for_each(|row| {
        let (calls, total, name) = (row.calls, row.total_ns, row.name.as_bytes());
        let name = if domain == Domain::Kernel { names.shown(name) } else { (&*row.name).into() };
        let share = Bare(format!("{:?}", percentage(total, all)));
        csv.row(&[&Text(&*name), &calls, &total, &(total / calls.max(1)), &share])
    })
}
