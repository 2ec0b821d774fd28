//! The options of a recording.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use rocprof_rs::job::RankSet;
use rocprof_rs::settings::{self, Domains, Settings};

use super::schedule::{Period, Schedule, TimeUnit};
use super::sources::SourceFlags;
use crate::compat as legacy;
use crate::compat::{Style, placeholders};
use crate::util::units;

#[derive(Args, Clone, Debug, Default)]
pub struct Options {
    /// Write only the trace, without the CSV files that rocprof implied
    #[arg(long, alias = "ctf-format")]
    pub ctf: bool,
    /// The output folder [default: rocprof-out]
    #[arg(short = 'd', long = "output-directory", value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// Replace an earlier trace in that folder
    #[arg(long, conflicts_with = "append")]
    pub overwrite: bool,
    /// Add to an earlier trace in that folder
    #[arg(long, hide_short_help = true)]
    pub append: bool,
    /// Stop recording when the trace reaches this size, such as 500M
    #[arg(long, value_name = "SIZE", value_parser = units::size, hide_short_help = true)]
    pub max_size: Option<u64>,
    /// Copy staged events to the stream files this often, for reading while the program runs
    #[arg(long, value_name = "TIME", value_parser = units::positive_duration, hide_short_help = true)]
    pub flush_rate: Option<Duration>,
    /// Leave out the two events per operation that only Trace Compass needs
    #[arg(long, hide_short_help = true)]
    pub no_lane_labels: bool,
    /// Print no summary, unless events were lost
    #[arg(short, long)]
    pub quiet: bool,

    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub window: Window,
    #[command(flatten)]
    pub legacy: legacy::Flags,
    #[command(flatten)]
    pub virtual_gpu: VirtualGpu,

    /// Run the program without the tracer, as for the virtual GPU alone
    #[arg(long, hide_short_help = true)]
    pub no_trace: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, hide_short_help = true)]
    pub command: Vec<OsString>,
}

#[derive(Args, Clone, Debug, Default)]
pub struct Sources {
    #[command(flatten)]
    pub flags: SourceFlags,
    /// Which code objects to copy to DIR/code_objects
    #[arg(long, value_name = "MODE", default_value = "symbols", hide_short_help = true)]
    pub code_objects: CodeObjects,
    /// Record only the functions that match these globs
    #[arg(long, value_name = "GLOB", value_delimiter = ',', hide_short_help = true)]
    pub include: Vec<String>,
    /// Do not wrap the functions that match these globs
    #[arg(long, value_name = "GLOB", value_delimiter = ',', hide_short_help = true)]
    pub exclude: Vec<String>,
    /// Trace only these ranks, such as 0-3,8
    #[arg(long, value_name = "RANKS", hide_short_help = true)]
    pub profile_mpi_ranks: Option<RankSet>,
    /// Leave the program's queues alone; no kernels are recorded
    #[arg(long, hide_short_help = true)]
    pub no_queue_intercept: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum CodeObjects {
    /// None: record only where they come from
    #[default]
    Symbols,
    /// Those that exist only in memory
    Memory,
    /// All of them
    All,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Switch {
    #[default]
    On,
    Off,
}

/// When to record.
#[derive(Args, Clone, Debug, Default)]
pub struct Window {
    /// With `off`, start paused, until `rocprof-rs ctl DIR start`
    #[arg(
        long,
        value_name = "on|off",
        default_value = "on",
        hide_possible_values = true,
        hide_short_help = true
    )]
    pub trace_start: Switch,
    /// Start paused, until the program calls roctxProfilerResume
    #[arg(long, hide_short_help = true)]
    pub selected_regions: bool,
    /// Record only while a ROCTx range of this name is open
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub range: Option<OsString>,
    /// After DELAY, record for LENGTH, and again every PERIOD; as in 1s:100ms:5s
    #[arg(long, value_name = "DELAY:LENGTH[:PERIOD]", value_parser = Period::repeating, hide_short_help = true)]
    pub trace_period: Option<Period>,
    /// Wait for DELAY and record for LENGTH, COUNT times (0: for ever); several follow each other
    #[arg(
        short = 'P', long, value_name = "DELAY:LENGTH:COUNT", value_parser = Period::counted,
        conflicts_with = "trace_period", hide_short_help = true
    )]
    pub collection_period: Vec<Period>,
    /// The unit of --collection-period
    #[arg(long, value_name = "UNIT", default_value = "sec", hide_short_help = true)]
    pub collection_period_unit: TimeUnit,
}

