//! Programs that use HSA with no HIP.

use std::collections::HashSet;

use crate::support::{
    Rocprof, assert_copies_match, assert_kernels_match, code_object, only, program,
};

#[test]
fn kernels_and_calls_of_a_plain_hsa_program_are_recorded() {
    let rocprof = Rocprof::on_virtual_gpu().arg("--hsa-trace");
    let run = rocprof.args([program("hsa_kernels.c"), code_object("loaded")]).arg("995").run();
    let trace = run.trace_with_kernels(995);
    let (queue, done) = (run.printed_once("queue"), run.printed_once("done"));

    // The program's signal, which the tracer replaces, must not fire early.
    assert!(trace.kernels().last().unwrap().end.time <= done.number("time") + 1000);

    let create = only(trace.calls("hsa_queue_create"));
    assert_eq!(create.begin.number("size"), 64);
    assert_eq!(create.begin.text("type"), "HSA_QUEUE_TYPE_MULTI");
    assert_eq!(create.end.numbers(["retval", "queue"]), [0, queue.number("address")]);
    assert_eq!(queue.number("size"), 64);
    assert_eq!(only(trace.named("queue")).numbers(["hsa_id", "size"]), [queue.number("id"), 64]);

    // The runtime makes a signal of its own while it freezes; those of the tracer are not recorded.
    let freeze = only(trace.calls("hsa_executable_freeze"));
    let signal = only(trace.calls("hsa_signal_create").into_iter().filter(|c| !freeze.encloses(c)));
    assert_eq!(signal.begin.number("initial_value"), 100);
    assert_eq!(signal.end.number("signal"), done.number("signal"));
    let lookup = only(trace.calls("hsa_executable_get_symbol_by_name"));
    assert_eq!(lookup.begin.text("symbol_name"), "loaded.kd");

    let reserved = trace.calls("hsa_queue_add_write_index_relaxed");
    assert!(reserved.iter().map(|call| call.end.number("retval")).eq(0..995));
    let doorbells = trace.calls("hsa_signal_store_screlease");
    assert!(doorbells.iter().map(|call| call.begin.number("value")).eq(0..995));

    // Only the ids: HSA lets a valid packet start before its doorbell has rung.
    let rung = doorbells.iter().map(|call| call.correlation_id());
    assert!(rung.eq(trace.kernels().iter().map(|kernel| kernel.correlation_id())));

    let iteration = only(trace.calls("hsa_iterate_agents"));
    let mut queries = trace.calls("hsa_agent_get_info");
    queries.retain(|query| iteration.encloses(query));
    assert_eq!(queries.len(), 2, "the calls of the program's callback");
    assert_eq!(queries[0].begin.text("attribute"), "HSA_AGENT_INFO_DEVICE");
    assert_eq!(trace.calls("hsa_shut_down").len(), 1);
}

#[test]
fn reused_shared_and_short_lived_signals_all_give_the_right_times() {
    let run =
        Rocprof::on_virtual_gpu().args([program("hsa_signals.c"), code_object("loaded")]).run();
    let trace = run.trace_with_kernels(5 * 200 + 3);
    assert_eq!(trace.copies().len(), 2 * 200);
    assert_copies_match(&trace, &run.gpu_log());
}

#[test]
fn threads_that_write_to_one_small_queue_keep_their_own_kernels() {
    let run =
        Rocprof::on_virtual_gpu().args([program("hsa_threads.c"), code_object("loaded")]).run();
    let trace = run.trace_with_kernels(4 * 2000);
    let kernels = trace.kernels();
    assert!(
        kernels.iter().all(|kernel| kernel.begin.number("tid") == kernel.begin.number("grid_x"))
    );
    let ids: HashSet<_> = kernels.iter().map(|kernel| kernel.correlation_id()).collect();
    assert_eq!(ids.len(), kernels.len());
}

fn fill_the_ring(size: usize, doorbells: &str) {
    let rocprof =
        Rocprof::on_virtual_gpu().args([program("hsa_full_ring.c"), code_object("loaded")]);
    rocprof.args([&size.to_string(), doorbells]).run().trace_with_kernels(3 * size);
}

#[test]
fn a_ring_full_of_signalled_packets_behind_a_barrier_runs_after_one_doorbell() {
    fill_the_ring(64, "one");
    fill_the_ring(4096, "one");
}

#[test]
fn a_ring_full_of_signalled_packets_behind_a_barrier_runs_after_a_doorbell_each() {
    fill_the_ring(64, "each");
    fill_the_ring(4096, "each");
}

#[test]
fn an_unknown_packet_passes_unchanged_and_is_counted() {
    let run = Rocprof::on_virtual_gpu()
        .args([program("hsa_unknown_packet.c"), code_object("loaded")])
        .run();
    let (trace, log) = (run.trace(), run.gpu_log());
    assert_eq!(assert_kernels_match(&trace, &log), 2);
    let packet = only(log.of("aql").filter(|line| line.text("type") == "vendor"));
    assert_eq!(packet.number("signal"), run.printed_once("packet").number("signal"));
    assert_eq!(trace.count("unknown_packets"), 1);
}
