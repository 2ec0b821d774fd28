//! How large a change of time can be by chance.
//!
//! Two estimates are made, and the larger counts: from the spread of the launches within each
//! capture, and, given several captures of a side, from the spread between them.

use std::collections::BTreeMap;

/// The chance of any false alarm in one comparison, shared among its kernels.
const FALSE_ALARMS: f64 = 0.005;
/// What launches are assumed to vary by until a few have been seen, and how many that is worth.
const ASSUMED_SPREAD: f64 = 0.03;
const ASSUMED_LAUNCHES: f64 = 4.0;
/// The degrees of freedom that a kernel can borrow from the others' spread between captures.
const MAX_BORROWED: f64 = 12.0;

/// One capture's value of a time or a count.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub value: f64,
    /// Of `value`, going by the launches behind it.
    pub variance: f64,
    pub launches: f64,
}

impl Reading {
    pub fn count(value: f64) -> Self {
        Self { value, ..Self::default() }
    }

    pub fn average(total: f64, launches: f64, deviation: f64) -> Self {
        let value = total / launches;
        let scatter = (launches - 1.0) * deviation.powi(2)
            + ASSUMED_LAUNCHES * (ASSUMED_SPREAD * value).powi(2);
        Self { value, variance: scatter / (launches - 1.0 + ASSUMED_LAUNCHES) / launches, launches }
    }

    /// The total time of the launches behind some averages.
    pub fn total(averages: impl Iterator<Item = Self>) -> Self {
        averages.fold(Self::default(), |sum, Self { value, variance, launches }| Self {
            value: sum.value + value * launches,
            variance: sum.variance + variance * launches.powi(2),
            launches: sum.launches + launches,
        })
    }
}

/// The readings of the base and the new captures, by name.
pub type Readings<'a> = BTreeMap<&'a str, [Vec<Reading>; 2]>;

/// The readings of the base and the new side; neither is empty.
pub type Sides<'a> = [&'a [Reading]; 2];

pub fn mean(side: &[Reading]) -> f64 {
    side.iter().map(|reading| reading.value).sum::<f64>() / side.len() as f64
}

/// The relative variance of one capture's value, and its degrees of freedom.
fn between_captures(sides: Sides) -> Option<(f64, f64)> {
    let scatter = |side: &[Reading]| {
        let mean = mean(side).max(f64::MIN_POSITIVE);
        side.iter().map(|reading| (reading.value / mean - 1.0).powi(2)).sum::<f64>()
    };
    let freedom = (sides[0].len() + sides[1].len() - 2) as f64;
    (freedom > 0.0).then(|| ((scatter(sides[0]) + scatter(sides[1])) / freedom, freedom))
}

/// What a family of measurements, such as all kernels, shows together.
pub struct Noise {
    /// How many standard errors are too many, if they were known exactly.
    limit: f64,
    /// The median, so that one erratic kernel does not blunt the others.
    typical_variance: f64,
    members: f64,
}

impl Noise {
    pub fn of<'a>(family: impl Iterator<Item = Sides<'a>>) -> Self {
        let spreads: Vec<_> = family.map(between_captures).collect();
        // The median of a variance estimate lies below the truth by this factor (Wilson and Hilferty).
        let unbiased =
            |&(variance, freedom): &(f64, f64)| variance / (1.0 - 2.0 / (9.0 * freedom)).powi(3);
        let mut variances: Vec<_> = spreads.iter().flatten().map(unbiased).collect();
        variances.sort_by(f64::total_cmp);
        Self {
            limit: normal_quantile(FALSE_ALARMS / spreads.len().max(1) as f64),
            typical_variance: variances.get(variances.len() / 2).copied().unwrap_or(0.0),
            members: variances.len() as f64,
        }
    }

    /// The rise, as a fraction, that chance can explain.
    pub fn margin(&self, sides: Sides) -> f64 {
        let relative_variance = |side: &[Reading]| {
            side.iter().map(|reading| reading.variance).sum::<f64>()
                / (side.len() as f64 * mean(side).max(1.0)).powi(2)
        };
        let launches: f64 = sides.into_iter().flatten().map(|reading| reading.launches).sum();
        let within = student(self.limit, launches + 2.0 * ASSUMED_LAUNCHES)
            * sides.map(relative_variance).iter().sum::<f64>().sqrt();
        let between = between_captures(sides).map_or(0.0, |(variance, freedom)| {
            let borrowed = (freedom * (self.members - 1.0)).min(MAX_BORROWED);
            let blended =
                (freedom * variance + borrowed * self.typical_variance) / (freedom + borrowed);
            let shares: f64 = sides.iter().map(|side| 1.0 / side.len() as f64).sum();
            student(self.limit, freedom + borrowed) * (blended * shares).sqrt()
        });
        within.max(between)
    }
}

/// The value that a standard normal variable exceeds with this chance (Abramowitz and Stegun, 26.2.22).
fn normal_quantile(chance: f64) -> f64 {
    let t = (-2.0 * chance.ln()).sqrt();
    t - (2.30753 + 0.27061 * t) / (1.0 + 0.99229 * t + 0.04481 * t * t)
}

/// The matching quantile of Student's t, by the first terms of its series (the same, 26.7.5).
fn student(z: f64, freedom: f64) -> f64 {
    z + (z.powi(3) + z) / (4.0 * freedom)
        + (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / (96.0 * freedom.powi(2))
}

#[test]
fn quantiles_agree_with_the_tables() {
    assert!((normal_quantile(0.001) - 3.090).abs() < 0.005);
    assert!((student(normal_quantile(0.005), 10.0) - 3.169).abs() < 0.02);
}
