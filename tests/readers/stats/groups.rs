//! Lines, functions and streams as groups, and `--top`.

use serde_json::{Value, json};

use crate::builder::Builder;
use crate::support::{AWKWARD, Folder, columns, here};

const TORCH: (&str, &str, u32) = ("linear", "/venv/lib/python3.11/site-packages/torch/nn.py", 9);

fn training(trace: &mut Builder) {
    trace.stack = trace.python_stack(&[("forward", "/w/net.py", 12), ("main", "/w/train.py", 3)]);
    trace.kernel("relu", 10, 100, 200);
    trace.stack = trace.python_stack(&[TORCH, ("forward", "/w/net.py", 11)]);
    trace.kernel("bias", 30, 200, 300);
    trace.kernel("gemm", 50, 300, 500);
    // Another stack, with the same line.
    trace.stack = trace.python_stack(&[("forward", "/w/net.py", 11), ("main", "/w/train.py", 4)]);
    trace.kernel("gemm", 70, 500, 700);
    trace.stack = trace.python_stack(&[("forward", "/w/loss.py", 5)]);
    trace.kernel("sum", 90, 700, 950);
    trace.copy(64, 1000, 1010);
    trace.call("hipDeviceSynchronize", 110, Some(1100));
    trace.stack = trace.python_stack(&[TORCH]);
    trace.kernel("fill", 1200, 1300, 1390);
    trace.stack = 0;
    trace.kernel("fill", 1220, 1400, 1460);
}

pub fn rows(folder: &Folder, options: &str, keys: &[&str]) -> Value {
    columns(&folder.run(&format!("stats out --format json {options}")).json()["rows"], keys)
}

#[test]
fn the_costliest_line_comes_first() {
    let folder = Folder::with(training);
    let expected = json!([
        ["/w/net.py:11", "gemm", 400, 40.0],
        ["/w/net.py:11", "bias", 100, 10.0],
        ["/w/loss.py:5", "sum", 250, 25.0],
        ["/w/net.py:12", "relu", 100, 10.0],
        ["(no user code)", "fill", 90, 9.0],
        ["(no stack)", "fill", 60, 6.0],
        ["/w/loss.py:5", "CopyHostToDevice", 10, 100.0],
    ]);
    let keys = ["group", "name", "total_ns", "percentage"];
    assert_eq!(rows(&folder, "--by line --domain kernel,copy", &keys), expected);
    let calls = rows(&folder, "--by line --domain hip", &keys[..3]);
    assert_eq!(calls[0], json!(["/w/loss.py:5", "hipDeviceSynchronize", 990]));
    folder.run("stats out --by line --format csv -o lines.csv").says("--user-code GLOB");
    assert_eq!(folder.parsed("csv", "lines.csv")[0]["Group"], "/w/net.py:11");
}

#[test]
fn lines_share_one_table() {
    let output = Folder::with(training).run("stats out --by line --domain kernel").stdout;
    let lines = output.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    let expected = [
        "Kernels by line",
        "Calls Total Share Average Min Median P99 Max StdDev Group and name",
        "3 500 ns 50.0% /w/net.py:11",
        "2 400 ns 40.0% 200 ns 200 ns 200 ns 200 ns 200 ns 0 ns gemm",
        "1 100 ns 10.0% 100 ns 100 ns 100 ns 100 ns 100 ns 0 ns bias",
        "1 250 ns 25.0% 250 ns 250 ns 250 ns 250 ns 250 ns 0 ns /w/loss.py:5 sum",
    ];
    assert_eq!(Vec::from_iter(lines.take(6)), expected);
}

#[test]
fn functions_of_one_name_are_told_apart_by_their_files() {
    let folder = Folder::with(training);
    let groups = rows(&folder, "--by function --domain kernel --top 2", &["group"]);
    let net = ["forward (/w/net.py)"];
    assert_eq!(groups, json!([net, net, net, ["forward (/w/loss.py)"]]));
    let widened = rows(&folder, "--by function --domain kernel --user-code torch", &["group"]);
    assert_eq!(widened[0][0], format!("linear ({})", TORCH.1));
}

