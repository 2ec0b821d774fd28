//! Follows the memories of one host, and each group's share of them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::figures::{Figures, MemoryRow};
use super::levels::after;
use crate::analysis::capture::Capture;
use crate::trace::memory::{Block, Change, Owner, Space};
use crate::trace::{GpuIdentity, StackId, Trace, Window, host_gpu_remark};
use crate::util::format::{bytes, counted, duration, text};

/// Whom a memory's figures are divided among.
pub enum Split<'a> {
    Whole,
    /// The rank in a job, or else the process.
    Rank,
    /// The function names the group of an allocation's stack.
    Stack(&'a mut dyn FnMut(&Trace, StackId) -> String),
}

/// One memory of a host.
#[derive(Default)]
struct Usage {
    level: u64,
    peak: u64,
    peak_time: u64,
    /// How often the peak has risen.
    peaks: u64,
    /// By the index of the group.
    shares: BTreeMap<usize, Share>,
    first_refusal: Option<String>,
}

#[derive(Default)]
struct Share {
    level: u64,
    /// The peak that `figures` is up to date with. Visiting all groups at each peak would be slow.
    peaks: u64,
    figures: Figures,
}

impl Share {
    /// Its level has not changed since the latest peak, if it has missed that.
    fn catch_up(&mut self, peaks: u64) -> &mut Self {
        if std::mem::replace(&mut self.peaks, peaks) < peaks {
            self.figures.peak_bytes = self.level;
            self.figures.own_peak_bytes = self.figures.own_peak_bytes.max(self.level);
        }
        self
    }
}

impl Usage {
    fn note_level(&mut self, time: u64) {
        if self.level > self.peak {
            (self.peak, self.peak_time) = (self.level, time);
            self.peaks += 1;
        }
    }
}

pub struct Host<'c> {
    capture: &'c Capture,
    traces: &'c [&'c Trace],
    /// Those that any of the traces saw, in order. A [`Space`] of `usages` has an index into these.
    gpus: Vec<GpuIdentity>,
    start: u64,
    window: Range<u64>,
    is_window_open: bool,
    usages: BTreeMap<Space, Usage>,
    groups: Groups,
    leakers: BTreeSet<Owner>,
    cut_off: BTreeSet<Owner>,
}

#[derive(Default)]
struct Groups {
    names: Vec<String>,
    by_name: FxHashMap<String, usize>,
    known: FxHashMap<(usize, u32, StackId), usize>,
}

impl Groups {
    fn index(&mut self, key: (usize, u32, StackId), name: impl FnOnce() -> String) -> usize {
        *self.known.entry(key).or_insert_with(|| {
            *self.by_name.entry(name()).or_insert_with_key(|name| {
                self.names.push(name.clone());
                self.names.len() - 1
            })
        })
    }
}

