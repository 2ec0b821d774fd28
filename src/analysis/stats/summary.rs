//! The result of `stats`. Its JSON form is also the baseline file of `diff`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::traffic::TrafficFigures;
use crate::analysis::capture::Condition;
use crate::analysis::clocks::HostClock;
use crate::analysis::memory::MemoryUse;
use crate::trace::KernelNames;
use crate::trace::Window;
use crate::trace::{ApiName, Domain};

pub const FORMAT: &str = "rocprof-rs stats";
/// Rises only when a reader of the last version would misread the file. New keys do not raise it.
pub const VERSION: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grouping {
    /// The rank in a job, or else the process
    Rank,
    Gpu,
    /// The ROCTx range that made the call or launched the work
    Range,
    /// The user's, here and in the next
    Line,
    Function,
    Stream,
    Graph,
    /// PyTorch's
    Operator,
}

impl Grouping {
    pub fn name(self) -> &'static str {
        ["rank", "gpu", "range", "line", "function", "stream", "graph", "operator"][self as usize]
    }

    /// Its groups are many and small, so a domain has one table for all, with the costliest first.
    pub fn shares_tables(self) -> bool {
        !matches!(self, Self::Rank | Self::Gpu | Self::Range)
    }

    /// The group that stands for the table in which this one's rows are.
    pub(super) fn table_of(by: Option<Self>, group: usize) -> usize {
        if by.is_some_and(Self::shares_tables) { 0 } else { group }
    }
}

/// What to sum up.
#[derive(Clone, Serialize, Deserialize)]
pub struct Selection {
    pub domains: Vec<Domain>,
    pub by: Option<Grouping>,
    pub kernel_names: KernelNames,
    /// Takes PyTorch's fields off the ranges that name rows. Older baselines have them on.
    #[serde(default)]
    pub short_range_names: bool,
    #[serde(flatten)]
    pub window: Window,
    /// Keeps only so many of each table's rows, or of its groups if they share it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub top: Option<usize>,
}

impl Selection {
    /// The whole time, with no groups and with full names of kernels.
    pub fn of(domains: Vec<Domain>) -> Self {
        let (kernel_names, window) = (KernelNames::Full, Window::default());
        Self { domains, by: None, kernel_names, short_range_names: true, window, top: None }
    }

    pub fn can_be_baseline(&self) -> bool {
        self.by.is_none() && self.top.is_none() && self.domains.iter().any(|it| it.is_timed())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub format: String,
    pub version: u64,
    #[serde(flatten)]
    pub condition: Condition,
    pub selection: Selection,
    /// The distinct kinds, such as `gfx90a`.
    pub gpu_models: Vec<String>,
    /// The distinct names and versions, such as `hip 5.2.21153`.
    pub runtimes: Vec<String>,
    /// By domain, then by group, then with the largest total first.
    pub rows: Vec<DurationRow>,
    /// With `--by range`: those in which GPU work was launched, the costliest first.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<RangeRow>,
    /// Those that `--top` has cut from `ranges`. Rows that it keeps may still name them.
    #[serde(skip)]
    pub further_ranges: Vec<RangeRow>,
    #[serde(skip_deserializing)]
    pub gpus: Vec<GpuRow>,
    #[serde(skip_deserializing)]
    pub counters: Vec<CounterRow>,
    /// With `--by rank`, for MPI and RCCL.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<RankRow>,
    /// Of the hosts, if there are several and they have waits.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub clocks: Vec<HostClock>,
    /// Only if it was asked for.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryUse>,
    #[serde(flatten)]
    pub gated: GateFigures,
    #[serde(skip)]
    pub api_titles: BTreeMap<ApiName, String>,
    /// By the names that rows and groups have for them.
    #[serde(skip)]
    pub gpu_numbers: BTreeMap<String, GpuNumbers>,
}

impl Summary {
    pub fn rows_of(&self, domain: Domain) -> impl Iterator<Item = &DurationRow> {
        self.rows.iter().filter(move |row| row.domain == domain)
    }

