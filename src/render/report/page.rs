//! Puts the report's page together.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::charts;
use super::timeline::{Timeline, script_json};
use crate::analysis::capture::Capture;
use crate::analysis::check::{Checked, Verdict};
use crate::analysis::diff::compare::Comparison;
use crate::analysis::stats::summary::{DurationRow, Summary};
use crate::render::stats::{duration_table, gpu_table};
use crate::render::table::Table;
use crate::trace::Domain;
use crate::util::format::{bytes, clipped, counted, duration, markup, text};

const TOP_ROWS: usize = 15;
const COMPARED_ROWS: usize = 40;
const MAX_REMARKS: usize = 40;
const MAX_COUNTERS: usize = 24;
const MAX_BARS: usize = 8;

pub struct Page<'a> {
    pub capture: &'a Capture,
    pub checked: &'a Checked<'a>,
    pub summary: &'a Summary,
    pub timeline: &'a Timeline,
    pub comparison: Option<&'a Comparison>,
}

fn shown(text: &str) -> String {
    markup(&clipped(text, 300))
}

fn in_thousands(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", in_thousands(count / 1000), count % 1000),
    }
}

/// The name, which is last on a terminal, goes first.
fn table(table: &Table) -> String {
    let last = table.header.len() - 1;
    let row = |cells: &Vec<String>| {
        let cell = |(column, cell): (&&str, &String)| match *column {
            "Share" => format!("<td class=share style='--share:{0}'>{0}</td>", markup(cell)),
            "Status" => format!(
                "<td><span class='status {0}'>{0}</span></td>",
                markup(&cell.to_lowercase())
            ),
            _ => format!("<td>{}</td>", markup(cell)),
        };
        let figures: String = table.header[..last].iter().zip(cells).map(cell).collect();
        format!("<tr><th title='{0}'><code>{0}</code></th>{figures}</tr>", shown(&cells[last]))
    };
    let header: String =
        table.header[..last].iter().map(|column| format!("<td>{column}</td>")).collect();
    let (title, rows) = (markup(&table.title), table.rows.iter().map(row).collect::<String>());
    format!(
        "<h3>{title}</h3><div class=scroll><table><thead><tr><th>{}</th>{header}</tr></thead>{rows}</table></div>",
        table.header[last]
    )
}

