//! Streams, stacks and lines in `print`, the exports and the report.

use std::fs;

use serde_json::{Value, json};

use crate::builder::Builder;
use crate::support::{AWKWARD, Folder, columns};

const LINEAR: &str = "/venv/lib/python3.12/site-packages/torch/linear.py";

/// Two lines of `train.py` take 600 and 300 ns on the GPU, and work without a stack 100 ns.
fn training(trace: &mut Builder) {
    let main = ("main", "/app/train.py", 20);
    let forward = trace.python_stack(&[("linear", LINEAR, 7), ("step", "/app/train.py", 3), main]);
    let load = trace.python_stack(&[("load", "/app/train.py", 9), main]);
    trace.create_stream(0x40, 1);
    (trace.stream, trace.stack) = (Some(0x40), forward);
    trace.kernel("gemm", 10, 100, 300);
    trace.kernel("gemm", 30, 300, 700);
    (trace.stream, trace.stack) = (Some(0), load);
    trace.copy(64, 700, 1000);
    trace.call("hipDeviceSynchronize", 800, Some(1010));
    (trace.stream, trace.stack) = (Some(u64::MAX), 0);
    trace.kernel("bare", 1020, 1100, 1200);
}

fn those(list: &Value, key: &str, values: &[&str]) -> Value {
    let fits = |item: &&Value| values.iter().any(|value| item[key] == *value);
    list.as_array().unwrap().iter().filter(fits).cloned().collect()
}

#[test]
fn print_gives_streams_lines_and_stacks() {
    let folder = Folder::with(training);
    let rows = folder.run("print out --format json --from 30ns").json_lines();
    let expected = json!([
        ["hipLaunchKernel", null, "/app/train.py:3"],
        ["gemm", "stream 1", "/app/train.py:3"],
        ["gemm", "stream 1", "/app/train.py:3"],
        ["CopyHostToDevice", "null stream", "/app/train.py:9"],
        ["hipDeviceSynchronize", null, "/app/train.py:9"],
        ["hipLaunchKernel", null, null],
        ["bare", null, null],
    ]);
    assert_eq!(columns(&rows, &["name", "stream", "line"]), expected);
    let innermost = json!({ "function": "linear", "file": LINEAR, "line": 7, "language": "python", "user": false });
    assert_eq!(rows[1]["stack"][0], innermost);
    assert_eq!(
        columns(&rows[1]["stack"], &["function", "user"]),
        json!([["linear", false], ["step", true], ["main", true]])
    );
    assert_eq!(rows[6].get("stack"), None);

    folder
        .run("print out")
        .says("scratch=0} in stream 1 at /app/train.py:3\n")
        .says("hipDeviceSynchronize() = hipSuccess at /app/train.py:9\n");
    folder.run("print out --user-code torch").says(&format!("in stream 1 at {LINEAR}:7\n"));
}

