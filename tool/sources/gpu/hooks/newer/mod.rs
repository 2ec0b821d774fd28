//! The ways to GPU work that ROCr gained after 7.2, for which the API description has no entry.
//!
//! Their slots and structures are those of upstream's sources; `docs/supported-builds.md` names the
//! revisions. What we do not understand reaches the runtime unchanged, and is reported as missing.

mod batch_copy;
mod queues;

use crate::apis::GroupId;
use crate::capture::notice;
use crate::runtime::hsa::Tables;
use crate::runtime::link::Link;
use crate::sys::thread::as_guest;

/// A function of the AMD table.
struct Entry {
    slot: usize,
    /// The table's first step that has it.
    since_step: u32,
    link: Link,
}

static COUNTED_QUEUE_ACQUIRE: Entry = Entry::new(76, 0x09);
static BATCH_COPY: Entry = Entry::new(78, 0x0a);
static QUEUE_CREATE: Entry = Entry::new(86, 0x10);

impl Entry {
    const fn new(slot: usize, since_step: u32) -> Self {
        Self { slot, since_step, link: Link::new() }
    }

    fn hook(&self, tables: &Tables, function: *const ()) {
        let slot =
            tables.at(GroupId::HSA_AMD, self.slot).filter(|_| tables.amd_step >= self.since_step);
        self.link.install(slot, function);
    }
}

pub fn install(tables: &Tables) {
    BATCH_COPY.hook(tables, batch_copy::hsa_amd_memory_async_batch_copy as *const ());
    COUNTED_QUEUE_ACQUIRE.hook(tables, queues::hsa_amd_counted_queue_acquire as *const ());
    QUEUE_CREATE.hook(tables, queues::hsa_amd_queue_create as *const ());
}

fn report_missing(text: &str) {
    as_guest(|| notice("gpu", true, text));
}
