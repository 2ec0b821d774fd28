//! The options that say when to record.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Args, ValueEnum};

use crate::compat::Switch;
use crate::record::schedule::{Period, Schedule};

#[derive(Args, Clone, Debug, Default)]
pub struct Window {
    /// With `off`, record nothing until you run `rocprof-rs ctl DIR start`, or the program calls
    /// roctracer_start or hipProfilerStart
    #[arg(
        long,
        value_name = "on|off",
        default_value = "on",
        hide_possible_values = true,
        hide_short_help = true
    )]
    pub trace_start: Switch,
    /// Record only from the program's calls of roctxProfilerResume to its calls of
    /// roctxProfilerPause
    #[arg(long, hide_short_help = true)]
    pub selected_regions: bool,
    /// Record only while the program is inside a ROCTx range of this name
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub range: Option<OsString>,
    /// Wait for DELAY, record for LENGTH, and record again every PERIOD. For example, 1s:100ms:5s
    /// records 100 ms out of every 5 s, starting after 1 s
    #[arg(long, value_name = "DELAY:LENGTH[:PERIOD]", value_parser = Period::repeating, hide_short_help = true)]
    pub trace_period: Option<Period>,
    /// Wait for DELAY and then record for LENGTH, COUNT times over. A COUNT of 0 repeats for ever.
    /// If you give several periods, they run one after another
    #[arg(
        short = 'P', long, value_name = "DELAY:LENGTH:COUNT", value_parser = Period::counted,
        conflicts_with = "trace_period", hide_short_help = true
    )]
    pub collection_period: Vec<Period>,
    /// Read the times of --collection-period in this unit
    #[arg(long, value_name = "UNIT", default_value = "sec", hide_short_help = true)]
    pub collection_period_unit: TimeUnit,
}

impl Window {
    pub fn schedule(&self) -> Schedule {
        let unit = self.collection_period_unit.length();
        let counted = self.collection_period.iter().map(|period| period.in_unit(unit));
        Schedule::new(self.trace_period.into_iter().chain(counted).collect())
    }

    /// It starts paused, and no clock is sure to start it.
    pub fn awaits_start(&self) -> bool {
        self.trace_start == Switch::Off || self.selected_regions
    }

    pub fn starts_paused(&self) -> bool {
        self.awaits_start() || self.schedule().starts_paused()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum TimeUnit {
    Hour,
    Min,
    #[default]
    Sec,
    Msec,
    Usec,
    Nsec,
}

impl TimeUnit {
    fn length(self) -> Duration {
        match self {
            Self::Hour => Duration::from_hours(1),
            Self::Min => Duration::from_mins(1),
            Self::Sec => Duration::from_secs(1),
            Self::Msec => Duration::from_millis(1),
            Self::Usec => Duration::from_micros(1),
            Self::Nsec => Duration::from_nanos(1),
        }
    }
}
