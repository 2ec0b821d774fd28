//! A value for each of some ranges of addresses.

use std::collections::BTreeMap;
use std::ops::Range;

/// The end and the value of each range, by its start. None overlap.
pub struct Ranges<T>(BTreeMap<u64, (u64, T)>);

impl<T> Default for Ranges<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Copy> Ranges<T> {
    pub fn get(&self, address: u64) -> Option<T> {
        let (_, &(end, value)) = self.0.range(..=address).next_back()?;
        (address < end).then_some(value)
    }

    /// Replaces whatever these addresses had.
    pub fn set(&mut self, Range { start, end }: Range<u64>, value: Option<T>) {
        if start >= end {
            return;
        }
        let before = self.0.range(..end).rev().map(|(&first, &rest)| (first, rest));
        let overlapping: Vec<_> = before.take_while(|&(_, (last, _))| last > start).collect();
        for (first, (last, old)) in overlapping {
            self.0.remove(&first);
            self.0.extend((first < start).then_some((first, (start, old))));
            self.0.extend((end < last).then_some((end, (last, old))));
        }
        self.0.extend(value.map(|value| (start, (end, value))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_of_changes_agrees_with_an_array() {
        let all = || (0..8).flat_map(|start| (start..8).map(move |end| start..end));
        for (first, second) in all().flat_map(|a| all().map(move |b| (a.clone(), b))) {
            let (mut ranges, mut model) = (Ranges::default(), [None; 8]);
            for (range, value) in [(1..7, Some(1)), (first.clone(), Some(2)), (second, None)] {
                model[range.start as usize..range.end as usize].fill(value);
                ranges.set(range, value);
                assert_eq!(std::array::from_fn(|address| ranges.get(address as u64)), model);
            }
        }
    }
}
