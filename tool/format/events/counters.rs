//! The events of hardware counters.
//!
//! Trace Compass takes an `f64` for 65 bits when it checks that a sequence fits its packet, and
//! drops the rest of the file if not. The `padding` after each sequence makes up for that.

use crate::format::payload::{Sequence, Zeros};
use crate::format::schema::events;

events! { ALL:
    MetricsTable<'a> = MetricNames 0 "metrics_table" {
        count: u16, metrics_names: Sequence<'a, &'a [u8]>, kind: &'a [u8],
    }
    MetricsValues<'a> = Gpu 6 "metrics_values" [_correlation_id: u64] {
        count: u16, metrics: Sequence<'a, f64>, padding: Zeros,
    }
    DerivedCounter<'a> = Process 32 "derived_counter" { name: &'a [u8], expression: &'a [u8] }
    MetricsSample<'a> = Samples 0 "metrics_sample" { count: u16, metrics: Sequence<'a, f64>, padding: Zeros }
}

impl<'a> MetricsValues<'a> {
    pub fn new(_correlation_id: u64, values: &'a [f64]) -> Self {
        let MetricsSample { count, metrics, padding } = MetricsSample::new(values);
        Self { _correlation_id, count, metrics, padding }
    }
}

impl<'a> MetricsSample<'a> {
    pub fn new(values: &'a [f64]) -> Self {
        Self { count: values.len() as u16, metrics: Sequence(values), padding: Zeros(values.len()) }
    }
}
