use crate::support::{Rocprof, program};

#[test]
fn an_opencl_program_gets_its_kernels() {
    let run = Rocprof::on_virtual_gpu().arg(program("opencl.c")).run();
    let trace = run.trace_with_kernels(10);
    assert!(trace.kernels().iter().all(|kernel| kernel.name() == "scale"));
    assert!(trace.runtimes("hip").is_empty());
}
