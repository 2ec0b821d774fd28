//! Every event that is not an API call. `docs/trace-format.md` gives their meaning.
//!
//! Names and fields are a promise to users: add, never rename or remove.

mod code;
mod communication;
mod context;
mod counters;
mod ending;
mod gpu;
mod graphs;
mod memory;
mod stacks;

pub use self::code::*;
pub use self::communication::*;
pub use self::context::*;
pub use self::counters::*;
pub use self::ending::*;
pub use self::gpu::*;
pub use self::graphs::*;
pub use self::memory::*;
pub use self::stacks::*;
use super::payload::Address;
use super::schema::{EventClass, events};

/// Those that the metadata declares as they stand.
pub fn all() -> impl Iterator<Item = &'static EventClass> {
    let of_origins = [context::ALL, graphs::ALL, memory::ALL, stacks::ALL, communication::ALL];
    [ALL, code::ALL, counters::ALL, ending::ALL, gpu::ALL].into_iter().chain(of_origins).flatten()
}

/// The low bits of an id count within one program. The rest tell the programs of a trace apart.
pub const ID_BITS: u32 = 40;

events! { _TEMPLATES:
    /// Stands for the `NAME_function_name` of each stream class that holds calls.
    FunctionName<'a> = Strings 0 "function_name" { cid: u32, name: &'a [u8] }
}

events! { ALL:
    RoctxBegin<'a> = Roctx 0 "roctx_begin" { range_id: u64, message: &'a [u8], nested: u8 }
    RoctxEnd = Roctx 1 "roctx_end" { range_id: u64 }
    RoctxMark<'a> = Roctx 2 "roctx_mark" { message: &'a [u8] }
    RoctxLaunch = Roctx 3 "roctx_launch" { correlation_id: u64 }

    ProcessStart<'a> = Process 0 "process_start" {
        ppid: u32, rank: i32, job: &'a [u8], host: &'a [u8], command: &'a [u8], os_pid: u32,
        sources: &'a [u8], include: &'a [u8], exclude: &'a [u8],
    }
    Runtime<'a> = Process 1 "runtime" { name: &'a [u8], path: &'a [u8], version: &'a [u8], route: &'a [u8] }
    ThreadName<'a> = Process 12 "thread_name" { tid: u32, name: &'a [u8] }
    Notice<'a> = Process 4 "notice" { source: &'a [u8], missing: u8, text: &'a [u8] }
    RecordingSwitch = Process 14 "recording_switch" { time: u64, paused: u8 }
    DriverSubscription = Process 13 "driver_subscription" { gpu_id: u32 }

    /// Stands for all of [`DRIVER_EVENTS`], which share its fields.
    DriverEvent<'a> = KfdEvents 0 "kfd_other" {
        gpu_id: u32, address: Address, size: u64, from: u32, to: u32, trigger: u32, text: &'a [u8],
    }
}

/// The driver's events that have a name of their own. The id is the driver's event number.
pub const DRIVER_EVENTS: [(u16, &str); 8] = [
    (1, "kfd_vm_fault"),
    (5, "kfd_migrate_start"),
    (6, "kfd_migrate_end"),
    (7, "kfd_page_fault_start"),
    (8, "kfd_page_fault_end"),
    (9, "kfd_queue_eviction"),
    (10, "kfd_queue_restore"),
    (11, "kfd_unmap"),
];
