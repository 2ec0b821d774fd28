//! What the report's page shows. `templates/page.html` lays it out.

use askama::Template;

use super::bars::{self, BarChart};
use super::findings::Findings;
use super::flame::FlameGraph;
use super::scripts;
use super::timeline::Timeline;
use crate::analysis::advice::Advice;
use crate::analysis::capture::Capture;
use crate::analysis::check::{Checked, Verdict};
use crate::analysis::diff::compare::Comparison;
use crate::analysis::diff::warning::Warning;
use crate::analysis::flame::Flame;
use crate::analysis::memory::{self, Split};
use crate::analysis::stats::summary::{DurationRow, Selection, Summary};
use crate::render::diff::Group;
use crate::render::origin::Origins;
use crate::render::stats::{duration_table, gpu_table};
use crate::render::table::{Cell, Row, Table};
use crate::trace::stacks::UserCode;
use crate::trace::{Domain, Trace, Window};
use crate::util::format::{bytes, clipped, counted, counted_as, duration, text};

const TOP_ROWS: usize = 15;
const COMPARED_ROWS: usize = 40;
const MAX_REMARKS: usize = 40;
const MAX_GPUS: usize = 32;
const MAX_MEMORIES: usize = 18;
const TITLE_WIDTH: usize = 120;
const LINE_WIDTH: usize = 300;

