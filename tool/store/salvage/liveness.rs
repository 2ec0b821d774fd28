//! What `/proc` tells of the process behind a status file.
//!
//! The lock on that file says whether the process lives, except on overlayfs, where a mapping does
//! not keep it. A pid alone says nothing: it may have come round again, or count in a container.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use crate::store::ledger::Ledger;
use crate::store::staging::Status;

/// A pid namespace, by its inode, and a pid in it.
type Identity = (u64, u32);

/// Serves any number of questions with at most one walk over `/proc`.
pub struct Census<'a> {
    ledger: &'a Ledger,
    /// Ours, if `/proc` counts in it.
    namespace: Option<u64>,
    /// The name in `/proc` of each process.
    visible: OnceCell<BTreeMap<Identity, u32>>,
}

impl<'a> Census<'a> {
    pub fn new(ledger: &'a Ledger) -> Self {
        let counts_in_ours = pids_of("self").is_some_and(|pids| pids.len() == 1);
        let namespace = namespace_of("self").filter(|_| counts_in_ours);
        Self { ledger, namespace, visible: OnceCell::new() }
    }

    /// Whether the process may still have its status file mapped, although that is not locked.
    pub(super) fn may_map(&self, status: &Status, path: &Path) -> bool {
        match self.find(status) {
            Some(pid) => maps_file(pid, path),
            // Another container is out of sight. It has a launcher of its own, which can tell.
            None => self.is_hidden(status) && self.ledger.has_launcher() && !keeps_locks(path),
        }
    }

    /// Whether the kernel is taking the process down, which can last a while if it holds much memory.
    pub(super) fn is_dying(&self, status: &Status) -> bool {
        const EXITING_OR_SIGNALLED: u64 = 0x4 | 0x400;
        // A fatal signal of any kind shows as a pending SIGKILL.
        const KILL_PENDING: u64 = 1 << (libc::SIGKILL - 1);
        let Some(pid) = self.find(status) else { return false };
        let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
        let stat = String::from_utf8_lossy(&stat);
        // As proc(5) numbers them. The second is the command, which can hold anything.
        let field = |number: usize| {
            let text = stat.rsplit_once(") ").and_then(|(_, rest)| rest.split(' ').nth(number - 3));
            text.and_then(|text| text.parse::<u64>().ok()).unwrap_or(0)
        };
        field(9) & EXITING_OR_SIGNALLED != 0 || field(31) & KILL_PENDING != 0
    }

    /// The name in `/proc` of whoever has the process's pid now. That is never the caller, which
    /// has the file mapped only to look at it.
    fn find(&self, status: &Status) -> Option<u32> {
        let (namespace, pid) = identity(status);
        if namespace == 0 || Some(namespace) == self.namespace {
            Some(pid).filter(|&pid| pid != std::process::id())
        } else {
            let is_caller = pid == std::process::id() && Some(namespace) == namespace_of("self");
            self.visible().get(&(namespace, pid)).copied().filter(|_| !is_caller)
        }
    }

    fn is_hidden(&self, status: &Status) -> bool {
        let (namespace, _) = identity(status);
        namespace != 0
            && Some(namespace) != self.namespace
            && self.visible().range((namespace, 0)..=(namespace, u32::MAX)).next().is_none()
    }

    fn visible(&self) -> &BTreeMap<Identity, u32> {
        let identify = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let pid = name.parse().ok()?;
            Some(((namespace_of(&name)?, *pids_of(&name)?.last()?), pid))
        };
        let entries = || fs::read_dir("/proc").into_iter().flatten().flatten();
        self.visible.get_or_init(|| entries().filter_map(identify).collect())
    }
}

/// The namespace is 0 if the process has not noted it.
fn identity(status: &Status) -> Identity {
    (status.pid_namespace.load(Relaxed), status.os_pid())
}

fn namespace_of(process: &str) -> Option<u64> {
    fs::metadata(format!("/proc/{process}/ns/pid")).ok().map(|found| found.ino())
}

/// Its pid in each namespace, from that of `/proc` down to its own.
fn pids_of(process: &str) -> Option<Vec<u32>> {
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let pids = status.lines().find_map(|line| line.strip_prefix("NSpid:"))?;
    pids.split_whitespace().map(|pid| pid.parse().ok()).collect()
}

/// A container knows the file by another path, so its inode and name count too.
fn maps_file(pid: u32, path: &Path) -> bool {
    let Ok(maps) = fs::read(format!("/proc/{pid}/maps")) else { return false };
    let (Ok(path), Ok(file)) = (fs::canonicalize(path), fs::metadata(path)) else { return false };
    let name = format!("/{}", path.file_name().unwrap_or_default().display());
    let inode = file.ino().to_string();
    maps.split(|&byte| byte == b'\n').any(|line| {
        line.ends_with(path.as_os_str().as_encoded_bytes())
            || line.ends_with(name.as_bytes())
                && line.split(|&byte| byte == b' ').nth(4) == Some(inode.as_bytes())
    })
}

#[expect(unsafe_code)]
fn keeps_locks(path: &Path) -> bool {
    let Ok(path) = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()) else { return true };
    let mut found = std::mem::MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: the path is a string, and the kernel fills `found` if it succeeds.
    unsafe {
        libc::statfs(path.as_ptr(), found.as_mut_ptr()) != 0
            || found.assume_init().f_type != libc::OVERLAYFS_SUPER_MAGIC
    }
}
