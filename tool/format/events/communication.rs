//! The events of MPI and RCCL that are not calls.

use crate::format::exchange::Exchange;
use crate::format::payload::Address;
use crate::format::schema::events;

events! { ALL:
    /// Written even while the recording is paused. RCCL's have the GPU of this rank.
    CommunicatorCreated<'a> = Communication 0 "communicator_create" {
        api: &'a [u8], communicator: Address, comm_rank: i32, comm_size: i32, agent_id: i32,
    }
    /// Follows the call of the function `cid` that has started a persistent request. `repeat` counts the
    /// starts of a collective, which keeps the `sequence` of its making.
    RequestStart = Communication 1 "request_start" { exchange: Exchange, repeat: u64, cid: u16 }
    /// Follows the wait or test that has completed a receive or a collective, which a call of `cid` started.
    RequestComplete = Communication 2 "request_complete" { exchange: Exchange, repeat: u64, cid: u16 }

    /// Of the thread's next call of MPI or RCCL.
    CommunicationContext = Context 9 "communication_context" { python_stack: u64, native_stack: u64 }
    /// Follows the `graph_node` of a kernel for each RCCL call that it carries out.
    GraphExchange = Context 10 "graph_exchange" { graph: u32, node: u32, exchange: Exchange, cid: u16 }
}
