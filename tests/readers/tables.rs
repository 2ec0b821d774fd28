//! The endings of `export`'s output, and its Parquet tables as DuckDB and Dask read them.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::builder::Builder;
use crate::support::{AWKWARD, Folder, columns, here};

const EXPORT: &str = "export out --format parquet -o tables";
const PYTHON: &str = "${ROCPROF_RS_TEST_PYTHON:-python3}";

/// The rows of each query. It fails unless `tables` has all that `print` shows of `out`.
fn ask<const N: usize>(folder: &Folder, options: &str, queries: [&str; N]) -> [Value; N] {
    let queries = queries.map(|query| format!("\"{query}\"")).join(" ");
    let script = here("tables.py");
    let output = folder.shell(&format!(
        "$R print out --format json {options} >printed && {PYTHON} {script:?} printed {queries}"
    ));
    serde_json::from_value::<Vec<_>>(output.exits(0).json()).unwrap().try_into().unwrap()
}

fn on_host(folder: &Folder, name: &str, host: impl AsRef<[u8]>, fill: impl FnOnce(&mut Builder)) {
    folder.capture(name, fill);
    let metadata = format!("{name}/CTF_trace/metadata");
    let text = fs::read_to_string(folder.path(&metadata)).unwrap();
    let (before, after) = text.split_once("node1").unwrap();
    folder.write(&metadata, [before.as_bytes(), host.as_ref(), after.as_bytes()].concat());
}

/// Two steps, in each of which a kernel runs for `took` and another for 1 ns. Its ids are the same
/// in every trace.
fn steps(trace: &mut Builder, took: u64, counter: &str) {
    trace.counter_names("dispatch", &[counter]);
    trace.stack = trace.python_stack(&[("step", "/app/a.py", 7), ("main", "/app/a.py", 20)]);
    for start in [1000, 2000] {
        trace.range("step", start, start + 50);
        let times = [start + 10, start + 100, start + 100 + took];
        trace.counted_kernel("gemm", times, 256, &[(took * start) as f64]);
        trace.kernel("relu", start + 30, start + 900, start + 901);
    }
}

/// Two hosts with two passes each.
fn job() -> Folder {
    let folder = Folder::new();
    for (host, took) in [("007", 64), ("8", 128)] {
        for (pass, counter) in [(1, "A"), (2, "B")] {
            on_host(&folder, &format!("out/{host}/pass_{pass}"), host, |trace| {
                trace.simulated = host == "8";
                steps(trace, pass * took, counter);
            });
        }
    }
    folder
}

#[test]
fn an_ending_that_names_no_format_is_refused() {
    let folder = Folder::with(|trace| trace.kernel("gemm", 10, 100, 300));
    for name in ["x.otf2", "x.json.gz"] {
        let output = folder.run(&format!("export out -o {name}")).exits(2).says(name);
        output.says("--format").says(".pftrace, ").says(".csv (csv)");
        assert!(!folder.path(name).exists());
    }
    folder.run("export out --format perfetto -o x.db").exits(0);
    for name in ["x.PFTRACE", "x.perfetto-trace", "x.pb", "x.trace", "x", "./out/../y"] {
        folder.run(&format!("export out -o {name}")).exits(0);
        assert_eq!(fs::read(folder.path(name)).unwrap(), fs::read(folder.path("x.db")).unwrap());
    }
    folder.shell("$R export out -o - | cmp - x.db && $R export out -o /dev/null").exits(0);
}

#[test]
fn the_documented_joins_keep_hosts_and_passes_apart() {
    let folder = job();
    folder.shell("for it in out/*; do $R export $it --format parquet -o tables & done; wait");
    let [times, waits, ranges, functions, counters, launches, doubts] = ask(
        &folder,
        "",
        [
            "Time by kernel",
            "The wait from a launch to its kernel",
            "The kernels of each single range",
            "Time in and under each of your functions",
            "Counters for each work-item, from all passes",
            "The counters of all passes for each launch",
            "Files that are simulated or partial",
        ],
    );
    let summary = folder.run("stats out --domain kernel --format json").json();
    assert_eq!(times, columns(&summary["rows"], &["name", "calls", "total_ns"]));
    assert_eq!(waits, json!([["gemm", "hipLaunchKernel", 90], ["relu", "hipLaunchKernel", 870]]));
    let expected = json!([
        ["007", 100, "step", 1000, 65],
        ["007", 100, "step", 2000, 65],
        ["8", 100, "step", 1000, 129],
        ["8", 100, "step", 2000, 129]
    ]);
    assert_eq!(ranges, expected);
    assert_eq!(functions, json!([["main", 388], ["step", 388]]));
    assert_eq!(counters, json!([["gemm", "A", 562.5], ["gemm", "B", 1125.0]]));
    assert_eq!(launches[1], json!(["007", null, "gemm", 2, ["A", "B"], [128e3, 256e3]]));
    assert_eq!(doubts, json!([["tables/kernels/host=8/rocprof-rs.parquet", "simulated"]]));
}

