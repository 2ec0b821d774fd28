//! A traced thread: its streams, and the calls that it is in.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, OnceLock};

use super::Process;
use super::origin::Origin;
use super::range_stack::RangeStack;
use super::recorder::{Author, Recorder};
use super::roster::Roster;
use super::step::{Ending, Step};
use super::streams::StreamKind;
use crate::apis::{APIS, ApiId};
use crate::format::events::NO_STREAM;
use crate::format::payload::Payload;
use crate::settings::{Options, settings};
use crate::store::writer::Priority;
use crate::sys::fork_local::ForkLocal;
use crate::sys::local::{ExitHook, Word};
use crate::sys::lock;
use crate::sys::stack::{self, Jump};
use crate::sys::thread::sheltered;

/// Never freed: when a thread ends, the next new one takes its place, with its streams.
pub struct Thread {
    pub process: &'static Process,
    tid: Cell<u32>,
    has_ids: Cell<bool>,
    /// The frame of the call of an API, or of ROCTx, whose calls of itself are not recorded; or 0.
    in_api: [Cell<usize>; APIS.len()],
    pub in_roctx: Cell<usize>,
    /// Set inside a call that can queue GPU work.
    pub origin: Cell<Option<Origin>>,
    /// The id given to packets that the thread has reserved, which its next doorbell call will carry.
    pub reserved_id: Cell<u64>,
    /// The first index of its latest reservation.
    pub last_slot: Cell<u64>,
    /// Whether it may have queued a kernel since its launching call began.
    pub has_dispatched: Cell<bool>,
    /// The HIP stream that the trace takes its work to be on, or [`Thread::NOTHING_NOTED`].
    pub noted_stream: Cell<u64>,
    /// How many of RCCL's groups it is in, and whether there is more to do when the outermost ends.
    pub group_depth: Cell<u32>,
    pub has_group_work: Cell<bool>,
    recorder: Recorder,
    pub ranges: RangeStack,
}

