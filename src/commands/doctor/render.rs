//! The report as text.

use std::io::{self, Write};

use super::Report;
use super::devices::Gpu;
use crate::util::format::counted;

pub fn text(out: &mut impl Write, report: &Report) -> io::Result<()> {
    for (label, value) in rows(report) {
        writeln!(out, "{label:<15}{value}")?;
    }
    writeln!(out)?;
    for note in &report.notes {
        writeln!(out, "Note: {note}")?;
    }
    for problem in &report.problems {
        writeln!(out, "Fix: {problem}")?;
    }
    let verdict = match (report.can_trace, report.simulated) {
        (true, false) => "Programs can be traced here.",
        (true, true) => "Programs can be traced here on the virtual GPU.",
        (false, _) => "Programs cannot be traced here.",
    };
    writeln!(out, "{verdict}")
}

fn rows(report: &Report) -> Vec<(String, String)> {
    let survey = &report.survey;
    let mut rows = Vec::new();
    let mut row = |label: &str, value: &str| rows.push((label.to_owned(), value.to_owned()));
    survey.gpus.iter().for_each(|gpu| row("GPU", &described(gpu, report.simulated)));
    if survey.gpus.is_empty() {
        row("GPU", "none");
    }
    for runtime in &survey.runtimes {
        let absent = if runtime.problem.is_some() { "does not load" } else { "not found" };
        row(
            runtime.name.title(),
            &located(&runtime.path, &runtime.version).unwrap_or(absent.into()),
        );
    }
    row("SDK", &located(&survey.sdk.path, &survey.sdk.version).unwrap_or("not found".into()));
    row("Clock source", &report.clock_source);
    row("/dev/kfd", if survey.kfd_problem.is_none() { "opens" } else { "does not open" });
    row("CAP_PERFMON", if survey.cap_perfmon { "yes" } else { "no" });
    row("Library cache", report.library_cache.as_deref().unwrap_or("none"));
    let self_test = report.self_test.as_ref().map_or("not run".into(), |test| {
        format!(
            "{}: {} recorded, {} intercepted",
            if test.passed { "passed" } else { "failed" },
            counted(test.hsa_calls as u64, "HSA call"),
            counted(test.queues as u64, "queue")
        )
    });
    row("Self-test", &self_test);
    rows
}

fn described(gpu: &Gpu, simulated: bool) -> String {
    let Gpu { node, name, gfx, compute_units, render_node, render_problem } = gpu;
    let simulated = if simulated { ", virtual" } else { "" };
    let access = render_problem.as_ref().map_or(" opens".into(), |problem| format!(": {problem}"));
    format!("node {node}: {gfx} ({name}{simulated}), {compute_units} CUs; {render_node}{access}")
}

fn located(path: &Option<String>, version: &Option<String>) -> Option<String> {
    Some(format!("{} ({})", path.as_ref()?, version.as_deref().unwrap_or("unknown version")))
}
