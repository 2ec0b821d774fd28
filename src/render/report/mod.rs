//! One HTML page that needs no network.

mod bars;
mod findings;
mod flame;
mod json;
mod page;
mod scripts;
mod timeline;

use std::fmt;
use std::io::{self, Write};

use askama::Template;
use askama::filters::Escaper;

use self::page::Page;
use self::timeline::Timeline;
use crate::analysis::advice::analyze;
use crate::analysis::capture::Capture;
use crate::analysis::check::check;
use crate::analysis::diff::compare::compare;
use crate::analysis::diff::figures::summarize_for;
use crate::analysis::diff::rules::Rules;
use crate::analysis::lines::Lines;
use crate::analysis::stats::summary::{Selection, Summary};
use crate::trace::KernelNames;
use crate::trace::stacks::UserCode;
use crate::util::format::markup;

/// With a comparison, unless `base` is empty.
pub fn write(
    capture: &Capture,
    base: &[Summary],
    rules: &Rules,
    kernel_names: Option<KernelNames>,
    user_code: &UserCode,
    out: &mut impl Write,
) -> io::Result<()> {
    let made_as = base.first().map(|base| &base.selection);
    let window = made_as.map(|base| base.window).unwrap_or_default();
    let kernel_names = kernel_names.or(made_as.map(|base| base.kernel_names)).unwrap_or_default();

    let checked = check(capture);
    let all = Selection::of(capture.summed_domains());
    let mut summary = summarize_for(capture, &Selection { kernel_names, window, ..all }, rules);
    if window != Default::default() {
        summary
            .condition
            .notes
            .push("the findings and tables cover only the baseline's --from and --to".to_owned());
    }
    let comparison =
        (!base.is_empty()).then(|| compare(base, std::slice::from_ref(&summary), rules));
    let advice = analyze(capture, window, &mut Lines::new(user_code.clone(), false));
    let timeline = Timeline::of(capture, &summary, user_code, findings::targets(&advice));
    Page::new(capture, &checked, &summary, &advice, &timeline, comparison.as_ref(), user_code)
        .write_into(out)
}

/// What every value in a template passes through. `askama.toml` names it.
#[derive(Clone, Copy)]
struct Markup;

impl Escaper for Markup {
    fn write_escaped_str<W: fmt::Write>(&self, mut out: W, text: &str) -> fmt::Result {
        out.write_str(&markup(text))
    }
}
