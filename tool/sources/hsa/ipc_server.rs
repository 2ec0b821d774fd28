//! Lets the runtime's thread that serves shared buffers end before the runtime is freed.
//!
//! Up to ROCm 7.2, the last `hsa_shut_down` tells that thread to end and does not wait for it. If the
//! thread is a few milliseconds late, both free one map, and the process aborts. That happens
//! untraced too, but our work at exit gives a late thread more time to do harm.
//!
//! Only the runtime knows which call is the last, and it has no callback between the message and the
//! end. It does free GPU memory there, which no other `hsa_shut_down` does, so we wait in that request.

use crate::sys::local::Word;
use crate::sys::thread::as_guest;
use crate::sys::{self, sockets};

const FREE_MEMORY_OF_GPU: u16 = 0x4b17;
const PATIENCE_MS: u64 = 2000;

/// Runs the runtime's `hsa_shut_down`.
pub fn outlive<T>(shut_down: impl FnOnce() -> T) -> T {
    Word::AwaitsIpcServer.set(1);
    let status = shut_down();
    Word::AwaitsIpcServer.set(0);
    status
}

#[inline]
pub fn before_request(request: u64) {
    if request as u16 == FREE_MEMORY_OF_GPU && Word::AwaitsIpcServer.get() != 0 {
        Word::AwaitsIpcServer.set(0);
        as_guest(await_end);
    }
}

/// The last thing that the thread does is to close its socket.
#[cold]
fn await_end() {
    let name = format!("hsa{}", std::process::id());
    let is_server = |&descriptor: &i32| sockets::has_abstract_name(descriptor, &name);
    let open: Vec<_> = sockets::descriptors().filter(is_server).collect();
    sys::retry(PATIENCE_MS, || (!open.iter().any(is_server)).then_some(()));
}
