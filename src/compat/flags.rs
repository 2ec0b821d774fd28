//! The options that exist for the old tools' sake.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::dialect::Dialect;
use crate::analysis::kernel_names::KernelNames;

/// Those that rocprofv3 knows, and ours.
pub const FORMAT_NAMES: [&str; 6] = ["csv", "json", "pftrace", "otf2", "rocpd", "ctf"];

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Switch {
    #[default]
    On,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Ctf,
    Csv,
    Json,
    Perfetto,
    Rocpd,
    /// It is accepted, and not written.
    Otf2,
    /// On standard output.
    Text,
}

/// How rocprofv3's CSV files name an agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum AgentIndex {
    Absolute,
    #[default]
    Relative,
    TypeRelative,
}

#[derive(Args, Clone, Debug, Default)]
pub struct Flags {
    /// Also write rocprof's CSV files of kernel times and statistics
    #[arg(long, hide_short_help = true)]
    pub stats: bool,
    /// Write the result files of rocprof, or those of -f, under this name. For rocprof's files the
    /// default is `results`
    #[arg(short = 'o', long, value_name = "NAME", hide_short_help = true)]
    pub output_file: Option<OsString>,
    /// Also write result files as rocprofv3 does. The formats are csv, rocpd for its SQLite database,
    /// pftrace for Perfetto, and json for Chrome's trace viewer
    #[arg(
        short = 'f', long, value_name = "FORMAT", value_delimiter = ',', value_parser = format,
        hide_short_help = true
    )]
    pub output_format: Vec<Format>,
    /// With `on`, name each kernel in the result files by its function alone, without template
    /// arguments and parameters
    #[arg(long, value_name = "on|off", hide_possible_values = true, hide_short_help = true)]
    pub basenames: Option<Switch>,
    /// Name each kernel in the result files after the ROCTx range in which it was launched
    #[arg(long, alias = "kernel-rename", hide_short_help = true)]
    pub roctx_rename: bool,

    #[arg(long, hide = true, value_parser = plugin, conflicts_with = "output_format")]
    pub plugin: Option<Format>,
    #[arg(long, hide = true, value_name = "1|2", value_parser = 1..=2)]
    pub plugin_version: Option<i64>,
    #[arg(short = 'A', long, hide = true, value_name = "KIND")]
    pub agent_index: Option<AgentIndex>,
    #[arg(short = 'T', long, hide = true)]
    pub truncate_kernels: bool,
    #[arg(short = 'M', long, hide = true)]
    pub mangled_kernels: bool,
    #[arg(long, hide = true, value_name = "on|off")]
    pub timestamp: Option<Switch>,
    #[arg(short = 'S', long, hide = true)]
    pub summary: bool,
    #[arg(short = 'D', long, hide = true)]
    pub summary_per_domain: bool,
    #[arg(long, hide = true, value_name = "NAME")]
    pub summary_output_file: Option<OsString>,
    #[arg(long, hide = true, value_name = "MS", value_parser = 1..)]
    pub flush_interval: Option<i64>,
    #[arg(long, hide = true, value_name = "LIBRARY", value_delimiter = ':')]
    pub preload: Vec<PathBuf>,
    #[command(flatten)]
    pub ignored: Ignored,

    /// Added by `normalize`: the line has an option that only rocprofv2 has.
    #[arg(long, hide = true)]
    pub v2_spelling: bool,
    /// Added by `normalize`: `--` ends the options, which rocprofv2 does not allow.
    #[arg(long, hide = true)]
    pub separated: bool,
    /// Added by `normalize`: rocprofv3 would take the line as it is.
    #[arg(long, hide = true)]
    pub v3_line: bool,
    /// Added by `normalize`: the tool by whose name we were started.
    #[arg(long, hide = true)]
    pub(super) called_as: Option<Dialect>,
    /// Added by `normalize` and by input files: the options that we lack, as they were written.
    #[arg(long, hide = true)]
    pub lacking: Vec<String>,
    /// Added by an input file that asks for a run and names no counter.
    #[arg(long, hide = true)]
    pub times_only: bool,
}

