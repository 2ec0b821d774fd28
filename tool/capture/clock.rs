//! `CLOCK_BOOTTIME` for the price of one TSC read.
//!
//! Each thread scales the TSC from an anchor, a pair of readings of both clocks. An anchor lasts a
//! millisecond at most, so that even NTP's fastest slew (500 ppm) stays under a microsecond.

use crate::sys::fork_local::ForkLocal;
use crate::sys::{boot_time, tsc};

const SHIFT: u32 = 32;
const LONGEST_NS: u64 = 1_000_000;
/// An anchor is as uncertain as reading it took; one that was interrupted is not used.
const SLOWEST_READ_NS: u64 = 400;
/// The rate is measured over 64 times the span that it is used for, so it adds next to no error.
const SPAN_DIVISOR: u64 = 64;

#[derive(Clone, Copy, Default)]
struct Anchor {
    ticks: u64,
    ns: u64,
}

#[derive(Default)]
pub struct Clock {
    anchor: Anchor,
    /// The ticks for which the anchor holds; 0 makes every reading ask the kernel's clock.
    span: u64,
    /// Nanoseconds per tick, shifted left.
    rate: u64,
    last: u64,
    /// Where the measurement of the rate starts.
    first: Option<Anchor>,
}

impl Clock {
    /// The time, if the anchor is fresh. Times rise strictly: readers put ties between the files of
    /// one thread in no set order.
    #[inline(always)]
    pub fn try_now(&mut self) -> Option<u64> {
        self.at(tsc())
    }

    pub fn now(&mut self) -> u64 {
        if !tsc_is_reliable() {
            return self.rising(boot_time());
        }
        self.try_now().unwrap_or_else(|| {
            let (before, ns, after) = (tsc(), boot_time(), tsc());
            self.anchor_at(before, ns, after)
        })
    }

    /// For a clock that was left in the middle of [`Clock::now`].
    pub fn start_afresh(&mut self) {
        *self = Self { last: self.last, ..Self::default() };
    }

    #[inline(always)]
    fn at(&mut self, ticks: u64) -> Option<u64> {
        let elapsed = ticks.wrapping_sub(self.anchor.ticks);
        (elapsed < self.span)
            .then(|| self.rising(self.anchor.ns + ((elapsed * self.rate) >> SHIFT)))
    }

    /// No time that [`Clock::try_now`] gives before the next call of [`Clock::now`] is later than this.
    pub fn horizon(&self) -> u64 {
        // Equal readings are moved apart, which can take them a little past the anchor's end.
        self.last + 2 * LONGEST_NS
    }

    #[inline(always)]
    fn rising(&mut self, time: u64) -> u64 {
        self.last = time.max(self.last + 1);
        self.last
    }

    /// `ns` was read between the ticks `before` and `after`.
    fn anchor_at(&mut self, before: u64, ns: u64, after: u64) -> u64 {
        let anchor = Anchor { ticks: before.midpoint(after), ns };
        self.span = 0;
        // Until the rate is known, assume the slowest TSC that matters: 1 GHz.
        let scale =
            |ticks: u64, rate: u64| ((u128::from(ticks) * u128::from(rate)) >> SHIFT) as u64;
        let rate = if self.rate == 0 { 1 << SHIFT } else { self.rate };
        if scale(after.wrapping_sub(before), rate) > SLOWEST_READ_NS {
            return self.rising(ns);
        }
        // A suspend or a migration makes one clock jump. Then the rate is measured anew.
        let expected = scale(anchor.ticks.wrapping_sub(self.anchor.ticks), rate);
        let elapsed = ns.wrapping_sub(self.anchor.ns);
        let jumped =
            self.rate != 0 && expected.abs_diff(elapsed) > elapsed / 500 + 2 * SLOWEST_READ_NS;
        let first = self
            .first
            .filter(|first| !jumped && first.ticks < anchor.ticks && first.ns <= ns)
            .unwrap_or(anchor);
        let (ticks, measured) = (anchor.ticks - first.ticks, ns - first.ns);
        (self.first, self.anchor, self.rate) = (Some(first), anchor, 0);
        if measured > SPAN_DIVISOR * SLOWEST_READ_NS {
            self.rate = ((u128::from(measured) << SHIFT) / u128::from(ticks)) as u64;
            self.span = (ticks / SPAN_DIVISOR).min((LONGEST_NS << SHIFT) / self.rate.max(1));
        }
        self.rising(ns)
    }
}

/// The kernel chooses the TSC only if it is steady and equal on all processors.
pub fn tsc_is_reliable() -> bool {
    // A child that is forked while another thread fills a `OnceLock` would wait for it for ever.
    static RELIABLE: ForkLocal<bool> = ForkLocal::new();
    *RELIABLE.get_or_init(|| clock_source() == "tsc")
}

pub fn clock_source() -> String {
    let source =
        std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    source.map_or_else(|_| "unknown".into(), |name| name.trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads a clock every 7 us for 0.5 s of a 2.5 GHz TSC; returns its worst error and its anchors.
    fn follow(true_time: impl Fn(u64) -> u64) -> (u64, u32) {
        let (mut clock, mut worst, mut anchors, mut last) = (Clock::default(), 0, 0, 0);
        for ticks in (1_000..1_250_000_000).step_by(17_500) {
            let time = clock.at(ticks).unwrap_or_else(|| {
                anchors += 1;
                clock.anchor_at(ticks - 40, true_time(ticks), ticks + 60)
            });
            assert!(time > last);
            (worst, last) = (worst.max(time.abs_diff(true_time(ticks))), time);
        }
        (worst, anchors)
    }

    #[test]
    fn follows_the_fastest_slew_within_a_microsecond() {
        let (worst, anchors) =
            follow(|ticks| ticks * 2 / 5 + (ticks * 2 / 5).saturating_sub(200_000_000) / 2000);
        assert!(worst < 1000, "{worst} ns");
        assert!(anchors < 1000, "{anchors} anchors");
    }

    #[test]
    fn measures_the_rate_anew_after_a_jump() {
        let mut clock = Clock::default();
        clock.anchor_at(1000, 400, 1000);
        clock.anchor_at(250_001_000, 100_000_400, 250_001_000);
        assert!(clock.at(250_003_500).unwrap().abs_diff(100_001_400) <= 1);
        clock.anchor_at(260_001_000, 9_000_000_000, 260_001_000);
        assert_eq!(clock.at(260_003_500), None);
        clock.anchor_at(510_001_000, 9_100_000_000, 510_001_000);
        assert!(clock.at(510_003_500).unwrap().abs_diff(9_100_001_000) <= 1);
    }
}
