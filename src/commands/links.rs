//! `rocprof-rs links`: the names under which we stand in for AMD's tools.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::compat::Dialect;
use crate::util::output;
use crate::util::path::shown;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for the links, which is made if it is missing. Put it on PATH before ROCm's
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Arguments { folder }: &Arguments) -> Result<ExitCode> {
    let binary = std::env::current_exe().context("cannot find our own file")?;
    let links = Dialect::ALL.map(|tool| folder.join(tool.name()));
    for link in &links {
        ensure!(
            link.symlink_metadata().is_err() || leads_to_us(link, &binary),
            "{} exists and is no link to rocprof-rs, so nothing is changed; choose another folder",
            shown(link)
        );
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", shown(folder)))?;
    for link in links.iter().filter(|link| link.canonicalize().ok().as_ref() != Some(&binary)) {
        // If this fails, the next step says why.
        let _ = fs::remove_file(link);
        symlink(&binary, link).with_context(|| format!("cannot create {}", shown(link)))?;
    }
    output::write(None, |out| links.iter().try_for_each(|link| writeln!(out, "{}", shown(link))))?;
    Ok(ExitCode::SUCCESS)
}

/// Also to another installation, which may be gone.
fn leads_to_us(link: &Path, binary: &Path) -> bool {
    fs::read_link(link).is_ok_and(|target| target.ends_with("rocprof-rs") || target == binary)
}
