//! What every record source needs: the traced process, its threads, the time, and the on/off switch.

pub mod clock;
pub mod gate;
pub mod origin;
pub mod process;
pub mod range_stack;
mod recorder;
pub mod roster;
pub mod scoped;
mod step;
pub mod streams;
pub mod thread;

pub use self::process::{Process, notice};
pub use self::thread::Thread;
