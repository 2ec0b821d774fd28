//! Which old tool a command line speaks for, and which of its files it expects where.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{AccessFlags, eaccess};
use rocprof_rs::job::Job;
use rocprof_rs::settings::Domains;

use super::command_line::CommandLine;
use super::flags::{Format, Switch};
use super::placeholders::expand;
use crate::analysis::kernel_names::KernelNames;
use crate::folder::torchrun::Node;
use crate::util::path::shown;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    V1,
    V2,
    V3,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Style {
    /// `None` if the line asks for no old files.
    pub dialect: Option<Dialect>,
    pub formats: Vec<Format>,
    pub statistics: bool,
    /// False for `-d out --hip-trace ./app`, which may well be meant for the trace alone.
    pub is_old: bool,
}

impl Style {
    pub fn of(line: &CommandLine) -> Self {
        let (flags, sources) = (line.flags, line.sources);
        let name = flags.output_file.as_deref();
        let named = name.is_some() || line.directory.is_some();
        let v1_only = flags.stats || name.is_some_and(|name| name.as_bytes().ends_with(b".csv"));
        let v2_only = flags.v2_spelling || flags.ignored.tool_version == Some(2);
        let v3_only = flags.separated || line.input.is_some() && line.classic_input().is_none();
        let maybe_v2 = sources.names_kernels() && named && !v3_only && !v1_only;
        let implies = !line.ctf && !line.no_trace;
        let statistics = flags.stats || implies && sources.implies_statistics();
        let by_input = implies && line.classic_input().is_some();

        let (dialect, mut formats) = if !flags.output_format.is_empty() {
            (Dialect::V3, flags.output_format.clone())
        } else if let Some(plugin) = flags.plugin {
            (Dialect::V2, vec![plugin])
        } else if implies && !flags.stats && (v2_only || maybe_v2) {
            (Dialect::V2, vec![if named { Format::Csv } else { Format::Text }])
        } else {
            let timed = implies && flags.timestamp == Some(Switch::On);
            let wanted = statistics || name.is_some() || by_input || timed;
            (Dialect::V1, Vec::from_iter(wanted.then_some(Format::Csv)))
        };
        if flags.stats && !formats.contains(&Format::Csv) {
            formats.push(Format::Csv);
        }
        formats.retain(|format| *format != Format::Ctf);
        let explicit = flags.stats
            || name.is_some()
            || by_input
            || v2_only
            || flags.plugin.is_some()
            || flags.wants_summary()
            || dialect == Dialect::V3;
        Self {
            dialect: (!formats.is_empty()).then_some(dialect),
            statistics: if dialect == Dialect::V1 { statistics } else { flags.stats },
            is_old: !line.ctf && (explicit || !formats.is_empty() && line.directory.is_none()),
            formats,
        }
    }

    /// What the files need beyond the sources that the line names.
    pub fn needed_domains(&self, line: &CommandLine) -> Domains {
        let mut needed = Domains::empty();
        if self.dialect == Some(Dialect::V1) && (self.is_old || line.flags.stats) {
            needed = Domains::KERNELS;
        }
        if line.flags.roctx_rename {
            needed = needed.union(Domains::ROCTX);
        }
        needed.difference(line.sources.declined())
    }
}

/// The sources that the line names, and those that its files need.
pub fn recorded_domains(line: &CommandLine) -> Domains {
    line.sources.domains().union(Style::of(line).needed_domains(line))
}

/// The files of one pass. Passes with equal plans share rocprof's files.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub style: Style,
    pub folder: PathBuf,
    /// What the dialect builds its file names from. It can hold folders.
    pub name: OsString,
    /// The sources that get files.
    pub domains: Domains,
    pub kernel_names: KernelNames,
    /// Whether rocprof's table of kernels is written, and whether it has times without statistics.
    pub kernel_table: bool,
    pub timestamps: bool,
    /// `stdout`, `stderr`, or part of a file's name.
    pub summary: Option<OsString>,
    pub input: Option<PathBuf>,
    pub has_classic_input: bool,
    pub quiet: bool,
}

