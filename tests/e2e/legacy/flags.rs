//! Every option of the three tools: kept, mapped with at most one notice, or refused.

use std::fs;

use serde_json::Value;

use super::{called, host, results};
use crate::support::{Rocprof, Run};

pub const HIP: &str = "hip hip-compiler";
pub const HSA: &str = "hsa-core hsa-amd hsa-image hsa-finalizer";
const DEFAULT: &str = "hip rccl roctx kernels copies memory";

fn launch(line: &str) -> (Run, i32) {
    launch_with(Rocprof::bare(), line)
}

/// The program is no GPU program: it prints what the launcher asks of the tracer.
pub fn launch_with(rocprof: Rocprof, line: &str) -> (Run, i32) {
    let show = ["sh", "-c", "env | grep -e ^ROCPROF_RS_ -e ^LD_PRELOAD"];
    let running = rocprof.arg("-q").args(line.split_whitespace()).args(show).spawn();
    let pid = running.pid();
    (running.finish(), pid)
}

pub fn setting(run: &Run, name: &str) -> String {
    let prefix = format!("ROCPROF_RS_{name}=");
    run.stdout.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap().replace(',', " ")
}

#[test]
fn each_flag_records_its_sources() {
    let rows = [
        ("--ctf-format -d out", DEFAULT),
        ("--hip-trace", "HIP kernels copies memory"),
        ("--hsa-trace", "HSA kernels copies memory"),
        ("--sys-trace", "HIP HSA rccl roctx kernels copies memory"),
        ("--roctx-trace", "roctx kernels"),
        ("--hsa-trace --roctx-rename", "HSA roctx kernels copies memory"),
        ("--kfd-trace", "kfd"),
        ("--kfd-trace --stats", "kfd kernels"),
        ("--rccl-trace --", "rccl kernels copies memory"),
        ("--mpi-trace --", "mpi"),
        ("-r --mpi-trace --rccl-trace=no --", "hip mpi roctx kernels copies memory"),
        ("--hip-api", "HIP"),
        ("--hsa-api", "HSA"),
        ("--hip-activity", "HIP kernels copies memory"),
        ("--hsa-activity", "HSA kernels copies memory"),
        ("--kernel-trace", "kernels"),
        ("--memory-copy-trace --", "copies"),
        ("--memory-allocation-trace --", "memory"),
        ("--memory-allocation-trace=no --", "hip rccl roctx kernels copies"),
        ("--kernel-trace --stacks=all --", "kernels memory"),
        ("--marker-trace --", "roctx"),
        ("--hip-runtime-trace --hsa-core-trace --hsa-image-trace --", "hip hsa-core hsa-image"),
        (
            "--hip-compiler-trace --hsa-amd-trace --hsa-finalizer-trace --",
            "hip-compiler hsa-amd hsa-finalizer",
        ),
        ("-s --", "HIP HSA rccl roctx kernels copies memory"),
        ("-r --", DEFAULT),
        ("--runtime-trace --kernel-trace=off --", "hip rccl roctx copies memory"),
        ("--hsa-trace=no -s --", "HIP rccl roctx kernels copies memory"),
        ("--sys-trace --hsa-trace False --marker-trace 0 --", "HIP rccl kernels copies memory"),
        ("--kernel-trace yes --stats=no --rccl-trace=no --", "kernels"),
        ("--hip-trace=no --", "rccl roctx kernels copies memory"),
        ("--kernel-trace --kernel-trace", "kernels"),
    ];
    for (line, sources) in rows {
        let (run, _) = launch(line);
        assert_eq!((run.status.code(), &*run.stderr), (Some(0), ""), "{line}");
        assert_eq!(
            setting(&run, "DOMAINS"),
            sources.replace("HIP", HIP).replace("HSA", HSA),
            "{line}"
        );
    }
}

