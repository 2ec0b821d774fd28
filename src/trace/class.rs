//! What kind of events a stream file holds.

use super::api::ApiName;

/// The stream classes of docs/trace-format.md.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Names,
    CounterNames,
    Calls(ApiName),
    Roctx,
    Operations,
    Process,
    Driver,
    Samples,
    Context,
    Memory,
    Stacks,
    Communication,
    /// Added by a later version.
    Unknown,
}

impl Class {
    /// The class that has this id in every trace. The metadata says which ids hold calls.
    pub(super) fn with_fixed_id(id: u16) -> Option<Self> {
        Some(match id {
            0 => Self::Names,
            1 => Self::CounterNames,
            5 => Self::Roctx,
            6 => Self::Operations,
            7 => Self::Process,
            8 => Self::Driver,
            9 => Self::Samples,
            10 => Self::Context,
            11 => Self::Memory,
            12 => Self::Stacks,
            15 => Self::Communication,
            _ => return None,
        })
    }

    pub fn holds_calls(self) -> bool {
        matches!(self, Self::Calls(_))
    }
}
