//! The calls that make HIP's streams, and those that wait for them.

use super::observer::observers;
use super::{context, stacks};
use crate::capture::{Thread, gate};
use crate::format::events::StreamCreated;
use crate::format::payload::Address;
use crate::settings::Domains;

observers! { CREATIONS if |settings| settings.domains.intersects(Domains::GPU);
    fn hipStreamCreate(stream: Created), thread, next {
        stream.note(thread, next())
    }

    fn hipStreamCreateWithFlags(stream: Created, flags: u32), thread, next {
        stream.note(thread, next())
    }

    fn hipStreamCreateWithPriority(stream: Created, flags: u32, priority: i32), thread, next {
        stream.note(thread, next())
    }

    fn hipExtStreamCreateWithCUMask(stream: Created, words: u32, mask: usize), thread, next {
        stream.note(thread, next())
    }

    fn hipExecutionCtxStreamCreate(stream: Created, context: usize, flags: u32, priority: i32), thread, next {
        stream.note(thread, next())
    }
}

observers! { WAITS if stacks::are_wanted;
    fn hipDeviceSynchronize(), thread, next {
        with_stacks(thread, NAME, next)
    }

    fn hipCtxSynchronize(), thread, next {
        with_stacks(thread, NAME, next)
    }

    fn hipExecutionCtxSynchronize(context: usize), thread, next {
        with_stacks(thread, NAME, next)
    }

    fn hipStreamSynchronize(stream: usize), thread, next {
        with_stacks(thread, NAME, next)
    }

    fn hipStreamSynchronize_spt(stream: usize), thread, next {
        with_stacks(thread, NAME, next)
    }

    fn hipEventSynchronize(event: usize), thread, next {
        with_stacks(thread, NAME, next)
    }
}

/// Where HIP puts the handle of a new stream.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Created(*const u64);

impl Created {
    /// Handles come back, so this is written even while the recording is paused.
    #[expect(unsafe_code)]
    fn note(self, thread: &Thread, status: i32) -> i32 {
        if status == 0 && thread.is_current() {
            // SAFETY: the runtime has just written there.
            let stream = Address(unsafe { self.0.read_unaligned() });
            let correlation_id = thread.process.next_id();
            context::record(thread, StreamCreated { correlation_id, stream });
        }
        status
    }
}

fn with_stacks(thread: &Thread, function: &str, wait: impl FnOnce() -> i32) -> i32 {
    if gate::is_open() {
        context::note_call(thread, function, stacks::capture(thread));
    }
    wait()
}
