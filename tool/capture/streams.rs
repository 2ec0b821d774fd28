//! Which stream a thread's calls go to.
//!
//! A thread has streams of its own, and passes them on when it ends. But readers open every file at
//! once, so past a few hundred the further threads share streams, under a lock.

use std::borrow::Cow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::apis::{APIS, ApiId};
use crate::format::operation::Stream;
use crate::format::packet::Owner;
use crate::format::schema::Class;
use crate::store::Store;
use crate::store::ledger::Word;
use crate::store::writer::Writer;
use crate::sys::boot_time;

/// The private streams of one kind that every process gets, and the further ones of a whole trace.
const PRIVATE_PER_PROCESS: usize = 4;
const PRIVATE_PER_TRACE: u64 = 256;
const SHARED_PER_PROCESS: usize = 4;

/// One of the streams that a thread writes itself: an API's, or one of those named here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct StreamKind(u8);

impl StreamKind {
    pub const KFD: Self = Self(APIS.len() as u8);
    pub const ROCTX: Self = Self(Self::KFD.0 + 1);
    pub const CONTEXT: Self = Self(Self::KFD.0 + 2);
    pub const MEMORY: Self = Self(Self::KFD.0 + 3);
    pub const COMMUNICATION: Self = Self(Self::KFD.0 + 4);
    pub const COUNT: usize = Self::COMMUNICATION.index() + 1;

    #[inline(always)]
    pub const fn of(api: ApiId) -> Self {
        Self(api.0)
    }

    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) const fn at(index: u8) -> Self {
        Self(index)
    }

    fn new_stream(self, tid: u32) -> LazyWriter {
        match self {
            Self::KFD => {
                let stream = LazyWriter::new(Class::Kfd);
                LazyWriter { name: format!("{}_{tid}", stream.name).into(), ..stream }
            }
            Self::ROCTX => LazyWriter::new(Class::Roctx),
            Self::CONTEXT => LazyWriter::new(Class::Context),
            Self::MEMORY => LazyWriter::new(Class::Memory),
            Self::COMMUNICATION => LazyWriter::new(Class::Communication),
            Self(api) => LazyWriter::new(Class::Api(ApiId(api))),
        }
    }
}

/// A stream that is made when its first event comes, and tried again later if that fails.
pub struct LazyWriter {
    pub writer: Option<Writer>,
    name: Cow<'static, str>,
    class: Class,
    retry_at: u64,
}

impl LazyWriter {
    /// Takes no name, since `--overwrite` removes only the files whose names the format knows.
    pub fn new(class: Class) -> Self {
        let name = class.stream_name().expect("the class names its files");
        Self { writer: None, name, class, retry_at: 0 }
    }

    pub fn of_operations(stream: Stream) -> Self {
        Self { writer: None, name: stream.name().into(), class: Class::Gpu, retry_at: 0 }
    }

    /// The writer, set to `owner`. If there is none, the caller counts its event as lost.
    #[inline(always)]
    pub fn open(&mut self, store: &Store, owner: Owner) -> Option<&mut Writer> {
        if self.writer.is_none() {
            self.try_to_start(store, owner);
        }
        let writer = self.writer.as_mut()?;
        writer.set_owner(owner);
        Some(writer)
    }

    #[cold]
    fn try_to_start(&mut self, store: &Store, owner: Owner) {
        const RETRY_NS: u64 = 50_000_000;
        if boot_time() >= self.retry_at {
            match store.writer(&self.name, self.class, owner) {
                Ok(writer) => self.writer = Some(writer),
                Err(error) => {
                    store.status.error.store(error.raw_os_error().unwrap_or(libc::ENOENT), Relaxed);
                    self.retry_at = boot_time() + RETRY_NS;
                }
            }
        }
    }
}

pub type SharedStream = &'static Mutex<Option<LazyWriter>>;

/// A thread's stream of one kind: its own, or one that it shares.
pub struct CallStream {
    pub own: LazyWriter,
    pub shared: Option<SharedStream>,
    chosen: bool,
}

impl CallStream {
    /// One of each kind.
    pub fn all() -> [Self; StreamKind::COUNT] {
        std::array::from_fn(|kind| Self {
            own: StreamKind(kind as u8).new_stream(0),
            shared: None,
            chosen: false,
        })
    }

    /// Decides, at the first event, between a private and a shared stream.
    pub fn choose(
        &mut self,
        store: &Store,
        calls: &'static CallStreams,
        kind: StreamKind,
        tid: u32,
    ) {
        if std::mem::replace(&mut self.chosen, true) {
            return;
        }
        let number = calls.users[kind.index()].fetch_add(1, Relaxed);
        let taken = || store.ledger()?.lock()?.add(Word::PrivateStreams, 1);
        if number < PRIVATE_PER_PROCESS || taken().is_ok_and(|taken| taken < PRIVATE_PER_TRACE) {
            self.own = kind.new_stream(tid);
        } else {
            let shared = &calls.shared[kind.index()][number % SHARED_PER_PROCESS];
            crate::sys::lock(shared).get_or_insert_with(|| kind.new_stream(tid));
            self.shared = Some(shared);
        }
    }
}

/// A process's shared streams.
#[derive(Default)]
pub struct CallStreams {
    users: [AtomicUsize; StreamKind::COUNT],
    shared: [[Mutex<Option<LazyWriter>>; SHARED_PER_PROCESS]; StreamKind::COUNT],
}
