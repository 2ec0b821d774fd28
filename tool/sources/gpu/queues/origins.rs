//! Who reserved which packets. The thread that publishes a packet may be another, and may be ours.
//!
//! A producer's release of its packet's header carries these stores to the publisher.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::capture::origin::Origin;

/// The indices `first..end`, and the words of their [`Origin`].
#[derive(Default)]
pub struct Reservation {
    first: AtomicU64,
    end: AtomicU64,
    origin: [AtomicU64; 3],
}

impl Reservation {
    #[inline(always)]
    fn set(&self, packets: Range<u64>, origin: &Origin) {
        self.first.store(packets.start, Relaxed);
        self.end.store(packets.end, Relaxed);
        self.origin.iter().zip(origin.words()).for_each(|(place, word)| place.store(word, Relaxed));
    }

    #[inline(always)]
    pub fn end(&self) -> u64 {
        self.end.load(Relaxed)
    }

    #[inline(always)]
    fn covers(&self, index: u64) -> bool {
        self.first.load(Relaxed) <= index && index < self.end()
    }

    #[inline(always)]
    pub fn origin(&self) -> Origin {
        Origin::from_words(self.origin.each_ref().map(|word| word.load(Relaxed)))
    }
}

pub struct Origins {
    /// Of a reservation that has nothing unpublished before it, as nearly all have.
    front: Reservation,
    /// Of the others, by their first index. Slots can be reserved beyond a full ring, so this has
    /// room for two laps. Its pages are touched only if it is used.
    table: Box<[Reservation]>,
}

impl Origins {
    #[expect(unsafe_code)]
    pub fn new(ring_size: u64) -> Self {
        // SAFETY: zeros are valid atomic integers.
        let table = unsafe { Box::new_zeroed_slice(2 * ring_size as usize).assume_init() };
        let front = Reservation { first: u64::MAX.into(), ..Reservation::default() };
        Self { front, table }
    }

    #[inline(always)]
    pub fn file(&self, packets: Range<u64>, origin: &Origin, is_front: bool) {
        let place = if is_front { Some(&self.front) } else { self.listed(packets.start) };
        if let Some(place) = place {
            place.set(packets, origin);
        }
    }

    /// The reservation that starts at `index`, if nothing was unpublished when it was made.
    #[inline(always)]
    pub fn front_at(&self, index: u64) -> Option<&Reservation> {
        Some(&self.front).filter(|front| front.first.load(Relaxed) == index)
    }

    /// The reservation of a packet that is ready. `last` is where the caller found the one before:
    /// a batch may be published piece by piece.
    #[inline(always)]
    pub fn of(&self, index: u64, last: &mut u64) -> Option<&Reservation> {
        if self.front.covers(index) {
            return Some(&self.front);
        }
        self.search(index, last)
    }

    #[inline(never)]
    fn search(&self, index: u64, last: &mut u64) -> Option<&Reservation> {
        let covering = |first| Some((first, self.listed(first).filter(|one| one.covers(index))?));
        let (first, found) = covering(index).or_else(|| covering(*last))?;
        *last = first;
        Some(found)
    }

    #[inline(always)]
    fn listed(&self, first: u64) -> Option<&Reservation> {
        self.table.get(first as usize & self.table.len().wrapping_sub(1))
    }
}
