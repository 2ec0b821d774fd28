use serde_json::{Value, json};

use crate::builder::Builder;
use crate::support::{AWKWARD, Folder, columns, here};

fn program(trace: &mut Builder) {
    trace.counter_names("dispatch", &["SQ_WAVES"]);
    trace.counter_names("sample", &["GPU_UTIL"]);
    let outer = trace.begin_range("outer", 5, true);
    trace.range("inner", 5, 25);
    trace.end_range(outer, 900);
    trace.counted_kernel("a", [10, 100, 300], 256, &[7.0]);
    trace.kernel(AWKWARD, 30, 200, 400);
    trace.sample(50, &[0.5]);
    trace.call("hipDeviceSynchronize", 500, None);
}

#[test]
fn perfetto_reads_slices_arrows_and_counters() {
    let folder = Folder::with(program);
    folder.run("export out --format perfetto -o out.pftrace").exits(0);
    let trace = folder.parsed("perfetto", "out.pftrace");
    let expected = json!([
        ["ROCTx, thread 100", "outer", 5, 900, []],
        ["ROCTx, thread 100", "inner", 5, 25, []],
        ["Thread 100", "hipLaunchKernel", 10, 20, [3]],
        ["Thread 100", "hipLaunchKernel", 30, 40, [4]],
        ["GPU 0 queue 1", "a", 100, 300, [3]],
        ["GPU 0 queue 1, row 2", AWKWARD, 200, 400, [4]],
        ["Thread 100", "hipDeviceSynchronize", 500, null, []],
    ]);
    assert_eq!(columns(&trace["slices"], &["track", "name", "start", "end", "flows"]), expected);
    assert_eq!(trace["slices"][2]["stream"], 0xbeef);
    assert_eq!(trace["slices"][2]["result.retval"], "hipSuccess");
    assert_eq!(
        trace["counters"],
        json!([["GPU 0 GPU_UTIL", 50, 0.5], ["GPU 0 SQ_WAVES per kernel", 100, 7.0]])
    );
}

#[test]
fn hosts_with_the_same_pid_stay_apart() {
    let folder = Folder::new();
    folder.capture("out/a", program);
    folder.capture("out/b", program);
    folder.run("export out -o out.pftrace").exits(0);
    let trace = folder.parsed("perfetto", "out.pftrace");
    assert_ne!(trace["pids"][0], trace["pids"][1]);
    let launches = trace["slices"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|slice| slice["name"] == "hipLaunchKernel");
    assert_eq!(
        launches
            .map(|slice| slice["flows"].to_string())
            .collect::<std::collections::HashSet<_>>()
            .len(),
        4
    );
}

/// Perfetto's ruler counts from the earliest slice, which must therefore be at the trace's start.
#[test]
fn perfetto_has_the_times_of_print_and_the_real_clocks() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(here("data/layout-3"), folder.path("out")).unwrap();
    let all = folder.run("print out --domain kernel --format json").json_lines();
    let middle = all[20]["time_ns"].as_u64().unwrap();
    for from in [0, middle] {
        folder.run(&format!("export out -o out.pftrace --from {from}ns")).exits(0);
        let trace = folder.parsed("perfetto", "out.pftrace");
        let kernels = all.as_array().unwrap().iter();
        let printed = kernels.filter(|row| row["time_ns"].as_u64() >= Some(from));
        let slices = trace["slices"].as_array().unwrap().iter();
        let drawn = slices.filter(|slice| slice["category"] == "kernel");
        assert_eq!(
            Vec::from_iter(drawn.map(|slice| &slice["start"])),
            Vec::from_iter(printed.map(|row| &row["time_ns"]))
        );
        let boot_clock = all[20]["start_ns"].as_u64().unwrap() - middle;
        assert_eq!(
            columns(&trace["starts"], &["start", "boot_clock_ns"]),
            json!([[0, boot_clock]])
        );
        assert_eq!(trace["clocks"]["tracing_started"], from);
    }
}

