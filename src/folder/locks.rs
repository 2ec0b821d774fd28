//! Output folders whose file system has no locks, where every attempt to lock seems to succeed.

use std::ffi::OsStr;
use std::hash::BuildHasher;
use std::io::{self, ErrorKind};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use rocprof_rs::store::ledger::Ledger;
use rocprof_rs::sys;

pub const REMEDY: &str = "mount it with `flock` or `localflock` if it is Lustre, or with lockd \
    running and without `nolock` if it is NFS";

/// The ledger of `trace` must exist.
pub fn are_missing(trace: &Path) -> bool {
    // It takes a lock, since NFS can answer a mere question without lockd. Nobody else uses this byte.
    let request = libc::flock {
        l_type: libc::F_RDLCK as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: u8::MAX.into(),
        l_len: 1,
        l_pid: 0,
    };
    sys::fs::options().open(Ledger::path(trace)).is_ok_and(|file| {
        let answer = fcntl(&file, FcntlArg::F_OFD_SETLK(&request));
        matches!(answer, Err(Errno::ENOSYS | Errno::ENOLCK | Errno::EOPNOTSUPP))
    })
}

/// Keeps this host's other launchers out of a trace. It is a name among the abstract sockets, which
/// needs no file system and is freed by any kill.
pub struct SoleUse {
    _name: UnixDatagram,
}

impl SoleUse {
    /// `None` if another launcher has it.
    pub fn take(trace: &Path) -> io::Result<Option<Self>> {
        let hash = rustc_hash::FxBuildHasher.hash_one::<&OsStr>(trace.canonicalize()?.as_os_str());
        let name = SocketAddr::from_abstract_name(format!("rocprof-rs-{hash:016x}"))?;
        match UnixDatagram::bind_addr(&name) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => Ok(None),
            bound => Ok(Some(Self { _name: bound? })),
        }
    }
}
