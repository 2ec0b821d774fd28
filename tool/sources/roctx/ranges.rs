//! What ROCTx calls mean for the trace: marks, the two kinds of range, and switching the capture.

use std::ffi::c_int;
use std::sync::Mutex;

use super::is_recorded;
use super::started::Started;
use crate::capture::range_stack::OpenRange;
use crate::capture::streams::StreamKind;
use crate::capture::{Process, Thread, gate};
use crate::format::events::{RoctxBegin, RoctxEnd, RoctxLaunch, RoctxMark};
use crate::format::schema::Event;
use crate::settings::Domains;
use crate::store::staging::Count;
use crate::store::writer::Priority;
use crate::sys::fork_local::ForkLocal;
use crate::sys::lock;
use crate::sys::thread::sheltered;

static STARTED: ForkLocal<Started> = ForkLocal::new();
/// How many ranges of the name given to `--range` are open.
static SELECTED: ForkLocal<Mutex<usize>> = ForkLocal::new();

fn started() -> Option<&'static Started> {
    STARTED.get().or_else(|| sheltered(|| STARTED.get_or_init(Started::new)))
}

fn write<E: Event>(thread: &Thread, event: E, priority: Priority) -> bool {
    thread.record(StreamKind::ROCTX, E::CLASS.id, event, priority)
}

pub fn mark(thread: &Thread, message: &[u8]) {
    if is_recorded(thread) {
        write(thread, RoctxMark { message }, Priority::Normal);
    }
}

/// Stands in for a launching call that is not recorded, so that its work is still known to belong
/// to the range that is open now.
pub fn note_launch(thread: &Thread, correlation_id: u64) {
    let process = thread.process;
    if has_open_ranges(process)
        && process.settings.domains.intersects(Domains::GPU)
        && is_recorded(thread)
        && write(thread, RoctxLaunch { correlation_id }, Priority::Normal)
    {
        process.count(Count::RoctxLaunches, 1);
    }
}

#[inline(always)]
pub fn has_open_ranges(process: &Process) -> bool {
    process.store.status.get(Count::OpenRanges) > 0
}

/// Returns the level of the new range.
pub fn push(thread: &Thread, message: &[u8]) -> c_int {
    thread.ranges.push(open(thread, message, true)) as c_int
}

/// Returns the level of the closed range, or -1.
pub fn pop(thread: &Thread) -> c_int {
    let (range, level) = thread.ranges.pop().unzip();
    close(thread, range);
    level.map_or(-1, |level| level as c_int)
}

/// Returns the handle for the program: the library's, if there is a library.
pub fn start(thread: &Thread, message: &[u8], handle: Option<u64>) -> u64 {
    let range = open(thread, message, false);
    let handle = handle.unwrap_or_else(|| thread.new_id());
    started().inspect(|started| started.insert(handle, range));
    handle
}

pub fn stop(thread: &Thread, handle: u64) {
    close(thread, started().and_then(|started| started.remove(handle)));
}

/// As in rocprofv3, this switches the whole process, whichever thread the program names.
pub fn pause(thread: &Thread, paused: bool) -> c_int {
    thread.process.switch(gate::PAUSED, paused);
    0
}

fn open(thread: &Thread, message: &[u8], nested: bool) -> OpenRange {
    let selected = thread.process.settings.range.as_deref() == Some(message);
    if selected {
        select(thread, 1);
    }
    if !is_recorded(thread) {
        return OpenRange { id: 0, selected, discarded: false };
    }
    let id = thread.new_id();
    thread.process.count(Count::OpenRanges, 1);
    let written = write(
        thread,
        RoctxBegin { range_id: id, message, nested: nested.into() },
        Priority::Normal,
    );
    OpenRange { id, selected, discarded: !written }
}

/// An end follows its begin into the trace or out of it, whatever the gate says now.
fn close(thread: &Thread, range: Option<OpenRange>) {
    let Some(range) = range else {
        if is_recorded(thread) {
            thread.process.count(Count::StrayRangeEnds, 1);
            write(thread, RoctxEnd { range_id: 0 }, Priority::Normal);
        }
        return;
    };
    if range.id != 0 {
        if range.discarded {
            thread.discard(StreamKind::ROCTX);
        } else {
            write(thread, RoctxEnd { range_id: range.id }, Priority::Closing);
        }
        thread.process.count(Count::OpenRanges, -1);
    }
    if range.selected {
        select(thread, -1);
    }
}

fn select(thread: &Thread, change: isize) {
    sheltered(|| {
        let mut open = lock(SELECTED.get_or_init(Mutex::default));
        *open = open.saturating_add_signed(change);
        thread.process.switch(gate::OUTSIDE_RANGE, *open == 0);
    });
}
