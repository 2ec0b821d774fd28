//! A quantity that holds each value until the next. However many changes it joins, it keeps every summit.

/// One change, or several neighbours.
struct Step {
    first_time: u64,
    last_time: u64,
    /// The sum of value times duration between those two times.
    area: f64,
    most: f64,
    last: f64,
    /// It is never joined.
    is_kept: bool,
}

impl Step {
    fn absorb(&mut self, next: &Self, coarseness: u32) -> bool {
        // Time can turn back a little where work overlaps, and far where a trace is damaged.
        let fits = next.first_time < self.last_time
            || next.first_time >> coarseness == self.first_time >> coarseness
                && !self.is_kept
                && !next.is_kept;
        if fits {
            let held = next.first_time.saturating_sub(self.last_time);
            self.area += self.last * held as f64 + next.area;
            self.last_time = self.last_time.max(next.last_time);
            (self.most, self.last) = (self.most.max(next.most), next.last);
        }
        fits
    }
}

#[derive(Default)]
pub struct Series {
    steps: Vec<Step>,
    /// Changes are joined if their times differ only in this many low bits.
    coarseness: u32,
    /// The first time of the highest value, and that value.
    pub peak: Option<(u64, f64)>,
}

impl Series {
    /// Returns whether it took a further step.
    pub fn add(&mut self, time: u64, value: f64, is_kept: bool) -> bool {
        if self.peak.is_none_or(|(_, peak)| value > peak) {
            self.peak = Some((time, value));
        }
        let step = Step {
            first_time: time,
            last_time: time,
            area: 0.0,
            most: value,
            last: value,
            is_kept,
        };
        let is_new = !self.steps.last_mut().is_some_and(|it| it.absorb(&step, self.coarseness));
        self.steps.extend(is_new.then_some(step));
        is_new
    }

    pub fn coarsen(&mut self) {
        self.coarseness += 1;
        self.steps.dedup_by(|next, last| last.absorb(next, self.coarseness));
        self.steps.shrink_to_fit();
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// How many steps further coarsening may join.
    pub fn joinable(&self) -> usize {
        let can_coarsen = self.coarseness < u64::BITS - 1;
        self.steps.iter().filter(|step| can_coarsen && !step.is_kept).count()
    }

    pub fn end(&self) -> u64 {
        self.steps.last().map_or(0, |step| step.last_time)
    }

    /// For each step its start, its length, and its mean, highest and last value.
    pub fn numbers(&self) -> Vec<(u64, u64, f32, f32, f32)> {
        let numbers = |&Step { first_time, last_time, area, most, last, .. }: &Step| {
            let length = last_time - first_time;
            let mean = if length == 0 { last } else { area / length as f64 };
            (first_time, length, mean as f32, most as f32, last as f32)
        };
        self.steps.iter().map(numbers).collect()
    }
}

#[test]
fn a_spike_and_the_mean_outlive_the_joining() {
    let mut series = Series::default();
    for time in 0..4096 {
        series.add(
            time,
            [(77, 1024.0), (3001, 2047.0)].iter().find(|it| it.0 == time).map_or(1.0, |it| it.1),
            false,
        );
    }
    (0..10).for_each(|_| series.coarsen());
    let expected = [(0, 2.0, 1024.0), (1024, 1.0, 1.0), (2048, 3.0, 2047.0), (3072, 1.0, 1.0)];
    assert_eq!(
        series.numbers(),
        expected.map(|(start, mean, most)| (start, 1023, mean, most, 1.0))
    );
    assert_eq!(series.peak, Some((3001, 2047.0)));
}
