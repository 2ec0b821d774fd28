//! What the tracer adds to the thread that launches kernels, in counts that do not depend on time.

use crate::support::{Line, Rocprof, Run, program};

/// Without call events, which have guards of their own.
pub struct LaunchCost {
    pub run: Run,
    traced: Line,
    untraced: Line,
}

impl LaunchCost {
    /// `mode` is `launch` or `graph`.
    pub fn of(mode: &str, flags: &[&str]) -> Self {
        let run = |rocprof: Rocprof| rocprof.arg(program("launch_cost.hip")).arg(mode).run();
        let untraced = run(Rocprof::bare().args(["--virtual-gpu", "--no-trace", "--"]));
        let run = run(Rocprof::on_virtual_gpu().arg("--kernel-trace").args(flags));
        Self { traced: run.printed_once("cost"), untraced: untraced.printed_once("cost"), run }
    }

    pub fn kernels(&self) -> usize {
        self.traced.number("made") as usize
    }

    #[track_caller]
    pub fn assert_adds_only_instructions(&self, most: u64) {
        let Self { traced, untraced, .. } = self;
        let added = |key| traced.number(key).saturating_sub(untraced.number(key));
        let instructions = added("instructions_per_kernel");
        assert!((1..=most).contains(&instructions), "{instructions} instructions, of {most}");
        assert_eq!(added("allocations"), 0, "{traced:?} against {untraced:?}");
        assert_eq!(added("system_calls"), 0, "{traced:?} against {untraced:?}");
    }
}
