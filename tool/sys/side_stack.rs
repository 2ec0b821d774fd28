//! Stacks for our own work, which a signal handler or a coroutine may have no room for.

use std::arch::naked_asm;

use super::PAGE;
use super::free_list::FreeList;
use super::memory::fresh_pages;

/// Only the pages that are touched cost anything.
const SIZE: usize = 128 << 10;

/// Each entry is the topmost 16 bytes of a stack.
static UNUSED: FreeList = FreeList::new();

/// Runs `work`, which must not unwind, on one of them; or on the present stack, if memory has run out.
/// Signals must be blocked: the kernel would take an alternate stack that we have left for free.
pub fn run(mut work: &mut dyn FnMut()) {
    extern "C" fn enter(work: &mut &mut dyn FnMut()) {
        work();
    }
    let Some(top) = UNUSED.pop().or_else(new_stack) else { return work() };
    // SAFETY: the stack is ours alone until it is handed back, and is never unmapped.
    unsafe {
        switch(&mut work, enter, top);
        UNUSED.push(top);
    }
}

fn new_stack() -> Option<*mut u8> {
    let guard = fresh_pages(PAGE + SIZE)?;
    // SAFETY: the page is the first of the mapping just made.
    unsafe { libc::mprotect(guard.cast(), PAGE, libc::PROT_NONE) };
    Some(guard.wrapping_add(PAGE + SIZE - 16))
}

/// The directives let a debugger follow the way back to the program's stack.
#[unsafe(naked)]
unsafe extern "C" fn switch(
    work: &mut &mut dyn FnMut(),
    enter: extern "C" fn(&mut &mut dyn FnMut()),
    top: *mut u8,
) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}
