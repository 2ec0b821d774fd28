//! What kind of events a stream file holds.

/// The stream classes of docs/trace-format.md.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Names,
    CounterNames,
    Hip,
    Hsa,
    Kfd,
    Roctx,
    Operations,
    Process,
    Driver,
    Samples,
    /// Added by a later version.
    Unknown,
}

impl Class {
    /// In the order of their ids.
    pub const ALL: [Self; 11] = [
        Self::Names,
        Self::CounterNames,
        Self::Hip,
        Self::Hsa,
        Self::Kfd,
        Self::Roctx,
        Self::Operations,
        Self::Process,
        Self::Driver,
        Self::Samples,
        Self::Unknown,
    ];

    pub fn holds_calls(self) -> bool {
        matches!(self, Self::Hip | Self::Hsa | Self::Kfd)
    }
}
