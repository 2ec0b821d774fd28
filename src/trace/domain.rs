//! The kinds of thing in a trace, as users name them.

use serde::{Deserialize, Serialize, Serializer};

use super::api::ApiName;

/// In the order in which readers list them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub enum Domain {
    Kernel,
    Copy,
    Api(ApiName),
    Roctx,
    Counter,
    /// Allocations and releases.
    Memory,
    /// Page faults, migrations and other events of the driver.
    Driver,
    /// Runtimes, agents, code objects and losses.
    Process,
}

impl Domain {
    pub const HIP: Self = Self::Api(ApiName::HIP);
    pub const HSA: Self = Self::Api(ApiName::HSA);
    pub const KFD: Self = Self::Api(ApiName::KFD);
    const FIXED: [Self; 7] = [
        Self::Kernel,
        Self::Copy,
        Self::Roctx,
        Self::Counter,
        Self::Memory,
        Self::Driver,
        Self::Process,
    ];

    /// All domains where there are these APIs, in order.
    pub fn all(apis: impl IntoIterator<Item = ApiName>) -> Vec<Self> {
        let mut all: Vec<_> = apis.into_iter().map(Self::Api).chain(Self::FIXED).collect();
        all.sort();
        all.dedup();
        all
    }

    /// A name that is not a fixed domain's is taken for an API's.
    pub fn named(name: &str) -> Option<Self> {
        let fixed = Self::FIXED.into_iter().find(|domain| domain.name() == name);
        fixed.or_else(|| ApiName::new(name.as_bytes()).map(Self::Api))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Api(api) => api.as_str(),
            Self::Roctx => "roctx",
            Self::Counter => "counter",
            Self::Memory => "memory",
            Self::Driver => "driver",
            Self::Process => "process",
        }
    }

    pub fn communicates(self) -> bool {
        matches!(self, Self::Api(api) if api.communicates())
    }

    /// Whether its things last for a time.
    pub fn is_timed(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy | Self::Api(_) | Self::Roctx)
    }

    /// Whether a summary has it, and so a baseline. Memory is measured apart.
    pub fn is_summed(self) -> bool {
        self.is_timed() || self == Self::Counter
    }
}

impl Serialize for Domain {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl TryFrom<String> for Domain {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::named(&name).ok_or_else(|| format!("`{name}` is not the name of a domain"))
    }
}
