//! Pairs ROCTx ranges, and knows which one a thread is in.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Event;

/// A program can open ranges and never close them. Past this many, the oldest is given up.
const MAX_OPEN: usize = 16384;

#[derive(Clone)]
pub struct Range {
    pub message: Rc<[u8]>,
    pub pid: u32,
    /// The thread that opened it.
    pub tid: u32,
    /// Made by push and pop, and not by start and stop.
    pub nested: bool,
    /// How many ranges of the same kind were open before it.
    pub depth: usize,
    pub start: u64,
    /// `None` if it was never closed.
    pub end: Option<u64>,
    pub id: u64,
}

/// The open ranges of one process.
#[derive(Default)]
pub struct OpenRanges {
    pushed: FxHashMap<u32, VecDeque<Range>>,
    started: BTreeMap<u64, Range>,
}

impl OpenRanges {
    /// Returns a range that had to be given up.
    pub fn begin(&mut self, event: &Event) -> Option<Range> {
        let mut range = Range {
            message: event.fields.text("message").into(),
            pid: event.packet.pid,
            tid: event.packet.tid,
            nested: event.fields.get("nested").and_then(|flag| flag.integer()) != Some(0),
            depth: self.started.len(),
            start: event.time,
            end: None,
            id: event.fields.unsigned("range_id"),
        };
        if range.nested {
            let stack = self.pushed.entry(range.tid).or_default();
            range.depth = stack.len();
            stack.push_back(range);
            if stack.len() > MAX_OPEN { stack.pop_front() } else { None }
        } else if let Some(replaced) = self.started.insert(range.id, range) {
            Some(replaced)
        } else if self.started.len() > MAX_OPEN {
            self.started.pop_first().map(|(_, range)| range)
        } else {
            None
        }
    }

    pub fn end(&mut self, event: &Event) -> Option<Range> {
        let id = event.fields.unsigned("range_id");
        let popped = self
            .pushed
            .get_mut(&event.packet.tid)
            .and_then(|stack| stack.pop_back_if(|top| top.id == id));
        let range = popped.or_else(|| self.started.remove(&id)).or_else(|| {
            let stack = self.pushed.get_mut(&event.packet.tid)?;
            stack.remove(stack.iter().rposition(|range| range.id == id)?)
        })?;
        Some(Range { end: Some(event.time), ..range })
    }

    /// The thread's innermost pushed range, or else the latest range that the process has started.
    pub fn current(&self, tid: u32) -> Option<Rc<[u8]>> {
        let pushed = self.pushed.get(&tid).and_then(VecDeque::back);
        pushed.or_else(|| self.started.values().next_back()).map(|range| Rc::clone(&range.message))
    }

    pub fn never_closed(self) -> impl Iterator<Item = Range> {
        self.pushed.into_values().flatten().chain(self.started.into_values())
    }
}
