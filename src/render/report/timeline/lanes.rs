//! Sorts spans into lanes, and joins short neighbours when there are too many.

use std::collections::BTreeMap;

use rocprof_rs::text::printable;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::texts::MISSING;
use crate::analysis::capture::Capture;
use crate::analysis::unfinished::Stuck;
use crate::trace::Stream;
use crate::trace::rows::{CopyRow, KernelRow, Row};
use crate::util::format::clipped;

/// A block takes at most 66 bytes of the page.
const MAX_BLOCKS: usize = 36_000;
/// For GPU work, again for the host, and again for unfinished work.
const MAX_LANES: usize = 128;
/// Past this many lanes of GPU work, further streams share the lanes of their queues.
const MAX_STREAMS: usize = 96;
const MAX_DEPTH: usize = 6;
const TITLE_WIDTH: usize = 160;
const PROGRAM_WIDTH: usize = 30;

/// One span, or several neighbours.
#[derive(Clone, Copy)]
pub struct Block {
    start: u64,
    end: u64,
    name: usize,
    count: u64,
    busy: u64,
    /// It is never joined.
    pub is_kept: bool,
    /// This and the next mean nothing once it is joined.
    pub details: usize,
    pub launched: Option<u64>,
}

impl Block {
    pub fn new(start: u64, end: u64, name: usize) -> Self {
        let busy = end - start;
        Self { start, end, name, count: 1, busy, is_kept: false, details: MISSING, launched: None }
    }

    fn absorb(&mut self, next: &Self, resolution: u64) -> bool {
        let (start, end) = (self.start.min(next.start), self.end.max(next.end));
        let fits = end - start < resolution && !self.is_kept && !next.is_kept;
        if fits {
            let name = if self.name == next.name { self.name } else { MISSING };
            let (count, busy) = (self.count + next.count, self.busy.saturating_add(next.busy));
            *self = Self { count, busy, ..Self::new(start, end, name) };
        }
        fits
    }

    /// The time since the start of the block before, its length, name and count. Then for one span
    /// its details and one more than the time since its launch, or else its busy percentage and 0.
    fn numbers(&self, before: u64) -> [u64; 6] {
        let Self { start, end, name, count, busy, details, launched, .. } = *self;
        let share = (100.0 * busy as f64 / (end - start).max(1) as f64).min(100.0) as u64;
        let wait = launched.map_or(0, |launched| start.saturating_sub(launched) + 1);
        let more = if count == 1 { details as u64 } else { share };
        [start - before, end - start, name as u64, count, more, wait]
    }
}

