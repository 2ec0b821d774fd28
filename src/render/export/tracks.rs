//! Lays rows out on the tracks of a timeline viewer, whatever its file format.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::canvas::{Canvas, Details, Kind, Link, Site, Span, Track};
use super::places::{ALL_PROCESSES, Place, name_of};
use crate::analysis::axis::Axis;
use crate::analysis::capture::Capture;
use crate::analysis::memory::{self, Level};
use crate::analysis::unfinished::{self, Stuck};
use crate::render::origin::{Origin, Origins, Source};
use crate::trace::rows::{CallRow, CopyRow, Counters, GpuRun, KernelRow, Query, Row, Shape};
use crate::trace::{Domain, StackId, Stream, Trace, Value};

/// Past this, overlapping spans share a line, where a viewer may draw them wrongly.
const MAX_LINES: usize = 256;
/// Of the work that waits in one queue behind some that never finished.
const MAX_WAITING: usize = 16;
/// Past this, the stacks' numbers are forgotten, and one that comes again is defined again.
const MAX_STACKS: usize = 1 << 18;
/// Above every real pid and tid, and far below those that stand in for a repeated one.
const FIRST_MADE_UP_ID: u32 = 1 << 22;
/// Viewers keep times as signed numbers.
const LATEST: u64 = i64::MAX as u64;
/// Starts the name of work on its stream's track, so that a sum by name does not count it twice.
const REPEATED: &str = "· ";

struct Layout<'a, C> {
    canvas: C,
    capture: &'a Capture,
    track_count: u32,
    /// Hosts and passes can repeat a pid.
    taken_pids: FxHashSet<u32>,
    /// The rest is about the current trace. Each line of a place has its track and the end of its last span.
    lines: FxHashMap<(u32, Place), Vec<(Track, u64)>>,
    /// The pid, tid and track of the last call, which most calls share with the next.
    last_thread: Option<(u32, u32, Track)>,
    stacks: FxHashMap<StackId, Option<u64>>,
}

pub fn draw<C: Canvas>(capture: &Capture, options: Options, mut canvas: C) -> io::Result<()> {
    let axes = Axis::all(capture);
    let mut starts = Vec::from_iter(capture.traces.iter().zip(axes.iter().copied()));
    starts.retain(|(trace, _)| !trace.files().is_empty());
    canvas.begin(&starts, options.window.from_ns.unwrap_or(0).min(LATEST))?;
    let mut layout = Layout {
        canvas,
        capture,
        track_count: 0,
        taken_pids: FxHashSet::default(),
        lines: FxHashMap::default(),
        last_thread: None,
        stacks: FxHashMap::default(),
    };
    let mut domains = capture.domains();
    domains.retain(|&domain| {
        domain != Domain::Process && (domain != Domain::Memory || options.has_memory)
    });
    // Ranges are always sorted. That costs little, and puts the outer of two first.
    let (sorted, unsorted): (Vec<_>, Vec<_>) =
        domains.into_iter().partition(|&domain| C::IS_SORTED || domain == Domain::Roctx);
    let sorted = Query { takes_unknown_events: unsorted.is_empty(), ..options.query(&sorted) };
    let unsorted = Query { takes_unknown_events: true, ..options.query(&unsorted) };
    for (index, trace) in capture.traces.iter().enumerate() {
        let shifted = |time: u64| axes[index].at(time);
        let window = options.window.within(trace);
        let drawn =
            |launched: Option<u64>| launched.filter(|time| window.contains(time)).map(shifted);
        let mut origins = Origins::new(trace, &options.user_code);
        for work in unfinished::find(trace, options.kernel_names) {
            // It goes on for ever, and so reaches into any later window.
            let since = work.since.max(window.start);
            if work.behind <= MAX_WAITING && window.contains(&since) {
                let origin = origins.of_stuck(&work);
                layout.add_stuck(index, &work, &origin, shifted(since), drawn(work.launched))?;
            }
        }
        let mut add = |row: &Row| {
            let (start, end) = row.times();
            let (domain, origin) = (row.domain(), origins.of(row));
            let span = Span {
                name: row.name(),
                category: domain.name(),
                is_instant: row.shape() == Shape::Instant,
                details: Details::Of(row),
                origin: &origin,
                stack: origin.source.as_ref().and_then(|source| layout.stack(source)),
                gpu_time: row.run().map(GpuRun::duration),
                start: shifted(start),
                end: end.map(shifted),
                launched: drawn(row.run().and_then(|run| run.launched)),
            };
            layout.add(index, row, &span)?;
            match row.run().zip(origin.stream).filter(|_| options.has_stream_tracks) {
                Some((run, stream)) => layout.repeat_on_stream(trace, run, stream, &span),
                None => Ok(()),
            }
        };
        sorted.by_start(trace, |row| add(&row))?;
        unsorted.by_end(trace, add)?;
        if options.has_memory {
            layout.add_memory(trace, &window, shifted)?;
        }
        layout.stacks.clear();
        layout.lines.clear();
        layout.last_thread = None;
    }
    layout.canvas.finish(&capture.condition())
}

