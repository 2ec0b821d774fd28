//! The real RCCL on several virtual GPUs. Kernels do not execute, so there is no sum to check.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::GFX942;
use crate::support::{
    BINARY, Rocprof, assert_every_copy_matches, assert_launched_by, is_close, only, program_with,
    send_signal, wait_until,
};

const RECORD: &str = "--virtual-gpu --virtual-gpu-model mi300x --virtual-gpu-log gpu -d out";

fn with_settings() -> Rocprof {
    let settings = "NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_RAS_ENABLE=0 NCCL_MAX_NCHANNELS=2";
    Rocprof::other("env").words(settings).arg("NCCL_TOPO_DUMP_FILE=topology.xml")
}

fn on(gpus: &str) -> Rocprof {
    with_settings().arg(BINARY).words(RECORD).args(["--virtual-gpus", gpus])
}

/// The calls, bytes and kernels of a row.
fn totals(summary: &Value, name: &str) -> [u64; 3] {
    let row = only(summary["rows"].as_array().unwrap().iter().filter(|row| row["name"] == name));
    ["calls", "bytes", "kernels"].map(|key| row[key].as_u64().unwrap_or(0))
}

#[test]
fn rccl_connects_two_gpus_and_its_work_on_both_is_traced() {
    let run = on("2").arg(program_with("../../examples/allreduce.hip", &[GFX942, "-lrccl"])).run();
    let topology = std::fs::read_to_string(run.path("topology.xml")).unwrap();
    for part in ["link_speed=\"32.0 GT/s PCIe\"", "<xgmi target="] {
        assert_eq!(topology.matches(part).count(), 2, "{part} in {topology}");
    }

    let (trace, log) = (run.trace(), run.gpu_log());
    trace.assert_complete();
    assert_every_copy_matches(&trace, &log);
    let mut of_rccl = trace.kernels();
    of_rccl.retain(|kernel| kernel.name().starts_with("ncclDevKernel"));
    assert_launched_by(&of_rccl, &trace.calls("hipExtLaunchKernel"));
    // We spell the argument of these kernels' template in another way than c++filt does.
    for gpu in 0..2 {
        let (mut traced, mut logged) = (trace.kernels(), log.kernels());
        traced.retain(|kernel| kernel.begin.number("agent_id") == gpu);
        logged.retain(|line| line.number("gpu") == gpu);
        assert_eq!([traced.len(), logged.len()], [20; 2]);
        for (kernel, line) in traced.iter().zip(logged) {
            assert!(is_close(kernel.begin.time, line.number("start")), "{kernel:#?}");
            assert!(is_close(kernel.end.time, line.number("end")), "{kernel:#?}");
        }
    }
    assert_eq!(totals(&run.json("stats out --domain rccl"), "ncclAllReduce"), [20, 20 << 22, 20]);
}

#[test]
fn collectives_have_their_kernels_in_groups_after_a_split_and_in_a_graph() {
    let run = on("4").arg(program_with("rccl_exchanges.hip", &[GFX942])).run();
    let summary = run.json("stats out --domain rccl");
    for (name, expected) in [
        ("ncclAllReduce", [12, 12 * 4000, 12]),
        ("ncclAllToAll", [4, 4 * 80, 4]),
        ("ncclSend", [4, 200, 4]),
        ("ncclRecv", [4, 200, 4]),
        ("ncclBcast", [4, 240, 4]),
        ("ncclReduceScatter", [8, 4 * 1200, 0]),
        ("ncclReduceScatter (replayed)", [24, 12 * 1200, 24]),
    ] {
        assert_eq!(totals(&summary, name), expected, "{name}");
    }
    let trace = run.trace();
    trace.assert_complete();
    let seats = |event| {
        let fields = ["communicator", "comm_size", "comm_rank", "agent_id"];
        BTreeSet::from_iter(trace.named(event).iter().map(|call| call.numbers(fields)))
    };
    let (all, halves) = (seats("ncclAllReduce_begin"), seats("ncclBcast_begin"));
    let id_of = |gpu| only(halves.iter().filter(|seat| seat[3] == gpu))[0];
    let (whole, even, odd) = (all.first().unwrap()[0], id_of(0), id_of(1));
    assert_eq!(all, (0..4).map(|gpu| [whole, 4, gpu, gpu]).collect());
    assert_eq!(halves, [[even, 2, 1, 0], [odd, 2, 1, 1], [even, 2, 0, 2], [odd, 2, 0, 3]].into());
    assert_eq!(BTreeSet::from([whole, even, odd]).len(), 3);
}

/// No virtual kernel waits for another, so rank 0's all-reduces are made as long as they would be.
#[test]
fn of_two_processes_the_slow_one_is_named_and_then_its_kernel_that_hangs() {
    let tasks = r#"export SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2
        SLURM_PROCID=0 ROCPROF_RS_VGPU_SLOW=nccl:300 "$@" &
        SLURM_PROCID=1 ROCPROF_RS_VGPU_SLOW=compute:300 "$@""#;
    let job = with_settings().args(["sh", "-c", tasks, "sh", BINARY]);
    let job = job.words(RECORD).words("--virtual-gpus 2 --virtual-kernel-time 5ms");
    let mut job = job.arg(program_with("rccl_ranks.hip", &[GFX942])).words("20 hang").spawn();
    job.wait_for_output("done rank=0");
    let suspect = |report: Value| {
        let suspect = &report["suspects"][0];
        json!([suspect["rank"], suspect["reason"], suspect["kernel"]["name"], report["running"]])
    };
    let look = "hang out --after 500ms";
    wait_until(|| suspect(job.beside().json(look)) == json!([1, "kernel", "vgpu_hang", true]));
    send_signal(-job.pid(), libc::SIGKILL);
    let run = job.finish();
    wait_until(|| run.json(look)["running"] == false);
    assert_eq!(suspect(run.json(look)), json!([1, "kernel", "vgpu_hang", false]));

    let result = run.json("analyze out");
    let findings = result["findings"].as_array().unwrap().iter();
    let finding = only(findings.filter(|it| it["rule"] == "straggler"));
    assert_eq!(json!([finding["rank"], finding["doing"]]), json!([1, "compute"]));
    let summary = run.json("stats out --domain rccl --by rank");
    let ranks = summary["ranks"].as_array().unwrap().iter();
    let slowest = Value::from_iter(ranks.map(|it| json!([it["rank"], it["times_slowest"]])));
    assert_eq!(slowest, json!([[0, 0], [1, 20]]));
}
