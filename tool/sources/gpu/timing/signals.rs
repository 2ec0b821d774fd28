//! The program's own completion signals.
//!
//! We borrow such a signal: the packet keeps it, so the program's wait and its own timings stay
//! exactly as they were. The stamps last until the signal is used again or destroyed, and we see both
//! coming. Work that shares a signal would overwrite each other's stamps. So only the sharer that
//! counts it down last keeps it, and the others get ours and a [`Relays`] to pass their completion on.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::chunks::NoteRef;
use super::relay::{RelayBooking, RelayNumber, RelayQueue, Relays, Request, Route, Unavailable};
use super::track::Track;
use crate::capture::Process;
use crate::sources::gpu::losses::Loss;
use crate::sources::gpu::signal::Signal;
use crate::sys::thread::as_guest;
use crate::sys::{lock, retry};

/// The signals that have relays, or that a GPU waits for.
static SHARED: AtomicUsize = AtomicUsize::new(0);

/// While this is false, loads and stores of signals need no look at them.
#[inline(always)]
pub fn has_shared() -> bool {
    SHARED.load(Relaxed) != 0
}

pub struct Signals {
    process: &'static Process,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Those that we saw the runtime make. Any other handle may point anywhere, and is never followed.
    known: FxHashMap<u64, SignalUse>,
    relays: Relays,
}

#[derive(Default)]
struct SignalUse {
    loan: Option<Loan>,
    /// Completions that are booked for it, and that the GPU has not been seen to pass on.
    relays: u32,
    /// A GPU waits for it while several pieces of work count it down. Until the program sets it again.
    is_awaited: bool,
    /// The latest relay that is done before it completes. That stays true when it is used again.
    behind: RelayNumber,
}

struct Loan {
    note_ref: NoteRef,
    /// The signal's value once the work has finished. rocprofiler-sdk's go from 0 to -1.
    final_value: i64,
    is_copy: bool,
    /// False while the runtime has not yet accepted a copy: the signal still has its old stamps.
    started: bool,
}

/// How a piece of work that came with a signal is timed.
pub enum Claim {
    Borrowed(Signal),
    /// It gets the note's signal.
    Relayed(RelayBooking),
}

impl SignalUse {
    fn is_shared(&self) -> bool {
        self.relays > 0 || self.is_awaited
    }

    fn change(&mut self, change: impl FnOnce(&mut Self)) {
        let before = self.is_shared();
        change(self);
        SHARED.fetch_add(usize::from(self.is_shared()).wrapping_sub(before.into()), Relaxed);
    }

    /// Ends the loan if its work has finished.
    fn poll(&mut self, signal: Signal) {
        let has_finished = |loan: &mut Loan| {
            signal.value() <= loan.final_value || (loan.started && signal.is_stamped(loan.is_copy))
        };
        if let Some(Loan { note_ref, is_copy, .. }) = self.loan.take_if(has_finished) {
            note_ref.move_in(if is_copy { signal.copy_times() } else { signal.stamps() });
        }
    }

    /// Ends the loan, since something else is about to stamp the signal or to free it.
    fn vacate(&mut self, signal: Signal, process: &Process, loss: Loss) {
        self.poll(signal);
        if let Some(loan) = self.loan.take() {
            loan.note_ref.cancel();
            loss.count(process, 1);
        }
    }
}

impl State {
    #[expect(unsafe_code)]
    fn find(&mut self, handle: u64) -> Option<(&mut SignalUse, Signal)> {
        // SAFETY: a signal leaves the map before it is destroyed.
        self.known.get_mut(&handle).map(|known| (known, unsafe { Signal::new(handle) }))
    }

    fn reap_relays(&mut self) {
        self.relays.reap(|handle| {
            if let Some(known) = self.known.get_mut(&handle) {
                known.change(|known| known.relays = known.relays.saturating_sub(1));
            }
        });
    }
}

impl Signals {
    pub fn new(process: &'static Process) -> Self {
        Self { process, state: Mutex::default() }
    }

    pub fn add(&self, handle: u64) {
        lock(&self.state).known.insert(handle, SignalUse::default());
    }

    /// Lets go of a signal that the program destroys. False if a GPU may yet write to it for us.
    pub fn remove(&self, handle: u64) -> bool {
        let is_free = !has_shared() || self.await_relays(handle, Relays::has_any);
        let mut state = lock(&self.state);
        if let Some((known, signal)) = state.find(handle) {
            known.vacate(signal, self.process, Loss::DestroyedSignal);
            known.change(|known| *known = SignalUse::default());
            state.known.remove(&handle);
        }
        is_free
    }

    pub fn knows(&self, handle: u64) -> bool {
        lock(&self.state).known.contains_key(&handle)
    }

    pub fn poll(&self, handle: u64) {
        if let Some((known, signal)) = lock(&self.state).find(handle) {
            known.poll(signal);
        }
    }

    /// Work that we do not time is about to complete this signal.
    pub fn vacate(&self, handle: u64) {
        if let Some((known, signal)) = lock(&self.state).find(handle) {
            known.vacate(signal, self.process, Loss::SharedSignal);
        }
    }