#[test]
fn perfetto_counts_from_the_earliest_host_and_marks_the_start_of_each() {
    let folder = Folder::new();
    for (host, epoch) in [("a", "offset = 1250;"), ("b", "offset = 250;")] {
        folder.capture(&format!("out/{host}"), |trace| {
            trace.call("hipMalloc", 10, Some(20));
            trace.call("hipMalloc", 40, Some(50));
        });
        let name = format!("out/{host}/CTF_trace/metadata");
        let metadata = std::fs::read_to_string(folder.path(&name)).unwrap();
        folder.write(&name, metadata.replace("offset = 250;", epoch).replace("node1", host));
    }
    folder.run("export out -o out.pftrace --from 30ns").exits(0);
    let trace = folder.parsed("perfetto", "out.pftrace");
    let zero = 1_700_000_000_000_000_250_u64;
    assert_eq!(
        columns(&trace["starts"], &["start", "time_of_day_ns"]),
        json!([[0, zero], [1000, zero + 1000]])
    );
    assert_eq!(columns(&trace["slices"], &["start"]), json!([[40], [1040]]));
    assert_eq!(trace["clocks"], json!({ "BOOTTIME": 0, "REALTIME": zero, "tracing_started": 30 }));
}

/// There are more rows than are sorted at once, and the first few outlast them all.
#[test]
fn long_and_short_things_that_start_together_come_in_order_and_nest() {
    let (steps, end) = (3000, 400_000);
    let folder = Folder::with(|trace| {
        let whole = trace.begin_range("whole", 100, true);
        trace.kernel("long", 50, 100, end);
        for time in (1..=steps).map(|step| 100 * step) {
            let outer = trace.begin_range("outer", time, true);
            trace.range("inner", time, time + 40);
            trace.end_range(outer, time + 40);
            trace.kernel("short", time + 1, time + 50, time + 140);
        }
        trace.end_range(whole, end);
    });
    let rows = folder.run("print out --format json").json_lines();
    let times = Vec::from_iter(rows.as_array().unwrap().iter().map(|row| row["time_ns"].as_u64()));
    assert!(times.is_sorted() && times.len() as u64 == 4 * steps + 3);

    folder.run("export out -o out.pftrace").exits(0);
    let slices = folder.parsed("perfetto", "out.pftrace")["slices"].take();
    let of = |category: &str| {
        let chosen = slices.as_array().unwrap().iter().filter(|it| it["category"] == category);
        columns(&chosen.cloned().collect(), &["track", "name", "start", "end"])
    };
    let (thread, second_row) = ("ROCTx, thread 100", "GPU 0 queue 1, row 2");
    let mut ranges = vec![json!([thread, "whole", 100, end])];
    let mut kernels = vec![json!([second_row, "long", 100, end])];
    for time in (1..=steps).map(|step| 100 * step) {
        ranges.extend(["outer", "inner"].map(|name| json!([thread, name, time, time + 40])));
        kernels.push(json!(["GPU 0 queue 1", "short", time + 50, time + 140]));
    }
    assert!(of("roctx") == json!(ranges) && of("kernel") == json!(kernels));
}

#[test]
fn chrome_json_has_slices_and_arrows() {
    let trace = Folder::with(program).run("export out --format json -o -").json();
    let of = |phases: &str| -> Value {
        let events = trace["traceEvents"].as_array().unwrap().iter();
        events.filter(|event| phases.contains(event["ph"].as_str().unwrap())).cloned().collect()
    };
    let slices = of("X");
    assert_eq!(columns(&slices, &["name", "ts", "dur"])[5], json!([AWKWARD, 0.2, 0.2]));
    let (first_row, second_row) = (&slices[4]["tid"], &slices[5]["tid"]);
    assert_ne!(first_row, second_row);
    let arrows = json!([
        ["s", 1, 100, 0.01],
        ["f", 1, first_row, 0.1],
        ["s", 2, 100, 0.03],
        ["f", 2, second_row, 0.2]
    ]);
    assert_eq!(columns(&of("sf"), &["ph", "id", "tid", "ts"]), arrows);
    assert_eq!(columns(&of("C"), &["args"]), json!([[{ "value": 0.5 }], [{ "value": 7.0 }]]));
}

#[test]
fn csv_has_a_row_for_each_kernel() {
    let folder = Folder::with(program);
    folder.run("export out -o kernels.csv").exits(0);
    let rows = folder.parsed("csv", "kernels.csv");
    let keys =
        ["Start_Timestamp", "Duration_Ns", "Launch_Timestamp", "Grid_Size_X", "Range", "SQ_WAVES"];
    assert_eq!(
        columns(&rows, &keys),
        json!([
            ["100", "200", "10", "256", "inner", "7"],
            ["200", "200", "30", "256", "outer", ""]
        ])
    );
    assert!(rows[1]["Kernel_Name"].as_str().unwrap().starts_with("'=1+1,\"q\""));
}

