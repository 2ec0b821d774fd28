//! A GPU may fetch a packet at any moment once it is published, so the tracer must be done with it
//! by then. The virtual GPU would notice a late change only by luck; single-stepping always does.

use crate::support::{Line, Rocprof, Run, code_object, program};

fn stepped(rocprof: Rocprof, arguments: &[&str]) -> Run {
    rocprof.args([program("hsa_stepped_launch.c"), code_object("loaded")]).args(arguments).run()
}

fn column(lines: &[Line], key: &str) -> Vec<u64> {
    lines.iter().map(|line| line.number(key)).collect()
}

fn assert_patched_before_publishing(count: usize) {
    let run = stepped(Rocprof::on_virtual_gpu(), &[&count.to_string()]);
    let packets = run.printed("packet");
    assert_eq!(column(&packets, "fetched"), vec![1; count], "published by the doorbell");
    assert_eq!(column(&packets, "changed"), vec![0; count], "changed after publishing");

    // The program gives its packets no signal, and launches one kernel to warm up.
    let signals = column(&packets, "signal");
    assert!(!signals.contains(&0), "the tracer put no signal into a packet: {packets:?}");
    let log = run.gpu_log();
    let completed: Vec<_> = log.kernels()[1..].iter().map(|line| line.number("signal")).collect();
    assert_eq!(signals, completed);
    run.trace_with_kernels(1 + count);
}

#[test]
fn the_watch_sees_a_packet_change_for_a_few_instructions() {
    let untraced = Rocprof::bare().args(["--virtual-gpu", "--no-trace", "--"]);
    let packets = stepped(untraced, &["3", "tamper"]).printed("packet");
    assert_eq!(column(&packets, "changed"), [0, 0, 1]);
    assert_eq!(column(&packets, "signal"), [0, 0, 0]);
}

#[test]
fn a_packet_has_its_signal_before_it_is_published() {
    assert_patched_before_publishing(1);
}

#[test]
fn each_packet_of_a_batch_has_its_signal_before_it_is_published() {
    assert_patched_before_publishing(5);
}
