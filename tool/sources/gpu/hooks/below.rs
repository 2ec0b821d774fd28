//! Keeps our [`index`] hooks above those of other tools, and hands packets to whatever is below them.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use super::index::{
    self, ADD, Add, FUNCTIONS, LAYERS, LINKS, RING, STORE, SignalStore, Store, TOP,
};
use super::link::Link;
use crate::capture::{Thread, notice};
use crate::runtime::hsa::Tables;
use crate::settings::Domains;
use crate::sources::gpu::Gpu;
use crate::sources::gpu::ring::Ring;
use crate::sources::gpu::rocr;
use crate::sys::fork_local::ForkLocal;
use crate::sys::lock;
use crate::sys::thread::as_guest;

/// The table's slots of [`FUNCTIONS`], and what each held when we last looked.
type Slots = Vec<(Option<&'static AtomicUsize>, usize)>;

static SLOTS: ForkLocal<Mutex<Slots>> = ForkLocal::new();
/// The slot through which HIP reserves, and what it should hold. Every launch compares them.
static SENTINEL: AtomicPtr<AtomicUsize> = AtomicPtr::new((&raw const SENTINEL_VALUE).cast_mut());
static SENTINEL_VALUE: AtomicUsize = AtomicUsize::new(0);
/// The runtime's own doorbell function, or 0 if another tool is below us.
static DIRECT_RING: AtomicUsize = AtomicUsize::new(0);
static HAS_TOOL_BELOW: AtomicBool = AtomicBool::new(false);

fn slots() -> &'static Mutex<Slots> {
    SLOTS.get_or_init(Mutex::default)
}

pub fn has_tool_below() -> bool {
    HAS_TOOL_BELOW.load(Relaxed)
}

pub fn install(tables: &Tables) {
    let mut slots = lock(slots());
    *slots = FUNCTIONS.iter().map(|name| (tables.slot(name), 0)).collect();
    add_layer(0, &slots);
}

fn add_layer(layer: usize, slots: &Slots) {
    for ((link, hook), (slot, _)) in LINKS[layer].iter().zip(index::hooks(layer)).zip(slots) {
        link.install(*slot, hook);
    }
    TOP.store(layer, SeqCst);
    look_below();
}

/// Call it whenever a function below the top layer has changed.
pub fn look_below() {
    let links = &LINKS[TOP.load(Relaxed)];
    let is_direct =
        links.iter().map(Link::next_address).all(|next| next == 0 || rocr::is_runtimes(next));
    HAS_TOOL_BELOW.store(!is_direct, Relaxed);
    DIRECT_RING.store(if is_direct { links[RING].next_address() } else { 0 }, Release);
}

/// Takes the table as it is now for the one that we have left.
pub fn remember_table() {
    remember(&mut lock(slots()));
}

fn remember(slots: &mut Slots) {
    for (slot, value) in slots.iter_mut() {
        *value = slot.map_or(0, |slot| slot.load(Acquire));
    }
    if let Some(&(Some(slot), value)) = slots.get(ADD) {
        SENTINEL_VALUE.store(value, Relaxed);
        SENTINEL.store(std::ptr::from_ref(slot).cast_mut(), Relaxed);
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
        let is_covered = |&(slot, value): &(Option<&AtomicUsize>, _)| {
            slot.is_some_and(|slot| slot.load(Acquire) != value)
        };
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

/// Moves a queue's real write index over `packets`, which may be none, and rings its doorbell.
#[inline(always)]
pub fn publish(ring: &Ring, packets: Range<u64>) {
    // SAFETY: the word is 0 or a function of this type.
    match unsafe { std::mem::transmute::<usize, Option<SignalStore>>(DIRECT_RING.load(Acquire)) } {
        Some(store) => {
            // Not if there are none: the index may have been moved past us since we looked.
            if !packets.is_empty() {
                ring.write_index().store(packets.end, Release);
            }
            // SAFETY: the doorbell is that of a live queue.
            unsafe { store(ring.doorbell, packets.end as i64 - 1) }
        }
        None => publish_through_tool(ring, packets.start, packets.end),
    }
}

/// A tool may keep a write index of its own, and move the real one at the doorbell. Every such tool
/// follows additions, so we reserve as a program would.
#[inline(never)]
fn publish_through_tool(ring: &Ring, first: u64, end: u64) {
    let links = &LINKS[TOP.load(Relaxed)];
    // SAFETY: the top layer is installed, these are its functions' types, and the queue is live.
    unsafe {
        let store = || links[STORE].next::<Store>()(ring.handle, end);
        let doorbell = || links[RING].next::<SignalStore>()(ring.doorbell, end as i64 - 1);
        if first < end && links[ADD].next::<Add>()(ring.handle, end - first) != first {
            store();
        }
        doorbell();
        // The tool has stopped between our two calls, and left the packets on its own index.
        if ring.write_index().load(Acquire) < end {
            store();
            doorbell();
        }
    }
}
