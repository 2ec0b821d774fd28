//! Processes of the program that run as another user, as those of a container's entry point often do.
//!
//! They inherit `LD_PRELOAD`, so they must be able to read our libraries. They cannot write to the
//! trace, which is ours; instead each leaves a byte in a file, so that the loss is known.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rocprof_rs::sys;

/// Whether a child can become another user and keep `LD_PRELOAD`, which a setuid program would drop.
pub fn are_possible() -> bool {
    const CAP_SETUID: u64 = 1 << 7;
    let status = fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let permitted = status.lines().find_map(|line| line.strip_prefix("CapPrm:\t"));
    permitted
        .and_then(|hex| u64::from_str_radix(hex, 16).ok())
        .is_some_and(|all| all & CAP_SETUID != 0)
}

/// That file. Anyone can write to it, but only our program knows its name.
pub struct Tally(PathBuf);

impl Tally {
    /// Nobody else can list the folder of `library`.
    pub fn beside(library: &Path) -> Option<Self> {
        let name = format!("librocprof-rs-tally-{:016x}", getrandom::u64().ok()?);
        let path = are_possible().then(|| library.with_file_name(name))?;
        let file = sys::fs::options().create_new(true).open(&path).ok()?;
        let tally = Self(path);
        file.set_permissions(Permissions::from_mode(0o622)).ok().map(|()| tally)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn count(&self) -> u64 {
        self.0.metadata().map_or(0, |found| found.len())
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
