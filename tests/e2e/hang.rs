//! `hang` on real jobs, while they run and after SIGKILL.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    BINARY, Mpi, Rocprof, Running, contents, only, program, send_signal, source, wait_until,
};

const HANG: &str = "hang out --after 100ms";

/// The rank and the reason of each.
fn suspects(report: &Value) -> Value {
    let suspects = report["suspects"].as_array().unwrap().iter();
    suspects.map(|it| json!([it["rank"], it["reason"]])).collect()
}

fn groups(report: &Value) -> &[Value] {
    report["groups"].as_array().unwrap()
}

/// Returns once these ranks are idle, and all others of the four are in the call that never returns.
fn settle(job: &mut Running, idle: &[u64]) -> Value {
    (0..4).for_each(|rank| drop(job.wait_for_output(&format!("healthy rank={rank}"))));
    idle.iter().for_each(|rank| drop(job.wait_for_output(&format!("idle rank={rank}"))));
    let mut report = Value::Null;
    wait_until(|| {
        report = job.beside().json(HANG);
        let has_stood = |group: &&Value| group["call"]["for_ns"].as_u64() >= Some(100_000_000);
        let waiting = groups(&report).iter().filter(has_stood);
        let waiting: u64 = waiting.map(|group| group["processes"].as_u64().unwrap()).sum();
        waiting + idle.len() as u64 == 4 && report["out_of_reach"] == json!([])
    });
    report
}

fn start(mpi: Mpi, options: &str, fault: &str) -> Running {
    let job = Rocprof::killable_on_loopback().words(mpi.launcher()).args(["-n", "4", BINARY]);
    let job = job.words("--mpi-trace -d out").words(options);
    job.arg(mpi.program("mpi_faults.c", &[])).arg(fault).spawn()
}

/// Both looks must name these suspects. Returns the one at the running job.
#[track_caller]
fn assert_named(mut job: Running, idle: &[u64], expected: Value) -> Value {
    let live = settle(&mut job, idle);
    assert_eq!((suspects(&live), &live["running"]), (expected.clone(), &json!(true)), "{live:#}");
    send_signal(job.pid(), libc::SIGKILL);
    let run = job.finish();
    wait_until(|| run.json(HANG)["running"] == false);
    assert_eq!(suspects(&run.json(HANG)), expected);
    run.then().words("recover out").run();
    assert_eq!(suspects(&run.json(HANG)), expected);
    assert_eq!(run.then().words(HANG).finish().status.code(), Some(1));
    live
}

#[test]
fn the_absent_rank_is_named_and_the_others_have_their_line() {
    let text = fs::read_to_string(source("mpi_faults.c")).unwrap();
    let line = text.lines().position(|line| line.contains("MPI_Allreduce(")).unwrap() + 1;
    for mpi in Mpi::BOTH {
        let report =
            assert_named(start(mpi, "--stacks native", "absent"), &[2], json!([[2, "absent"]]));
        let [waiting, absent] = groups(&report) else { panic!("{report:#}") };
        assert_eq!([&waiting["ranks"], &absent["ranks"]], [&json!([0, 1, 3]), &json!([2])]);
        assert!(
            waiting["call"]["line"].as_str().unwrap().ends_with(&format!("mpi_faults.c:{line}"))
        );
        assert_eq!(waiting["last_collective"], "MPI_Allreduce #5 of MPI_COMM_WORLD (8 bytes)");
    }
}

#[test]
fn a_rank_in_another_operation_or_with_another_size_is_named() {
    assert_named(start(Mpi::Open, "", "operation"), &[], json!([[2, "mismatch"]]));
    let report =
        assert_named(start(Mpi::Open, "", "size"), &[0, 1, 2, 3], json!([[2, "mismatch"]]));
    assert!(groups(&report)[1]["last_collective"].as_str().unwrap().contains("(8 bytes"));
}

#[test]
fn waits_are_followed_through_requests_messages_and_communicators() {
    for fault in ["request", "chain", "window"] {
        assert_named(start(Mpi::Open, "", fault), &[2], json!([[2, "absent"]]));
    }
    assert_named(start(Mpi::Open, "", "cancel"), &[1, 2, 3], json!([[2, "absent"]]));
    assert_named(start(Mpi::Open, "", "cycle"), &[], json!([[2, "deadlock"], [3, "deadlock"]]));
}

#[test]
fn a_rank_that_is_not_traced_is_unknown_and_not_absent() {
    let mut job = start(Mpi::Open, "--profile-mpi-ranks 0-1,3", "absent");
    let report = settle(&mut job, &[2]);
    assert_eq!((suspects(&report), &report["verdict"]), (json!([]), &json!("stuck")));
    assert!(report["notes"][0].as_str().unwrap().contains("rank 2: not traced"), "{report:#}");
}

