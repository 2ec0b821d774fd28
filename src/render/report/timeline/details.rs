//! What a click on a block shows, besides its times.
//!
//! Equal details are stored once, so whatever differs in each round of a loop is left out.

use crate::analysis::unfinished::Stuck;
use crate::render::origin::{Fact, Origins};
use crate::trace::rows::{CopyRow, KernelRow, Row};
use crate::util::format::{bytes, text};

/// Labels and values.
pub type Details = Vec<(&'static str, String)>;

/// `scripts/model.js` finds the launch of GPU work by this detail.
const THREAD: &str = "Thread";
/// `scripts/details.js` gives no end for a block that has this one.
const STATE: &str = "State";
const ORIGINS: [(&str, &str); 7] = [
    ("stream", "Stream"),
    ("graph", "Graph"),
    ("node", "Node"),
    ("operator", "Operator"),
    ("backward_of", "Backward of"),
    ("line", "Line"),
    ("collective", "Collective"),
];

pub fn of(row: &Row, origins: &mut Origins) -> Details {
    let mut details = match row {
        Row::Kernel(kernel) => of_kernel(kernel),
        Row::Copy(copy) => of_copy(copy),
        _ => Vec::new(),
    };
    if let Some(run) = row.run() {
        details.extend([("Queue", run.queue.to_string()), (THREAD, run.tid.to_string())]);
        details.extend(run.range.as_ref().map(|range| ("Range", text(range.name()).into_owned())));
    }
    for (key, fact) in origins.of(row).known_facts() {
        let value = match fact {
            Fact::Number(number) => number.to_string(),
            Fact::Text(text) => text.into_owned(),
        };
        details.extend(ORIGINS.iter().find(|it| it.0 == key).map(|it| (it.1, value)));
    }
    details.extend(row.times().1.is_none().then(|| (STATE, "never ended".to_owned())));
    details
}

pub fn of_stuck(work: &Stuck) -> Details {
    vec![("Queue", work.queue.to_string()), (THREAD, work.tid.to_string())]
}

fn of_kernel(kernel: &KernelRow) -> Details {
    let sides = |[x, y, z]: [u64; 3]| format!("{x} × {y} × {z}");
    let mut details = vec![
        ("Grid", sides(kernel.grid) + " work-items"),
        ("Workgroup", sides(kernel.workgroup.map(u64::from))),
    ];
    details.extend(kernel.code().map(|code| {
        ("Registers", format!("{} VGPR, {} AGPR, {} SGPR", code.vgpr, code.agpr, code.sgpr))
    }));
    details.extend([("LDS", bytes(kernel.lds.into())), ("Scratch", bytes(kernel.scratch.into()))]);
    details
}

fn of_copy(copy: &CopyRow) -> Details {
    let size = (copy.bytes > 0).then(|| ("Size", bytes(copy.bytes as f64)));
    let ends = [("From", copy.source), ("To", copy.destination)].into_iter();
    let ends = ends.filter_map(|(label, gpu)| Some((label, format!("host GPU {}", gpu?))));
    size.into_iter().chain(ends).collect()
}
