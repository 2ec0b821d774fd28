//! The driver's stream of system management events, as text lines on a descriptor.
//!
//! The descriptor is one end of a socket pair. The reader writes masks into it, and the device looks
//! at the last one whenever it has something to send.

use std::io;
use std::os::fd::{IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::descriptor::Descriptor;
use super::log::{self, Log};
use super::{clock, os, topology};

/// Long enough for a reader to wake up and see the first part of a line alone.
const SPLIT_PAUSE: Duration = Duration::from_millis(1);

/// `KFD_MAX_KFIFO_SIZE`: what the driver holds for each reader.
const BUFFER: usize = 8192;

#[derive(Default)]
pub struct Smi {
    readers: Vec<Reader>,
    rounds: u64,
}

struct Reader {
    gpu: u32,
    socket: Descriptor,
    /// The reader's own number for its end, and what that was when it got it.
    theirs: (RawFd, Option<os::Identity>),
    mask: u64,
    /// The rest of a line of which the socket took only a part.
    unsent: Vec<u8>,
}

/// An event's number, and its line without the newline.
type Event = (u32, Vec<u8>);

impl Smi {
    pub fn subscribe(&mut self, gpu: u32) -> io::Result<RawFd> {
        let (theirs, ours) = UnixStream::pair()?;
        // The driver's descriptor never blocks either.
        theirs.set_nonblocking(true)?;
        ours.set_nonblocking(true)?;
        self.readers.retain_mut(Reader::update_mask);
        let socket = Descriptor::new(ours)?;
        let number = theirs.into_raw_fd();
        let theirs = (number, os::identity(number));
        self.readers.push(Reader { gpu, socket, theirs, mask: 0, unsent: Vec::new() });
        Ok(number)
    }

    /// Raises one event of each kind. Every other time, a line is split over two writes.
    pub fn raise_all(&mut self, gpu: u32, log: &Log) {
        let mut task = std::fs::read("/proc/self/comm").unwrap_or_default();
        task.pop();
        let events = one_of_each(gpu, std::process::id(), &task, clock::now_ns);
        for (_, line) in &events {
            log.line_with_text(format_args!("smi gpu={gpu} text="), &log::escape(line));
        }
        self.rounds += 1;
        self.readers.retain_mut(Reader::update_mask);
        for reader in self.readers.iter_mut().filter(|reader| reader.gpu == gpu) {
            if let Err(count) = reader.deliver(&events, self.rounds % 2 == 1) {
                log.line(format_args!("smi_dropped gpu={gpu} count={count}"));
            }
        }
    }
}

impl Reader {
    /// Returns whether the reader is still there.
    fn update_mask(&mut self) -> bool {
        let Some(socket) = self.socket.number() else { return false };
        loop {
            let mut mask = [0; 8];
            match os::receive(socket, &mut mask) {
                Ok(0) => return false,
                Ok(_) => self.mask = u64::from_ne_bytes(mask),
                Err(error) => return error.kind() == io::ErrorKind::WouldBlock,
            }
        }
    }

    /// Like the driver, drops each line that the buffer has no room for, and returns their number.
    fn deliver(&mut self, events: &[Event], split: bool) -> Result<(), usize> {
        let (mut held, mut dropped) = (self.unread() + self.unsent.len(), 0);
        let mask = self.mask;
        for (_, line) in events.iter().filter(|(number, _)| mask >> (number - 1) & 1 == 1) {
            if held + line.len() >= BUFFER {
                // The driver adds a line at a time, so its reader gets all that filled the buffer.
                self.send(self.unsent.len());
                held = self.unread() + self.unsent.len();
            }
            if held + line.len() < BUFFER {
                self.unsent.extend(line.iter().chain(b"\n"));
                held += line.len() + 1;
            } else {
                dropped += 1;
            }
        }
        // A read of a full buffer gets all of it, as from the driver.
        if split && self.unsent.len() > 3 && held < BUFFER / 2 {
            self.send(self.unsent.len() - 3);
            std::thread::sleep(SPLIT_PAUSE);
        }
        self.send(self.unsent.len());
        if dropped == 0 { Ok(()) } else { Err(dropped) }
    }

    /// 0 if the reader has moved its end to another number.
    #[expect(unsafe_code)]
    fn unread(&self) -> usize {
        let ((number, identity), mut count) = (&self.theirs, 0 as libc::c_int);
        if os::identity(*number) == *identity {
            // SAFETY: the request writes one `int`.
            unsafe { libc::syscall(libc::SYS_ioctl, *number, libc::FIONREAD, &raw mut count) };
        }
        count as usize
    }

    fn send(&mut self, len: usize) {
        let socket = self.socket.number().filter(|_| len > 0);
        let sent =
            socket.and_then(|socket| os::send(socket, &self.unsent[..len]).ok()).unwrap_or(0);
        self.unsent.drain(..sent);
    }
}

/// The formats are the `KFD_EVENT_FMT_*` of Linux. Addresses and sizes count pages, and node 0 is
/// system memory. A restore that ended in `R` would only have been put off.
fn one_of_each(gpu: u32, pid: u32, task: &[u8], mut now_ns: impl FnMut() -> u64) -> Vec<Event> {
    let (node, page, pages) = (topology::gpu_id(gpu), 0x7_f123_4560_u64, 0x20);
    let vm_fault = (1, [format!("1 {pid:x}:").as_bytes(), task].concat());
    let timed = [
        (5, format!("@{page:x}({pages:x}) 0->{node:x} {node:x}:0 1")),
        (6, format!("@{page:x}({pages:x}) 0->{node:x} 1 0")),
        (7, format!("@{page:x}({node:x}) W")),
        (8, format!("@{page:x}({node:x}) M")),
        (9, format!("{node:x} 2")),
        (10, format!("{node:x} 0")),
        (11, format!("@{page:x}({pages:x}) {node:x} 2")),
    ]
    .map(|(number, rest)| (number, format!("{number:x} {} -{pid} {rest}", now_ns()).into_bytes()));
    std::iter::once(vm_fault).chain(timed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain(socket: RawFd) -> String {
        let (mut text, mut chunk) = (String::new(), [0; 4096]);
        while let Ok(len) = os::receive(socket, &mut chunk) {
            text += str::from_utf8(&chunk[..len]).unwrap();
        }
        text
    }

    #[test]
    fn the_lines_have_the_format_of_the_driver() {
        let events = one_of_each(1, 4100, b"app", || 77);
        let lines: Vec<_> = events.iter().map(|(_, line)| str::from_utf8(line).unwrap()).collect();
        let expected = [
            "1 1004:app",
            "5 77 -4100 @7f1234560(20) 0->5a01 5a01:0 1",
            "6 77 -4100 @7f1234560(20) 0->5a01 1 0",
            "7 77 -4100 @7f1234560(5a01) W",
            "8 77 -4100 @7f1234560(5a01) M",
            "9 77 -4100 5a01 2",
            "a 77 -4100 5a01 0",
            "b 77 -4100 @7f1234560(20) 5a01 2",
        ];
        assert_eq!(lines, expected);
    }

    #[test]
    fn a_reader_gets_what_its_last_mask_selects_on_its_own_gpu() {
        let (mut smi, log) = (Smi::default(), Log::default());
        let socket = smi.subscribe(1).unwrap();
        smi.raise_all(1, &log);
        for mask in [u64::MAX, 1 << 4 | 1 << 10] {
            os::write(socket, &mask.to_ne_bytes()).unwrap();
        }
        for gpu in [1, 1, 0] {
            smi.raise_all(gpu, &log);
        }
        let numbers: String = drain(socket).lines().map(|line| &line[..1]).collect();
        assert_eq!(numbers, "5b5b");
    }

    #[test]
    fn a_reader_that_lags_loses_only_whole_lines() {
        let mut smi = Smi::default();
        let socket = smi.subscribe(0).unwrap();
        let (reader, events) =
            (&mut smi.readers[0], [(1, b"1 2:a task with a name that is very long".to_vec())]);
        reader.mask = 1;
        let mut accepted = 0;
        while reader.deliver(&events, accepted % 50 == 0).is_ok() {
            accepted += 1;
        }
        let before = drain(socket);
        assert_eq!(reader.deliver(&events, false), Ok(()));
        let line = "1 2:a task with a name that is very long\n";
        assert_eq!(accepted, BUFFER / line.len());
        assert_eq!(before + &drain(socket), line.repeat(accepted + 1));
    }
}
