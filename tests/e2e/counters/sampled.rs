//! Counters sampled beside a program. The double's scale for sample n of GPU g is n + 1000 g.

use super::{recording, sq_waves};
use crate::support::{assert_kernels_match, program};

#[test]
fn every_sample_of_every_gpu_is_in_the_trace() {
    let run = recording()
        .args(["--virtual-gpus=2", "--sample-pmc=SQ_WAVES,TCC_HIT[601]", "--sample-interval=10ms"])
        .arg(program("counted.hip"))
        .arg("200")
        .run();
    let trace = run.trace();
    trace.assert_complete();
    assert_eq!(trace.counter_names("sample"), ["SQ_WAVES", "TCC_HIT[601]"]);
    assert_eq!(assert_kernels_match(&trace, &run.gpu_log()), 14);
    assert_eq!(trace.files().iter().filter(|file| file.contains("_metrics_")).count(), 2);
    let kernels = trace.kernels();
    for gpu in 0..2 {
        let samples = trace.samples(gpu);
        for (n, sample) in (1..).zip(&samples) {
            let scale = n + 1000 * gpu;
            assert_eq!(sample.metrics(), [sq_waves(scale), (100 * scale + 601) as f64]);
        }
        // The first sample is from before any work, and the last from after it, on the same clock.
        let (first, last) = (samples[0].time, samples[samples.len() - 1].time);
        assert!(kernels.iter().all(|kernel| first < kernel.begin.time && kernel.end.time < last));
        assert!(last <= trace.named("process_end")[0].time);
    }
}

#[test]
fn sampling_ends_before_the_context_stops_and_the_sdk_finishes() {
    let run = recording()
        .env("SDK_DOUBLE_LOG", "1")
        .args(["--virtual-gpus=2", "--gpu=1", "--sample-pmc=SQ_WAVES"])
        .arg(program("counted.hip"))
        .run();
    let printed = run.printed("sdk");
    let mut calls: Vec<_> = printed.iter().map(|line| line.text("call")).collect();
    let taken = calls.iter().filter(|call| call.starts_with("sample_")).count();
    assert_eq!((run.trace().samples(0).len(), run.trace().samples(1).len()), (0, taken));
    calls.dedup();
    let expected = [
        "configure_device_counting_service",
        "start_context",
        "sample_device_counting_service",
        "stop_context",
        "destroy_counter_config",
        "finalize",
    ];
    assert_eq!(calls[calls.len() - expected.len()..], expected);
}

#[test]
fn a_gpu_slower_than_the_interval_is_reported() {
    let slow = recording().env("SDK_DOUBLE_SAMPLE_US", "5000");
    let sampling = slow.args(["--sample-pmc=SQ_WAVES", "--sample-interval=1ms"]);
    let run = sampling.arg(program("counted.hip")).arg("300").run();
    assert!(run.stderr.contains("sampling times were skipped"));
}

#[test]
fn a_failure_is_reported_and_keeps_the_samples_before_it() {
    for (call, successes) in [
        ("configure_device_counting_service", 0),
        ("start_context", 0),
        ("sample_device_counting_service", 1),
    ] {
        let run = recording()
            .env("SDK_DOUBLE_FAIL", call)
            .env("SDK_DOUBLE_FAIL_AFTER", successes.to_string())
            .arg("--sample-pmc=SQ_WAVES")
            .arg(program("counted.hip"))
            .run();
        let trace = run.trace();
        assert!(trace.reports_missing(&format!("rocprofiler_{call} failed")), "{call}");
        assert_eq!((trace.samples(0).len(), trace.kernels().len()), (successes, 7));
    }
}
