//! What the calling thread's stack tells: whether a signal handler is running, and which frames a
//! jump leaves. A *frame* is the value of the stack pointer in a function; deeper ones are lower.

use std::arch::asm;
use std::ops::Range;

use super::signals::{self, Mask};
use super::{PAGE, memory};

/// Frames that are further apart are taken for those of two stacks.
pub const FARTHEST: usize = 1 << 20;

/// The frame of the function into which this is inlined.
#[inline(always)]
pub fn frame() -> usize {
    let pointer;
    // SAFETY: this only reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

/// Whether the function with the frame `outer` has led to this one by ordinary calls, and not by way
/// of a signal handler or of another stack.
#[inline(never)]
pub fn is_called_from(outer: usize) -> bool {
    /// The kernel puts more than this on a stack to run a handler.
    const SMALLEST_HANDLER: usize = 1024;
    let here = frame();
    match outer.wrapping_sub(here) {
        ..SMALLEST_HANDLER => true,
        FARTHEST.. => false,
        _ => search(here..outer, outer) == Found::Nothing,
    }
}

/// Whether a signal handler may be running.
pub fn may_be_in_handler() -> bool {
    const DEEPEST_HANDLER: usize = 64 << 10;
    // What handlers leave behind stays in unused parts of the stack, so that alone proves nothing.
    let here = frame();
    search(here..here + DEEPEST_HANDLER, here) == Found::Handler
        && (Mask::current() != Mask::EMPTY || signals::has_handler_that_blocks_nothing())
}

#[derive(PartialEq, Eq)]
enum Found {
    Nothing,
    Handler,
    EndOfStack,
}

/// Looks for the registers that the kernel saves before it runs a handler. They end with the code
/// segment, four further words, and a pointer to the vector registers a little above. The pages of
/// the range's start and of `mapped` are known to be readable.
fn search(range: Range<usize>, mapped: usize) -> Found {
    const CODE_SEGMENT: u16 = 0x33;
    const TO_POINTER: usize = 5 * 8;
    // SAFETY: the word is aligned, and its page is known to be readable or has been probed.
    let word = |address: usize| unsafe { (address as *const usize).read_volatile() };
    for place in (range.start + 8..range.end).step_by(8) {
        if place % PAGE == 0 && place / PAGE != mapped / PAGE && !memory::is_readable(place) {
            return Found::EndOfStack;
        }
        let above = word(place);
        if (128..1024).contains(&above.wrapping_sub(place))
            && above % 64 == 0
            && place - range.start >= TO_POINTER
            && word(place - TO_POINTER) as u16 == CODE_SEGMENT
        {
            return Found::Handler;
        }
    }
    Found::Nothing
}

/// A jump of the calling thread to an earlier frame.
pub struct Jump {
    target: usize,
    alternate_stack: Range<usize>,
}

impl Jump {
    /// `None` if this glibc scrambles the frame in a way that we do not know.
    ///
    /// # Safety
    /// `buffer` must have been filled by one of glibc's `setjmp` functions.
    pub unsafe fn target_in_buffer(buffer: *const usize) -> Option<usize> {
        const BASE_POINTER: usize = 1;
        const STACK_POINTER: usize = 6;
        unsafe extern "C" {
            fn _setjmp();
        }
        // Where glibc keeps its secret depends on its version, so we have it scramble two known
        // values: a base pointer of zero gives the secret, and our own frame checks it.
        let mut known = [0usize; 25];
        let here: usize;
        // SAFETY: `known` has the size of a `jmp_buf`, nothing jumps to it, and the pushes keep the
        // stack aligned.
        unsafe {
            asm!(
                "push rbp", "push rbp", "xor ebp, ebp", "mov r12, rsp", "call rax", "pop rbp", "pop rbp",
                in("rax") _setjmp, in("rdi") &mut known, out("r12") here, clobber_abi("C"),
            );
        }
        let unscramble = |word: usize| (word ^ known[BASE_POINTER]).rotate_right(17);
        // SAFETY: by the caller's promise.
        let target = unsafe { buffer.add(STACK_POINTER).read() };
        (unscramble(known[STACK_POINTER]) == here).then(|| unscramble(target))
    }

    pub fn to(target: usize) -> Self {
        let mut stack = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: 0, ss_size: 0 };
        // SAFETY: the call only fills `stack`.
        unsafe { libc::syscall(libc::SYS_sigaltstack, 0usize, &mut stack) };
        Self { target, alternate_stack: stack.ss_sp as usize..stack.ss_sp as usize + stack.ss_size }
    }

    /// Whether the function with this frame will never return.
    pub fn leaves(&self, frame: usize) -> bool {
        // Whatever is on the alternate stack began after all that is not, wherever that lies.
        let age = |frame: usize| (!self.alternate_stack.contains(&frame), frame);
        age(frame) < age(self.target)
    }
}
