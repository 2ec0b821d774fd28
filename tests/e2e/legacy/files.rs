//! What the old tools' files hold, compared with the trace as babeltrace2 reads it.

use std::fs;

use super::{Csv, old, old_in, results};
use crate::support::{Rocprof, Trace, assert_kernels_match};

pub const V1_KERNELS: &str = r#""Index","KernelName","gpu-id","queue-id","queue-index","pid","tid","grd","wgr","lds","scr","arch_vgpr","accum_vgpr","sgpr","wave_size","sig","obj""#;
pub const V1_TIMES: &str = r#""DispatchNs","BeginNs","EndNs","CompleteNs","DurationNs""#;
const V1_STATS: &str = r#""Name","Calls","TotalDurationNs","AverageNs","Percentage""#;
pub const V2_KERNELS: &str = "Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,Scratch_Per_Workitem,Arch_VGPR,Accum_VGPR,SGPR,Wave_Size,Kernel_Name,Start_Timestamp,End_Timestamp,Correlation_ID";
const V3_STATS: &str =
    r#""Name","Calls","TotalDurationNs","AverageNs","Percentage","MinNs","MaxNs","StdDev""#;
const V3_KERNELS: &str = r#""Kind","Agent_Id","Queue_Id","Stream_Id","Thread_Id","Dispatch_Id","Kernel_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp","LDS_Block_Size","Scratch_Size","VGPR_Count","Accum_VGPR_Count","SGPR_Count","Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z""#;
pub const KERNEL: &str = "void step<float>(float*)";

#[track_caller]
fn assert_kernels(table: &Csv, [name, grid, start, end]: [&str; 4], trace: &Trace) {
    let kernels = trace.kernels();
    assert_eq!(table.column(name), [KERNEL; 3]);
    assert_eq!(table.numbers(grid), [64, 128, 192]);
    assert_eq!(table.numbers(start), Vec::from_iter(kernels.iter().map(|it| it.begin.time)));
    assert_eq!(table.numbers(end), Vec::from_iter(kernels.iter().map(|it| it.end.time)));
}

fn kernel_time(trace: &Trace) -> u64 {
    trace.kernels().iter().map(|it| it.end.time - it.begin.time).sum()
}

#[track_caller]
fn assert_call_statistics(table: &Csv, trace: &Trace) {
    let totals = table.numbers("TotalDurationNs");
    assert!(!totals.is_empty() && totals.is_sorted_by(|a, b| a >= b));
    for ((name, count), total) in
        table.column("Name").iter().zip(table.numbers("Calls")).zip(totals)
    {
        let calls = trace.calls(name);
        let time = calls.iter().map(|call| call.end.time - call.begin.time).sum();
        assert_eq!((count, total), (calls.len() as u64, time), "{name}");
    }
}

#[test]
fn rocprof() {
    let run = old("--stats --hip-trace --hsa-trace --timestamp on -d out -o run.csv").run();
    let trace = run.trace();
    assert_eq!(assert_kernels_match(&trace, &run.gpu_log()), 3);
    let files =
        "run.copy_stats.csv run.csv run.hip_stats.csv run.hsa_stats.csv run.json run.stats.csv";
    assert_eq!(results(&run).join(" "), files);

    let table = Csv::read(&run, "run.csv");
    assert_eq!(table.header, format!("{V1_KERNELS},{V1_TIMES}"));
    assert_kernels(&table, ["KernelName", "grd", "BeginNs", "EndNs"], &trace);
    let launches = trace.calls("hipLaunchKernel");
    assert_eq!(
        table.numbers("DispatchNs"),
        Vec::from_iter(launches.iter().map(|it| it.begin.time))
    );
    assert_eq!((table.numbers("Index"), table.numbers("wave_size")), (vec![0, 1, 2], vec![64; 3]));

    let total = kernel_time(&trace);
    let expected = format!("{V1_STATS}\n\"{KERNEL}\",3,{total},{},100.0\n", total / 3);
    assert_eq!(fs::read_to_string(run.path("run.stats.csv")).unwrap(), expected);
    for api in ["hip", "hsa"] {
        let table = Csv::read(&run, &format!("run.{api}_stats.csv"));
        assert_eq!(table.header, V1_STATS);
        assert_call_statistics(&table, &trace);
    }
    let copies = Csv::read(&run, "run.copy_stats.csv").numbers("Calls");
    assert_eq!(copies.iter().sum::<u64>(), trace.copies().len() as u64);
}

#[test]
fn rocprof_without_statistics_has_a_shorter_header_without_quotes() {
    let plain = V1_KERNELS.replace('"', "");
    assert_eq!(Csv::read(&old("-o a.csv").run(), "a.csv").header, plain);
    let timed = Csv::read(&old("--timestamp on").run(), "results.csv");
    assert_eq!(timed.header, plain + ",DispatchNs,BeginNs,EndNs,CompleteNs");
    assert_eq!(timed.rows.len(), 3);
}

