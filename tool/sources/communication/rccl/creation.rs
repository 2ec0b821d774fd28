//! The calls that make communicators, and the ids that their ranks all arrive at.

use super::communicators::{self, Place, begin, collect_due, count_use, id_of_handle};
use super::task::{Task, is_accepted};
use crate::format::exchange::{Exchange, Form, NO_PEER, Pattern, UNKNOWN_COMMUNICATOR};
use crate::format::payload::Payload;
use crate::sources::communication::call::Call;
use crate::sources::communication::communicator::{child_id, id_of};
use crate::sys::{self, memory};

/// The size of `ncclUniqueId`, in words. It holds an address and a key, so it is never recorded.
const UNIQUE_ID: usize = 16;
const NO_COLOR: i32 = -1;

/// `places` are those of the handles that the call has made, if it has succeeded.
fn made(call: &Call, status: i32, places: impl IntoIterator<Item = Place>, id: u64) -> i32 {
    if is_accepted(status) {
        places.into_iter().for_each(|place| communicators::promise(call, place, id));
        if call.thread.group_depth.get() == 0 {
            collect_due(call);
        } else {
            call.thread.has_group_work.set(true);
        }
    }
    status
}

pub struct Join {
    pub newcomm: u64,
    pub size: i32,
    pub rank: i32,
    /// Its address, or that of the first of several.
    pub unique_id: u64,
}

impl Task for Join {
    fn perform(self, call: &Call, arguments: impl Payload, forward: impl FnOnce() -> i32) -> i32 {
        let Self { newcomm, size, rank, unique_id } = self;
        // SAFETY: the program keeps the id during its call.
        let key = unsafe { memory::words(unique_id as usize, UNIQUE_ID) };
        let key = key.map_or(UNKNOWN_COMMUNICATOR, id_of);
        // With `NCCL_COMM_ID` set, all unique ids are equal.
        let communicator = child_id(key, [count_use(id_of([key, rank as u64]))]);
        let unknown = Exchange::of_unknown(Pattern::Create, Form::Blocking, NO_PEER);
        call.note_progress();
        let arguments = (Exchange { communicator, rank, size, ..unknown }, arguments);
        made(call, call.make(arguments, forward, || ()), [Place::Filled(newcomm)], communicator)
    }
}

pub struct CreateAll {
    pub newcomm: u64,
    pub size: i32,
}

impl Task for CreateAll {
    fn perform(self, call: &Call, arguments: impl Payload, forward: impl FnOnce() -> i32) -> i32 {
        let id = id_of([call.thread.new_id(), sys::boot_time()]);
        let places =
            (0..self.size.max(0) as u64).map(|rank| Place::Filled(self.newcomm + 8 * rank));
        made(call, call.make(arguments, forward, || ()), places, id)
    }
}

pub struct Split {
    pub comm: u64,
    pub color: i32,
    pub newcomm: u64,
}

impl Task for Split {
    fn perform(self, call: &Call, arguments: impl Payload, forward: impl FnOnce() -> i32) -> i32 {
        let (parent, _) = begin(call, self.comm, Pattern::Create, Form::Blocking, NO_PEER);
        let id = child_id(parent.communicator, [parent.sequence, self.color as u64]);
        let place = (self.color != NO_COLOR).then_some(Place::Due(self.newcomm));
        made(call, call.make((parent, arguments), forward, || ()), place, id)
    }
}

/// The excluded ranks do not call it, so it is none of the parent's collectives.
pub struct Shrink {
    pub comm: u64,
    pub excluded: u64,
    pub count: i32,
    pub newcomm: u64,
}

impl Task for Shrink {
    fn perform(self, call: &Call, arguments: impl Payload, forward: impl FnOnce() -> i32) -> i32 {
        // SAFETY: the program keeps the list during its call.
        let list = unsafe { memory::bytes(self.excluded as usize, 4 * self.count.max(0) as usize) };
        let ranks = list.unwrap_or_default().as_chunks().0.iter();
        // The order of the list does not matter to RCCL.
        let ranks = ranks.fold(0, |all, &rank| all ^ id_of([u32::from_ne_bytes(rank).into()]));
        let key = child_id(id_of_handle(self.comm).unwrap_or(UNKNOWN_COMMUNICATOR), [ranks]);
        let id = child_id(key, [count_use(key)]);
        made(call, call.make(arguments, forward, || ()), [Place::Due(self.newcomm)], id)
    }
}

pub struct Destroy {
    pub comm: u64,
}

impl Task for Destroy {
    fn perform(self, call: &Call, arguments: impl Payload, forward: impl FnOnce() -> i32) -> i32 {
        // First, since another thread may get the handle before the call returns.
        communicators::forget(self.comm);
        call.make(arguments, forward, || ())
    }
}