#[test]
fn csv_ends_in_the_origin() {
    let folder = Folder::with(training);
    folder.run("export out -o kernels.csv").exits(0);
    let text = fs::read_to_string(folder.path("kernels.csv")).unwrap();
    assert!(text.contains(r#""Simulated","Host_GPU","Stream","#), "{text}");
    let gemm = json!(["stream 1", "", "/app/train.py:3"]);
    assert_eq!(
        columns(&folder.parsed("csv", "kernels.csv"), &["Stream", "Graph", "Line"]),
        json!([gemm, gemm, ["", "", ""]])
    );
}

#[test]
fn folded_stacks_add_up_to_the_gpu_time() {
    let folder = Folder::new();
    for host in ["out/a", "out/b"] {
        folder.capture(host, |trace| {
            trace.simulated = true;
            training(trace);
        });
    }
    let output = folder.run("export out --format folded -o -").exits(0);
    let expected = [
        &format!("main (/app/train.py:20);step (/app/train.py:3);linear ({LINEAR}:7);gemm 1200"),
        "main (/app/train.py:20);load (/app/train.py:9);CopyHostToDevice 600",
        "[no stack];bare 200",
    ];
    assert_eq!(Vec::from_iter(output.stdout.lines()), expected);
    assert!(output.stderr.contains("simulated"));
    folder.run("export out/a -o late.folded --from 1us").exits(0);
    assert_eq!(fs::read_to_string(folder.path("late.folded")).unwrap(), "[no stack];bare 100\n");
}

#[test]
fn without_a_file_only_a_text_format_is_written() {
    let folder = Folder::with(training);
    for format in ["folded", "csv", "json"] {
        let written = folder.run(&format!("export out --format {format}")).exits(0).says("gemm");
        assert_eq!(
            written.stdout,
            folder.run(&format!("export out --format {format} -o -")).stdout
        );
    }
    folder.run("export out --format perfetto").exits(2).says("name a file with -o");
    folder.run("export out").exits(2).says("--output");
}

#[test]
fn a_stack_that_was_forgotten_comes_back_the_same() {
    let folder = Folder::with(|trace| {
        let stacks = (1..=8200).map(|line| trace.python_stack(&[("f", "/a.py", line)]));
        let stacks = Vec::from_iter(stacks);
        for (time, &stack) in (1..).zip(stacks.iter().chain(&stacks[..1])) {
            trace.stack = stack;
            trace.call("hipMalloc", 10 * time, Some(10 * time + 5));
        }
    });
    let chrome = folder.run("export out --format json").json();
    let calls = those(&chrome["traceEvents"], "name", &["hipMalloc"]);
    for (index, line) in [(0, 1), (8199, 8200), (8200, 1)] {
        let frame = &chrome["stackFrames"][calls[index]["sf"].as_str().unwrap()];
        assert_eq!(frame["name"], format!("f (/a.py:{line})"));
        assert_eq!(calls[index]["args"]["line"], format!("/a.py:{line}"));
    }
}

#[test]
fn no_name_changes_the_meaning_of_a_folded_line() {
    let folder = Folder::with(|trace| {
        trace.stack = trace.deep_python_stack(&[("# f;g", "a\nb.py", 1)], true);
        for (index, name) in (1..).zip(["step 12", "step 1.5", "conv2", "k_[k]", "k 1 ", ""]) {
            trace.kernel(name, 100 * index, 100 * index + 20, 100 * index + 27);
        }
    });
    let ends = [r#""step 12""#, r#""step 1.5""#, "conv2", r#""k_[k]""#, r#""k 1 ""#, r#""""#];
    let expected = ends.map(|end| format!("[truncated];\"# f\\x3bg (a\\nb.py:1)\";{end} 7\n"));
    assert_eq!(folder.run("export out --format folded -o -").stdout, expected.concat());
    assert_eq!(folder.run("print out --format json").json_lines()[0]["stack_truncated"], true);
}

#[test]
fn a_trace_without_stacks_says_how_to_get_them() {
    let folder = Folder::with(|trace| trace.kernel("k", 10, 100, 200));
    folder.run("export out -o out.folded").exits(2).says("--stacks");
    assert!(!folder.path("out.folded").exists());
    folder.run("report out").exits(0);
    let page = fs::read_to_string(folder.path("report.html")).unwrap();
    assert!(page.contains("--stacks=python") && !page.contains("id=flame"));
}

#[test]
fn perfetto_has_stacks_and_repeats_work_on_its_stream() {
    let folder = Folder::with(training);
    folder.run("export out -o out.pftrace").exits(0);
    let slices = folder.parsed("perfetto", "out.pftrace")["slices"].take();
    let work = those(&slices, "category", &["kernel", "copy", "stream"]);
    let expected = json!([
        ["GPU 0 queue 1", "gemm", 100, 300, "stream 1", "/app/train.py:3"],
        ["HIP stream 1 on GPU 0", "· gemm", 100, 300, "stream 1", "/app/train.py:3"],
        ["GPU 0 queue 1", "gemm", 300, 700, "stream 1", "/app/train.py:3"],
        ["HIP stream 1 on GPU 0", "· gemm", 300, 700, "stream 1", "/app/train.py:3"],
        ["GPU 0 queue 1", "CopyHostToDevice", 700, 1000, "null stream", "/app/train.py:9"],
        [
            "HIP null stream on GPU 0",
            "· CopyHostToDevice",
            700,
            1000,
            "null stream",
            "/app/train.py:9"
        ],
        ["GPU 0 queue 1", "bare", 1100, 1200, null, null],
    ]);
    assert_eq!(columns(&work, &["track", "name", "start", "end", "stream", "line"]), expected);
    let stack =
        json!([["main", "/app/train.py", 20], ["step", "/app/train.py", 3], ["linear", LINEAR, 7]]);
    assert_eq!(columns(&work, &["stack", "weight"])[2], json!([stack, 400.0]));
    assert_eq!(columns(&slices, &["stream", "stack", "weight"])[0], json!([0xbeef, stack, null]));
    let file = fs::read(folder.path("out.pftrace")).unwrap();
    for once in [LINEAR, "/app/train.py:3", "main"] {
        assert_eq!(String::from_utf8_lossy(&file).matches(once).count(), 1, "{once}");
    }

    folder.run("export out -o out.pftrace --no-stream-tracks").exits(0);
    let fewer = folder.parsed("perfetto", "out.pftrace")["slices"].take();
    assert_eq!(fewer, those(&slices, "category", &["kernel", "copy", "hip"]));
}

#[test]
fn chrome_json_has_stacks_and_streams() {
    let trace = Folder::with(training).run("export out --format json -o -").json();
    let copies = those(&trace["traceEvents"], "name", &["CopyHostToDevice", "· CopyHostToDevice"]);
    assert_eq!(columns(&copies, &["cat"]), json!([["copy"], ["stream"]]));
    assert_eq!(copies[0]["args"]["stream"], "null stream");
    let frame = |id: &Value| trace["stackFrames"].get(id.as_str()?);
    let frames = std::iter::successors(frame(&copies[0]["sf"]), |it| frame(&it["parent"]));
    assert_eq!(
        Vec::from_iter(frames.map(|frame| &frame["name"])),
        ["load (/app/train.py:9)", "main (/app/train.py:20)"]
    );
}

#[test]
fn the_flame_graph_zooms_and_names_stay_text() {
    let folder = Folder::with(|trace| {
        training(trace);
        trace.stack = trace.python_stack(&[(AWKWARD, "/app/odd.py", 1)]);
        trace.kernel(AWKWARD, 1300, 1400, 1650);
    });
    folder.run("report out").exits(0);
    let found = crate::report::probe(&folder, "flame_probe.js");
    let name = AWKWARD.replace('\n', "\\n").replace('\u{1b}', "\\u{1b}");
    // Each is a kind, a text, a row, and a left edge and a width in percent.
    let whole = json!([
        ["other", "All GPU work", 0, 0, 100],
        ["user", "main (train.py:20)", 1, 0, 72],
        ["user", "step (train.py:3)", 2, 0, 48],
        ["library", "linear (linear.py:7)", 3, 0, 48],
        ["work", "gemm", 4, 0, 48],
        ["user", "load (train.py:9)", 2, 48, 24],
        ["work", "CopyHostToDevice", 3, 48, 24],
        ["user", format!("{name} (odd.py:1)"), 1, 72, 20],
        ["work", name, 2, 72, 20],
        ["other", "[no stack]", 1, 92, 8],
        ["work", "bare", 2, 92, 8],
    ]);
    assert_eq!([&found["whole"], &found["reset"]], [&whole; 2]);
    assert_eq!(found["tip"], "load\n/app/train.py:9\n300 ns, 24.0% of the GPU time");
    let zoomed = json!([
        ["other", "All GPU work", 0, 0, 100],
        ["user", "main (train.py:20)", 1, 0, 100],
        ["user", "load (train.py:9)", 2, 0, 100],
        ["work", "CopyHostToDevice", 3, 0, 100],
    ]);
    assert_eq!(found["zoomed"], zoomed);
    assert_eq!(found["withoutLibraries"][3], json!(["work", "gemm", 3, 0, 48]));
    let lines = json!([
        ["/app/train.py:3", "2", "600 ns", "48.0%", "300 ns"],
        ["/app/train.py:9", "1", "300 ns", "24.0%", "300 ns"],
        ["/app/odd.py:1", "1", "250 ns", "20.0%", "250 ns"],
        ["(no stack)", "1", "100 ns", "8.0%", "100 ns"],
    ]);
    assert_eq!((&found["lines"], &found["links"]), (&lines, &json!(0)));
}

#[test]
fn a_huge_flame_graph_keeps_its_widest_blocks() {
    let folder = Folder::with(|trace| {
        for index in 1..=2000 {
            let function = format!("f{index}_{}", "<".repeat(190));
            trace.stack = trace.python_stack(&[(&function, "/app/a.py", index as u32)]);
            trace.kernel("k", 3000 * index, 3000 * index + 20, 3001 * index + 20);
        }
    });
    folder.run("report out").exits(0);
    let page = fs::read_to_string(folder.path("report.html")).unwrap();
    let data = page.split_once("id=flame-data>").unwrap().1.split_once("</script>").unwrap().0;
    assert!(data.len() < 410_000 && data.contains("f2000_") && !data.contains("f1000_"));
    assert!(page.contains("narrower blocks") && page.contains("the top 15 of 2000"));
}

#[test]
fn backward_work_is_put_down_to_its_forward_operator() {
    let folder = Folder::with(|trace| {
        trace.stack = trace.python_stack(&[("step", "/app/train.py", 3)]);
        trace.range("aten::addmm, seq = 1, op_id = 1", 10, 50);
        trace.kernel("forward", 20, 100, 110);
        (trace.tid, trace.stack) = (101, 0);
        trace.range("autograd::engine::evaluate_function: AddmmBackward0, op_id = 2", 200, 300);
        trace.range("AddmmBackward0, seq = 1, op_id = 3", 210, 290);
        trace.range("aten::mm, op_id = 4", 220, 280);
        trace.kernel("gradient", 230, 400, 420);
    });
    let keys = ["operator", "backward_of", "line"];
    let expected = json!([
        ["aten::addmm", null, "/app/train.py:3"],
        ["aten::mm", "aten::addmm", "/app/train.py:3"]
    ]);
    let printed = folder.run("print out --domain kernel --format json").json_lines();
    assert_eq!(columns(&printed, &keys), expected);
    folder.run("print out").says("} for aten::mm (backward of aten::addmm) at /app/train.py:3\n");
    folder.run("export out -o out.pftrace").exits(0);
    let slices = folder.parsed("perfetto", "out.pftrace")["slices"].take();
    assert_eq!(columns(&those(&slices, "category", &["kernel"]), &keys), expected);
    assert_eq!(slices[0]["name"], "aten::addmm, seq = 1, op_id = 1");
    assert_eq!(
        folder.run("export out --format folded -o -").stdout,
        "step (/app/train.py:3);forward 10\nstep (/app/train.py:3);[backward];gradient 20\n"
    );
}

/// The GPU's memory has its peak of 3 KiB at 250 ns.
fn allocations(trace: &mut Builder) {
    trace.stack = trace.python_stack(&[("load", "/app/train.py", 9)]);
    let first = trace.allocate("device", 1024, 100);
    let pinned = trace.allocate("pinned", 64, 200);
    let second = trace.allocate("device", 2048, 250);
    trace.free(second, 500);
    [first, pinned].into_iter().for_each(|allocation| trace.free(allocation, 1000));
}

#[test]
fn timelines_count_the_memory_in_use() {
    let folder = Folder::with(allocations);
    let (gpu, pinned) = ("Memory in use: GPU 0", "Memory in use: Pinned host memory");
    folder.run("export out -o out.pftrace --from 220ns --to 600ns").exits(0);
    let trace = folder.parsed("perfetto", "out.pftrace");
    let expected =
        json!([[gpu, 220, 1024.0], [pinned, 220, 64.0], [gpu, 250, 3072.0], [gpu, 500, 1024.0]]);
    assert_eq!(trace["counters"], expected);
    assert_eq!(
        columns(&trace["slices"], &["track", "name", "bytes", "line", "python_stack"])[0],
        json!(["Allocations, thread 100", "memory_allocate", 2048, "/app/train.py:9", null])
    );
    let chrome = folder.run("export out --format json -o -").json();
    let levels = those(&chrome["traceEvents"], "name", &[pinned]);
    let expected = json!([[0.2, { "value": 64.0 }], [1.0, { "value": 0.0 }]]);
    assert_eq!(columns(&levels, &["ts", "args"]), expected);
}

#[test]
fn the_memory_of_several_processes_is_counted_together() {
    let folder = Folder::with(|trace| {
        trace.allocate("device", 100, 10);
        trace.start_process(200, -1, "gfx90a");
        trace.allocate("device", 20, 30);
    });
    let chrome = folder.run("export out --format json -o -").json();
    let levels = those(&chrome["traceEvents"], "ph", &["C"]);
    assert_eq!(columns(&levels, &["args"]), json!([[{ "value": 100.0 }], [{ "value": 120.0 }]]));
    let processes = those(&chrome["traceEvents"], "name", &["process_name"]);
    let all = json!([levels[0]["pid"], { "name": "All processes" }]);
    assert_eq!(columns(&processes, &["pid", "args"])[2], all);
}

#[test]
fn work_that_never_finished_has_its_line() {
    let folder = Folder::with(|trace| {
        for (line, queue) in [(1, 2), (2, 1), (3, 2)] {
            trace.stack = trace.python_stack(&[("step", "/app/train.py", line)]);
            trace.queue = queue;
            let start = 100 * u64::from(line);
            let id = trace.call("hipLaunchKernel", start, Some(start + 5));
            trace.unfinished(id, &format!("k{line}"), 500);
        }
    });
    folder.run("export out -o out.pftrace").exits(0);
    let slices = folder.parsed("perfetto", "out.pftrace")["slices"].take();
    let expected = [1, 2, 3].map(|line| [format!("k{line}"), format!("/app/train.py:{line}")]);
    let stuck = those(&slices, "category", &["unfinished"]);
    assert_eq!(columns(&stuck, &["name", "line"]), json!(expected));
    folder.run("report out").exits(0);
    let page = fs::read_to_string(folder.path("report.html")).unwrap();
    assert!(page.contains("<td>300 ns</td><td>/app/train.py:3</td>"));
}
