//! What the files hold under the names `rocprof` and `rocprofv2`.

use std::fs;

use regex_lite::Regex;
use serde_json::{Value, json};

use super::files::{KERNEL, V1_KERNELS};
use super::{Csv, called, old_in, read_json, results};
use crate::support::{Trace, only, program};

#[test]
fn kernels_have_the_names_of_their_descriptors() {
    let cloned = format!("{KERNEL} [clone .kd]");
    let rows = [
        ("--stats", [&*cloned, "tick.kd"]),
        ("--stats --hip-trace", [&cloned, "tick.kd"]),
        ("--stats --basenames on", ["step", "tick.kd"]),
        ("--hip-trace", [KERNEL, "tick"]),
    ];
    for (line, names) in rows {
        let rocprof = called("rocprof").arg("--virtual-gpu").words(line);
        let rocprof = rocprof.args(["sh", "-c", r#""$0" 1 2; "$1" launch tick sync"#]);
        let run = rocprof.args([program("steps.hip"), program("scripted.hip")]).run();
        assert_eq!(Csv::read(&run, "results.stats.csv").column("Name"), names, "{line}");
        if line.contains("--stats") {
            assert_eq!(Csv::read(&run, "results.csv").column("KernelName")[1..], names, "{line}");
        }
    }
}

#[test]
fn the_timeline_has_rocprof_s_sections_and_fields() {
    let run = old_in(called("rocprof"), "--hip-trace --hsa-trace --roctx-trace -d out").run();
    let (trace, file) = (run.trace(), read_json(&run, "results.json"));
    let events = file["traceEvents"].as_array().unwrap();
    assert!(events[0] == json!({}) && file["otherData"].is_object());
    let of = |phase: &str, pid: u32| {
        Vec::from_iter(events.iter().filter(|it| it["ph"] == phase && it["pid"] == pid))
    };
    let title = |pid| only(of("M", pid))["args"]["name"].clone();
    assert_eq!(
        [0, 2, 3, 6].map(title),
        ["Markers and Ranges", "CPU HIP API", "CPU HSA API", "GPU0"]
    );
    assert_eq!(only(of("X", 0))["name"], "hot");
    assert_eq!(of("X", 3).len(), trace.calls_of("hsa_").len());
    assert_eq!((of("X", 6).len(), of("t", 6).len()), (3, 3));
    for (slice, kernel) in of("X", 6).into_iter().zip(trace.kernels()) {
        let (start, end, args) = (kernel.begin.time, kernel.end.time, &slice["args"]);
        let found =
            [&slice["ts"], &slice["dur"], &args["BeginNs"], &args["EndNs"], &args["DurationNs"]];
        let expected = [start / 1000, (end - start) / 1000, start, end, end - start];
        assert_eq!(found.map(Value::clone), expected.map(|number| number.to_string()));
        assert_eq!([&args["dev-id"], &args["stream-id"], &args["Data"]], ["0", "0", ""]);
    }
    let first_malloc = of("X", 2).into_iter().find(|it| it["name"] == "hipMalloc").unwrap();
    assert!(first_malloc["args"]["args"].as_str().unwrap().ends_with(" size(4096))"));
}

#[test]
fn the_text_traces_have_the_lines_that_converters_read() {
    let rocprof = called("rocprof").words("--virtual-gpu --hip-trace --roctx-trace -d out");
    let run = rocprof.arg(program("steps.hip")).args(["1", "push:a\nb", "2", "pop"]).run();
    let (trace, files) = (run.trace(), results(&run));
    let pid = trace.named("process_start")[0].number("os_pid");
    let lines = |name: &str, form: &str| {
        let place = Regex::new(&format!(r"^out/rpl_data_\d+_\d+_\d+/input_results_[\d_]+/{name}$"))
            .unwrap();
        let joined = run.path(only(files.iter().filter(|file| place.is_match(file))));
        let text = fs::read_to_string(&joined).unwrap();
        assert_eq!(
            fs::read_to_string(joined.with_file_name(format!("{pid}_{name}"))).unwrap(),
            text
        );
        let form = Regex::new(&format!("^{}$", form.replace("PID", &pid.to_string()))).unwrap();
        let fields = |line| {
            let all = form.captures(line).unwrap_or_else(|| panic!("{name}: {line}"));
            Vec::from_iter(all.iter().skip(1).map(|it| it.map_or("", |it| it.as_str()).to_owned()))
        };
        Vec::from_iter(text.lines().map(fields))
    };
    let operations = lines("hcc_ops_trace.txt", r"(\d+):(\d+) 0:\d+ step:(\d+):PID");
    let calls = lines("hip_api_trace.txt", r"\d+:\d+ PID:\d+ (\w+)\(.*?\)(?: kernel=(.*))? :(\d+)");
    assert_eq!(operations.len(), 2);
    for (operation, kernel) in operations.iter().zip(trace.kernels()) {
        assert_eq!(operation[..2], [kernel.begin.time, kernel.end.time].map(|it| it.to_string()));
        let launch = only(calls.iter().filter(|call| call[2] == operation[2]));
        assert_eq!(launch[..2], ["hipLaunchKernel", KERNEL]);
    }
    let markers = lines("roctx_trace.txt", r#"\d+ PID:\d+ (\d):0:"(.*)""#);
    assert_eq!(markers, [["1", r"a\nb"], ["2", ""]]);
    let kernels = lines("results.txt", r"dispatch\[(\d)\], gpu-id\(0\), .* grd\((\d+)\), .*");
    assert_eq!(kernels, [["0", "64"], ["1", "128"]]);
}

#[test]
fn rocprofv2_prints_its_records_if_it_is_given_no_place() {
    let printed = old_in(called("rocprofv2"), "").run().stdout;
    let lines = Vec::from_iter(printed.lines());
    assert_eq!(lines.len(), 3);
    assert!(lines[1].starts_with("Dispatch_ID(1), GPU_ID(0), "), "{printed}");
    assert!(
        lines[1].contains(&format!(r#"Wave_Size(64), Kernel_Name("{KERNEL}"), Begin_Timestamp("#))
    );
    let printed = old_in(called("rocprofv2"), "--plugin file --roctx-trace").run().stdout;
    assert!(printed.starts_with("Domain,ROCTX_ID,Message,Timestamp\n\nROCTX_DOMAIN,"), "{printed}");
}

#[test]
fn the_first_version_of_the_file_plugin_has_rocprof_s_columns() {
    let run =
        old_in(called("rocprofv2"), "--plugin file --plugin-version 1 --kernel-trace -o 0").run();
    let table = Csv::read(&run, "results_0.csv");
    let header =
        V1_KERNELS.replace('"', "").replace("sig,obj", "DispatchNs,BeginNs,EndNs,CompleteNs");
    assert_eq!((table.numbers("grd"), table.header), (vec![64, 128, 192], header));
}

#[test]
fn the_ctf_plugin_has_a_folder_for_each_run() {
    let running = old_in(called("rocprofv2"), "--plugin ctf --kernel-trace -d out").spawn();
    let folder = format!("out/trace-{}/CTF_trace", running.pid());
    assert_eq!(Trace::read(&running.finish().path(&folder)).kernels().len(), 3);
}

#[test]
fn rocprofv2_s_markers_are_in_the_order_of_time_and_each_call_has_an_id() {
    let rocprof = called("rocprofv2").words("--virtual-gpu --roctx-trace --hip-api -o a");
    let run = rocprof.arg(program("steps.hip")).words("push:a 1 push:b pop pop").run();
    let markers = Csv::read(&run, "roctx_trace_a.csv");
    assert_eq!(markers.column("Message"), ["a", "b", "", ""]);
    assert_eq!(markers.numbers("ROCTX_ID")[0], markers.numbers("ROCTX_ID")[3]);
    assert!(!Csv::read(&run, "hip_api_trace_a.csv").numbers("Correlation_ID").contains(&0));
}
