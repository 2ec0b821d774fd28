//! Follows the driver's events: one descriptor and one thread for each GPU that the process uses.

use std::ffi::c_int;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::events::{Parsed, parse};
use crate::capture::streams::LazyWriter;
use crate::capture::{Process, gate, notice};
use crate::format::schema::Class;
use crate::store::staging::Count;
use crate::store::writer::Priority;
use crate::sys::fork_local::ForkLocal;
use crate::sys::{self, lock};

const SMI_EVENTS: u64 = 0xc008_4b1f;
/// Bit `n - 1` selects event `n`.
const MASK: u64 = (1 << 11) - 1;
const MAX_STREAMS: usize = 16;

static SOURCES: ForkLocal<Mutex<Vec<Arc<Mutex<Source>>>>> = ForkLocal::new();

struct Source {
    process: &'static Process,
    gpu_id: u32,
    descriptor: c_int,
    identity: Option<Identity>,
    /// A read can end inside a line.
    unread: Vec<u8>,
    streams: Vec<LazyWriter>,
}

/// Anonymous files share one inode, so their name is compared too.
type Identity = ((u64, u64, u64), Option<PathBuf>);

fn identify(descriptor: c_int) -> Option<Identity> {
    Some((
        sys::fs::identify(descriptor)?,
        std::fs::read_link(format!("/proc/self/fd/{descriptor}")).ok(),
    ))
}

pub fn follow(process: &'static Process, kfd: c_int, gpu_id: u32) {
    // ROCm 7.2 acquires a GPU twice, and each descriptor would get every event.
    let sources = SOURCES.get_or_init(Mutex::default);
    if lock(sources).iter().any(|source| lock(source).gpu_id == gpu_id) {
        return;
    }
    let start = || -> io::Result<()> {
        let descriptor = subscribe(kfd, gpu_id)?;
        let source = Source {
            process,
            gpu_id,
            descriptor,
            identity: identify(descriptor),
            unread: Vec::new(),
            streams: Vec::new(),
        };
        let source = Arc::new(Mutex::new(source));
        lock(sources).push(Arc::clone(&source));
        sys::thread::spawn("rocprof-kfd", move || {
            while lock(&source).drain() {
                wait(descriptor, 500);
            }
            notice("kfd", true, "the program closed our descriptor for the driver's events, so later ones are not recorded");
        })
        .map(drop)
    };
    if let Err(error) = start() {
        notice(
            "kfd",
            true,
            &format!("the driver's own events (faults, migrations) are not recorded: {error}"),
        );
    }
}

/// Takes what the driver has reported up to the exit.
pub fn finish() {
    for source in SOURCES.get().and_then(sys::lock_soon).iter().flat_map(|sources| sources.iter()) {
        sys::lock_soon(source).map(|mut source| source.drain());
    }
}

#[expect(unsafe_code)]
fn subscribe(kfd: c_int, gpu_id: u32) -> io::Result<c_int> {
    let mut request = [gpu_id, 0];
    // SAFETY: the request takes this structure, and yields a descriptor that is ours.
    unsafe {
        if super::ioctl(kfd, SMI_EVENTS, request.as_mut_ptr() as usize) != 0 {
            return Err(io::Error::last_os_error());
        }
        let descriptor = request[1] as c_int;
        libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        if libc::write(descriptor, MASK.to_ne_bytes().as_ptr().cast(), 8) != 8 {
            let error = io::Error::last_os_error();
            libc::close(descriptor);
            return Err(error);
        }
        Ok(descriptor)
    }
}

/// Whether there is something to read.
#[expect(unsafe_code)]
fn wait(descriptor: c_int, milliseconds: c_int) -> bool {
    let mut request = libc::pollfd { fd: descriptor, events: libc::POLLIN, revents: 0 };
    // SAFETY: `request` is one valid entry.
    unsafe { libc::poll(&mut request, 1, milliseconds) > 0 }
}

impl Source {
    /// Records all that is waiting. Returns false once the descriptor is no longer ours.
    #[expect(unsafe_code)]
    fn drain(&mut self) -> bool {
        let mut buffer = [0u8; 8192];
        while wait(self.descriptor, 0) {
            // The program may have closed it, and its number may now be one of the program's files.
            if identify(self.descriptor) != self.identity {
                return false;
            }
            // SAFETY: the pointer and length describe `buffer`.
            let count =
                unsafe { libc::read(self.descriptor, buffer.as_mut_ptr().cast(), buffer.len()) };
            if count <= 0 {
                return count < 0 && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock;
            }
            self.unread.extend(&buffer[..count as usize]);
            while let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                if gate::is_open() && self.record(&line[..end]).is_none() {
                    self.process.count(Count::Lost, 1);
                }
            }
        }
        identify(self.descriptor) == self.identity
    }

    /// Events come slightly out of order; each goes to the first stream that it is not too late for.
    fn record(&mut self, line: &[u8]) -> Option<()> {
        let Parsed { id, time, event } = parse(line, self.gpu_id);
        let now = sys::boot_time();
        let time = time.filter(|&time| time <= now).unwrap_or(now);
        let takes =
            |stream: &LazyWriter| stream.writer.as_ref().is_none_or(|writer| writer.time() <= time);
        if !self.streams.iter().any(takes) && self.streams.len() < MAX_STREAMS {
            self.streams.push(LazyWriter::new("kfd_events", Class::KfdEvents));
        }
        let stream = self.streams.iter_mut().find(|stream| takes(stream))?;
        stream.open(&self.process.store, [self.process.pid, 0, 0])?.append(
            id,
            time,
            &event,
            Priority::Normal,
        );
        Some(())
    }
}
