//! Writes the process's stacks, frames and modules, and gives them their ids.

use std::sync::Mutex;

use crate::capture::Process;
use crate::capture::streams::LazyWriter;
use crate::format::schema::{Class, Event};
use crate::store::staging::Count;
use crate::store::writer::Priority;
use crate::sys::fork_local::ForkLocal;
use crate::sys::{boot_time, lock};

static DEFINED: ForkLocal<Mutex<(u64, LazyWriter)>> = ForkLocal::new();

/// Writes the event that `describe` makes of a new id, which no other process of the trace has.
/// `None` if it was lost, and counted. For sheltered work.
pub fn define<E: Event>(process: &Process, describe: impl FnOnce(u64) -> E) -> Option<u64> {
    let start = || Mutex::new((process.first_id(), LazyWriter::new(Class::Stacks)));
    let (next_id, stream) = &mut *lock(DEFINED.get_or_init(start));
    let Some(writer) = stream.open(&process.store, [process.pid, 0, 0]) else {
        process.count(Count::Lost, 1);
        return None;
    };
    let id = std::mem::replace(next_id, *next_id + 1);
    writer.write(boot_time(), &describe(id), Priority::Normal).then_some(id)
}
