//! Keeps our hooks of the queues' functions above those of other tools.
//!
//! A tool that wraps them keeps calling the hooks that it found. So we get back on top with a further
//! set, a *layer*, and the lower ones only pass calls on.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::Gpu;
use super::below::{ADD, FUNCTIONS, LAYERS, LINKS, TOP, look_below};
use crate::capture::{Thread, notice};
use crate::runtime::hsa::Tables;
use crate::settings::Domains;
use crate::sys::fork_local::ForkLocal;
use crate::sys::lock;
use crate::sys::thread::as_guest;

/// The table's slot of one of [`FUNCTIONS`].
struct Slot {
    place: Option<&'static AtomicUsize>,
    last_seen: usize,
    /// Our hook of each layer.
    hooks: [usize; LAYERS],
}

type Slots = Vec<Slot>;

static SLOTS: ForkLocal<Mutex<Slots>> = ForkLocal::new();
/// The slot through which HIP reserves, and what it should hold. Every launch compares them.
static SENTINEL: AtomicPtr<AtomicUsize> = AtomicPtr::new((&raw const SENTINEL_VALUE).cast_mut());
static SENTINEL_VALUE: AtomicUsize = AtomicUsize::new(0);

fn slots() -> &'static Mutex<Slots> {
    SLOTS.get_or_init(Mutex::default)
}

/// `hooks` has a hook for each of [`FUNCTIONS`] in each layer.
pub fn install(tables: &Tables, hooks: [[*const (); FUNCTIONS.len()]; LAYERS]) {
    let mut slots = lock(slots());
    let slot = |(index, name): (usize, &str)| Slot {
        place: tables.slot(name),
        last_seen: 0,
        hooks: hooks.map(|layer| layer[index] as usize),
    };
    *slots = FUNCTIONS.into_iter().enumerate().map(slot).collect();
    add_layer(0, &slots);
}

fn add_layer(layer: usize, slots: &Slots) {
    for (link, slot) in LINKS[layer].iter().zip(slots) {
        link.install(slot.place, slot.hooks[layer] as *const ());
    }
    TOP.store(layer, SeqCst);
    look_below();
}

/// Takes the table as it is now for the one that we have left.
pub fn remember_table() {
    remember(&mut lock(slots()));
}

fn remember(slots: &mut Slots) {
    for slot in slots.iter_mut() {
        slot.last_seen = slot.place.map_or(0, |place| place.load(Acquire));
    }
    if let Some(&Slot { place: Some(place), last_seen, .. }) = slots.get(ADD) {
        SENTINEL_VALUE.store(last_seen, Relaxed);
        SENTINEL.store(std::ptr::from_ref(place).cast_mut(), Relaxed);
    }
}

pub fn forget_runtime() {
    forget_table();
    lock(slots()).clear();
}

/// The runtime's library may be unloaded next.
pub fn forget_table() {
    SENTINEL.store((&raw const SENTINEL_VALUE).cast_mut(), Relaxed);
}

/// False if another tool has wrapped the function with which HIP reserves.
#[inline(always)]
#[expect(unsafe_code)]
pub fn is_on_top() -> bool {
    // SAFETY: it points to our own static, or into the table of a runtime that has not shut down.
    unsafe { &*SENTINEL.load(Relaxed) }.load(Relaxed) == SENTINEL_VALUE.load(Relaxed)
}

/// Wraps the table again if another tool has wrapped our hooks.
///
/// A thread that is just reserving on that tool's index would get the same slot as one that reserves
/// on ours. So this is done only while there is no queue, or no other thread that launches.
#[cold]
pub fn regain_top() {
    as_guest(|| {
        let gpu = Gpu::get()?;
        let mut slots = lock(slots());
        let layer = TOP.load(Relaxed) + 1;
        let is_covered =
            |slot: &Slot| slot.place.is_some_and(|place| place.load(Acquire) != slot.last_seen);
        let is_quiet =
            || gpu.tracks().is_empty() || Thread::current().is_some_and(Thread::is_sole_launcher);
        if layer < LAYERS && slots.iter().any(is_covered) && is_quiet() {
            add_layer(layer, &slots);
            remember(&mut slots);
            if gpu.process.settings.domains.intersects(Domains::HSA_CORE) {
                let text = "another tool has wrapped the queues' functions after us, so calls of \
                            those are recorded as it passes them on";
                notice("hsa", true, text);
            }
        }
        Some(())
    });
}
