//! Which of an old tool's files a command line expects, and where.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{AccessFlags, eaccess};
use rocprof_rs::apis::ApiId;
use rocprof_rs::job::Job;
use rocprof_rs::settings::Domains;

use super::command_line::CommandLine;
use super::dialect::Dialect;
use super::flags::{AgentIndex, Flags, Format, Switch};
use super::placeholders::{self, expand, expand_for};
use super::style::{DEFAULT_FOLDER, Style, names_place, recorded_domains};
use crate::analysis::kernel_names::KernelNames;
use crate::folder::torchrun::Node;
use crate::trace::Process;
use crate::util::path::shown;

/// One set of files of one pass. Passes with equal plans share rocprof's files.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub style: Style,
    pub folder: PathBuf,
    /// What the dialect builds its file names from. It can hold folders.
    pub name: OsString,
    pattern: Pattern,
    /// The sources that get files.
    pub domains: Domains,
    pub kernel_names: KernelNames,
    /// Whether the table of kernels of rocprof or rocprofv2 is written.
    pub kernel_table: bool,
    /// Whether rocprof's has times without statistics.
    pub timestamps: bool,
    /// The line asks for counters.
    counts: bool,
    /// The folder of rocprof's text traces, if they are written.
    pub raw_data: Option<PathBuf>,
    /// The APIs whose GPU work gets a list from rocprofv2.
    pub activities: Domains,
    /// rocprofv2's table has the columns of rocprof's.
    pub has_v1_columns: bool,
    /// rocprofv2's file plugin was given no place, and so prints its files.
    pub is_printed: bool,
    pub agent_index: AgentIndex,
    /// `stdout`, `stderr`, or part of a file's name.
    pub summary: Option<OsString>,
    pub input: Option<PathBuf>,
    pub has_classic_input: bool,
    pub quiet: bool,
}

impl Plan {
    /// Empty if there is nothing to write.
    pub fn all(line: &CommandLine) -> Result<Vec<Self>> {
        let (style, mut plans) = (Style::of(line), Vec::new());
        if style.dialect.is_some() || line.flags.wants_summary() {
            ensure!(
                !line.no_trace,
                "the result files come from the trace, and --no-trace leaves none"
            );
            plans.push(Self::of(line, style)?);
        }
        if let Some(style) = Style::implied(line) {
            let directory = line.directory.or(Some(DEFAULT_FOLDER.as_ref()));
            // These files were not asked for by name, so they must stay in that folder.
            let stays = |name: &&Path| name.is_relative() && name.iter().all(|part| part != "..");
            let name = line.flags.output_file.as_ref().map(Path::new);
            let name = name.filter(stays).map(Path::as_os_str).or(name.and_then(Path::file_name));
            let flags = &Flags { output_file: name.map(Into::into), ..line.flags.clone() };
            plans.push(Self {
                summary: None,
                ..Self::of(&CommandLine { directory, flags, ..*line }, style)?
            });
        }
        Ok(plans)
    }

    fn of(line: &CommandLine, style: Style) -> Result<Self> {
        let flags = line.flags;
        let [is_v1, is_v2, is_v3] = Dialect::ALL.map(|dialect| style.dialect == Some(dialect));
        ensure!(
            !(is_v1 && style.statistics && flags.timestamp == Some(Switch::Off)),
            "statistics need timestamps: leave out --timestamp off"
        );
        let pattern = Pattern::of(line, &style)?;
        let (folder, name) = pattern.fill_in(None)?;
        let mut domains = line.asked().unwrap_or_else(|| match style.dialect {
            Some(Dialect::V1) => Domains::KERNELS,
            Some(Dialect::V3) if style.is_faithful && line.has_counters => Domains::empty(),
            _ => recorded_domains(line),
        });
        let mut needed = style.needed_domains(line);
        if style.is_faithful && !is_v1 {
            needed -= Domains::ROCTX | Domains::HIP;
        }
        domains |= needed;
        // Only rocprofv3 has a file for it, and it must not bring others about.
        if !is_v3 {
            domains -= Domains::MEMORY;
        }
        let named = flags.stats || flags.output_file.is_some() || line.input.is_some();
        let hip_alone = domains.intersects(Domains::HIP)
            && !domains.intersects(Domains::HSA.union(Domains::ROCTX));
        let kernel_table = match (is_v2, style.is_faithful) {
            (true, true) => line.asked().is_none() || line.sources.names_kernels(),
            (true, false) => domains.intersects(Domains::KERNELS),
            (false, _) => named || !hip_alone && domains.intersects(Domains::KERNELS),
        };
        let is_active = |&api: &ApiId| !style.is_faithful || line.sources.names_activity_of(api);
        let timed = flags.timestamp.map_or(flags.times_only, |switch| switch == Switch::On);
        let summary = flags.summary_output_file.clone().unwrap_or_else(|| "stderr".into());
        let raw_data = line.directory.filter(|_| is_v1 && style.is_faithful);
        Ok(Self {
            folder,
            name,
            pattern,
            domains,
            kernel_names: line.kernel_names(),
            kernel_table,
            timestamps: style.statistics || timed,
            counts: line.has_counters,
            raw_data: raw_data.map(|directory| raw_data_in(directory, line)).transpose()?,
            activities: ApiId::all().filter(is_active).map(Domains::of_api).collect(),
            has_v1_columns: flags.plugin_version == Some(1),
            is_printed: is_v2 && style.is_faithful && !names_place(line) && !flags.stats,
            agent_index: flags.agent_index.unwrap_or_default(),
            summary: flags.wants_summary().then_some(summary),
            input: line.input.map(Into::into),
            has_classic_input: line.classic_input().is_some(),
            quiet: line.quiet,
            style,
        })
    }

