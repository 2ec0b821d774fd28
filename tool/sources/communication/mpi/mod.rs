//! MPI, for every library and language. All functions share one path, which their description steers.

mod call;
mod communicators;
mod exchanges;
pub mod function;
mod handles;
mod library;
mod requests;

use self::call::{MpiCall, forward};
use self::function::{Does, Function, Words};
use self::library::Interface;
pub use self::library::prepare;
use super::call::Call;
use crate::apis::ApiId;

/// # Safety
/// `original` must be the function that is described, and `words` its arguments.
#[inline(never)]
pub unsafe fn trace_shared(function: &Function, original: usize, words: &mut Words) -> i32 {
    // SAFETY: passed on to the caller.
    unsafe { trace(function, original, words) }
}

/// # Safety
/// As for [`trace_shared`].
#[inline(always)]
pub unsafe fn trace(function: &Function, original: usize, words: &mut Words) -> i32 {
    let mpi = Interface::get();
    if let Some(mpi) = mpi.filter(|_| function.does == Does::FreeCommunicator) {
        // Also inside another call, where the program's own callback may do it.
        // SAFETY: the argument is the place of the handle.
        communicators::forget(unsafe { mpi.handle_at(function.comm.word(words), 0) });
    }
    let (Some(mpi), Some(call)) = (mpi, Call::enter(ApiId::MPI, function.cid)) else {
        // SAFETY: passed on to the caller.
        return unsafe { forward(original, words) };
    };
    let call = &mut MpiCall { call, mpi, function, words, original };
    match function.does {
        Does::Collective => exchanges::collective(call),
        Does::Send => exchanges::send(call),
        Does::Receive | Does::SendReceive => exchanges::receive(call),
        Does::Probe => exchanges::probe(call),
        Does::Start => requests::start(call),
        Does::Complete => requests::complete(call),
        Does::Cancel => requests::cancel(call),
        Does::FreeRequest => requests::free(call),
        Does::Init => communicators::init(call),
        Does::Duplicate | Does::Derive | Does::Assemble => communicators::create(call),
        Does::FreeCommunicator | Does::Other => call.make((), || call.forward(), || ()),
    }
}