#[test]
fn the_rank_that_ended_the_job_is_named_among_those_that_were_stopped() {
    for mpi in Mpi::BOTH {
        for fault in ["end-crash", "end-kill", "end-abort", "end-exit"] {
            let run = start(mpi, "", fault).finish();
            wait_until(|| run.json(HANG)["running"] == false);
            assert_eq!(suspects(&run.json(HANG)), json!([[2, "died"]]), "{mpi:?} {fault}");
        }
    }
}

#[test]
fn waiting_for_a_rank_that_gets_on_is_not_being_stuck() {
    let mut job = start(Mpi::Open, "", "spare");
    (0..4).for_each(|rank| drop(job.wait_for_output(&format!("healthy rank={rank}"))));
    let mut report = Value::Null;
    wait_until(|| {
        report = job.beside().json("hang out --after 3s");
        groups(&report).iter().any(|it| it["call"]["for_ns"].as_u64() > Some(3_000_000_000))
    });
    assert_eq!((suspects(&report), &report["verdict"]), (json!([]), &json!("not_stuck")));
    assert!(report["notes"][0].as_str().unwrap().contains("busy with other exchanges"));
}

/// Two hosts with memories of their own, which see `out` as a network file system. The reader is a third.
#[test]
fn the_last_calls_of_other_hosts_reach_the_folder() {
    let host = r#"name=node$((PMI_RANK / 2)); echo $name >/proc/sys/kernel/hostname
        mkdir -p $name; mount --bind $name /dev/shm; exec "$@""#;
    let mount = format!("LD_PRELOAD={}", program("odd_mount.c").display());
    let job = Rocprof::killable_on_loopback().words(Mpi::Mpich.launcher());
    let job = job.words("-genv UCX_TLS self,tcp -hosts 127.0.0.1:2,127.0.0.2:2 -n 4");
    let job = job.words("unshare --uts --mount sh -ec").args([host, "sh", "env", &mount]);
    let job = job.args(["MOUNT_TYPE=0x6969", BINARY]).words("--mpi-trace -d out");
    let mut job = job.arg(Mpi::Mpich.program("mpi_faults.c", &[])).arg("absent").spawn();
    let report = settle(&mut job, &[2]);
    assert_eq!((suspects(&report), &report["running"]), (json!([[2, "absent"]]), &json!(true)));
    assert_eq!(report["suspects"][0]["host"], "node1");

    send_signal(job.pid(), libc::SIGKILL);
    let run = job.finish();
    let mut report = Value::Null;
    wait_until(|| {
        report = run.json(HANG);
        report["running"] == false
    });
    assert_eq!(suspects(&report), json!([[2, "absent"]]));
    assert_eq!(report["out_of_reach"].as_array().unwrap().len(), 2);

    for entry in fs::read_dir(run.path("out/node1/CTF_trace")).unwrap().map(Result::unwrap) {
        if entry.file_name().to_string_lossy().starts_with(".pulse") {
            fs::remove_file(entry.path()).unwrap();
        }
    }
    let report = run.json(HANG);
    assert_eq!(suspects(&report), json!([]));
    assert!(report["out_of_reach"][1]["reason"].as_str().unwrap().contains("in its own memory"));
}

#[test]
fn one_process_has_its_stuck_kernel_named() {
    let steps = "kernels 3 launch vgpu_hang say launched sync";
    let mut running = Rocprof::on_virtual_gpu().steps(steps).spawn();
    running.wait_until_said("launched");
    wait_until(|| {
        groups(&running.beside().json(HANG))[0]["call"]["name"] == "hipDeviceSynchronize"
    });
    let report = running.beside().json(HANG);
    let suspect = only(report["suspects"].as_array().unwrap());
    assert_eq!([&suspect["reason"], &suspect["kernel"]["name"]], ["kernel", "vgpu_hang"]);
    send_signal(-running.pid(), libc::SIGKILL);
    let run = running.finish();
    wait_until(|| run.json(HANG)["running"] == false);
    assert_eq!(run.json(HANG)["suspects"][0]["kernel"]["name"], "vgpu_hang");
}

#[test]
fn a_process_that_is_not_stuck_is_left_as_it_was() {
    let steps = "marks 3 calls 5 say ready await go marks 4";
    let mut running =
        Rocprof::on_virtual_gpu().words("--hip-trace --marker-trace").steps(steps).spawn();
    running.wait_until_said("ready");
    let before = contents(&running.path("out/CTF_trace"));
    assert!(running.beside().words(HANG).run().stdout.starts_with("Nothing is stuck"));
    assert!(contents(&running.path("out/CTF_trace")) == before);
    running.release("go");
    let trace = running.finish().trace();
    trace.assert_numbered_marks(7);
    trace.assert_complete();
}
