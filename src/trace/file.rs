//! One stream file, known by its first and last packets.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::rc::Rc;

use rocprof_rs::store::salvage::snapshot::Tail;

use super::class::Class;
use super::damage::Damage;
use super::packet::{BLOCK, Packet};
use super::schema::Schema;

/// How far from either end of a file to look for an intact packet.
const SEARCH_BLOCKS: usize = 4096;

pub struct StreamFile {
    pub path: PathBuf,
    /// When the trace was opened. What a running program appends later is not read.
    pub size: u64,
    pub class: Class,
    /// 0 in the streams of names.
    pub pid: u32,
    /// The events that the writer could not put in this file.
    pub discarded: u64,
    pub(super) first: Packet,
    /// The place of the last packet, and its header when the trace was opened. It can gain events
    /// later, and every pass over the trace must find the same ones.
    pub(super) last: Option<(u64, Packet)>,
    /// Only for the table of names, which a running program replaces as a whole. Among thousands
    /// of traces, that would take more descriptors than a process has.
    kept_open: Option<File>,
    /// Takes the place of the end of the file.
    tail: Option<Rc<Tail>>,
}

impl StreamFile {
    /// Reads only the file's two ends.
    pub(super) fn open(
        schema: &Schema,
        path: PathBuf,
        size: u64,
        tail: Option<Rc<Tail>>,
    ) -> Result<Self, Damage> {
        let is_on_disk = tail.as_ref().is_none_or(|tail| tail.offset > 0);
        let file = is_on_disk.then(|| File::open(&path)).transpose();
        let file = file.map_err(|error| Damage::whole(&path, error))?;
        let packet_at = |offset: u64| {
            let mut head = [0; 512];
            let (own, from_tail) = split(tail.as_deref(), &mut head, offset);
            let read = file.as_ref().map_or(Ok(0), |file| file.read_at(own, offset));
            let length = read.map_err(|error| error.to_string())? + from_tail;
            schema.vocabulary.packet(&head[..length])
        };
        let blocks = (0..size.div_ceil(BLOCK)).map(|block| block * BLOCK);
        let first = packet_at(0).or_else(|reason| {
            let later =
                blocks.clone().take(SEARCH_BLOCKS).find_map(|offset| packet_at(offset).ok());
            later.ok_or_else(|| Damage::new(&path, 0, reason))
        })?;

        let class = schema.vocabulary.streams[&first.stream_id].class;
        let is_replaced = class == Class::Names;
        let now = file.as_ref().filter(|_| is_replaced).and_then(|file| file.metadata().ok());
        let size = now.map_or(size, |found| found.len());

        let mut offset =
            blocks.rev().take(SEARCH_BLOCKS).find(|&offset| packet_at(offset).is_ok()).unwrap_or(0);
        let mut last = None;
        while offset < size
            && let Ok(packet) = packet_at(offset)
        {
            last = Some((offset, packet));
            offset += packet.size;
        }
        let discarded = last.map_or(0, |(_, packet)| packet.discarded);
        let kept_open = file.filter(|_| is_replaced && schema.is_alone());
        Ok(Self { path, size, class, pid: first.pid, discarded, first, last, kept_open, tail })
    }

    /// When its first packet begins.
    pub fn start(&self) -> u64 {
        self.first.begin
    }

    /// The file is opened each time, so that any number of files hold no descriptor.
    pub(super) fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let (buffer, _) = split(self.tail.as_deref(), buffer, offset);
        match &self.kept_open {
            _ if buffer.is_empty() => Ok(()),
            Some(file) => file.read_exact_at(buffer, offset),
            None => File::open(&self.path)?.read_exact_at(buffer, offset),
        }
    }
}

/// Fills the part of `buffer` that the tail has. Returns the part before that, and the bytes filled.
fn split<'a>(tail: Option<&Tail>, buffer: &'a mut [u8], offset: u64) -> (&'a mut [u8], usize) {
    let Some(tail) = tail else { return (buffer, 0) };
    let before = tail.offset.saturating_sub(offset).min(buffer.len() as u64);
    let (own, rest) = buffer.split_at_mut(before as usize);
    let packets =
        tail.packets.get(offset.saturating_sub(tail.offset) as usize..).unwrap_or_default();
    let length = rest.len().min(packets.len());
    rest[..length].copy_from_slice(&packets[..length]);
    (own, length)
}
