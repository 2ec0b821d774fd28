//! What rocprof's text and XML forms share: their filters and function lists, as long options.

use super::{Job, Setting, words};
use crate::compat::dialect::Dialect;

/// The filters of a file. The last of each kind wins, wherever it stands.
#[derive(Default)]
pub struct Filters {
    tool: Option<Dialect>,
    /// Even an empty one.
    pub has_any: bool,
    settings: Vec<Setting>,
    left_out: Vec<Setting>,
}

impl Filters {
    pub fn new(tool: Option<Dialect>) -> Self {
        Self { tool, ..Self::default() }
    }

    /// Returns false under our own name, where what no tool reads is a fault.
    pub fn pass_over(&mut self, line: usize, what: String) -> bool {
        self.left_out.extend(self.tool.map(|_| Setting::lacking(line, what)));
        self.tool.is_some()
    }

    /// Returns false if `key` is not a filter.
    pub fn set(&mut self, line: usize, key: &str, value: &str) -> bool {
        let (option, values) = match key {
            "range" => ("dispatch-range", range(value)),
            "gpu" | "gpu_index" => ("gpu", words::list(value)),
            "kernel" => ("kernel", words::kernels(value)),
            _ => return false,
        };
        self.has_any = true;
        let is_read = match self.tool {
            Some(Dialect::V3) => false,
            Some(Dialect::V2) => key == "kernel",
            Some(Dialect::V1) | None => true,
        };
        self.settings.retain(|setting| setting.option != option);
        match values.is_empty() {
            false if is_read => self.settings.push(Setting::new(line, option, values)),
            false => _ = self.pass_over(line, format!("the filter `{key}`")),
            true => {}
        }
        true
    }

    /// Gives the filters to the jobs with counters. A file of filters alone is one job, for the
    /// counters of the command line. So is one whose list of counters is empty, in `blank_line`,
    /// and any file under a tool's name.
    pub fn apply(self, mut jobs: Vec<Job>, blank_line: Option<usize>) -> Vec<Job> {
        if jobs.is_empty() && (blank_line.is_some() || self.has_any || self.tool.is_some()) {
            jobs.push(Job {
                settings: Vec::from_iter(blank_line.map(|line| Setting::on(line, "times-only"))),
            });
        }
        let none_counts = !jobs.iter().any(Job::counts);
        for job in jobs.iter_mut().filter(|job| none_counts || job.counts()) {
            job.settings.extend(self.settings.iter().cloned());
        }
        jobs.iter_mut().take(1).for_each(|job| job.settings.extend(self.left_out.iter().cloned()));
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
    Setting::on(line, &format!("{domain}-trace"))
}
