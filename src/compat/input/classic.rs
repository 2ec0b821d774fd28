//! What rocprof's text and XML forms share: their filters and function lists, as long options.

use super::{Job, Setting, words};

/// The filters of a file. The last of each kind wins, wherever it stands.
#[derive(Default)]
pub struct Filters(Vec<Setting>);

impl Filters {
    /// Returns false if `key` is not a filter.
    pub fn set(&mut self, line: usize, key: &str, value: &str) -> bool {
        let (option, values) = match key {
            "range" => ("dispatch-range", range(value)),
            "gpu" | "gpu_index" => ("gpu", words::list(value)),
            "kernel" => ("kernel", words::kernels(value)),
            _ => return false,
        };
        self.0.retain(|setting| setting.option != option);
        if !values.is_empty() {
            self.0.push(Setting::new(line, option, values));
        }
        true
    }

    /// Gives the filters to the jobs with counters. A file of filters alone is one job, for the
    /// counters of the command line.
    pub fn apply(self, mut jobs: Vec<Job>) -> Vec<Job> {
        if jobs.is_empty() && !self.0.is_empty() {
            jobs.push(Job::default());
        }
        let counts = |job: &Job| job.settings.iter().any(|setting| setting.option == "pmc");
        let none_counts = !jobs.iter().any(counts);
        for job in jobs.iter_mut().filter(|job| none_counts || counts(job)) {
            job.settings.extend(self.0.iter().cloned());
        }
        jobs
    }
}

fn range(value: &str) -> Vec<String> {
    let value = value.trim_matches(|c: char| c.is_whitespace() || matches!(c, ',' | '"' | '\''));
    if value.is_empty() {
        Vec::new()
    } else {
        vec![value.split(':').map(str::trim).collect::<Vec<_>>().join(":")]
    }
}

/// Switches on the option of one domain.
pub fn trace(line: usize, domain: &str) -> Setting {
    Setting::new(line, &format!("{domain}-trace"), vec!["true".into()])
}
