//! The distribution of any number of durations, in a few kilobytes.

/// Up to this many values are kept, so that their quantiles are exact.
pub const EXACT_LIMIT: usize = 512;
const BATCH: usize = 64;
/// 128 buckets to each doubling: the middle of one is within 0.4% of all its values.
const PRECISION: u32 = 7;

/// Exact count, sum and spread.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    pub count: u64,
    sum: u128,
    squares: u128,
}

impl Moments {
    #[inline]
    pub fn add(&mut self, value: u64) {
        self.count += 1;
        self.sum += u128::from(value);
        self.squares = self.squares.saturating_add(u128::from(value) * u128::from(value));
    }

    pub fn total(&self) -> u64 {
        self.sum.try_into().unwrap_or(u64::MAX)
    }

    pub fn mean(&self) -> f64 {
        self.sum as f64 / self.count.max(1) as f64
    }

    /// The sum of the squared distances from the mean.
    pub fn scatter(&self) -> f64 {
        // In integers as far as they go: in floating point, the two large terms would cancel to noise.
        let count = u128::from(self.count.max(1));
        let (whole_mean, remainder) = (self.sum / count, self.sum % count);
        let about_whole_mean =
            self.squares.saturating_sub(whole_mean.saturating_mul(self.sum + remainder));
        (about_whole_mean as f64 - (remainder as f64).powi(2) / count as f64).max(0.0)
    }

    /// Of a sample, as in rocprofv3.
    pub fn standard_deviation(&self) -> f64 {
        (self.scatter() / self.count.saturating_sub(1).max(1) as f64).sqrt()
    }
}

pub struct Sketch {
    pub moments: Moments,
    pub min: u64,
    pub max: u64,
    /// Those not yet in the buckets. Moving many at once also hides the cache misses.
    values: Vec<u64>,
    first_bucket: usize,
    buckets: Vec<u32>,
}

impl Default for Sketch {
    fn default() -> Self {
        Self {
            moments: Moments::default(),
            min: u64::MAX,
            max: 0,
            values: Vec::new(),
            first_bucket: 0,
            buckets: Vec::new(),
        }
    }
}

impl Sketch {
    #[inline]
    pub fn add(&mut self, value: u64) {
        if self.values.len() == if self.is_exact() { EXACT_LIMIT } else { BATCH } {
            self.fill_buckets();
        }
        self.moments.add(value);
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
        self.values.push(value);
    }

    #[inline(never)]
    fn fill_buckets(&mut self) {
        let first = bucket_of(self.min);
        let length = bucket_of(self.max) - first + 1;
        if length > self.buckets.len() {
            let mut buckets = vec![0; length];
            if !self.is_exact() {
                buckets[self.first_bucket - first..][..self.buckets.len()]
                    .copy_from_slice(&self.buckets);
            }
            (self.first_bucket, self.buckets) = (first, buckets);
        }
        for value in self.values.drain(..) {
            let count = &mut self.buckets[bucket_of(value) - first];
            *count = count.saturating_add(1);
        }
        self.values.shrink_to(BATCH);
    }

    #[inline]
    pub fn is_exact(&self) -> bool {
        self.buckets.is_empty()
    }

    /// The smallest value that `percent` of all values do not exceed.
    pub fn quantile(&mut self, percent: u64) -> u64 {
        let rank = (self.moments.count * percent).div_ceil(100).max(1);
        if self.is_exact() {
            self.values.sort_unstable();
            return self.values.get(rank as usize - 1).copied().unwrap_or(0);
        }
        self.fill_buckets();
        let mut seen = 0;
        let reached = self.buckets.iter().position(|&count| {
            seen += u64::from(count);
            seen >= rank
        });
        reached.map_or(self.max, |index| {
            middle_of(self.first_bucket + index).clamp(self.min, self.max)
        })
    }
}

#[inline]
fn bucket_of(value: u64) -> usize {
    let shift = (value | 1 << PRECISION).ilog2() - PRECISION;
    ((shift as usize) << PRECISION) + (value >> shift) as usize
}

fn middle_of(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION).saturating_sub(1);
    (((bucket - (shift << PRECISION)) as u64) << shift) + (1 << shift >> 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sketch_of(values: &[u64]) -> Sketch {
        let mut sketch = Sketch::default();
        values.iter().for_each(|&value| sketch.add(value));
        sketch
    }

    proptest! {
        #[test]
        fn quantiles_are_exact_or_close(mut values in prop::collection::vec((any::<u64>(), 0..64_u32).prop_map(|(v, s)| v >> s), 1..1500)) {
            let mut sketch = sketch_of(&values);
            values.sort_unstable();
            for percent in [50, 99] {
                let exact = values[(values.len() * percent).div_ceil(100) - 1];
                let allowed = if values.len() <= EXACT_LIMIT { 0 } else { exact / 250 };
                prop_assert!(sketch.quantile(percent as u64).abs_diff(exact) <= allowed);
            }
        }
    }

    #[test]
    fn a_small_spread_of_long_durations_is_kept() {
        let hour = 3_600_000_000_000;
        let deviation = sketch_of(&[hour, hour + 1, hour + 3]).moments.standard_deviation();
        assert!((deviation - (7.0_f64 / 3.0).sqrt()).abs() < 1e-9, "{deviation}");
    }
}