#[test]
fn each_line_writes_its_files() {
    let v1 =
        "results.copy_stats.csv results.csv results.hsa_stats.csv results.json results.stats.csv";
    let rows = [
        ("-d out", ""),
        ("--ctf -d out --hip-trace", ""),
        ("--ctf-format -d out --sys-trace", ""),
        (
            "--hip-trace",
            "results.copy_stats.csv results.hip_stats.csv results.json results.stats.csv",
        ),
        ("--hip-trace -d out", "results.copy_stats.csv results.hip_stats.csv results.stats.csv"),
        ("--hsa-trace", v1),
        ("--roctx-trace", "results.csv results.json results.stats.csv"),
        ("--stats", "results.csv results.stats.csv"),
        ("--ctf --stats -d out", "results.csv results.stats.csv"),
        ("--timestamp off --stats -o a.csv -d out", "a.csv a.stats.csv"),
        ("--stats -o new/a.b", "new/a.b.csv new/a.b.stats.csv"),
        ("--timestamp on", "results.csv"),
        ("--kernel-trace -d out", "out/results_PID.csv"),
        ("--kernel-trace -o a", "results_a.csv"),
        ("--kernel-trace -d out --", ""),
        ("--hip-api --output-directory out --output-file-name a", "out/hip_api_trace_a.csv"),
        (
            "--plugin file --hsa-trace -o a",
            "async_copy_trace_a.csv hsa_api_trace_a.csv results_a.csv",
        ),
        ("--plugin ctf --sys-trace -d out", ""),
        ("--summary-per-domain --summary-output-file stdout -D --summary --", ""),
        ("--plugin cli --hip-trace", ""),
        ("--plugin json -d out", "out/PID_output.json"),
        ("--plugin perfetto -d out -o a", "out/aPID_output.pftrace"),
        ("--kernel-trace --output-format csv --", "HOST/PID_kernel_trace.csv"),
        (
            "--kernel-trace -f csv pftrace -d out -o a --",
            "out/a_kernel_trace.csv out/a_results.pftrace",
        ),
        (
            "--marker-trace --stats -f csv --output-file a --",
            "a_marker_api_stats.csv a_marker_api_trace.csv",
        ),
        ("-r -S --summary-output-file sum -d out -f ctf -o a --", "out/a_sum.txt"),
    ];
    for (line, files) in rows {
        let (run, pid) = launch(line);
        assert_eq!((run.status.code(), &*run.stderr), (Some(0), ""), "{line}");
        let files = files.replace("PID", &pid.to_string()).replace("HOST", &host());
        assert_eq!(results(&run).join(" "), files, "{line}");
    }
}

#[test]
fn settings_reach_the_tracer() {
    let rows = [
        ("--flush-rate 2s", "FLUSH_MS", "2000"),
        ("--flush-rate 10us", "FLUSH_MS", "1"),
        ("-fi 30", "FLUSH_MS", "30"),
        ("--flush-interval 40", "FLUSH_MS", "40"),
        ("--profile-mpi-ranks 0-3,8 --", "RANKS", "0-3 8-8"),
        ("--cmd-qts on --trace-start on --basenames off", "FLUSH_MS", "0"),
        ("-qd out --range hot", "RANGE", "hot"),
    ];
    for (line, name, value) in rows {
        let (run, _) = launch(line);
        assert_eq!((&*setting(&run, name), &*run.stderr), (value, ""), "{line}");
    }
    let (run, _) = launch("--preload libm.so.6 libdl.so.2 --");
    assert!(run.stdout.contains(".so:libm.so.6:libdl.so.2\n"));
}

#[test]
fn what_changes_nothing_gets_one_notice() {
    let idle = "--timestamp off|--obj-tracking on|--ctx-wait on|--ctx-limit 8|--heartbeat 5|-t /tmp|\
        --verbose|--tool-version 1|--summary-units usec|--log-level info|--disable-signal-handlers|\
        --minimum-output-data 4";
    let all = idle.replace('|', " ");
    let idle = idle.split('|').map(|line| (line, line.split(' ').next().unwrap()));
    let others = [
        (&*all, "no effect here: --ctx-limit, --ctx-wait, "),
        ("-u sec --", "--summary-units"),
        ("--tool-version 2 -d out", "--tool-version"),
        ("--plugin ctf -o a", "-o"),
        ("--basenames", "--kernel-names"),
        ("--basenames on", "--kernel-names"),
        ("-T --", "--kernel-names"),
        ("-f json --", "Chrome"),
        ("--include hsa_init", "add --hip-trace, --hsa-trace"),
    ];
    for (line, words) in idle.chain(others) {
        let (run, _) = launch(line);
        assert!(run.status.success() && run.stdout.contains("ROCPROF_RS_TRACE"), "{line}");
        assert!(run.stderr.lines().count() == 1 && run.stderr.contains(words), "{line}");
    }
    let rocprof = Rocprof::bare();
    fs::write(rocprof.path("rpl_rc.xml"), "<defaults basenames=on></defaults>").unwrap();
    assert!(rocprof.args(["--stats", "true"]).run().stderr.contains("rpl_rc.xml is not read"));
}

