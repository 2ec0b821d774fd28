//! The flame graph, cut to a size that a page can hold, and the table of the costliest lines.

use std::cmp::Reverse;

use rocprof_rs::text::printable;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::json::script_json;
use crate::analysis::capture::Capture;
use crate::analysis::flame::{Cost, Flame, Label, ROOT};
use crate::render::table::{Cell, Row, Table};
use crate::util::format::{clipped, counted, duration, percentage};

const MAX_BYTES: usize = 400_000;
/// So deep a stack is damaged, and would overflow that of the page's script.
const MAX_DEPTH: usize = 1000;
const NAME_WIDTH: usize = 200;
const TOP_LINES: usize = 15;

pub struct FlameGraph {
    pub script_json: String,
    pub left_out: Option<String>,
    pub lines: Table,
    pub remarks: Vec<String>,
}

impl FlameGraph {
    /// `None` if the GPU did no work.
    pub fn of(flame: &Flame, capture: &Capture) -> Option<Self> {
        let totals = flame.totals();
        // A node then follows its parent, so the start of this list is a tree.
        let mut order = Vec::from_iter((0..totals.len()).filter(|&index| totals[index] > 0));
        order.sort_by_key(|&index| Reverse(totals[index]));

        let (mut labels, mut nodes, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut label_places = FxHashMap::default();
        let mut places_and_depths = FxHashMap::from_iter([(ROOT, (0, 0))]);
        for &index in &order {
            let node = &flame.nodes[index];
            let Some(&(parent, depth @ ..MAX_DEPTH)) = places_and_depths.get(&node.parent) else {
                continue;
            };
            let label = *label_places.entry(node.label).or_insert_with(|| {
                let label = label_json(&flame.labels[node.label]);
                bytes += script_json(&label).len() + 1;
                labels.push(label);
                labels.len() - 1
            });
            places_and_depths.insert(index, (nodes.len(), depth + 1));
            let node = json!([parent, label, totals[index]]);
            bytes += script_json(&node).len() + 1;
            nodes.push(node);
            if bytes > MAX_BYTES {
                break;
            }
        }
        let left_out = (order.len() - nodes.len()) as u64;
        (totals[ROOT] > 0).then(|| Self {
            script_json: script_json(&json!({ "labels": labels, "nodes": nodes })),
            left_out: (left_out > 0).then(|| counted(left_out, "narrower block")),
            lines: line_table(flame, totals[ROOT]),
            // Only reading the stacks shows whose lines are missing.
            remarks: [flame.line_names.notes(), capture.condition().notes].concat(),
        })
    }
}

fn label_json(label: &Label) -> Value {
    let kind = match label {
        Label::Frame { is_users: true, .. } => "user",
        Label::Frame { .. } => "library",
        Label::Work(_) => "work",
        _ => "other",
    };
    let shown = |words| clipped(&printable(words), NAME_WIDTH).into_owned();
    let (name, place) = label.words();
    json!({ "kind": kind, "name": shown(name), "place": shown(place) })
}

fn line_table(flame: &Flame, total_ns: u64) -> Table {
    let mut lines = Vec::from_iter(&flame.lines);
    lines.sort_by_key(|&(line, cost)| (Reverse(cost.total_ns), line));
    let mut title = "Lines, by the GPU time of what they launched".to_owned();
    if lines.len() > TOP_LINES {
        title += &format!(": the top {TOP_LINES} of {}", lines.len());
    }
    let row = |(line, cost): (&String, &Cost)| {
        let figures = vec![
            Cell::Text(cost.operations.to_string()),
            Cell::Text(duration(cost.total_ns as f64)),
            Cell::Percentage(percentage(cost.total_ns, total_ns)),
            Cell::Text(duration(cost.total_ns as f64 / cost.operations as f64)),
        ];
        Row { figures, name: clipped(line, NAME_WIDTH).into_owned() }
    };
    Table {
        title,
        columns: vec!["Kernels and copies", "Total", "Share", "Average"],
        name_column: "Line",
        rows: lines.into_iter().take(TOP_LINES).map(row).collect(),
    }
}