/// Accepted, with a notice that they change nothing.
#[derive(Args, Clone, Debug, Default)]
pub struct Ignored {
    #[arg(long, hide = true, value_name = "on|off")]
    obj_tracking: Option<Switch>,
    #[arg(long, hide = true, value_name = "on|off")]
    ctx_wait: Option<Switch>,
    #[arg(long, hide = true, value_name = "N")]
    ctx_limit: Option<u64>,
    #[arg(long, hide = true, value_name = "SECONDS")]
    heartbeat: Option<u64>,
    #[arg(short = 't', hide = true, value_name = "DIR")]
    temporary_directory: Option<OsString>,
    #[arg(long, hide = true)]
    verbose: bool,
    #[arg(long, hide = true, value_name = "1|2", value_parser = 1..=2)]
    pub tool_version: Option<i64>,
    #[arg(long, hide = true, value_name = "on", value_parser = quoting)]
    cmd_qts: Option<Switch>,
    #[arg(short = 'u', long, hide = true, value_parser = ["sec", "msec", "usec", "nsec"])]
    summary_units: Option<String>,
    #[arg(long, hide = true, value_name = "LEVEL")]
    log_level: Option<String>,
    #[arg(long, hide = true)]
    disable_signal_handlers: bool,
    #[arg(long, hide = true, value_name = "NAME")]
    pub mpi_world_rank_variable: Option<String>,
    #[arg(long, hide = true, value_name = "NAME")]
    mpi_world_size_variable: Option<String>,
    #[arg(long, hide = true, value_name = "KB")]
    minimum_output_data: Option<u64>,
}

impl Ignored {
    /// `--cmd-qts on` is not among them: it asks for what we always do.
    pub fn given(&self) -> impl Iterator<Item = &'static str> + use<> {
        let options = [
            (self.obj_tracking.is_some(), "--obj-tracking"),
            (self.ctx_wait.is_some(), "--ctx-wait"),
            (self.ctx_limit.is_some(), "--ctx-limit"),
            (self.heartbeat.is_some(), "--heartbeat"),
            (self.temporary_directory.is_some(), "-t"),
            (self.verbose, "--verbose"),
            (self.tool_version.is_some(), "--tool-version"),
            (self.summary_units.is_some(), "--summary-units"),
            (self.log_level.is_some(), "--log-level"),
            (self.disable_signal_handlers, "--disable-signal-handlers"),
            (self.mpi_world_rank_variable.is_some(), "--mpi-world-rank-variable"),
            (self.mpi_world_size_variable.is_some(), "--mpi-world-size-variable"),
            (self.minimum_output_data.is_some(), "--minimum-output-data"),
        ];
        options.into_iter().filter_map(|(given, name)| given.then_some(name))
    }
}

impl Flags {
    /// The tool that we stand in for; `None` under our own name.
    pub fn tool(&self) -> Option<Dialect> {
        let hands_over = |tool| tool == Dialect::V1 && self.ignored.tool_version == Some(2);
        self.called_as.map(|tool| if hands_over(tool) { Dialect::V2 } else { tool })
    }

    pub fn kernel_names(&self) -> KernelNames {
        if self.roctx_rename {
            KernelNames::Range
        } else if self.truncate_kernels || self.basenames == Some(Switch::On) {
            KernelNames::Short
        } else if self.mangled_kernels {
            KernelNames::Mangled
        } else {
            KernelNames::Full
        }
    }

    pub fn wants_summary(&self) -> bool {
        let has_groups =
            self.lacking.iter().any(|name| name.ends_with("groups") && name.contains("summary"));
        self.summary || self.summary_per_domain || self.summary_output_file.is_some() || has_groups
    }
}

fn format(name: &str) -> Result<Format, String> {
    match name.to_lowercase().as_str() {
        "ctf" => Ok(Format::Ctf),
        "csv" => Ok(Format::Csv),
        "json" => Ok(Format::Json),
        "pftrace" | "perfetto" => Ok(Format::Perfetto),
        "rocpd" => Ok(Format::Rocpd),
        "otf2" => Ok(Format::Otf2),
        _ => Err(format!(
            "the format {name:?} is not supported: use ctf, csv, json, pftrace or rocpd"
        )),
    }
}

fn plugin(name: &str) -> Result<Format, String> {
    match name {
        "file" => Ok(Format::Csv),
        "cli" => Ok(Format::Text),
        "ctf" | "json" | "perfetto" => format(name),
        _ => Err(format!(
            "the plugin {name:?} is not supported: use ctf, file, cli, json or perfetto"
        )),
    }
}

fn quoting(word: &str) -> Result<Switch, String> {
    match Switch::from_str(word, false) {
        Ok(Switch::On) => Ok(Switch::On),
        _ => {
            Err("this is not supported: no shell reads the command again; use sh -c 'COMMAND'"
                .into())
        }
    }
}
