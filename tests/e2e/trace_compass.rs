//! The names and fields that Trace Compass and our XML analyses need in order to draw a trace.

use std::collections::HashSet;
use std::fs;

use crate::support::{Rocprof, code_object, only, program};

/// The top-level `KEYWORD { ... };` blocks of the metadata, without white space.
fn blocks(metadata: &str, keyword: &str) -> Vec<String> {
    let opening = format!("\n{keyword} {{");
    let bodies = metadata.split(&opening).skip(1).map(|rest| rest.split("\n};").next().unwrap());
    bodies.map(|body| body.split_whitespace().collect()).collect()
}

#[test]
fn the_metadata_has_what_selects_the_rocm_analyses() {
    let run = Rocprof::on_virtual_gpu().arg("--sys-trace").arg(program("calls.hip")).run();
    let trace = run.trace();
    let metadata = trace.metadata();
    assert!(metadata.starts_with("/* CTF 1.8 */"));

    let env = only(blocks(&metadata, "env"));
    for entry in [
        "tracer_name=\"barectf\";",
        "rocprofiler_version=",
        "producer=\"rocprof-rs\";",
        "layout_version=5;",
    ] {
        assert!(env.contains(entry), "no {entry} in {env}");
    }
    let clock = only(blocks(&metadata, "clock"));
    assert!(clock.contains("freq=1000000000;") && clock.contains("absolute=true;"), "{clock}");

    // Readers other than Trace Compass hide the underscores.
    let streams = blocks(&metadata, "stream");
    let stream =
        |id: u32| only(streams.iter().filter(|stream| stream.starts_with(&format!("id={id};"))));
    assert!(!stream(0).contains("_thread_id;"));
    assert!([2, 3, 4].iter().all(|&id| stream(id).contains("_thread_id;")));
    assert!(stream(6).contains("_agent_id;") && stream(6).contains("_queue_id;"));

    let files = trace.files();
    let pid = run.printed_once("first_call").number("pid");
    let streams = ["hip_api", "hsa_api", "kernel_events", "hip_activity"]
        .map(|kind| format!("{pid}_{kind}_0"));
    for name in
        streams.iter().map(String::as_str).chain(["metrics_stream", "strings_association_stream"])
    {
        assert!(files.iter().any(|file| file == name), "no {name} in {files:?}");
    }
}

#[test]
fn every_operation_directly_follows_its_label_pair() {
    let run = Rocprof::on_virtual_gpu().arg(program("calls.hip")).run();
    let trace = run.trace();
    for (kind, count) in [("_kernel_events_", 1), ("_hip_activity_", 2)] {
        let events = trace.in_files(kind).events;
        let labelled = events.windows(3).filter(|events| events[2].name == "hip_op_begin");
        assert_eq!(labelled.clone().count(), count);
        for [begin, end, operation] in labelled.map(|events| <&[_; 3]>::try_from(events).unwrap()) {
            assert_eq!(
                [&begin.name, &end.name],
                ["hipMemcpy_LaneLabelBegin", "hipMemcpy_LaneLabelEnd"]
            );
            assert_eq!([begin.time, end.time], [operation.time; 2]);
            assert_eq!([begin.number("thread_id"), end.number("thread_id")], [0, 0]);
            assert_eq!(begin.number("correlation_id"), operation.number("correlation_id"));
            assert_eq!(begin.text("kind"), "");
            assert!(operation.number("queue_id") < 1 << 31);
        }
    }

    // Trace Compass looks for the id in the context. There, a real call would claim the operation.
    let events = blocks(&trace.metadata(), "event");
    let name =
        |event: &str| event.split("name=\"").nth(1).unwrap().split('"').next().unwrap().to_owned();
    let with_id = events
        .iter()
        .filter(|event| event.split("fields:=").next().unwrap().contains("_correlation_id;"));
    let expected = ["hipMemcpy_LaneLabelBegin", "hip_op_begin", "hip_op_end", "metrics_values"];
    assert_eq!(
        with_id.map(|event| name(event)).collect::<HashSet<_>>(),
        expected.map(String::from).into()
    );
}

#[test]
fn no_lane_labels_leaves_the_pairs_out() {
    let run = Rocprof::on_virtual_gpu().arg("--no-lane-labels").arg(program("calls.hip")).run();
    let trace = run.trace_with_kernels(1);
    assert!(!trace.events.iter().any(|event| event.name.contains("LaneLabel")));
}

