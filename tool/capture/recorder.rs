//! Writes a thread's events, and keeps the calls that it has begun and not ended.
//!
//! A signal handler can interrupt a write at any instruction, and may never come back. So a recorder
//! is *busy* while it writes, and the handler's events go to its *understudy*, which has streams of
//! its own. After a jump, what the stream has committed tells how far the write got.

use std::cell::{Cell, UnsafeCell};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use super::Process;
use super::clock::Clock;
use super::step::{Change, Ending, Step};
use super::streams::{CallStream, StreamKind};
use crate::format::calls::ABANDONED_ID;
use crate::format::packet::Owner;
use crate::format::payload::Payload;
use crate::store::staging::Count;
use crate::store::writer::{Priority, Writer};
use crate::sys::{lock, stack};

/// Calls that are nested deeper are counted as lost.
const MOST_OPEN: usize = 64;

struct Streams {
    clock: Clock,
    all: [CallStream; StreamKind::COUNT],
}

pub struct Recorder {
    /// The frame of the function that is writing, or 0. Only that function may touch `streams`.
    busy: Cell<usize>,
    depth: Cell<usize>,
    /// The depth once the event that is being written is committed.
    next_depth: Cell<usize>,
    streams: UnsafeCell<Streams>,
    understudy: Cell<Option<&'static Self>>,
    open: [(Cell<usize>, Cell<Ending>); MOST_OPEN],
}

impl Recorder {
    pub fn new() -> Self {
        Self {
            busy: Cell::new(0),
            depth: Cell::new(0),
            next_depth: Cell::new(0),
            streams: UnsafeCell::new(Streams { clock: Clock::default(), all: CallStream::all() }),
            understudy: Cell::new(None),
            open: std::array::from_fn(|_| Default::default()),
        }
    }

