//! What a wrapper hands over to have more done around its call.

use crate::format::payload::Payload;
use crate::sources::communication::call::Call;

/// Holds those of the program's arguments that we read.
pub trait Task {
    fn perform(self, call: &Call, arguments: impl Payload, forward: impl FnOnce() -> i32) -> i32;
}

/// A communicator that does not block answers `ncclInProgress`, and goes on in another thread.
#[inline(always)]
pub fn is_accepted(status: i32) -> bool {
    matches!(status, 0 | 7)
}
