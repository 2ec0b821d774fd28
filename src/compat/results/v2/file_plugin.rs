//! rocprofv2's CSV files.

use std::io::{self, Write};

use anyhow::Result;

use super::lists::{self, Field, KERNEL_COLUMNS};
use crate::compat::results::destination::Files;
use crate::compat::results::v1::kernel_table;
use crate::trace::Domain;
use crate::trace::rows::Numbered;
use crate::util::csv::{self, Bare, Cell, Fixed, Text};
use crate::util::format::text;
use crate::util::output::Output;

impl Cell for Field<'_> {
    fn encode(&self, out: &mut Vec<u8>) -> io::Result<()> {
        match *self {
            Self::Number(number) => number.encode(out),
            Self::Word(word) => Bare(word).encode(out),
            Self::Text(text) => Text(text).encode(out),
            Self::Empty => Ok(()),
        }
    }
}

pub fn write(files: &mut Files) -> Result<()> {
    let (trace, plan) = (files.trace(), files.plan);
    if lists::has_kernels(files) {
        let (query, counters) = (files.query(&[Domain::Kernel]), &trace.names().dispatch_counters);
        let (columns, times) = match plan.has_v1_columns {
            true => (kernel_table::LAUNCH_COLUMNS, kernel_table::TIME_COLUMNS),
            false => (KERNEL_COLUMNS, ""),
        };
        let names =
            columns.split(' ').map(Into::into).chain(counters.iter().map(|name| text(name)));
        let names = Vec::from_iter(names.chain(times.split_whitespace().map(Into::into)));
        let has_gap = plan.has_v1_columns || plan.style.is_faithful && !counters.is_empty();
        files.write(("results_", ".csv"), |out| {
            header(&names.join(","), has_gap, out)?;
            csv::write(out, |csv| {
                query.launches(trace, |launch| {
                    let Numbered { index, kernel, .. } = &launch;
                    if kernel.counters.values.is_empty() && !counters.is_empty() {
                        return Ok(());
                    }
                    match plan.has_v1_columns {
                        true => kernel_table::write_launch(&launch, &text(kernel.name()), csv)?,
                        false => csv.each(lists::kernel(kernel, *index))?,
                    }
                    csv.each(kernel.counters.values.iter().map(|&value| Fixed(value, 6)))?;
                    csv.each(
                        kernel_table::times(&kernel.run)
                            .into_iter()
                            .filter(|_| plan.has_v1_columns),
                    )?;
                    csv.end_row()
                })
            })
        })?;
    }
    let source = &Files::new(plan, files.capture, &[]);
    for list in lists::wanted(files) {
        files.write((list.file, ".csv"), |out| {
            header(&list.columns.replace(' ', ","), true, out)?;
            csv::write(out, |csv| {
                let mut emit = |fields: &[Field]| csv.each(fields).and_then(|()| csv.end_row());
                (list.records)(source, &mut emit)
            })
        })?;
    }
    Ok(())
}

/// The plugin leaves a blank line after most headers, and scripts skip it by count.
fn header(names: &str, has_gap: bool, out: &mut Output) -> io::Result<()> {
    writeln!(out, "{names}{}", if has_gap { "\n" } else { "" })
}
