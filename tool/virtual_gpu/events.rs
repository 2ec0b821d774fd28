//! KFD events, on which the runtime sleeps until a signal changes.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::{Errno, lock};

/// The driver's limit. Past it, ROCr makes signals without events.
pub const SIGNAL_EVENTS: u32 = 4096;
const OTHER_EVENTS: u32 = 256;

/// Counts the times that any event was set.
static SETS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// [`SETS`] when the thread's last wait ended.
    static SETS_SEEN: Cell<u64> = const { Cell::new(0) };
}

/// An event's id is its index. Signal events come first, and id 0 is never handed out.
pub struct Events(Mutex<Vec<Option<Event>>>);

struct Event {
    auto_reset: bool,
    is_set: bool,
    /// One more than the number of times it was set.
    age: u64,
    /// [`SETS`] when it was last set.
    set_at: u64,
    /// Each with the position of this event among those that it waits for.
    waiters: Vec<(Arc<Waiter>, usize)>,
}

/// A waiting thread. Its flags change only under the table's lock.
struct Waiter {
    wake: Condvar,
    fired: Vec<AtomicBool>,
}

/// One event of a wait.
pub struct Awaited {
    pub id: u32,
    /// The age that the caller last saw, or 0 if it keeps none. Another age counts as fired.
    pub age: u64,
}

impl Event {
    fn set(&mut self) {
        self.is_set = !self.auto_reset || self.waiters.is_empty();
        self.age += 1;
        self.set_at = SETS.fetch_add(1, Relaxed) + 1;
        for (waiter, position) in &self.waiters {
            waiter.fired[*position].store(true, Relaxed);
            waiter.wake.notify_one();
        }
    }
}

impl Waiter {
    fn is_done(&self, needs_all: bool) -> bool {
        let fired = self.fired.iter().filter(|fired| fired.load(Relaxed)).count();
        fired == self.fired.len() || (fired > 0 && !needs_all)
    }
}

fn find(table: &mut [Option<Event>], id: u32) -> Result<&mut Event, Errno> {
    table.get_mut(id as usize).and_then(Option::as_mut).ok_or(libc::EINVAL)
}

impl Default for Events {
    fn default() -> Self {
        Self(Mutex::new((0..SIGNAL_EVENTS + OTHER_EVENTS).map(|_| None).collect()))
    }
}

impl Events {
    pub fn create(&self, for_signal: bool, auto_reset: bool) -> Result<u32, Errno> {
        let mut ids =
            if for_signal { 1..SIGNAL_EVENTS } else { SIGNAL_EVENTS..SIGNAL_EVENTS + OTHER_EVENTS };
        let mut table = lock(&self.0);
        let id = ids.find(|&id| table[id as usize].is_none()).ok_or(libc::ENOSPC)?;
        table[id as usize] =
            Some(Event { auto_reset, is_set: false, age: 1, set_at: 0, waiters: Vec::new() });
        Ok(id)
    }

    pub fn set(&self, id: u32) -> Result<(), Errno> {
        find(&mut lock(&self.0), id).map(Event::set)
    }

    pub fn reset(&self, id: u32) -> Result<(), Errno> {
        find(&mut lock(&self.0), id).map(|event| event.is_set = false)
    }

    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        let mut table = lock(&self.0);
        find(&mut table, id)?.set();
        table[id as usize] = None;
        Ok(())
    }

    /// Returns whether the wait ended in time, and updates the ages of the events that fired.
    pub fn wait(
        &self,
        awaited: &mut [Awaited],
        needs_all: bool,
        timeout: Duration,
    ) -> Result<bool, Errno> {
        let fired = awaited.iter().map(|_| AtomicBool::new(false)).collect();
        let waiter = Arc::new(Waiter { wake: Condvar::new(), fired });
        let mut table = lock(&self.0);
        awaited.iter().try_for_each(|one| find(&mut table, one.id).map(drop))?;
        for (position, one) in awaited.iter().enumerate() {
            let event = find(&mut table, one.id)?;
            let has_aged = match one.age {
                // ROCm 5.2 keeps no ages, and hangs if one thread takes the wake-up that another was
                // about to wait for, as a loaded machine shows when a queue is destroyed. It checks its
                // signal after every wake-up, so one too many does no harm.
                0 => one.id < SIGNAL_EVENTS && !timeout.is_zero() && event.set_at > SETS_SEEN.get(),
                age => age != event.age,
            };
            waiter.fired[position].store(event.is_set || has_aged, Relaxed);
            event.is_set &= !event.auto_reset;
            event.waiters.push((Arc::clone(&waiter), position));
        }

        if !timeout.is_zero() {
            (table, _) = waiter
                .wake
                .wait_timeout_while(table, timeout, |_| !waiter.is_done(needs_all))
                .unwrap_or_else(PoisonError::into_inner);
        }

        SETS_SEEN.set(SETS.load(Relaxed));
        let mut result = Ok(waiter.is_done(needs_all));
        for (position, one) in awaited.iter_mut().enumerate() {
            match leave(&mut table, one.id, &waiter) {
                Some(age) if one.age != 0 && waiter.fired[position].load(Relaxed) => one.age = age,
                Some(_) => {}
                None => result = Err(libc::EIO),
            }
        }
        result
    }
}

