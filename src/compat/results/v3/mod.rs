//! The files of rocprofv3: `<prefix>_results.db`, `<prefix>_kernel_trace.csv` and the others.

mod json;
mod lists;
mod sources;
mod statistics;

use anyhow::Result;

pub use self::statistics::write as write_statistics;
use super::destination::Files;
use crate::compat::flags::Format;
use crate::render::export::rocpd::{self, Contents};
use crate::render::export::{chrome, perfetto};
use crate::trace::Domain;

pub fn write(files: &mut Files) -> Result<()> {
    let (style, capture) = (&files.plan.style, files.capture);
    for format in &style.formats {
        match format {
            Format::Csv => {
                lists::write(files)?;
                statistics::write(files, true)?;
            }
            Format::Json if style.is_faithful => json::write(files)?,
            Format::Json => files.export("_results.json", chrome::write)?,
            Format::Perfetto => files.export("_results.pftrace", perfetto::write)?,
            Format::Rocpd => {
                let (domains, options) =
                    ([files.domains(), vec![Domain::Counter]].concat(), files.options());
                let contents = Contents { domains: &domains, topology: files.topology };
                files.create(("", "_results.db"), |path| {
                    rocpd::write_part(capture, &options, &contents, path)
                })?;
            }
            Format::Ctf | Format::Text | Format::Otf2 => {}
        }
    }
    Ok(())
}
