//! One wrapper for each HIP and HSA function, generated from `metadata/*.api`.

pub mod call;

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::settings::{Domains, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Hip,
    HipCompiler,
    Core,
    Amd,
    Finalizer,
    Image,
}

impl Table {
    pub fn domain(self) -> Domains {
        match self {
            Self::Hip => Domains::HIP_RUNTIME,
            Self::HipCompiler => Domains::of_group(crate::apis::GroupId::HIP_COMPILER),
            Self::Core => Domains::HSA_CORE,
            Self::Amd => Domains::of_group(crate::apis::GroupId::HSA_AMD),
            Self::Finalizer => Domains::of_group(crate::apis::GroupId::HSA_FINALIZER),
            Self::Image => Domains::of_group(crate::apis::GroupId::HSA_IMAGE),
        }
    }

    pub fn hooks(self) -> impl Iterator<Item = &'static Hook> {
        generated::HOOKS.iter().filter(move |hook| hook.table == self)
    }

    /// The slots of the newest layout that we know.
    pub fn known_slots(self) -> usize {
        self.hooks().filter_map(|hook| hook.slot).max().map_or(0, |last| usize::from(last) + 1)
    }
}

/// A wrapper and where it can be put. A function with several symbols has a hook for each.
pub struct Hook {
    pub name: &'static str,
    pub table: Table,
    /// In the newest layout of the table.
    pub slot: Option<u16>,
    /// What a HIP that has no table exports it as.
    pub symbol: Option<&'static str>,
    queues: bool,
    captures: bool,
    wrapper: *const (),
    original: &'static AtomicUsize,
}

// SAFETY: the pointer is the address of a function.
unsafe impl Sync for Hook {}

impl Hook {
    /// Even when HIP calls are not recorded, those that queue work say whose it is and how large.
    pub fn is_wanted(&self, settings: &Settings) -> bool {
        let explains_work =
            self.table == Table::Hip && self.queues && settings.domains.intersects(Domains::GPU);
        let is_asked = settings.domains.intersects(self.table.domain()) || explains_work;
        (is_asked && settings.selects(self.name))
            || (self.captures && settings.domains.intersects(Domains::KERNELS))
    }

    /// Where the next function is kept, if `function` is this wrapper.
    pub fn beneath(&self, function: usize) -> Option<&'static AtomicUsize> {
        (self.wrapper as usize == function).then_some(self.original)
    }

    /// Makes the wrapper call `original`, and returns its address.
    pub fn wrap(&self, original: usize) -> usize {
        self.original.store(original, Ordering::Release);
        self.wrapper as usize
    }

    /// Puts the wrapper in a table's slot. A null slot stays null.
    pub fn wrap_slot(&self, slot: &AtomicUsize) {
        let original = slot.load(Ordering::Acquire);
        if original != 0 && original != self.wrapper as usize {
            slot.store(self.wrap(original), Ordering::Release);
        }
    }
}

/// Defines the module of one wrapper. `$enter` is the function of [`call`] that suits it, and
/// `$begin` and `$end` make the payloads.
#[cfg(preload)]
macro_rules! wrapper {
    ($module:ident($($argument:ident: $type:ty),*) -> $result:ty, $enter:ident($($detail:expr),*), $begin:expr, $end:expr) => {
        mod $module {
            use super::*;

            pub static ORIGINAL: AtomicUsize = AtomicUsize::new(0);

            #[inline(always)]
            unsafe fn forward($($argument: $type),*) -> $result {
                type Original = unsafe extern "C-unwind" fn($($type),*) -> $result;
                // SAFETY: the hook stored the runtime's function of this type before exposing the wrapper.
                unsafe { std::mem::transmute::<usize, Original>(ORIGINAL.load(Ordering::Relaxed))($($argument),*) }
            }

            // Apart from `traced`, so that a paused call is a test and a jump, with no stack frame.
            pub unsafe extern "C-unwind" fn wrapper($($argument: $type),*) -> $result {
                // SAFETY: the arguments are the caller's, passed on unchanged.
                unsafe {
                    call::$enter::enter(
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

/// The command and the tests install no wrapper, and 750 of them would double their build time.
#[cfg(not(preload))]
macro_rules! wrapper {
    ($module:ident $($rest:tt)*) => {
        use absent as $module;
    };
}

#[cfg(not(preload))]
mod absent {
    pub static ORIGINAL: super::AtomicUsize = super::AtomicUsize::new(0);

    pub fn wrapper() {}
}

#[allow(clippy::all, non_camel_case_types, non_snake_case, reason = "generated")]
#[cfg_attr(not(preload), allow(dead_code, unused_imports, reason = "there are no wrappers"))]
mod generated {
    use super::*;
    use crate::capture::streams::Api;
    use crate::format::labels::Transfer;
    use crate::format::payload::{Out, Payload};

    include!(concat!(env!("OUT_DIR"), "/api_wrappers.rs"));
}
