//! The options that say when to record.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Args, ValueEnum};

use crate::compat::Switch;
use crate::record::schedule::{Period, Schedule};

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

impl Window {
    pub fn schedule(&self) -> Schedule {
        let unit = self.collection_period_unit.length();
        let counted = self.collection_period.iter().map(|period| period.in_unit(unit));
        Schedule::new(self.trace_period.into_iter().chain(counted).collect())
    }

    pub fn starts_paused(&self) -> bool {
        self.trace_start == Switch::Off || self.selected_regions || self.schedule().starts_paused()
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