#[derive(Template)]
#[template(path = "page.html")]
pub struct Page<'a> {
    command: String,
    setting: String,
    verdict: Banner,
    unfinished: Option<Table>,
    findings: Findings<'a>,
    /// Values and their labels.
    totals: [(String, &'static str); 6],
    compared: Vec<Group<'a>>,
    timeline_json: Option<String>,
    timeline_remarks: Vec<String>,
    gpu_work: Vec<Table>,
    has_stacks: bool,
    flame: Option<FlameGraph>,
    memory: MemorySection,
    kernel_counters: Vec<BarChart>,
    host_work: Vec<Table>,
}

struct Banner {
    is_good: bool,
    headline: String,
    remarks: Vec<String>,
}

struct MemorySection {
    tables: Vec<Table>,
    remarks: Vec<String>,
}

impl<'a> Page<'a> {
    const STYLE: &'static str = include_str!("templates/page.css");

    pub fn new(
        capture: &Capture,
        checked: &Checked,
        summary: &Summary,
        advice: &'a Advice,
        timeline: &Timeline,
        comparison: Option<&'a Comparison>,
        user_code: &UserCode,
    ) -> Self {
        let first = checked.processes.first();
        let command = first.map_or("trace".into(), |check| text(&check.process.command));
        let Selection { window, kernel_names, .. } = summary.selection;
        let has_stacks = capture.traces.iter().any(Trace::has_stacks);
        let flame = has_stacks.then(|| Flame::of(capture, window, kernel_names, user_code));
        let apis = summary.api_titles.keys().copied().map(Domain::Api);
        let gpu_work = top_rows(summary, [Domain::Kernel, Domain::Copy]);
        let verdict = banner(capture, checked, summary, comparison);
        Self {
            command: clipped(&command, TITLE_WIDTH).into_owned(),
            setting: setting(capture, checked, summary),
            findings: Findings::of(advice, &verdict.remarks),
            verdict,
            unfinished: unfinished(capture, checked, timeline, has_stacks.then_some(user_code)),
            totals: totals(summary, timeline),
            compared: comparison.iter().flat_map(|each| each.groups(COMPARED_ROWS)).collect(),
            timeline_json: timeline.script_json(capture),
            timeline_remarks: timeline.remarks(),
            gpu_work: first_gpus(summary).into_iter().chain(gpu_work).collect(),
            has_stacks,
            flame: flame.and_then(|flame| FlameGraph::of(&flame, capture)),
            memory: memory_section(capture, window),
            kernel_counters: bars::kernel_counters(summary),
            host_work: top_rows(summary, [Domain::Roctx].into_iter().chain(apis)),
        }
    }
}

fn setting(capture: &Capture, checked: &Checked, summary: &Summary) -> String {
    let mut hosts: Vec<_> = capture.traces.iter().map(|trace| text(trace.hostname())).collect();
    hosts.sort();
    hosts.dedup();
    let mut parts = vec![counted_as(checked.processes.len() as u64, "process", "processes")];
    parts.push(match hosts.as_slice() {
        [host] => host.to_string(),
        _ => counted(hosts.len() as u64, "host"),
    });
    parts.extend(summary.gpu_models.iter().chain(&summary.runtimes).cloned());
    parts.retain(|part| !part.is_empty());
    clipped(&parts.join(" · "), LINE_WIDTH).into_owned()
}

fn banner(
    capture: &Capture,
    checked: &Checked,
    summary: &Summary,
    comparison: Option<&Comparison>,
) -> Banner {
    let is_whole = checked.verdict == Verdict::Whole;
    let mut headline = format!("{}.", checked.verdict.sentence());
    let mut remarks = checked.condition.sentences();
    remarks.extend(summary.condition.notes.iter().cloned());
    let of_clocks = capture.clocks().notes().into_iter();
    remarks.extend(of_clocks.filter(|note| !summary.condition.notes.contains(note)));
    if let Some(comparison) = comparison {
        let caveat = if is_whole { "" } else { ", in what was recorded" };
        headline = format!("{} against the baseline{caveat}. {headline}", comparison.verdict());
        let is_said = |warning: &Warning| matches!(warning, Warning::OfNew(_) | Warning::Simulated);
        let unsaid = comparison.warnings.iter().filter(|warning| !is_said(warning));
        remarks.extend(unsaid.map(Warning::to_string));
    }
    let remarks = remarks.iter().take(MAX_REMARKS);
    Banner {
        is_good: is_whole && comparison.is_none_or(Comparison::passes),
        headline,
        remarks: remarks.map(|remark| clipped(remark, LINE_WIDTH).into_owned()).collect(),
    }
}

/// With a column of lines, if there is `user_code` to find them by.
fn unfinished(
    capture: &Capture,
    checked: &Checked,
    timeline: &Timeline,
    user_code: Option<&UserCode>,
) -> Option<Table> {
    let count = checked.processes.iter().map(|check| check.process.unfinished_count);
    let mut title = counted(count.fold(0, u64::saturating_add), "operation");
    if timeline.stuck.len() > COMPARED_ROWS {
        title += &format!(": the first {COMPARED_ROWS}");
    }
    let mut columns = vec!["State", "GPU", "Queue", "Process", "Launched at"];
    columns.extend(user_code.map(|_| "Line"));
    let mut origins = Vec::from_iter(
        capture.traces.iter().filter_map(|trace| Some(Origins::new(trace, user_code?))),
    );
    let mut table = Table { title, columns, name_column: "Name", rows: Vec::new() };
    for (trace, work) in timeline.stuck.iter().take(COMPARED_ROWS) {
        let origin = origins.get_mut(*trace).map(|origins| origins.of_stuck(work));
        let line = origin.map(|it| clipped(it.line().unwrap_or("-"), TITLE_WIDTH).into_owned());
        let trace = &capture.traces[*trace];
        let rank = trace.rank_of(work.pid).map(|rank| format!(", rank {rank}")).unwrap_or_default();
        let launched =
            work.launched.map(|time| duration(time.saturating_sub(trace.start()) as f64));
        let figures = [
            work.state().to_owned(),
            capture.gpu_title(trace, work.gpu),
            work.queue.to_string(),
            format!("{}{rank}", work.pid),
            launched.unwrap_or_else(|| "not recorded".to_owned()),
        ];
        let figures = figures.into_iter().chain(line).map(Cell::Text).collect();
        let name = clipped(&text(&work.name), LINE_WIDTH).into_owned();
        table.rows.push(Row { figures, name });
    }
    (!timeline.stuck.is_empty()).then_some(table)
}

fn totals(summary: &Summary, timeline: &Timeline) -> [(String, &'static str); 6] {
    let sum = |domain, value: fn(&DurationRow) -> u64| {
        summary.rows_of(domain).map(value).fold(0, u64::saturating_add)
    };
    let kernel_time =
        if summary.condition.simulated { "kernel time, simulated" } else { "kernel time" };
    [
        (duration(timeline.end as f64), "traced"),
        (in_thousands(sum(Domain::Kernel, |row| row.calls)), "kernels"),
        (duration(sum(Domain::Kernel, |row| row.total_ns) as f64), kernel_time),
        (in_thousands(sum(Domain::Copy, |row| row.calls)), "copies"),
        (bytes(sum(Domain::Copy, |row| row.bytes.unwrap_or(0)) as f64), "copied"),
        (in_thousands(sum(Domain::HIP, |row| row.calls)), "HIP calls"),
    ]
}

fn in_thousands(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", in_thousands(count / 1000), count % 1000),
    }
}

fn first_gpus(summary: &Summary) -> Option<Table> {
    let mut table = gpu_table(summary.gpus.chunks(MAX_GPUS).next()?);
    if summary.gpus.len() > MAX_GPUS {
        table.title += &format!(": {MAX_GPUS} of {}", summary.gpus.len());
    }
    Some(table)
}

fn top_rows(summary: &Summary, domains: impl IntoIterator<Item = Domain>) -> Vec<Table> {
    let top = |domain| {
        let mut tables = summary.rows.chunk_by(DurationRow::shares_table_with);
        let rows = tables.find(|rows| rows[0].domain == domain)?;
        let mut table = duration_table(summary, &rows[..rows.len().min(TOP_ROWS)]);
        if rows.len() > TOP_ROWS {
            table.title += &format!(": the top {TOP_ROWS} of {}", rows.len());
        }
        Some(table)
    };
    domains.into_iter().filter_map(top).collect()
}

fn memory_section(capture: &Capture, window: Window) -> MemorySection {
    let mut measured = memory::measure(capture, window, Split::Whole, None);
    let more = measured.rows.drain(measured.rows.len().min(MAX_MEMORIES)..).count();
    let tables = crate::render::memory::tables(&measured);
    let mut remarks = measured.notes;
    remarks.truncate(MAX_MEMORIES);
    remarks.extend(
        (more > 0).then(|| format!("{more} more are listed by rocprof-rs stats --domain memory")),
    );
    MemorySection { tables, remarks }
}