#[test]
fn an_option_that_we_lack_gets_one_notice_and_the_rest_runs() {
    let lacking = "--scratch-memory-trace|--rocdecode-trace true|--ompt-trace thread task|\
        --group-by-queue|-f csv otf2|--process-sync true|--output-config|--sdk-version=1.0.0|\
        --perfetto-buffer-size 64 --perfetto-backend system|--disable-json-data-flows|\
        --att --att-serialize-all --att-target-cu 1|--spm SQ_WAVES SQ_CYCLES --spm-beta-enabled|\
        --pc-sampling-beta-enabled --pc-sampling-unit time|--replay-mode kernel";
    let supported = "--rccl-trace|--kokkos-trace|-A absolute|-f rocpd|--plugin-version 2|--att=no";
    for tool in ["rocprofv3", "rocprof-rs"] {
        for (options, notices) in [(lacking, 1), (supported, 0)] {
            for option in options.split('|') {
                let (run, _) = launch_with(called(tool), &format!("--kernel-trace {option} --"));
                assert!(
                    run.status.success() && setting(&run, "DOMAINS").contains("kernels"),
                    "{option}"
                );
                assert_eq!(
                    [run.stderr.lines().count(), run.stderr.matches("not supported").count()],
                    [notices; 2],
                    "{option}"
                );
            }
        }
    }
    let (run, _) = launch_with(called("rocprofv2"), "-ns --kernel-trace");
    assert!(run.status.success() && run.stderr.contains("-ns is not supported, and is left out"));
    let typo = called("rocprof").words("--parallel-kernels ./typo -- true").finish();
    assert_eq!(typo.status.code(), Some(127));
    let ranked = called("rocprofv3").env("MINE", "1");
    let (run, _) = launch_with(ranked, "--kernel-trace --mpi-world-rank-variable MINE --");
    assert!(run.status.code() == Some(2) && run.stderr.contains("has another rank"));
    let (run, _) = launch_with(called("rocprofv2"), "-ns --pmc SQ_WAVES");
    assert!(run.status.code() == Some(2) && run.stderr.contains("-ns is not supported: "));
    launch("--kernel-trace --summary-groups HIP KERNEL --").0.assert_says("--domain");
}

#[test]
fn refusals_come_before_the_program_and_name_the_alternative() {
    let rows = [
        ("--cmd-qts off", "sh -c"),
        ("-m metrics.xml|-E more.yaml --|--extra-counters=more.yaml --", "--pmc"),
        ("--parallel-kernels|-ns|--no-serialization|--spm-beta-enabled --", "--sample-pmc"),
        ("--merge-traces", "--append"),
        ("--output-plugin dir", "--ctf"),
        ("--plugin att", "perfetto"),
        ("--roc-sys name|-p 1|--attach 1|--pid=1", "ctl"),
        ("-mt", "--virtual-gpu"),
        ("-f xml --", "pftrace"),
        ("--hip-trace --kernl-trace", "--kernel-trace"),
        ("--kernel-trace --echo --", "--dry-run"),
        ("--selected-regions --selected-regions-ref-count --", "latest pause"),
        ("--att --|--att-target-cu 1 --|--pc-sampling-unit time --", "rocprofv3"),
        ("--scratch-memory-trace=yes --", "--hip-trace"),
        ("--stats --timestamp off|--hip-trace --timestamp off", "leave out --timestamp off"),
        ("--hsa-trace=maybe --", "yes or no"),
        ("--trace-period 1s:2s:1s", "longer than the period"),
        ("--flush-rate 0ms", "zero"),
        ("--no-trace --stats", "--no-trace"),
        ("-d %env{ROCPROF_RS_UNSET}%/out", "ROCPROF_RS_UNSET"),
        ("--stats -o /dev/null/a.csv", "/dev/null"),
    ];
    for (lines, alternative) in rows {
        for line in lines.split('|') {
            let (run, _) = launch(line);
            assert_eq!((run.status.code(), &*run.stdout), (Some(2), ""), "{line}");
            assert!(run.stderr.contains(alternative), "{line}");
            assert!(!run.path("rocprof-out").exists() && results(&run).is_empty(), "{line}");
        }
    }
}

