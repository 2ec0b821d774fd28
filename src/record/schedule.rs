//! The times at which the launcher switches the capture on and off.

use std::time::Duration;

use crate::util::units;

/// After `delay`, `count` windows of `length` with `gap` between them; `None` is for ever.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    delay: Duration,
    length: Duration,
    gap: Duration,
    count: Option<u64>,
}

impl Period {
    /// `DELAY:LENGTH[:PERIOD]`, in rocprof's units, or as rocprofv2's bare milliseconds.
    pub fn repeating(text: &str) -> Result<Self, String> {
        let time =
            |part: &str| part.parse().map(Duration::from_millis).or_else(|_| units::duration(part));
        let (delay, length, period) = match text
            .split(':')
            .map(time)
            .collect::<Result<Vec<_>, _>>()?[..]
        {
            [delay, length] => (delay, length, None),
            [delay, length, period] => (delay, length, Some(period)),
            _ => return Err("write DELAY:LENGTH or DELAY:LENGTH:PERIOD, as in 1s:100ms:5s".into()),
        };
        let gap = period
            .unwrap_or(length)
            .checked_sub(length)
            .ok_or("the length is longer than the period")?;
        Self { delay, length, gap, count: period.is_none().then_some(1) }.checked()
    }

    /// rocprofv3's `DELAY:LENGTH:COUNT`, in seconds until [`Period::in_unit`].
    pub fn counted(text: &str) -> Result<Self, String> {
        let time = |part: &str| Duration::try_from_secs_f64(part.parse().ok()?).ok();
        let parse = || match text.split(':').collect::<Vec<_>>()[..] {
            [delay, length, count] => {
                let (delay, count) = (time(delay)?, count.parse().ok()?);
                Some(Self {
                    delay,
                    length: time(length)?,
                    gap: delay,
                    count: (count != 0).then_some(count),
                })
            }
            _ => None,
        };
        parse().ok_or("write three numbers, DELAY:LENGTH:COUNT, as in 10:2:3")?.checked()
    }

    /// Reads its times as multiples of `unit`, not of a second.
    pub fn in_unit(self, unit: Duration) -> Self {
        let seconds = unit.as_secs_f64();
        let scale = |time: Duration| {
            Duration::try_from_secs_f64(time.as_secs_f64() * seconds).unwrap_or(Duration::MAX)
        };
        Self {
            delay: scale(self.delay),
            length: scale(self.length),
            gap: scale(self.gap),
            count: self.count,
        }
    }

    fn checked(self) -> Result<Self, String> {
        if self.length.is_zero() { Err("the length must not be zero".into()) } else { Ok(self) }
    }
}

/// Periods that follow each other, counted from the start of the program.
#[derive(Clone, Debug, Default)]
pub struct Schedule(Vec<Period>);

impl Schedule {
    pub fn new(periods: Vec<Period>) -> Self {
        Self(periods)
    }

    pub fn starts_paused(&self) -> bool {
        !self.at(Duration::ZERO).0
    }

    /// Whether to record at `time`, and when that may next change.
    pub fn at(&self, time: Duration) -> (bool, Option<Duration>) {
        let (time, mut start) = (time.as_nanos(), 0);
        let next = |nanoseconds: u128| u64::try_from(nanoseconds).ok().map(Duration::from_nanos);
        for period in &self.0 {
            start += period.delay.as_nanos();
            if time < start {
                return (false, next(start));
            }
            let (length, gap) = (period.length.as_nanos().max(1), period.gap.as_nanos());
            let end = period.count.map(|count| {
                start.saturating_add(u128::from(count).saturating_mul(length + gap) - gap)
            });
            match end {
                Some(end) if time >= end => start = end,
                _ if gap == 0 => return (true, end.and_then(next)),
                _ => {
                    let window = time - (time - start) % (length + gap);
                    let inside = time < window + length;
                    return (inside, next(window + if inside { length } else { length + gap }));
                }
            }
        }
        (self.0.is_empty(), None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn switches(periods: Vec<Period>) -> Vec<(u128, bool)> {
        let schedule = Schedule::new(periods);
        let times = std::iter::successors(Some(Duration::ZERO), |&time| schedule.at(time).1);
        times.take(7).map(|time| (time.as_millis(), schedule.at(time).0)).collect()
    }

    #[test]
    fn a_trace_period_repeats() {
        let expected = [
            (0, false),
            (1000, true),
            (1100, false),
            (1500, true),
            (1600, false),
            (2000, true),
            (2100, false),
        ];
        assert_eq!(switches(vec![Period::repeating("1s:100ms:500ms").unwrap()]), expected);
        assert_eq!(switches(vec![Period::repeating("0:30").unwrap()]), [(0, true), (30, false)]);
        assert!(Period::repeating("0:2s:1s").is_err() && Period::repeating("1s:0").is_err());
    }

    #[test]
    fn collection_periods_count_and_follow_each_other() {
        let periods = ["10:5:2", "1:2:1"]
            .map(|text| Period::counted(text).unwrap().in_unit(Duration::from_millis(1)));
        let expected =
            [(0, false), (10, true), (15, false), (25, true), (30, false), (31, true), (33, false)];
        assert_eq!(switches(periods.to_vec()), expected);
        assert_eq!(switches(Vec::new()), [(0, true)]);
    }
}
