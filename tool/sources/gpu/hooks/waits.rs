//! The ways in which a program learns that GPU work has finished.
//!
//! The stamps of that work are in signals, which die with the process. So each of these moves them
//! into the staged notes before it tells the program, and a crash right afterwards loses nothing.

use crate::runtime::link::{Link, linked};
use crate::sources::gpu::rocr::Status;
use crate::sources::gpu::timing::has_shared;
use crate::sources::gpu::{Gpu, collector};
use crate::sys::signals::Mask;
use crate::sys::thread::as_sole_guest;

linked! {
    fn hsa_signal_load_relaxed(signal: u64) -> i64, next {
        if collector::is_awake() { load(signal, next) } else { next() }
    }

    fn hsa_signal_load_scacquire(signal: u64) -> i64, next {
        if collector::is_awake() { load(signal, next) } else { next() }
    }

    fn hsa_signal_wait_relaxed(signal: u64, condition: u32, value: i64, limit: u64, state: u32) -> i64, next {
        await_relays(signal);
        wait(next)
    }

    fn hsa_signal_wait_scacquire(signal: u64, condition: u32, value: i64, limit: u64, state: u32) -> i64, next {
        await_relays(signal);
        wait(next)
    }

    fn hsa_signal_group_wait_any_relaxed(
        group: u64, conditions: usize, values: usize, state: u32, signal: usize, value: usize
    ) -> Status, next {
        wait(next)
    }

    fn hsa_signal_group_wait_any_scacquire(
        group: u64, conditions: usize, values: usize, state: u32, signal: usize, value: usize
    ) -> Status, next {
        wait(next)
    }

    fn hsa_amd_signal_wait_any(
        count: u32, signals: usize, conditions: usize, values: usize, limit: u64, state: u32, value: usize
    ) -> u32, next {
        wait(next)
    }

    fn hsa_amd_signal_wait_all(
        count: u32, signals: usize, conditions: usize, values: usize, limit: u64, state: u32, results: usize
    ) -> u32, next {
        wait(next)
    }
}

#[inline(never)]
fn load(signal: u64, next: impl FnOnce() -> i64) -> i64 {
    let was_shared = has_shared();
    await_relays(signal);
    let value = next();
    // Each step of a signal that is counted down proves something too.
    if value <= 0 || was_shared {
        harvest();
    }
    value
}

fn wait<R>(next: impl FnOnce() -> R) -> R {
    // The thread has nothing better to do now, and the less is left when the wait ends.
    harvest_undisturbed();
    let result = next();
    harvest_undisturbed();
    result
}

/// A watchdog's signal handler may jump out of a wait, and must not find us holding a lock.
fn harvest_undisturbed() {
    if collector::is_awake() {
        let mask = Mask::ASYNCHRONOUS.block();
        harvest();
        mask.restore();
    }
}

#[inline]
fn await_relays(signal: u64) {
    if has_shared() {
        Gpu::get().and_then(|gpu| as_sole_guest(|| gpu.signals.before_load(signal)));
    }
}

pub fn harvest() {
    if collector::is_awake()
        && let Some(gpu) = Gpu::get()
    {
        as_sole_guest(|| gpu.tracks().iter().for_each(|track| track.harvest(gpu)));
    }
}
