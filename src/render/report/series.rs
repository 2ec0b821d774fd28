//! A quantity over time in a fixed number of bins, however long the trace turns out to be.

const BINS: usize = 512;

#[derive(Clone, Copy, Default)]
struct Bin {
    sum: f64,
    count: f64,
}

pub struct Series {
    /// Nanoseconds; doubles whenever time outruns the bins.
    width: u64,
    bins: Vec<Bin>,
}

impl Default for Series {
    fn default() -> Self {
        Self { width: 1, bins: vec![Bin::default(); BINS] }
    }
}

impl Series {
    /// Makes room up to `time`.
    pub fn reach(&mut self, time: u64) {
        while time / self.width >= BINS as u64 {
            let joined = self.bins.chunks(2).map(|two| Bin {
                sum: two[0].sum + two[1].sum,
                count: two[0].count + two[1].count,
            });
            self.bins = joined.collect();
            self.bins.resize(BINS, Bin::default());
            self.width *= 2;
        }
    }

    pub fn add_value(&mut self, time: u64, value: f64) {
        self.reach(time);
        let bin = &mut self.bins[(time / self.width) as usize];
        (bin.sum, bin.count) = (bin.sum + value, bin.count + 1.0);
    }

    pub fn add_interval(&mut self, start: u64, end: u64) {
        self.reach(end);
        for index in start / self.width..=end / self.width {
            let from = index * self.width;
            self.bins[index as usize].sum +=
                end.min(from.saturating_add(self.width)).saturating_sub(start.max(from)) as f64;
        }
    }

    /// The middle of each bin that has values, and their mean.
    pub fn means(&self) -> Vec<(f64, f64)> {
        let filled = self.bins.iter().enumerate().filter(|(_, bin)| bin.count > 0.0);
        filled
            .map(|(index, bin)| ((index as f64 + 0.5) * self.width as f64, bin.sum / bin.count))
            .collect()
    }

    /// Both edges of each bin before `end`, with the percentage of it that intervals cover.
    pub fn coverage(&self, end: u64) -> Vec<(f64, f64)> {
        let (width, end) = (self.width as f64, end as f64);
        let edges = |(index, bin): (usize, &Bin)| {
            let (from, to) = (index as f64 * width, end.min((index + 1) as f64 * width));
            (from < end)
                .then(|| [from, to].map(|time| (time, (100.0 * bin.sum / (to - from)).min(100.0))))
        };
        self.bins.iter().enumerate().map_while(edges).flatten().collect()
    }
}