/// Lanes sort in the order of the page, here and in the types below.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Lane {
    side: Side,
    trace: usize,
    gpu: Option<usize>,
    pid: u32,
    tid: Option<u32>,
    content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Side {
    /// GPU work that never finished.
    Stuck,
    Gpu,
    Host,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Content {
    Stream(Stream),
    Queue(u32),
    Driver,
    Marks,
    Ranges { nested: bool, depth: usize },
    Calls { api: usize, depth: usize },
}

#[derive(Serialize)]
pub struct DrawnLane {
    group: String,
    label: String,
    side: Side,
    trace: usize,
    pid: u32,
    tid: Option<u32>,
    has_calls: bool,
    blocks: Vec<u64>,
}

#[derive(Default)]
pub struct Lanes {
    /// Spans are joined if together they are shorter than this.
    pub resolution: u64,
    /// Spans of threads and queues past the limit, or nested too deep.
    pub left_out: u64,
    all: FxHashMap<Lane, Vec<Block>>,
    /// By side.
    counts: [usize; 3],
    blocks: usize,
}

impl Lanes {
    pub fn lane_of(&self, trace: usize, row: &Row) -> Lane {
        let content = match row {
            Row::Kernel(KernelRow { run, .. }) | Row::Copy(CopyRow { run, .. }) => {
                let (pid, gpu, content) = (run.pid, Some(run.gpu), Content::Queue(run.queue));
                let queue = Lane { side: Side::Gpu, trace, gpu, pid, tid: None, content };
                let has_room = self.counts[Side::Gpu as usize] < MAX_STREAMS;
                let stream = run.context.stream.map(Content::Stream);
                let stream = stream.map(|content| Lane { content, ..queue });
                return stream.filter(|it| has_room || self.all.contains_key(it)).unwrap_or(queue);
            }
            Row::Call(call) => Content::Calls { api: call.api.index, depth: call.depth },
            Row::Range(range) => Content::Ranges { nested: range.nested, depth: range.depth },
            Row::Mark(_) => Content::Marks,
            Row::Sample(_) | Row::Event(_) => Content::Driver,
        };
        Lane { side: Side::Host, trace, gpu: None, pid: row.pid(), tid: row.tid(), content }
    }

    /// Returns the block if it stands alone for now.
    pub fn add(&mut self, lane: Lane, block: Block) -> Option<&mut Block> {
        while self.blocks >= MAX_BLOCKS && self.resolution < u64::MAX {
            self.coarsen();
        }
        let count = &mut self.counts[lane.side as usize];
        if lane.depth() >= MAX_DEPTH || *count == MAX_LANES && !self.all.contains_key(&lane) {
            self.left_out += 1;
            return None;
        }
        let blocks = self.all.entry(lane).or_default();
        *count += usize::from(blocks.is_empty());
        if blocks.last_mut().is_some_and(|last| last.absorb(&block, self.resolution)) {
            return None;
        }
        self.blocks += 1;
        blocks.push(block);
        blocks.last_mut()
    }

    fn coarsen(&mut self) {
        self.resolution = self.resolution.saturating_add(self.resolution / 2).max(100);
        for blocks in self.all.values_mut() {
            blocks.dedup_by(|next, last| last.absorb(next, self.resolution));
            blocks.shrink_to_fit();
        }
        self.blocks = self.all.values().map(Vec::len).sum();
    }

    pub fn end(&self) -> u64 {
        self.all.values().flatten().map(|block| block.end).max().unwrap_or(0)
    }

    pub fn drawn(&self, capture: &Capture) -> Vec<DrawnLane> {
        let drawn = |(lane, blocks): (&Lane, &Vec<Block>)| {
            let (mut blocks, mut before) = (blocks.clone(), 0);
            blocks.sort_by_key(|block| block.start);
            let numbers =
                |block: &Block| block.numbers(std::mem::replace(&mut before, block.start));
            let Lane { side, trace, pid, tid, content, .. } = *lane;
            DrawnLane {
                group: clipped(&lane.group(capture), TITLE_WIDTH).into_owned(),
                label: clipped(&lane.label(capture), TITLE_WIDTH).into_owned(),
                side,
                trace,
                pid,
                tid,
                has_calls: matches!(content, Content::Calls { .. }),
                blocks: blocks.iter().flat_map(numbers).collect(),
            }
        };
        BTreeMap::from_iter(&self.all).into_iter().map(drawn).collect()
    }
}

impl Lane {
    pub fn of_stuck(trace: usize, work: &Stuck) -> Self {
        let (gpu, content) = (Some(work.gpu), Content::Queue(work.queue));
        Self { side: Side::Stuck, trace, gpu, pid: work.pid, tid: None, content }
    }

    fn depth(&self) -> usize {
        match self.content {
            Content::Ranges { depth, .. } | Content::Calls { depth, .. } => depth,
            _ => 0,
        }
    }

    fn group(&self, capture: &Capture) -> String {
        let (trace, pid) = (&capture.traces[self.trace], self.pid);
        let command = trace.process(pid).map(|it| printable(&it.command)).unwrap_or_default();
        let program = command.split(' ').next().and_then(|path| path.rsplit('/').next());
        let thread = |tid| trace.thread_title(pid, tid).unwrap_or_else(|| format!("thread {tid}"));
        let parts = [
            self.gpu.map(|gpu| trace.gpu_title(gpu)),
            program.filter(|it| !it.is_empty()).map(|it| clipped(it, PROGRAM_WIDTH).into_owned()),
            Some(trace.rank_of(pid).map_or(format!("process {pid}"), |it| format!("rank {it}"))),
            self.tid.map(thread),
            (self.side == Side::Stuck).then(|| "never finished".to_owned()),
        ];
        capture.host_prefix(trace) + &Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }

    fn label(&self, capture: &Capture) -> String {
        match self.content {
            _ if self.depth() > 0 => String::new(),
            Content::Stream(stream) => stream.to_string(),
            Content::Queue(queue) => format!("queue {queue}"),
            Content::Driver => "driver".to_owned(),
            Content::Marks => "marks".to_owned(),
            Content::Ranges { .. } => "ROCTx".to_owned(),
            Content::Calls { api, .. } => capture.traces[self.trace].apis()[api].title.clone(),
        }
    }
}
