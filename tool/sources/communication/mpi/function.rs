//! What `metadata/mpi.api` says of a function, and the arguments of one call of it.

use crate::format::exchange::{Form, Pattern};

/// The arguments of a call, followed by zeros. An `int` has its value in the low half alone.
pub type Words = [u64; 16];

/// An index into [`Words`]. The last stands for an argument that the function does not have.
#[derive(Clone, Copy)]
pub struct Argument(pub u8);

impl Argument {
    #[inline(always)]
    pub fn exists(self) -> bool {
        self.0 != 15
    }

    #[inline(always)]
    pub fn word(self, words: &Words) -> u64 {
        words[usize::from(self.0 % 16)]
    }

    #[inline(always)]
    pub fn int(self, words: &Words) -> i32 {
        self.word(words) as i32
    }

    #[inline(always)]
    pub fn replace(self, words: &mut Words, word: u64) {
        words[usize::from(self.0 % 16)] = word;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Does {
    Init,
    Collective,
    Send,
    Receive,
    SendReceive,
    Probe,
    /// Of persistent requests.
    Start,
    /// It waits for requests, or tests them.
    Complete,
    Cancel,
    FreeRequest,
    /// It makes a communicator with the ranks of `comm`.
    Duplicate,
    /// It makes communicators from some of them, and all of them call it.
    Derive,
    /// It makes a communicator whose ranks have no one parent that they all call it on.
    Assemble,
    FreeCommunicator,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counts {
    Single,
    /// The caller's element of an array.
    Own,
    /// All elements of an array.
    Sum,
    /// The same, each with its element of an array of types.
    Typed,
}

#[derive(Clone, Copy)]
pub struct Size {
    pub counts: Counts,
    pub count: Argument,
    pub datatype: Argument,
}

pub struct Function {
    pub cid: u16,
    pub does: Does,
    pub pattern: Pattern,
    pub form: Form,
    /// Its counts have 64 bits.
    pub is_large: bool,
    /// It has a copy of the code, into which this description is compiled.
    pub is_frequent: bool,
    /// It names only arguments that mean something on every rank. The others may be garbage.
    pub size: Option<Size>,
    /// What holds instead if this buffer is `MPI_IN_PLACE`.
    pub in_place: Option<(Argument, Size)>,
    pub comm: Argument,
    /// The destination or the root.
    pub peer: Argument,
    pub source: Argument,
    pub tag: Argument,
    /// This and `request` are arrays if the function has a `count` of requests, as is `index` if it
    /// has an `outcount`.
    pub status: Argument,
    pub request: Argument,
    pub count: Argument,
    pub flag: Argument,
    pub index: Argument,
    pub outcount: Argument,
    pub message: Argument,
    pub newcomm: Argument,
    pub provided: Argument,
}
