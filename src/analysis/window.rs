//! `--from` and `--to`.

use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::trace::Trace;

#[derive(Clone, Copy, Default, PartialEq, clap::Args, Serialize, Deserialize)]
pub struct Window {
    /// Leave out what starts before this time, counted from the start of the trace (such as 1.5s or 20ms)
    #[arg(long = "from", value_name = "TIME", value_parser = nanoseconds)]
    pub from_ns: Option<u64>,
    /// Leave out what starts at this time or later
    #[arg(long = "to", value_name = "TIME", value_parser = nanoseconds)]
    pub to_ns: Option<u64>,
}

impl Window {
    pub fn validate(&self) -> Result<()> {
        ensure!(
            self.from_ns.unwrap_or(0) < self.to_ns.unwrap_or(u64::MAX),
            "--to must be later than --from"
        );
        Ok(())
    }

    /// On the trace's clock.
    pub fn within(&self, trace: &Trace) -> Range<u64> {
        let start = trace.start();
        let on_clock = |offset: u64| start.saturating_add(offset);
        self.from_ns.map_or(0, on_clock)..self.to_ns.map_or(u64::MAX, on_clock)
    }
}

fn nanoseconds(text: &str) -> Result<u64, String> {
    Ok(crate::util::units::duration(text)?.as_nanos().try_into().unwrap_or(u64::MAX))
}
