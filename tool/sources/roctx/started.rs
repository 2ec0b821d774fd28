//! The ranges that were started and not stopped, by the handles that the program holds.
//!
//! Nearly all have a place in a table that takes no lock, as a signal handler needs. The others go
//! to a map, which costs system calls.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustc_hash::FxHashMap;

use crate::capture::range_stack::OpenRange;
use crate::sys::lock;
use crate::sys::thread::sheltered;

const PLACES: u64 = 256;
/// A place holds its handle plus [`FIRST_KEY`], or one of these.
const FREE: u64 = 0;
const CHANGING: u64 = 1;
const FIRST_KEY: u64 = 2;

pub struct Started {
    places: Vec<(AtomicU64, AtomicU64)>,
    /// Two libraries can hand out the same handle.
    others: Mutex<FxHashMap<u64, Vec<OpenRange>>>,
}

impl Started {
    pub fn new() -> Self {
        Self { places: (0..PLACES).map(|_| Default::default()).collect(), others: Mutex::default() }
    }

    pub fn insert(&self, handle: u64, range: OpenRange) {
        let (key, value) = &self.places[(handle % PLACES) as usize];
        if let Some(own) = handle.checked_add(FIRST_KEY)
            && key.compare_exchange(FREE, CHANGING, Acquire, Relaxed).is_ok()
        {
            let flags = u64::from(range.selected) << 1 | u64::from(range.discarded);
            value.store(range.id << 2 | flags, Relaxed);
            return key.store(own, Release);
        }
        sheltered(|| lock(&self.others).entry(handle).or_default().push(range));
    }

    pub fn remove(&self, handle: u64) -> Option<OpenRange> {
        let (key, value) = &self.places[(handle % PLACES) as usize];
        if let Some(own) = handle.checked_add(FIRST_KEY)
            && key.compare_exchange(own, CHANGING, Acquire, Relaxed).is_ok()
        {
            let word = value.load(Relaxed);
            key.store(FREE, Release);
            return Some(OpenRange {
                id: word >> 2,
                selected: word & 2 != 0,
                discarded: word & 1 != 0,
            });
        }
        sheltered(|| {
            let mut others = lock(&self.others);
            let mut ranges = others.remove(&handle)?;
            let range = ranges.pop();
            if !ranges.is_empty() {
                others.insert(handle, ranges);
            }
            range
        })?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_handle_gets_its_own_range_back() {
        let started = Started::new();
        let handles = Vec::from_iter((0..3 * PLACES).chain([u64::MAX - 1, u64::MAX]));
        let range = |n: usize| (n as u64 + (5 << 40), n.is_multiple_of(2), n.is_multiple_of(3));
        for (n, &handle) in handles.iter().enumerate() {
            let (id, selected, discarded) = range(n);
            started.insert(handle, OpenRange { id, selected, discarded });
        }
        for (n, &handle) in handles.iter().enumerate().rev() {
            let found = started.remove(handle).unwrap();
            assert_eq!((found.id, found.selected, found.discarded), range(n));
            assert!(started.remove(handle).is_none());
        }
    }
}