    /// Work is about to be queued that starts `behind` a relay and after `dependencies`, and that
    /// completes `signal`; 0 stands for no signal. Returns the latest relay that it is behind.
    pub fn note_order(
        &self,
        mut behind: RelayNumber,
        dependencies: &[u64],
        signal: u64,
    ) -> RelayNumber {
        if signal == 0 && dependencies.iter().all(|&handle| handle == 0) {
            return behind;
        }
        let mut state = lock(&self.state);
        for &handle in dependencies {
            if let Some((known, signal)) = state.find(handle) {
                behind = behind.max(known.behind);
                known.change(|known| known.is_awaited |= signal.value() > 1);
            }
        }
        if let Some((known, _)) = state.find(signal) {
            known.behind = known.behind.max(behind);
        }
        behind
    }

    /// Arranges for the work of `note_ref`, which completes `handle`, to be timed. Work that cannot
    /// be keeps its signal, and is counted as lost. Without `relay_on`, it is never replaced.
    pub fn claim(
        &self,
        handle: u64,
        note_ref: NoteRef,
        track: &Track,
        relay_on: Option<Route>,
    ) -> Option<Claim> {
        let mut outcome = self.try_claim(handle, note_ref, track, relay_on);
        if let (Err(None), Some(Route { agent, .. })) = (&outcome, relay_on)
            // Without our lock, since the runtime may call our hooks as it makes a queue.
            && let Some(relay_queue) = as_guest(|| RelayQueue::new(agent)).flatten()
        {
            lock(&self.state).relays.add(relay_queue);
            outcome = self.try_claim(handle, note_ref, track, relay_on);
        }
        if let Err(loss) = &outcome {
            note_ref.cancel();
            self.vacate(handle);
            loss.unwrap_or(Loss::SharedSignal).count(self.process, 1);
        }
        outcome.ok()
    }

    /// The error is `None` if a further relay queue would help.
    fn try_claim(
        &self,
        handle: u64,
        note_ref: NoteRef,
        track: &Track,
        relay_on: Option<Route>,
    ) -> Result<Claim, Option<Loss>> {
        let mut state = lock(&self.state);
        state.reap_relays();
        let (known, signal) = state.find(handle).ok_or(Loss::UnknownSignal)?;
        known.poll(signal);
        let left = signal.value().saturating_sub(known.relays.into());
        if left <= 1 && known.loan.is_none() {
            let is_copy = track.is_copies();
            signal.set_stamps([0; 2]);
            note_ref.borrow(signal);
            let final_value = left.saturating_sub(1);
            known.loan = Some(Loan { note_ref, final_value, is_copy, started: !is_copy });
            return Ok(Claim::Borrowed(signal));
        }
        let route = relay_on.filter(|_| !known.is_awaited).ok_or(Loss::SharedSignal)?;
        let request = Request { queue: track.place.queue, note_ref, signal };
        let booking = state.relays.book(request, route).map_err(|reason| match reason {
            Unavailable::ForNow => Some(Loss::SharedSignal),
            Unavailable::WithoutLane => None,
        })?;
        if let Some((known, _)) = state.find(handle) {
            known.change(|known| known.relays += 1);
            known.behind = booking.number;
        }
        Ok(Claim::Relayed(booking))
    }

    /// Says that the work of a claim is on its way, or that the runtime has refused it. A kernel
    /// that has borrowed needs no such word.
    pub fn confirm(&self, claim: Claim, accepted: bool) {
        let mut state = lock(&self.state);
        match claim {
            Claim::Borrowed(signal) => {
                let Some((known, _)) = state.find(signal.handle()) else { return };
                // Its work may have finished, and the signal be lent again, by now.
                match known.loan.take_if(|loan| !loan.started) {
                    Some(loan) if accepted => known.loan = Some(Loan { started: true, ..loan }),
                    Some(loan) => loan.note_ref.cancel(),
                    None => {}
                }
            }
            Claim::Relayed(booking) if accepted => state.relays.keep(booking),
            Claim::Relayed(booking) => {
                if let Some((known, _)) = state.find(booking.signal().handle()) {
                    known.change(|known| known.relays -= 1);
                }
                state.relays.withdraw(booking);
            }
        }
    }

    /// A later packet can overtake a relay. So before the program looks at a signal or sets it, the
    /// signal gets the completions that it is owed.
    pub fn before_load(&self, handle: u64) {
        self.await_relays(handle, Relays::has_due);
    }

    pub fn before_store(&self, handle: u64) {
        self.before_load(handle);
        if let Some((known, _)) = lock(&self.state).find(handle) {
            known.change(|known| known.is_awaited = false);
        }
    }

    fn await_relays(&self, handle: u64, is_pending: fn(&Relays, u64) -> bool) -> bool {
        const PATIENCE_MS: u64 = 2000;
        let has_passed = || {
            let mut state = lock(&self.state);
            state.reap_relays();
            let has_relays = state.known.get(&handle).is_some_and(|known| known.relays > 0);
            (!has_relays || !is_pending(&state.relays, handle)).then_some(())
        };
        retry(PATIENCE_MS, has_passed).is_some()
    }

    /// Frees the notes' signals that the relays have seen. Returns whether any relay is left.
    pub fn reap_relays(&self) -> bool {
        let mut state = lock(&self.state);
        state.reap_relays();
        !state.relays.are_idle()
    }

    /// Before the runtime shuts down.
    pub fn destroy_idle_relay_queues(&self) {
        let idle = lock(&self.state).relays.take_if_idle();
        idle.into_iter().for_each(RelayQueue::destroy);
    }

    /// The runtime has shut down and freed every signal and queue.
    pub fn forget_runtime(&self) {
        *lock(&self.state) = State::default();
        SHARED.store(0, Relaxed);
    }
}
