//! `--kfd-trace`: the requests to the driver, and the driver's own events.

use std::collections::HashMap;

use crate::support::{Rocprof, code_object, only, program, program_with};

#[test]
fn every_request_that_the_device_received_is_recorded() {
    let rocprof = Rocprof::on_virtual_gpu().arg("--kfd-trace");
    let run = rocprof.arg(program("threads.hip")).args(["4", "20"]).run();
    let (trace, log) = (run.trace(), run.gpu_log());
    trace.assert_complete();

    // The log's CREATE_QUEUE is the trace's CreateQueue.
    let mut traced: HashMap<String, u64> = HashMap::new();
    for event in &trace.events {
        if let Some(request) =
            event.name.strip_prefix("hsaKmtIoctl").and_then(|r| r.strip_suffix("_begin"))
        {
            *traced.entry(request.to_uppercase()).or_default() += 1;
        }
    }
    let name =
        |logged: &str| if logged == "?" { "UNKNOWN".into() } else { logged.replace('_', "") };
    let logged: HashMap<_, _> =
        log.ioctl_counts().into_iter().map(|(n, count)| (name(n), count)).collect();
    assert_eq!(traced, logged);

    let created = trace.calls("hsaKmtIoctlCreateQueue").into_iter();
    let mut queues: Vec<_> =
        created.map(|c| [c.end.number("queue_id"), c.begin.number("ring_size")]).collect();
    let mut made: Vec<_> =
        log.of("queue_create").map(|q| [q.number("queue"), q.number("ring_bytes")]).collect();
    queues.sort();
    made.sort();
    assert_eq!(queues, made);
}

#[test]
fn requests_have_their_arguments_results_and_errno() {
    let run = Rocprof::on_virtual_gpu().arg("--kfd-trace").arg(program("kfd_ioctls.c")).run();
    let (trace, printed) = (run.trace(), run.printed_once("kfd"));
    // The program's third request goes to another file.
    let calls = trace.calls_of("hsaKmt");
    let names: Vec<_> = calls.iter().map(|call| call.name).collect();
    assert_eq!(names, ["hsaKmtIoctlGetVersion", "hsaKmtIoctlDestroyQueue"]);

    let version = calls[0].end.numbers(["retval", "errno", "major_version", "minor_version"]);
    assert_eq!(version, [0, 0, printed.number("major"), printed.number("minor")]);
    assert_eq!(calls[1].begin.number("queue_id"), 777);
    assert_eq!(calls[1].end.signed("retval"), -1);
    assert_eq!(calls[1].end.number("errno"), printed.number("errno"));

    let pid = calls[0].thread();
    assert!(trace.files().contains(&format!("{pid}_kfd_api_{pid}_0")), "{:?}", trace.files());
}

#[test]
fn driver_events_are_recorded_and_decoded() {
    let load = ["file".into(), code_object("vgpu_smi"), "vgpu_smi.kd".into()];
    let rocprof =
        Rocprof::on_virtual_gpu().env("ROCPROF_RS_VGPU_SMI_EVENTS", "1").arg("--kfd-trace");
    // The device splits a line over two writes on one of the two dispatches.
    let run = rocprof.arg(program("hsa_loads.c")).args(&load).args(&load).run();
    let (trace, log) = (run.trace().in_files("_kfd_events_"), run.gpu_log());

    let mut recorded: Vec<_> = trace.events.iter().map(|event| event.text("text")).collect();
    let mut raised: Vec<_> = log.of("smi").map(|line| line.tail("text")).collect();
    recorded.sort();
    raised.sort();
    assert_eq!(recorded, raised);

    let gpu = only(log.of("device")).number("gpu_id");
    assert_eq!(only(run.trace().named("driver_subscription")).number("gpu_id"), gpu);
    let (address, size) = (0x7_f123_4560 * 4096, 0x20 * 4096);
    let expected = [
        ("kfd_vm_fault", [0, 0, 0, 0]),
        ("kfd_migrate_start", [address, size, gpu, 1]),
        ("kfd_migrate_end", [address, size, gpu, 1]),
        ("kfd_page_fault_start", [address, 0, 0, 0]),
        ("kfd_page_fault_end", [address, 0, 0, 0]),
        ("kfd_queue_eviction", [0, 0, 0, 2]),
        ("kfd_queue_restore", [0, 0, 0, 0]),
        ("kfd_unmap", [address, size, 0, 2]),
    ];
    for (name, fields) in expected {
        let events = trace.named(name);
        assert_eq!(events.len(), 2, "{name}");
        assert_eq!(events[0].numbers(["address", "size", "to", "trigger"]), fields, "{name}");
        assert_eq!(events[0].number("gpu_id"), gpu);
    }
    for unmap in trace.named("kfd_unmap") {
        assert_eq!(unmap.text("text").split(' ').nth(1), Some(&*unmap.time.to_string()));
    }
}

/// Raises the device's events `rounds` times. Returns how many were raised, dropped and recorded,
/// and what `check` says.
fn flood(rocprof: Rocprof, rounds: usize) -> ([usize; 3], String) {
    let load = ["file".into(), code_object("vgpu_smi"), "vgpu_smi.kd".into()];
    let rocprof = rocprof.env("ROCPROF_RS_VGPU_SMI_EVENTS", "1").arg(program("hsa_loads.c"));
    let run = rocprof.args(load.iter().cycle().take(3 * rounds)).run();
    let log = run.gpu_log();
    let dropped = log.of("smi_dropped").map(|line| line.number("count") as usize).sum();
    let recorded = run.trace().in_files("_kfd_events_").events.len();
    ([log.of("smi").count(), dropped, recorded], run.then().words("check out").finish().stdout)
}

#[test]
fn a_buffer_that_has_overflowed_is_reported() {
    // The thread that reads the events then never wakes, and the exit finds the buffer full.
    let sleeper = program_with("deaf_poll.c", &["-shared", "-fPIC"]);
    let rocprof = Rocprof::on_virtual_gpu().env("LD_PRELOAD", sleeper).arg("--kfd-trace");
    let ([raised, dropped, recorded], check) = flood(rocprof, 40);
    assert!(dropped > 0 && recorded + dropped == raised, "{raised} {dropped} {recorded}");
    assert!(check.contains("may have overflowed") && check.contains("is lossy"));
}

#[test]
fn events_that_fit_the_smallest_buffer_raise_no_alarm() {
    let (counts, check) = flood(Rocprof::on_virtual_gpu().arg("--kfd-trace"), 2);
    assert!(counts == [16, 0, 16] && check.contains("is whole"));
}
