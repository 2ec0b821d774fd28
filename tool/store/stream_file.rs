//! A stream file, which is a whole number of packets at every instant.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::ledger::Ledger;
use crate::format::packet::{self, PAGE};
use crate::format::schema::Class;
use crate::sys;

/// Space that is kept past the last packet: the ends of open calls fit there when the disk is full,
/// and so does the packet that reports the loss.
pub const SLACK: u64 = 4 * PAGE as u64;

pub struct StreamFile {
    path: PathBuf,
    identity: (u64, u64),
    /// Disk space is held up to here, so that what is staged can always be written.
    pub reserved: u64,
    /// What the stream had committed when it was last published.
    pub published: u64,
    /// Whether `--max-size` applies.
    limited: bool,
}

impl StreamFile {
    pub fn create(trace: &Path, name: &str, limited: bool) -> io::Result<Self> {
        let path = trace.join(name);
        let file = sys::fs::options().create_new(true).mode(0o666).open(&path)?;
        let mut stream =
            Self { identity: identity(&file)?, path, reserved: 0, published: 0, limited };
        stream
            .reserve_exactly(&file, PAGE as u64 + SLACK)
            .inspect_err(|_| drop(fs::remove_file(&stream.path)))?;
        Ok(stream)
    }

    pub fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// Holds space up to `end`, and well beyond if there is any.
    pub fn reserve(&mut self, end: u64) -> io::Result<()> {
        if end <= self.reserved {
            return Ok(());
        }
        let most = if self.limited { 32 << 10 } else { 16 << 20 };
        let file = self.open()?;
        self.reserve_exactly(&file, end + (4 * end).min(most))
            .or_else(|_| self.reserve_exactly(&file, end))
    }

    pub fn write(&self, class: Class, offset: u64, packets: &[u8]) -> io::Result<()> {
        let file = self.open()?;
        write_packets(&file, class, offset, packets)?;
        close(file, offset, || self.open())
    }

    fn reserve_exactly(&mut self, file: &File, end: u64) -> io::Result<()> {
        if self.limited {
            Ledger::open(self.path.parent().unwrap_or(&self.path))?
                .lock()?
                .take_quota(end - self.reserved)?;
        }
        sys::fs::reserve(file, self.reserved, end)?;
        self.reserved = end;
        Ok(())
    }

    fn open(&self) -> io::Result<File> {
        let file = sys::fs::options().open(&self.path)?;
        if identity(&file)? == self.identity { Ok(file) } else { Err(ErrorKind::NotFound.into()) }
    }
}

/// A network file system may tell only now that what was written from `offset` on has not arrived.
/// Its cache can still show that, so it is cut off, and the next attempt writes it again.
pub fn close(file: File, offset: u64, reopen: impl FnOnce() -> io::Result<File>) -> io::Result<()> {
    sys::fs::close(file).inspect_err(|_| drop(reopen().and_then(|file| file.set_len(offset))))
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|found| (found.dev(), found.ino()))
}

/// Writes closed packets at a page boundary of `file`. It may repeat an earlier write, whole or cut
/// short. A kill at any moment, or a failure, leaves whole packets.
pub fn write_packets(file: &File, class: Class, offset: u64, packets: &[u8]) -> io::Result<()> {
    sys::fs::check_size_limit(offset + packets.len() as u64)?;
    let length = file.metadata()?.len();
    let present = update_present(file, length, offset, packets)?;
    let (offset, packets) = (offset + present as u64, &packets[present..]);
    let written = write_in_steps(class, offset, packets, length, |at, bytes| {
        sys::fs::write_at(file, bytes, at)
    });
    if written.is_err() && file.metadata()?.len() > offset {
        file.set_len(offset)?;
    }
    written
}

/// Brings up to date those of `packets` that the file has already, and returns their size. Somebody
/// may be reading them, so they only gain events.
fn update_present(file: &File, length: u64, offset: u64, packets: &[u8]) -> io::Result<usize> {
    let mut done = 0;
    loop {
        let (at, size) = (offset + done as u64, packet::size(&packets[done..]));
        if size == 0 || at + size as u64 > length {
            return Ok(done);
        }
        let (new, mut old) = (&packets[done..][..size], [0; packet::FIXED_HEADER]);
        file.read_exact_at(&mut old, at)?;
        if packet::size(&old) != size {
            return Ok(done);
        }
        if !new.starts_with(&old) {
            for part in packet::update_steps(size) {
                sys::fs::write_at(file, &new[part.clone()], at + part.start as u64)?;
            }
        }
        done += size;
    }
}

/// `length` is that of the file. Any of the writes may stop at a page boundary.
pub fn write_in_steps(
    class: Class,
    offset: u64,
    packets: &[u8],
    length: u64,
    mut write: impl FnMut(u64, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut write = |at: usize, bytes: &[u8]| write(offset + at as u64, bytes);
    let whole_pages = (length - length % PAGE as u64).saturating_sub(offset) as usize;
    let (mut written, mut next) = (0, 0);
    while next < packets.len() {
        let start = next;
        next += packet::size(&packets[start..]).max(1);
        if next - start <= PAGE {
            continue;
        }
        // A packet of several pages cannot be appended in one step. So the file grows by empty
        // packets, the first of them takes the others as its padding, and that is filled in.
        let (large, header) = (&packets[start..next], packet::header_size(class));
        write(written, &packets[written..start])?;
        let mut filler = packet::empty_like(large, class, PAGE);
        filler.resize(PAGE, 0);
        (start.max(whole_pages)..next).step_by(PAGE).try_for_each(|page| write(page, &filler))?;
        write(start, &packet::empty_like(large, class, large.len()))?;
        write(start + header, &large[header..])?;
        write(start, &large[..header])?;
        written = next;
    }
    write(written, &packets[written..])
}
