//! A comparison as tables, Markdown and JUnit XML.

use std::fmt;
use std::io::{self, Write};

use crate::analysis::capture::SIMULATED;
use crate::analysis::diff::compare::{Change, Comparison, Rise, Status};
use crate::analysis::diff::counts::Lack;
use crate::analysis::diff::rules::Metric;
use crate::analysis::diff::warning::Warning;
use crate::render::table::{Cell, Row, Table, write_lines};
use crate::util::format::{bytes, clipped, counted, duration, markdown_code, markup, number};
use crate::util::prose::series;

const NAME_WIDTH: usize = 160;
/// How many unchanged rows a table lists.
const MAX_SAME: usize = 10;
/// How many of the names behind a rise are listed.
const MAX_RISES: usize = 20;
/// With names of `NAME_WIDTH`, this keeps a comment under GitHub's 65,536 characters.
const MAX_MARKDOWN_ROWS: usize = 50;

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let differ = |what, [base, new]: &[Vec<String>; 2]| {
            format!("the {what} differ: [{}] before, [{}] now", base.join(", "), new.join(", "))
        };
        let skipped = |metric: &Metric| format!("`{}` is not compared", metric.name());
        out.write_str(&match self {
            Self::GpusDiffer(lists) => differ("GPUs", lists),
            Self::RuntimesDiffer(lists) => differ("runtimes", lists),
            Self::OfBase(remark) => format!("base: {remark}"),
            Self::OfNew(remark) => format!("new: {remark}"),
            Self::NoKernelsLeft => "a new capture has no kernels at all".to_owned(),
            Self::KernelsAlike(name) => format!(
                "several kernels are named `{}` and have new symbols in each build, so they may be paired wrongly or not at all",
                clipped(name, NAME_WIDTH)
            ),
            Self::UnusedPattern(pattern) => {
                format!("the pattern `{pattern}` matches no whole name; `*` stands for any text")
            }
            Self::UnusedThreshold(metric) => {
                format!("{}: it has a threshold, but is not among the gates", skipped(metric))
            }
            Self::Simulated => SIMULATED.to_owned(),
            Self::PartlySimulated => {
                "only some captures ran on the virtual GPU, so no times are compared".to_owned()
            }
            Self::DomainLeftOut(metric, domain) => format!(
                "{}: a baseline was made without --domain {}",
                skipped(metric),
                domain.name()
            ),
            Self::PartlyWithoutHipCalls(metric) => {
                format!("{}: only some captures have HIP calls", skipped(metric))
            }
            Self::BlockingWithoutMemory => "`blocking` may miss copies of pageable memory, since not every capture was recorded with --memory-allocation-trace".to_owned(),
            Self::RulesUnchecked(rules) => format!(
                "`findings` leaves out {}, which not every capture could check; `rocprof-rs analyze` says what a capture lacks",
                series(rules, "and")
            ),
            Self::Lacks { metric, in_base, lack } => format!(
                "`{}` cannot be compared: the {} {}",
                metric.name(),
                if *in_base { "base" } else { "new capture" },
                match lack {
                    Lack::OlderBaseline => "is a baseline file without that figure, as older versions wrote them. Make a new one with `rocprof-rs stats DIR --format json -o FILE`",
                    Lack::HipLeftOut => "is a baseline file without the domain hip. Make a new one with `rocprof-rs stats DIR --format json -o FILE`",
                    Lack::NoHipCalls => "has no HIP calls. Record it again with --hip-trace",
                    Lack::NoRules => "lacks what the rules need. `rocprof-rs analyze` names the options that record it",
                    Lack::NoAllocations => "has no record of allocations. Record it again with --memory-allocation-trace",
                }
            ),
        })
    }
}

/// JSON has a warning as its sentence.
impl serde::Serialize for Warning {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The changes that share a table.
pub struct Group<'a> {
    /// It says how many rows are left out.
    title: String,
    pub is_gated: bool,
    listed: Listed<'a>,
}

