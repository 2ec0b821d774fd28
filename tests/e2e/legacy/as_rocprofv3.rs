//! What the files hold under the name `rocprofv3`, compared with the trace and with each other.

use std::collections::BTreeSet;

use rusqlite::Connection;
use rusqlite::types::FromSql;
use serde_json::Value;

use super::files::KERNEL;
use super::{Csv, called, old_in, read_json, results};
use crate::counters::{sq_waves, with_double};
use crate::support::{Run, only, program};

const ALL_FORMATS: &str = "--stats -f csv json rocpd -d out -o a --";

fn column<T: FromSql>(run: &Run, query: &str) -> Vec<T> {
    let database = Connection::open(run.path("out/a_results.db")).unwrap();
    let mut statement = database.prepare(query).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn numbers(run: &Run, query: &str) -> Vec<u64> {
    column::<i64>(run, query).into_iter().map(i64::cast_unsigned).collect()
}

fn csv(run: &Run, name: &str) -> Csv {
    Csv::read(run, &format!("out/a_{name}.csv"))
}

fn process(run: &Run) -> Value {
    only(read_json(run, "out/a_results.json")["rocprofiler-sdk-tool"].as_array().unwrap()).clone()
}

/// The number at `pointer` in each item of a list.
fn each(list: &Value, pointer: &str) -> Vec<u64> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|it| it.pointer(pointer).unwrap().as_u64().unwrap())
        .collect()
}

#[test]
fn the_three_formats_agree_with_the_trace_on_kernels_copies_and_streams() {
    let rocprof = called("rocprofv3").words("--virtual-gpu --virtual-gpus 2 -r").words(ALL_FORMATS);
    let run = rocprof.arg(program("streams.hip")).run();
    let (trace, json, kernels) = (run.trace(), process(&run), csv(&run, "kernel_trace"));
    assert_eq!(kernels.numbers("Grid_Size_X")[..9], [1, 2, 3, 7, 8, 10, 12, 13, 14]);
    let streams = kernels.numbers("Stream_Id");
    assert_eq!((&streams[..3], &streams[4..6]), (&[0, 2, 2][..], &[1, 1][..]));
    assert_eq!(BTreeSet::from_iter(&streams[..9]).len(), 7, "{streams:?}");
    let starts = BTreeSet::from_iter(trace.kernels().iter().map(|it| it.begin.time));
    assert_eq!(BTreeSet::from_iter(kernels.numbers("Start_Timestamp")), starts);
    for (name, in_json, in_database) in [
        ("Start_Timestamp", "/start_timestamp", "start"),
        ("End_Timestamp", "/end_timestamp", "end"),
        ("Stream_Id", "/stream_id/handle", "stream_id"),
        ("Correlation_Id", "/correlation_id/internal", "stack_id"),
        ("Thread_Id", "/thread_id", "tid"),
        ("Queue_Id", "/dispatch_info/queue_id/handle", "queue_id"),
        ("Dispatch_Id", "/dispatch_info/dispatch_id", "dispatch_id"),
        ("Kernel_Id", "/dispatch_info/kernel_id", "kernel_id"),
        ("Grid_Size_X", "/dispatch_info/grid_size/x", "grid_x"),
    ] {
        let expected = kernels.numbers(name);
        assert_eq!(each(&json["buffer_records"]["kernel_dispatch"], in_json), expected, "{name}");
        assert_eq!(
            numbers(&run, &format!("SELECT {in_database} FROM kernels ORDER BY id")),
            expected
        );
    }
    let calls = json["buffer_records"]["hip_api"].as_array().unwrap().iter();
    let launch = only(
        calls.filter(|it| it["correlation_id"]["internal"] == kernels.numbers("Correlation_Id")[1]),
    );
    assert!(launch["stream_id"]["handle"] == 2 && !kernels.numbers("Queue_Id").contains(&0));
    let symbol = &json["kernel_symbols"][kernels.numbers("Kernel_Id")[0] as usize];
    assert_eq!([&symbol["kernel_name"], &symbol["truncated_kernel_name"]], ["_Z4tickv.kd", "tick"]);

    let sizes = BTreeSet::from_iter(trace.copies().iter().map(|it| it.begin.number("bytes")));
    assert_eq!(BTreeSet::from_iter(each(&json["buffer_records"]["memory_copy"], "/bytes")), sizes);
    assert_eq!(BTreeSet::from_iter(numbers(&run, "SELECT size FROM memory_copies")), sizes);
    let upload = "SELECT name || src_agent_type || dst_agent_type || stream_id FROM memory_copies";
    assert_eq!(
        column::<String>(&run, &format!("{upload} WHERE size = 4 << 20")),
        ["MEMORY_COPY_HOST_TO_DEVICECPUGPU1"]
    );
    assert_eq!(csv(&run, "memory_copy_stats").calls_of("MEMORY_COPY_HOST_TO_DEVICE"), 1);

    let agents = csv(&run, "agent_info");
    assert_eq!(
        (agents.column("Agent_Type"), agents.numbers("Node_Id")),
        (vec!["CPU", "GPU", "GPU"], vec![0, 1, 2])
    );
    let seen = &trace.named("agent")[0];
    assert_eq!(
        (agents.numbers("Cu_Count")[1], agents.numbers("Gpu_Id")[1]),
        (seen.number("compute_units"), seen.number("gpu_id"))
    );
    assert_eq!((agents.numbers("Wave_Front_Size")[2], agents.column("Name")[2]), (64, "gfx90a"));
    let clocks = agents.numbers("Max_Engine_Clk_Fcompute");
    assert_eq!(
        (&each(&json["agents"], "/max_engine_clk_fcompute"), &clocks[..]),
        (&clocks, &[0, 1700, 1700][..])
    );
    assert_eq!(
        numbers(&run, "SELECT extdata ->> 'max_engine_clk_fcompute' FROM rocpd_info_agent"),
        clocks
    );
}