#[test]
fn a_group_stays_text() {
    let folder = Folder::with(|trace| {
        trace.stack = trace.python_stack(&[(AWKWARD, AWKWARD, 1)]);
        trace.kernel("k", 10, 20, 30);
    });
    assert!(!folder.run("stats out --by line").says("\\u{1b}[2J").stdout.contains('\u{1b}'));
    folder.run("stats out --by function --format csv").says("\"'=1+1");
}

#[test]
fn streams_of_other_processes_and_gpus_are_other_streams() {
    let one_process = |trace: &mut Builder| {
        trace.stream = Some(0);
        trace.kernel("k", 10, 100, 600);
        (trace.agent, trace.queue) = (1, 2);
        trace.kernel("k", 30, 100, 500);
        trace.stream = Some(0x40);
        trace.create_stream(0x40, 45);
        trace.kernel("k", 50, 500, 800);
        trace.create_stream(0x40, 65);
        trace.kernel("k", 70, 800, 1000);
        trace.stream = Some(u64::MAX);
        trace.kernel("k", 90, 1000, 1100);
    };
    let expected = json!([
        ["null stream on GPU 0", 500],
        ["null stream on GPU 1", 400],
        ["stream 1", 300],
        ["stream 2", 200],
        ["(no stream)", 100],
    ]);
    assert_eq!(rows(&Folder::with(one_process), "--by stream", &["group", "total_ns"]), expected);

    let folder = Folder::with(|trace| {
        trace.stream = Some(0x40);
        trace.kernel("k", 10, 100, 300);
        trace.start_process(200, 1, "gfx90a");
        trace.end_process(true);
        trace.kernel("k", 10, 100, 200);
    });
    let expected = json!([["process 100, stream 1"], ["rank 1, process 200, stream 1"]]);
    assert_eq!(rows(&folder, "--by stream", &["group"]), expected);
    assert_eq!(rows(&folder, "--by graph", &["group", "calls"]), json!([["(no graph)", 2]]));
}

#[test]
fn a_trace_that_lacks_what_is_asked_for_says_why() {
    let folder = Folder::with(|trace| trace.kernel("k", 10, 20, 30));
    for by in ["line", "function"] {
        folder.run(&format!("stats out --by {by}")).exits(2).says("--stacks=python");
    }
    for by in ["stream", "graph"] {
        let released = here("data/layout-2");
        folder.run(&format!("stats {} --by {by}", released.display())).exits(2).says("an older");
    }
}

#[test]
fn only_a_grouping_that_needs_them_reads_streams_and_stacks() {
    let folder = Folder::with(|trace| {
        trace.range("outer", 5, 500);
        trace.range("inner", 6, 400);
        training(trace);
    });
    // This makes the first event of each file one that the metadata does not have.
    for (file, offset) in [("100_context_100", 60), ("100_stacks_0", 56)] {
        let file = format!("out/CTF_trace/{file}");
        let mut bytes = std::fs::read(folder.path(&file)).unwrap();
        bytes[offset + 1] = 0x7f;
        folder.write(&file, bytes);
    }
    let is_partial =
        |by| folder.run(&format!("stats out --format json{by}")).json()["partial"] == true;
    // A whole summary is a baseline, which needs the streams for its findings.
    assert_eq!([" --top 9", " --by range", " --by stream"].map(is_partial), [false, false, true]);
}

#[test]
fn top_keeps_the_costliest_and_says_what_it_leaves_out() {
    let folder = Folder::with(training);
    let keys = ["name", "percentage"];
    let expected = json!([["gemm", 40.0], ["CopyHostToDevice", 100.0]]);
    assert_eq!(rows(&folder, "--domain kernel,copy --top 1", &keys), expected);
    folder.run("stats out --top 1").says("leaves out 4 rows of the kernel domain, with 600 ns");
    let expected = json!([["gemm", 40.0], ["bias", 10.0], ["sum", 25.0]]);
    assert_eq!(rows(&folder, "--domain kernel --by line --top 2", &keys), expected);
    folder
        .run("stats out --by line --top 2 --format csv")
        .says("leaves out 3 lines of the kernel domain, with 250 ns");
    assert!(!folder.run("stats out --top 5").exits(0).stdout.contains("leaves out"));
    folder.run("stats out --top 0").exits(2);
}

