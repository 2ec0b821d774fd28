//! The options of a walk.

use super::class::Class;

/// What a walk reads, and how much care it takes.
#[derive(Clone, Copy, Default)]
pub struct Walk<'a> {
    /// Files of other classes are not opened. An operation knows its launch only if the class of
    /// the launching call is here.
    pub classes: &'a [Class],
    /// Fill in [`Call::arguments`].
    pub arguments: bool,
    /// Visit calls in step with everything else, and not a packet ahead. This is slower, and with
    /// `Roctx` among the classes it fills in [`Operation::range`].
    pub in_step: bool,
    /// Read HIP and HSA calls only for the launches of operations, and do not visit them.
    pub launches_only: bool,
}
