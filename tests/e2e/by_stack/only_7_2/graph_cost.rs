//! Older HIP replays a graph as single launches. This one writes its packets in batches.

use crate::launch_cost::LaunchCost;

const GRAPH_KERNEL_INSTRUCTIONS: u64 = 80;

#[test]
fn a_graphs_kernel_needs_no_allocation_no_system_call_and_few_instructions() {
    let cost = LaunchCost::of("graph", &[]);
    cost.run.trace_with_kernels(cost.kernels());
    cost.assert_adds_only_instructions(GRAPH_KERNEL_INSTRUCTIONS);
}
