//! What sampled values say about a rate.
//!
//! rocprofiler-sdk starts a GPU's counters once, and a sample only reads them. So a basic counter
//! is a running total, and a derived one is its expression of such totals.

/// NaN if a value is missing, or has fallen, as after a reset of the GPU.
pub fn per_second(before: f64, now: f64, nanoseconds: u64) -> f64 {
    let rate = (now - before) * 1e9 / nanoseconds as f64;
    if rate.is_finite() && rate >= 0.0 { rate } else { f64::NAN }
}

/// Whether a derived counter divides by another counter. Then it does not add up, and has no rate.
pub fn is_ratio(expression: &[u8]) -> bool {
    let mut divisors = expression.split(|&byte| byte == b'/').skip(1).map(<[u8]>::trim_ascii_start);
    divisors.any(|divisor| !divisor.first().is_some_and(u8::is_ascii_digit))
}
