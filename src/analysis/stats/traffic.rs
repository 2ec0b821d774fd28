//! The bytes and the bandwidths of MPI's and RCCL's functions, as rccl-tests defines them.

use serde::{Deserialize, Serialize};

use crate::trace::communication::{Exchange, Pattern};

/// Of one row.
#[derive(Default)]
pub struct Traffic {
    pub bytes: u64,
    /// Of the blocking calls or the kernels, like the next two.
    time: u64,
    size: f64,
    bus_size: f64,
    pub kernels: u64,
}

/// What a row of MPI or RCCL has besides its durations.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TrafficFigures {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub algorithm_bytes_per_second: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bus_bytes_per_second: Option<f64>,
    /// For the last rank of a collective. For RCCL it is a part of `kernel_ns`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait_ns: Option<u64>,
    /// Of RCCL, like the next. A kernel that serves several functions counts for each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernels: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel_ns: Option<u64>,
}

impl Traffic {
    pub fn add_time(&mut self, time: u64) {
        self.time = self.time.saturating_add(time);
    }

    /// For an exchange whose time is added too.
    pub fn add_size(&mut self, exchange: &Exchange) {
        use Pattern::*;
        let ranks = f64::from(exchange.size.max(1));
        let to_others = (ranks - 1.0) / ranks;
        let (parts, factor) = match exchange.pattern {
            AllReduce => (1.0, 2.0 * to_others),
            AllToAllV => (1.0, to_others),
            AllGather | AllGatherV | ReduceScatter | ReduceScatterV | AllToAll => {
                (ranks, to_others)
            }
            Gather | GatherV | Scatter | ScatterV => (ranks, to_others),
            _ => (1.0, 1.0),
        };
        self.size += exchange.bytes as f64 * parts;
        self.bus_size += exchange.bytes as f64 * parts * factor;
    }

    pub fn figures(&self) -> TrafficFigures {
        let rate = |size: f64| {
            (self.time > 0 && self.size > 0.0).then(|| (size * 1e9 / self.time as f64).round())
        };
        TrafficFigures {
            algorithm_bytes_per_second: rate(self.size),
            bus_bytes_per_second: rate(self.bus_size),
            wait_ns: None,
            kernels: Some(self.kernels).filter(|&kernels| kernels > 0),
            kernel_ns: Some(self.time).filter(|_| self.kernels > 0),
        }
    }
}
