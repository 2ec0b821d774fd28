//! A traced thread: its clock, its streams, and the call that it is in.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{Ordering, compiler_fence};

use super::Process;
use super::clock::Clock;
use super::origin::Origin;
use super::streams::{CallStream, LazyWriter, StreamKind};
use crate::apis::{APIS, ApiId};
use crate::format::payload::Payload;
use crate::store::staging::Count;
use crate::store::writer::Priority;
use crate::sys::fork_local::ForkLocal;
use crate::sys::thread::{ExitHook, as_guest};
use crate::sys::{self, lock};

/// A ROCTx range that is open.
#[derive(Clone, Copy)]
pub struct OpenRange {
    /// 0 if its begin was not recorded.
    pub id: u64,
    /// Whether it is the one that `--range` names.
    pub selected: bool,
    /// Whether its begin was discarded, so that its end is too.
    pub discarded: bool,
}

struct Recorder {
    clock: Clock,
    streams: [CallStream; StreamKind::COUNT],
}

/// Never freed: when a thread ends, the next new one takes its place, with its streams.
pub struct Thread {
    pub process: &'static Process,
    /// Borrowed only while an event is written. A signal handler that interrupts that finds it taken.
    recorder: RefCell<Recorder>,
    tid: Cell<u32>,
    has_ids: Cell<bool>,
    /// Set inside a call of an API, or of ROCTx, whose calls of itself are not recorded.
    in_api: [Cell<bool>; APIS.len()],
    pub in_roctx: Cell<bool>,
    /// Set inside a call that can queue GPU work.
    pub origin: Cell<Option<Origin>>,
    /// The id given to packets that the thread has reserved, which its next doorbell call will carry.
    pub reserved_id: Cell<u64>,
    /// The first index of its latest reservation.
    pub last_slot: Cell<u64>,
    /// Whether it may have queued a kernel since its launching call began.
    pub has_dispatched: Cell<bool>,
    pub ranges: RefCell<Vec<OpenRange>>,
}

