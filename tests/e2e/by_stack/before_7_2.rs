//! A second `hsa_init` after a shutdown fails on ROCm 7.2 and the virtual GPU, traced or not.

use crate::support::{Rocprof, code_object, program};

#[test]
fn hsa_is_traced_again_after_a_shutdown() {
    let rocprof = Rocprof::on_virtual_gpu().arg("--hsa-trace");
    let run =
        rocprof.args([program("hsa_kernels.c"), code_object("loaded")]).args(["100", "3"]).run();
    let trace = run.trace_with_kernels(300);
    assert_eq!(trace.calls("hsa_queue_create").len(), 3);
}
