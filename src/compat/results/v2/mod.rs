//! The output of rocprofv2's plugins.

mod cli_plugin;
mod file_plugin;
mod lists;

use anyhow::Result;

use super::destination::Files;
use super::v3;
use crate::compat::flags::Format;
use crate::render::export::{chrome, perfetto};

pub fn write(files: &mut Files) -> Result<()> {
    let plan = files.plan;
    // Without `-o`, the name is a pid already.
    let pids = files.trace().processes().iter().map(|it| it.pid).filter(|_| plan.style.is_faithful);
    let is_pid = pids.chain([std::process::id()]).any(|pid| plan.name == *pid.to_string());
    let pid = if is_pid { String::new() } else { std::process::id().to_string() };
    for format in &plan.style.formats {
        match format {
            Format::Csv => {
                file_plugin::write(files)?;
                // rocprofv2 has no statistics, so `--stats` gives those of its successor.
                v3::write_statistics(files, false)?;
            }
            Format::Json => files.export(&format!("{pid}_output.json"), chrome::write)?,
            Format::Perfetto => files.export(&format!("{pid}_output.pftrace"), perfetto::write)?,
            Format::Text if plan.style.is_faithful => cli_plugin::write(files)?,
            Format::Text => files.tables("stdout".as_ref())?,
            Format::Ctf | Format::Rocpd | Format::Otf2 => {}
        }
    }
    Ok(())
}
