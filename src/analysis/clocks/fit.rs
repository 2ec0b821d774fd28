//! Finds the correction of a clock from times at which it is known to lie between bounds.

/// Far more than any crystal, or NTP's slewing.
const MAX_DRIFT: f64 = 0.05;
/// A run is cut into at most 2 to this power windows.
const MAX_HALVINGS: u32 = 6;
const STEPS: usize = 80;

/// What one collective says. Each is a time on the clock and a correction, in nanoseconds.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub lower: (f64, f64),
    pub upper: (f64, f64),
    /// Holds if both hosts have left it together. A rank that is always late leaves one bound far out,
    /// so the middle of the two would be wrong by half its lateness.
    pub likely: (f64, f64),
}

pub struct Fit {
    /// Times and corrections, with straight lines between them.
    pub knots: Vec<(f64, f64)>,
    /// No line that keeps the bounds is further from ours, between the first collective and the last.
    pub error: f64,
}

impl Fit {
    /// `bounds` are in the order of time. `None` if they contradict each other.
    pub fn of(bounds: &[Bounds]) -> Option<Self> {
        Self::within(bounds, MAX_HALVINGS)
    }

    fn within(bounds: &[Bounds], halvings: u32) -> Option<Self> {
        Self::line(bounds).or_else(|| {
            let halves = bounds.split_at(bounds.len() / 2);
            let halvings = halvings.checked_sub(1).filter(|_| bounds.len() > 1)?;
            let (mut early, late) =
                (Self::within(halves.0, halvings)?, Self::within(halves.1, halvings)?);
            let (last, first) = (*early.knots.last()?, late.knots[0]);
            // Time must not run backwards, and the clock may have jumped anywhere between the two.
            (first.0 + first.1 > last.0 + last.1 && first.0 > last.0).then_some(())?;
            early.knots.extend(late.knots);
            Some(Self { error: early.error.max(late.error) + (first.1 - last.1).abs(), ..early })
        })
    }

    fn line(bounds: &[Bounds]) -> Option<Self> {
        let (start, end) = (bounds.first()?.upper.0, bounds.last()?.upper.0);
        // The corrections at `start` of the lines with this slope that keep all bounds.
        let room = |slope: f64| {
            let at_start = |(time, correction): (f64, f64)| correction - slope * (time - start);
            let lowest = bounds.iter().map(|it| at_start(it.lower)).fold(f64::MIN, f64::max);
            [lowest, bounds.iter().map(|it| at_start(it.upper)).fold(f64::MAX, f64::min)]
        };
        let width = |slope: f64| {
            let [lowest, highest] = room(slope);
            highest - lowest
        };
        // The width is concave.
        let widest = peak(width);
        (width(widest) >= 0.0).then_some(())?;
        let steepest =
            [-MAX_DRIFT, MAX_DRIFT].map(|limit| edge(widest, limit, |it| width(it) >= 0.0));
        let slope = likely_slope(bounds).max(steepest[0]).min(steepest[1]);
        let [lowest, highest] = room(slope);
        let offsets = bounds.iter().map(|it| it.likely.1 - slope * (it.likely.0 - start));
        let (offset, length) = (median(offsets).max(lowest).min(highest), end - start);
        let deviations = steepest.into_iter().chain([slope, widest]).flat_map(|other| {
            let ends = move |at_start: f64| {
                [at_start - offset, at_start - offset + (other - slope) * length]
            };
            room(other).into_iter().flat_map(ends)
        });
        let error = deviations.map(f64::abs).fold(0.0, f64::max);
        let last = (length > 0.0).then_some((end, offset + slope * length));
        Some(Self { knots: [(start, offset)].into_iter().chain(last).collect(), error })
    }
}

/// From the first third of the run to the last. It is 0 unless that stands out from the scatter.
fn likely_slope(bounds: &[Bounds]) -> f64 {
    let third = bounds.len() / 3;
    if third < 2 {
        return 0.0;
    }
    let [early, late] = [&bounds[..third], &bounds[bounds.len() - third..]].map(|part| {
        (median(part.iter().map(|it| it.likely.0)), median(part.iter().map(|it| it.likely.1)))
    });
    let slope = (late.1 - early.1) / (late.0 - early.0).max(1.0);
    let misses = bounds.iter().map(|it| it.likely.1 - early.1 - slope * (it.likely.0 - early.0));
    if (late.1 - early.1).abs() > 2.0 * median(misses.map(f64::abs)) { slope } else { 0.0 }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

fn peak(height: impl Fn(f64) -> f64) -> f64 {
    let (mut low, mut high) = (-MAX_DRIFT, MAX_DRIFT);
    for _ in 0..STEPS {
        let third = (high - low) / 3.0;
        if height(low + third) < height(high - third) { low += third } else { high -= third }
    }
    low.midpoint(high)
}

/// The furthest that `holds`, on the way from `inside` to `limit`.
fn edge(mut inside: f64, mut limit: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..STEPS / 2 {
        let middle = inside.midpoint(limit);
        *if holds(middle) { &mut inside } else { &mut limit } = middle;
    }
    inside
}