#[test]
fn calls_markers_and_allocations_have_the_sdk_s_kinds_and_ids_of_their_own() {
    let run = old_in(called("rocprofv3"), &format!("-s {ALL_FORMATS}")).run();
    let (trace, json, calls) = (run.trace(), process(&run), csv(&run, "hip_api_trace"));
    assert_eq!(
        BTreeSet::from_iter(calls.column("Domain")),
        ["HIP_COMPILER_API_EXT", "HIP_RUNTIME_API_EXT"].into()
    );
    let records = json["buffer_records"]["hip_api"].as_array().unwrap();
    let names = records.iter().map(|record| {
        let [kind, operation] =
            ["kind", "operation"].map(|key| record[key].as_u64().unwrap() as usize);
        json["strings"]["buffer_records"][kind]["operations"][operation].as_str().unwrap()
    });
    assert_eq!(Vec::from_iter(names), calls.column("Function"));
    assert_eq!(json["strings"]["buffer_records"][21]["kind"], "HIP_RUNTIME_API_EXT");

    let lists = ["hip_api_trace", "hsa_api_trace", "marker_api_trace"];
    let mut ids = lists.map(|list| csv(&run, list).numbers("Correlation_Id")).concat();
    ids.sort();
    assert!(ids[0] > 0 && ids.is_sorted_by(|a, b| a < b));
    assert_eq!(numbers(&run, "SELECT stack_id FROM regions ORDER BY 1"), ids);
    let launches = "SELECT regions.name FROM regions JOIN kernels USING (stack_id)";
    assert_eq!(column::<String>(&run, launches), ["hipLaunchKernel"; 3]);
    assert_eq!(
        column::<String>(&run, "SELECT value FROM region_args WHERE name = 'numBlocks_x'"),
        ["1", "2", "3"]
    );
    let range =
        "SELECT extdata ->> 'message' FROM regions WHERE category = 'MARKER_CORE_RANGE_API'";
    assert_eq!(column::<String>(&run, range), ["hot"]);
    assert_eq!(json["strings"]["marker_api"][0]["value"], "hot");
    assert_eq!(
        each(&json["strings"]["marker_api"], "/key"),
        csv(&run, "marker_api_trace").numbers("Correlation_Id")
    );

    let (allocations, mallocs) = (csv(&run, "memory_allocation_trace"), trace.calls("hipMalloc"));
    assert_eq!(allocations.numbers("Allocation_Size"), [4096, 1, 2, 3]);
    assert_eq!(allocations.column("Agent_Id"), ["Agent 1"; 4]);
    assert_eq!(
        allocations.numbers("Start_Timestamp"),
        Vec::from_iter(mallocs.iter().map(|it| it.begin.time))
    );

    let domains = csv(&run, "domain_stats");
    assert!(domains.numbers("TotalDurationNs").is_sorted_by(|a, b| a >= b));
    let counts = [
        ("HIP_API", calls.rows.len()),
        ("HSA_API", trace.calls_of("hsa_").len()),
        ("KERNEL_DISPATCH", 3),
        ("MARKER_API", 1),
        ("MEMORY_ALLOCATION", 4),
    ];
    for (domain, count) in counts {
        assert_eq!(domains.calls_of(domain), count as u64, "{domain}");
        let summary =
            only(json["summary"].as_array().unwrap().iter().filter(|it| it["domain"] == domain));
        assert_eq!(summary["stats"]["count"], count);
    }
}

