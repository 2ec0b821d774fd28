//! A comparison as tables, Markdown and JUnit XML.

use std::fmt;
use std::io::{self, Write};

use crate::analysis::capture::SIMULATED;
use crate::analysis::diff::compare::{Change, Comparison, Status};
use crate::analysis::diff::rules::Metric;
use crate::analysis::diff::warning::Warning;
use crate::render::table::{Cell, Row, Table, write_lines};
use crate::util::format::{bytes, clipped, counted, duration, markdown_code, markup, number};

const NAME_WIDTH: usize = 160;
/// How many unchanged rows a table lists.
const MAX_SAME: usize = 10;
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
    listed: &'a [Change],
}

impl Group<'_> {
    pub fn table(&self) -> Table {
        let row = |change: &Change| {
            let figures = change.figures().map(Cell::Text);
            Row {
                figures: [Cell::Status(change.status)].into_iter().chain(figures).collect(),
                name: clipped(&change.name, NAME_WIDTH).into_owned(),
            }
        };
        Table {
            title: self.title.clone(),
            columns: vec!["Status", "Base", "New", "Change", "Allowed"],
            name_column: "Name",
            rows: self.listed.iter().map(row).collect(),
        }
    }
}

impl Change {
    /// The base, the new value, the change and the allowed change.
    fn figures(&self) -> [String; 4] {
        let show = match self.metric {
            Metric::Bytes => bytes,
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
            _ if self.noise_percent > self.threshold_percent => {
                format!("{:.1}% (noise)", self.noise_percent)
            }
            _ => format!("{}%", self.threshold_percent),
        };
        [value(self.base), value(self.new), change, allowed]
    }
}

impl Comparison {
    pub fn verdict(&self) -> String {
        if self.regressions == 0 {
            "No regression".to_owned()
        } else {
            counted(self.regressions as u64, "regression")
        }
    }

    pub fn warning_sentences(&self) -> Vec<String> {
        self.warnings.iter().map(Warning::to_string).collect()
    }

    /// Each lists at most `limit` changes.
    pub fn groups(&self, limit: usize) -> impl Iterator<Item = Group<'_>> {
        let family = |change: &Change| change.metric.max(Metric::Bytes);
        self.changes.chunk_by(move |a, b| family(a) == family(b)).map(move |changes| {
            let mut title = match changes[0].metric {
                Metric::Kernel => "Kernels, average time",
                Metric::Call => "Host calls, average time",
                _ => "Totals",
            }
            .to_owned();
            let is_gated = changes.iter().any(|change| change.gated);
            if !is_gated {
                title += " (not gated)";
            }
            let changed = changes.iter().filter(|change| change.status != Status::Same).count();
            let listed = changes.len().min(changed + MAX_SAME).min(limit);
            if listed < changes.len() {
                title += &format!(": {listed} of {}, {changed} changed", changes.len());
            }
            Group { title, is_gated, listed: &changes[..listed] }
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
        writeln!(
            out,
            "\n**{}**\n\n| Name | Base | New | Change | Allowed | Status |\n|---|--:|--:|--:|--:|---|",
            group.title
        )?;
        for change in group.listed {
            let name = markdown_code(&clipped(&change.name, NAME_WIDTH));
            let bold = if change.status == Status::Regression { "**" } else { "" };
            let (figures, status) = (change.figures().join(" | "), change.status.name());
            writeln!(out, "| {name} | {figures} | {bold}{status}{bold} |")?;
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
        match change.status {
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
