//! Times and sizes as people type them.

use std::time::Duration;

const TIME_UNITS: [(&str, f64); 7] =
    [("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 60e9), ("min", 60e9), ("h", 3600e9)];

fn split(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((number.parse().ok()?, unit.trim_start()))
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let nanoseconds = split(text).and_then(|(number, unit)| {
        match TIME_UNITS.iter().find(|(name, _)| *name == unit) {
            Some((_, scale)) => Some(number * scale),
            None => (number == 0.0 && unit.is_empty()).then_some(0.0),
        }
    });
    nanoseconds
        .map(|nanoseconds| Duration::from_nanos(nanoseconds.round() as u64))
        .ok_or_else(|| format!("{text:?} is not a time; write a number and one of ns, us, ms, s, m or h, as in 50ms"))
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| "the time must not be zero".into())
}

/// K, M, G and T are powers of 1024, however they are spelled.
pub fn size(text: &str) -> Result<u64, String> {
    let bytes = split(text).and_then(|(number, unit)| {
        let unit = unit.to_ascii_uppercase();
        let power = ["", "K", "M", "G", "T"].iter().position(|prefix| {
            unit.strip_prefix(prefix).is_some_and(|rest| ["", "B", "IB"].contains(&rest))
        })?;
        Some((number * 1024f64.powi(power as i32)) as u64)
    });
    bytes.ok_or_else(|| {
        format!("{text:?} is not a size; write a number and one of K, M, G or T, as in 500M")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_need_a_unit() {
        assert_eq!(duration("20us"), Ok(Duration::from_micros(20)));
        assert_eq!(duration("1.5 s"), Ok(Duration::from_millis(1500)));
        assert_eq!(duration("2m"), Ok(Duration::from_secs(120)));
        assert_eq!(duration("0"), Ok(Duration::ZERO));
        assert!(["5", "-1s", "ms", "1e3s", ""].iter().all(|text| duration(text).is_err()));
        assert!(positive_duration("0ms").is_err());
    }

    #[test]
    fn sizes() {
        assert_eq!(
            ["1000", "2k", "1.5MiB", "1GB"].map(size),
            [Ok(1000), Ok(2048), Ok(3 << 19), Ok(1 << 30)]
        );
        assert!(size("1X").is_err());
    }
}
