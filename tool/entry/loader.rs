//! Learns of each library as it is loaded, before any of its code has run.
//!
//! The `_init` of every shared library calls `__gmon_start__` if anyone defines it: after relocation,
//! and before the library's constructors and those of its users. Wrapping `dlopen` instead would
//! change whose `RUNPATH` it searches, and `LD_AUDIT` would load a second C library.

use std::ffi::{c_int, c_void};

use super::next::Next;
use crate::runtime::{hip, symbols};
use crate::settings::settings;
use crate::sources::api::HOOKS;
use crate::sources::{counters, roctx, stacks, switches};
use crate::sys::elf::{self, Object};
use crate::sys::loads;
use crate::sys::thread::as_guest;

/// Passes the return address, which lies in the library, to [`initialising`].
#[cfg_attr(preload, unsafe(no_mangle))]
#[unsafe(naked)]
pub extern "C" fn __gmon_start__() {
    std::arch::naked_asm!("mov rdi, [rsp]", "jmp {}", sym initialising)
}

extern "C" fn initialising(caller: usize) {
    loads::note_change();
    super::life::prepare();
    as_guest(|| {
        let library = elf::containing(caller).filter(is_foreign)?;
        if roctx::is_provider(&library) {
            roctx::hook_library(library);
        }
        let settings = settings()?;
        if hip::is_runtime(&library) {
            hip::hook_library(library, HOOKS, settings, true);
        }
        symbols::hook_library(&library, HOOKS, settings);
        counters::hook_library(&library);
        switches::hook_library(&library, settings);
        stacks::python::note_library(&library, settings);
        Some(())
    });
}

/// What takes a library's place may have no `_init`, or call the `__gmon_start__` of a program built
/// with `-pg`. Unlike `dlopen`, this function does not care who calls it.
///
/// # Safety
/// As for the C library's function.
#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C-unwind" fn dlclose(library: *mut c_void) -> c_int {
    type Function = unsafe extern "C-unwind" fn(*mut c_void) -> c_int;
    // SAFETY: the argument is the caller's, and the C library defines the function.
    let status = unsafe { std::mem::transmute::<usize, Function>(Next::Unload.address())(library) };
    loads::note_change();
    status
}

pub fn is_foreign(library: &Object) -> bool {
    !library.contains(initialising as *const () as usize, 0)
}