#[test]
fn lists_end_where_the_program_begins() {
    let line = "--dry-run --pmc SQ_WAVES TCC_HIT[0] --pmc GRBM_COUNT --kernel-iteration-range 1 [3-4] \
        --kernel-include-regex a.* --kernel-exclude-regex b -f csv json echo SQ_X -- -m";
    let run = Rocprof::bare().args(line.split(' ')).run();
    let runs = &serde_json::from_str::<Value>(&run.stdout).unwrap()["runs"];
    assert_eq!(runs[0]["counters"], serde_json::json!(["SQ_WAVES", "TCC_HIT[0]"]));
    assert_eq!(runs[1]["counters"], serde_json::json!(["GRBM_COUNT"]));
    assert_eq!(runs[1]["filters"]["kernel_iterations"], serde_json::json!([[1, 1], [3, 4]]));
    let echo = Rocprof::bare().args("--basenames --stats echo on -m -fi --att".split(' ')).run();
    assert_eq!(echo.stdout, "on -m -fi --att\n");
}

#[test]
fn placeholders_are_filled_in() {
    let (me, host) = (std::process::id().to_string(), host());
    let rows = [
        ("%pid% %p {PID} %pgid%", "PID"),
        ("%ppid% {PPID}", &me),
        ("%hostname%", &host),
        ("%rank% %r %rank %nid%", "3"),
        ("%size% %s", "4"),
        ("%job% %j", "77"),
        ("%tag%", "echo"),
        ("%env{WHO}% %q{WHO} $ENV{WHO}", "me"),
        ("%argv%", "bin_echo_a_b"),
        ("%argt%", "echoa_b"),
        ("%args%", "a_b"),
        ("%psid% %psize% %launch_time%", ""),
    ];
    for (placeholders, value) in rows {
        for placeholder in placeholders.split(' ') {
            let job = [
                ("SLURM_PROCID", "3"),
                ("SLURM_NTASKS", "4"),
                ("SLURM_JOB_ID", "77"),
                ("WHO", "me"),
            ];
            let rocprof = job.iter().fold(Rocprof::bare(), |it, (name, value)| it.env(name, value));
            let (folder, name) = (format!("d-{placeholder}"), format!("o-{placeholder}.csv"));
            let running = rocprof.args(["-d", &folder, "-o", &name, "/bin/echo", "a", "b"]).spawn();
            let expected = value.replace("PID", &running.pid().to_string());
            let run = running.finish();
            let file = crate::support::only(results(&run));
            let found = file.strip_prefix("o-").unwrap().strip_suffix(".csv").unwrap();
            if value.is_empty() {
                assert!(found.starts_with(|c: char| c.is_ascii_digit()), "{placeholder}: {found}");
            } else {
                assert_eq!(found, expected, "{placeholder}");
                assert!(run.path(&format!("d-{found}/CTF_trace")).is_dir(), "{placeholder}");
            }
        }
    }
}

#[test]
fn the_short_help_fits_a_screen_and_has_no_old_spellings() {
    let help = Rocprof::bare().arg("-h").env("COLUMNS", "100").run().stdout;
    assert!(help.lines().count() <= 40 && help.contains("Examples:"), "{help}");
    let long = Rocprof::bare().arg("--help").run().stdout;
    for old in ["--ctf-format", "--plugin", "--hip-api", "--marker-trace", "--ctx-wait", "--att"] {
        assert!(!help.contains(old) && !long.contains(old), "{old}");
    }
    for flag in ["--version", "-v"] {
        assert!(Rocprof::bare().arg(flag).run().stdout.starts_with("rocprof-rs "));
    }
}