    /// This one and its understudies, in the order in which they are used.
    pub fn with_understudies(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |recorder| recorder.understudy.get())
    }

    /// The first that is not busy, which is made if need be. For sheltered work.
    pub fn first_idle(&self) -> &Self {
        if self.busy.get() == 0 {
            return self;
        }
        let understudy = self.understudy.get().unwrap_or_else(|| Box::leak(Box::new(Self::new())));
        self.understudy.set(Some(understudy));
        understudy.first_idle()
    }

    pub fn is_at_rest(&self) -> bool {
        self.busy.get() == 0 && self.depth.get() == 0
    }

    /// Runs `work`, unless the recorder is busy.
    #[inline(always)]
    #[expect(unsafe_code)]
    fn occupy<T>(&self, work: impl FnOnce(&mut Streams) -> Option<T>) -> Option<T> {
        if self.busy.get() != 0 {
            return None;
        }
        self.busy.set(stack::frame());
        // The fences keep the flag set in memory, where a signal handler looks.
        compiler_fence(SeqCst);
        // SAFETY: the recorder belongs to this thread, and the flag keeps its handlers out.
        let result = work(unsafe { &mut *self.streams.get() });
        compiler_fence(SeqCst);
        self.busy.set(0);
        result
    }

    /// Notes where `step` leads, and returns that depth; `None` if it is no ordinary step.
    #[inline(always)]
    fn prepare(&self, step: Step) -> Option<usize> {
        let depth = self.depth.get();
        let next = match step.change() {
            Change::None => depth,
            Change::Begin(ending) => {
                let place = self.open.get(depth)?;
                place.0.set(step.frame);
                place.1.set(ending);
                depth + 1
            }
            Change::End => {
                let below = depth.wrapping_sub(1);
                (self.open.get(below)?.0.get() == step.frame).then_some(below)?
            }
        };
        self.next_depth.set(next);
        compiler_fence(SeqCst);
        Some(next)
    }

    #[inline(always)]
    fn append(
        &self,
        writer: &mut Writer,
        (id, time, step): (u16, u64, Step),
        payload: &(impl Payload + ?Sized),
    ) -> Option<()> {
        let depth = self.prepare(step)?;
        writer.try_append_and(id, time, payload, || self.depth.set(depth)).then_some(())
    }

    /// The fast path: no lock, allocation or system call.
    #[inline(always)]
    pub fn try_write(&self, kind: StreamKind, id: u16, payload: &impl Payload, step: Step) -> bool {
        self.occupy(
            #[inline(always)]
            move |Streams { clock, all }| {
                let writer = all[kind.index()].own.writer.as_mut()?;
                self.append(writer, (id, clock.try_now()?, step), payload)
            },
        )
        .is_some()
    }

    /// The same, but it also reads the kernel's clock and starts a new packet if need be.
    pub fn try_harder(&self, kind: StreamKind, id: u16, payload: &dyn Payload, step: Step) -> bool {
        let write = |streams: &mut Streams| {
            streams.all[kind.index()].own.writer.as_ref()?;
            // No packet may be opened in vain, and a commit of padding is no step.
            self.prepare(step)?;
            self.prepare(Step::STAY);
            let time = streams.now();
            let writer = streams.all[kind.index()].own.writer.as_mut()?;
            writer.try_make_room(payload.size(), time);
            self.append(writer, (id, time, step), payload)
        };
        self.occupy(write).is_some()
    }

    /// Whatever it takes. Returns false, having counted it, if the event was lost. For sheltered work.
    pub fn write(
        &self,
        author: Author,
        (kind, id): (StreamKind, u16),
        payload: &dyn Payload,
        step: Step,
        priority: Priority,
    ) -> bool {
        let append = |writer: &mut Writer, time| writer.append(id, time, payload, priority);
        let frame = step.frame;
        match step.change() {
            Change::None => self.with_writer(author, kind, append),
            Change::Begin(ending) => {
                if self.depth.get() == MOST_OPEN {
                    // They were left in a way that we did not see.
                    self.abandon(author, |open| open <= frame);
                }
                let Some(place) = self.open.get(self.depth.get()) else {
                    author.process.count(Count::Lost, 2);
                    return false;
                };
                let is_written = self.with_writer(author, kind, append);
                place.0.set(step.frame);
                place.1.set(ending.with_begin_written(is_written));
                self.depth.set(self.depth.get() + 1);
                is_written
            }
            Change::End => {
                self.is_open(frame) && {
                    self.abandon(author, |open| open != frame);
                    self.end(author, |_| self.with_writer(author, kind, append))
                }
            }
        }
    }

    fn is_open(&self, frame: usize) -> bool {
        self.open[..self.depth.get()].iter().any(|(open, _)| open.get() == frame)
    }

    /// Takes the innermost call off the list. The end of one whose begin was lost is only counted:
    /// readers would pair it with the wrong begin.
    fn end(&self, author: Author, write: impl FnOnce(Ending) -> bool) -> bool {
        self.depth.set(self.depth.get() - 1);
        let ending = self.open[self.depth.get()].1.get();
        if !ending.is_begin_written() {
            self.discard(author, ending.kind());
        }
        ending.is_begin_written() && write(ending)
    }

    /// Ends the open calls, from the innermost on, for as long as `is_left` says so of their frames.
    /// For sheltered work.
    pub fn abandon(&self, author: Author, is_left: impl Fn(usize) -> bool) {
        while self.open[..self.depth.get()].last().is_some_and(|(frame, _)| is_left(frame.get())) {
            author.process.count(Count::AbandonedCalls, 1);
            self.end(author, |ending| {
                self.with_writer(author, ending.kind(), |writer, time| {
                    let time = time.max(writer.time());
                    let events =
                        ((ABANDONED_ID, time as u32), ((ending.id(), time as u32), ending));
                    writer.append_group([time; 2], 1, &events, Priority::Closing, |_| ())
                })
            });
        }
    }

    /// Ends the call with this frame, if it is open, and those inside it. For sheltered work.
    pub fn abandon_through(&self, author: Author, frame: usize) {
        self.abandon(author, |_| self.is_open(frame));
    }

    /// If a write has been interrupted and `is_left` says so of its frame, brings the recorder to where
    /// it would be just before that write or just after. Returns whether it is idle. For sheltered work.
    pub fn resume(&self, is_left: impl Fn(usize) -> bool) -> bool {
        if self.busy.get() != 0 && is_left(self.busy.get()) {
            self.busy.set(0);
            self.occupy(|Streams { clock, all }| {
                clock.start_afresh();
                for writer in all.iter_mut().flat_map(|stream| &mut stream.own.writer) {
                    if writer.resume() {
                        self.depth.set(self.next_depth.get());
                    }
                }
                Some(())
            });
        }
        self.busy.get() == 0
    }

    /// Counts an event that is not to be written. For sheltered work.
    pub fn discard(&self, author: Author, kind: StreamKind) {
        self.with_writer(author, kind, |writer, _| {
            writer.discard(1);
            false
        });
    }

    /// Gives `work` the stream and the time. If there is no stream, one event is counted as lost.
    fn with_writer(
        &self,
        Author { process, owner }: Author,
        kind: StreamKind,
        work: impl FnOnce(&mut Writer, u64) -> bool,
    ) -> bool {
        let write = |streams: &mut Streams| {
            let stream = &mut streams.all[kind.index()];
            stream.choose(&process.store, &process.calls, kind, owner[1]);
            if let Some(shared) = stream.shared {
                let mut stream = lock(shared);
                return Some(work(stream.as_mut()?.open(&process.store, owner)?, streams.now()));
            }
            stream.own.open(&process.store, owner)?;
            let time = streams.now();
            Some(work(streams.all[kind.index()].own.writer.as_mut()?, time))
        };
        // A panic must not leave the recorder busy for good.
        let written = self.occupy(|streams| crate::sys::thread::as_brief_guest(|| write(streams))?);
        written.unwrap_or_else(|| {
            process.count(Count::Lost, 1);
            false
        })
    }

    /// Hands the streams to another thread.
    pub fn set_owner(&self, owner: Owner) {
        self.occupy(|streams| {
            streams.writers().for_each(|writer| writer.set_owner(owner));
            Some(())
        });
    }

    /// See [`crate::sys::mapping::Mapping::cover`].
    #[expect(unsafe_code)]
    pub fn cover_in_child(&self) {
        // SAFETY: the child has one thread, and a write that it has interrupted changes neither which
        // writers there are nor their mappings.
        let streams = unsafe { &(*self.streams.get()).all };
        streams.iter().flat_map(|stream| &stream.own.writer).for_each(Writer::cover);
    }
}

impl Streams {
    fn writers(&mut self) -> impl Iterator<Item = &mut Writer> {
        self.all.iter_mut().flat_map(|stream| &mut stream.own.writer)
    }

    /// Only here can the clock move far, so the fast path need not look for long pauses.
    fn now(&mut self) -> u64 {
        let (time, horizon) = (self.clock.now(), self.clock.horizon());
        self.writers().for_each(|writer| writer.expire(horizon));
        time
    }
}

/// Whose events a recorder writes.
#[derive(Clone, Copy)]
pub struct Author {
    pub process: &'static Process,
    pub owner: Owner,
}
