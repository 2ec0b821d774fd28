//! The stretch of time that a reader looks at.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Trace;

/// Counted from the start of a trace. What starts at `to_ns` is outside.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub from_ns: Option<u64>,
    pub to_ns: Option<u64>,
}

impl Window {
    /// On the trace's clock.
    pub fn within(&self, trace: &Trace) -> Range<u64> {
        let start = trace.start();
        let on_clock = |offset: u64| start.saturating_add(offset);
        self.from_ns.map_or(0, on_clock)..self.to_ns.map_or(u64::MAX, on_clock)
    }
}
