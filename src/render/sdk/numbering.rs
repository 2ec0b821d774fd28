//! Ids for things of several processes or hosts that share one file.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

/// Gives each key the id that it wishes for, unless another has that.
pub struct Numbering<K> {
    ids: FxHashMap<K, u64>,
    taken: FxHashSet<u64>,
    highest: u64,
}

impl<K> Default for Numbering<K> {
    fn default() -> Self {
        Self { ids: FxHashMap::default(), taken: FxHashSet::default(), highest: 0 }
    }
}

impl<K: Hash + Eq> Numbering<K> {
    /// The key's id, and whether it is new. Without a wish, ids count from 1.
    pub fn id(&mut self, key: K, wish: Option<u32>) -> (u64, bool) {
        match self.ids.entry(key) {
            Entry::Occupied(known) => (*known.get(), false),
            Entry::Vacant(place) => {
                let free = wish.map(u64::from).filter(|id| !self.taken.contains(id));
                let id = free.unwrap_or(self.highest + 1);
                self.taken.insert(id);
                self.highest = self.highest.max(id);
                (*place.insert(id), true)
            }
        }
    }
}

#[test]
fn no_two_keys_share_an_id() {
    let mut numbering = Numbering::default();
    let asked = [("a", Some(7)), ("b", Some(7)), ("c", Some(8)), ("a", Some(7)), ("d", None)];
    let ids = asked.map(|(key, wish)| numbering.id(key, wish));
    assert_eq!(ids, [(7, true), (8, true), (9, true), (7, false), (10, true)]);
}
