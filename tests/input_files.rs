//! `-i FILE --dry-run`: what input files mean, with no GPU and no SDK.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};

use serde_json::{Value, json};

fn dry_run(name: &str, content: impl AsRef<[u8]>, arguments: &[&str]) -> Output {
    dry_run_as("rocprof-rs", name, content, arguments)
}

fn dry_run_as(tool: &str, name: &str, content: impl AsRef<[u8]>, arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), content).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rocprof-rs"));
    command.arg0(tool).current_dir(&folder).args(["--dry-run", "-i", name]).args(arguments);
    let output = command.output().unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "a dry run left files");
    output
}

#[track_caller]
fn runs_with(name: &str, content: impl AsRef<[u8]>, arguments: &[&str]) -> Vec<Value> {
    let output = dry_run(name, content, arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["runs"].as_array().unwrap().clone()
}

#[track_caller]
fn runs(name: &str, content: impl AsRef<[u8]>) -> Vec<Value> {
    runs_with(name, content, &[])
}

#[track_caller]
fn assert_refused(name: &str, content: impl AsRef<[u8]>, arguments: &[&str], expected: &str) {
    let output = dry_run(name, content, arguments);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains(expected), "expected {expected:?} in {message:?}");
    assert!(output.status.code().is_some_and(|code| code != 0) && output.stdout.is_empty());
}

const TEXT: &str =
    "gpu: 3\npmc: SQ_WAVES TCC_HIT[1]\nrange: 2:6\npmc: SQ:4\ngpu: 0 1\nkernel: scan sort\n";
const XML: &str = "<metric name=SQ_WAVES,TCC_HIT[1]\n></metric>\n<metric\n  # no warm-up\n  range=\"2:6\"\n  \
                   gpu_index=\"0,1\" kernel=\"scan,sort\"\n></metric>\n";
const YAML: &str = "jobs:\n  - pmc:\n      - SQ_WAVES\n      - TCC_HIT[1]\n    dispatch_range: \"2:6\"\n    \
                    gpu: [0, 1]\n    kernel: [scan, sort]\n";
const JSON: &str = "{\n  \"jobs\": [{\"pmc\": [\"SQ_WAVES\", \"TCC_HIT[1]\"], \"dispatch_range\": \"2:6\",\n    \
                    \"gpu\": [0, 1], \"kernel\": [\"scan\", \"sort\"]}]\n}\n";

#[test]
fn each_pmc_line_is_a_run_and_the_last_filter_wins() {
    let runs = runs_with("in.txt", TEXT, &["-d", "out", "touch", "ran"]);
    let expected = json!({
        "counters": ["SQ_WAVES", "TCC_HIT[1]"],
        "sample_interval_ns": null,
        "filters": {
            "dispatch_range": {"start": 2, "end": 6},
            "gpus": [0, 1],
            "kernels": ["scan", "sort"],
            "kernel_include_regex": null,
            "kernel_exclude_regex": null,
            "kernel_iterations": [],
        },
        "domains": ["hip", "rccl", "roctx", "kernels", "copies", "memory"],
        "functions": [],
        "options": [],
        "output_directory": "out/pass_1",
    });
    assert_eq!((runs.len(), &runs[0]), (2, &expected));
    assert_eq!(
        (&runs[1]["counters"], &runs[1]["filters"]),
        (&json!(["SQ:4"]), &expected["filters"])
    );
}