    /// For a run that got no counter values, as when the GPUs that it names are absent.
    pub fn give_times_for_counters(&mut self) {
        self.timestamps |= self.counts;
        self.domains.set(Domains::KERNELS, self.counts || self.domains.contains(Domains::KERNELS));
    }

    /// The folder and the name as a process of the old tool would fill in their placeholders.
    pub fn place_of(&self, process: &Process) -> Result<(PathBuf, OsString)> {
        self.pattern.fill_in(Some(process))
    }

    /// The program and its arguments.
    pub fn command(&self) -> &[OsString] {
        &self.pattern.command
    }

    /// Ranks with the same key write the same files.
    pub fn key(&self) -> String {
        shown(&self.folder.join(&self.name))
    }

    /// So that a long run does not end in a place that cannot be written to.
    pub fn check_place(&self) -> Result<()> {
        let prints =
            |format: &Format| *format == Format::Text || *format == Format::Csv && self.is_printed;
        if !self.style.is_old || self.style.formats.iter().all(prints) {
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

fn raw_data_in(directory: &Path, line: &CommandLine) -> Result<PathBuf> {
    let name = format!("rpl_data_{}_{}", placeholders::time_stamp(), std::process::id());
    Ok(Path::new(&expand(directory.as_os_str(), line.command)?.text).join(name))
}

/// A plan's folder and name, with their placeholders.
#[derive(Clone, Debug, PartialEq)]
struct Pattern {
    folder: OsString,
    name: OsString,
    /// The program and its arguments.
    command: Vec<OsString>,
    /// The name may end in `.csv`, which is then no part of it.
    is_table: bool,
    /// The name of rocprof's input file, which takes the place of the name.
    from_input: Option<OsString>,
}

impl Pattern {
    fn of(line: &CommandLine, style: &Style) -> Result<Self> {
        let given = line.flags.output_file.as_deref();
        ensure!(given != Some(OsStr::new("")), "-o needs a name");
        let (directory, default) = match style.dialect {
            Some(Dialect::V1) => (None, "results"),
            Some(Dialect::V2) => (line.directory, "%pid%"),
            _ => (line.directory, "%hostname%/%pid%"),
        };
        let is_table = style.dialect == Some(Dialect::V1);
        let input = line.classic_input().filter(|_| is_table && given.is_none());
        Ok(Self {
            folder: directory.unwrap_or(Path::new("")).into(),
            name: given.unwrap_or(default.as_ref()).into(),
            command: line.command.into(),
            is_table,
            from_input: input.and_then(Path::file_stem).map(Into::into),
        })
    }

    fn fill_in(&self, process: Option<&Process>) -> Result<(PathBuf, OsString)> {
        let folder = expand_for(&self.folder, &self.command, process)?;
        let mut name = expand_for(&self.name, &self.command, process)?;
        let stem = name.text.as_bytes().strip_suffix(b".csv").filter(|_| self.is_table);
        name.text = self
            .from_input
            .as_deref()
            .or(stem.map(OsStr::from_bytes))
            .unwrap_or(&name.text)
            .to_owned();
        // Each host has a trace of its own, and so files of its own.
        let several_hosts = Job::of_this_process().is_some_and(|job| job.several_hosts)
            || Node::started_by(&self.command).is_some();
        if several_hosts && !folder.per_host && !name.per_host {
            name.text.push(expand(".%hostname%".as_ref(), &[])?.text);
        }
        Ok((folder.text.into(), name.text))
    }
}
