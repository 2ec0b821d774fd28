//! The one time axis of a timeline, which starts with the earliest trace of a capture.

use super::capture::Capture;
use super::clocks::HostClock;
use crate::trace::Trace;

/// For the times of one trace.
#[derive(Clone, Copy)]
pub struct Axis<'c> {
    pub clock: &'c HostClock,
    /// The time of day at 0.
    pub zero: i64,
}

impl<'c> Axis<'c> {
    /// One for each trace.
    pub fn all(capture: &'c Capture) -> Vec<Self> {
        let clocks = || (0..capture.traces.len()).map(|index| capture.clocks().of_trace(index));
        let traces =
            capture.traces.iter().zip(clocks()).filter(|(trace, _)| !trace.files().is_empty());
        let zero = traces.map(|(trace, clock)| clock.aligned(trace.start())).min().unwrap_or(0);
        clocks().map(|clock| Self { clock, zero }).collect()
    }

    /// The same, counted from the start of its own trace.
    pub fn own(self, trace: &Trace) -> Self {
        Self { zero: self.clock.aligned(trace.start()), ..self }
    }

    /// It fits an `i64`.
    #[inline]
    pub fn at(self, time: u64) -> u64 {
        self.clock.aligned(time).saturating_sub(self.zero).max(0) as u64
    }
}
