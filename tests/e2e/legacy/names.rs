//! The name by which we are started decides what the flags mean, and which files are written.

use std::fs;
use std::os::unix::fs::symlink;

use super::flags::{HIP, HSA, launch_with, setting};
use super::{Csv, called, host, old_in, results, with_pids};
use crate::support::{BINARY, Rocprof, Trace, program};

#[test]
fn links_are_made_once_and_replace_nothing_else() {
    let made = Rocprof::bare().words("links new/bin").run();
    assert_eq!(made.stdout, "new/bin/rocprof\nnew/bin/rocprofv2\nnew/bin/rocprofv3\n");
    let link = made.path("new/bin/rocprofv3");
    fs::remove_file(&link).unwrap();
    symlink("/an/earlier/rocprof-rs", &link).unwrap();
    made.then().words("links new/bin").run();
    assert_eq!(link.canonicalize().unwrap(), fs::canonicalize(BINARY).unwrap());

    let line = "--virtual-gpu --kernel-trace -o a --";
    let run = Rocprof::other(&link).words(line).arg(program("steps.hip")).arg("1").run();
    assert_eq!(results(&run), ["a_results.db"]);

    fs::write(made.path("rocprofv2"), "AMD's").unwrap();
    let refused = made.then().words("links .").finish();
    refused.assert_says("./rocprofv2 exists and is no link to rocprof-rs");
    assert_eq!(refused.status.code(), Some(2));
    assert_eq!(fs::read_to_string(made.path("rocprofv2")).unwrap(), "AMD's");
    assert!(!made.path("rocprof").exists());
}

#[test]
fn each_tool_s_flags_record_what_they_did() {
    let rows = [
        ("rocprof", "", "kernels"),
        ("rocprof", "--hip-trace", "HIP kernels copies"),
        ("rocprof", "--sys-trace", "HIP HSA roctx kernels copies"),
        ("rocprof", "--roctx-trace", "roctx kernels"),
        ("rocprof", "--tool-version 2 --hip-api", "HIP"),
        ("rocprofv2", "", "kernels"),
        ("rocprofv2", "--hsa-trace", "HSA kernels copies"),
        ("rocprofv2", "--roctx-trace", "roctx"),
        ("rocprofv3", "--hip-trace --", "HIP"),
        ("rocprofv3", "--hsa-trace --rccl-trace --stats --", "HSA rccl"),
        ("rocprofv3", "--kokkos-trace --", "roctx kokkos"),
        ("rocprofv3", "-s --hsa-trace False --", "HIP rccl roctx kernels copies memory"),
        (
            "rocprofv3",
            "--kernel-trace --kernel-exclude-regex= --pmc --preload -f CSV, JSON --",
            "kernels",
        ),
    ];
    for (tool, line, sources) in rows {
        let (run, _) = launch_with(called(tool), line);
        assert_eq!((run.status.code(), &*run.stderr), (Some(0), ""), "{tool} {line}");
        let sources = sources.replace("HIP", HIP).replace("HSA", HSA);
        assert_eq!(setting(&run, "DOMAINS"), sources, "{tool} {line}");
    }
    launch_with(called("rocprofv3"), "--stats --").0.assert_says("no source is named");
}

