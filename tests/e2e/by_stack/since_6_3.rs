//! Newer ROCr also takes a loaded library as a tool if it exports `HSA_AMD_TOOL_PRIORITY`.

use crate::support::{Rocprof, assert_launched_by, program};

#[test]
fn a_program_that_overwrites_hsa_tools_lib_is_still_traced() {
    let rocprof = Rocprof::on_virtual_gpu().env("OVERWRITE_HSA_TOOLS_LIB", program("other_tool.c"));
    let run = rocprof.arg(program("launches.hip")).arg("10").run();
    run.printed_once("other_tool");
    let trace = run.trace_with_kernels(10);
    assert_launched_by(&trace.kernels(), &trace.calls("hipLaunchKernel"));
}
