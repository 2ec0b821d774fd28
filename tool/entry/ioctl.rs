//! The way to the kernel driver.

use std::ffi::c_int;

use crate::sources::gpu::prefetches;
use crate::sources::hsa::ipc_server;
use crate::sources::kfd;

/// # Safety
/// As for the C library's function. That one is variadic, which stable Rust cannot define; on
/// x86-64 the third argument arrives in the same register either way.
#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C-unwind" fn ioctl(descriptor: c_int, request: u64, argument: usize) -> c_int {
    ipc_server::before_request(request);
    // SAFETY: the arguments are the caller's.
    let call = || unsafe { kfd::ioctl(descriptor, request, argument) };
    prefetches::watch(descriptor, request, argument, call)
}
