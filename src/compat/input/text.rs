//! rocprof's text form: lines of `key : values`.

use super::classic::{self, Filters};
use super::{Fault, Job, MAX_JOBS, Setting, words};
use crate::compat::dialect::Dialect;

const KEYS: &str = "pmc, range, gpu, kernel, hip and hsa";

pub fn parse(text: &str, tool: Option<Dialect>) -> Result<Vec<Job>, Fault> {
    let (mut jobs, mut filters) = (Vec::new(), Filters::new(tool));
    let (mut blank_line, mut thread_trace) = (None, None);
    for (line, content) in (1..).zip(text.lines()) {
        let content = words::without_comment(content).trim();
        // The settings of a thread trace follow it, as in `SE_MASK=0x1`.
        let is_parameter =
            thread_trace.is_some() && content.split(':').next().is_some_and(|it| it.contains('='));
        if content.is_empty() || is_parameter {
            continue;
        }
        let Some((key, value)) = content.split_once(':') else {
            if filters.pass_over(line, format!("the line {content:?}")) {
                continue;
            }
            return Err(Fault::new(line, format!("expected `key: values`, and found {content:?}")));
        };
        let key = key.trim().to_lowercase();
        let names = words::list(value);
        match key.as_str() {
            "pmc" if names.is_empty() => blank_line = Some(line),
            "pmc" => jobs.push(Job { settings: vec![Setting::new(line, "pmc", names)] }),
            "hip" | "hsa" => {
                let settings =
                    vec![classic::trace(line, &key), Setting::new(line, "include", names)];
                jobs.push(Job { settings });
            }
            "att" | "sqtt" => thread_trace = Some(Setting::lacking(line, key)),
            _ if filters.set(line, &key, value) => {}
            _ if filters.pass_over(line, format!("the key {key:?}")) => {}
            _ => return Err(Fault::new(line, format!("unknown key {key:?}: the keys are {KEYS}"))),
        }
        if jobs.len() > MAX_JOBS {
            return Err(Fault::too_many_jobs(line));
        }
    }
    if let Some(setting) = thread_trace {
        jobs.resize_with(jobs.len().max(1), Job::default);
        jobs[0].settings.push(setting);
    }
    Ok(filters.apply(jobs, blank_line))
}
