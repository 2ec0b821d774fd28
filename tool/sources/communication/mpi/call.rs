//! A call of MPI with its arguments, and what they say of its size.

use std::ops::Deref;

use super::function::{Argument, Counts, Function, Size, Words};
use super::library::{Interface, element};
use crate::sources::communication::call::Call;

pub struct MpiCall<'a> {
    pub call: Call,
    pub mpi: &'static Interface,
    pub function: &'a Function,
    /// They are valid arguments of the function, or such that MPI refuses them unread.
    pub words: &'a mut Words,
    pub original: usize,
}

impl Deref for MpiCall<'_> {
    type Target = Call;

    #[inline(always)]
    fn deref(&self) -> &Call {
        &self.call
    }
}

/// How many elements the arrays of counts have, and which of them is the caller's.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub own: usize,
    pub length: usize,
}

/// No function has more arguments than these, and one that has fewer ignores the rest.
///
/// # Safety
/// `original` must be a function of MPI, and `words` its arguments.
#[inline(always)]
pub unsafe fn forward(original: usize, words: &Words) -> i32 {
    type W = u64;
    type Original = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W) -> i32;
    let [a, b, c, d, e, f, g, h, i, j, k, l, ..] = *words;
    // SAFETY: by the caller's promise.
    unsafe { std::mem::transmute::<usize, Original>(original)(a, b, c, d, e, f, g, h, i, j, k, l) }
}

impl MpiCall<'_> {
    #[inline(always)]
    pub fn forward(&self) -> i32 {
        // SAFETY: the wrapper has given us both.
        unsafe { forward(self.original, self.words) }
    }

    #[inline(always)]
    pub fn word(&self, argument: Argument) -> u64 {
        argument.word(self.words)
    }

    #[inline(always)]
    pub fn int(&self, argument: Argument) -> i32 {
        argument.int(self.words)
    }

    #[inline(always)]
    pub fn comm(&self) -> u64 {
        self.mpi.handle(self.word(self.function.comm))
    }

    /// For an argument that points to handles. The function must use that element.
    #[inline(always)]
    pub fn handle_at(&self, argument: Argument, index: usize) -> u64 {
        // SAFETY: the program has promised MPI as much.
        unsafe { self.mpi.handle_at(self.word(argument), index) }
    }

    /// The same for `int`s.
    #[inline(always)]
    pub fn int_at(&self, argument: Argument, index: usize) -> i32 {
        // SAFETY: as above.
        unsafe { element(self.word(argument), index, false) as i32 }
    }

    /// A test or a probe that does not wait has succeeded only if it has set its flag.
    #[inline(always)]
    pub fn has_found(&self, status: i32) -> bool {
        status == 0 && (!self.function.flag.exists() || self.int_at(self.function.flag, 0) != 0)
    }

    /// The count times the size of the type.
    #[inline(always)]
    pub fn bytes(&self, extent: Extent) -> u64 {
        let Function { size, in_place, is_large, .. } = *self.function;
        let in_place = in_place.filter(|(buffer, _)| self.word(*buffer) == self.mpi.in_place);
        let Some(Size { counts, count, datatype }) = in_place.map(|(_, size)| size).or(size) else {
            return 0;
        };
        let number =
            |word: u64| if is_large { word as i64 } else { (word as i32).into() }.max(0) as u64;
        // SAFETY: the description names the arrays that MPI reads on this rank.
        let count_at = |index| number(unsafe { element(self.word(count), index, is_large) });
        // SAFETY: MPI uses a type if there is something of it.
        let times = |count: u64, datatype| unsafe {
            if count == 0 { 0 } else { count.saturating_mul(self.mpi.size_of(datatype)) }
        };
        let all = 0..extent.length;
        let count = match counts {
            Counts::Single => number(self.word(count)),
            Counts::Own if all.contains(&extent.own) => count_at(extent.own),
            Counts::Own => 0,
            Counts::Sum => all.map(count_at).fold(0, u64::saturating_add),
            Counts::Typed => {
                let each = all.map(|index| times(count_at(index), self.handle_at(datatype, index)));
                return each.fold(0, u64::saturating_add);
            }
        };
        times(count, self.word(datatype))
    }
}
