//! One of the program's own calls of MPI or RCCL, from its wrapper's start to its end.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::apis::{APIS, ApiId};
use crate::capture::scoped::Scoped;
use crate::capture::streams::StreamKind;
use crate::capture::{Thread, gate};
use crate::format::api::FUNCTIONS;
use crate::format::events::CommunicationContext;
use crate::format::payload::Payload;
use crate::format::schema::Event;
use crate::settings::Settings;
use crate::sources::context;
use crate::sources::stacks::{self, StackIds};
use crate::store::staging::Count;
use crate::store::writer::Priority;
use crate::sys::fork_local::ForkLocal;
use crate::sys::spin::{SpinGuard, SpinLock};
use crate::sys::stack;
use crate::sys::thread::{as_brief_guest, as_guest};

const MOST_FUNCTIONS: usize = 256;

/// What `--include` and `--exclude` say of each function. The others are wrapped all the same.
static SELECTED: [[AtomicBool; MOST_FUNCTIONS]; APIS.len()] =
    [const { [const { AtomicBool::new(false) }; _] }; _];

pub fn select_functions(api: ApiId, settings: &Settings) {
    for function in FUNCTIONS.iter().filter(|function| function.api == api) {
        let place = &SELECTED[usize::from(api.0)][usize::from(function.cid)];
        place.store(settings.selects(function.name), Relaxed);
    }
}

pub struct Call {
    pub thread: &'static Thread,
    api: ApiId,
    pub cid: u16,
    pub is_recorded: bool,
    _inside: Scoped<'static, usize>,
}

impl Call {
    /// `None` for the calls that the library makes of itself, and in a process that is not traced.
    #[inline(always)]
    pub fn enter(api: ApiId, cid: u16) -> Option<Self> {
        let thread = Thread::current().filter(|thread| thread.inside(api).get() == 0)?;
        let is_selected = &SELECTED[usize::from(api.0)][usize::from(cid) % MOST_FUNCTIONS];
        let is_recorded = gate::is_open() && is_selected.load(Relaxed);
        let _inside = Scoped::new(thread.inside(api), stack::frame());
        Some(Self { thread, api, cid, is_recorded, _inside })
    }

    /// Makes the call. Its end event has the status, and then `results`.
    #[inline(always)]
    pub fn make<E: Payload>(
        &self,
        arguments: impl Payload,
        call: impl FnOnce() -> i32,
        results: impl FnOnce() -> E,
    ) -> i32 {
        if !self.is_recorded {
            return call();
        }
        if stacks::are_wanted(self.thread.process.settings) {
            Self::note_stacks(self.thread);
        }
        let results = (|status: &i32| (*status, results()), <(i32, E)>::fixed_size());
        self.thread.record_call((StreamKind::of(self.api), self.cid), arguments, call, results)
    }

    #[inline(never)]
    fn note_stacks(thread: &'static Thread) {
        let StackIds { python: python_stack, native: native_stack } = stacks::capture(thread);
        context::record(thread, CommunicationContext { python_stack, native_stack });
    }

    /// Shows the launcher that the rank is getting on, which a loop of tests and probes does not.
    #[inline(always)]
    pub fn note_progress(&self) {
        self.thread.process.store.status.tick(Count::Exchanges);
    }

    #[inline(always)]
    pub fn record<E: Event>(&self, event: E) {
        // A child that was forked during the call has no such stream.
        if self.thread.is_current() {
            self.thread.record(StreamKind::COMMUNICATION, E::CLASS.id, event, Priority::Normal);
        }
    }
}

/// What a process knows of one library's handles.
pub struct Book<T>(ForkLocal<SpinLock<T>>);

impl<T: Default + Send + 'static> Book<T> {
    pub const fn new() -> Self {
        Self(ForkLocal::new())
    }

    /// `work` must not call the library. It is skipped if a debugger has stopped the lock's holder.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        as_brief_guest(|| self.with_plain(work))?
    }

    /// For the work of every call, which can neither panic nor change `errno`. The guard against those
    /// would pass its result through memory, and that takes as long as a reading of the clock.
    #[inline(always)]
    pub fn with_plain<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut book = self.0.get().and_then(SpinLock::try_lock).or_else(|| self.wait())?;
        Some(work(&mut book))
    }

    #[cold]
    fn wait(&self) -> Option<SpinGuard<'static, T>> {
        as_guest(|| self.0.get_or_init(|| SpinLock::new(T::default())).lock_within(1000))?
    }
}