#[derive(Args, Clone, Debug, Default)]
pub struct VirtualGpu {
    /// Run on a simulated GPU: real runtimes, but kernels do not execute
    #[arg(long = "virtual-gpu", id = "virtual_gpu")]
    pub enabled: bool,
    /// How many GPUs to simulate [default: 1]
    #[arg(long = "virtual-gpus", value_name = "N", value_parser = 1..=4, requires = "virtual_gpu", hide_short_help = true)]
    pub count: Option<i64>,
    /// How long each simulated kernel takes [default: 5us]
    #[arg(long = "virtual-kernel-time", value_name = "TIME", value_parser = units::duration, requires = "virtual_gpu", hide_short_help = true)]
    pub kernel_time: Option<Duration>,
    /// Log all that the simulated GPU runs to PREFIX.<pid>
    #[arg(
        long = "virtual-gpu-log",
        value_name = "PREFIX",
        requires = "virtual_gpu",
        hide_short_help = true
    )]
    pub log: Option<PathBuf>,
}

impl VirtualGpu {
    pub fn environment(&self) -> std::io::Result<Vec<(String, OsString)>> {
        let settings = [
            ("GPUS", self.count.map(|count| count.to_string().into())),
            ("KERNEL_NS", self.kernel_time.map(|time| time.as_nanos().to_string().into())),
            ("LOG", self.log.as_ref().map(std::path::absolute).transpose()?.map(OsString::from)),
        ];
        Ok(settings
            .into_iter()
            .filter_map(|(name, value)| Some((format!("ROCPROF_RS_VGPU_{name}"), value?)))
            .collect())
    }
}

impl Window {
    pub fn schedule(&self) -> Schedule {
        let counted =
            self.collection_period.iter().map(|period| period.in_unit(self.collection_period_unit));
        Schedule::new(self.trace_period.into_iter().chain(counted).collect())
    }

    pub fn starts_paused(&self) -> bool {
        self.trace_start == Switch::Off || self.selected_regions || self.schedule().starts_paused()
    }
}

impl Options {
    pub fn expanded_directory(&self) -> anyhow::Result<placeholders::Expanded> {
        let pattern = self.directory.as_deref().unwrap_or("rocprof-out".as_ref());
        placeholders::expand(pattern.as_os_str(), &self.command)
    }

    /// As it was typed, if its placeholders cannot be filled in.
    pub fn directory(&self) -> PathBuf {
        let as_typed = |_| self.directory.clone().unwrap_or_default();
        self.expanded_directory().map_or_else(as_typed, |expanded| expanded.text.into())
    }

    pub fn domains(&self) -> Domains {
        self.sources.flags.domains().union(Style::of(self).needed_domains(self))
    }

    /// What the library is to do, for the `CTF_trace` folder `trace`.
    pub fn settings(&self, trace: PathBuf) -> Settings {
        let sources = &self.sources;
        let switches = [
            (self.no_lane_labels, settings::Options::NO_LANE_LABELS),
            (sources.no_queue_intercept, settings::Options::NO_INTERCEPT),
            (sources.code_objects != CodeObjects::Symbols, settings::Options::COPY_MEMORY_OBJECTS),
            (sources.code_objects == CodeObjects::All, settings::Options::COPY_FILE_OBJECTS),
        ];
        let flush_rate = self.flush_rate.map(|period| period.as_millis().max(1) as u64);
        Settings {
            trace,
            domains: self.domains(),
            options: switches
                .into_iter()
                .filter(|(on, _)| *on)
                .fold(settings::Options::empty(), |all, (_, one)| all.union(one)),
            include: sources.include.clone(),
            exclude: sources.exclude.clone(),
            range: self.window.range.clone().map(OsString::into_vec),
            ranks: sources.profile_mpi_ranks.clone(),
            flush_ms: flush_rate.or(self.legacy.flush_interval.map(|ms| ms as u64)).unwrap_or(0),
        }
    }
}
