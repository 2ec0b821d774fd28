//! The system clock and the clock of each GPU.

use super::os;

const SECOND_NS: u64 = 1_000_000_000;

pub fn now_ns() -> u64 {
    os::clock_ns(libc::CLOCK_BOOTTIME)
}

/// Every GPU has its own origin and runs 40 ppm x (index + 1) faster than its nominal rate, so a
/// conversion that trusts the nominal rate or the wrong GPU gives visibly wrong times.
#[derive(Clone, Copy)]
pub struct GpuClock {
    pub hz: u64,
    pub origin: u64,
}

impl GpuClock {
    pub fn new(gpu: u32, nominal_hz: u64) -> Self {
        let nth = u64::from(gpu) + 1;
        Self { hz: nominal_hz + nominal_hz * 40 * nth / 1_000_000, origin: 0x12_3456_7890 * nth }
    }

    pub fn ticks(self, ns: u64) -> u64 {
        self.origin + ns / SECOND_NS * self.hz + ns % SECOND_NS * self.hz / SECOND_NS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_exact_after_ten_years_at_the_highest_rate() {
        let clock = GpuClock::new(3, 4_000_000_000);
        assert_eq!(clock.hz, 4_000_640_000);
        let ns = 315_360_000_999_999_999;
        let exact = u128::from(ns) * u128::from(clock.hz) / u128::from(SECOND_NS);
        assert_eq!(u128::from(clock.ticks(ns) - clock.origin), exact);
    }
}