/// The slices of both timelines, as `[track, name, start, end]`.
fn timelines(folder: &Folder, options: &str) -> [Value; 2] {
    folder.run(format!("export out -o out.pftrace {options}").trim()).exits(0);
    let slices = folder.parsed("perfetto", "out.pftrace")["slices"].take();
    let drawn =
        slices.as_array().unwrap().iter().filter(|it| it["track"] != "rocprof-rs: partial trace");
    let perfetto = columns(&drawn.cloned().collect(), &["track", "name", "start", "end"]);

    let chrome = folder.run(format!("export out --format json -o - {options}").trim()).json();
    let events = chrome["traceEvents"].as_array().unwrap();
    let nanoseconds = |time: &Value| time.as_f64().map(|time| (time * 1e3).round() as u64);
    let slice = |event: &Value| {
        let track = events.iter().find(|it| it["ph"] == "M" && it["tid"] == event["tid"]).unwrap();
        let start = nanoseconds(&event["ts"]).unwrap();
        let end = nanoseconds(&event["dur"]).map(|duration| start + duration);
        json!([track["args"]["name"], event["name"], start, end])
    };
    let slices = events.iter().filter(|event| event["ph"] == "X" || event["ph"] == "B");
    let mut chrome = Vec::from_iter(slices.map(slice));
    chrome.sort_by_key(|slice| slice[2].as_u64());
    [perfetto, chrome.into()]
}

#[test]
fn a_thread_has_its_last_name_on_its_tracks() {
    let folder = Folder::with(|trace| {
        trace.call("hipMalloc", 1, Some(2));
        trace.tid = 101;
        ["first", "load\u{1b}<er>"].into_iter().for_each(|name| trace.name_thread(name));
        trace.call("hipMalloc", 3, Some(4));
        trace.range("step", 5, 6);
    });
    let expected = json!([
        ["Thread 100", "hipMalloc", 1, 2],
        ["load\\u{1b}<er> (thread 101)", "hipMalloc", 3, 4],
        ["ROCTx, load\\u{1b}<er> (thread 101)", "step", 5, 6],
    ]);
    assert_eq!(timelines(&folder, ""), [expected.clone(), expected]);
    folder.run("report out").exits(0);
    let page = std::fs::read_to_string(folder.path("report.html")).unwrap();
    assert!(page.contains(r"process 100, load\\u{1b}\u003cer> (thread 101)"));
}

#[test]
fn work_that_never_finished_starts_when_it_could_have_and_has_no_end() {
    let folder = Folder::with(|trace| {
        trace.kernel("ahead", 10, 100, 300);
        for (name, launched) in [("hung", 30), ("next", 400)] {
            let id = trace.call("hipLaunchKernel", launched, Some(launched + 5));
            trace.unfinished(id, name, 500);
        }
    });
    let hung = |start| json!(["GPU 0 queue 1, never finished", "hung", start, null]);
    let next = json!(["GPU 0 queue 1, never finished, row 2", "next", 400, null]);
    for slices in timelines(&folder, "") {
        assert!(
            [&hung(300), &next].iter().all(|it| slices.as_array().unwrap().contains(it)),
            "{slices}"
        );
    }
    let slices = folder.parsed("perfetto", "out.pftrace")["slices"].take();
    let flows = |start| {
        slices.as_array().unwrap().iter().find(|it| it["start"] == start).unwrap()["flows"].clone()
    };
    assert!(flows(300) == flows(30) && flows(30) != json!([]));
    let late = json!([hung(350)]);
    assert_eq!(timelines(&folder, "--from 350ns --to 360ns"), [late.clone(), late]);
}

#[test]
fn work_that_never_finished_is_drawn_without_any_other_event() {
    let folder = Folder::with(|trace| trace.unfinished(0, "hung", 50));
    let expected = json!([["GPU 0 queue 1, never finished", "hung", 50, null]]);
    assert_eq!(timelines(&folder, ""), [expected.clone(), expected]);
}

#[test]
fn a_sampled_total_is_drawn_as_a_rate_too() {
    let folder = Folder::with(|trace| {
        trace.counter_names("sample", &["SQ_WAVES"]);
        trace.sample(1_000_000_000, &[10.0]);
        trace.sample(1_500_000_000, &[40.0]);
    });
    folder.run("export out -o out.pftrace").exits(0);
    let counters = folder.parsed("perfetto", "out.pftrace")["counters"].take();
    assert_eq!(counters[2], json!(["GPU 0 SQ_WAVES per second", 1_500_000_000, 60.0]));
    folder.run("report out").exits(0);
    let page = std::fs::read_to_string(folder.path("report.html")).unwrap();
    assert!(page.contains("SQ_WAVES per second, GPU 0") && !page.contains("SQ_WAVES, GPU 0"));
}
