//! The result of `analyze` for a terminal.

use std::io::{self, Write};

use super::{all_clear, place, processes, stake, time, time_table, unchecked};
use crate::analysis::advice::Advice;
use crate::render::table::write_lines;

pub fn write(advice: &Advice, out: &mut impl Write) -> io::Result<()> {
    if !advice.gpus.is_empty() {
        time_table(advice)
            .extremes(advice.gpus.iter().map(|gpu| gpu.idle_ns), "idled")
            .write(out)?;
    }
    let mut lines = Vec::new();
    for (number, finding) in (1..).zip(&advice.findings) {
        lines.push(format!("{number}. {}: {}", finding.rule, stake(advice, finding)));
        let mut add = |label: &str, text: &str| lines.push(format!("   {label:<8} {text}"));
        add("Seen", &finding.seen);
        for (index, each) in finding.places.iter().enumerate() {
            add(if index == 0 { "Where" } else { "" }, &place(each, str::to_owned));
        }
        add("In", &processes(finding));
        finding.places.first().into_iter().for_each(|first| add("Look at", &time(first)));
        add("Change", &finding.advice);
        lines.push(String::new());
    }
    lines.extend(advice.findings.is_empty().then(|| all_clear(advice).to_owned()));
    lines.extend(unchecked(advice));
    lines.extend(advice.condition.brief_sentences().iter().map(|note| format!("note: {note}")));
    write_lines(out, &lines)
}