    /// The rows of each table.
    pub fn tables(&self) -> impl Iterator<Item = &[DurationRow]> {
        let is_shared = self.selection.by.is_some_and(Grouping::shares_tables);
        self.rows.chunk_by(move |a, b| is_shared && a.domain == b.domain || a.shares_table_with(b))
    }
}

/// What some gates of `diff` compare, and the rows do not tell. Each is there if it was measured.
#[derive(Default, Serialize, Deserialize)]
pub struct GateFigures {
    /// By memory, like the next, with the memories of one name on all hosts added up. It is
    /// empty if the trace has no record of memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocations: Option<Counts>,
    /// The sum of each process's own peak, since how these overlap is a matter of timing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_bytes: Option<Counts>,
    /// By function.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocking_calls: Option<Counts>,
    /// By each rule that could be checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<BTreeMap<String, RuleResult>>,
}

pub type Counts = BTreeMap<String, u64>;

#[derive(Default, Serialize, Deserialize)]
pub struct RuleResult {
    /// Of each finding, by the kernel or function of its first place.
    pub at_stake_percentage: BTreeMap<String, f64>,
    /// The fault is there, but costs too little for a finding.
    pub slight: bool,
}

#[derive(Clone, Copy)]
pub struct GpuNumbers {
    /// Among the GPUs that any process of its host saw.
    pub seen: usize,
    /// Among all GPUs of its host, if the trace has that.
    pub host: Option<u32>,
}

/// The durations of one kernel, copy, function or range.
#[derive(Clone, Serialize, Deserialize)]
pub struct DurationRow {
    pub domain: Domain,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// If the group is a GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_gpu: Option<u32>,
    pub name: String,
    pub calls: u64,
    pub total_ns: u64,
    pub average_ns: f64,
    /// Of the time of its table. Time in which a thread was inside several calls or
    /// ranges counts once, in this row and in the whole.
    pub percentage: f64,
    pub min_ns: u64,
    pub max_ns: u64,
    pub stddev_ns: f64,
    pub median_ns: u64,
    pub p99_ns: u64,
    pub exact_quantiles: bool,
    /// Of a range: the time in which it was the innermost of its thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exclusive_ns: Option<u64>,
    /// Of a kernel: the standard deviation among launches of the same size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub noise_ns: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// Over the copies whose size is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes_per_second: Option<f64>,
    #[serde(flatten)]
    pub traffic: TrafficFigures,
}

impl DurationRow {
    pub fn shares_table_with(&self, other: &Self) -> bool {
        self.domain == other.domain && self.group == other.group
    }

    pub fn total_of(rows: &[Self]) -> u64 {
        rows.iter().fold(0, |total, row| total.saturating_add(row.total_ns))
    }
}

/// One rank's communication through one API.
#[derive(Serialize)]
pub struct RankRow {
    pub domain: Domain,
    pub name: String,
    pub rank: Option<u32>,
    pub collectives: u64,
    pub bytes: u64,
    /// In MPI's calls, or in RCCL's kernels.
    pub time_ns: u64,
    pub wait_ns: u64,
    /// In how many collectives it was the rank that held the others up.
    pub times_slowest: u64,
}

/// The GPU work that was launched anywhere inside a range.
#[derive(Default, Serialize)]
pub struct RangeRow {
    pub name: String,
    pub kernels: u64,
    pub copies: u64,
    pub gpu_inclusive_ns: u64,
    /// Without what was launched in the ranges inside it.
    pub gpu_exclusive_ns: u64,
}

#[derive(Serialize)]
pub struct GpuRow {
    pub name: String,
    /// The number in its name.
    #[serde(skip)]
    pub index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_gpu: Option<u32>,
    pub model: String,
    pub kernels: u64,
    pub copies: u64,
    /// The time in which it ran at least one kernel or copy.
    pub busy_ns: u64,
    /// Of the time from the first to the last GPU operation of its host.
    pub busy_percentage: f64,
    /// From the start of the launching call to the start of the kernel.
    pub launch_latency: Option<Latency>,
}

#[derive(Serialize)]
pub struct Latency {
    pub launches: u64,
    pub min_ns: u64,
    pub median_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
    pub exact_quantiles: bool,
}

#[derive(Serialize)]
pub struct CounterRow {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The kernel, or for sampled counters the GPU.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_gpu: Option<u32>,
    pub counter: String,
    pub sampled: bool,
    pub count: u64,
    pub total: f64,
    pub average: f64,
    pub min: f64,
    pub max: f64,
    /// Of a sampled counter that adds up.
    #[serde(flatten)]
    pub rate: Option<Rate>,
}

impl CounterRow {
    /// The average, the least and the most.
    pub fn rates(&self) -> [Option<f64>; 3] {
        self.rate
            .map_or([None; 3], |it| [it.per_second, it.min_per_second, it.max_per_second].map(Some))
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct Rate {
    /// Over all the time between samples.
    pub per_second: f64,
    /// Between two samples, like the next.
    pub min_per_second: f64,
    pub max_per_second: f64,
}