struct Spare(&'static Thread);

#[expect(unsafe_code)]
// SAFETY: the thread that used it has ended, and the lock of the list orders that with the next use.
unsafe impl Send for Spare {}

static SPARE: ForkLocal<Mutex<Vec<Spare>>> = ForkLocal::new();

impl Thread {
    /// `None` if the process is not traced.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        Self::known().or_else(Self::adopt)
    }

    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn known() -> Option<&'static Self> {
        // SAFETY: only `adopt` sets the word, to a leaked value that this thread alone uses.
        unsafe { (sys::thread::word() as *const Self).as_ref() }
    }

    /// False in a child that was forked inside the call which got `self`.
    #[inline(always)]
    pub fn is_current(&self) -> bool {
        sys::thread::word() == std::ptr::from_ref(self) as usize
    }

    #[cold]
    #[inline(never)]
    fn adopt() -> Option<&'static Self> {
        static EXIT: ForkLocal<Option<ExitHook>> = ForkLocal::new();
        let adopt = || {
            let process = Process::get()?;
            let spare = lock(SPARE.get_or_init(Mutex::default)).pop();
            let thread =
                spare.map_or_else(|| &*Box::leak(Box::new(Self::new(process))), |spare| spare.0);
            thread.tid.set(sys::thread::id());
            for stream in &mut thread.recorder.borrow_mut().streams {
                if let Some(writer) = &mut stream.own.writer {
                    writer.set_owner(thread.owner());
                }
            }
            sys::thread::set_word(std::ptr::from_ref(thread) as usize);
            if let Some(hook) = EXIT.get_or_init(|| ExitHook::new(Self::release)) {
                hook.arm();
            }
            Some(thread)
        };
        as_guest(adopt).flatten()
    }

    extern "C" fn release(_: *mut c_void) {
        let Some(thread) = Self::known() else { return };
        sys::thread::set_word(0);
        as_guest(|| {
            thread.ranges.borrow_mut().clear();
            thread.in_api.iter().for_each(|flag| flag.set(false));
            thread.in_roctx.set(false);
            thread.origin.set(None);
            thread.reserved_id.set(0);
            if thread.recorder.try_borrow_mut().is_ok() {
                lock(SPARE.get_or_init(Mutex::default)).push(Spare(thread));
            }
        });
    }

    fn new(process: &'static Process) -> Self {
        let streams = CallStream::all();
        Self {
            process,
            recorder: RefCell::new(Recorder { clock: Clock::default(), streams }),
            tid: Cell::new(0),
            has_ids: Cell::new(false),
            in_api: [const { Cell::new(false) }; _],
            in_roctx: Cell::new(false),
            origin: Cell::new(None),
            reserved_id: Cell::new(0),
            last_slot: Cell::new(0),
            has_dispatched: Cell::new(false),
            ranges: RefCell::default(),
        }
    }

    #[inline(always)]
    pub fn tid(&self) -> u32 {
        self.tid.get()
    }

    #[inline(always)]
    pub fn inside(&self, api: ApiId) -> &Cell<bool> {
        &self.in_api[usize::from(api.0)]
    }

    fn owner(&self) -> [u32; 3] {
        [self.process.pid, self.tid.get(), 0]
    }

    /// A correlation or range id that is unique in the trace.
    #[inline(always)]
    pub fn new_id(&self) -> u64 {
        self.ready_id().unwrap_or_else(|| self.first_id())
    }

    /// The same, unless it would be the thread's first.
    #[inline(always)]
    pub fn ready_id(&self) -> Option<u64> {
        self.has_ids.get().then(|| self.process.take_ids(1))
    }

    #[cold]
    #[inline(never)]
    fn first_id(&self) -> u64 {
        self.process.threads_with_ids.fetch_add(1, Ordering::SeqCst);
        self.has_ids.set(true);
        self.process.take_ids(1)
    }

    /// Whether no other thread has ever queued GPU work, for which it would have taken an id.
    pub fn is_sole_launcher(&self) -> bool {
        self.process.threads_with_ids.load(Ordering::SeqCst) == usize::from(self.has_ids.get())
    }

    /// For work that the thread submits now.
    #[inline(always)]
    pub fn new_origin(&self, correlation_id: u64) -> Origin {
        Origin::new(correlation_id, self.tid.get(), self.inside(ApiId::HIP).get())
    }

    /// Records both ends of a call, or neither: once it has begun, the gate no longer matters.
    #[inline(always)]
    pub fn record_call<R, E: Payload>(
        &self,
        (kind, cid): (StreamKind, u16),
        arguments: impl Payload,
        call: impl FnOnce() -> R,
        results: impl FnOnce(&R) -> E,
    ) -> R {
        let begun = self.record(kind, 2 * cid, arguments, Priority::Normal);
        let result = call();
        if self.is_current() {
            if begun {
                self.record(kind, 2 * cid + 1, results(&result), Priority::Closing);
            } else {
                self.discard(kind);
            }
        }
        result
    }

    /// Writes an event at the present time. Returns false, having counted it, if it was lost.
    #[inline(always)]
    pub fn record(
        &self,
        kind: StreamKind,
        id: u16,
        payload: impl Payload,
        priority: Priority,
    ) -> bool {
        if let Ok(mut recorder) = self.recorder.try_borrow_mut() {
            // The fences keep the borrow flag set in memory, where a signal handler looks.
            compiler_fence(Ordering::SeqCst);
            let Recorder { clock, streams } = &mut *recorder;
            let written = match (&mut streams[kind.index()].own.writer, clock.try_now()) {
                (Some(writer), Some(time)) => writer.try_append(id, time, &payload),
                _ => false,
            };
            compiler_fence(Ordering::SeqCst);
            if written {
                return true;
            }
        }
        std::hint::cold_path();
        // Moved, so that only this branch needs the payload in memory.
        self.record_slowly(kind, id, &{ payload }, priority)
    }

    #[cold]
    #[inline(never)]
    fn record_slowly(
        &self,
        kind: StreamKind,
        id: u16,
        payload: &dyn Payload,
        priority: Priority,
    ) -> bool {
        let written = self.with_stream(kind, |stream, clock| {
            let writer = stream.open(&self.process.store, self.owner())?;
            Some(writer.append(id, clock.now(), payload, priority))
        });
        written.unwrap_or_else(|| {
            self.process.count(Count::Lost, 1);
            false
        })
    }

    /// Counts the end of a call whose begin was lost: readers would pair it with the wrong begin.
    #[cold]
    #[inline(never)]
    pub fn discard(&self, kind: StreamKind) {
        if self
            .with_stream(kind, |stream, _| stream.writer.as_ref().map(|writer| writer.discard(1)))
            .is_none()
        {
            self.process.count(Count::Lost, 1);
        }
    }

    fn with_stream<T>(
        &self,
        kind: StreamKind,
        work: impl FnOnce(&mut LazyWriter, &mut Clock) -> Option<T>,
    ) -> Option<T> {
        let mut recorder = self.recorder.try_borrow_mut().ok()?;
        let Recorder { clock, streams } = &mut *recorder;
        let stream = &mut streams[kind.index()];
        let result = as_guest(|| {
            stream.choose(&self.process.store, &self.process.calls, kind, self.tid.get());
            match stream.shared {
                Some(shared) => work(lock(shared).as_mut()?, clock),
                None => work(&mut stream.own, clock),
            }
        });
        // Only here can the clock move far, so the fast path need not look for long pauses.
        for writer in streams.iter_mut().flat_map(|stream| &mut stream.own.writer) {
            writer.expire(clock.horizon());
        }
        result?
    }
}
