//! Sampled counters and their rates.

use rocprof_rs::sources::counters::rate::{is_ratio, per_second};
use rustc_hash::FxHashMap;

use super::operations::counter_values;
use super::{Class, Event, Trace};

pub struct Sample {
    pub pid: u32,
    /// An index into [`Trace::gpus`].
    pub gpu: usize,
    pub time: u64,
    /// In the order of [`super::Names::sample_counters`], like the next.
    pub values: Vec<f64>,
    /// Per second, since the sample before. NaN where there is none, as in the first sample.
    pub rates: Vec<f64>,
    /// The nanoseconds since the sample before.
    pub interval: u64,
}

/// The latest samples of one file, by process and agent. Each process starts the counters anew.
#[derive(Default)]
pub struct LastSamples(FxHashMap<(u32, u32), (u64, Vec<f64>)>);

impl LastSamples {
    pub fn next(&mut self, trace: &Trace, event: &Event) -> Sample {
        let (pid, agent, time) = (event.packet.pid, event.packet.agent, event.time);
        let values = counter_values(event);
        let (since, before) =
            self.0.insert((pid, agent), (time, values.clone())).unwrap_or((time, Vec::new()));
        let interval = time.saturating_sub(since);
        let rate = |(index, value): (usize, &f64)| {
            let before = before.get(index).filter(|_| !trace.sampled_ratios().contains(&index));
            before.map_or(f64::NAN, |&before| per_second(before, *value, interval))
        };
        let rates = values.iter().enumerate().map(rate).collect();
        Sample { pid, gpu: trace.gpu_table().index(pid, agent), time, values, rates, interval }
    }
}

/// The indexes of the sampled counters that divide by another counter, and so do not add up.
pub fn read_ratios(trace: &Trace) -> Vec<usize> {
    let mut ratios = Vec::new();
    trace.events(&[Class::Process], |event| {
        if event.class.name == "derived_counter" && is_ratio(event.fields.text("expression")) {
            let name = event.fields.text("name");
            let index = trace.names().sample_counters.iter().position(|known| known == name);
            ratios.extend(index.filter(|index| !ratios.contains(index)));
        }
    });
    ratios
}
