//! Kernels, copies and code objects, for any program that runs on HSA.
//!
//! ```text
//! doorbell -> queue (meters packets) -> dispatch (gives each a signal) -+
//! copies ---------------------------------------------------------------+-> flight (awaits them)
//!                                collector thread: flight -> order -> output -> streams
//! ```

mod agents;
mod code_objects;
mod collector;
mod copies;
mod delegate;
mod dispatch;
mod executable;
mod flight;
mod hooks;
mod journal;
mod newer;
mod operation;
mod order;
mod output;
mod queue;
mod registers;
mod rocr;
mod signal;
mod ticks;

use std::sync::{Mutex, RwLock};

pub use self::agents::Agent;
pub use self::code_objects::FOLDER as CODE_OBJECTS_FOLDER;
use self::collector::Collector;
pub use self::delegate::{Delegate, Launch, Launched};
use self::flight::Flight;
pub use self::hooks::install;
pub use self::operation::{Geometry, Operation, Stream, Work};
use self::queue::Queues;
use crate::capture::thread::Origin;
use crate::capture::{Process, Thread};
use crate::settings::Domains;
use crate::sys::fork_local::ForkLocal;

/// A forked child has none: it cannot use its parent's queues, and our hooks only forward there.
static GPU: ForkLocal<Gpu> = ForkLocal::new();

pub struct Gpu {
    process: &'static Process,
    agents: RwLock<Vec<Agent>>,
    queues: Queues,
    flight: Mutex<Flight>,
    code: Mutex<code_objects::Loaded>,
    collector: Collector,
}

impl Gpu {
    fn start(process: &'static Process) -> &'static Self {
        GPU.get_or_init(|| Self {
            process,
            agents: RwLock::default(),
            queues: Queues::default(),
            flight: Mutex::new(Flight::new(process)),
            code: Mutex::default(),
            collector: Collector::default(),
        })
    }

    /// `None` until HSA has started in this process.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        GPU.get()
    }

    /// The label of the kernel at this address in a loaded code object.
    pub fn kernel_label(&self, kernel_object: u64) -> u32 {
        crate::sys::lock(&self.flight).kernels.identify(self.process, kernel_object).label
    }

    /// Orders and writes work that somebody else has timed.
    pub fn submit(&'static self, operation: Operation) {
        self.collector.submit(self, operation);
    }
}

#[inline]
pub fn is_doorbell(signal: u64) -> bool {
    Gpu::get().is_some_and(|gpu| gpu.queues.by_doorbell(signal).is_some())
}

/// Where the packets that this thread queues now come from. Without an enclosing call, they are
/// launched by the thread's next doorbell call, which gets the same id.
#[inline]
pub fn packet_origin(thread: &Thread) -> Origin {
    thread.origin_or(|| {
        if thread.reserved_id.get() == 0 {
            thread.reserved_id.set(thread.new_id());
            if !thread.process.settings.domains.has(Domains::HSA_CORE) {
                crate::roctx::note_launch(thread, thread.reserved_id.get());
            }
        }
        thread.reserved_id.get()
    })
}

/// At exit: gives running work a moment to finish, and writes all that has.
pub fn finish() {
    if let Some(gpu) = Gpu::get() {
        collector::settle(gpu, None);
        gpu.collector.stop();
    }
}

/// Writes the work that has finished. Safe in a signal handler.
pub fn flush_without_locks() {
    Gpu::get().inspect(|gpu| gpu.collector.flush(200));
}