impl<C: Canvas> Layout<'_, C> {
    fn add(&mut self, trace_index: usize, row: &Row, span: &Span) -> io::Result<()> {
        let trace = &self.capture.traces[trace_index];
        let (pid, tid, gpu) = (row.pid(), row.tid().unwrap_or(0), row.gpu().unwrap_or(0));
        match row {
            Row::Kernel(kernel) => {
                self.add_counters(trace, row, &kernel.counters, " per kernel", span.start)?
            }
            Row::Sample(sample) => {
                self.add_counters(trace, row, &sample.counters, "", span.start)?;
                self.add_counters(trace, row, &sample.rates, " per second", span.start)?;
            }
            _ => {}
        }
        let (place, correlation_id) = match row {
            Row::Sample(_) => return Ok(()),
            Row::Call(call) => return self.add_call(trace_index, call, span),
            Row::Kernel(KernelRow { run, .. }) | Row::Copy(CopyRow { run, .. }) => {
                (Place::Queue { gpu, queue: run.queue }, run.correlation_id)
            }
            Row::Range(range) if !range.nested => (Place::StartedRanges, 0),
            Row::Range(_) | Row::Mark(_) => (Place::PushedRanges(tid), 0),
            Row::Event(event) if event.domain == Domain::Memory => (Place::Allocations(tid), 0),
            Row::Event(_) => (Place::Driver, 0),
        };
        let link = self.link_to_launch(trace_index, (pid, tid), correlation_id, span.launched)?;
        let occupied =
            (row.shape() == Shape::Overlapping).then(|| (span.start, span.end.unwrap_or(u64::MAX)));
        let track = self.track(trace, pid, place, occupied)?;
        self.canvas.span(track, span, link)
    }

    fn add_call(&mut self, trace_index: usize, call: &CallRow, span: &Span) -> io::Result<()> {
        let link = match call.correlation_id() {
            id @ 1.. if !call.repeats_id => Link::Launch { id: link_id(trace_index, id) },
            _ => Link::None,
        };
        let track = self.thread(trace_index, (call.pid, call.tid))?;
        self.canvas.span(track, span, link)
    }

    fn link_to_launch(
        &mut self,
        trace_index: usize,
        thread: (u32, u32),
        correlation_id: u64,
        launched: Option<u64>,
    ) -> io::Result<Link> {
        let Some(launched) = launched else { return Ok(Link::None) };
        let (id, thread) =
            (link_id(trace_index, correlation_id), self.thread(trace_index, thread)?);
        Ok(Link::Work { id, thread, launched })
    }

    #[inline]
    fn thread(&mut self, trace_index: usize, (pid, tid): (u32, u32)) -> io::Result<Track> {
        if let Some((.., track)) = self.last_thread.filter(|last| (last.0, last.1) == (pid, tid)) {
            return Ok(track);
        }
        let track = self.track(&self.capture.traces[trace_index], pid, Place::Thread(tid), None)?;
        self.last_thread = Some((pid, tid, track));
        Ok(track)
    }

    fn add_counters(
        &mut self,
        trace: &Trace,
        row: &Row,
        counters: &Counters,
        per: &'static str,
        time: u64,
    ) -> io::Result<()> {
        for (name, value) in counters.named().filter(|(_, value)| value.is_finite()) {
            let place =
                Place::Counter { gpu: row.gpu().unwrap_or(0), name: name.into_owned(), per };
            let name = name_of(self.capture, trace, row.pid(), &place);
            let track = self.track(trace, row.pid(), place, None)?;
            self.canvas.counter(track, &name, time, value)?;
        }
        Ok(())
    }

    fn stack(&mut self, source: &Source) -> Option<u64> {
        if self.stacks.len() > MAX_STACKS {
            self.stacks.clear();
        }
        *self.stacks.entry(source.id).or_insert_with(|| {
            let sites = Site::all_of(&source.stack);
            (!sites.is_empty()).then(|| self.canvas.define_stack(&sites))
        })
    }

    fn repeat_on_stream(
        &mut self,
        trace: &Trace,
        run: &GpuRun,
        stream: Stream,
        span: &Span,
    ) -> io::Result<()> {
        let place = Place::Stream { gpu: run.gpu, stream };
        let track = self.track(trace, run.pid, place, span.end.map(|end| (span.start, end)))?;
        let name = &[REPEATED.as_bytes(), span.name].concat();
        let details = Details::Arguments(&[("queue", Value::Unsigned(run.queue.into()))]);
        self.canvas.span(track, &Span { name, category: "stream", details, ..*span }, Link::None)
    }

    fn add_memory(
        &mut self,
        trace: &Trace,
        window: &Range<u64>,
        shifted: impl Fn(u64) -> u64,
    ) -> io::Result<()> {
        let pid = if let [only] = trace.processes() { only.pid } else { ALL_PROCESSES };
        let mut draw = |Level { time, space, bytes }| {
            let name = name_of(self.capture, trace, pid, &Place::Memory(space));
            let track = self.track(trace, pid, Place::Memory(space), None)?;
            self.canvas.counter(track, &name, shifted(time), bytes as f64)
        };
        // What was allocated before the window is still in use when that begins.
        let mut earlier = BTreeMap::new();
        memory::levels(trace, |level| {
            if level.time < window.start {
                earlier.insert(level.space, Level { time: window.start, ..level });
            } else if level.time < window.end {
                earlier.remove(&level.space).into_iter().chain([level]).try_for_each(&mut draw)?;
            }
            Ok::<_, io::Error>(())
        })?;
        earlier.into_values().try_for_each(draw)
    }

    fn add_stuck(
        &mut self,
        trace_index: usize,
        work: &Stuck,
        origin: &Origin,
        start: u64,
        launched: Option<u64>,
    ) -> io::Result<()> {
        let trace = &self.capture.traces[trace_index];
        let Stuck { pid, tid, gpu, queue, correlation_id, .. } = *work;
        let details = Details::Arguments(&[
            ("correlation_id", Value::Unsigned(correlation_id)),
            ("state", Value::Text(work.state().as_bytes())),
        ]);
        let link = self.link_to_launch(trace_index, (pid, tid), correlation_id, launched)?;
        let track = self.track(trace, pid, Place::Stuck { gpu, queue }, Some((start, u64::MAX)))?;
        let (name, category) = (&*work.name, "unfinished");
        let span = Span {
            name,
            category,
            is_instant: false,
            details,
            origin,
            stack: origin.source.as_ref().and_then(|source| self.stack(source)),
            gpu_time: None,
            start,
            end: None,
            launched,
        };
        self.canvas.span(track, &span, link)
    }

    /// The first line of a place that is free for the `occupied` time, declared if it is new.
    fn track(
        &mut self,
        trace: &Trace,
        pid: u32,
        place: Place,
        occupied: Option<(u64, u64)>,
    ) -> io::Result<Track> {
        let key = (pid, place);
        let (start, end) = occupied.unwrap_or((u64::MAX, 0));
        let mut line_count = 0;
        if let Some(lines) = self.lines.get_mut(&key) {
            line_count = lines.len();
            let free = lines.iter().position(|&(_, busy_until)| busy_until <= start);
            if let Some(index) = free.or((line_count == MAX_LINES).then_some(MAX_LINES - 1)) {
                lines[index].1 = end;
                return Ok(lines[index].0);
            }
        }
        let process = if key.1 == Place::Process {
            None
        } else {
            Some(self.track(trace, pid, Place::Process, None)?)
        };
        self.track_count += 1;
        let (id, made_up) = (self.track_count, FIRST_MADE_UP_ID + self.track_count);
        let shown_pid = process.map_or_else(
            || if pid != ALL_PROCESSES && self.taken_pids.insert(pid) { pid } else { made_up },
            |process| process.pid,
        );
        let (kind, tid) = match key.1 {
            Place::Process => (Kind::Process, made_up),
            Place::Thread(tid) => (Kind::Thread, if shown_pid == pid { tid } else { made_up }),
            Place::Counter { .. } => (Kind::Counter, made_up),
            Place::Memory(_) => (Kind::Bytes, made_up),
            _ => (Kind::Other, made_up),
        };
        let track = Track { id, pid: shown_pid, tid };
        let mut name = name_of(self.capture, trace, pid, &key.1);
        if line_count > 0 {
            name += &format!(", row {}", line_count + 1);
        }
        self.canvas.declare(track, kind, &name, process.unwrap_or(track))?;
        self.lines.entry(key).or_default().push((track, end));
        Ok(track)
    }
}

fn link_id(trace_index: usize, correlation_id: u64) -> u64 {
    correlation_id ^ (trace_index as u64) << 48
}
