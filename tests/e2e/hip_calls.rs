//! HIP calls: which are recorded, with what arguments and results, and when.

use std::collections::HashSet;

use crate::support::{Rocprof, Run, Stack, Trace, is_close, only, program};

fn traced_calls() -> (Run, Trace) {
    let run = Rocprof::on_virtual_gpu().arg(program("calls.hip")).run();
    let trace = run.trace_with_kernels(1);
    (run, trace)
}

#[test]
fn exactly_the_calls_of_the_program_are_recorded_in_order() {
    let (run, trace) = traced_calls();
    let expected = "hipGetDeviceCount hipGetDeviceProperties hipDeviceGetAttribute \
        hipCreateChannelDesc hipGetErrorName hipMalloc hipStreamCreateWithFlags hipEventCreate \
        hipEventCreate hipEventRecord hipLaunchKernel hipEventRecord hipEventSynchronize \
        hipEventElapsedTime hipMemset3D hipMemcpy hipFree hipSetDevice hipMalloc \
        hipDeviceGetByPCIBusId hipDeviceGetByPCIBusId";
    let calls = trace.calls_of("hip");
    assert_eq!(calls.iter().map(|call| call.name).collect::<Vec<_>>().join(" "), expected);
    assert!(trace.unfinished_calls().is_empty());

    let first = run.printed_once("first_call");
    assert!(
        calls
            .iter()
            .all(|call| call.begin.numbers(["pid", "thread_id"]) == [first.number("pid"); 2])
    );
    assert_eq!(trace.count("hip_events"), trace.in_files("_hip_api_").events.len() as u64);

    let (before, after) = (first.number("before"), first.number("after"));
    let (begin, end) = (calls[0].begin.time, calls[0].end.time);
    assert!(before <= begin || is_close(before, begin), "{begin} is before {before}");
    assert!(end <= after || is_close(end, after), "{end} is after {after}");
}

#[test]
fn arguments_have_their_names_types_and_values() {
    let (run, trace) = traced_calls();
    let (memory, launch) = (run.printed_once("memory"), run.printed_once("launch"));
    let begin = |name| trace.calls(name)[0].begin;

    assert_eq!(begin("hipMalloc").numbers(["ptr", "size"]), [memory.number("slot"), 65536]);
    assert_eq!(begin("hipSetDevice").signed("deviceId"), -3);
    assert_eq!(begin("hipDeviceGetAttribute").text("attr"), "hipDeviceAttributeWarpSize");
    let record = begin("hipEventRecord").numbers(["event", "stream"]);
    assert_eq!(record, [launch.number("start"), launch.number("stream")]);

    let copy = begin("hipMemcpy");
    let address = memory.number("address");
    assert_eq!(copy.numbers(["dst", "src", "sizeBytes"]), [address + 8192, address, 4096]);
    assert_eq!(copy.text("kind"), "hipMemcpyDeviceToDevice");

    // A dim3 travels in registers, and these two structures on the stack.
    let kernel = begin("hipLaunchKernel");
    assert_eq!([kernel.xyz("numBlocks"), kernel.xyz("dimBlocks")], [[7, 5, 3], [16, 4, 2]]);
    assert_eq!(kernel.numbers(["sharedMemBytes", "stream"]), [512, launch.number("stream")]);
    let fill = begin("hipMemset3D");
    assert_eq!(fill.numbers(["pitchedDevPtr_ptr", "pitchedDevPtr_ysize"]), [address, 8]);
    assert_eq!(fill.signed("value"), -7);
    assert_eq!(fill.numbers(["extent_width", "extent_height", "extent_depth"]), [256, 8, 4]);

    let lookups = trace.calls("hipDeviceGetByPCIBusId");
    assert_eq!(lookups[0].begin.text("pciBusId"), "no \"such\" bus");
    assert_eq!(lookups[1].begin.text("pciBusId"), "z".repeat(1024));

    let ran = only(trace.kernels()).begin;
    assert_eq!(ran.text("kernel_name"), "stencil(float*)");
    assert_eq!((ran.xyz("grid"), ran.number("lds")), ([112, 20, 6], 1024 + 512));
}