impl<'c> Host<'c> {
    pub fn new(capture: &'c Capture, traces: &'c [&'c Trace], window: Window) -> Self {
        let gpus = traces.iter().flat_map(|trace| trace.gpus()).map(|gpu| gpu.identity);
        let first = traces.iter().min_by_key(|trace| trace.start()).unwrap_or(&traces[0]);
        Self {
            capture,
            traces,
            gpus: BTreeSet::from_iter(gpus).into_iter().collect(),
            start: first.start(),
            window: window.within(first),
            is_window_open: false,
            usages: BTreeMap::new(),
            groups: Groups::default(),
            leakers: BTreeSet::new(),
            cut_off: BTreeSet::new(),
        }
    }

    /// What is held when the chosen time begins counts towards the peak.
    pub fn open_window(&mut self, time: u64) {
        if time >= self.window.start && !std::mem::replace(&mut self.is_window_open, true) {
            self.usages.values_mut().for_each(|usage| usage.note_level(self.window.start));
        }
    }

    pub fn add(&mut self, split: &mut Split, time: u64, block: &Block, change: Change) {
        self.open_window(time);
        let trace = self.traces[block.trace];
        let group = match split {
            Split::Whole => 0,
            Split::Rank => self.groups.index((block.trace, block.pid, StackId::default()), || {
                self.capture.rank_name(trace, block.pid)
            }),
            Split::Stack(name) => {
                self.groups.index((block.trace, 0, block.stack), || name(trace, block.stack))
            }
        };
        let space = match block.space.gpu().and_then(|gpu| trace.gpus().get(gpu)) {
            Some(gpu) => Space::Gpu(self.gpus.partition_point(|&other| other < gpu.identity)),
            None => block.space,
        };
        let usage = self.usages.entry(space).or_default();
        let share = usage.shares.entry(group).or_default().catch_up(usage.peaks);
        share.level = after(share.level, block, change);
        usage.level = after(usage.level, block, change);
        let figures = &mut share.figures;
        let add = |sum: &mut u64| *sum = sum.saturating_add(block.bytes);
        match change {
            _ if !self.window.contains(&block.time) => {}
            Change::Freed | Change::Restored => {}
            Change::Allocated => {
                figures.allocations += 1;
                add(&mut figures.allocated_bytes);
            }
            Change::Leaked => {
                figures.leaked_allocations += 1;
                add(&mut figures.leaked_bytes);
                self.leakers.insert((block.trace, block.pid));
            }
            Change::CutOff => {
                add(&mut figures.unreleased_bytes);
                self.cut_off.insert((block.trace, block.pid));
            }
            Change::StillHeld | Change::Unaccounted => add(&mut figures.unreleased_bytes),
            Change::Refused { function, status } => {
                figures.failed_allocations += 1;
                usage.first_refusal.get_or_insert_with(|| {
                    format!(
                        "{} of {} failed with status {status} at {}, while {} was in use",
                        text(function),
                        bytes(block.bytes as f64),
                        duration(time.saturating_sub(self.start) as f64),
                        bytes(usage.level as f64)
                    )
                });
            }
        }
        if self.window.contains(&time) {
            figures.own_peak_bytes = figures.own_peak_bytes.max(share.level);
            usage.note_level(time);
        }
    }

    fn name(&self, space: Space) -> String {
        self.capture.host_prefix(self.traces[0]) + &space.name()
    }

    pub fn notes(&self, incomplete: &BTreeSet<Owner>) -> Vec<String> {
        let host = self.capture.host_prefix(self.traces[0]);
        let mut notes = Vec::from_iter(first_and_others(incomplete).map(|(pid, others)| {
            format!(
                "{host}memory events were lost or damaged, or may have been, in process {pid}{others}, \
                 so the peaks may be too high or too low; what it seems to hold at its end counts as \
                 unreleased, not as leaked"
            )
        }));
        for (&space, usage) in &self.usages {
            notes
                .extend(usage.first_refusal.iter().map(|it| format!("{}: {it}", self.name(space))));
        }
        if let Some((pid, others)) = first_and_others(&self.cut_off) {
            notes.push(format!(
                "{host}process {pid} was killed, crashed or called exec{others}; what it held then \
                 counts as unreleased, not as leaked"
            ));
        }
        let mut caches = BTreeSet::new();
        for (index, trace) in self.traces.iter().enumerate() {
            let has_leaked = |(pid, _): &(u32, _)| self.leakers.contains(&(index, *pid));
            caches.extend(trace.memory_caches().into_iter().filter(has_leaked).map(|it| it.1));
        }
        notes.extend(caches.iter().map(|name| {
            format!(
                "{host}{} keeps freed memory for later use, so what remains at exit is probably its \
                 cache and no leak, and the peak is what it had reserved",
                text(name)
            )
        }));
        notes
    }

    /// Those of each memory.
    pub fn rows(mut self) -> Vec<Vec<MemoryRow>> {
        let mut all = Vec::new();
        for (space, mut usage) in std::mem::take(&mut self.usages) {
            let host_gpu = match space.gpu().and_then(|gpu| self.gpus.get(gpu)) {
                Some(&GpuIdentity::Host(number)) => Some(number),
                _ => None,
            };
            let remark = space.gpu().map(|gpu| host_gpu_remark(gpu, host_gpu)).unwrap_or_default();
            let row = |(&group, share): (&usize, &mut Share)| MemoryRow {
                name: self.name(space),
                title: self.name(space) + &remark,
                space,
                host_gpu,
                group: self.groups.names.get(group).cloned(),
                peak_time_ns: usage.peak_time.saturating_sub(self.start),
                whole_peak_bytes: usage.peak,
                figures: share.catch_up(usage.peaks).figures,
            };
            let mut rows = Vec::from_iter(usage.shares.iter_mut().map(row));
            rows.retain(|row| row.figures != Figures::default());
            all.push(rows);
        }
        all
    }
}

/// The first pid, and a clause on the others or nothing.
fn first_and_others(processes: &BTreeSet<Owner>) -> Option<(u32, String)> {
    let &(_, pid) = processes.first()?;
    Some(match processes.len() as u64 - 1 {
        0 => (pid, String::new()),
        count => (pid, format!(", like {}", counted(count, "other"))),
    })
}
