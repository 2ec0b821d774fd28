//! What `--dry-run` prints.

use std::path::PathBuf;

use rocprof_rs::settings::Words;
use rocprof_rs::sources::counters::request::Request;
use serde_json::{Value, json};

use super::runs::Run;
use crate::record::passes;
use crate::record::recording::counter_names;

pub fn describe(runs: &[Run]) -> Value {
    let describe = |(index, run): (usize, &Run)| {
        let Request { filter, gpus, interval, .. } = &run.request;
        let mut directory = directory(run);
        directory.extend(passes::subfolder(index, runs.len()));
        json!({
            "counters": counter_names(&run.request),
            "sample_interval_ns": interval.map(|interval| interval.as_nanos() as u64),
            "filters": {
                "dispatch_range": filter.dispatches.map(|range| json!({"start": range.start, "end": range.end})),
                "gpus": gpus,
                "kernels": filter.kernels,
                "kernel_include_regex": filter.include.as_ref().map(|regex| regex.as_str()),
                "kernel_exclude_regex": filter.exclude.as_ref().map(|regex| regex.as_str()),
                "kernel_iterations": filter.iterations.0,
            },
            "domains": run.domains().words(),
            "functions": run.options.sources.include,
            "options": run.added,
            "output_directory": directory.to_string_lossy(),
        })
    };
    json!({ "version": 1, "runs": runs.iter().enumerate().map(describe).collect::<Vec<_>>() })
}

/// As it was typed, if its placeholders cannot be filled in.
fn directory(run: &Run) -> PathBuf {
    match run.directory() {
        Ok(expanded) => expanded.text.into(),
        Err(_) => run.options.directory.clone().unwrap_or_default(),
    }
}
