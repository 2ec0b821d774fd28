//! Puts the begins and ends of operations, which finish in any order, into the order of time.

use std::cmp::Ordering;
use std::collections::VecDeque;

use binary_heap_plus::{BinaryHeap, MinComparator};

use crate::format::operation::fits_one_step;

/// Past this many waiting operations the earliest are released at once, which bounds the memory.
pub const CAPACITY: usize = 8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// The begin and the end of an operation that has nothing else between them, or around them.
    Whole {
        end: u64,
    },
    Begin {
        /// Whether an earlier operation has not ended.
        overlaps: bool,
    },
    End,
}

struct Entry<T> {
    time: u64,
    /// Keeps equal times in the order of arrival.
    sequence: u64,
    end: u64,
    item: T,
}

impl<T> Ord for Entry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.time, self.sequence).cmp(&(other.time, other.sequence))
    }
}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for Entry<T> {}

pub struct Orderer<T> {
    /// Most operations start after all before them, and need no sorting.
    in_order: VecDeque<Entry<T>>,
    out_of_order: BinaryHeap<Entry<T>, MinComparator>,
    /// Those whose begin has been released, by their end.
    open: BinaryHeap<Entry<T>, MinComparator>,
    released: u64,
    sequence: u64,
}

impl<T> Orderer<T> {
    /// Continues a stream whose last event was at `time`.
    pub fn after(time: u64) -> Self {
        Self {
            in_order: VecDeque::new(),
            out_of_order: BinaryHeap::new_min(),
            open: BinaryHeap::new_min(),
            released: time,
            sequence: 0,
        }
    }

    /// False if later events have been released already.
    pub fn accepts(&self, start: u64) -> bool {
        start >= self.released
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_full(&self) -> bool {
        self.len() > CAPACITY
    }

    fn len(&self) -> usize {
        self.in_order.len() + self.out_of_order.len() + self.open.len()
    }

    /// `start` must be accepted, and `end` no earlier.
    #[inline]
    pub fn push(&mut self, start: u64, end: u64, item: T) {
        self.sequence += 1;
        let entry = Entry { time: start, sequence: self.sequence, end, item };
        if self.in_order.back().is_none_or(|last| last.time <= start) {
            self.in_order.push_back(entry);
        } else {
            self.out_of_order.push(entry);
        }
    }

    /// Emits the events up to `until`, and further ones while over capacity. At equal times an end
    /// comes before a begin, so that consecutive operations do not look nested.
    #[inline]
    pub fn release(&mut self, until: u64, mut emit: impl FnMut(Edge, u64, &mut T)) {
        loop {
            if let Some(mut entry) = self.take_lone(until) {
                emit(Edge::Whole { end: entry.end }, entry.time, &mut entry.item);
                continue;
            }
            let (listed, sorted) = (self.in_order.front(), self.out_of_order.peek());
            let from_heap =
                sorted.is_some_and(|sorted| listed.is_none_or(|listed| sorted < listed));
            let begin = if from_heap { sorted } else { listed }.map(|entry| entry.time);
            let end = self
                .open
                .peek()
                .map(|entry| entry.time)
                .filter(|&end| begin.is_none_or(|begin| end <= begin));
            let Some(time) = end.or(begin).filter(|&time| time <= until || self.is_full()) else {
                return;
            };
            self.released = time;
            if end.is_some() {
                if let Some(mut entry) = self.open.pop() {
                    emit(Edge::End, time, &mut entry.item);
                }
            } else if let Some(mut entry) =
                if from_heap { self.out_of_order.pop() } else { self.in_order.pop_front() }
            {
                emit(Edge::Begin { overlaps: !self.open.is_empty() }, time, &mut entry.item);
                self.open.push(Entry { time: entry.end, ..entry });
            }
        }
    }

    /// The earliest operation, if it is due and overlaps no other.
    #[inline(always)]
    fn take_lone(&mut self, until: u64) -> Option<Entry<T>> {
        let &Entry { time, end, .. } = self.in_order.front()?;
        let is_lone = self.open.is_empty()
            && self.out_of_order.is_empty()
            && self.in_order.get(1).is_none_or(|next| end <= next.time);
        if !(is_lone && (end <= until || self.is_full()) && fits_one_step(time, end)) {
            return None;
        }
        self.released = end;
        self.in_order.pop_front()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_operation_comes_out_once_with_its_own_times_in_order(
            steps in prop::collection::vec((0..500u64, 0..60u64, prop::option::of(0..500u64)), 0..200),
        ) {
            let mut streams: Vec<(Orderer<usize>, Vec<_>)> = Vec::new();
            for (number, &(start, length, release)) in steps.iter().enumerate() {
                let index = streams.iter().position(|(order, _)| order.accepts(start)).unwrap_or(streams.len());
                if index == streams.len() {
                    streams.push((Orderer::after(0), Vec::new()));
                }
                streams[index].0.push(start, start + length, number);
                let until = if number + 1 == steps.len() { Some(u64::MAX) } else { release };
                for (order, out) in streams.iter_mut().filter(|_| until.is_some()) {
                    order.release(until.unwrap(), |edge, time, &mut number| match edge {
                        Edge::Whole { end } => out.extend([(number, "begin", time), (number, "end", end)]),
                        Edge::Begin { .. } => out.push((number, "begin", time)),
                        Edge::End => out.push((number, "end", time)),
                    });
                }
            }
            let mut seen = vec![Vec::new(); steps.len()];
            for (order, out) in streams {
                prop_assert!(order.is_empty() && out.is_sorted_by_key(|event| event.2));
                out.into_iter().for_each(|(number, edge, time)| seen[number].push((edge, time)));
            }
            for (events, (start, length, _)) in seen.into_iter().zip(steps) {
                prop_assert_eq!(events, [("begin", start), ("end", start + length)]);
            }
        }
    }

    #[test]
    fn memory_is_bounded_and_touching_operations_do_not_nest() {
        let (mut order, mut out) = (Orderer::after(0), Vec::new());
        (0..CAPACITY as u64 + 2).for_each(|n| order.push(10 * n + 10, 10 * n + 20, ()));
        order.release(0, |edge, time, ()| out.push((edge, time)));
        assert_eq!(out, [(Edge::Whole { end: 20 }, 10), (Edge::Whole { end: 30 }, 20)]);
        assert!(!order.accepts(29) && order.accepts(30));
    }
}
