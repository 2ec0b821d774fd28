//! Kernels, copies and code objects, for any program that runs on HSA.
//!
//! ```text
//! hooks -+-> queues (see each packet first) -+-> timing: a note for each piece of work, then its times
//!        +-> copies -------------------------+
//!                                collector thread: timing -> output -> streams
//! ```

mod agents;
mod below;
mod blit;
mod code_objects;
mod collector;
mod copies;
mod delegate;
#[expect(unsafe_code)]
mod executable;
#[expect(unsafe_code)]
mod handlers;
pub mod hooks;
mod host_gpus;
mod images;
mod journal;
pub mod launches;
pub mod layers;
mod locations;
mod losses;
mod movement;
mod output;
mod packet;
pub mod prefetches;
mod queues;
mod ranges;
mod registers;
#[expect(unsafe_code)]
mod ring;
#[expect(unsafe_code)]
mod rocr;
#[expect(unsafe_code)]
mod signal;
mod timing;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

pub use self::agents::Agent;
pub use self::code_objects::FOLDER as CODE_OBJECTS_FOLDER;
use self::collector::Collector;
pub use self::delegate::{Delegate, Launch, Launched};
pub use self::host_gpus::PciAddress;
pub use self::movement::Location;
pub use self::packet::{INVALID, Kind, Packet};
use self::queues::Queues;
pub use self::queues::is_doorbell;
pub use self::ring::Ring;
pub use self::rocr::{Interceptor, PacketWriter, Queue, SUCCESS, Status};
use self::timing::{Chunks, Signals, Track};
use crate::capture::Process;
use crate::settings::Domains;
use crate::store::staging::Count;
use crate::sys::fork_local::ForkLocal;
use crate::sys::thread::as_sole_guest;

/// With this variable, HIP writes to a doorbell itself, and we would never learn that it has.
pub const DIRECT_DOORBELL: &str = "DEBUG_CLR_DIRECT_DOORBELL";

/// A forked child has none: it cannot use its parent's queues, and our hooks only forward there.
static GPU: ForkLocal<Gpu> = ForkLocal::new();

pub struct Gpu {
    process: &'static Process,
    is_active: AtomicBool,
    watches_queues: AtomicBool,
    agents: RwLock<Vec<Agent>>,
    cpus: Mutex<Vec<u64>>,
    locations: locations::Locations,
    code: Mutex<code_objects::Loaded>,
    kernels: Mutex<code_objects::Kernels>,
    queues: Queues,
    copies: copies::Lanes,
    prefetches: prefetches::Prefetches,
    tracks: RwLock<Vec<Arc<Track>>>,
    chunks: Chunks,
    signals: Signals,
    collector: Collector,
}

impl Gpu {
    fn start(process: &'static Process) -> &'static Self {
        GPU.get_or_init(|| Self {
            process,
            is_active: false.into(),
            watches_queues: false.into(),
            agents: RwLock::default(),
            cpus: Mutex::default(),
            locations: locations::Locations::default(),
            code: Mutex::default(),
            kernels: Mutex::default(),
            queues: Queues::default(),
            copies: copies::Lanes::default(),
            prefetches: prefetches::Prefetches::default(),
            tracks: RwLock::default(),
            chunks: Chunks::default(),
            signals: Signals::new(process),
            collector: Collector::default(),
        })
    }

    /// `None` until HSA has started in this process.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        GPU.get()
    }

    fn set_active(&self, is_active: bool, watches_queues: bool) {
        self.is_active.store(is_active, Relaxed);
        self.watches_queues.store(watches_queues, Relaxed);
    }

    /// From when our outer hooks are in place until the runtime has shut down.
    fn is_active(&self) -> bool {
        self.is_active.load(Relaxed)
    }

    fn records(&self, domains: Domains) -> bool {
        self.is_active() && self.process.settings.domains.intersects(domains)
    }

    fn watches_queues(&self) -> bool {
        self.watches_queues.load(Relaxed)
    }

    fn tracks(&self) -> RwLockReadGuard<'_, Vec<Arc<Track>>> {
        self.tracks.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// At exit: gives running work a moment to finish, and writes all that has.
pub fn finish() {
    if let Some(gpu) = Gpu::get() {
        as_sole_guest(|| {
            collector::finish_work(gpu);
            if gpu.tracks().iter().all(|track| track.is_settled()) {
                let unstaged = gpu.process.store.status.get(Count::UnstagedNotebooks);
                gpu.process.count(Count::UnstagedNotebooks, -(unstaged as i64));
            }
        });
        gpu.collector.stop();
    }
}

/// Writes the work that has finished. Safe in a signal handler.
pub fn flush_without_locks() {
    if let Some(gpu) = Gpu::get() {
        gpu.collector.flush(200);
    }
}

/// Clears the statics that a launch reads, which lead to memory that the child does not have.
pub fn forget_in_child() {
    queues::HARDWARE.clear();
    queues::WRAPPED.clear();
    collector::forget_in_child();
    layers::forget_table();
}
