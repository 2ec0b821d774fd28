//! CTF traces of other producers.

use std::fs;

use crate::support::{Folder, here};

#[test]
fn every_reader_names_the_producer() {
    let env = |entries: &str| {
        format!("/* CTF 1.8 */\ntrace {{ major = 1; }};\nenv {{\n{entries}\n}};\n").into_bytes()
    };
    // LTTng puts its text in packets, each behind a binary header.
    let header = [0x57, 0x1d, 0xd1, 0x75, 0, 0xff, 0];
    let lttng =
        [&header[..], &env("trace_name = \"rocprof-rs\"; tracer_name = \"lttng-ust\";")].concat();
    let cases = [
        ("ust/uid/1000/64-bit", lttng, "LTTng (lttng-ust)"),
        ("kernel", b"\x1e{\"type\": \"preamble\"}\x1e{\"environment\": {\"tracer_name\": \"lttng-modules\"}}".into(), "LTTng (lttng-modules)"),
        ("trace-42", env("tracer_name = \"barectf\"; rocprofiler_version = \"2.0\";"), "the CTF plugin of rocprof or rocprofv2"),
        ("CTF_trace", env("tracer_name = \"barectf\";"), "barectf"),
        ("", env("tracer_name = \"perf\x1b[2J\";"), "perf\\u{1b}[2J"),
        ("", [env(""), b"stream { };".into()].concat(), "a tracer that does not name itself"),
    ];
    for (place, metadata, producer) in cases {
        let folder = Folder::new();
        fs::create_dir_all(folder.path("out").join(place)).unwrap();
        fs::write(folder.path("out").join(place).join("metadata"), metadata).unwrap();
        let commands = [
            "stats out",
            "check out",
            "print out",
            "analyze out",
            "hang out",
            "diff out out",
            "export out -o a.db",
            "report out -o a.html",
            "recover out",
        ];
        for command in commands {
            let output = folder.run(command).says(&format!("this is a trace of {producer}"));
            assert_eq!(output.code, 2, "{command}");
        }
    }
}

#[test]
fn our_own_metadata_is_not_blamed_on_another_when_it_is_cut_short() {
    let whole = fs::read_to_string(here("data/layout-5/CTF_trace/metadata")).unwrap();
    let folder = Folder::new();
    for line in ["tracer_major", "producer"] {
        folder.write("metadata", &whole[..whole.find(line).unwrap()]);
        folder.run("stats .").exits(2).says("this is not the metadata of a rocprof-rs trace");
    }
}
