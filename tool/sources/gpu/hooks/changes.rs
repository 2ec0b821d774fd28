//! The ways to change a signal, other than a store, whose result depends on a relay that is under way.

use crate::runtime::link::{Link, linked};
use crate::sources::gpu::Gpu;
use crate::sources::gpu::timing::has_shared;
use crate::sys::thread::as_sole_guest;

pub fn before_change(signal: u64) {
    if has_shared() {
        Gpu::get().and_then(|gpu| as_sole_guest(|| gpu.signals.before_store(signal)));
    }
}

macro_rules! changes {
    ($($($name:ident)*: $arguments:tt -> $result:ty;)*) => {
        changes!(@each $($($name $arguments $result,)*)*);
    };
    (@each $($name:ident ($($argument:ident),*) $result:ty,)*) => {
        linked! {$(
            fn $name(signal: u64, $($argument: i64),*) -> $result, next {
                before_change(signal);
                next()
            }
        )*}
    };
}

changes! {
    hsa_signal_exchange_relaxed hsa_signal_exchange_scacquire
    hsa_signal_exchange_screlease hsa_signal_exchange_scacq_screl: (value) -> i64;
    hsa_signal_cas_relaxed hsa_signal_cas_scacquire
    hsa_signal_cas_screlease hsa_signal_cas_scacq_screl: (expected, value) -> i64;
    hsa_signal_and_relaxed hsa_signal_and_scacquire
    hsa_signal_and_screlease hsa_signal_and_scacq_screl: (value) -> ();
    hsa_signal_or_relaxed hsa_signal_or_scacquire
    hsa_signal_or_screlease hsa_signal_or_scacq_screl: (value) -> ();
    hsa_signal_xor_relaxed hsa_signal_xor_scacquire
    hsa_signal_xor_screlease hsa_signal_xor_scacq_screl: (value) -> ();
}