#[test]
fn end_events_hold_the_result_and_the_main_out_value() {
    let (run, trace) = traced_calls();
    let (launch, failures) = (run.printed_once("launch"), run.printed_once("failures"));
    let end = |name, index: usize| trace.calls(name)[index].end;

    let address = run.printed_once("memory").number("address");
    assert_eq!(end("hipMalloc", 0).numbers(["retval", "ptr"]), [0, address]);
    assert_eq!(end("hipMalloc", 1).numbers(["retval", "ptr"]), [failures.number("too_large"), 0]);
    assert_eq!(end("hipSetDevice", 0).number("retval"), failures.number("bad_device"));
    assert_eq!(end("hipGetDeviceCount", 0).number("count"), 1);
    assert_eq!(end("hipStreamCreateWithFlags", 0).number("stream"), launch.number("stream"));
    assert_eq!(end("hipEventCreate", 1).number("event"), launch.number("stop"));
    let name = run.printed_once("error_name").number("address");
    assert_eq!(end("hipGetErrorName", 0).number("retval"), name);
    let ms: f64 = launch.text("ms").parse().unwrap();
    assert!((end("hipEventElapsedTime", 0).real("ms") / ms - 1.0).abs() < 1e-4);
}

#[test]
fn the_trace_names_every_described_function() {
    let run = Rocprof::on_virtual_gpu()
        .arg("--sys-trace")
        .args([program("launches.hip"), "1".into()])
        .run();
    let trace = run.trace();
    let descriptions = [
        ("hip_function_name", include_str!("../../metadata/hip.api")),
        ("hsa_function_name", include_str!("../../metadata/hsa.api")),
    ];
    for (event, description) in descriptions {
        let functions = description.lines().filter_map(|line| line.strip_prefix("function "));
        let described: HashSet<_> = functions.map(|line| line.split(' ').next().unwrap()).collect();
        let named: HashSet<_> = trace.named(event).iter().map(|event| event.text("name")).collect();
        assert!(described.len() > 200);
        assert_eq!(named, described);
    }
}

#[test]
fn hsa_calls_nest_in_the_hip_call_that_made_them() {
    let run = Rocprof::on_virtual_gpu().arg("--sys-trace").arg(program("copies.hip")).run();
    let trace = run.trace();
    let upload = only(trace.calls("hipMemcpyAsync"));
    let mut inner = trace.calls_of("hsa_amd_memory_async_copy");
    inner.retain(|call| upload.encloses(call));
    assert_eq!(only(inner).correlation_id(), upload.correlation_id());
    assert_eq!(trace.count("hsa_events"), trace.in_files("_hsa_api_").events.len() as u64);
}

#[test]
fn the_process_its_runtimes_and_its_gpus_are_described() {
    let launches = program("launches.hip");
    let run = Rocprof::on_virtual_gpu().args(["--virtual-gpus", "2"]).arg(&launches).arg("1").run();
    let (trace, log) = (run.trace(), run.gpu_log());

    let (start, printed) = (only(trace.named("process_start")), run.printed_once("process"));
    assert_eq!(start.numbers(["pid", "ppid"]), [printed.number("pid"), printed.number("ppid")]);
    assert_eq!(start.text("command"), format!("{} 1", launches.display()));
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert_eq!(start.text("host"), host.trim_end());
    assert_eq!(only(trace.named("process_end")).number("clean"), 1);
    assert_eq!(start.text("sources"), "hip,rccl,roctx,kernels,copies,memory");

    let agents = trace.named("agent");
    for (agent, gpu) in agents.iter().zip(log.of("device")) {
        assert_eq!(agent.number("gpu_id"), gpu.number("gpu_id"));
        let units = ["compute_units", "simds_per_unit", "waves_per_unit", "lds_per_unit"];
        assert_eq!(agent.numbers(units), [104, 4, 32, 65536]);
    }
    let nodes: Vec<_> =
        log.of("device").map(|gpu| [gpu.number("gpu"), gpu.number("node")]).collect();
    assert_eq!(
        agents.iter().map(|agent| agent.numbers(["agent_id", "node"])).collect::<Vec<_>>(),
        nodes
    );
    assert!(
        agents.iter().all(|agent| agent.text("gfx") == "gfx90a" && !agent.text("name").is_empty())
    );

    let hip_route = if Stack::version() < [6, 1] { "symbols" } else { "scan" };
    let hip_version = Stack::version().map(|number| format!("{number}.")).concat();
    let runtimes = [
        ("hip", "libamdhip64.so", hip_route, hip_version.as_str()),
        ("hsa", "libhsa-runtime64.so", "onload", "1."),
    ];
    for (name, file, route, version) in runtimes {
        let runtime = only(trace.runtimes(name));
        assert_eq!(std::fs::canonicalize(runtime.text("path")).unwrap(), Stack::library(file));
        assert_eq!(runtime.text("route"), if Stack::registers(file) { "register" } else { route });
        assert!(runtime.text("version").starts_with(version), "{runtime:?}");
    }
}
