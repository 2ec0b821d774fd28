//! Sums up GPU work by name. Every recording ends with this, so it skips the pairing and merging of
//! a full walk, which takes several times as long.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::role::Role;
use super::{Class, Trace};

#[derive(Clone, Copy, Default)]
pub struct Total {
    pub launches: u64,
    pub time: u64,
}

#[derive(Default)]
pub struct GpuTotals {
    pub kernels: BTreeMap<Vec<u8>, Total>,
    pub copies: u64,
}

impl GpuTotals {
    pub fn of(trace: &Trace) -> Self {
        let mut copies = 0;
        let mut rows: Vec<(Vec<u8>, Total)> = Vec::new();
        let (mut by_label, mut by_name) =
            (FxHashMap::default(), FxHashMap::<Vec<u8>, usize>::default());
        for file in trace.files_of(&[Class::Operations]) {
            // The row and the start of each open kernel, by `op`.
            let mut open = [None::<(usize, u64)>; 256];
            trace.events_of(&[file], |event| match &event.class.role {
                Role::OperationBegin(slots) if slots.bytes.exists() => copies += 1,
                Role::OperationBegin(slots) => {
                    let written = || event.fields.at(slots.name_index).and_then(|name| name.text());
                    let mut add = |name: &[u8]| {
                        rows.push((name.to_vec(), Total::default()));
                        rows.len() - 1
                    };
                    let row = if slots.label.exists() {
                        let label = event.fields.read(slots.label);
                        let exact = || trace.names().operations.get(&label).map(Vec::as_slice);
                        *by_label.entry(label).or_insert_with(|| {
                            add(exact().or_else(written).unwrap_or(b"(unnamed)"))
                        })
                    } else {
                        let name = written().unwrap_or_default();
                        by_name
                            .get(name)
                            .copied()
                            .unwrap_or_else(|| *by_name.entry(name.to_vec()).or_insert(add(name)))
                    };
                    rows[row].1.launches += 1;
                    open[event.fields.read(slots.op) as u8 as usize] = Some((row, event.time));
                }
                Role::OperationEnd { op, .. } => {
                    if let Some((row, start)) = open[event.fields.read(*op) as u8 as usize].take() {
                        rows[row].1.time += event.time.saturating_sub(start);
                    }
                }
                _ => {}
            });
        }
        // Kernels of different code objects can have the same name.
        let mut kernels = BTreeMap::<_, Total>::new();
        for (name, row) in rows {
            let total = kernels.entry(name).or_default();
            *total = Total { launches: total.launches + row.launches, time: total.time + row.time };
        }
        Self { kernels, copies }
    }
}
