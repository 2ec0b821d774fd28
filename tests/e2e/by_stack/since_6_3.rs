//! What ROCm 5.2 lacks.

use crate::support::{
    Rocprof, assert_every_copy_matches, assert_launched_by, assert_steps_match, program,
};

/// Newer ROCr also takes a loaded library as a tool if it exports `HSA_AMD_TOOL_PRIORITY`.
#[test]
fn a_program_that_overwrites_hsa_tools_lib_is_still_traced() {
    let rocprof = Rocprof::on_virtual_gpu().env("OVERWRITE_HSA_TOOLS_LIB", program("other_tool.c"));
    let run = rocprof.arg(program("launches.hip")).arg("10").run();
    run.printed_once("other_tool");
    let trace = run.trace_with_kernels(10);
    assert_launched_by(&trace.kernels(), &trace.calls("hipLaunchKernel"));
}

#[test]
fn copies_know_the_gpu_of_memory_from_the_virtual_memory_api() {
    let rocprof = Rocprof::on_virtual_gpu().arg("--virtual-gpus=2");
    let run = rocprof.arg(program("hsa_transfers.c")).arg("mapped").run();
    assert_every_copy_matches(&run.trace(), &run.gpu_log());
    assert_eq!(assert_steps_match(&run, &[0, 1]), 2);
}

#[test]
fn the_thread_that_serves_shared_buffers_ends_before_the_runtime_is_freed() {
    for sources in ["--kernel-trace", "--kfd-trace", "--marker-trace"] {
        let rocprof = Rocprof::on_virtual_gpu().arg(sources);
        let run = rocprof.arg(program("guest/late_ipc_server.c")).arg("200").run();
        assert_eq!(run.stdout, "server has_woken=1\n", "{sources}");
    }
}
