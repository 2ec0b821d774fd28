//! Which old tool a command line speaks for, and which of its files it expects where.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{AccessFlags, eaccess};
use rocprof_rs::job::Job;
use rocprof_rs::settings::Domains;

use super::flags::Format;
use super::placeholders::expand;
use crate::analysis::kernel_names::KernelNames;
use crate::record::Options;
use crate::record::options::Switch;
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
    pub fn of(options: &Options) -> Self {
        let (flags, sources) = (&options.legacy, &options.sources.flags);
        let name = flags.output_file.as_deref();
        let named = name.is_some() || options.directory.is_some();
        let v1_only = flags.stats || name.is_some_and(|name| name.as_bytes().ends_with(b".csv"));
        let v2_only = flags.v2_spelling || flags.idle.tool_version == Some(2);
        let v3_only =
            flags.separated || flags.input_file.is_some() && classic_input(options).is_none();
        let maybe_v2 = sources.kernel_trace == Some(true) && named && !v3_only && !v1_only;
        let implies = !options.ctf && !options.no_trace;
        let statistics = flags.stats || implies && sources.implies_statistics();
        let by_input = implies && classic_input(options).is_some();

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
            is_old: !options.ctf
                && (explicit || !formats.is_empty() && options.directory.is_none()),
            formats,
        }
    }

    /// What the files need beyond the sources that the line names.
    pub fn needed_domains(&self, options: &Options) -> Domains {
        let mut needed = Domains::empty();
        if self.dialect == Some(Dialect::V1) && (self.is_old || options.legacy.stats) {
            needed = Domains::KERNELS;
        }
        if options.legacy.roctx_rename {
            needed = needed.union(Domains::ROCTX);
        }
        needed.difference(options.sources.flags.declined())
    }
}

/// The text or XML file of rocprof, which names the results.
fn classic_input(options: &Options) -> Option<&Path> {
    let input = options.legacy.input_file.as_deref();
    input.filter(|file| file.extension().is_some_and(|ending| ending == "txt" || ending == "xml"))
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
    pub fn of(options: &Options) -> Result<Option<Self>> {
        let (flags, style) = (&options.legacy, Style::of(options));
        if style.dialect.is_none() && !flags.wants_summary() {
            return Ok(None);
        }
        ensure!(
            !options.no_trace,
            "the result files come from the trace, and --no-trace leaves none"
        );
        let is_v1 = style.dialect == Some(Dialect::V1);
        ensure!(
            !(is_v1 && style.statistics && flags.timestamp == Some(Switch::Off)),
            "statistics need timestamps: leave out --timestamp off"
        );
        let (folder, name) = place(options, &style)?;
        let asked = options.sources.flags.asked();
        let domains = asked.unwrap_or(if is_v1 { Domains::KERNELS } else { options.domains() });
        let domains = domains.union(style.needed_domains(options).difference(Domains::HIP));
        let named = flags.stats || flags.output_file.is_some() || flags.input_file.is_some();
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
            input: flags.input_file.clone(),
            has_classic_input: classic_input(options).is_some(),
            quiet: options.quiet,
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

fn place(options: &Options, style: &Style) -> Result<(PathBuf, OsString)> {
    let given = options.legacy.output_file.as_deref();
    ensure!(given != Some(OsStr::new("")), "-o needs a name");
    let (directory, default) = match style.dialect {
        Some(Dialect::V1) => (None, "results"),
        Some(Dialect::V2) => (options.directory.as_deref(), "%pid%"),
        _ => (options.directory.as_deref(), "%hostname%/%pid%"),
    };
    let folder = expand(directory.unwrap_or(Path::new("")).as_os_str(), &options.command)?;
    let mut name = expand(given.unwrap_or(default.as_ref()), &options.command)?;
    if style.dialect == Some(Dialect::V1) {
        let from_input =
            classic_input(options).and_then(Path::file_stem).filter(|_| given.is_none());
        let stem = name.text.as_bytes().strip_suffix(b".csv").map(OsStr::from_bytes);
        name.text = from_input.or(stem).unwrap_or(&name.text).to_owned();
    }
    // Each host has a trace of its own, and so files of its own.
    if Job::of_this_process().is_some_and(|job| job.several_hosts)
        && !folder.per_host
        && !name.per_host
    {
        name.text.push(expand(".%hostname%".as_ref(), &[])?.text);
    }
    Ok((folder.text.into(), name.text))
}
