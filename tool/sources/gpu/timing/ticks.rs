//! Converts device times to nanoseconds of the system clock, and checks that they can be true.
//!
//! The runtime maps ticks linearly, but under a lock. So it is asked for two points, and the ticks
//! near them are placed on that line.

use crate::capture::Process;
use crate::format::events::TimestampAnomaly;
use crate::sources::gpu::rocr;
use crate::sys::{boot_time, wsl};

/// A few milliseconds at the usual 25 or 100 MHz.
const SPAN: u64 = 1 << 16;
/// The runtime's conversion can be some microseconds ahead, but no more.
const FUTURE_NS: u64 = 50_000_000;

#[derive(Clone, Copy)]
struct Line {
    tick: u64,
    time: u64,
    /// The time that [`SPAN`] ticks take.
    rise: i64,
}

/// For the work of one queue.
pub struct Converter {
    /// Of HSA's system clock, per second; 0 if it is a nanosecond clock.
    rate: u64,
    line: Option<Line>,
    /// The lowest stamp that the runtime was asked about. It had started by then.
    earliest: u64,
    /// The tick and the time of the last end.
    last_end: [u64; 2],
}

impl Converter {
    pub fn new(rate: u64) -> Self {
        let rate = if rate == 1_000_000_000 { 0 } else { rate };
        Self { rate, line: None, earliest: u64::MAX, last_end: [0; 2] }
    }

    /// A stamp of 0 means "not stamped", and stays 0.
    #[inline(always)]
    pub fn of_kernel(&mut self, agent: u64, ticks: [u64; 2]) -> [u64; 2] {
        let times = self.system_times(ticks, |tick| rocr::system_time(agent, tick));
        self.nanoseconds(times)
    }

    /// From the system clock's own unit.
    #[inline(always)]
    pub fn nanoseconds(&self, times: [u64; 2]) -> [u64; 2] {
        match self.rate {
            0 => times,
            rate => times.map(|time| (u128::from(time) * 1_000_000_000 / u128::from(rate)) as u64),
        }
    }

    #[inline(always)]
    fn system_times(&mut self, [first, last]: [u64; 2], ask: impl Fn(u64) -> u64) -> [u64; 2] {
        // The end first: if that makes the runtime resynchronise, both get the new rate.
        let mut end = self.system_time(last, &ask);
        let mut start = self.system_time(first, &ask);
        // Two lines disagree by a little, which must not make a kernel overlap the one before it.
        let [tick_before, end_before] = std::mem::replace(&mut self.last_end, [last, end]);
        if start < end_before && tick_before <= first && first <= last {
            (start, end) = (end_before, end.max(end_before));
            self.last_end[1] = end;
        }
        [start, end]
    }

    #[inline(always)]
    fn system_time(&mut self, tick: u64, ask: impl Fn(u64) -> u64) -> u64 {
        match self.line {
            Some(line) if tick.wrapping_sub(line.tick).wrapping_add(SPAN) < 2 * SPAN => {
                let distance = tick.wrapping_sub(line.tick) as i64;
                line.time.wrapping_add_signed(distance.wrapping_mul(line.rise) >> SPAN.ilog2())
            }
            _ => self.draw_line(tick, ask),
        }
    }

    #[cold]
    fn draw_line(&mut self, tick: u64, ask: impl Fn(u64) -> u64) -> u64 {
        if tick == 0 {
            return 0;
        }
        self.earliest = self.earliest.min(tick);
        // The second point lies behind: one ahead would make the runtime read its clocks again.
        // It must not lie before the runtime's start. Such ticks get a rate of their own, which is
        // fixed by the first question about one, and is 0/0 if no other question came before.
        let time = ask(tick);
        let rise =
            (tick - self.earliest >= SPAN).then(|| time.wrapping_sub(ask(tick - SPAN)) as i64);
        let time = wsl::on_boot_clock(time);
        self.line = rise.map(|rise| Line { tick, time, rise });
        time
    }
}

#[derive(Default)]
pub struct TimeChecker {
    /// No time that is true lies past this.
    horizon: u64,
}

impl TimeChecker {
    /// Times that cannot be true give an operation of no length, and are kept in an event of their own.
    #[inline(always)]
    pub fn times(
        &mut self,
        process: &Process,
        times: [u64; 2],
        id: impl FnOnce() -> u64,
    ) -> [u64; 2] {
        let [start, end] = times;
        if 0 < start && start <= end && end <= self.horizon {
            return times;
        }
        self.horizon = boot_time() + FUTURE_NS;
        plausible(process, times, id())
    }
}

/// As [`TimeChecker::times`], for one operation.
#[cold]
pub fn plausible(process: &Process, times: [u64; 2], correlation_id: u64) -> [u64; 2] {
    let ([raw_start, raw_end], now) = (times, boot_time());
    let (reason, time) = if raw_start == 0 || raw_end == 0 {
        ("zero", now)
    } else if raw_start.max(raw_end) > now + FUTURE_NS {
        ("future", now)
    } else if raw_end < raw_start {
        ("reversed", raw_start)
    } else {
        return times;
    };
    process.fact(&TimestampAnomaly {
        correlation_id,
        reason: reason.as_bytes(),
        raw_start,
        raw_end,
    });
    [time; 2]
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    const ORIGIN: u64 = 0x12_3456_7890;

    fn exact(tick: u64) -> u64 {
        (u128::from(tick) * 399_984 / 10_000) as u64
    }

    #[test]
    fn agrees_with_the_runtime_within_two_nanoseconds() {
        let mut converter = Converter::new(1_000_000_000);
        for step in 1..20_000u64 {
            let tick = ORIGIN + step * 97 - step % 3 * 500;
            assert!(converter.system_time(tick, exact).abs_diff(exact(tick)) <= 2);
        }
        assert_eq!(Converter::new(100_000_000).nanoseconds([0, 7]), [0, 70]);
    }

    #[test]
    fn the_runtime_is_never_asked_about_a_tick_before_the_first_stamp_and_soon_seldom_at_all() {
        let (mut converter, questions) = (Converter::new(1_000_000_000), Cell::new(0));
        let runtime = |tick| {
            assert!(tick >= ORIGIN, "{tick}");
            questions.set(questions.get() + 1);
            exact(tick)
        };
        assert_eq!(converter.system_times([0, 0], runtime), [0, 0]);
        for first in (ORIGIN..ORIGIN + 20 * SPAN).step_by(128) {
            if first == ORIGIN + SPAN {
                questions.set(0);
            }
            let [start, end] = converter.system_times([first, first + 100], runtime);
            assert!(start.abs_diff(exact(first)) <= 2 && end.abs_diff(exact(first + 100)) <= 2);
        }
        assert!(questions.get() <= 2 * 19, "{questions:?}");
    }

    #[test]
    fn kernels_that_touch_do_not_overlap_when_the_line_changes() {
        let (mut converter, mut last_end) = (Converter::new(1_000_000_000), 0);
        for step in 0..20_000u64 {
            // As when the runtime resynchronises.
            let wandering = |tick| exact(tick) - step / 1000 * 30;
            let ticks = [step, step + 1].map(|step| ORIGIN + step * 125);
            let [start, end] = converter.system_times(ticks, wandering);
            assert!(last_end <= start && start.abs_diff(wandering(ticks[0])) < 100, "{step}");
            last_end = end;
        }
    }
}