/// Returns the event's age, unless it was destroyed during the wait.
fn leave(table: &mut [Option<Event>], id: u32, waiter: &Arc<Waiter>) -> Option<u64> {
    let event = find(table, id).ok()?;
    let index = event.waiters.iter().position(|(other, _)| Arc::ptr_eq(other, waiter))?;
    event.waiters.swap_remove(index);
    Some(event.age)
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn poll(events: &Events, ids: &[u32], needs_all: bool) -> Result<bool, Errno> {
        let mut awaited: Vec<_> = ids.iter().map(|&id| Awaited { id, age: 0 }).collect();
        events.wait(&mut awaited, needs_all, Duration::ZERO)
    }

    /// Calls `act` once another thread sleeps on `id`, and returns the outcome of that wait.
    fn while_waiting(events: &Events, id: u32, act: impl FnOnce()) -> Result<bool, Errno> {
        thread::scope(|scope| {
            let wait =
                scope.spawn(|| events.wait(&mut [Awaited { id, age: 0 }], true, Duration::MAX));
            while find(&mut lock(&events.0), id).unwrap().waiters.is_empty() {
                thread::yield_now();
            }
            act();
            wait.join().unwrap()
        })
    }

    #[test]
    fn an_auto_reset_event_stays_set_only_if_nobody_waits() {
        let events = Events::default();
        let id = events.create(true, true).unwrap();
        events.set(id).unwrap();
        assert_eq!(poll(&events, &[id], true), Ok(true));
        assert_eq!(poll(&events, &[id], true), Ok(false));
        let id = events.create(true, true).unwrap();
        assert_eq!(while_waiting(&events, id, || events.set(id).unwrap()), Ok(true));
        assert_eq!(poll(&events, &[id], true), Ok(false));
    }

    #[test]
    fn a_wait_needs_one_event_or_all() {
        let events = Events::default();
        let ids = [(); 2].map(|()| events.create(true, false).unwrap());
        events.set(ids[1]).unwrap();
        assert_eq!((poll(&events, &ids, false), poll(&events, &ids, true)), (Ok(true), Ok(false)));
        events.reset(ids[1]).unwrap();
        assert_eq!(poll(&events, &ids, false), Ok(false));
        assert_eq!(poll(&events, &[ids[0], 99], false), Err(libc::EINVAL));
    }

    #[test]
    fn an_age_reveals_a_set_that_another_thread_consumed() {
        let events = Events::default();
        let id = events.create(true, true).unwrap();
        events.set(id).unwrap();
        assert_eq!(poll(&events, &[id], true), Ok(true));
        let mut awaited = [Awaited { id, age: 1 }];
        assert_eq!(events.wait(&mut awaited, true, Duration::ZERO), Ok(true));
        assert_eq!(events.wait(&mut awaited, true, Duration::from_millis(1)), Ok(false));
    }

    #[test]
    fn a_wake_up_that_another_thread_took_is_not_lost() {
        let events = Events::default();
        let id = events.create(true, true).unwrap();
        events.set(id).unwrap();
        thread::scope(|scope| {
            assert_eq!(scope.spawn(|| poll(&events, &[id], true)).join().unwrap(), Ok(true))
        });
        let wait = || events.wait(&mut [Awaited { id, age: 0 }], true, Duration::from_millis(1));
        assert_eq!((wait(), wait()), (Ok(true), Ok(false)));
    }

    #[test]
    fn destroying_an_event_fails_its_waiters() {
        let events = Events::default();
        let id = events.create(true, true).unwrap();
        assert_eq!(while_waiting(&events, id, || events.destroy(id).unwrap()), Err(libc::EIO));
    }

    #[test]
    fn signal_events_run_out_before_the_others() {
        let events = Events::default();
        assert_eq!(std::iter::from_fn(|| events.create(true, true).ok()).count(), 4095);
        assert_eq!(events.create(false, true), Ok(SIGNAL_EVENTS));
    }
}
