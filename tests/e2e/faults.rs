//! The program runs on when the trace cannot be written, and every event is recorded or counted.
//!
//! `scripted.hip` also checks that none of its calls and marks changes `errno`.

use std::fs;

use crate::support::{BINARY, Rocprof, Run, Trace, contents, only, wait_for_end};

const RECORD: &str = "--virtual-gpu --include hipGetDevice";

/// Records to a small file system of `kind`, with a `/dev/shm` of its own, after the commands of
/// `setup`. It then copies the output to `out` and what is left in `/dev/shm` to `shm`.
fn on_disk(kind: &str, setup: &str) -> Rocprof {
    let script = format!(
        r#"mkdir disk shm
        mount -t {kind} none disk
        mount -t tmpfs none /dev/shm
        {setup}
        "$ROCPROF" {RECORD} -d disk/out "$@" || status=$?
        cp -r disk/out out
        cp -r /dev/shm/rocprof-rs-* shm 2>/dev/null || true
        exit $status"#
    );
    Rocprof::in_namespace(&script)
}

const SMALL: &str = "tmpfs -o size=5m";
const FILL: &str = "! cat /dev/zero >disk/filler 2>/dev/null";

/// The program made this many calls, marks and kernels. Some were lost, and all are accounted for.
#[track_caller]
fn assert_accounted(run: &Run, [calls, marks, kernels]: [u64; 3]) -> Trace {
    let (trace, warnings) = Trace::read_with_warnings(&run.path("out/CTF_trace"));
    let discarded = |line: &str| {
        let count = line.strip_prefix("WARNING: Tracer discarded ").expect(line);
        count.split(' ').next().unwrap().parse::<u64>().unwrap()
    };
    let lost = warnings.lines().map(discarded).sum::<u64>() + trace.count("lost");
    let facts: u64 =
        warnings.lines().filter(|line| line.contains("_process_")).map(discarded).sum();
    let recorded = 2 * trace.calls("hipGetDevice").len()
        + trace.named("roctx_mark").len()
        + 2 * trace.kernels().len();
    assert!(lost > 0 && trace.unfinished_calls().is_empty());
    assert_eq!(recorded as u64 + lost - facts, 2 * calls + marks + 2 * kernels);
    run.assert_says(&format!("; {lost} lost"));
    assert_eq!(run.then().words("check out").finish().status.code(), Some(1));
    trace
}

#[test]
fn a_disk_that_fills_up() {
    let start = "kernels 1 await disk/out/*/*_kernel_events_0 calls 1 marks 1 sh";
    let rocprof = on_disk(SMALL, "").steps(start).arg(FILL);
    let run = rocprof.words("calls 10000 marks 20000 kernels 2500 launch tock sync").run();
    let trace = assert_accounted(&run, [10001, 20001, 2502]);
    assert_eq!(trace.kernels()[0].name(), "tick");
    run.assert_says("No space left on device");
}

#[test]
fn recording_resumes_when_there_is_space_again() {
    let rocprof = on_disk(SMALL, "").steps("marks 1 sh").arg(FILL).words("marks 20000 sh");
    // After a failure, the writer tries again every 50 ms.
    let run = rocprof.arg("rm disk/filler").words("idle 50 marks 10").run();
    assert_eq!(assert_accounted(&run, [0, 20011, 0]).marks().last(), Some(&"20010"));
}

#[test]
fn a_disk_that_is_full_before_a_stream_begins() {
    let run = on_disk(SMALL, "").steps("sh").arg(FILL).words("marks 100").run();
    assert_accounted(&run, [0, 100, 0]);
    assert!(contents(&run.path("shm")).is_empty());
}

