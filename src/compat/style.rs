//! Which old tool a command line speaks for, and what it therefore records.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rocprof_rs::settings::Domains;

use super::command_line::CommandLine;
use super::dialect::Dialect;
use super::flags::{Format, Switch};
use crate::analysis::kernel_names::KernelNames;

pub const DEFAULT_FOLDER: &str = "rocprof-out";

#[derive(Clone, Debug, PartialEq)]
pub struct Style {
    /// `None` if the line asks for no old files.
    pub dialect: Option<Dialect>,
    pub formats: Vec<Format>,
    pub statistics: bool,
    /// False for `-d out --hip-trace ./app`, which may well be meant for the trace alone.
    pub is_old: bool,
    /// The files are as the tool writes them. Otherwise they keep what was released under our name.
    pub is_faithful: bool,
}

impl Style {
    pub fn of(line: &CommandLine) -> Self {
        let (flags, tool) = (line.flags, line.flags.tool());
        let (dialect, mut formats) = match (tool, flags.plugin) {
            _ if !flags.output_format.is_empty() => (Dialect::V3, flags.output_format.clone()),
            (_, Some(plugin)) => (Dialect::V2, vec![plugin]),
            (Some(tool), None) => (tool, default_formats(tool, line)),
            (None, None) => guess(line),
        };
        // rocprofv3 writes statistics only in the formats that are asked for.
        let keeps_formats = tool == Some(Dialect::V3) && !flags.output_format.is_empty();
        if flags.stats && !keeps_formats && !formats.contains(&Format::Csv) {
            formats.push(Format::Csv);
        }
        formats.retain(|format| ![Format::Ctf, Format::Otf2].contains(format));
        let explicit = flags.stats
            || flags.output_file.is_some()
            || implies_files(line) && line.classic_input().is_some()
            || is_v2_only(line)
            || flags.plugin.is_some()
            || flags.wants_summary()
            || dialect == Dialect::V3;
        let seems_old = !line.ctf && (explicit || !formats.is_empty() && line.directory.is_none());
        Self {
            dialect: (!formats.is_empty()).then_some(dialect),
            statistics: flags.stats || dialect == Dialect::V1 && implies_statistics(line),
            is_old: tool.is_some() || seems_old,
            is_faithful: tool.is_some(),
            formats,
        }
    }

    /// The files of rocprofv3 that a line gets under our own name, beside those of [`Self::of`].
    pub fn implied(line: &CommandLine) -> Option<Self> {
        let flags = line.flags;
        let is_implied = flags.v3_line
            && flags.tool().is_none()
            && flags.output_format.is_empty()
            && implies_files(line)
            && !Self::names_nothing(line);
        is_implied.then(|| Self {
            dialect: Some(Dialect::V3),
            formats: [Format::Rocpd]
                .into_iter()
                .chain(flags.stats.then_some(Format::Csv))
                .collect(),
            statistics: flags.stats,
            is_old: false,
            is_faithful: true,
        })
    }

    pub(super) fn names_nothing(line: &CommandLine) -> bool {
        line.asked().is_none() && !line.has_counters && !line.flags.times_only
    }

    /// What the files need beyond the sources that the line names.
    pub fn needed_domains(&self, line: &CommandLine) -> Domains {
        let mut needed = Domains::empty();
        let is_v1 = self.dialect == Some(Dialect::V1);
        needed.set(Domains::KERNELS, is_v1 && (self.is_old || line.flags.stats));
        needed.set(Domains::ROCTX, line.kernel_names() == KernelNames::Range);
        // An allocation has the times of its call.
        let has_allocations = line.asked().is_some_and(|asked| asked.contains(Domains::MEMORY));
        needed.set(Domains::HIP_RUNTIME, line.flags.tool() == Some(Dialect::V3) && has_allocations);
        needed.difference(line.sources.declined())
    }
}

fn implies_files(line: &CommandLine) -> bool {
    !line.ctf && !line.no_trace
}

fn implies_statistics(line: &CommandLine) -> bool {
    let by_name = line.flags.tool().is_some() && line.asked().is_some();
    implies_files(line) && (by_name || line.sources.implies_statistics())
}

fn is_v2_only(line: &CommandLine) -> bool {
    line.flags.v2_spelling || line.flags.ignored.tool_version == Some(2)
}

pub(super) fn names_place(line: &CommandLine) -> bool {
    line.flags.output_file.is_some() || line.directory.is_some()
}

fn default_formats(tool: Dialect, line: &CommandLine) -> Vec<Format> {
    let format = match tool {
        Dialect::V2 if !names_place(line) => Format::Text,
        Dialect::V1 | Dialect::V2 => Format::Csv,
        Dialect::V3 => Format::Rocpd,
    };
    Vec::from_iter((implies_files(line) || line.flags.output_file.is_some()).then_some(format))
}

/// Under our own name, for a line without `-f` and `--plugin`.
fn guess(line: &CommandLine) -> (Dialect, Vec<Format>) {
    let (flags, name) = (line.flags, line.flags.output_file.as_deref());
    let v1_only = name.is_some_and(|name| name.as_bytes().ends_with(b".csv"));
    let v3_only = flags.separated || line.input.is_some() && line.classic_input().is_none();
    let maybe_v2 = line.sources.names_kernels() && names_place(line) && !v3_only && !v1_only;
    if implies_files(line) && !flags.stats && (is_v2_only(line) || maybe_v2) {
        return (Dialect::V2, default_formats(Dialect::V2, line));
    }
    let hinted = line.classic_input().is_some() || flags.timestamp == Some(Switch::On);
    let wanted = implies_statistics(line) || name.is_some() || implies_files(line) && hinted;
    (Dialect::V1, Vec::from_iter(wanted.then_some(Format::Csv)))
}

/// The sources that the line names, and those that its files need.
pub fn recorded_domains(line: &CommandLine) -> Domains {
    let takes_kernels_alone = match line.flags.tool() {
        None => false,
        Some(Dialect::V3) => !Style::names_nothing(line),
        Some(_) => !line.ctf,
    };
    let default = if takes_kernels_alone { Domains::KERNELS } else { Domains::of_runtime_trace() };
    let chosen = line.asked().unwrap_or(default - line.sources.declined());
    chosen | Style::of(line).needed_domains(line)
}

/// With its placeholders.
pub fn trace_folder(line: &CommandLine) -> PathBuf {
    if line.flags.tool() == Some(Dialect::V2) && line.flags.plugin == Some(Format::Ctf) {
        return line.directory.unwrap_or(Path::new("")).join("trace-%pid%");
    }
    line.directory.unwrap_or(DEFAULT_FOLDER.as_ref()).into()
}
