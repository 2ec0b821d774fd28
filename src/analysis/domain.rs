//! The kinds of thing in a trace, as users name them.

use serde::{Deserialize, Serialize};

use crate::trace::{Class, Item};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Domain {
    Kernel,
    Copy,
    Hip,
    Hsa,
    Kfd,
    Roctx,
    Counter,
    /// Page faults, migrations and other events of the driver
    Driver,
    /// Runtimes, agents, code objects and losses
    Process,
}

impl Domain {
    /// Those that `stats` sums up.
    pub const SUMMED: [Self; 7] =
        [Self::Kernel, Self::Copy, Self::Hip, Self::Hsa, Self::Kfd, Self::Roctx, Self::Counter];

    #[inline]
    pub fn of(item: Item) -> Self {
        match item {
            Item::Call(call) => Self::of_api(call.api),
            Item::Operation(operation) if operation.is_kernel() => Self::Kernel,
            Item::Operation(_) => Self::Copy,
            Item::Range(_) | Item::Mark(_) => Self::Roctx,
            Item::Sample(_) => Self::Counter,
            Item::Other(Class::Driver, _) => Self::Driver,
            Item::Other(..) => Self::Process,
        }
    }

    #[inline]
    pub fn of_api(api: Class) -> Self {
        match api {
            Class::Hip => Self::Hip,
            Class::Hsa => Self::Hsa,
            _ => Self::Kfd,
        }
    }

    pub fn name(self) -> &'static str {
        ["kernel", "copy", "hip", "hsa", "kfd", "roctx", "counter", "driver", "process"]
            [self as usize]
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Kernel => "Kernels",
            Self::Copy => "Copies",
            Self::Hip => "HIP calls",
            Self::Hsa => "HSA calls",
            Self::Kfd => "KFD calls",
            Self::Roctx => "ROCTx ranges",
            Self::Counter => "Counters",
            Self::Driver => "Driver events",
            Self::Process => "Process events",
        }
    }

    /// The streams to read for these domains. GPU work needs the calls that launched it, and their ranges.
    pub fn classes(domains: &[Self]) -> Vec<Class> {
        let classes = domains.iter().flat_map(|domain| match domain {
            Self::Kernel | Self::Copy => {
                &[Class::Operations, Class::Hip, Class::Hsa, Class::Roctx][..]
            }
            Self::Counter => {
                &[Class::Operations, Class::Hip, Class::Hsa, Class::Roctx, Class::Samples]
            }
            Self::Hip => &[Class::Hip, Class::Roctx],
            Self::Hsa => &[Class::Hsa, Class::Roctx],
            Self::Kfd => &[Class::Kfd, Class::Roctx],
            Self::Roctx => &[Class::Roctx],
            Self::Driver => &[Class::Driver],
            Self::Process => &[Class::Process, Class::Unknown],
        });
        classes.copied().collect()
    }
}
