//! RCCL's functions that queue communication, group it, or make a communicator.
//!
//! Every build exports all its functions, and calls the same table from them whether or not it offers
//! that to rocprofiler-register. So the symbols reach every call.

mod communicators;
mod creation;
mod queuing;
mod task;

pub use self::communicators::prepare;
pub use self::creation::{CreateAll, Destroy, Join, Shrink, Split};
pub use self::queuing::{CloseGroup, Exchange, OpenGroup};
use self::task::Task;
use super::call::Call;
use crate::apis::ApiId;
use crate::format::payload::Payload;

/// These calls are followed during a pause too.
#[inline(always)]
pub fn enter(_: impl FnOnce() -> i32, trace: impl FnOnce() -> i32) -> i32 {
    trace()
}

/// # Safety
/// `task` must hold the arguments of the call.
#[inline(always)]
pub unsafe fn trace<B: Payload>(
    cid: u16,
    task: impl Task,
    arguments: impl FnOnce() -> B,
    forward: impl FnOnce() -> i32,
    _results: (),
) -> i32 {
    match Call::enter(ApiId::RCCL, cid) {
        Some(call) => task.perform(&call, arguments(), forward),
        None => forward(),
    }
}