#[test]
fn a_name_that_looks_like_an_address_is_labelled_as_a_function() {
    let rocprof = Rocprof::on_virtual_gpu().arg(program("hsa_loads.c"));
    let run = rocprof.arg("file").arg(code_object("add")).arg("add.kd").run();
    let trace = run.trace();
    let kernel = only(trace.kernels());
    assert_eq!(kernel.name(), "add()");
    let label = kernel.begin.number("kernel_name");
    let exact =
        trace.named("operation_name").into_iter().filter(|name| name.number("label") == label);
    assert_eq!(only(exact).text("name"), "add");
}

#[test]
fn a_thread_s_times_increase_strictly_across_its_hsa_and_kfd_files() {
    let run = Rocprof::on_virtual_gpu()
        .args(["--hsa-trace", "--kfd-trace"])
        .arg(program("calls.hip"))
        .run();
    let trace = run.trace();
    assert!(!trace.calls_of("hsaKmt").is_empty() && !trace.calls_of("hsa_").is_empty());
    // Pairing both kinds on one stack, as Trace Compass does, fails unless they nest.
    assert!(!trace.calls_of("hsa").is_empty());
    let mut seen = HashSet::new();
    for event in trace
        .events
        .iter()
        .filter(|event| event.name.starts_with("hsa") && event.get("thread_id").is_some())
    {
        assert!(seen.insert((event.number("thread_id"), event.time)), "a tie: {event:?}");
    }
}

/// Trace Compass wants one bit more for each float of a sequence than the float has.
#[test]
fn every_sequence_of_floats_is_followed_by_as_many_bytes() {
    let metadata = Rocprof::bare().words("-d out true").run().trace().metadata();
    let floats = metadata.lines().filter(|line| line.starts_with("typealias floating_point"));
    let floats = Vec::from_iter(floats.map(|line| line.rsplit([' ', ';']).nth(1).unwrap()));
    let mut padded = Vec::new();
    for event in metadata.lines().filter(|line| line.starts_with("event {")) {
        // The type and the length of each sequence. That of an array is a number.
        let fields = event.split([';', '{']).filter_map(|field| {
            let (kind, name) = field.trim().split_once(' ')?;
            let length = name.strip_suffix(']')?.split_once('[')?.1;
            length.parse::<u64>().is_err().then_some((kind, length))
        });
        let sequences = Vec::from_iter(fields);
        for (index, (kind, length)) in sequences.iter().enumerate() {
            if floats.contains(kind) {
                assert_eq!(sequences.get(index + 1), Some(&("u8", *length)), "{event}");
                padded.push(event.split('"').nth(1).unwrap());
            }
        }
    }
    assert!(padded.contains(&"metrics_values") && padded.contains(&"metrics_sample"), "{padded:?}");
}

#[test]
fn our_readers_show_no_padding() {
    for counters in ["--pmc=SQ_WAVES", "--sample-pmc=SQ_WAVES"] {
        let rocprof = crate::counters::with_double(Rocprof::on_virtual_gpu());
        let run = rocprof.arg(counters).arg(program("counted.hip")).run();
        for reader in ["print out", "print out --format json", "export out --format json -o -"] {
            let text = run.then().words(reader).run().stdout;
            assert!(text.contains("SQ_WAVES") && !text.contains("padding"), "{counters}, {reader}");
        }
    }
}

/// What `trace_compass.py` finds wrong.
fn complaints(xml: &str, metadata: &str) -> String {
    let python = Rocprof::other("/usr/bin/python3").args(["-c", include_str!("trace_compass.py")]);
    fs::write(python.path("metadata"), metadata).unwrap();
    python.stdin(xml).finish().stderr
}

#[test]
fn the_xml_analyses_name_only_what_exists() {
    let xml = Rocprof::bare().arg("trace-compass-xml").run().stdout;
    let metadata = Rocprof::bare().words("-d out true").run().trace().metadata();
    assert_eq!(complaints(&xml, &metadata), "");

    // Each of these texts is in only one of the two files.
    for (from, to, complaint) in [
        ("</tmfxml>", "", "ParseError"),
        ("location id=\"marks", "location id=\"other", "location marks"),
        ("action=\"list", "action=\"other", "action other"),
        ("<analysis id=\"", "<analysis id=\"other.", "analysis other."),
        ("metrics[17]", "metrics[16]", "counter 17"),
        ("name = \"roctx_mark", "name = \"other", "no event roctx_mark"),
        ("u8 nested;", "u8 other;", "roctx_begin has no nested"),
        ("u32 _agent_id;", "u32 other;", "has no context._agent_id"),
        ("u32 trigger;", "trigger_e trigger;", "has no trigger"),
    ] {
        let said = complaints(&xml.replace(from, to), &metadata.replace(from, to));
        assert!(said.contains(complaint), "{from}: {said}");
    }
}
