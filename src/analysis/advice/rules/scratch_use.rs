//! Kernels that keep their variables in scratch memory, which is as slow as any other off the chip.

use crate::analysis::advice::inputs::Input;
use crate::analysis::advice::suspects::Suspects;
use crate::analysis::advice::watcher::{Rule, Verdict, Watcher};
use crate::trace::Operation;

pub const RULE: Rule = Rule {
    name: "scratch-use",
    needs: &[Input::Kernels],
    watch: |trace, _| Box::new(ScratchUse(Suspects::new(trace))),
};

const ADVICE: &str = "Compile with -Rpass-analysis=kernel-resource-usage to see whether registers \
    are spilled. If so, give the true workgroup size in __launch_bounds__, which allows more of \
    them. If not, look for a local array with a computed index, a function that is not inlined, or \
    a build without optimization.";
/// An `assert` alone takes up to 224, depending on the compiler, and touches them only when it fails.
const MIN_BYTES: u64 = 256;
/// Fewer bytes count in a kernel that has so many registers that it is likely to spill them.
const MIN_SPILLED_BYTES: u64 = 96;
const MANY_REGISTERS: u64 = 128;

struct ScratchUse<'t>(Suspects<'t, (), u64>);

impl<'t> Watcher<'t> for ScratchUse<'t> {
    fn operation(&mut self, operation: &Operation<'t>) {
        if operation.is_kernel() {
            // The launch's own figure can be a stack that HIP reserves in case it is needed.
            self.0.examine(operation, |code| {
                let may_spill = code.vgpr.saturating_add(code.agpr) >= MANY_REGISTERS;
                let least = if may_spill { MIN_SPILLED_BYTES } else { MIN_BYTES };
                (code.scratch >= least).then_some(((), code.scratch))
            });
        }
    }

    fn conclude(self: Box<Self>, verdict: &mut Verdict<'t>) {
        self.0.conclude(verdict, |bytes| {
            (format!("Each work-item has {bytes} bytes in scratch memory."), ADVICE.into())
        });
    }
}
