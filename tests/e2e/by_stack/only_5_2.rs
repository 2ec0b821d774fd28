//! ROCr 5.2 finds tools only through `HSA_TOOLS_LIB`. Tests that one stack is enough for are here too.

mod pythons;
mod source_lines;
mod tables;
mod verify_faults;
mod views;

use crate::support::{Rocprof, program};

#[test]
fn an_overwritten_hsa_tools_lib_is_explained() {
    let rocprof = Rocprof::on_virtual_gpu().env("OVERWRITE_HSA_TOOLS_LIB", program("other_tool.c"));
    let run = rocprof.arg(program("launches.hip")).arg("10").run();
    run.printed_once("other_tool");
    let trace = run.trace();
    assert_eq!(trace.calls("hipLaunchKernel").len(), 10);
    assert!(trace.kernels().is_empty());
    assert!(run.stderr.contains("HSA_TOOLS_LIB"));
}
