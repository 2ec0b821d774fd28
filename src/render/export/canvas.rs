//! What a timeline's file format is asked to draw.

use std::{fmt, io};

use crate::analysis::axis::Axis;
use crate::analysis::capture::Condition;
use crate::render::fields::{self, Part};
use crate::render::origin::Origin;
use crate::trace::rows::Row;
use crate::trace::{Stack, Trace, Value};
use crate::util::format::text;

#[derive(Clone, Copy)]
pub struct Track {
    /// Unique in the file.
    pub id: u32,
    pub pid: u32,
    /// Made up unless the track is a thread's own.
    pub tid: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Process,
    Thread,
    Other,
    Counter,
    /// A counter of bytes.
    Bytes,
}

#[derive(Clone, Copy)]
pub enum Details<'a> {
    Of(&'a Row<'a>),
    Arguments(&'a [(&'a str, Value<'a>)]),
}

/// A thing as it is drawn.
pub struct Span<'a> {
    pub name: &'a [u8],
    pub category: &'a str,
    pub is_instant: bool,
    pub details: Details<'a>,
    pub origin: &'a Origin,
    /// A result of [`Canvas::define_stack`].
    pub stack: Option<u64>,
    /// What its stack weighs in a flame graph.
    pub gpu_time: Option<u64>,
    pub start: u64,
    /// `None` if it never ended.
    pub end: Option<u64>,
    /// When the call began that queued this GPU work, if that call is drawn.
    pub launched: Option<u64>,
}

/// A frame of a stack. Without a line, its file is its program or library, or is empty.
pub struct Site<'a> {
    pub function: &'a [u8],
    pub file: &'a [u8],
    pub line: u32,
}

/// A span's part in the arrow from a launch to its GPU work.
#[derive(Clone, Copy)]
pub enum Link {
    None,
    Launch { id: u64 },
    Work { id: u64, thread: Track, launched: u64 },
}

/// A file format. Times are nanoseconds from the timeline's zero.
pub trait Canvas {
    /// Whether spans must come in the order of their starts, which takes a second pass over the
    /// trace. Otherwise all but ranges come as they end.
    const IS_SORTED: bool;

    /// Comes before all else. Nothing that is drawn starts before `first`.
    fn begin(&mut self, _starts: &[(&Trace, Axis)], _first: u64) -> io::Result<()> {
        Ok(())
    }
    fn declare(&mut self, track: Track, kind: Kind, name: &str, process: Track) -> io::Result<()>;
    /// Takes at least one frame, from the outermost on, and returns a number that is not 0.
    fn define_stack(&mut self, sites: &[Site]) -> u64;
    fn span(&mut self, track: Track, span: &Span, link: Link) -> io::Result<()>;
    fn counter(&mut self, track: Track, name: &str, time: u64, value: f64) -> io::Result<()>;
    fn finish(self, condition: &Condition) -> io::Result<()>;
}

impl Details<'_> {
    #[inline]
    pub fn each<E>(
        self,
        mut visit: impl FnMut(Part, &str, &Value) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Of(row) => fields::each(row, |part, name, value| visit(part, &name, &value)),
            Self::Arguments(list) => {
                list.iter().try_for_each(|(name, value)| visit(Part::Argument, name, value))
            }
        }
    }
}

impl<'a> Site<'a> {
    /// From the outermost on.
    pub fn all_of(stack: &'a Stack) -> Vec<Self> {
        let gap =
            stack.is_truncated.then_some(Self { function: b"[truncated]", file: b"", line: 0 });
        let frames = stack.frames.iter().rev().map(|frame| Self {
            function: &frame.function,
            file: if frame.file.is_empty() { &frame.module } else { &frame.file },
            line: frame.line,
        });
        gap.into_iter().chain(frames).collect()
    }
}

impl fmt::Display for Site<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let function = text(self.function);
        match (self.file, self.line) {
            (b"", _) => write!(out, "{function}"),
            (file, 0) => write!(out, "{function} ({})", text(file)),
            (file, line) => write!(out, "{function} ({}:{line})", text(file)),
        }
    }
}
