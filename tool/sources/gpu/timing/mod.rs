//! From submitted work to its times.
//!
//! The GPU stamps a packet's times into its completion signal. Work that has none gets one of ours.
//! Work that has one of the program's keeps it, and [`Signals`] reads the stamps before they are lost.

mod chunks;
mod relay;
mod signals;
mod ticks;
mod track;

pub use self::chunks::{Chunks, NoteRef};
pub use self::relay::{RelayNumber, Route};
pub use self::signals::{Claim, Signals, has_shared};
pub use self::ticks::plausible;
pub use self::track::{NoteWriter, Track};