#[test]
fn what_is_cut_or_grouped_is_no_baseline() {
    let folder = Folder::with(training);
    for option in ["--top 1", "--by line", "--by function", "--by stream", "--by graph"] {
        folder.run(&format!("stats out {option} --format json -o base.json")).exits(0);
        let flag = option.split_once(' ').unwrap().0;
        folder.run("diff base.json out").exits(2).says(&format!("was made with {flag}"));
    }
}

#[test]
fn a_placeholder_takes_none_of_the_top_places() {
    let folder = Folder::with(|trace| {
        training(trace);
        trace.kernel("fill", 1240, 2000, 9000);
    });
    let expected = json!([["(no stack)"], ["/w/net.py:11"], ["/w/net.py:11"]]);
    assert_eq!(rows(&folder, "--domain kernel --by line --top 1", &["group"]), expected);

    let folder = Folder::with(|trace| {
        (0..5000).for_each(|step| trace.range(format!("r{step}"), 10 * step, 10 * step + 5));
    });
    assert_eq!(rows(&folder, "--domain roctx --top 1", &["name"]), json!([["(others)"], ["r0"]]));
}

#[test]
fn a_domain_that_the_grouping_cannot_split_is_refused() {
    let folder = Folder::with(training);
    for (options, message) in [
        (
            "hip --by stream",
            "hip goes --by line, function, operator, range or rank, and not by stream",
        ),
        ("kernel,hip --by graph", "--domain hip goes"),
        ("hsa --by function", "hsa goes --by operator, range or rank, and"),
        ("roctx --by line", "roctx goes --by rank, and not by line"),
        ("roctx --by operator", "and not by operator"),
        ("memory --by range", "memory goes --by line, function, rank or gpu, and not by range"),
    ] {
        folder.run(&format!("stats out --domain {options}")).exits(2).says(message);
    }
    for by in ["gpu", "range", "rank"] {
        folder.run(&format!("stats out --domain hip,roctx --by {by}")).exits(0).says("HIP calls");
    }
}

#[test]
fn a_baseline_without_times_says_what_it_holds() {
    let folder = Folder::with(training);
    for (domain, message) in [("memory", "holds only memory"), ("counter", "holds counters")] {
        folder.run(&format!("stats out --domain {domain} --format json -o base.json")).exits(0);
        folder.run("diff base.json out").exits(2).says(message);
    }
}

fn by_native_line(frames: &[(&str, &str, u32)], truncated: bool, notice: Option<&str>) -> String {
    let folder = Folder::with(|trace| {
        notice.into_iter().for_each(|text| trace.notice("stacks", false, text));
        trace.native = trace.native_stack(frames, truncated);
        trace.kernel("k", 10, 20, 30);
    });
    folder.run("stats out --by line --domain kernel").exits(0).stdout
}

#[test]
fn a_call_that_the_compiler_gave_no_line_is_explained() {
    let merged = by_native_line(&[("/w/app", "/w/c.hip", 0)], false, None);
    assert!(
        merged.contains("/w/c.hip:?") && merged.contains("-enable-tail-merge=false"),
        "{merged}"
    );
    let exact =
        by_native_line(&[("/w/app", "/w/c.hip", 7), ("/w/app", "/w/c.hip", 0)], false, None);
    assert!(exact.contains("/w/c.hip:7") && !exact.contains("-mllvm"), "{exact}");
}

#[test]
fn the_wrong_kind_of_stacks_gets_the_right_advice() {
    let frames = [("/usr/lib/libffi.so.8", "", 0), ("/usr/bin/python3.11", "", 0)];
    let advice = |frames, truncated, notice| {
        let output = by_native_line(frames, truncated, notice);
        ["--stacks=python", "--user-code", "too old"].map(|words| output.contains(words))
    };
    assert_eq!(advice(&frames[..], false, None), [true, false, false]);
    assert_eq!(advice(&frames[..], true, None), [true, false, false]);
    assert_eq!(advice(&frames[..1], false, None), [false, true, false]);
    assert_eq!(advice(&frames[..], false, Some("this Python is too old")), [false, false, true]);

    let folder = Folder::with(|trace| {
        trace.notice("stacks", false, "no interpreter; try --stacks=native");
        trace.kernel("k", 10, 20, 30);
    });
    folder
        .run("stats out --by line")
        .exits(2)
        .says("has none: no interpreter; try --stacks=native");
}
