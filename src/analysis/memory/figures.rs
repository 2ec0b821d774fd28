//! What is known of the use of memory.

use serde::Serialize;

use crate::trace::memory::Space;

#[derive(Default, Serialize)]
pub struct MemoryUse {
    /// By host, then by memory, then with the largest share of the peak first.
    pub rows: Vec<MemoryRow>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct MemoryRow {
    /// Such as `GPU 0` or `node2 Pinned host memory`.
    pub name: String,
    /// The same for people.
    #[serde(skip)]
    pub title: String,
    /// A GPU has the number that is in `name`.
    #[serde(skip)]
    pub space: Space,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_gpu: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// When the whole memory first reached its peak, from the start of the trace.
    pub peak_time_ns: u64,
    /// Of the whole memory.
    #[serde(skip)]
    pub whole_peak_bytes: u64,
    #[serde(flatten)]
    pub figures: Figures,
}

/// Apart from the peaks, these are of the allocations that were made in the chosen time.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub struct Figures {
    /// What it held at the moment of the whole memory's peak.
    pub peak_bytes: u64,
    /// The most that it held at any moment.
    pub own_peak_bytes: u64,
    pub leaked_bytes: u64,
    pub leaked_allocations: u64,
    /// Held by a process that did not exit, and so had no chance to free it, or by one whose
    /// releases may be missing from the trace.
    pub unreleased_bytes: u64,
    pub allocations: u64,
    pub allocated_bytes: u64,
    pub failed_allocations: u64,
}