#[test]
fn a_release_has_the_times_of_its_call_and_no_agent() {
    let rocprof =
        called("rocprofv3").words("--virtual-gpu --memory-allocation-trace").words(ALL_FORMATS);
    let run = rocprof.arg(program("calls.hip")).run();
    let frees = "SELECT start FROM memory_allocations WHERE type = 'FREE' AND agent_name IS NULL";
    let trace = run.trace();
    let mut calls = trace.calls("hipFree");
    calls.retain(|call| call.begin.number("ptr") != 0 && call.end.number("retval") == 0);
    let calls = Vec::from_iter(calls.iter().map(|call| call.begin.time));
    assert!(numbers(&run, "SELECT id FROM regions").is_empty());
    assert!(!calls.is_empty());
    assert_eq!(numbers(&run, &format!("{frees} ORDER BY 1")), calls);
}

#[test]
fn counters_alone_bring_no_list_of_kernels() {
    let line =
        "--pmc SQ_WAVES:device=0 --kernel-iteration-range 0-1 3 -f csv json rocpd -d out -o a --";
    let run = old_in(with_double(called("rocprofv3")), line).run();
    let files =
        "out/a_agent_info.csv out/a_counter_collection.csv out/a_results.db out/a_results.json";
    assert_eq!(results(&run).join(" "), files);
    let values = [64, 192].map(sq_waves);
    assert_eq!(csv(&run, "counter_collection").numbers("Dispatch_Id"), [1, 3]);
    assert_eq!(numbers(&run, "SELECT dispatch_id FROM kernels"), [1, 3]);
    let query = "SELECT value FROM counters_collection WHERE counter_name = 'SQ_WAVES' ORDER BY dispatch_id";
    assert_eq!(column::<f64>(&run, query), values);
    let json = process(&run);
    let record = &json["callback_records"]["counter_collection"][1]["records"][0];
    assert_eq!(
        (&record["value"], &record["counter_id"]),
        (&values[1].into(), &json["counters"][0]["id"])
    );
}

#[test]
fn kernels_and_agents_are_named_as_asked() {
    for (flags, names, agent) in [
        ("-M -A absolute", ["_Z4stepIfEvPT_.kd"; 3], "Agent 1"),
        ("--kokkos-trace --agent-index=type-relative", [KERNEL, "hot", KERNEL], "GPU 0"),
    ] {
        let run =
            old_in(called("rocprofv3"), &format!("--kernel-trace {flags} {ALL_FORMATS}")).run();
        let kernels = csv(&run, "kernel_trace");
        assert_eq!(
            (kernels.column("Kernel_Name"), kernels.column("Agent_Id")[0]),
            (names.into(), agent)
        );
        assert!(csv(&run, "kernel_stats").calls_of(names[1]) > 0);
    }
}

#[test]
fn each_gpu_has_its_own_symbols_and_a_hidden_one_is_not_visible() {
    let rocprof = called("rocprofv3").env("ROCR_VISIBLE_DEVICES", "2,1");
    let rocprof = rocprof.words("--virtual-gpu --virtual-gpus 3 --kernel-trace").words(ALL_FORMATS);
    let run = rocprof.arg(program("gpus.hip")).run();
    let query = "SELECT DISTINCT 10 * kernels.agent_abs_index + code_objects.agent_abs_index
        FROM kernels JOIN code_objects ON code_object_id = code_objects.id ORDER BY 1";
    assert_eq!(numbers(&run, query), [22, 33]);
    assert_eq!(each(&process(&run)["agents"], "/runtime_visibility/hip"), [1, 0, 1, 1]);
}

#[test]
fn marks_are_counted_and_the_command_keeps_its_words() {
    let rocprof = called("rocprofv3").words("--virtual-gpu --marker-trace").words(ALL_FORMATS);
    let run = rocprof.steps("marks 3 say").arg("a b").run();
    assert_eq!(csv(&run, "domain_stats").calls_of("MARKER_API"), 3);
    assert_eq!(
        column::<String>(&run, "SELECT extdata ->> 'message' FROM samples"),
        ["0", "1", "2"]
    );
    assert_eq!(process(&run)["metadata"]["command"][4], "a b");
}
