//! Which copies, fills and releases wait for the GPU, in each release of HIP.
//!
//! Later releases mostly wait less. One that may have had a change is taken to have it.

use super::Transfer;
use super::function::Function;
use super::memory::Memory::{self, Device, Pageable, Pinned};
use super::memory::{Block, Origin};
use crate::trace::Process;

/// The major and the minor number.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Release(u32, u32);

/// It waits only where all others do. Libraries that come with Python packages do not name theirs.
impl Default for Release {
    fn default() -> Self {
        Self(7, 2)
    }
}

impl Release {
    pub fn of(process: &Process) -> Self {
        let named = || {
            let hip = process.runtimes.iter().rfind(|runtime| runtime.name == b"hip")?;
            let mut numbers = str::from_utf8(&hip.version).ok()?.split('.').map(str::parse);
            Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?))
        };
        named().unwrap_or_default()
    }

    pub fn copy_waits(self, function: &Function, copy: &Transfer, stated: [Memory; 2]) -> bool {
        let [from, to] = copy.ends;
        if function.is_asynchronous {
            return match copy.ends {
                _ if from.is_on_host() && to.is_on_host() => true,
                [Device(_), Pageable] => true,
                [Pageable, Device(_)] if function.has_rows => self < Self(7, 0),
                [Pageable, Device(_)] => copy.bytes > Some(self.most_staged()),
                _ => false,
            };
        }
        match (copy.ends, stated) {
            _ if self < Self(5, 5) => true,
            _ if function.is_between_peers => false,
            // For rows, HIP takes the program's word.
            (_, [Device(_), Device(_)]) if function.has_rows => false,
            ([Device(_), Device(_)], _) if function.has_rows => self < Self(7, 0),
            ([Device(Some(one)), Device(Some(other))], _) => one != other,
            _ => from.is_on_host() || to.is_on_host(),
        }
    }

    /// So many pageable bytes go to the GPU through a buffer of HIP's, without a wait.
    fn most_staged(self) -> u64 {
        match self {
            _ if self < Self(6, 4) => 0,
            _ if self < Self(7, 15) => 1 << 20,
            _ => 64 << 10,
        }
    }

    pub fn fill_waits(self, fill: &Transfer) -> bool {
        match fill.ends[1] {
            memory if fill.is_asynchronous => memory == Pinned && self < Self(7, 0),
            _ if self < Self(5, 3) => true,
            Device(_) => fill.addresses[1] != fill.bases[1],
            memory => memory.is_on_host(),
        }
    }

    /// For an address that is not null.
    pub fn free_waits(self, function: &Function, block: Option<Block>) -> bool {
        let is_plain = block.is_some_and(|block| block.origin != Origin::Pool);
        match function.name {
            "hipFree" => is_plain || self < Self(7, 0),
            // What no pool has given, it passes on to `hipFree`.
            "hipFreeAsync" => is_plain,
            _ => true,
        }
    }
}
