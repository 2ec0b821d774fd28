//! Why a piece of GPU work can run without being recorded.

use crate::capture::{Process, notice};
use crate::store::staging::Count;
use crate::sys::thread::as_guest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    NoSignal,
    UnknownSignal,
    SharedSignal,
    DestroyedSignal,
    NoCopyTimes,
    Bypassed,
}

impl Loss {
    /// Counts both events of each of the `operations`, and says why once.
    #[cold]
    pub fn count(self, process: &Process, operations: u64) {
        process.count(Count::Lost, 2 * operations as i64);
        as_guest(|| notice("gpu", true, self.reason()));
    }

    fn reason(self) -> &'static str {
        match self {
            Self::NoSignal => {
                "the runtime could not make a signal, so some GPU work was passed on untimed"
            }
            Self::UnknownSignal => {
                "some GPU work was passed on untimed: its completion signal is shared between \
                 processes, or we did not see the runtime make it"
            }
            Self::SharedSignal => {
                "some GPU work was passed on untimed: it shares its completion signal with other \
                 work, and timing it could have delayed a GPU"
            }
            Self::DestroyedSignal => {
                "the program destroyed the completion signal of GPU work that had not finished"
            }
            Self::NoCopyTimes => {
                "the runtime gave no times for some copies, most likely because another tool \
                 replaced their signals"
            }
            Self::Bypassed => {
                "some kernels were queued past us, by a tool that started later or without the HSA \
                 API, and are not recorded"
            }
        }
    }
}
