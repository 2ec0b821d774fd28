//! One stream file, known by its first and last packets.

use std::fs::File;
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

        let mut offset =
            blocks.rev().take(SEARCH_BLOCKS).find(|&offset| packet_at(offset).is_ok()).unwrap_or(0);
        let mut discarded = 0;
        while offset < size
            && let Ok(packet) = packet_at(offset)
        {
            discarded = packet.discarded;
            offset += packet.size;
        }
        let class = schema.streams[&first.stream_id].class;
        Ok(Self { path, size, class, pid: first.pid, discarded, first })
    }
}
