//! What the ranks of each collective have in common, in bounded memory.
//!
//! The hosts are read one after the other, so every collective stays open until the last. If that is
//! too many, the table takes a share of them, and the rest get further rounds.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::analysis::meeting::MeetingId;

const CHUNK: usize = 32;
/// 32 MiB.
const MAX_CHUNKS: usize = 1 << 15;

#[derive(Clone, Copy)]
pub struct Meeting {
    /// When the last rank arrived, and when the root did.
    pub last: i64,
    pub root: i64,
    /// The most effort, the sum of all, and how many are in that. See [`super::visits::Visit`].
    pub most: i64,
    total: i64,
    count: u32,
    /// The index of the rank with the most.
    pub slowest: u32,
}

impl Meeting {
    const EMPTY: Self = Self {
        last: i64::MIN,
        root: i64::MIN,
        most: i64::MIN,
        total: 0,
        count: 0,
        slowest: u32::MAX,
    };

    pub fn add_effort(&mut self, rank: u32, effort: i64) {
        (self.total, self.count) =
            (self.total.saturating_add(effort), self.count.saturating_add(1));
        if effort > self.most {
            (self.most, self.slowest) = (effort, rank);
        }
    }

    /// How far the slowest was behind the mean of the others.
    pub fn lead(&self) -> u64 {
        let others = self.total.saturating_sub(self.most).checked_div(i64::from(self.count) - 1);
        others.map_or(0, |mean| self.most.saturating_sub(mean).max(0) as u64)
    }
}

pub struct Meetings {
    /// Of the scrambled ids of the chunks that belong to this round.
    share: Range<u64>,
    limit: usize,
    chunks: FxHashMap<MeetingId, Box<[Meeting; CHUNK]>>,
}

impl Meetings {
    const END: u64 = 1 << 48;

    pub fn first_round() -> Self {
        Self { share: 0..Self::END, limit: MAX_CHUNKS, chunks: FxHashMap::default() }
    }

    #[cfg(test)]
    pub fn with_limit(limit: usize) -> Self {
        Self { limit, ..Self::first_round() }
    }

    /// `None` after the last.
    pub fn next_round(self) -> Option<Self> {
        let Range { start, end } = self.share;
        let share = end..(2 * end - start).min(Self::END);
        (!share.is_empty()).then(|| Self { share, limit: self.limit, chunks: FxHashMap::default() })
    }

    fn place(id: MeetingId) -> (MeetingId, usize) {
        (MeetingId { index: id.index / CHUNK as u64, ..id }, id.index as usize % CHUNK)
    }

    #[inline]
    pub fn entry(&mut self, id: MeetingId) -> Option<&mut Meeting> {
        let (chunk, place) = Self::place(id);
        if self.chunks.len() >= self.limit && self.share.end - self.share.start > 1 {
            self.share.end = self.share.start.midpoint(self.share.end);
            self.chunks.retain(|chunk, _| self.share.contains(&chunk.scrambled()));
        }
        self.share.contains(&chunk.scrambled()).then(|| {
            &mut self.chunks.entry(chunk).or_insert_with(|| Box::new([Meeting::EMPTY; _]))[place]
        })
    }

    #[inline]
    pub fn get(&self, id: MeetingId) -> Option<&Meeting> {
        let (chunk, place) = Self::place(id);
        Some(&self.chunks.get(&chunk)?[place])
    }
}
