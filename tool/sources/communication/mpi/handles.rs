//! What the process's communicators, requests and matched messages stand for. MPI reuses their handles.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::call::Extent;
use crate::format::exchange::{Exchange, Form, NO_PEER, Pattern};
use crate::sources::communication::by_handle::ByHandle;
use crate::sources::communication::call::Book;
use crate::sources::communication::communicator::Communicator;

pub static HANDLES: Book<Handles> = Book::new();

const MOST_DISPLACED: usize = 64;

pub struct Group {
    pub communicator: Communicator,
    pub shape: Shape,
}

/// The two groups of an intercommunicator are numbered as one in the trace.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    /// The caller's rank and the size, both in its own group.
    pub local: Extent,
    /// The size of the other group, and the number that its rank 0 has in the trace.
    pub remote: Option<(usize, i32)>,
    /// How many ranks a neighbourhood collective sends to.
    pub neighbors: usize,
}

impl Shape {
    #[inline(always)]
    fn peer(&self, peer: i32) -> i32 {
        self.remote.filter(|_| peer >= 0).map_or(peer, |(_, first)| peer.saturating_add(first))
    }
}

#[derive(Clone, Copy)]
pub struct Request {
    pub exchange: Exchange,
    pub comm: u64,
    /// Of the function that has started it.
    pub cid: u16,
    pub is_recorded: bool,
    pub is_active: bool,
    /// The program has tried to cancel it.
    pub is_doubtful: bool,
    /// How often a persistent collective has been started.
    pub repeat: u64,
    /// Counts the requests that the process has made.
    pub serial: u64,
}

#[derive(Default)]
pub struct Handles {
    pub groups: ByHandle<Group>,
    /// How many communicators have been assembled from each list of members.
    pub assembled: FxHashMap<u64, u64>,
    /// The communicator of each message that a probe has matched.
    pub messages: FxHashMap<u64, u64>,
    /// Sends that are not persistent are left out: those that finish at once all share one handle.
    pub requests: ByHandle<Request>,
    /// A thread can get a handle that another's wait has freed, before that one has told us. And
    /// collectives that finish at once share one. Each has its handle, and the serial of its displacement.
    displaced: VecDeque<(u64, Request, u64)>,
    pub serial: u64,
}

impl Handles {
    #[inline(always)]
    pub fn begin(
        &mut self,
        comm: u64,
        pattern: Pattern,
        form: Form,
        peer: i32,
    ) -> (Exchange, Shape) {
        match self.groups.get(comm) {
            Some(Group { communicator, shape }) => {
                (communicator.begin(pattern, form, shape.peer(peer)), *shape)
            }
            None => (Exchange::of_unknown(pattern, form, peer), Shape::default()),
        }
    }

    /// Numbers a message whose call could not. Its communicator may have been freed since.
    pub fn count_message(&mut self, comm: u64, exchange: &mut Exchange) {
        let group = self.groups.get(comm).map(|group| &mut group.communicator);
        if let Some(communicator) = group.filter(|it| it.id == exchange.communicator) {
            exchange.sequence = communicator.count_message(exchange.pattern, exchange.peer);
        }
    }

    /// Gives a receive from any source the peer that its status names.
    pub fn resolve(&mut self, comm: u64, exchange: &mut Exchange, source: i32) {
        if exchange.peer == NO_PEER {
            exchange.peer = self.groups.get(comm).map_or(source, |group| group.shape.peer(source));
            self.count_message(comm, exchange);
        }
    }

    #[inline(always)]
    pub fn add_request(&mut self, handle: u64, request: Request) {
        if self.requests.get(handle).is_some() {
            self.displace(handle);
        }
        self.serial += 1;
        let serial = self.serial;
        self.requests.add(
            handle,
            #[inline(always)]
            || Request { serial, ..request },
        );
    }

    #[cold]
    pub fn displace(&mut self, handle: u64) {
        if let Some(old) = self.requests.remove(handle) {
            self.serial += 1;
            self.displaced.truncate(MOST_DISPLACED);
            self.displaced.push_front((handle, old, self.serial));
        }
    }

    #[inline(always)]
    pub fn has_requests(&self) -> bool {
        !self.requests.is_empty() || !self.displaced.is_empty()
    }

    #[cold]
    fn take_displaced(&mut self, handle: u64, serial: u64) -> Option<Request> {
        let place = self.displaced.iter().rposition(|(own, request, until)| {
            let is_shared = request.exchange.pattern.is_collective();
            *own == handle && request.serial <= serial && (*until > serial || is_shared)
        });
        Some(self.displaced.remove(place?)?.1)
    }

    /// Takes back the number of a receive that was cancelled.
    pub fn withdraw(&mut self, comm: u64, exchange: &mut Exchange) {
        if let Some(group) =
            self.groups.get(comm).filter(|it| it.communicator.id == exchange.communicator)
        {
            group.communicator.withdraw_receive(exchange.peer);
        }
        exchange.sequence = 0;
    }

    /// The request that had the handle when [`Self::serial`] was `serial`, if it was active.
    #[inline(always)]
    pub fn complete(&mut self, handle: u64, serial: u64) -> Option<Request> {
        let Some(request) = self.requests.get(handle).filter(|it| it.serial <= serial) else {
            return if self.displaced.is_empty() {
                None
            } else {
                self.take_displaced(handle, serial)
            };
        };
        if request.exchange.form != Form::Persistent {
            let request = *request;
            self.requests.remove(handle);
            return Some(request);
        }
        std::mem::take(&mut request.is_active).then_some(*request)
    }
}

#[test]
fn a_wait_finds_its_own_request_after_another_thread_has_got_the_handle() {
    let exchange = Exchange::of_unknown(Pattern::Receive, Form::Nonblocking, 0);
    let request = |cid| Request {
        exchange,
        comm: 0,
        cid,
        is_recorded: true,
        is_active: true,
        is_doubtful: false,
        repeat: 0,
        serial: 0,
    };
    let mut handles = Handles::default();
    handles.add_request(7, request(1));
    let at_wait = handles.serial;
    handles.add_request(7, request(2));
    assert_eq!(handles.complete(7, handles.serial).map(|it| it.cid), Some(2));
    // This is the wait of a send that has had the handle since.
    assert!(handles.complete(7, handles.serial).is_none());
    assert_eq!(handles.complete(7, at_wait).map(|it| it.cid), Some(1));
    assert!(!handles.has_requests());
}
