//! Wraps the handlers that the runtime's event thread calls when a signal has come.
//!
//! The exit waits for those that are due. And each harvests first, as a wait does: HIP learns of
//! completions this way too, and passes them on to threads that call nothing of HSA's.

use std::ffi::c_void;

use super::waits::harvest;
use crate::runtime::link::{Link, linked};
use crate::sources::gpu::handlers;
use crate::sources::gpu::rocr::{SUCCESS, Status};

type Handler = unsafe extern "C-unwind" fn(i64, *mut c_void) -> bool;

linked! {
    fn hsa_amd_signal_async_handler(
        signal: u64, condition: u32, value: i64, handler: Option<Handler>, argument: *mut c_void
    ) -> Status, next {
        type Register = unsafe extern "C-unwind" fn(u64, u32, i64, Handler, *mut c_void) -> Status;
        let Some(handler) = handler else { return next() };
        let callback = Box::into_raw(Box::new(Callback { handler, argument, _waiting: handlers::Waiting::new() }));
        // SAFETY: the caller's call, with a handler that calls its own. One that was refused never runs.
        unsafe {
            let status = LINK.next::<Register>()(signal, condition, value, call_back, callback.cast());
            if status != SUCCESS {
                drop(Box::from_raw(callback));
            }
            status
        }
    }
}

struct Callback {
    handler: Handler,
    argument: *mut c_void,
    _waiting: handlers::Waiting,
}

unsafe extern "C-unwind" fn call_back(value: i64, callback: *mut c_void) -> bool {
    harvest();
    // SAFETY: this is the box made above. The runtime calls no handler again that has returned false.
    unsafe {
        let Callback { handler, argument, .. } = *callback.cast();
        let again = handler(value, argument);
        if !again {
            drop(Box::from_raw(callback.cast::<Callback>()));
        }
        again
    }
}