impl Page<'_> {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let first = self.checked.processes.first();
        let command = first.map_or("trace".into(), |check| text(&check.process.command));
        let title = markup(&clipped(&command, 120));
        writeln!(out, "<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>")?;
        writeln!(out, "<meta name=viewport content='width=device-width, initial-scale=1'>")?;
        let policy = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
        writeln!(out, "<meta http-equiv=Content-Security-Policy content=\"{policy}\">")?;
        writeln!(
            out,
            "<title>rocprof-rs: {title}</title><style>{}</style></head><body>",
            include_str!("page.css")
        )?;
        writeln!(
            out,
            "<header><p>rocprof-rs report</p><h1>{title}</h1><p>{}</p></header>",
            shown(&self.setting())
        )?;
        writeln!(out, "{}{}", self.verdict(), self.figures())?;
        let apis = self.summary.api_titles.keys().copied().map(Domain::Api);
        let on_host: Vec<_> = [Domain::Roctx].into_iter().chain(apis).collect();
        let sections = [
            ("Comparison with the baseline", self.compared()),
            ("Timeline", self.lanes()),
            ("GPU activity", self.activity()),
            ("GPU work", self.top(&[Domain::Kernel, Domain::Copy])),
            ("Counters", self.counters()),
            ("Host", self.top(&on_host)),
        ];
        for (heading, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
            writeln!(out, "<section><h2>{heading}</h2>{body}</section>")?;
        }
        writeln!(
            out,
            "<footer>rocprof-rs {}. A ~ marks a quantile that is right to within 0.4%.</footer>",
            env!("CARGO_PKG_VERSION")
        )?;
        writeln!(out, "</body></html>")
    }

    fn setting(&self) -> String {
        let mut hosts: Vec<_> =
            self.capture.traces.iter().map(|trace| text(trace.hostname())).collect();
        hosts.sort();
        hosts.dedup();
        let processes = self.checked.processes.len();
        let mut parts = vec![if processes == 1 {
            "1 process".to_owned()
        } else {
            format!("{processes} processes")
        }];
        parts.push(if let [host] = hosts.as_slice() {
            host.to_string()
        } else {
            counted(hosts.len() as u64, "host")
        });
        parts.extend(self.summary.gpu_models.iter().chain(&self.summary.runtimes).cloned());
        parts.retain(|part| !part.is_empty());
        parts.join(" · ")
    }

    fn verdict(&self) -> String {
        let whole = self.checked.verdict == Verdict::Whole;
        let mut headline = format!("{}.", self.checked.verdict.sentence());
        let mut remarks = self.checked.condition.sentences();
        remarks.extend(self.summary.condition.notes.iter().cloned());
        if let Some(comparison) = self.comparison {
            let caveat = if whole { "" } else { ", in what was recorded" };
            headline = format!("{} against the baseline{caveat}. {headline}", comparison.verdict());
            let fresh =
                |warning: &&String| !warning.starts_with("new: ") && !remarks.contains(warning);
            remarks.extend(comparison.warnings.iter().filter(fresh).cloned().collect::<Vec<_>>());
        }
        let class = if whole && self.comparison.is_none_or(|comparison| comparison.regressions == 0)
        {
            "good"
        } else {
            "bad"
        };
        let remarks: String = remarks
            .iter()
            .take(MAX_REMARKS)
            .map(|remark| format!("<li>{}</li>", shown(remark)))
            .collect();
        format!(
            "<div class='verdict {class}'><strong id=verdict>{headline}</strong><ul>{remarks}</ul></div>"
        )
    }

    fn figures(&self) -> String {
        let sum = |domain, value: fn(&DurationRow) -> u64| {
            self.summary.rows_of(domain).map(value).fold(0, u64::saturating_add)
        };
        let simulated = if self.summary.condition.simulated { ", simulated" } else { "" };
        let figures = [
            (duration(self.timeline.end as f64), "traced".to_owned()),
            (in_thousands(sum(Domain::Kernel, |row| row.calls)), "kernels".to_owned()),
            (
                duration(sum(Domain::Kernel, |row| row.total_ns) as f64),
                format!("kernel time{simulated}"),
            ),
            (in_thousands(sum(Domain::Copy, |row| row.calls)), "copies".to_owned()),
            (bytes(sum(Domain::Copy, |row| row.bytes.unwrap_or(0)) as f64), "copied".to_owned()),
            (in_thousands(sum(Domain::HIP, |row| row.calls)), "HIP calls".to_owned()),
        ];
        let cards: String = figures
            .iter()
            .map(|(value, label)| format!("<div><b>{value}</b>{label}</div>"))
            .collect();
        format!("<div class=figures>{cards}</div>")
    }

    fn compared(&self) -> String {
        let Some(comparison) = self.comparison else { return String::new() };
        let folded = |each: &Table| match each.title.contains("not gated") {
            true => format!(
                "<details><summary>{}</summary>{}</details>",
                markup(&each.title),
                table(each)
            ),
            false => table(each),
        };
        comparison.tables(COMPARED_ROWS).iter().map(folded).collect()
    }

    fn top(&self, domains: &[Domain]) -> String {
        let top = |&domain: &Domain| {
            let rows = self
                .summary
                .rows
                .chunk_by(DurationRow::shares_table_with)
                .find(|rows| rows[0].domain == domain)?;
            let mut top = duration_table(self.summary, &rows[..rows.len().min(TOP_ROWS)]);
            if rows.len() > TOP_ROWS {
                top.title += &format!(": the top {TOP_ROWS} of {}", rows.len());
            }
            Some(table(&top))
        };
        domains.iter().filter_map(top).collect()
    }

    fn activity(&self) -> String {
        let (gpus, end) = (&self.summary.gpus, self.timeline.end);
        if gpus.is_empty() {
            return String::new();
        }
        let charts = self.timeline.activity.iter().map(|(&(trace, gpu), series)| {
            let title = format!("{} busy", self.capture.gpu_name(&self.capture.traces[trace], gpu));
            charts::over_time(&title, &series.coverage(end), end, 100.0, "%")
        });
        let charts: Vec<_> = charts.collect();
        let mut listed = gpu_table(&gpus[..gpus.len().min(charts.len().max(TOP_ROWS))]);
        if listed.rows.len() < gpus.len() {
            listed.title += &format!(": {} of {}", listed.rows.len(), gpus.len());
        }
        charts.concat() + &table(&listed)
    }

    fn counters(&self) -> String {
        let sampled =
            self.timeline.samples.iter().filter_map(|(&(trace, gpu, counter), series)| {
                let trace = &self.capture.traces[trace];
                let title = format!(
                    "{}, {}",
                    text(trace.names().sample_counters.get(counter)?),
                    self.capture.gpu_name(trace, gpu)
                );
                Some(charts::over_time(&title, &series.means(), self.timeline.end, 0.0, ""))
            });
        let mut by_counter = BTreeMap::<&str, Vec<(&str, f64)>>::new();
        for row in self.summary.counters.iter().filter(|row| !row.sampled) {
            by_counter.entry(&row.counter).or_default().push((&row.name, row.average));
        }
        let by_kernel = by_counter.into_iter().take(MAX_COUNTERS).map(|(counter, mut kernels)| {
            kernels.sort_by(|a, b| b.1.total_cmp(&a.1));
            kernels.truncate(MAX_BARS);
            charts::bars(&format!("{counter}, average of a launch"), &kernels)
        });
        let figures: String = sampled.chain(by_kernel).collect();
        if figures.is_empty() { figures } else { format!("<div class=pair>{figures}</div>") }
    }

    fn lanes(&self) -> String {
        if self.timeline.is_empty() {
            return String::new();
        }
        let mut hint =
            "Drag to move. Ctrl and the wheel, a double click, or + and - zoom.".to_owned();
        if self.timeline.resolution > 0 {
            let resolution = duration(self.timeline.resolution as f64);
            hint += &format!(
                " Spans within {resolution} are joined; <code>rocprof-rs export</code> has each one."
            );
        }
        if self.timeline.left_out > 0 {
            hint += &format!(
                " {} of further threads, queues and depths are not drawn.",
                counted(self.timeline.left_out, "span")
            );
        }
        format!(
            "<div class=controls><button id=zoom-in aria-label='Zoom in'>+</button>\
             <button id=zoom-out aria-label='Zoom out'>&minus;</button><button id=zoom-all>All</button>\
             <output id=view></output><span>{hint}</span></div><noscript>The timeline needs JavaScript.</noscript>\
             <canvas id=axis></canvas><div id=lanes><canvas id=timeline tabindex=0></canvas></div><div id=tip hidden></div>\
             <script type=application/json id=data>{}</script><script>{}</script>",
            script_json(&self.timeline.to_json(self.capture)),
            include_str!("timeline.js"),
        )
    }
}
