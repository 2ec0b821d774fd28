//! The ROCTx ranges that a thread has pushed. A signal handler may push and pop its own at any moment.

use std::cell::Cell;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

/// A ROCTx range that is open.
#[derive(Clone, Copy, Default)]
pub struct OpenRange {
    /// 0 if its begin was not recorded.
    pub id: u64,
    /// Whether it is the one that `--range` names.
    pub selected: bool,
    /// Whether its begin was discarded, so that its end is too.
    pub discarded: bool,
}

/// The entries never move: each segment is twice as long as the one before, and is made when needed.
#[derive(Default)]
pub struct RangeStack {
    depth: Cell<usize>,
    segments: [Cell<Option<&'static Segment>>; 32],
}

struct Segment(Vec<Cell<OpenRange>>);

impl RangeStack {
    /// Returns the level of the new range.
    pub fn push(&self, range: OpenRange) -> usize {
        let level = self.depth.get();
        let entry = self.entry(level);
        // Twice: a handler can take the entry before it is ours, and can jump away once it is.
        entry.set(range);
        compiler_fence(SeqCst);
        self.depth.set(level + 1);
        compiler_fence(SeqCst);
        entry.set(range);
        level
    }

    /// Returns the range with its level.
    pub fn pop(&self) -> Option<(OpenRange, usize)> {
        let level = self.depth.get().checked_sub(1)?;
        let range = self.entry(level).get();
        compiler_fence(SeqCst);
        self.depth.set(level);
        Some((range, level))
    }

    pub fn clear(&self) {
        self.depth.set(0);
    }

    fn entry(&self, level: usize) -> &'static Cell<OpenRange> {
        const FIRST: usize = 16;
        let size = (level + FIRST).ilog2();
        let place = &self.segments[(size - FIRST.ilog2()) as usize];
        let new = || &*Box::leak(Box::new(Segment(vec![Cell::default(); 1 << size])));
        let segment = place.get().unwrap_or_else(new);
        place.set(Some(segment));
        &segment.0[level + FIRST - (1 << size)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_come_back_in_reverse_across_segments() {
        let stack = RangeStack::default();
        for id in 0..1000 {
            assert_eq!(stack.push(OpenRange { id, ..OpenRange::default() }), id as usize);
        }
        let popped = std::iter::from_fn(|| stack.pop()).map(|(range, level)| (range.id, level));
        assert!(popped.eq((0..1000).rev().map(|id| (id, id as usize))));
    }
}