impl Plan {
    /// `None` if there is nothing to write.
    pub fn of(line: &CommandLine) -> Result<Option<Self>> {
        let (flags, style) = (line.flags, Style::of(line));
        if style.dialect.is_none() && !flags.wants_summary() {
            return Ok(None);
        }
        ensure!(!line.no_trace, "the result files come from the trace, and --no-trace leaves none");
        let is_v1 = style.dialect == Some(Dialect::V1);
        ensure!(
            !(is_v1 && style.statistics && flags.timestamp == Some(Switch::Off)),
            "statistics need timestamps: leave out --timestamp off"
        );
        let (folder, name) = place(line, &style)?;
        let asked = line.sources.asked();
        let domains =
            asked.unwrap_or(if is_v1 { Domains::KERNELS } else { recorded_domains(line) });
        let domains = domains.union(style.needed_domains(line).difference(Domains::HIP));
        // It has no file, and must not bring others about.
        let domains = domains.difference(Domains::MEMORY);
        let named = flags.stats || flags.output_file.is_some() || line.input.is_some();
        let hip_alone = domains.intersects(Domains::HIP)
            && !domains.intersects(Domains::HSA.union(Domains::ROCTX));
        let summary = flags.summary_output_file.clone().unwrap_or_else(|| "stderr".into());
        Ok(Some(Self {
            folder,
            name,
            domains,
            kernel_names: flags.kernel_names(),
            kernel_table: named || !hip_alone && domains.intersects(Domains::KERNELS),
            timestamps: style.statistics || flags.timestamp == Some(Switch::On),
            summary: flags.wants_summary().then_some(summary),
            input: line.input.map(Into::into),
            has_classic_input: line.classic_input().is_some(),
            quiet: line.quiet,
            style,
        }))
    }

    /// Ranks with the same key write the same files.
    pub fn key(&self) -> String {
        shown(&self.folder.join(&self.name))
    }

    /// So that a long run does not end in a place that cannot be written to.
    pub fn check_place(&self) -> Result<()> {
        let writes = self.style.formats.iter().any(|format| *format != Format::Text);
        if !self.style.is_old || !writes {
            return Ok(());
        }
        let path = std::path::absolute(self.folder.join(&self.name).join("file"))?;
        let existing = path.ancestors().skip(2).find(|folder| folder.exists());
        let existing = existing.unwrap_or(Path::new("/"));
        let failure = || format!("cannot write the result files to {}", shown(existing));
        ensure!(existing.is_dir(), "{}: it is not a folder", failure());
        eaccess(existing, AccessFlags::W_OK).with_context(failure)
    }
}

fn place(line: &CommandLine, style: &Style) -> Result<(PathBuf, OsString)> {
    let given = line.flags.output_file.as_deref();
    ensure!(given != Some(OsStr::new("")), "-o needs a name");
    let (directory, default) = match style.dialect {
        Some(Dialect::V1) => (None, "results"),
        Some(Dialect::V2) => (line.directory, "%pid%"),
        _ => (line.directory, "%hostname%/%pid%"),
    };
    let folder = expand(directory.unwrap_or(Path::new("")).as_os_str(), line.command)?;
    let mut name = expand(given.unwrap_or(default.as_ref()), line.command)?;
    if style.dialect == Some(Dialect::V1) {
        let from_input = line.classic_input().and_then(Path::file_stem).filter(|_| given.is_none());
        let stem = name.text.as_bytes().strip_suffix(b".csv").map(OsStr::from_bytes);
        name.text = from_input.or(stem).unwrap_or(&name.text).to_owned();
    }
    // Each host has a trace of its own, and so files of its own.
    let several_hosts = Job::of_this_process().is_some_and(|job| job.several_hosts)
        || Node::started_by(line.command).is_some();
    if several_hosts && !folder.per_host && !name.per_host {
        name.text.push(expand(".%hostname%".as_ref(), &[])?.text);
    }
    Ok((folder.text.into(), name.text))
}