#[test]
fn all_forms_say_the_same_however_they_were_saved() {
    let clean = TEXT.replace("pmc: SQ:4\n", "");
    let expected = runs("in.txt", &clean);
    for (name, text) in [("in.txt", &*clean), ("in.xml", XML), ("in.yaml", YAML), ("in.json", JSON)]
    {
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let keys = ["pmc", "jobs", "metric", "name", "kernel", "gpu", "range"];
        let variants: [Vec<u8>; 9] = [
            text.into(),
            format!("\u{feff}{text}").into(),
            utf16,
            text.replace('\n', "\r\n").into(),
            text.trim_end().into(),
            text.replace("  ", "\t").replace(": ", ":\t").into(),
            keys.iter()
                .fold(text.to_owned(), |text, key| text.replace(key, &key.to_uppercase()))
                .into(),
            [b"# caf\xe9 <a> pmc: X\n\n", text.replace('\n', " # it's pmc: Y\n").as_bytes()]
                .concat(),
            text.replace("pmc:", "pmc :").replace("S T", "S, T").replace("0 1", "0,1,").into(),
        ];
        for variant in variants {
            let shown = String::from_utf8_lossy(&variant).into_owned();
            assert_eq!(runs(name, &variant), expected, "{shown}");
            assert_eq!(runs("misnamed", &variant), expected, "{shown}");
        }
    }
}

#[test]
fn a_tab_of_another_width_is_named_as_the_cause() {
    let spaces = "jobs:\n  -\n      pmc: A\n      gpu: 1\n";
    assert_eq!(runs("in.yaml", spaces.replace("      ", "\t\t")), runs("in.yaml", spaces));
    let mixed = spaces.replace("      gpu", "\tgpu");
    assert_refused("in.yaml", &mixed, &[], "in.yaml:4: ");
    assert_refused("in.yaml", &mixed, &[], "line 4 is indented with a tab");
}

#[test]
fn utf16_needs_its_byte_order_mark() {
    let encoded = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_be_bytes));
    assert_eq!(runs("in.txt", encoded("\u{feff}pmc: A")), runs("in.txt", "pmc: A"));
    assert_refused("in.txt", encoded("pmc: A"), &[], "UTF-16 without a byte order mark");
}

#[test]
fn comments_in_json_leave_strings_and_line_numbers_alone() {
    let json = "/* it's\n # two lines */ {\"jobs\": [{ // \"a\n\"pmc\": \"A\", # /* b\n\
                \"quiet\": true# c\n, \"gpu\": 1# d\n, \"kernel\": [\"f#1 // g\", 'h#{1,}',],\n}]}";
    assert_eq!(runs("in.json", json)[0]["filters"]["kernels"], json!(["f#1 // g", "h#{1,}"]));
    assert_refused("in.json", json.replace("kernel", "kernels"), &[], "in.json:6: unknown key");
    assert_refused("in.json", json.replace("\"A\",", "\"A\""), &[], "this is not valid JSON");
}

#[test]
fn yaml_may_be_written_with_braces() {
    assert_eq!(runs("in.yaml", "{jobs: [{pmc: A}]}"), runs("in.txt", "pmc: A"));
}

#[test]
fn empty_filters_mean_all() {
    assert_eq!(
        runs("in.txt", "range: 4\npmc: A\n\ngpu:\nrange:\nkernel :\npmc:"),
        runs("in.txt", "pmc: A")
    );
}

#[test]
fn a_pasted_signature_stays_whole() {
    let signature = "void gemm<float, main::{lambda(int)#1}>(float const*, int)";
    let text = format!("pmc: A\nkernel: {signature}, scan # two");
    let xml = format!("<metric name=A kernel=\"{signature} scan\"/>");
    for content in [text, xml] {
        assert_eq!(runs("in", content)[0]["filters"]["kernels"], json!([signature, "scan"]));
    }
}

#[test]
fn function_lists_choose_the_api_and_its_functions() {
    let text = runs("in.txt", "hip: hipMalloc, hipFree\nhsa:");
    assert_eq!(text[0]["domains"], json!(["hip", "hip-compiler", "kernels", "copies", "memory"]));
    assert_eq!(text[0]["functions"], json!(["hipMalloc", "hipFree"]));
    assert_eq!(text[1]["domains"][0], "hsa-core");
    assert_eq!(text[1]["functions"], json!([]));
    let xml = "<trace name=HSA><parameters list='hsa_queue_create'></parameters></trace><trace name=HIP/>";
    assert_eq!(runs("in.xml", xml)[0]["functions"], json!(["hsa_queue_create", "hip*", "__hip*"]));
}

