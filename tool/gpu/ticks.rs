//! Converts device times to nanoseconds of the system clock.
//!
//! The runtime maps ticks linearly, but under a lock. So it is asked for two points, and the ticks
//! near them are placed on that line.

use super::rocr;

/// A few milliseconds at the usual 25 or 100 MHz.
const SPAN: u64 = 1 << 16;

#[derive(Clone, Copy)]
struct Line {
    agent: u64,
    tick: u64,
    time: u64,
    /// The time that [`SPAN`] ticks take.
    rise: i64,
}

/// Lives for one round of the collector, so that it follows the runtime's resynchronisations.
pub struct Converter {
    /// Of HSA's system clock, per second.
    rate: u64,
    line: Option<Line>,
}

impl Converter {
    pub fn new(rate: u64) -> Self {
        Self { rate, line: None }
    }

    /// `times` are ticks of `agent`, or else of the system clock. 0 means "not stamped", and stays 0.
    #[inline]
    pub fn nanoseconds(&mut self, agent: Option<u64>, [start, end]: [u64; 2]) -> [u64; 2] {
        // The end first: if that makes the runtime resynchronise, both get the new rate.
        let [end, start] = [end, start].map(|time| match agent {
            Some(agent) if time != 0 => self.system_time(agent, time, rocr::system_time),
            _ => time,
        });
        [start, end].map(|time| match self.rate {
            0 | 1_000_000_000 => time,
            rate => (u128::from(time) * 1_000_000_000 / u128::from(rate)) as u64,
        })
    }

    #[inline]
    fn system_time(&mut self, agent: u64, tick: u64, ask: impl Fn(u64, u64) -> u64) -> u64 {
        match self.line {
            Some(line) if line.agent == agent && line.tick.abs_diff(tick) <= SPAN => {
                let distance = tick.wrapping_sub(line.tick) as i64;
                line.time.wrapping_add_signed(distance.wrapping_mul(line.rise) >> SPAN.ilog2())
            }
            _ => {
                // The second point lies behind: one ahead would make the runtime read its clocks again.
                let time = ask(agent, tick);
                let rise = (tick > SPAN).then(|| time.wrapping_sub(ask(agent, tick - SPAN)) as i64);
                self.line = rise.map(|rise| Line { agent, tick, time, rise });
                time
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_runtime_within_two_nanoseconds() {
        let exact = |agent: u64, tick: u64| {
            agent * 1_000_000 + (u128::from(tick) * 399_984 / 10_000) as u64
        };
        let mut converter = Converter::new(1_000_000_000);
        for step in 1..20_000u64 {
            let (agent, tick) = (step / 5000, 0x12_3456_7890 + step * 97 - step % 3 * 500);
            assert!(converter.system_time(agent, tick, exact).abs_diff(exact(agent, tick)) <= 2);
        }
        assert_eq!(Converter::new(100_000_000).nanoseconds(None, [0, 7]), [0, 70]);
    }
}
