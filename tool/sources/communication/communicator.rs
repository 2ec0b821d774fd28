//! One rank's view of a communicator: its id, and the counts that number its exchanges.

use crate::apis::ApiId;
use crate::format::events::CommunicatorCreated;
use crate::format::exchange::{Exchange, Form, Pattern, UNKNOWN_COMMUNICATOR};
use crate::format::payload::Address;

const PEERS_OF_PAGE: usize = 64;

pub struct Communicator {
    pub id: u64,
    pub rank: i32,
    pub size: i32,
    collectives: u64,
    /// The sends to each peer, and the receives from it. Few of a large job's ranks are peers.
    messages: Vec<Option<Box<[[u64; 2]; PEERS_OF_PAGE]>>>,
}

impl Communicator {
    pub fn new(id: u64, rank: i32, size: i32) -> Self {
        Self { id, rank, size, collectives: 0, messages: Vec::new() }
    }

    /// Numbers an exchange that begins now. Its size is left for the caller.
    #[inline(always)]
    pub fn begin(&mut self, pattern: Pattern, form: Form, peer: i32) -> Exchange {
        let sequence = if pattern.is_collective() {
            self.collectives += 1;
            self.collectives
        } else if form == Form::Persistent {
            0
        } else {
            self.count_message(pattern, peer)
        };
        let Self { id: communicator, rank, size, .. } = *self;
        Exchange { pattern, form, communicator, rank, size, sequence, bytes: 0, peer }
    }

    /// A probe has the number of the receive that it looks ahead to. Without a peer it is 0.
    #[inline(always)]
    pub fn count_message(&mut self, pattern: Pattern, peer: i32) -> u64 {
        if !(0..self.size).contains(&peer) {
            return 0;
        }
        let (page, place) = (peer as usize / PEERS_OF_PAGE, peer as usize % PEERS_OF_PAGE);
        let counts = match self.messages.get_mut(page) {
            Some(Some(page)) => &mut page[place],
            _ => &mut self.add_page(page)[place],
        };
        let count = &mut counts[usize::from(pattern != Pattern::Send)];
        let next = *count + 1;
        *count += u64::from(pattern != Pattern::Probe);
        next
    }

    pub fn withdraw_receive(&mut self, peer: i32) {
        let (page, place) = (peer as usize / PEERS_OF_PAGE, peer as usize % PEERS_OF_PAGE);
        if let Some(Some(page)) = self.messages.get_mut(page) {
            page[place][1] = page[place][1].saturating_sub(1);
        }
    }

    #[cold]
    fn add_page(&mut self, page: usize) -> &mut [[u64; 2]; PEERS_OF_PAGE] {
        self.messages.resize(self.messages.len().max(page + 1), None);
        self.messages[page].insert(Box::new([[0; 2]; _]))
    }

    pub fn announcement(&self, api: ApiId, agent_id: i32) -> CommunicatorCreated<'static> {
        let Self { id, rank: comm_rank, size: comm_size, .. } = *self;
        let (api, communicator) = (api.row().name.as_bytes(), Address(id));
        CommunicatorCreated { api, communicator, comm_rank, comm_size, agent_id }
    }
}

/// An id that stands for these words. Ranks may run different releases, so this must never change.
pub fn id_of(words: impl IntoIterator<Item = u64>) -> u64 {
    let mix = |state: u64, word: u64| {
        let state = (state ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        state ^ state >> 29
    };
    // The small ids have fixed meanings.
    words.into_iter().fold(0, mix) | 1 << 8
}

/// The id of what is made from a communicator; unknown if that one's is.
pub fn child_id(parent: u64, words: impl IntoIterator<Item = u64>) -> u64 {
    if parent == UNKNOWN_COMMUNICATOR { parent } else { id_of([parent].into_iter().chain(words)) }
}

#[test]
fn ids_are_fixed_and_tell_near_neighbours_apart() {
    let ids = (0..64).flat_map(|count| (0..64).map(move |color| child_id(1, [count, color])));
    assert_eq!(std::collections::BTreeSet::from_iter(ids).len(), 64 * 64);
    assert_eq!(id_of([0]), 0x9e37_79bd_8ef1_b1de);
    assert_eq!(child_id(UNKNOWN_COMMUNICATOR, [1]), UNKNOWN_COMMUNICATOR);
}
