//! Memory that is freed and allocated again, where the old block would have served.

use std::collections::{BTreeMap, BTreeSet};

use super::delays::Delays;
use crate::analysis::advice::calls::{Block, HostCall, Kind, Memory, Origin};
use crate::analysis::advice::inputs::Input;
use crate::analysis::advice::watcher::{Rule, Verdict, Watcher};
use crate::trace::{Class, Event, Operation, Trace};
use crate::util::format::bytes;

pub const RULE: Rule = Rule {
    name: "allocation-in-loop",
    needs: &[Input::HipCalls, Input::Kernels, Input::Memory],
    watch: |trace, _| Box::new(AllocationInLoop { trace, seen: Seen::default() }),
};

const ADVICE: &str = "Allocate or pin the buffer once, before the loop, and keep it. Or use \
    hipMallocAsync and hipFreeAsync, with a pool whose hipMemPoolAttrReleaseThreshold lets it keep \
    its memory. In PyTorch, do not call empty_cache in the loop.";
/// Fewer turns from freeing to allocating are the phases of a program.
const MIN_TURNS: u64 = 9;
const MAX_SIZES: usize = 4096;

/// Blocks can serve for each other if only their sizes differ, which come last.
type Key = (Memory, Origin, u64, u64);

fn key(block: &Block, bytes: u64) -> Key {
    let address = if block.origin == Origin::Registered { block.address } else { 0 };
    (block.memory, block.origin, address, bytes)
}

struct AllocationInLoop<'t> {
    trace: &'t Trace,
    seen: Seen<'t>,
}

#[derive(Default)]
struct Seen<'t> {
    delays: Delays<'t>,
    /// What an allocator that never frees would have at hand, and how many of each.
    spare: BTreeMap<Key, u64>,
    /// The event with its block comes next.
    allocating: Option<HostCall<'t>>,
    /// The addresses of the live blocks for which a spare one would have served.
    needless: BTreeSet<u64>,
    has_freed: bool,
    turns: u64,
    allocations: u64,
}

impl<'t> Watcher<'t> for AllocationInLoop<'t> {
    fn call(&mut self, call: &HostCall<'t>) {
        let seen = &mut self.seen;
        seen.delays.call(call);
        if call.kind == Kind::Allocate {
            seen.allocating = Some(call.clone());
        } else if let Some(block) = call.freed.filter(|block| block.origin != Origin::Pool) {
            if seen.needless.remove(&block.address) {
                seen.delays.add(call, 0, true);
            }
            if seen.spare.len() == MAX_SIZES {
                seen.spare.clear();
            }
            *seen.spare.entry(key(&block, block.bytes)).or_default() += 1;
            seen.has_freed = true;
        }
    }

    fn event(&mut self, _: Class, event: &Event<'t, '_>) {
        let seen = &mut self.seen;
        if event.class.name == "memory_allocate"
            && let Some(call) = seen.allocating.take_if(|call| call.tid == event.packet.tid)
            && let Some(block) = Block::of(self.trace, event)
            && let [least, most] = [1, 2].map(|it| key(&block, block.bytes.saturating_mul(it)))
            && let Some((&spare, count)) = seen.spare.range_mut(least..=most).next()
        {
            *count -= 1;
            if *count == 0 {
                seen.spare.remove(&spare);
            }
            if seen.needless.len() < MAX_SIZES {
                seen.needless.insert(block.address);
            }
            seen.delays.add(&call, block.bytes, true);
            seen.turns += u64::from(std::mem::take(&mut seen.has_freed));
            seen.allocations += 1;
        }
    }

    fn operation(&mut self, operation: &Operation<'t>) {
        self.seen.delays.operation(operation);
    }

    fn conclude(self: Box<Self>, verdict: &mut Verdict<'t>) {
        let Seen { delays, turns, allocations, .. } = self.seen;
        if turns >= MIN_TURNS
            && let Some(cost) = delays.conclude(verdict)
        {
            let seen = format!(
                "{allocations} allocations, of {} in all, asked for memory like that which the \
                program had freed before. Each release also waits for all of the GPU's work.",
                bytes(cost.bytes as f64)
            );
            verdict.find(cost.tally, seen, ADVICE);
        }
    }
}