enum Listed<'a> {
    Changes(&'a [Change]),
    Rises(&'a [Rise]),
}

impl<'a> Group<'a> {
    fn of_changes(changes: &'a [Change], limit: usize) -> Self {
        let mut title = changes[0].metric.table().to_owned();
        let is_gated = changes.iter().any(|change| change.gated);
        if !is_gated {
            title += " (not gated)";
        }
        let changed = changes.iter().filter(|change| change.status != Status::Same).count();
        let listed = changes.len().min(changed + MAX_SAME).min(limit);
        if listed < changes.len() {
            title += &format!(": {listed} of {}, {changed} changed", changes.len());
        }
        Self { title, is_gated, listed: Listed::Changes(&changes[..listed]) }
    }

    fn of_rises(total: &'a Change) -> Option<Self> {
        let listed = total.rises.chunks(MAX_RISES).next()?;
        let mut title = match total.metric {
            Metric::Launches => "Kernels with more launches",
            Metric::Allocations => "Memories with more allocations",
            _ => "Functions with more blocking calls",
        }
        .to_owned();
        if listed.len() < total.rises.len() {
            title += &format!(": {} of {}", listed.len(), total.rises.len());
        }
        Some(Self { title, is_gated: total.gated, listed: Listed::Rises(listed) })
    }

    pub fn table(&self) -> Table {
        let row = |status: Option<Status>, figures: &[String], name| Row {
            figures: (status.map(Cell::Status).into_iter())
                .chain(figures.iter().cloned().map(Cell::Text))
                .collect(),
            name: clipped(name, NAME_WIDTH).into_owned(),
        };
        let (columns, rows) = match self.listed {
            Listed::Changes(changes) => (
                vec!["Status", "Base", "New", "Change", "Allowed"],
                changes.iter().map(|it| row(Some(it.status), &it.figures(), &it.name)).collect(),
            ),
            Listed::Rises(rises) => (
                vec!["Base", "New", "Rise"],
                rises.iter().map(|rise| row(None, &rise.figures(), &rise.name)).collect(),
            ),
        };
        Table { title: self.title.clone(), columns, name_column: "Name", rows }
    }
}

impl Metric {
    /// The title of the table that has its rows.
    fn table(self) -> &'static str {
        match self {
            Self::Memory => "Memories, peak",
            Self::Findings => "Findings, share of the time at stake",
            Self::Calls => "Host calls, count",
            Self::Kernel => "Kernels, average time",
            Self::Call => "Host calls, average time",
            _ => "Totals",
        }
    }
}

impl Rise {
    /// The base, the new value and the difference.
    fn figures(&self) -> [String; 3] {
        [number(self.base), number(self.new), format!("+{}", number(self.new - self.base))]
    }
}

impl Change {
    /// The base, the new value, the change and the allowed change.
    fn figures(&self) -> [String; 4] {
        let show = match self.metric {
            Metric::Bytes | Metric::Memory => bytes,
            Metric::Findings => stake,
            metric if metric.is_time() => duration,
            _ => number,
        };
        let value = |value: Option<f64>| value.map_or("-".to_owned(), show);
        let change = match self.change_percent {
            Some(percent) if percent.abs() < 0.05 && self.status == Status::Same => {
                "0.0%".to_owned()
            }
            // One more byte in a gigabyte fails a threshold of 0, and must not look like no change.
            Some(percent) if percent.abs() < 0.05 => format!("{percent:+.0e}%"),
            Some(percent) => format!("{percent:+.1}%"),
            None => "-".to_owned(),
        };
        let allowed = match self.status {
            Status::New | Status::Vanished => "-".to_owned(),
            _ if self.metric.is_on_request() && !self.gated => "any (timing)".to_owned(),
            _ if self.metric == Metric::Findings && self.base.is_some() => "any (known)".to_owned(),
            _ if self.noise_percent > self.threshold_percent => {
                format!("{:.1}% (noise)", self.noise_percent)
            }
            _ => format!("{}%", self.threshold_percent),
        };
        [value(self.base), value(self.new), change, allowed]
    }
}

fn stake(percent: f64) -> String {
    if percent == 0.0 { "slight".to_owned() } else { format!("{percent}%") }
}

