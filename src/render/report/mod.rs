//! One HTML page that needs no network.

mod charts;
mod page;
mod series;
mod timeline;

use std::io::{self, Write};

use self::page::Page;
use self::timeline::Timeline;
use crate::analysis::capture::Capture;
use crate::analysis::check::check;
use crate::analysis::diff::compare::compare;
use crate::analysis::diff::rules::Rules;
use crate::analysis::kernel_names::KernelNames;
use crate::analysis::stats::summarize;
use crate::analysis::stats::summary::{Selection, Summary};

/// With a comparison, unless `base` is empty.
pub fn write(
    capture: &Capture,
    base: &[Summary],
    rules: &Rules,
    kernel_names: Option<KernelNames>,
    out: &mut impl Write,
) -> io::Result<()> {
    let made_as = base.first().map(|base| base.selection.clone()).unwrap_or_default();
    let kernel_names = kernel_names.unwrap_or(made_as.kernel_names);

    let checked = check(capture);
    let mut summary = summarize(
        capture,
        &Selection { kernel_names, window: made_as.window, ..Selection::default() },
    );
    if made_as.window != Selection::default().window {
        summary
            .condition
            .notes
            .push("the tables cover only the baseline's --from and --to".to_owned());
    }
    let comparison =
        (!base.is_empty()).then(|| compare(base, std::slice::from_ref(&summary), rules));
    let timeline = Timeline::of(capture, kernel_names);
    let page = Page {
        capture,
        checked: &checked,
        summary: &summary,
        timeline: &timeline,
        comparison: comparison.as_ref(),
    };
    page.write(out)
}