#[test]
fn the_keys_of_a_job_are_long_options() {
    let yaml = "jobs:\n- &first\n  pmc: A B\n  kernel_iteration_range: [2, [5-7]]\n  kernel_include_regex: a{1,2}\n\
                - {<<: *first, pmc: [C], quiet: yes}\n\
                - {sample_pmc: [D], sample_interval: 1.5ms, hsa_trace: true, output_directory: own}\n";
    let runs = runs("in.yaml", yaml);
    assert_eq!(runs[0]["filters"]["kernel_iterations"], json!([[2, 2], [5, 7]]));
    assert_eq!(runs[1]["filters"]["kernel_include_regex"], "a{1,2}");
    assert_eq!((&runs[1]["counters"], &runs[1]["options"]), (&json!(["C"]), &json!(["--quiet"])));
    assert_eq!(
        (&runs[2]["sample_interval_ns"], &runs[2]["domains"][0]),
        (&json!(1_500_000), &json!("hsa-core"))
    );
    assert_eq!(runs[2]["output_directory"], "own/pass_3");
}

#[test]
fn the_command_line_may_repeat_a_value_but_not_contradict_it() {
    let json = "{\"jobs\": [{\"pmc\": [\"A\", \"B\"],\n\"quiet\": false}]} // the end";
    assert_eq!(runs_with("in.json", json, &["--pmc=A,B"]), runs("in.json", json));
    assert_refused(
        "in.json",
        json,
        &["--pmc=A"],
        "in.json:1: --pmc is \"A,B\" here and \"A\" on the command",
    );
    assert_refused("in.json", json, &["--quiet"], "in.json:2: --quiet is \"false\" here");
    assert_eq!(runs_with("in.txt", "gpu: 2", &["--pmc=A"]), runs("in.txt", "pmc: A\ngpu: 2"));
}

#[test]
fn a_job_adds_to_the_command_line_and_is_checked_with_it() {
    let yaml = "jobs:\n- hsa_core_trace: true\n  virtual_gpus: 2\n  overwrite: true\n- pmc: A\n";
    let runs =
        runs_with("in.yaml", yaml, &["--ctf", "--roctx-trace", "--virtual-gpu", "-d", "out"]);
    assert_eq!(runs[0]["domains"], json!(["hsa-core", "roctx"]));
    assert_eq!(runs[0]["output_directory"], "out/pass_1");
    assert_eq!(runs[1]["domains"], json!(["roctx", "kernels"]));
    assert_refused("in.yaml", yaml, &[], "in.yaml:2: --virtual-gpus needs --virtual-gpu");
    assert_refused(
        "in.yaml",
        yaml,
        &["--append"],
        "in.yaml:4: --overwrite cannot be used with --append",
    );
    assert_refused("in.yaml", "jobs:\n- append: on", &["--overwrite"], "cannot be used with");
}

/// The runs, and the notices.
#[track_caller]
fn accepted_by(tool: &str, content: &str, arguments: &[&str]) -> (Vec<Value>, String) {
    let output = dry_run_as(tool, "in", content, arguments);
    let notices = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{tool}: {content}\n{notices}");
    let runs = serde_json::from_slice::<Value>(&output.stdout).unwrap()["runs"].take();
    (serde_json::from_value(runs).unwrap(), notices)
}

#[test]
fn a_key_that_we_lack_gets_one_notice_under_any_name() {
    let cases = [
        (
            "jobs:\n- {kernel_trace: true, agent_index: absolute, advanced_thread_trace: false, stats: y}",
            0,
        ),
        ("jobs:\n- {kernel_trace: true, att_target_cu: null, output_format: [rocpd]}", 0),
        ("jobs:\n- {kernel_trace: true, scratch_memory_trace: true}", 1),
        ("jobs:\n- {sys_trace: true, advanced_thread_trace: true, att_parse: trace}", 1),
        ("jobs:\n- {pmc: A, perfetto_backend: system}\n- {pmc: B, perfetto_buffer_size: 8}", 1),
        ("jobs:\n- kernel_trace: true\n- scratch_memory_trace: true", 1),
        ("---\nGlobal: {a: 1}\njobs:\n- {pmc: A}", 1),
        ("pmc: A\natt: TARGET_CU=1\nSE_MASK=0x1\nKERNEL=a::b", 1),
    ];
    for tool in ["rocprof-rs", "rocprofv3"] {
        for (content, count) in cases {
            let (_, notices) = accepted_by(tool, content, &[]);
            assert_eq!(
                [notices.lines().count(), notices.matches("not supported").count()],
                [count; 2],
                "{notices}"
            );
        }
    }
}