impl Comparison {
    pub fn verdict(&self) -> String {
        let found = match self.regressions as u64 {
            0 => "No regression".to_owned(),
            count => counted(count, "regression"),
        };
        match self.unmet().count() as u64 {
            0 => found,
            count => format!("{found}, but {} not compared", counted(count, "gate")),
        }
    }

    pub fn warning_sentences(&self) -> Vec<String> {
        self.warnings.iter().map(Warning::to_string).collect()
    }

    /// Each lists at most `limit` changes.
    pub fn groups(&self, limit: usize) -> impl Iterator<Item = Group<'_>> {
        let tables = self.changes.chunk_by(|a, b| a.metric.table() == b.metric.table());
        tables.flat_map(move |changes| {
            let rises = changes.iter().filter_map(Group::of_rises);
            [Group::of_changes(changes, limit)].into_iter().chain(rises)
        })
    }
}

pub fn write_tables(comparison: &Comparison, out: &mut impl Write) -> io::Result<()> {
    comparison.groups(usize::MAX).try_for_each(|group| group.table().write(out))?;
    write_lines(out, &comparison.warning_sentences())?;
    writeln!(out, "{}.", comparison.verdict())
}

pub fn write_markdown(comparison: &Comparison, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "### rocprof-rs: {}\n", comparison.verdict().to_lowercase())?;
    for warning in comparison.warning_sentences().iter().take(MAX_MARKDOWN_ROWS) {
        writeln!(out, "- {}", markdown_code(&clipped(warning, 2 * NAME_WIDTH)))?;
    }
    for group in comparison.groups(MAX_MARKDOWN_ROWS) {
        writeln!(out, "\n**{}**\n", group.title)?;
        let code = |name| markdown_code(&clipped(name, NAME_WIDTH));
        match group.listed {
            Listed::Changes(changes) => {
                writeln!(out, "| Name | Base | New | Change | Allowed | Status |")?;
                writeln!(out, "|---|--:|--:|--:|--:|---|")?;
                for change in changes {
                    let bold = if change.status == Status::Regression { "**" } else { "" };
                    let (figures, status) = (change.figures().join(" | "), change.status.name());
                    writeln!(out, "| {} | {figures} | {bold}{status}{bold} |", code(&change.name))?;
                }
            }
            Listed::Rises(rises) => {
                writeln!(out, "| Name | Base | New | Rise |\n|---|--:|--:|--:|")?;
                for rise in rises {
                    writeln!(out, "| {} | {} |", code(&rise.name), rise.figures().join(" | "))?;
                }
            }
        }
    }
    Ok(())
}

/// One test case for each gated row.
pub fn write_junit(comparison: &Comparison, out: &mut impl Write) -> io::Result<()> {
    let gated: Vec<_> = comparison.changes.iter().filter(|change| change.gated).collect();
    let counts = format!(
        r#"name="rocprof-rs diff" tests="{}" failures="{}""#,
        gated.len(),
        comparison.regressions
    );
    writeln!(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite {counts}>"
    )?;
    for change in gated {
        let (status, [base, new, rise, allowed]) = (Cell::Status(change.status), change.figures());
        let detail =
            format!("{status}: {base} before, {new} now, change {rise}, allowed {allowed}");
        write!(
            out,
            r#"    <testcase classname="{}" name="{}">"#,
            change.metric.name(),
            markup(&change.name)
        )?;
        let rises = Vec::from_iter(change.rises.iter().take(MAX_RISES).map(|rise| {
            let [base, new, _] = rise.figures();
            format!("{}: {base} before, {new} now", markup(&rise.name))
        }));
        match change.status {
            Status::Regression if !rises.is_empty() => {
                let rises = rises.join("\n");
                writeln!(out, r#"<failure message="{detail}">{rises}</failure></testcase>"#)?
            }
            Status::Regression => writeln!(out, r#"<failure message="{detail}"/></testcase>"#)?,
            _ => writeln!(out, "<system-out>{detail}</system-out></testcase>")?,
        }
    }
    let warnings: Vec<_> =
        comparison.warning_sentences().iter().map(|warning| markup(warning)).collect();
    writeln!(
        out,
        "    <system-err>{}</system-err>\n  </testsuite>\n</testsuites>",
        warnings.join("\n")
    )
}
