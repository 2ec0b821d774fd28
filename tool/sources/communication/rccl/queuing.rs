//! The calls that queue communication, and the groups in which they wait for their launch.
//!
//! The call that launches has the range of correlation ids that were given out during it. A reader
//! finds the kernels by that, so a launch itself costs no more than any other.

use std::cell::Cell;

use super::communicators::{begin, break_promises, collect_due};
use super::task::{Task, is_accepted};
use crate::format::exchange::{Form, Pattern};
use crate::format::payload::Payload;
use crate::sources::communication::call::{Book, Call};
use crate::sources::gpu::launches;
use crate::sources::graphs::{self, CapturedExchange, Frontier};
use crate::sys::memory;

/// By `ncclDataType_t`.
const TYPE_SIZES: [u64; 12] = [1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1];

/// The calls whose streams are being captured and whose kernels are still to come, by thread.
static CAPTURING: Book<Vec<(u32, Frontier, CapturedExchange)>> = Book::new();

pub struct Exchange {
    pub pattern: Pattern,
    /// For an all-to-all with a count for each rank, the address of those.
    pub count: u64,
    pub datatype: i32,
    pub peer: i32,
    pub comm: u64,
    pub stream: u64,
}

impl Task for Exchange {
    #[inline(always)]
    fn perform(self, call: &Call, arguments: impl Payload, forward: impl FnOnce() -> i32) -> i32 {
        let (mut exchange, agent) = begin(call, self.comm, self.pattern, Form::Queued, self.peer);
        let count = match self.pattern {
            Pattern::AllToAllV => sum(self.count, exchange.size),
            _ => self.count,
        };
        exchange.bytes =
            count.saturating_mul(*TYPE_SIZES.get(self.datatype as usize).unwrap_or(&0));
        if launches::is_capturing() {
            await_node(call, self.stream, CapturedExchange { exchange, cid: call.cid });
        }
        launch(call, |from| ((exchange, agent), (from, arguments)), forward)
    }
}

#[inline(never)]
fn sum(counts: u64, size: i32) -> u64 {
    // SAFETY: the program keeps the array during its call.
    let counts = unsafe { memory::words(counts as usize, size.max(0) as usize) };
    counts.into_iter().flatten().fold(0, u64::saturating_add)
}

#[cold]
fn await_node(call: &Call, stream: u64, captured: CapturedExchange) {
    if let Some(frontier) = Frontier::of(stream) {
        CAPTURING.with(|all| all.push((call.thread.tid(), frontier, captured)));
        call.thread.has_group_work.set(true);
    }
}

/// Makes a call that launches what the thread has queued, unless a group is still open.
#[inline(always)]
fn launch<B: Payload>(
    call: &Call,
    arguments: impl FnOnce(u64) -> B,
    forward: impl FnOnce() -> i32,
) -> i32 {
    let thread = call.thread;
    let launches = thread.group_depth.get() == 0;
    let next_id = || if launches { thread.process.next_id() } else { 0 };
    let to = Cell::new(0);
    let forward = || (forward(), to.set(next_id())).0;
    let status = call.make(arguments(next_id()), forward, || to.get());
    if launches && thread.has_group_work.take() {
        finish_group(call, status);
    }
    status
}

#[cold]
fn finish_group(call: &Call, status: i32) {
    let tid = call.thread.tid();
    let captured = CAPTURING.with(|all| Vec::from_iter(all.extract_if(.., |one| one.0 == tid)));
    for (_, frontier, captured) in captured.into_iter().flatten().filter(|_| is_accepted(status)) {
        graphs::note_exchange(frontier, captured);
    }
    if is_accepted(status) { collect_due(call) } else { break_promises(call) }
}

pub struct OpenGroup {}

impl Task for OpenGroup {
    #[inline(always)]
    fn perform(self, call: &Call, arguments: impl Payload, forward: impl FnOnce() -> i32) -> i32 {
        call.thread.group_depth.update(|depth| depth.saturating_add(1));
        call.make(arguments, forward, || ())
    }
}

pub struct CloseGroup {}

impl Task for CloseGroup {
    #[inline(always)]
    fn perform(self, call: &Call, arguments: impl Payload, forward: impl FnOnce() -> i32) -> i32 {
        call.thread.group_depth.update(|depth| depth.saturating_sub(1));
        launch(call, |from| (from, arguments), forward)
    }
}