#[test]
fn rocprofv2() {
    let run =
        old("--plugin file --hip-trace --hsa-api --roctx-trace --kernel-trace -d out -o a").run();
    let (trace, table) = (run.trace(), Csv::read(&run, "out/results_a.csv"));
    assert_eq!(table.header, V2_KERNELS);
    assert_kernels(
        &table,
        ["Kernel_Name", "Grid_Size", "Start_Timestamp", "End_Timestamp"],
        &trace,
    );
    let calls = Csv::read(&run, "out/hip_api_trace_a.csv");
    assert_eq!(calls.column("Function").iter().filter(|name| **name == "hipMalloc").count(), 4);
    assert_eq!(Csv::read(&run, "out/hcc_ops_trace_a.csv").rows.len(), trace.operations().len());
    assert_eq!(Csv::read(&run, "out/roctx_trace_a.csv").column("Message"), ["hot", ""]);
    assert!(old("--hip-activity").run().stdout.contains(KERNEL));
}

#[test]
fn rocprofv3() {
    // `export` adds memory and the tracks of streams, which these files are without.
    let sources = "--sys-trace --memory-allocation-trace=no";
    let run =
        old(&format!("{sources} --stats -S --output-format csv json pftrace -d out -o a --")).run();
    let (trace, table) = (run.trace(), Csv::read(&run, "out/a_kernel_trace.csv"));
    assert_eq!(table.header, V3_KERNELS);
    assert_kernels(
        &table,
        ["Kernel_Name", "Grid_Size_X", "Start_Timestamp", "End_Timestamp"],
        &trace,
    );
    let node = trace.named("agent")[0].number("node");
    assert_eq!(table.column("Agent_Id")[0], format!("Agent {node}"));

    let kernels = Csv::read(&run, "out/a_kernel_stats.csv");
    assert_eq!(kernels.header, V3_STATS);
    assert_eq!(kernels.numbers("TotalDurationNs"), [kernel_time(&trace)]);
    assert!(kernels.column("AverageNs")[0].contains('.'));
    assert_call_statistics(&Csv::read(&run, "out/a_hip_api_stats.csv"), &trace);
    assert_eq!(Csv::read(&run, "out/a_hsa_api_trace.csv").rows.len(), trace.calls_of("hsa_").len());
    assert_eq!(Csv::read(&run, "out/a_marker_api_trace.csv").column("Function"), ["hot"]);
    assert_eq!(Csv::read(&run, "out/a_memory_copy_trace.csv").rows.len(), trace.copies().len());
    let calls = Csv::read(&run, "out/a_hip_api_trace.csv");
    assert!(calls.column("Domain").contains(&"HIP_RUNTIME_API"));
    assert_eq!(
        Csv::read(&run, "out/a_domain_stats.csv").calls_of("HIP_API"),
        calls.rows.len() as u64
    );
    assert!(run.stderr.contains("HIP calls\n") && run.stdout.is_empty());
    for file in ["results.json", "results.pftrace"] {
        run.then().args(["export", "out", "--no-stream-tracks", "-o", file]).run();
        let read = |name: &str| fs::read(run.path(name)).unwrap();
        assert!(read(file) == read(&format!("out/a_{file}")), "{file}");
    }
}

#[test]
fn kernels_are_named_as_asked() {
    let rows = [
        ("--basenames on", ["step"; 3]),
        ("--truncate-kernels", ["step"; 3]),
        ("--basenames off", [KERNEL; 3]),
        ("-M", ["_Z4stepIfEvPT_"; 3]),
        ("--roctx-rename", [KERNEL, "hot", KERNEL]),
        ("--kernel-trace --kernel-rename", [KERNEL, "hot", KERNEL]),
    ];
    for (flags, names) in rows {
        let run = old(&format!("--stats {flags}")).run();
        assert_eq!(Csv::read(&run, "results.csv").column("KernelName"), names, "{flags}");
        assert!(Csv::read(&run, "results.stats.csv").column("Name").contains(&names[1]), "{flags}");
    }
}

#[test]
fn a_script_can_run_again_and_no_trace_is_lost() {
    let first = old("--stats").run();
    let pid = |run| Csv::read(run, "results.csv").numbers("pid");
    let first_pids = pid(&first);
    let second = old_in(first.then(), "--stats").run();
    assert!(pid(&second).len() == 3 && pid(&second) != first_pids);
    for folder in ["rocprof-out/CTF_trace", "rocprof-out/run_2/CTF_trace"] {
        assert_eq!(Trace::read(&second.path(folder)).kernels().len(), 3);
    }
}

#[test]
fn the_program_s_failure_outranks_a_file_that_cannot_be_written() {
    for (script, code) in [("mkdir results.csv", 2), ("mkdir results.csv; exit 7", 7)] {
        let run = Rocprof::bare().args(["--stats", "sh", "-c", script]).finish();
        assert_eq!(run.status.code(), Some(code));
        assert!(run.stderr.contains("cannot write results.csv"));
    }
}
