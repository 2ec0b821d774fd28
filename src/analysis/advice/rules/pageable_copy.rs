//! Asynchronous copies that are not, because their host memory is not pinned.

use super::delays::Delays;
use crate::analysis::advice::calls::{HostCall, Memory};
use crate::analysis::advice::inputs::Input;
use crate::analysis::advice::watcher::{Rule, Verdict, Watcher};
use crate::trace::Operation;
use crate::util::format::bytes;

pub const RULE: Rule = Rule {
    name: "pageable-copy",
    needs: &[Input::HipCalls, Input::Kernels, Input::Memory],
    watch: |_, _| Box::new(PageableCopy::default()),
};

const ADVICE: &str = "Allocate the host buffer with hipHostMalloc, or pin it once with \
    hipHostRegister; in PyTorch, use pin_memory. Then wait for the copy before the host reads or \
    changes the buffer.";
const UNKNOWN: &str =
    "the trace does not tell which memory is pinned, since allocations are lost or mapped";
/// Where HIP stages a copy and does not wait, so many bytes cost the host next to nothing.
const MAX_HARMLESS_BYTES: u64 = 64 << 10;
const MAX_RECENT: usize = 8;

#[derive(Default)]
struct PageableCopy<'t> {
    delays: Delays<'t>,
    /// The addresses of the last copies. To pin what is copied only once would save nothing.
    recent: [[u64; 2]; MAX_RECENT],
    has_doubt: bool,
}

impl<'t> Watcher<'t> for PageableCopy<'t> {
    fn call(&mut self, call: &HostCall<'t>) {
        self.delays.call(call);
        let Some(copy) = call.transfer.as_ref().filter(|it| it.is_asynchronous) else { return };
        let ([Memory::Device(_), host] | [host, Memory::Device(_)]) = copy.ends else { return };
        let size = copy.bytes.unwrap_or(0);
        self.has_doubt |= host == Memory::Host;
        if host == Memory::Pageable && (call.stops_host || size > MAX_HARMLESS_BYTES) {
            self.delays.add(call, size, self.recent.contains(&copy.addresses));
            self.recent.rotate_right(1);
            self.recent[0] = copy.addresses;
        }
    }

    fn operation(&mut self, operation: &Operation<'t>) {
        self.delays.operation(operation);
    }

    fn conclude(self: Box<Self>, verdict: &mut Verdict<'t>) {
        verdict.unchecked.extend(self.has_doubt.then(|| UNKNOWN.to_owned()));
        if let Some(cost) = self.delays.conclude(verdict) {
            let seen = format!(
                "{} asynchronous copies, of {} in all, used host memory that is not pinned. The \
                host had to wait for each, or to copy its bytes itself.",
                cost.tally.count,
                bytes(cost.bytes as f64)
            );
            verdict.find(cost.tally, seen, ADVICE);
        }
    }
}
