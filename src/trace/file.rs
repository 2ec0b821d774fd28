//! One stream file, known by its first and last packets.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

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
    /// Only for the table of names, which a running program replaces as a whole.
    kept_open: Option<File>,
}

impl StreamFile {
    /// Reads only the file's two ends.
    pub(super) fn open(schema: &Schema, path: PathBuf, size: u64) -> Result<Self, Damage> {
        let file = File::open(&path).map_err(|error| Damage::whole(&path, error))?;
        let packet_at = |offset: u64| {
            let mut head = [0; 512];
            let length = file.read_at(&mut head, offset).map_err(|error| error.to_string())?;
            schema.packet(&head[..length])
        };
        let blocks = (0..size.div_ceil(BLOCK)).map(|block| block * BLOCK);
        let first = packet_at(0).or_else(|reason| {
            let later =
                blocks.clone().take(SEARCH_BLOCKS).find_map(|offset| packet_at(offset).ok());
            later.ok_or_else(|| Damage::new(&path, 0, reason))
        })?;

        let class = schema.streams[&first.stream_id].class;
        let is_replaced = class == Class::Names;
        let size = file.metadata().ok().filter(|_| is_replaced).map_or(size, |found| found.len());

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
        let kept_open = is_replaced.then_some(file);
        Ok(Self { path, size, class, pid: first.pid, discarded, first, last, kept_open })
    }

    /// The file is opened each time, so that any number of files hold no descriptor.
    pub(super) fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match &self.kept_open {
            Some(file) => file.read_exact_at(buffer, offset),
            None => File::open(&self.path)?.read_exact_at(buffer, offset),
        }
    }
}
