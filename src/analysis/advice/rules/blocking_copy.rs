//! Copies that stop the host between kernels, so that the GPU runs dry.

use super::delays::Delays;
use crate::analysis::advice::calls::HostCall;
use crate::analysis::advice::inputs::Input;
use crate::analysis::advice::watcher::{Rule, Verdict, Watcher};
use crate::trace::Operation;

pub const RULE: Rule = Rule {
    name: "blocking-copy",
    needs: &[Input::HipCalls, Input::Kernels],
    watch: |_, _| Box::new(BlockingCopy::default()),
};

const ADVICE: &str = "Use hipMemcpyAsync with memory from hipHostMalloc, or in PyTorch pinned \
    tensors and non_blocking=True. On a second stream, the copy also overlaps the kernels. If the \
    host needs a result, read it one step later, or less often.";

#[derive(Default)]
struct BlockingCopy<'t>(Delays<'t>);

impl<'t> Watcher<'t> for BlockingCopy<'t> {
    fn call(&mut self, call: &HostCall<'t>) {
        self.0.call(call);
        // No form of a copy within the host would let the host go on.
        if let Some(copy) = call.transfer.as_ref().filter(|_| call.stops_host)
            && !copy.is_asynchronous
            && !copy.ends.iter().all(|end| end.is_on_host())
        {
            self.0.add(call, 0, false);
        }
    }

    fn operation(&mut self, operation: &Operation<'t>) {
        self.0.operation(operation);
    }

    fn conclude(self: Box<Self>, verdict: &mut Verdict<'t>) {
        if let Some(cost) = self.0.conclude(verdict) {
            let seen = format!(
                "{} copies between kernels stopped the host, which could not queue the next \
                kernel until they had finished.",
                cost.tally.count
            );
            verdict.find(cost.tally, seen, ADVICE);
        }
    }
}
