//! Lets other hosts see how a host's processes stand, although their staging files are out of reach.
//!
//! One launcher of the host writes a small *beat* every few seconds. For a process that has stopped
//! getting on, it also copies what is staged. The program takes no part in this, so it works whatever
//! state that is in, and a healthy job writes nothing but the beat.

mod files;
mod writer;

pub use self::files::{Beat, is_pulse_file, read_tails};
pub use self::writer::{INTERVAL, Pulse};