#[test]
fn a_process_that_can_stage_nowhere_tells_its_loss_itself() {
    let fill_then_run = format!(r#"{FILL}; exec "$@""#);
    let rocprof = on_disk(SMALL, "mount -o remount,ro /dev/shm");
    let run = rocprof.args(["sh", "-c", &fill_then_run, "sh"]).steps("calls 10 kernels 2").run();
    run.assert_says("cannot record to");
    run.assert_says("events meant for");
    run.assert_says("1 process could make no staging file");
    assert!(run.trace().kernels().is_empty());
    assert!(run.then().words("check out").finish().stdout.contains("lossy"));
}

/// Makes a system call of the program's main thread fail from its `first` use on.
fn failing(call: &str, error: &str, first: u32) -> Run {
    let strace = format!("strace -o /dev/null -e inject={call}:error={error}:when={first}+");
    Rocprof::bare().words("-d out").words(RECORD).words(&strace).steps("marks 60000").run()
}

#[test]
fn an_exceeded_quota() {
    let run = failing("fallocate", "EDQUOT", 8);
    assert_accounted(&run, [0, 60000, 0]);
    run.assert_says("quota exceeded");
}

#[test]
fn a_write_error() {
    let run = failing("pwrite64", "EIO", 3);
    assert_accounted(&run, [0, 60000, 0]);
    run.assert_says("Input/output error");
}

const CLOSE_FAILS: &str = "-o /dev/null -e inject=close:error=EDQUOT";

#[test]
fn an_error_that_only_close_reports_is_a_loss() {
    let strace =
        format!(r#"exec strace -D -P "$PWD/out/CTF_trace/$$_roctx_0" {CLOSE_FAILS}:when=5+ "$@""#);
    let rocprof = Rocprof::bare().words("-d out").words(RECORD).args(["sh", "-c", &strace, "sh"]);
    let run = rocprof.steps("marks 60000").run();
    assert_accounted(&run, [0, 60000, 0]);
    run.assert_says("quota exceeded");
}

#[test]
fn what_recover_cannot_close_stays_staged() {
    let run = Rocprof::bare().words("-d out").steps("marks 5 say done kill-group").finish();
    wait_for_end(run.pid_of("done"));
    let file = run.path(&format!("out/CTF_trace/{}_roctx_0", run.pid_of("done")));
    let strace = Rocprof::other("strace").arg("-P").arg(file).words(CLOSE_FAILS);
    let refused = strace.args([BINARY, "recover"]).arg(run.path("out")).finish();
    refused.assert_says("quota exceeded");
    assert!(!refused.status.success());
    run.then().words("recover out").run();
    run.trace().assert_numbered_marks(5);
}

#[test]
fn the_program_s_own_limits_on_file_size_and_descriptors() {
    for limit in ["file-size 100000", "descriptors 3"] {
        let steps = format!("calls 1 marks 1 limit {limit} calls 10000 marks 20000 _exit 0");
        let run = Rocprof::bare().words("-d out").words(RECORD).steps(&steps).run();
        assert_accounted(&run, [10001, 20001, 0]);
    }
}

#[test]
fn max_size_stops_the_recording() {
    let empty = Rocprof::on_virtual_gpu().arg("true").run();
    let size = |run: &Run| contents(&run.path("out")).values().map(Vec::len).sum::<usize>();
    let limit = size(&empty) + 300_000;
    let rocprof = Rocprof::bare().words("-d out").words(RECORD).arg(format!("--max-size={limit}"));
    let run = rocprof.steps("kernels 1 calls 20000 marks 1000 kernels 200").run();
    assert_accounted(&run, [20000, 1000, 201]);
    assert!((limit - 200_000..=limit).contains(&size(&run)), "{} for {limit}", size(&run));
    run.assert_says("recording stopped at --max-size");
}

// ramfs stands for a network file system: it is not one to stage on, and cannot reserve space.

#[test]
fn staging_goes_to_shared_memory_if_the_disk_does_not_suit_and_is_cleaned_up() {
    let rocprof = on_disk("ramfs", "").steps("kernels 3 marks 5 sh");
    let run = rocprof.arg("test -f /dev/shm/rocprof-rs-*/0.status").words("idle 100 kill").finish();
    assert_eq!(run.status.code(), Some(128 + libc::SIGKILL));
    run.trace().assert_numbered_marks(5);
    assert_eq!(fs::read_dir(run.path("shm")).unwrap().count(), 0);
}

#[test]
fn shared_memory_is_cleaned_up_after_a_deleted_folder_and_a_crash() {
    let rocprof = on_disk("ramfs", "").steps("marks 5 sh").arg("rm -r disk/out/CTF_trace");
    let run = rocprof.arg("kill").finish();
    run.assert_says("was removed during the run");
    assert_eq!(fs::read_dir(run.path("shm")).unwrap().count(), 0);
}

#[test]
fn a_small_or_missing_shared_memory_loses_nothing() {
    let without =
        "mkdir dev; touch dev/null; mount --bind /dev/null dev/null; mount --rbind dev /dev";
    for setup in ["mount -o remount,size=64k /dev/shm", without] {
        let trace = on_disk("ramfs", setup).steps("kernels 3 calls 5 marks 5").run().trace();
        trace.assert_complete();
        trace.assert_numbered_marks(5);
        assert_eq!((trace.kernels().len(), trace.calls("hipGetDevice").len()), (3, 5));
    }
}

#[test]
fn a_program_that_closes_all_descriptors_and_reuses_the_numbers() {
    let steps = "marks 10 take-descriptors 3 marks 20000 kernels 3";
    let run = Rocprof::on_virtual_gpu().steps(steps).run();
    run.trace_with_kernels(3).assert_numbered_marks(20010);
    assert_eq!(fs::read(run.path("mine")).unwrap(), b"");
}

#[test]
fn our_messages_keep_out_of_a_file_that_has_the_number_of_standard_error() {
    let rocprof = Rocprof::on_virtual_gpu().steps("marks 1 sh").arg("rm -r out");
    let run = rocprof.words("take-descriptors 2").run();
    assert_eq!(fs::read_to_string(run.path("mine")).unwrap(), "");
}

#[test]
fn our_messages_raise_no_sigpipe() {
    Rocprof::on_virtual_gpu().steps("break-stderr exec marks 1 sh").arg("rm -r out").run();
}

#[test]
fn impossible_device_times_keep_their_raw_values_and_are_counted() {
    let odd = ["zero", "reversed", "future", "overlap", "late"];
    let launches = odd.map(|kind| format!("launch tick launch vgpu_time_{kind} sync idle 20"));
    // A kernel is late only once a later one has been written.
    let rocprof = Rocprof::on_virtual_gpu().steps("kernels 1 await out/*/*_kernel_events_0");
    let run = rocprof.words(&launches.join(" ")).run();
    let (trace, log) = (run.trace(), run.gpu_log());
    let kernels = trace.kernels();
    assert_eq!((kernels.len(), trace.count("lost")), (11, 0));
    let anomalies = trace.named("timestamp_anomaly");
    for kind in odd {
        let name = format!("vgpu_time_{kind}");
        let kernel = only(kernels.iter().filter(|kernel| kernel.name() == name));
        let anomaly =
            anomalies.iter().find(|one| one.number("correlation_id") == kernel.correlation_id());
        let is_possible = ["overlap", "late"].contains(&kind);
        assert_eq!(anomaly.map(|one| one.text("reason")), (!is_possible).then_some(kind));
        let kept = anomaly.map_or([kernel.begin.time, kernel.end.time], |anomaly| {
            anomaly.numbers(["raw_start", "raw_end"])
        });
        let logged = only(log.dispatches().filter(|line| line.text("name") == name));
        // The runtime extrapolates the GPU's clock, with an error that grows with the distance.
        let tolerance = if kind == "future" { 10_000_000_000 } else { 1_000_000 };
        for (kept, stamped) in kept.into_iter().zip(["start", "end"].map(|key| logged.number(key)))
        {
            assert!(kept.abs_diff(stamped) <= tolerance, "{kind}: {kept} for {stamped}");
        }
    }
    assert!(trace.count("overlapping_operations") > 0 && trace.count("late_operations") > 0);
    run.assert_says("3 impossible device times");
}
