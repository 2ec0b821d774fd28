//! The ways to name a kernel.

use serde::{Deserialize, Serialize};

use super::Trace;
use super::process::Unfinished;
use super::short_name::short_name;
use super::symbols::Sighting;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KernelNames {
    /// Demangled, with template and parameter lists.
    #[default]
    Full,
    /// The function's name alone.
    Short,
    /// The symbol in the code object.
    Mangled,
    /// The ROCTx range that launched it, or the full name outside any range.
    Range,
}

impl KernelNames {
    pub fn of_unfinished<'a>(self, trace: &'a Trace, pid: u32, work: &'a Unfinished) -> &'a [u8] {
        let kernel = Sighting {
            pid,
            agent: work.agent,
            label: None,
            signature: &work.name,
            start: work.time,
        };
        self.choose(&work.name, None, || Some(&trace.symbol(kernel)?.mangled))
    }

    /// The name of a kernel with this demangled signature that was launched in this range.
    #[inline]
    pub(super) fn choose<'a>(
        self,
        signature: &'a [u8],
        range: Option<&'a [u8]>,
        symbol: impl FnOnce() -> Option<&'a [u8]>,
    ) -> &'a [u8] {
        match self {
            Self::Full => signature,
            Self::Short => short_name(signature),
            Self::Mangled => symbol().unwrap_or(signature),
            Self::Range => range.unwrap_or(signature),
        }
    }
}
