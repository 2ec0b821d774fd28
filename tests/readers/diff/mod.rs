mod on_request;
mod rebuilds;

use serde_json::json;

use crate::builder::Builder;
use crate::support::{AWKWARD, Folder, columns};

fn launches(trace: &mut Builder, name: &str, count: u64, duration: u64) {
    (0..count).for_each(|index| {
        trace.kernel(name, 20 * index, 100_000 * index, 100_000 * index + duration)
    });
}

fn usual(trace: &mut Builder) {
    launches(trace, "gemm", 50, 1000);
    launches(trace, "relu", 50, 10_000);
    trace.copy(1_000_000_000, 1, 2);
}

/// `out` is the usual program, and `new` another.
fn against(fill: impl FnOnce(&mut Builder)) -> Folder {
    let folder = Folder::with(usual);
    folder.capture("new", fill);
    folder
}

fn slower_gemm() -> Folder {
    against(|trace| {
        launches(trace, "gemm", 50, 1100);
        launches(trace, "relu", 50, 10_000);
        trace.copy(1_000_000_000, 1, 2);
    })
}

fn not_same(folder: &Folder, code: i32) -> serde_json::Value {
    let mut changes = folder.run("diff out new --format json").exits(code).json()["changes"].take();
    changes.as_array_mut().unwrap().retain(|change| change["status"] != "same");
    columns(&changes, &["name", "status"])
}

#[test]
fn fails_for_a_slower_kernel_only() {
    against(usual).run("diff out new").exits(0).says("No regression");
    let folder = slower_gemm();
    assert_eq!(not_same(&folder, 1), json!([["gemm", "regression"]]));
    folder.run("diff new out").exits(0).says("better");
    assert_eq!(folder.shell("$R diff out new | true; exit ${PIPESTATUS[0]}").code, 1);
}

#[test]
fn fails_for_one_more_launch_copy_byte_or_synchronisation() {
    let folder = against(|trace| {
        usual(trace);
        trace.kernel("extra", 5000, 5100, 5101);
        trace.copy(1, 3, 4);
        trace.call("hipDeviceSynchronize", 6000, Some(6001));
    });
    let expected = json!([
        ["launches", "regression"],
        ["copies", "regression"],
        ["synchronisations", "regression"],
        ["bytes copied", "regression"],
        ["extra", "new"],
        ["hipDeviceSynchronize", "new"],
    ]);
    assert_eq!(not_same(&folder, 1), expected);
    folder.run("diff new out").exits(0).says("vanished");
}

#[test]
fn host_calls_are_gated_on_request() {
    let folder = Folder::new();
    for (name, duration) in [("out", 100), ("new", 200)] {
        folder.capture(name, |trace| {
            (0..20).for_each(|call| {
                _ = trace.call("hipMalloc", 1000 * call, Some(1000 * call + duration))
            })
        });
    }
    assert_eq!(not_same(&folder, 0), json!([["hipMalloc", "worse"]]));
    folder.run("diff out new --gate call").exits(1);
}

#[test]
fn a_kernel_of_several_sizes_is_not_taken_for_noisy() {
    let folder = Folder::new();
    for (name, tenths) in [("out", 10), ("new", 11)] {
        folder.capture(name, |trace| {
            for (index, grid) in (0..40).zip([10, 1000].into_iter().cycle()) {
                let start = 100_000 * index;
                trace.counted_kernel(
                    "k",
                    [start, start, start + u64::from(grid) * tenths],
                    grid,
                    &[],
                );
            }
        });
    }
    folder.run("diff out new --gate kernel").exits(1);
}

#[test]
fn thresholds_and_patterns_come_from_flags_or_a_file() {
    let folder = slower_gemm();
    for flags in
        ["--threshold 10", "--threshold kernel=12%", "--ignore g?m*", "--gate launches,bytes"]
    {
        folder.run(&format!("diff out new {flags}")).exits(0);
    }
    folder.run("diff out new --ignore gem").exits(1).says("`gem` matches no whole name");
    for (rules, code, message) in [
        ("\u{feff}[thresholds]\r\nkernel = \"12 %\"\r\n", 0, "12%"),
        ("[kernels]\n'*' = 1\n'gem*' = 10.5", 0, "10.5%"),
        ("ignore = ['relu']", 1, "total kernel time"),
        ("[thresholds]\nkernels = 12", 2, "line 2"),
        ("[thresholds]\nkernel = -1", 2, "not negative"),
        ("threshold = 12", 2, "unknown field"),
        ("version = 2", 2, "version = 1"),
        ("gate = []", 2, "none of the gated"),
    ] {
        folder.write("rules.toml", rules);
        folder.run("diff out new --config rules.toml").exits(code).says(message);
    }
}

#[test]
fn a_baseline_file_stands_for_its_capture() {
    let folder = slower_gemm();
    let baseline = folder.run("stats out --format json").stdout;
    folder.write("base.json", &baseline);
    assert_eq!(folder.run("diff base.json new").exits(1).stdout, folder.run("diff out new").stdout);
    folder.write(
        "wide.json",
        "\u{feff}"
            .encode_utf16()
            .chain(baseline.encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    folder.run("diff wide.json out").exits(0);

    folder.write("later.json", baseline.replace("\"version\": 1", "\"version\": 2"));
    folder.run("diff later.json new").exits(2).says("format version 2");
    folder.write("other.json", "{}");
    folder.run("diff other.json new").exits(2).says("not a baseline");
    folder.run("stats out --format json --by gpu -o grouped.json");
    folder.run("diff grouped.json new").exits(2).says("--by");
    folder.run("stats out --format json --domain kernel -o kernels.json");
    folder.run("diff kernels.json out").exits(0).says("`copies` is not compared");
}

#[test]
fn refuses_lossy_and_empty_captures() {
    let folder = against(|trace| {
        usual(trace);
        trace.discard(2);
    });
    folder.run("diff out new").exits(2).says("lost 2 events");
    folder.run("diff out new --allow-partial").exits(0).says("lost 2 events");
    against(|_| {}).run("diff out new").exits(2).says("new is empty");
    folder.run("diff out out new").exits(2).says("--new");
}

#[test]
fn warns_of_other_hardware() {
    let folder = against(|trace| {
        trace.simulated = true;
        launches(trace, "gemm", 50, 9000);
        trace.start_process(50, -1, "gfx942");
        trace.end_process(true);
    });
    folder.run("diff out new").exits(0).says("the GPUs differ").says("no times are compared");
}

#[test]
fn names_stay_text_in_markdown_and_junit() {
    let folder = Folder::with(|trace| launches(trace, AWKWARD, 50, 1000));
    folder.capture("new", |trace| launches(trace, AWKWARD, 50, 2000));
    let shown = AWKWARD.replace('\n', "\\n").replace('\u{1b}', "\\u{1b}");
    let row = format!(
        "| `` {} `` | 1.00 us | 2.00 us | +100.0% | 5% | **regression** |",
        shown.replace('|', "\\|")
    );
    folder.run("diff out new --format markdown").exits(1).says(&row);
    folder.run("diff out new --format junit --gate kernel,launches -o junit.xml").exits(1);
    assert_eq!(folder.parsed("junit", "junit.xml"), json!([["launches", false], [shown, true]]));
}
