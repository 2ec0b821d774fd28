//! What an event does to a thread's open calls. It is two plain words, so that it stays in registers.

use super::streams::StreamKind;
use crate::format::payload::{Out, Payload, Zeros};

/// A call is known by the frame of its wrapper.
#[derive(Clone, Copy)]
pub struct Step {
    pub frame: usize,
    /// That of a call which begins, or one of the two values that no call has.
    ending: Ending,
}

pub enum Change {
    None,
    Begin(Ending),
    End,
}

impl Step {
    pub const STAY: Self = Self { frame: 0, ending: Ending(0) };

    #[inline(always)]
    pub fn begin(frame: usize, ending: Ending) -> Self {
        Self { frame, ending }
    }

    #[inline(always)]
    pub fn end(frame: usize) -> Self {
        Self { frame, ending: Ending(1) }
    }

    #[inline(always)]
    pub fn change(self) -> Change {
        match self.ending.0 {
            0 => Change::None,
            1 => Change::End,
            _ => Change::Begin(self.ending),
        }
    }
}

/// What it takes to end a call in the program's place.
#[derive(Clone, Copy, Default)]
pub struct Ending(u64);

const IS_CALL: u64 = 1 << 63;
const BEGIN_IS_LOST: u64 = 1 << 62;

impl Ending {
    /// `size` is that of the end's payload, which starts with a return value of `result_size`.
    #[inline(always)]
    pub fn new(kind: StreamKind, id: u16, size: usize, result_size: usize) -> Self {
        let sizes = (size as u64) << 16 | (result_size as u64) << 32;
        Self(IS_CALL | (kind.index() as u64) << 48 | sizes | u64::from(id))
    }

    pub fn with_begin_written(self, is_written: bool) -> Self {
        Self(self.0 | if is_written { 0 } else { BEGIN_IS_LOST })
    }

    pub fn is_begin_written(self) -> bool {
        self.0 & BEGIN_IS_LOST == 0
    }

    pub fn id(self) -> u16 {
        self.0 as u16
    }

    pub fn kind(self) -> StreamKind {
        StreamKind::at((self.0 >> 48) as u8)
    }
}

/// The fields of an abandoned call's end: a return value of -1, and zeros.
impl Payload for Ending {
    fn size(&self) -> usize {
        usize::from((self.0 >> 16) as u16)
    }

    fn put(&self, out: &mut Out) {
        let result_size = usize::from((self.0 >> 32) as u16);
        (0..result_size).for_each(|_| u8::MAX.put(out));
        Zeros(self.size() - result_size).put(out);
    }
}
