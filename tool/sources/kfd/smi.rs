//! Follows the driver's events: one descriptor and two threads for each GPU that the process uses.
//!
//! The driver's buffer holds as few as 15 events. So one thread does nothing but empty it, and the
//! other, which may have to wait for the disk, writes the trace.

use std::ffi::c_int;
use std::io;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::events::{Parsed, parse};
use super::overflow::{self, Watch};
use crate::capture::streams::LazyWriter;
use crate::capture::{Process, gate, notice};
use crate::format::events::DriverSubscription;
use crate::format::schema::Class;
use crate::store::staging::Count;
use crate::store::writer::Priority;
use crate::sys::driver::Descriptor;
use crate::sys::fork_local::ForkLocal;
use crate::sys::{self, lock};

const SMI_EVENTS: u64 = 0xc008_4b1f;
/// Bit `n - 1` selects event `n`.
const MASK: u64 = (1 << 11) - 1;
const MAX_STREAMS: usize = 16;

/// Of lines that wait to be recorded. Past it they are dropped and counted.
const MAX_BACKLOG: usize = 16 << 20;

static SOURCES: ForkLocal<Mutex<Vec<Arc<Source>>>> = ForkLocal::new();

struct Source {
    process: &'static Process,
    gpu_id: u32,
    /// Never dropped, since the program may have given its number to another file.
    descriptor: ManuallyDrop<Descriptor>,
    identity: Option<Identity>,
    inbox: Mutex<Inbox>,
    /// Locked before `inbox`, so that lines are recorded in the order in which they were read.
    streams: Mutex<Vec<LazyWriter>>,
}

/// What has been read and not recorded.
#[derive(Default)]
struct Inbox {
    /// A read can end inside a line.
    text: Vec<u8>,
    watch: Watch,
    may_lack_events: bool,
    is_closed: bool,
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
    if lock(sources).iter().any(|source| source.gpu_id == gpu_id) {
        return;
    }
    let start = || -> io::Result<()> {
        let descriptor = subscribe(kfd, gpu_id)?;
        let source = Source {
            process,
            gpu_id,
            identity: identify(descriptor.0),
            descriptor: ManuallyDrop::new(descriptor),
            inbox: Mutex::default(),
            streams: Mutex::default(),
        };
        let source = Arc::new(source);
        lock(sources).push(Arc::clone(&source));
        let recorded = Arc::clone(&source);
        let recorder = sys::thread::spawn("rocprof-kfd-out", move || {
            while recorded.record_inbox(&mut lock(&recorded.streams)) {
                std::thread::park();
            }
            notice(
                "kfd",
                true,
                "the program closed our descriptor for the driver's events, so later ones are not recorded",
            );
        })?;
        let read_forever = move || {
            loop {
                source.descriptor.wait(500);
                let is_open = source.read(&mut lock(&source.inbox)).is_some();
                recorder.thread().unpark();
                if !is_open {
                    break;
                }
            }
        };
        sys::thread::spawn("rocprof-kfd", read_forever)?;
        process.fact(&DriverSubscription { gpu_id });
        Ok(())
    };
    if let Err(error) = start() {
        // A stand-in that refuses the request has no events that could be missed.
        let has_none =
            super::device::has_stand_in() && error.raw_os_error().is_some_and(is_refusal);
        notice(
            "kfd",
            !has_none,
            &format!("the driver's own events (faults, migrations) are not recorded: {error}"),
        );
    }
}

fn is_refusal(errno: c_int) -> bool {
    matches!(errno, libc::EINVAL | libc::ENOTTY | libc::ENOSYS | libc::EOPNOTSUPP)
}

/// Takes what the driver has reported up to the exit.
pub fn finish() {
    for source in SOURCES.get().and_then(sys::lock_soon).iter().flat_map(|sources| sources.iter()) {
        if let Some(mut inbox) = sys::lock_soon(&source.inbox) {
            // A busy driver never runs dry, and what comes after the exit is not ours.
            let mut left = overflow::LARGE;
            while left > 0
                && let Some(count @ 1..) = source.read(&mut inbox)
            {
                left = left.saturating_sub(count);
            }
        }
        sys::lock_soon(&source.streams).map(|mut streams| source.record_inbox(&mut streams));
    }
}

