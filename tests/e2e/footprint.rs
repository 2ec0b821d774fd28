//! What a traced program could notice of us, beside the cost of its calls.

use crate::support::{Rocprof, Run, code_object, program};

fn traced_and_not(command: impl Fn(Rocprof) -> Rocprof) -> [Run; 2] {
    ["--quiet", "--no-trace"].map(|flag| command(Rocprof::on_virtual_gpu().arg(flag)).run())
}

/// A thread that spins makes some hundred thousand.
#[test]
fn no_thread_of_the_runtime_keeps_asking_the_driver_while_the_program_idles() {
    let runs = traced_and_not(|rocprof| rocprof.steps("kernels 1 sync idle 500 kernels 1 sync"));
    runs[0].trace_with_kernels(2);
    let [traced, untraced] = runs.map(|run| run.gpu_log().ioctl_counts()["WAIT_EVENTS"]);
    assert!(traced < untraced + 200, "{traced} waits, and {untraced} untraced");
}

#[test]
fn a_short_program_grows_by_less_than_16_mib() {
    let peak = r#"awk '/^VmHWM/ { print "peak kib=" $2 }' /proc/$PPID/status"#;
    let runs = traced_and_not(|rocprof| rocprof.steps("kernels 100 sync sh").arg(peak));
    runs[0].trace_with_kernels(100);
    let [traced, untraced] = runs.map(|run| run.printed_once("peak").number("kib"));
    assert!(traced < untraced + (16 << 10), "{traced} KiB, and {untraced} untraced");
}

/// Some builds of ROCr warn of the signals that are left at their shutdown.
#[test]
fn the_runtime_prints_the_same_as_without_us() {
    let hsa = traced_and_not(|rocprof| {
        rocprof.args([program("hsa_kernels.c"), code_object("loaded")]).arg("50")
    });
    let hip = traced_and_not(|rocprof| rocprof.steps("kernels 50 sync idle 100"));
    for [traced, untraced] in [hsa, hip] {
        traced.trace_with_kernels(50);
        assert_eq!(traced.stderr, untraced.stderr);
    }
}
