//! What lies below our hooks of the queues' functions, be it the runtime or another tool, and how
//! packets are handed to it.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::ring::Ring;
use super::rocr::{self, Queue};
use crate::runtime::link::Link;

/// How many sets of hooks there are. `layers.rs` says why one is not enough.
pub const LAYERS: usize = 4;

/// One hook serves all memory orders of a function, and acts with the strongest.
pub const FUNCTIONS: [&str; 16] = [
    "hsa_queue_load_write_index_scacquire",
    "hsa_queue_load_write_index_relaxed",
    "hsa_queue_store_write_index_screlease",
    "hsa_queue_store_write_index_relaxed",
    "hsa_queue_cas_write_index_scacq_screl",
    "hsa_queue_cas_write_index_scacquire",
    "hsa_queue_cas_write_index_screlease",
    "hsa_queue_cas_write_index_relaxed",
    "hsa_queue_add_write_index_screlease",
    "hsa_queue_add_write_index_scacq_screl",
    "hsa_queue_add_write_index_scacquire",
    "hsa_queue_add_write_index_relaxed",
    "hsa_signal_store_screlease",
    "hsa_signal_store_relaxed",
    "hsa_signal_silent_store_screlease",
    "hsa_signal_silent_store_relaxed",
];
pub const LOAD: usize = 0;
pub const STORE: usize = 2;
pub const ADD: usize = 8;
pub const RING: usize = 12;

pub type Load = unsafe extern "C-unwind" fn(Queue) -> u64;
pub type Store = unsafe extern "C-unwind" fn(Queue, u64);
pub type Add = unsafe extern "C-unwind" fn(Queue, u64) -> u64;
pub type SignalStore = unsafe extern "C-unwind" fn(u64, i64);

pub static LINKS: [[Link; FUNCTIONS.len()]; LAYERS] = [const { [const { Link::new() }; _] }; _];
pub static TOP: AtomicUsize = AtomicUsize::new(0);
/// The runtime's own doorbell function, or 0 if another tool is below us.
static DIRECT_RING: AtomicUsize = AtomicUsize::new(0);
static HAS_TOOL_BELOW: AtomicBool = AtomicBool::new(false);

pub fn has_tool_below() -> bool {
    HAS_TOOL_BELOW.load(Relaxed)
}

/// Call it whenever a function below the top layer has changed.
pub fn look_below() {
    let links = &LINKS[TOP.load(Relaxed)];
    let is_direct =
        links.iter().map(Link::next_address).all(|next| next == 0 || rocr::is_runtimes(next));
    HAS_TOOL_BELOW.store(!is_direct, Relaxed);
    DIRECT_RING.store(if is_direct { links[RING].next_address() } else { 0 }, Release);
}

/// Moves a queue's real write index over `packets`, which may be none, and rings its doorbell.
#[inline(always)]
#[expect(unsafe_code)]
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
#[expect(unsafe_code)]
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
