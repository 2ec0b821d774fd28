//! The process's RCCL communicators. In a group, or if it does not block, one is ready only later.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use crate::apis::ApiId;
use crate::format::events::NO_AGENT;
use crate::format::exchange::{Exchange, Form, Pattern};
use crate::sources::communication::by_handle::ByHandle;
use crate::sources::communication::call::{Book, Call};
use crate::sources::communication::communicator::Communicator;
use crate::sources::memory;
use crate::sys::elf::Object;
use crate::sys::memory::words;
use crate::sys::thread::as_guest;

const QUESTIONS: [&str; 4] =
    ["ncclCommGetAsyncError", "ncclCommUserRank", "ncclCommCount", "ncclCommCuDevice"];
const MOST_PROMISED: usize = 1024;

static ADDRESSES: [AtomicUsize; QUESTIONS.len()] = [const { AtomicUsize::new(0) }; _];
static KNOWN: Book<Known> = Book::new();

#[derive(Default)]
struct Known {
    /// Each with its GPU, once it has been asked.
    by_handle: ByHandle<(Communicator, Option<i32>)>,
    /// The newest first.
    promised: Vec<Promise>,
    uses: FxHashMap<u64, u64>,
}

/// The program's variable for a new handle.
pub enum Place {
    /// RCCL has stored the handle. The program may copy it and give the variable up, even in a group.
    Filled(u64),
    /// It stores it when the communicator is ready.
    Due(u64),
}

/// A communicator that must not be asked anything yet.
#[derive(Clone, Copy, PartialEq)]
struct Promise {
    /// One of these two is 0.
    place: u64,
    handle: u64,
    id: u64,
    /// The thread that waits for it, or 0.
    tid: u32,
}

pub fn prepare(library: &Object) {
    for (name, address) in QUESTIONS.iter().zip(&ADDRESSES) {
        address.store(library.function(name).unwrap_or(0), Relaxed);
    }
}

/// How often this has been asked of `key` before.
pub fn count_use(key: u64) -> u64 {
    KNOWN
        .with(|known| *known.uses.entry(key).and_modify(|uses| *uses += 1).or_default())
        .unwrap_or(0)
}

pub fn id_of_handle(comm: u64) -> Option<u64> {
    KNOWN.with(|known| Some(known.by_handle.get(comm)?.0.id))?
}

pub fn forget(comm: u64) {
    KNOWN.with(|known| {
        known.promised.retain(|promised| promised.handle != comm);
        known.by_handle.remove(comm)
    });
}

fn handle_at(place: u64) -> u64 {
    // SAFETY: the place is probed first.
    unsafe { words(place as usize, 1) }.map_or(0, |words| words[0])
}

pub fn promise(call: &Call, place: Place, id: u64) {
    let (place, handle) = match place {
        Place::Filled(place) => (0, handle_at(place)),
        Place::Due(place) => (place, 0),
    };
    KNOWN.with(|known| {
        known.promised.retain(|promised| (promised.place, promised.handle) != (place, handle));
        known.promised.truncate(MOST_PROMISED);
        known.promised.insert(0, Promise { place, handle, id, tid: call.thread.tid() });
    });
}

/// For a thread whose group has failed. RCCL may have freed its new communicators.
pub fn break_promises(call: &Call) {
    KNOWN.with(|known| known.promised.retain(|promised| promised.tid != call.thread.tid()));
}

/// For a thread whose last promises are due, since it has left all groups. The program may reuse
/// the places from now on, so those that are still empty are only searched for a handle in use.
#[inline(never)]
pub fn collect_due(call: &Call) {
    let tid = call.thread.tid();
    collect(call, |promise, _| promise.tid == tid);
    KNOWN.with(|known| {
        known.promised.iter_mut().filter(|it| it.tid == tid).for_each(|it| it.tid = 0)
    });
}

fn collect(call: &Call, is_wanted: impl Fn(&Promise, u64) -> bool) {
    for promise in KNOWN.with(|known| known.promised.clone()).unwrap_or_default() {
        let comm = if promise.place == 0 { promise.handle } else { handle_at(promise.place) };
        if comm != 0 && is_wanted(&promise, comm) {
            KNOWN.with(|known| {
                known.promised.retain(|other| *other != promise);
                known.by_handle.insert(comm, (Communicator::new(promise.id, -1, -1), None));
            });
            describe(call, comm);
        }
    }
}

/// Any other question to a communicator that is not ready would put it in error.
fn describe(call: &Call, comm: u64) -> Option<()> {
    let ask = |question: usize| {
        type Question = unsafe extern "C-unwind" fn(u64, *mut i32) -> i32;
        let (address, mut answer) = (ADDRESSES[question].load(Relaxed), -1);
        // SAFETY: RCCL has given out the handle, and each of these functions stores one number.
        let status =
            unsafe { std::mem::transmute::<usize, Option<Question>>(address)?(comm, &mut answer) };
        (status == 0).then_some(answer)
    };
    let (rank, size, agent) = as_guest(|| {
        ask(0).filter(|&state| state == 0)?;
        let agent = memory::agent_of(ask(3)?.try_into().ok()?);
        Some((ask(1)?, ask(2)?, agent.map_or(NO_AGENT, u32::cast_signed)))
    })??;
    let announcement = KNOWN.with(|known| {
        let (communicator, known_agent) = known.by_handle.get(comm)?;
        (communicator.rank, communicator.size, *known_agent) = (rank, size, Some(agent));
        Some(communicator.announcement(ApiId::RCCL, agent))
    })??;
    call.record(announcement);
    Some(())
}

/// Numbers an exchange, and gives the GPU that it runs on.
#[inline(always)]
pub fn begin(call: &Call, comm: u64, pattern: Pattern, form: Form, peer: i32) -> (Exchange, i32) {
    call.note_progress();
    let begun = KNOWN.with_plain(
        #[inline(always)]
        |known| match known.by_handle.get(comm)? {
            (communicator, Some(agent)) => Some((communicator.begin(pattern, form, peer), *agent)),
            (_, None) => None,
        },
    );
    begun.flatten().unwrap_or_else(|| begin_first(call, comm, pattern, form, peer))
}

/// For the first use of a communicator that was not ready when it was made.
#[cold]
fn begin_first(call: &Call, comm: u64, pattern: Pattern, form: Form, peer: i32) -> (Exchange, i32) {
    if id_of_handle(comm).is_some() {
        describe(call, comm);
    } else {
        collect(call, |_, found| found == comm);
    }
    let begun = KNOWN.with(|known| {
        let (communicator, agent) = known.by_handle.get(comm)?;
        Some((communicator.begin(pattern, form, peer), agent.unwrap_or(NO_AGENT)))
    });
    begun.flatten().unwrap_or((Exchange::of_unknown(pattern, form, peer), NO_AGENT))
}