#[test]
fn each_tool_s_lines_get_its_files() {
    let rows = [
        ("rocprof", "", "results.csv"),
        ("rocprof", "--stats -o a.csv", "a.csv a.json a.stats.csv"),
        ("rocprof", "--ctf-format --hip-trace -d out", ""),
        ("rocprof", "--tool-version 2 --kernel-trace -o a", "results_a.csv"),
        ("rocprofv2", "--kernel-trace", ""),
        ("rocprofv2", "-d out", "out/results_PID.csv"),
        (
            "rocprofv2",
            "--hip-trace -d logs -o job",
            "logs/hcc_ops_trace_job.csv logs/hip_api_trace_job.csv",
        ),
        ("rocprofv2", "--hip-api --kernel-trace -o a", "hip_api_trace_a.csv results_a.csv"),
        (
            "rocprofv2",
            "--sys-trace -o a",
            "hcc_ops_trace_a.csv hip_api_trace_a.csv hsa_api_trace_a.csv roctx_trace_a.csv",
        ),
        ("rocprofv2", "--plugin perfetto --hip-trace -d out", "out/PID_output.pftrace"),
        ("rocprofv3", "--kernel-trace --", "HOST/PID_results.db"),
        (
            "rocprofv3",
            "--hip-trace --rccl-trace -f csv -o a --",
            "a_agent_info.csv a_hip_api_trace.csv",
        ),
        (
            "rocprofv3",
            "--kernel-trace --stats -f json pftrace -d out -o a --",
            "out/a_results.json out/a_results.pftrace",
        ),
        (
            "rocprofv3",
            "--kernel-trace --stats -o a --",
            "a_agent_info.csv a_domain_stats.csv a_kernel_stats.csv a_kernel_trace.csv a_results.db",
        ),
        ("rocprof-rs", "--kernel-trace --", "rocprof-out/HOST/PID_results.db"),
        (
            "rocprof-rs",
            "--kernel-trace --stats -d before -o k --",
            "before/k_agent_info.csv before/k_domain_stats.csv before/k_kernel_stats.csv before/k_kernel_trace.csv before/k_results.db k.csv k.stats.csv",
        ),
        ("rocprof-rs", "--kernel-trace -d out -o out/../k --", "k.csv out/k_results.db"),
        ("rocprof-rs", "--kernel-trace --ctf --", ""),
        ("rocprof-rs", "--kernel-trace --no-lane-labels --", ""),
        ("rocprof-rs", "-d out --", ""),
    ];
    for (tool, line, files) in rows {
        let run = old_in(called(tool), line).run();
        let found = with_pids(&results(&run).join(" "));
        assert_eq!(found, files.replace("HOST", &with_pids(&host())), "{tool} {line}");
    }
}

#[test]
fn a_line_runs_twice_and_keeps_both_traces() {
    for (tool, line, folder) in [
        ("rocprof", "--hsa-trace -d a", "a"),
        ("rocprof", "--ctf-format -d a", "a"),
        ("rocprofv2", "--kernel-trace -d a -o b", "a"),
        ("rocprofv3", "--kernel-trace -o b --", "rocprof-out"),
    ] {
        let first = old_in(called(tool), line).run();
        let second = old_in(first.then().called(tool), line).run();
        for trace in ["CTF_trace", "run_2/CTF_trace"] {
            assert_eq!(Trace::read(&second.path(folder).join(trace)).kernels().len(), 3, "{line}");
        }
    }
}

#[test]
fn under_an_old_name_every_word_is_a_program_and_rocprof_finds_it_in_the_working_folder() {
    let rocprof = called("rocprof");
    symlink("/bin/echo", rocprof.path("stats")).unwrap();
    assert_eq!(rocprof.words("stats out").run().stdout, "out\n");
}

#[test]
fn each_process_of_rocprofv3_gets_its_own_files() {
    let line = r#""$0" 1 & "$0" 2 3 && wait $! && echo first pid=$!"#;
    let rocprof =
        called("rocprofv3").words("--virtual-gpu --hip-trace --kernel-trace --stats -f csv");
    let rocprof = rocprof.env("ROCPROF_OUTPUT_PATH", "d%pid%").env("ROCPROF_STATS", "1");
    let run = rocprof.words("-o a -- sh -c").arg(line).arg(program("steps.hip")).run();
    run.assert_says("variables that are not read: ROCPROF_STATS;");
    let files = results(&run);
    let folders =
        Vec::from_iter(files.iter().filter_map(|it| it.strip_suffix("/a_kernel_trace.csv")));
    assert_eq!(folders.len(), 2, "{files:?}");
    for folder in folders {
        let read = |name| Csv::read(&run, &format!("{folder}/a_{name}.csv"));
        let pid: u64 = folder[1..].parse().unwrap();
        let grids = if pid == run.pid_of("first") { &[64][..] } else { &[128, 192] };
        assert_eq!(read("kernel_trace").numbers("Grid_Size_X"), grids);
        assert_eq!(read("kernel_trace").numbers("Dispatch_Id")[0], 1);
        assert!(read("hip_api_trace").numbers("Process_Id").iter().all(|&it| it == pid));
        assert_eq!(read("hip_api_stats").calls_of("hipLaunchKernel"), grids.len() as u64);
    }
}
