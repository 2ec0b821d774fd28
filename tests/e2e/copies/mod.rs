//! Copies and fills, whether an SDMA engine or a kernel of the runtime performs them.

mod hip;
mod hsa;

use crate::support::{Rocprof, assert_copies_match, assert_launched_by, is_close, only, program};

#[test]
fn hip_copies_and_fills_have_their_direction_size_and_call() {
    let run = Rocprof::on_virtual_gpu().arg(program("copies.hip")).run();
    let (trace, log) = (run.trace_with_kernels(0), run.gpu_log());
    assert_copies_match(&trace, &log);
    assert!(!log.transfer_kernels().is_empty() && log.of("sdma").next().is_some());

    let (copies, calls) = (trace.copies(), trace.calls_of("hipMem"));
    assert_launched_by(&copies, &calls);
    let printed = run.printed("transfer");
    assert_eq!((calls.len(), printed.len()), (9, 9));
    for (call, expected) in calls.iter().zip(printed) {
        assert_eq!(call.name, expected.text("function"));
        let mut parts = copies.clone();
        parts.retain(|copy| copy.correlation_id() == call.correlation_id());
        let bytes: u64 = parts.iter().map(|part| part.begin.number("bytes")).sum();
        let named = parts.iter().all(|part| part.name() == expected.text("name"));
        assert!(named && bytes == expected.number("bytes"), "{expected:?} became {parts:#?}");
    }
    assert_eq!(trace.in_files("_hip_activity_").operations().len(), copies.len());
}

#[test]
fn a_three_dimensional_fill_has_the_size_of_its_extent() {
    let run = Rocprof::on_virtual_gpu().arg(program("calls.hip")).run();
    let trace = run.trace();
    let id = only(trace.calls("hipMemset3D")).correlation_id();
    let fill = only(trace.copies().into_iter().filter(|copy| copy.correlation_id() == id));
    assert_eq!((fill.name(), fill.begin.number("bytes")), ("FillBuffer", 256 * 8 * 4));
}

#[test]
fn hsa_copies_are_recorded_and_the_program_still_gets_their_times() {
    let run = Rocprof::on_virtual_gpu().arg("--hsa-trace").arg(program("hsa_copies.c")).run();
    let trace = run.trace_with_kernels(0);
    assert_copies_match(&trace, &run.gpu_log());

    // The fifth call is refused.
    let (copies, calls) = (trace.copies(), trace.calls_of("hsa_amd_memory_async_copy"));
    assert_eq!((copies.len(), calls.len()), (4, 5));
    for ((copy, call), printed) in copies.iter().zip(calls).zip(run.printed("copy")) {
        assert_launched_by(&[*copy], &[call]);
        assert_eq!(copy.name(), printed.text("name"));
        assert_eq!(copy.begin.number("bytes"), printed.number("bytes"));
        let same_times = is_close(copy.begin.time, printed.number("start"))
            && is_close(copy.end.time, printed.number("end"));
        assert!(same_times, "{copy:#?} and {printed:?}");
    }
    assert_eq!(trace.in_files("_hsa_activity_").operations().len(), 4);
}
