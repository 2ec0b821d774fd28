//! Finds the process's sockets by their names, without sending them anything.

use std::fs;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::UnixListener;

/// All that are open, sockets or not.
pub fn descriptors() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc/thread-self/fd").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Whether it is a Unix socket with this name, which may be padded with zeros.
pub fn has_abstract_name(descriptor: i32, name: &str) -> bool {
    // SAFETY: it is only asked for its name, which the kernel checks, and is never closed.
    let socket = ManuallyDrop::new(unsafe { UnixListener::from_raw_fd(descriptor) });
    socket.local_addr().is_ok_and(|address| {
        let padded = address.as_abstract_name().unwrap_or_default();
        padded.split(|&byte| byte == 0).next() == Some(name.as_bytes())
    })
}