#[expect(unsafe_code)]
fn subscribe(kfd: c_int, gpu_id: u32) -> io::Result<Descriptor> {
    let mut request = [gpu_id as c_int, -1];
    // SAFETY: the request takes this structure, and yields a descriptor that is ours.
    let descriptor = unsafe {
        if super::ioctl(kfd, SMI_EVENTS, request.as_mut_ptr() as usize) != 0 {
            return Err(io::Error::last_os_error());
        }
        // rocjitsu lets a request that it does not know succeed, and leaves the structure alone.
        if request[1] < 0 {
            return Err(io::Error::from_raw_os_error(libc::EOPNOTSUPP));
        }
        libc::fcntl(request[1], libc::F_SETFD, libc::FD_CLOEXEC);
        Descriptor(request[1])
    };
    descriptor.write(&MASK.to_ne_bytes())?;
    Ok(descriptor)
}

/// Where the last line starts, which has no newline yet.
fn start_of_line(text: &[u8]) -> usize {
    text.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1)
}

impl Inbox {
    fn take_lines(&mut self) -> Vec<u8> {
        let rest = self.text.split_off(start_of_line(&self.text));
        std::mem::replace(&mut self.text, rest)
    }
}

impl Source {
    /// Reads once, and returns the count; `None` once the descriptor is no longer ours.
    fn read(&self, inbox: &mut Inbox) -> Option<usize> {
        // The program may have closed it, and its number may now be one of the program's files.
        inbox.is_closed |= identify(self.descriptor.0) != self.identity;
        if inbox.is_closed {
            return None;
        }
        let start = inbox.text.len();
        inbox.text.resize(start + overflow::LARGE, 0);
        // The driver's descriptor never blocks.
        let result = self.descriptor.read(&mut inbox.text[start..]);
        let is_dry = result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
        let count = result.unwrap_or(0);
        inbox.text.truncate(start + count);
        inbox.is_closed = count == 0 && !is_dry;
        inbox.may_lack_events |= inbox.watch.may_have_dropped(count) && gate::is_open();
        if inbox.text.len() > MAX_BACKLOG {
            let lines = inbox.take_lines().iter().filter(|&&byte| byte == b'\n').count();
            self.process.count(Count::Lost, lines as i64);
        } else if !gate::is_open() {
            inbox.text.drain(start_of_line(&inbox.text[..start])..start_of_line(&inbox.text));
        }
        (!inbox.is_closed).then_some(count)
    }

    /// Returns false if nothing more will come.
    fn record_inbox(&self, streams: &mut Vec<LazyWriter>) -> bool {
        let Some(mut inbox) = sys::lock_soon(&self.inbox) else { return true };
        let (lines, is_closed) = (inbox.take_lines(), inbox.is_closed);
        let may_lack_events = std::mem::take(&mut inbox.may_lack_events);
        drop(inbox);
        if may_lack_events {
            notice(
                "kfd",
                true,
                "the driver's buffer for its events was full and may have overflowed; it does not say what it drops",
            );
        }
        for line in lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            if self.record(streams, line).is_none() {
                self.process.count(Count::Lost, 1);
            }
        }
        !is_closed
    }

    /// Events come slightly out of order; each goes to the first stream that it is not too late for.
    fn record(&self, streams: &mut Vec<LazyWriter>, line: &[u8]) -> Option<()> {
        let Parsed { id, time, event } = parse(line, self.gpu_id);
        let now = sys::boot_time();
        let time = time.filter(|&time| time <= now).unwrap_or(now);
        let takes =
            |stream: &LazyWriter| stream.writer.as_ref().is_none_or(|writer| writer.time() <= time);
        if !streams.iter().any(takes) && streams.len() < MAX_STREAMS {
            streams.push(LazyWriter::new(Class::KfdEvents));
        }
        let stream = streams.iter_mut().find(|stream| takes(stream))?;
        stream.open(&self.process.store, [self.process.pid, 0, 0])?.append(
            id,
            time,
            &event,
            Priority::Normal,
        );
        Some(())
    }
}