#[test]
fn what_would_change_the_numbers_or_leave_nothing_is_not_supported() {
    let cases = [
        ("jobs:\n  - pmc_groups: [[A], [B]]", "pmc_groups is not supported: give each group a job"),
        ("jobs:\n  - pc_sampling_unit: time", "in:2: pc_sampling_unit is not supported: "),
        ("jobs:\n  - {pmc: A, extra_counters: more.yaml}", "extra_counters is not supported: "),
        ("pmc: A:device=1 B", "in:1: other counters for each device are not supported"),
        ("jobs:\n  - list_avail: true", "list_avail is not supported: "),
        ("att: TARGET_CU=1\nSE_MASK=0x1", "in:1: att is not supported: "),
        ("pmc: A\nrange: 0 : 0", "in:2: the range \"0:0\" is not supported: "),
    ];
    for (content, expected) in cases {
        assert_refused("in", content, &[], expected);
    }
}

#[test]
fn under_a_tool_s_name_what_it_passes_over_is_left_out() {
    let filters = "pmc: A\nrange: 1:3\ngpu: 1\nkernel: k";
    for (tool, expected) in [
        ("rocprof", json!([{"start": 1, "end": 3}, [1], ["k"]])),
        ("rocprofv2", json!([null, [], ["k"]])),
        ("rocprofv3", json!([null, [], []])),
    ] {
        let (runs, notices) = accepted_by(tool, filters, &[]);
        let filters = &runs[0]["filters"];
        assert_eq!(
            json!([filters["dispatch_range"], filters["gpus"], filters["kernels"]]),
            expected
        );
        assert_eq!(notices.contains("the filter `range`"), tool != "rocprof", "{notices}");
    }
    for nothing in ["range:\ngpu:", "# none", "other: 1", "<metric range=''/>"] {
        assert_eq!(accepted_by("rocprof", nothing, &["--hip-trace"]).0.len(), 1);
    }
    for (tool, content, named) in [
        (
            "rocprof",
            "pmc: A\nkernels: b\nloose words",
            r#"the key "kernels" and the line "loose words" are"#,
        ),
        ("rocprof", "<metric name=A gpus=1/>", r#"the key "gpus" is not supported"#),
        ("rocprofv3", "jobs:\n- {pmc: A, note: b}", r#"the key "note" is not supported"#),
    ] {
        let (runs, notices) = accepted_by(tool, content, &[]);
        assert!(runs[0]["counters"] == json!(["A"]) && notices.contains(named), "{notices}");
    }
}

#[test]
fn an_empty_list_of_counters_is_one_run_that_times_the_kernels() {
    for content in
        ["# times\npmc:\npmc :", "<metric></metric>", "<metric name=''/>", "jobs:\n- pmc: []"]
    {
        for tool in ["rocprof", "rocprofv2", "rocprofv3"] {
            let (runs, _) = accepted_by(tool, content, &[]);
            assert_eq!(
                json!([runs.len(), runs[0]["counters"], runs[0]["domains"]]),
                json!([1, [], ["kernels"]])
            );
        }
    }
}

#[test]
fn a_counter_can_name_its_device() {
    let runs = runs("in.txt", "pmc: A:device=2 B:device=0 B:device=2 A:device=0\npmc: A SQ:4");
    assert_eq!(
        (&runs[0]["counters"], &runs[0]["filters"]["gpus"]),
        (&json!(["A", "B"]), &json!([0, 2]))
    );
    assert_eq!(
        (&runs[1]["counters"], &runs[1]["filters"]["gpus"]),
        (&json!(["A", "SQ:4"]), &json!([]))
    );
}

#[test]
fn rocprofv3_makes_the_passes_of_the_line_before_those_of_the_file() {
    let (runs, _) = accepted_by("rocprofv3", "pmc: B", &["--pmc", "A", "lower", "--", "true"]);
    assert_eq!(json!([runs[0]["counters"], runs[1]["counters"]]), json!([["A", "lower"], ["B"]]));
}

#[test]
fn a_fault_is_refused_with_its_file_line_and_cause() {
    let cases = [
        ("pmc: A\n\nkernels: b", "in:3: unknown key \"kernels\""),
        ("pmc: A\nSQ_WAVES", "in:2: expected `key: values`"),
        ("pmc: A\nrange: 9:3", "in:2: bad range \"9:3\""),
        ("pmc: A\nrange: 1 2", "in:2: bad range"),
        ("pmc: A\ngpu: first", "in:2: \"first\" is not a GPU"),
        ("pmc: A;B", "in:1: \"A;B\" is not a counter"),
        ("pmc: A\n\x1b[2J: x", "in:2: unknown key \"\\u{1b}[2j\""),
        ("# nothing\n", "in: the file asks for nothing"),
        ("pmc: A\n\0", "in:2: this is not a text file"),
        ("<metric name=A\n  gpus=1></metric>", "in:2: unknown key \"gpus\""),
        ("<metric name=A></metric>\n<metric range=\"x\"/>", "in:2: bad range"),
        ("\n<metric name=A>", "in:2: <metric> is never closed"),
        ("<metric name=\"A></metric>", "in:1: the closing \" is missing"),
        (
            "jobs:\n- pmc: A\n  kernel_includ_regex: b",
            "in:3: unknown key \"kernel_includ_regex\": the nearest are kernel_include_regex",
        ),
        ("jobs:\n- pmc: A\n  PMC: B", "in:3: the key \"PMC\" is given twice"),
        ("jobs:\n- pmc: A\n  kernel_include_regex: a(", "in:3: bad regular expression"),
        (
            "jobs:\n- code_objects: some",
            "in:2: \"some\" is not one of the possible values: symbols",
        ),
        ("jobs:\n- input: in", "in:2: unknown key \"input\""),
        ("jobs:\n- pmc: A\n  sample_pmc: B", "in:2: --pmc and --sample-pmc"),
        ("{\"jobs\": [{\"pmc\": \"A\",\n\"kernel_iteration_range\": \"[0]\"}]}", "in:2: bad range"),
        ("{\"job\": []}", "in:1: unknown key \"job\""),
    ];
    for (content, expected) in cases {
        assert_refused("in", content, &[], expected);
    }
    assert_refused("in", b"pmc: A\nkernel: caf\xe9", &[], "in:2: \"caf\u{fffd}\" is not UTF-8");
}

#[test]
fn huge_and_deep_files_are_refused() {
    let padded = |size: usize| format!("pmc: A\n{}", "#".repeat(size - "pmc: A\n".len()));
    assert_eq!(runs("in.txt", padded(1 << 20)).len(), 1);
    assert_refused("in.txt", padded((1 << 20) + 1), &[], "larger than 1 MiB");
    assert_refused("in.txt", "pmc: A\n".repeat(100_000), &[], "in.txt:1001: more than 1000 runs");

    // The root, `jobs` and the job are three levels.
    let nested =
        |n: usize| format!("{{\"jobs\": [{{\"pmc\": {}\"A\"{}}}]}}", "[".repeat(n), "]".repeat(n));
    assert_eq!(runs("in.json", nested(29)).len(), 1);
    let blocks = format!("jobs:\n{}A", "- ".repeat(100_000));
    for deep in [nested(30), nested(100_000), blocks, "<metric>".repeat(33)] {
        assert_refused("in", deep, &[], "nested deeper than 32");
    }
    let doubling = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    assert_refused(
        "in.yaml",
        format!("a0: &a0 x\n{}", doubling.collect::<String>()),
        &[],
        "over 1 MiB",
    );
}
