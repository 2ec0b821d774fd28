//! rocprof's text form: lines of `key : values`.

use super::classic::{self, Filters};
use super::{Fault, Job, MAX_JOBS, Setting, words};

const KEYS: &str = "pmc, range, gpu, kernel, hip and hsa";

pub fn parse(text: &str) -> Result<Vec<Job>, Fault> {
    let mut jobs = Vec::new();
    let mut filters = Filters::default();
    for (line, content) in (1..).zip(text.lines()) {
        let content = words::without_comment(content).trim();
        if content.is_empty() {
            continue;
        }
        let Some((key, value)) = content.split_once(':') else {
            return Err(Fault::new(line, format!("expected `key: values`, and found {content:?}")));
        };
        let key = key.trim().to_lowercase();
        let names = words::list(value);
        match key.as_str() {
            "pmc" if names.is_empty() => {}
            "pmc" => jobs.push(Job { settings: vec![Setting::new(line, "pmc", names)] }),
            "hip" | "hsa" => {
                let settings =
                    vec![classic::trace(line, &key), Setting::new(line, "include", names)];
                jobs.push(Job { settings });
            }
            _ if filters.set(line, &key, value) => {}
            _ => return Err(Fault::new(line, format!("unknown key {key:?}: the keys are {KEYS}"))),
        }
        if jobs.len() > MAX_JOBS {
            return Err(Fault::too_many_jobs(line));
        }
    }
    Ok(filters.apply(jobs))
}
