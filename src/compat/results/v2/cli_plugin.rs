//! rocprofv2's lines on standard output, such as `Dispatch_ID(0), GPU_ID(0), ...`.

use std::io::{self, Write};

use anyhow::Result;
use rocprof_rs::text::printable;

use super::lists::{self, Field, KERNEL_COLUMNS};
use crate::compat::results::destination::Files;
use crate::trace::Domain;
use crate::trace::rows::Numbered;
use crate::util::output::{self, Output};

/// Where this plugin's name for a field is not that of the file's column.
const RENAMED: [(&str, &str); 5] = [
    ("PID", "Process_ID"),
    ("TID", "Thread_ID"),
    ("Operation", "Operation_Name"),
    ("Stop_Timestamp", "End_Timestamp"),
    ("Message", "ROCTX_Message"),
];

pub fn write(files: &Files) -> Result<()> {
    let trace = files.trace();
    output::write(None, |out| {
        for list in lists::wanted(files) {
            let mut emit = |fields: &[Field]| {
                write_fields(list.columns, fields, "", out)?;
                writeln!(out)
            };
            (list.records)(files, &mut emit)?;
        }
        if !lists::has_kernels(files) {
            return Ok(());
        }
        let columns = KERNEL_COLUMNS.replace("Start_", "Begin_");
        let is_counted = !trace.names().dispatch_counters.is_empty();
        files.query(&[Domain::Kernel]).launches(trace, |Numbered { index, kernel, .. }| {
            if is_counted && kernel.counters.values.is_empty() {
                return Ok(());
            }
            write_fields(&columns, &lists::kernel(&kernel, index), "\"", out)?;
            kernel
                .counters
                .named()
                .try_for_each(|(name, value)| write!(out, ", {name}({value:.6})"))?;
            writeln!(out)
        })
    })
}

fn write_fields(columns: &str, fields: &[Field], quote: &str, out: &mut Output) -> io::Result<()> {
    for (place, (column, field)) in columns.split(' ').zip(fields).enumerate() {
        let name = RENAMED.iter().find(|(old, _)| *old == column).map_or(column, |(_, new)| new);
        let separator = if place == 0 { "" } else { ", " };
        match field {
            Field::Number(number) => write!(out, "{separator}{name}({number})")?,
            Field::Word(word) => write!(out, "{separator}{name}({word})")?,
            Field::Text(text) => {
                write!(out, "{separator}{name}({quote}{}{quote})", printable(text))?
            }
            Field::Empty => {}
        }
    }
    Ok(())
}
