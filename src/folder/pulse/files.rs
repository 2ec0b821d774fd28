//! The hidden files of a pulse, which are Protocol Buffers. Fields may be added, but never renumbered.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use prost::Message;
use rocprof_rs::store::salvage::snapshot::Tail;
use rocprof_rs::sys;

const BEAT: &str = ".pulse";
const VERSION: u32 = 1;
/// Far more than a process stages.
const MAX_FILE: u64 = 1 << 30;

#[derive(Clone, Message)]
pub struct Beat {
    #[prost(uint32, tag = "1")]
    version: u32,
    /// On the trace's clock, and in nanoseconds since 1970.
    #[prost(uint64, tag = "2")]
    pub time: u64,
    #[prost(uint64, tag = "3")]
    time_of_day: u64,
    #[prost(message, repeated, tag = "4")]
    pub running: Vec<Running>,
}

#[derive(Clone, Message)]
pub struct Running {
    #[prost(uint32, tag = "1")]
    pub pid: u32,
    /// Until when its tails show all that it has done. It is 0 if it has got on since they were written.
    #[prost(uint64, tag = "2")]
    pub seen_until: u64,
}

#[derive(Message)]
struct Tails {
    #[prost(message, repeated, tag = "1")]
    tails: Vec<StoredTail>,
}

#[derive(Message)]
struct StoredTail {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(uint64, tag = "2")]
    offset: u64,
    #[prost(bytes = "vec", tag = "3")]
    packets: Vec<u8>,
}

pub fn is_pulse_file(name: &str) -> bool {
    name.strip_prefix(BEAT).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

pub(super) fn beat_path(trace: &Path) -> PathBuf {
    trace.join(BEAT)
}

pub(super) fn tails_path(trace: &Path, pid: u32) -> PathBuf {
    trace.join(format!("{BEAT}-{pid}"))
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn read<T: Message + Default>(path: &Path) -> Option<T> {
    // Opened first, which is what makes NFS ask its server.
    let file = sys::fs::options().write(false).open(path).ok()?;
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_FILE)?;
    T::decode(&fs::read(path).ok()?[..]).ok()
}

impl Beat {
    pub fn read(trace: &Path) -> Option<Self> {
        read::<Self>(&beat_path(trace)).filter(|beat| beat.version == VERSION)
    }

    pub(super) fn write(trace: &Path, time: u64, running: Vec<Running>) -> io::Result<()> {
        let beat = Self { version: VERSION, time, time_of_day: now().as_nanos() as u64, running };
        sys::fs::replace(&beat_path(trace), &beat.encode_to_vec(), 0o666)
    }

    /// By the times of day of two hosts, and so only a hint.
    pub fn age(&self) -> Duration {
        now().saturating_sub(Duration::from_nanos(self.time_of_day))
    }
}

pub fn read_tails(trace: &Path, pid: u32) -> Option<Vec<Tail>> {
    let Tails { tails } = read(&tails_path(trace, pid))?;
    let is_in_trace =
        |tail: &StoredTail| tail.name.starts_with(&format!("{pid}_")) && !tail.name.contains('/');
    let tails = tails.into_iter().filter(is_in_trace);
    Some(tails.map(|StoredTail { name, offset, packets }| Tail { name, offset, packets }).collect())
}

pub(super) fn write_tails(trace: &Path, pid: u32, tails: Vec<Tail>) -> io::Result<()> {
    let tails = tails.into_iter().map(|Tail { name, offset, packets }| StoredTail {
        name,
        offset,
        packets,
    });
    sys::fs::replace(
        &tails_path(trace, pid),
        &Tails { tails: tails.collect() }.encode_to_vec(),
        0o666,
    )
}