struct Spare(&'static Thread);

#[expect(unsafe_code)]
// SAFETY: the thread that used it has ended, and the lock of the list orders that with the next use.
unsafe impl Send for Spare {}

static SPARE: ForkLocal<Mutex<Vec<Spare>>> = ForkLocal::new();

impl Thread {
    pub const NOTHING_NOTED: u64 = NO_STREAM - 1;

    /// `None` if the process is not traced.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        Self::known().or_else(Self::adopt)
    }

    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn known() -> Option<&'static Self> {
        // SAFETY: only `adopt` sets the word, to a leaked value that this thread alone uses.
        unsafe { (Word::Traced.get() as *const Self).as_ref() }
    }

    /// False in a child that was forked inside the call which got `self`.
    #[inline(always)]
    pub fn is_current(&self) -> bool {
        Word::Traced.get() == std::ptr::from_ref(self) as usize
    }

    /// To be called once at the start, as [`ExitHook::new`] asks.
    pub fn exit_hook() -> Option<&'static ExitHook> {
        static HOOK: OnceLock<Option<ExitHook>> = OnceLock::new();
        HOOK.get_or_init(|| ExitHook::new(Self::release)).as_ref()
    }

    #[cold]
    #[inline(never)]
    fn adopt() -> Option<&'static Self> {
        settings()?;
        // A signal handler may have been quicker.
        let thread = sheltered(|| Self::known().or_else(Self::take_place))??;
        thread.process.keep_flushing();
        Some(thread)
    }

    fn take_place() -> Option<&'static Self> {
        let process = Process::get()?;
        let spare = lock(SPARE.get_or_init(Mutex::default)).pop();
        let thread =
            spare.map_or_else(|| &*Box::leak(Box::new(Self::new(process))), |spare| spare.0);
        thread.tid.set(process.roster.enrol(process.pid));
        let has_stacks = process.settings.options.intersects(Options::STACKS);
        thread.noted_stream.set(if has_stacks { Self::NOTHING_NOTED } else { NO_STREAM });
        thread.process.name_threads(Roster::note_own_name);
        thread.recorder.with_understudies().for_each(|one| one.set_owner(thread.author().owner));
        Word::Traced.set(std::ptr::from_ref(thread) as usize);
        Self::exit_hook().into_iter().for_each(ExitHook::arm);
        Some(thread)
    }

    extern "C" fn release(_: *mut c_void) {
        sheltered(|| {
            let thread = Self::known()?;
            thread.leave_frames(|_| true);
            thread.ranges.clear();
            thread.reserved_id.set(0);
            thread.group_depth.set(0);
            thread.process.name_threads(Roster::note_own_name);
            thread.process.roster.leave();
            Word::Traced.set(0);
            lock(SPARE.get_or_init(Mutex::default)).push(Spare(thread));
            Some(())
        });
    }

    /// For the thread that goes on in a forked child.
    pub fn forget_in_child() {
        if let Some(thread) = Self::known() {
            thread.recorder.with_understudies().for_each(Recorder::cover_in_child);
        }
        [Word::Traced, Word::TraceId].into_iter().for_each(|word| word.set(0));
    }

    fn new(process: &'static Process) -> Self {
        Self {
            process,
            tid: Cell::new(0),
            has_ids: Cell::new(false),
            in_api: [const { Cell::new(0) }; _],
            in_roctx: Cell::new(0),
            origin: Cell::new(None),
            reserved_id: Cell::new(0),
            last_slot: Cell::new(0),
            has_dispatched: Cell::new(false),
            noted_stream: Cell::new(NO_STREAM),
            group_depth: Cell::new(0),
            has_group_work: Cell::new(false),
            recorder: Recorder::new(),
            ranges: RangeStack::default(),
        }
    }

    /// In the trace.
    #[inline(always)]
    pub fn tid(&self) -> u32 {
        self.tid.get()
    }

    #[inline(always)]
    pub fn inside(&self, api: ApiId) -> &Cell<usize> {
        &self.in_api[usize::from(api.0)]
    }

    fn author(&self) -> Author {
        Author { process: self.process, owner: [self.process.pid, self.tid.get(), 0] }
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
        Origin::new(correlation_id, self.tid.get(), self.inside(ApiId::HIP).get() != 0)
    }

    /// Records both ends of a call, or neither: once it has begun, the gate no longer matters.
    #[inline(always)]
    pub fn record_call<R, E: Payload>(
        &self,
        (kind, cid): (StreamKind, u16),
        arguments: impl Payload,
        call: impl FnOnce() -> R,
        (results, size): (impl FnOnce(&R) -> E, usize),
    ) -> R {
        let (frame, id) = (stack::frame(), 2 * cid + 1);
        let ending = Ending::new(kind, id, size, size_of::<R>());
        let unwinding = Unwinding(self, frame);
        let is_written =
            self.write(kind, 2 * cid, arguments, Step::begin(frame, ending), Priority::Normal);
        let result = call();
        std::mem::forget(unwinding);
        if is_written && self.is_current() {
            self.write(kind, id, results(&result), Step::end(frame), Priority::Closing);
        } else {
            self.write_sheltered(kind, id, &(), Step::end(frame), Priority::Closing);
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
        self.write(kind, id, payload, Step::STAY, priority)
    }

    #[inline(always)]
    fn write(
        &self,
        kind: StreamKind,
        id: u16,
        payload: impl Payload,
        step: Step,
        priority: Priority,
    ) -> bool {
        self.recorder.try_write(kind, id, &payload, step) || {
            std::hint::cold_path();
            // Moved, so that only this branch needs the payload in memory.
            self.write_slowly(kind, id, &{ payload }, step, priority)
        }
    }

    #[cold]
    #[inline(never)]
    fn write_slowly(
        &self,
        kind: StreamKind,
        id: u16,
        payload: &dyn Payload,
        step: Step,
        priority: Priority,
    ) -> bool {
        let is_written = self.recorder.try_harder(kind, id, payload, step)
            || self.write_sheltered(kind, id, payload, step, priority);
        self.process.keep_flushing();
        is_written
    }

    #[cold]
    #[inline(never)]
    fn write_sheltered(
        &self,
        kind: StreamKind,
        id: u16,
        payload: &dyn Payload,
        step: Step,
        priority: Priority,
    ) -> bool {
        self.with_idle_recorder(|one| one.write(self.author(), (kind, id), payload, step, priority))
            == Some(true)
    }

    /// Counts an end whose begin was lost.
    #[cold]
    pub fn discard(&self, kind: StreamKind) {
        self.with_idle_recorder(|recorder| recorder.discard(self.author(), kind));
    }

    fn with_idle_recorder<T>(&self, work: impl FnOnce(&Recorder) -> T) -> Option<T> {
        self.sheltered(|| work(self.recorder.first_idle()))
    }

    /// In a child that was forked meanwhile, the work is left to the parent.
    fn sheltered<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        sheltered(|| self.is_current().then(work))?
    }

    /// A name that outranks the kernel's.
    pub fn give_name(&self, name: &[u8]) {
        self.sheltered(|| {
            self.process.name_threads(|roster, record| roster.give_name(record, name))
        });
    }

    /// Whether the wrapper with the frame `inner` was called by the library that the call with the
    /// frame `outer` went into. If it cannot have been, the program has left that call unseen.
    #[cold]
    pub fn is_own_call(&self, outer: usize, inner: usize) -> bool {
        if inner.wrapping_sub(outer) < stack::FARTHEST {
            self.before_jump(inner + 1);
        }
        inner < outer && stack::is_called_from(outer)
    }

    /// The thread is about to jump to the frame `target`, past any calls that it has begun since.
    pub fn before_jump(&self, target: usize) {
        if self.is_in_call() {
            let jump = Jump::to(target);
            self.sheltered(|| self.leave_frames(|frame| jump.leaves(frame)));
        }
    }

    /// The thread is being unwound to its end, and the program's destructors may still make calls.
    pub fn before_end(&self) {
        if self.is_in_call() {
            self.sheltered(|| self.leave_frames(|_| true));
        }
    }

    /// The thread goes on in another coroutine. Its calls stay open, as it may come back to them.
    pub fn before_switch(&self) {
        self.inner_frames().for_each(|frame| frame.set(0));
        self.origin.set(None);
    }

    fn inner_frames(&self) -> impl Iterator<Item = &Cell<usize>> {
        self.in_api.iter().chain([&self.in_roctx])
    }

    pub fn is_in_call(&self) -> bool {
        self.inner_frames().any(|frame| frame.get() != 0)
            || self.origin.get().is_some()
            || !self.recorder.is_at_rest()
    }

    fn leave_frames(&self, is_left: impl Fn(usize) -> bool) {
        for recorder in self.recorder.with_understudies().filter(|one| one.resume(&is_left)) {
            recorder.abandon(self.author(), &is_left);
        }
        self.inner_frames().filter(|frame| is_left(frame.get())).for_each(|frame| frame.set(0));
        if self.inside(ApiId::HIP).get() == 0 {
            self.origin.set(None);
        }
    }
}

/// Dropped only if an exception passes through the call with this frame.
struct Unwinding<'a>(&'a Thread, usize);

impl Drop for Unwinding<'_> {
    #[cold]
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn abandon(thread: &Thread, frame: usize) {
            thread.with_idle_recorder(|recorder| recorder.abandon_through(thread.author(), frame));
        }
        abandon(self.0, self.1);
    }
}