#[test]
fn the_example_joins_the_tables_on_a_dask_cluster() {
    let folder = job();
    on_host(&folder, "out/bare", "bare", |trace| trace.kernel_of_call(0, "gemm", [1, 4], 1, &[]));
    folder.run(EXPORT).exits(0);
    let example = here("../../examples/dask_tables.py");
    let output = folder.shell(&format!("TMPDIR=$PWD {PYTHON} {example:?} tables")).exits(0);
    let mut lines = Vec::from_iter(output.stdout.lines());
    lines.sort_unstable();
    let expected = [
        "007,gemm,hipLaunchKernel,2,128",
        "007,relu,hipLaunchKernel,2,2",
        "8,gemm,hipLaunchKernel,2,256",
        "8,relu,hipLaunchKernel,2,2",
        "bare,gemm,unknown,1,3",
        "host,name,launched_by,calls,total_ns",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn text_stays_text_also_in_the_name_of_a_host() {
    let folder = Folder::new();
    let hosts: [&[u8]; 6] = [
        b"../a=b/%41 *?",
        b"NULL",
        b"__HIVE_DEFAULT_PARTITION__",
        b"\xff\xc3\xa9",
        b"",
        b"2026-01-02",
    ];
    for (index, host) in hosts.iter().enumerate() {
        on_host(&folder, &format!("out/{index}"), host, |trace| {
            trace.stack = trace.python_stack(&[(AWKWARD, AWKWARD, 1)]);
            trace.range(b"caf\xe9", 1, 50);
            trace.kernel(AWKWARD, 10, 100, 300);
        });
    }
    folder.run(EXPORT).exits(0);
    let [names] =
        ask(&folder, "", ["SELECT name, range, count(DISTINCT host) FROM kernels GROUP BY ALL"]);
    assert_eq!(names, json!([[AWKWARD, "caf\\xe9", hosts.len()]]));
}

#[test]
fn each_kind_of_row_has_its_own_facts() {
    let folder = Folder::with(|trace| {
        trace.call("hipMalloc", 1, Some(2));
        let epoch = trace.begin_range("epoch", 3, false);
        trace.range("aten::mm, seq = 4, op_id = 9", 5, 25);
        trace.kernel("gemm", 10, 100, 300);
        trace.kernel_of_call(0, "unlaunched", [400, 500], 64, &[]);
        trace.located_copy([-1, 1], 600, 610);
        trace.counter_names("sample", &["SQ_WAVES"]);
        trace.sample(1_000_000_000, &[10.0]);
        trace.sample(1_500_000_000, &[40.0]);
        let block = trace.allocate("device", 64, 700);
        trace.free(block, 750);
        trace.stack = trace.deep_python_stack(&[("load", "/app/a.py", 3)], true);
        trace.allocate("pinned", 4096, 710);
        trace.call("hipDeviceSynchronize", 800, None);
        trace.end_range(epoch, 900);
        trace.count("lost", 2);
    });
    folder.run("export out -o tables.parquet").exits(0).says("lost 2 events");
    fs::rename(folder.path("tables.parquet"), folder.path("tables")).unwrap();
    let [kernels, calls, ranges, held, leaks, rates, metadata] = ask(
        &folder,
        "",
        [
            "SELECT launch_start_ns, unix_ns FROM kernels ORDER BY start_ns",
            "SELECT c.range, r.name FROM calls c LEFT JOIN ranges r USING (range_id) ORDER BY c.start_ns",
            "SELECT name, nested, depth FROM ranges ORDER BY start_ns",
            "SELECT bytes, duration_ns FROM allocations ORDER BY start_ns",
            "Memory that was never released, by line",
            "SELECT per_second, kernel_id FROM counters ORDER BY start_ns",
            "SELECT decode(key), decode(value) FROM parquet_kv_metadata('tables/calls/*/*')",
        ],
    );
    let epoch = 1_700_000_000_000_000_250_u64;
    assert_eq!(kernels, json!([[10, epoch + 100], [null, epoch + 400]]));
    assert_eq!(calls, json!([[null, null], ["aten::mm", "aten::mm"], ["epoch", "epoch"]]));
    assert_eq!(ranges, json!([["epoch", false, 0], ["aten::mm", true, 0]]));
    assert_eq!(held, json!([[64, 50], [4096, null]]));
    assert_eq!(leaks, json!([["/app/a.py:3", 4096]]));
    assert_eq!(rates, json!([[null, null], [60.0, null]]));
    let expected = json!([
        ["format", "rocprof-rs tables"],
        ["version", "1"],
        ["simulated", "false"],
        ["partial", "true"],
        ["problems", r#"["process 100 lost 2 events"]"#],
        ["notes", "[]"],
        [
            "clock",
            r#"{"collectives":0,"drift_ppm":0.0,"error_ns":null,"host":"node1","offset_ns":0}"#
        ],
        ["window", r#"{"from_ns":null,"to_ns":null}"#]
    ]);
    assert_eq!(metadata, expected);

    let window = "--from 10ns --to 705ns --kernel-names range";
    folder.run(&format!("{EXPORT} {window}")).exits(0);
    assert_eq!(ask(&folder, window, ["SELECT duration_ns FROM allocations"]), [json!([[50]])]);
}

#[test]
fn long_and_distinct_names_fill_several_row_groups() {
    let folder = Folder::with(|trace| {
        let mut random = crate::support::Random(1);
        for time in 1..1500 {
            let name = String::from_iter((0..400).map(|_| random.uniform().to_string()));
            trace.range(name, 10 * time, 10 * time + 5);
        }
    });
    folder.run(EXPORT).exits(0);
    let query = "SELECT num_row_groups > 1 FROM parquet_file_metadata('tables/ranges/*/*')";
    assert_eq!(ask(&folder, "", [query]), [json!([[true]])]);
}

#[test]
fn an_export_replaces_its_own_hosts_files_whole_or_not_at_all() {
    let folder = job();
    assert!(!folder.run(EXPORT).exits(0).stderr.contains("replaced"));
    folder.write("tables/kernels/host=8/mine.txt", "mine");
    let files = |filter: &str| {
        folder.shell(&format!("find tables -type f {filter} | sort | xargs md5sum")).stdout
    };
    let others = "! -path '*host=8/rocprof-rs.parquet'";
    let before = [files(""), files(others)];
    fs::remove_dir_all(folder.path("out/8")).unwrap();
    on_host(&folder, "out/8", "8", |trace| {
        (1..2000).for_each(|time| _ = trace.call("hipMalloc", time * time, Some(time * time + 1)));
    });

    // The limit is in KiB, and lets the first two tables through.
    let export = "$R export out/8 --format parquet -o tables";
    let failed = folder.shell(&format!("trap '' XFSZ; ulimit -f 3; {export}")).exits(2);
    failed.says("cannot write the tables in tables: File too large");
    assert_eq!(files(""), before[0]);

    folder.shell(export).exits(0).says("replaced the earlier tables of 8");
    assert_eq!(files(others), before[1]);
    assert_eq!(ask(&folder, "", ["SELECT DISTINCT host FROM kernels"]), [json!([["007"]])]);
}

#[test]
fn the_tables_need_a_folder() {
    let folder = job();
    for output in ["", " -o -"] {
        folder
            .run(&format!("export out --format parquet{output}"))
            .exits(2)
            .says("name one with -o");
    }
    folder.write("tables", "mine");
    folder.run(EXPORT).exits(2).says("Not a directory");
    assert_eq!(fs::read(folder.path("tables")).unwrap(), b"mine");
}

/// `data/tables-1` is the export of `data/layout-3` as it was first released. Never write it again.
#[test]
fn the_released_columns_keep_their_names_types_and_values() {
    let folder = Folder::new();
    symlink(here("data/layout-3"), folder.path("out")).unwrap();
    symlink(here("data/tables-1"), folder.path("released")).unwrap();
    folder.run(EXPORT).exits(0);
    let query = "SELECT count(*), count(line), count(vgpr) FROM 'released/kernels/*/*.parquet'";
    assert_eq!(ask(&folder, "", [query]), [json!([[50, 50, 50]])]);
}
