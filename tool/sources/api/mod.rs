//! One wrapper for each function of each API, generated from `metadata/*.api`.

pub mod call;
mod unknown;

use std::sync::atomic::AtomicUsize;

use super::{communication, graphs, memory, streams, switches};
use crate::runtime::hook::{Hook, Hooks};

pub static HOOKS: Hooks = Hooks {
    described: generated::HOOKS,
    observers: &[
        streams::CREATIONS,
        streams::WAITS,
        graphs::OBSERVERS,
        memory::OBSERVERS,
        memory::GRAPH_OBSERVERS,
        switches::OBSERVERS,
    ],
    borrowed: &[graphs::FUNCTIONS, memory::DEVICE_FUNCTIONS, memory::GRAPH_FUNCTIONS],
    wrap_unknown: unknown::wrap,
    prepare: communication::prepare,
};

/// Defines the module of one wrapper. `$enter` is the module of [`call`] that suits it, with the
/// arguments of its two functions, and `$begin` and `$end` make the payloads.
#[cfg(preload)]
macro_rules! wrapper {
    ($module:ident($($argument:ident: $type:ty),*) -> $result:ty, $enter:ident[$($early:expr),*]($($detail:expr),*), $begin:expr, $end:expr) => {
        mod $module {
            use super::*;

            pub static ORIGINAL: AtomicUsize = AtomicUsize::new(0);

            #[inline(always)]
            unsafe fn forward($($argument: $type),*) -> $result {
                type Original = unsafe extern "C-unwind" fn($($type),*) -> $result;
                // SAFETY: the hook stored the runtime's function of this type before exposing the wrapper.
                unsafe { std::mem::transmute::<usize, Original>(ORIGINAL.load(std::sync::atomic::Ordering::Relaxed))($($argument),*) }
            }

            // Apart from `traced`, so that a paused call is a test and a jump, with no stack frame.
            pub unsafe extern "C-unwind" fn wrapper($($argument: $type),*) -> $result {
                // SAFETY: the arguments are the caller's, passed on unchanged.
                unsafe {
                    call::$enter::enter(
                        $($early,)*
                        #[inline(always)] move || forward($($argument),*),
                        #[inline(always)] move || traced($($argument),*),
                    )
                }
            }

            #[inline(never)]
            unsafe extern "C-unwind" fn traced($($argument: $type),*) -> $result {
                // SAFETY: as above. The payloads read only what the description marks as a string or a result.
                unsafe { call::$enter::trace($($detail,)* $begin, #[inline(always)] move || forward($($argument),*), $end) }
            }
        }
    };
}

/// The same for a function of MPI, whose arguments are all words. `$rest` fills up the array of them.
#[cfg(preload)]
macro_rules! mpi_wrapper {
    ($module:ident($($argument:ident),*) [$($rest:literal)*], $function:expr) => {
        mod $module {
            use super::*;

            pub static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
            const FUNCTION: Function = $function;

            pub unsafe extern "C-unwind" fn wrapper($($argument: u64),*) -> i32 {
                let original = ORIGINAL.load(std::sync::atomic::Ordering::Relaxed);
                let words = &mut [$($argument,)* $($rest),*];
                // SAFETY: the hook stored the function before exposing the wrapper, and the arguments are the caller's.
                unsafe {
                    if const { FUNCTION.is_frequent } {
                        mpi::trace(&FUNCTION, original, words)
                    } else {
                        mpi::trace_shared(&FUNCTION, original, words)
                    }
                }
            }
        }
    };
}

/// The command and the tests install no wrapper, and 750 of them would double their build time.
#[cfg(not(preload))]
macro_rules! wrapper {
    ($module:ident $($rest:tt)*) => {
        use absent as $module;
    };
}

#[cfg(not(preload))]
use wrapper as mpi_wrapper;

#[cfg(not(preload))]
mod absent {
    pub static ORIGINAL: super::AtomicUsize = super::AtomicUsize::new(0);

    pub fn wrapper() {}
}

#[allow(clippy::all, unsafe_code, non_camel_case_types, non_snake_case, reason = "generated")]
#[cfg_attr(not(preload), allow(dead_code, unused_imports, reason = "there are no wrappers"))]
mod generated {
    use super::*;
    use crate::apis::{ApiId, GroupId};
    use crate::format::events::NO_STREAM;
    use crate::format::exchange::{Form, NO_PEER, Pattern};
    use crate::format::labels::Transfer;
    use crate::format::payload::{Out, Payload};
    use crate::runtime::hook::Capturable;
    use crate::sources::communication::mpi::function::{Argument, Counts, Does, Function, Size};
    use crate::sources::communication::{mpi, rccl};
    use crate::sources::context;

    include!(concat!(env!("OUT_DIR"), "/api_wrappers.rs"));
}
