//! Counter values in a trace.

use super::{Event, Operation, Trace, Value, only};

impl Trace {
    /// The names in the one `metrics_table`, which must be of this kind.
    #[track_caller]
    pub fn counter_names(&self, kind: &str) -> Vec<String> {
        let table = only(self.named("metrics_table").into_iter().filter(|t| t.number("count") > 0));
        assert_eq!(table.text("kind"), kind);
        let text = |name: &Value| match name {
            Value::Text(name) => String::from_utf8(name.clone()).unwrap(),
            other => panic!("{other:?} is not a name"),
        };
        items(table, "metrics_names").iter().map(text).collect()
    }

    /// Every kernel in the order of launch, with its values if it has any.
    pub fn counted_kernels(&self) -> Vec<(Operation<'_>, Option<Vec<f64>>)> {
        let values = self.named("metrics_values");
        let mut kernels = self.kernels();
        kernels.sort_by_key(|kernel| (kernel.correlation_id(), kernel.begin.time));
        let values_of = |kernel: &Operation| {
            let same = |event: &&&Event| {
                event.number("correlation_id") == kernel.correlation_id()
                    && event.time == kernel.end.time
            };
            values.iter().find(same).map(|event| event.metrics())
        };
        let found: Vec<_> = kernels.iter().map(values_of).collect();
        assert_eq!(found.iter().flatten().count(), values.len(), "values without a kernel");
        kernels.into_iter().zip(found).collect()
    }

    pub fn samples(&self, gpu: u64) -> Vec<&Event> {
        let all = self.named("metrics_sample").into_iter();
        all.filter(|sample| sample.number("agent_id") == gpu).collect()
    }

    /// Whether a notice with these words says that something is missing.
    pub fn reports_missing(&self, words: &str) -> bool {
        let says =
            |notice: &&Event| notice.number("missing") == 1 && notice.text("text").contains(words);
        self.named("notice").iter().any(says)
    }
}

impl Event {
    pub fn metrics(&self) -> Vec<f64> {
        let number = |value: &Value| match value {
            Value::Integer(number) => *number as f64,
            Value::Real(number) => *number,
            other => panic!("{other:?} is not a number"),
        };
        items(self, "metrics").iter().map(number).collect()
    }
}

fn items<'a>(event: &'a Event, field: &str) -> &'a [Value] {
    match event.value(field) {
        Value::Array(items) => items,
        other => panic!("{field} is {other:?}"),
    }
}
