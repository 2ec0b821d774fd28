//! Reads the two sides of a comparison: captures, and baseline files from `stats --format json`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rocprof_rs::text::printable;
use serde::Deserialize;

use super::figures::summarize_for;
use super::rules::Rules;
use super::text_file::read_text;
use crate::analysis::capture::Capture;
use crate::analysis::stats::summary::{FORMAT, Selection, Summary, VERSION};
use crate::trace::KernelNames;
use crate::trace::{ApiName, Domain};
use crate::util::path::shown;

/// One summary for each path. Captures are summed up as the baseline files among them were.
pub fn load(
    paths: &[PathBuf],
    kernel_names: Option<KernelNames>,
    rules: &Rules,
) -> Result<Vec<Summary>> {
    let baseline = |path: &PathBuf| (!path.is_dir()).then(|| read_baseline(path)).transpose();
    let baselines = paths.iter().map(baseline).collect::<Result<Vec<_>>>()?;
    let first = baselines.iter().flatten().next().map(|first| &first.selection);
    let window = first.map(|first| first.window).unwrap_or_default();
    let kernel_names = kernel_names.or(first.map(|first| first.kernel_names)).unwrap_or_default();
    let short_range_names =
        first.is_none() || baselines.iter().flatten().any(|it| it.selection.short_range_names);

    let summary = |(path, baseline): (&PathBuf, Option<Summary>)| {
        let summary = match baseline {
            Some(baseline) => baseline,
            None => {
                let capture = Capture::open(path)?.with_progress();
                let all = Selection::of(capture.summed_domains());
                let selection = Selection { kernel_names, short_range_names, window, ..all };
                summarize_for(&capture, &selection, rules)
            }
        };
        ensure!(
            summary.selection.kernel_names == kernel_names && summary.selection.window == window,
            "{} was made with another --kernel-names, --from or --to than the rest",
            shown(path)
        );
        Ok(summary)
    };
    paths.iter().zip(baselines).map(summary).collect()
}

fn read_baseline(path: &Path) -> Result<Summary> {
    #[derive(Deserialize)]
    struct Heading {
        format: String,
        version: u64,
    }
    let text = read_text(path)?;
    let foreign =
        || format!("{} is not a baseline from `rocprof-rs stats --format json`", shown(path));
    let fault = |error: serde_json::Error| anyhow!(printable(error.to_string().as_bytes()));
    let Heading { format, version } =
        serde_json::from_str(&text).map_err(fault).with_context(foreign)?;
    ensure!(format == FORMAT, foreign());
    ensure!(
        version == VERSION,
        "{} has format version {version}; this rocprof-rs reads {VERSION}",
        shown(path)
    );
    let summary: Summary = serde_json::from_str(&text)
        .map_err(fault)
        .with_context(|| format!("the baseline {} is damaged", shown(path)))?;
    ensure!(
        summary.selection.by.is_none(),
        "{} was made with --by, and a baseline must not be grouped",
        shown(path)
    );
    ensure!(
        summary.selection.top.is_none(),
        "{} was made with --top, and a baseline must have all rows",
        shown(path)
    );

    // Any word can be the name of an API, so only the selection shows a misspelled domain.
    let known = Domain::all([ApiName::HIP, ApiName::HSA, ApiName::KFD]);
    let mut names = std::collections::BTreeSet::new();
    for row in &summary.rows {
        let fault = if row.calls == 0 {
            "has no calls"
        } else if !known.contains(&row.domain) && !summary.selection.domains.contains(&row.domain) {
            "has a domain that the baseline's selection lacks"
        } else if !names.insert((row.domain, &row.name)) {
            "is there twice"
        } else {
            continue;
        };
        bail!("{}: the row `{}` {fault}", shown(path), printable(row.name.as_bytes()));
    }
    Ok(summary)
}
