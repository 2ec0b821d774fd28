//! A map from a library's handles. A hash map's lookup takes as long as a reading of the clock, so
//! the few handles that are in use lie in slots that one multiplication finds.

use rustc_hash::FxHashMap;

const SLOT_BITS: u32 = 7;

pub struct ByHandle<T> {
    slots: Box<[Option<(u64, T)>; 1 << SLOT_BITS]>,
    /// Those whose slot was taken.
    others: FxHashMap<u64, T>,
    count: usize,
}

impl<T> Default for ByHandle<T> {
    fn default() -> Self {
        // Made in the heap, since the program's thread may have a small stack.
        let slots = Box::from_iter(std::iter::repeat_with(|| None).take(1 << SLOT_BITS));
        let Ok(slots) = slots.try_into() else { unreachable!() };
        Self { slots, others: FxHashMap::default(), count: 0 }
    }
}

#[inline(always)]
fn place(handle: u64) -> usize {
    (handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize
}

impl<T> ByHandle<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline(always)]
    pub fn get(&mut self, handle: u64) -> Option<&mut T> {
        match &mut self.slots[place(handle)] {
            Some((key, value)) if *key == handle => Some(value),
            _ if self.others.is_empty() => None,
            _ => self.others.get_mut(&handle),
        }
    }

    /// The handle must not be in the map. A value that was made beforehand would be copied through
    /// memory, which stalls the processor.
    #[inline(always)]
    pub fn add(&mut self, handle: u64, make: impl FnOnce() -> T) {
        self.count += 1;
        match &mut self.slots[place(handle)] {
            slot @ None => *slot = Some((handle, make())),
            Some(_) => drop(self.others.insert(handle, make())),
        }
    }

    pub fn insert(&mut self, handle: u64, value: T) {
        self.remove(handle);
        self.add(handle, || value);
    }

    #[inline(always)]
    pub fn remove(&mut self, handle: u64) -> Option<T> {
        let old = match self.slots[place(handle)].take_if(|(key, _)| *key == handle) {
            Some((_, value)) => value,
            None if self.others.is_empty() => return None,
            None => self.others.remove(&handle)?,
        };
        self.count -= 1;
        Some(old)
    }
}

#[test]
fn it_behaves_like_a_map_however_many_handles_share_a_slot() {
    let (mut ours, mut plain) = (ByHandle::default(), FxHashMap::default());
    for step in 0..20_000_u64 {
        let handle = step.wrapping_mul(0x2545_f491_4f6c_dd1d) >> 55;
        match step % 5 {
            0 | 3 => assert_eq!(ours.remove(handle), plain.remove(&handle)),
            _ => {
                ours.insert(handle, step);
                plain.insert(handle, step);
            }
        }
        assert_eq!(ours.get(step % 512), plain.get_mut(&(step % 512)));
        assert_eq!(ours.is_empty(), plain.is_empty());
    }
}
