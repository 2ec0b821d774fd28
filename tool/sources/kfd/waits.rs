//! Lets ROCr's event thread sleep while we count. rocprofiler-sdk makes intercept queues for that,
//! which would otherwise keep the thread spinning.
//!
//! A wait tells the driver the age at which it last saw each event, and returns at once if one has
//! aged since. ROCr 7 merges equal events in its list, and forgets the ages of all that follow them.
//! Every intercept queue leaves an event there for good, so the thread asks the same stale question
//! for ever, and burns a core. Asking once more, with the ages of the answer, is what it meant to do.

use std::cell::Cell;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

pub const WAIT_EVENTS: u32 = 0xc018_4b0c;
/// The longest limit that ROCr gives a wait.
const ENDLESS_MS: u32 = u32::MAX - 1;
/// The thread's own wake-up event, the merged one, and one whose age is forgotten.
const FEWEST_EVENTS: u32 = 3;
/// Two would prove that nothing has happened. The others leave ROCr its usual rechecks.
const EQUAL_ANSWERS: u32 = 4;

/// `kfd_ioctl_wait_events_args`.
#[repr(C)]
pub struct Wait {
    events: *const Awaited,
    count: u32,
    needs_all: u32,
    timeout_ms: u32,
    result: u32,
}

/// `kfd_event_data`.
#[repr(C)]
#[derive(Default)]
struct Awaited {
    /// 0 if the driver or the runtime keeps none, or if the event is not a signal's.
    age: u64,
    unused: [u64; 4],
    id: u32,
}

thread_local! {
    /// A hash of the thread's last answer, and how often in a row it came.
    static LAST: Cell<(u64, u32)> = const { Cell::new((0, 0)) };
}

impl Wait {
    pub fn may_spin(&self) -> bool {
        self.count >= FEWEST_EVENTS && self.needs_all == 0 && self.timeout_ms == ENDLESS_MS
    }

    /// Whether to ask again.
    ///
    /// # Safety
    /// The driver must just have answered this request.
    #[expect(unsafe_code)]
    pub unsafe fn is_stale(&self) -> bool {
        // SAFETY: the driver has read that many.
        repeats(unsafe { std::slice::from_raw_parts(self.events, self.count as usize) })
    }
}

/// Setting an event raises its age, so between equal answers none was set, and the runtime has
/// looked at its signals since. No wake-up can be lost by waiting for the next change.
fn repeats(answer: &[Awaited]) -> bool {
    let mut hasher = FxHasher::default();
    answer.iter().for_each(|event| (event.id, event.age).hash(&mut hasher));
    let (hash, (last, times)) = (hasher.finish(), LAST.get());
    let times = if hash == last { times.saturating_add(1) } else { 1 };
    LAST.set((hash, times));
    times >= EQUAL_ANSWERS && answer.iter().all(|event| event.age != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask_again(ages: [u64; 3]) -> bool {
        let events = (1..).zip(ages).map(|(id, age)| Awaited { id, age, ..Awaited::default() });
        repeats(&events.collect::<Vec<_>>())
    }

    #[test]
    fn only_an_answer_that_keeps_coming_with_all_its_ages_is_asked_again() {
        assert_eq!([[7, 1, 2]; 5].map(ask_again), [false, false, false, true, true]);
        assert!(!ask_again([7, 1, 3]), "an event was set");
        assert_eq!([[7, 0, 3]; 5].map(ask_again), [false; 5], "one may have been set unseen");
    }
}
