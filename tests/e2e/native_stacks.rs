//! Native stacks as the tracer writes them, against libgcc's unwinder and binutils.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use crate::launch_cost::LaunchCost;
use crate::support::{
    Event, Line, Rocprof, Run, Trace, Value, code_object, only, program, program_with,
};

const PROGRAM: &str = "native_stacks.c";
const MOST_FRAMES: usize = 256;

#[derive(Clone, Debug, PartialEq)]
struct Frame {
    /// Empty outside any module.
    path: PathBuf,
    build_id: String,
    modified: u64,
    in_file: u64,
    in_memory: u64,
}

#[derive(Clone, Debug, PartialEq)]
struct Stack {
    frames: Vec<Frame>,
    is_truncated: bool,
}

/// By their ids. No process may have written a module, a frame or a stack twice.
fn stacks(trace: &Trace) -> HashMap<u64, Stack> {
    let by_id = |name, id| -> HashMap<u64, &Event> {
        trace.named(name).into_iter().map(|event| (event.number(id), event)).collect()
    };
    let (modules, frames) = (by_id("module", "module"), by_id("native_frame", "frame"));
    let files = trace.files().into_iter().filter(|name| name.contains("_stacks_"));
    let written = Vec::from_iter(files.flat_map(|name| fs::read(trace.folder.join(name)).unwrap()));
    let frame = |event: &Event| {
        let module = (event.number("module") != 0).then(|| modules[&event.number("module")]);
        let text = |name| module.map_or("", |module| module.text(name));
        let number = |name| module.map_or(0, |module| module.number(name));
        let (in_file, modified) = (event.number("address"), number("modified"));
        let in_memory = in_file + number("bias");
        // For an empty string, babeltrace2 2.0 can show an earlier event's. So the bytes decide.
        let without_id = [text("path").as_bytes(), &[0, 0], &number("bias").to_le_bytes()].concat();
        let lacks_id = written.windows(without_id.len()).any(|bytes| bytes == without_id);
        Frame {
            path: text("path").into(),
            build_id: if lacks_id { "" } else { text("build_id") }.into(),
            modified,
            in_file,
            in_memory,
        }
    };
    // Once for each frame, since the search is slow and deep stacks repeat their frames.
    let frames: HashMap<_, _> = frames.into_iter().map(|(id, event)| (id, frame(event))).collect();
    let stack = |event: &Event| {
        let Value::Array(ids) = event.value("frames") else { panic!("{event:?}") };
        let frames = ids.iter().map(|id| match id {
            Value::Integer(id) => frames[&(*id as u64)].clone(),
            _ => panic!("{event:?}"),
        });
        Stack { frames: frames.collect(), is_truncated: event.number("truncated") != 0 }
    };
    for (name, fields) in [
        ("module", &["pid", "path", "build_id", "bias", "modified"][..]),
        ("native_frame", &["pid", "module", "address"]),
        ("stack", &["pid", "frames", "truncated"]),
    ] {
        let mut seen = HashSet::new();
        for event in trace.named(name) {
            let content: Vec<_> = fields.iter().map(|field| event.value(field)).collect();
            assert!(seen.insert(format!("{content:?}")), "written twice: {event:?}");
        }
    }
    trace.named("stack").into_iter().map(|event| (event.number("stack"), stack(event))).collect()
}

struct Launch {
    id: u64,
    stack: Stack,
    /// As the program has printed them, from the caller of its function `launch` on.
    callers: Vec<u64>,
}

impl Launch {
    /// The recorded frames from that caller on. Before it come `launch` and the HSA function.
    #[track_caller]
    fn recorded_callers(&self) -> &[Frame] {
        let frames = &self.stack.frames;
        let start = frames.iter().take(3).position(|frame| frame.in_memory == self.callers[0]);
        &frames[start.unwrap_or_else(|| panic!("no {:x} in {frames:#x?}", self.callers[0]))..]
    }

    fn addresses(&self) -> Vec<u64> {
        self.recorded_callers().iter().map(|frame| frame.in_memory).collect()
    }

    #[track_caller]
    fn assert_is_whole(&self) {
        assert_eq!(self.addresses(), self.callers, "{:#x?}", self.stack);
        assert!(!self.stack.is_truncated, "{:#x?}", self.stack);
    }
}

/// In the program's order.
fn launches(run: &Run) -> Vec<Launch> {
    let trace = run.trace();
    let (stacks, kernels) = (stacks(&trace), trace.kernels());
    let ids: HashMap<_, _> = (trace.named("launch_context").iter())
        .map(|event| (event.number("correlation_id"), event.number("native_stack")))
        .collect();
    let printed = run.printed("launch");
    assert!(!printed.is_empty() && printed.len() == kernels.len());
    let launch = |line: &Line| {
        let number = line.number("number");
        let kernel = only(kernels.iter().filter(|kernel| kernel.begin.number("grid_x") == number));
        let id = ids[&kernel.correlation_id()];
        let callers = line.text("frames").split_terminator(',').map(|one| one.parse().unwrap());
        Launch { id, stack: stacks[&id].clone(), callers: callers.collect() }
    };
    printed.iter().map(launch).collect()
}

fn command(program: &Path, case: &str) -> Rocprof {
    let rocprof = Rocprof::on_virtual_gpu().args(["--hip-trace", "--stacks=native"]);
    rocprof.arg(program).arg(code_object("loaded")).arg(case)
}

fn launches_of(case: &str) -> Vec<Launch> {
    let run = command(&program(PROGRAM), case).run();
    run.trace().assert_complete();
    launches(&run)
}

fn distinct(launches: &[Launch]) -> usize {
    launches.iter().map(|launch| launch.id).collect::<HashSet<_>>().len()
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn function_at(file: &Path, frame: &Frame) -> String {
    let address = format!("{:x}", frame.in_file);
    let text = output_of(Command::new("addr2line").arg("-fie").arg(file).arg(address));
    // The function that holds any inlined ones comes last, before its line.
    text.lines().nth_back(1).unwrap().into()
}

fn build_id(file: &Path) -> String {
    let notes = output_of(Command::new("readelf").arg("-n").arg(file));
    notes.lines().find_map(|line| line.split_once("Build ID: ")).map_or("", |found| found.1).into()
}

/// As patchelf leaves a library: with its program headers in a segment that is not the first.
fn with_headers_moved(library: &Path) -> Vec<u8> {
    const TABLE_OFFSET: usize = 32;
    let mut bytes = fs::read(library).unwrap();
    let room = bytes.windows(8).position(|text| text == b"room for").unwrap();
    bytes.copy_within(64..64 + 1024, room);
    bytes[TABLE_OFFSET..][..8].copy_from_slice(&room.to_le_bytes());
    bytes
}

#[test]
fn optimised_code_is_unwound_to_its_first_frame_however_it_is_linked() {
    for flags in [&[][..], &["-no-pie", "-Wl,-z,noseparate-code"]] {
        let built = program_with(PROGRAM, flags);
        let rocprof = Rocprof::on_virtual_gpu().args(["--kernel-trace", "--stacks=native"]);
        std::os::unix::fs::symlink(&built, rocprof.path("link")).unwrap();
        let launches =
            launches(&rocprof.arg("./link").arg(code_object("loaded")).arg("shapes").run());
        launches.iter().for_each(Launch::assert_is_whole);
        assert_eq!((launches.len(), distinct(&launches)), (4, 2));

        let path = built.canonicalize().unwrap();
        let own: Vec<_> = launches[0].stack.frames.iter().filter(|one| one.path == path).collect();
        let names: Vec<_> = own.iter().map(|frame| function_at(&path, frame)).collect();
        let expected =
            ["launch", "realigned", "with_base_pointer", "compare", "shapes", "main", "_start"];
        assert_eq!(names, expected);
        assert_eq!(own[0].build_id, build_id(&path));
        assert_eq!(own[0].in_file == own[0].in_memory, !flags.is_empty());
    }
}

#[test]
fn a_stack_past_the_limit_keeps_its_innermost_frames() {
    let (cut, whole): (Vec<_>, _) =
        launches_of("deep").into_iter().partition(|launch| launch.stack.is_truncated);
    whole.iter().for_each(Launch::assert_is_whole);
    assert_eq!(whole.last().unwrap().stack.frames.len(), MOST_FRAMES);
    assert!(cut.len() > 1);
    for launch in cut {
        assert_eq!(launch.stack.frames.len(), MOST_FRAMES);
        assert!(launch.callers[..launch.callers.len() - 1].starts_with(&launch.addresses()));
    }
}

#[test]
fn threads_share_their_stacks() {
    let launches = launches_of("threads");
    launches.iter().for_each(Launch::assert_is_whole);
    assert_eq!((launches.len(), distinct(&launches)), (160, 20));
}

#[test]
fn the_stack_of_a_coroutine_ends_at_its_start() {
    let launches = launches_of("coroutine");
    assert_eq!((launches.len(), distinct(&launches)), (2, 1));
    assert_eq!(launches[0].addresses(), launches[0].callers);
    assert!(launches[0].stack.is_truncated);
}

#[test]
fn the_stack_of_a_handler_goes_on_at_the_interrupted_instruction() {
    let launches = launches_of("handlers");
    launches.iter().for_each(Launch::assert_is_whole);
    assert!(launches.len() > 30);
    assert_eq!(launches.len(), 2 * distinct(&launches));
}

#[test]
fn a_handler_can_record_new_stacks_in_the_middle_of_a_walk_or_jump_out_of_it() {
    let run = command(&program(PROGRAM), "interruptions").run();
    let trace = run.trace();
    let stacks = stacks(&trace);
    let returned = run.printed("returned");
    assert!(returned.len() < 12 && returned[1].number("steps") > 300, "{returned:?}");
    let ids = trace.named("call_context").into_iter().map(|event| event.number("native_stack"));
    let (plain, in_handler): (Vec<_>, Vec<_>) = ids.partition(|id| stacks[id].frames.len() < 9);
    assert!(plain.len() >= returned.len() && plain.iter().all(|id| *id == plain[0]));
    assert!(in_handler.iter().collect::<HashSet<_>>().len() > 64);
    assert!(!stacks[&plain[0]].is_truncated);
}

#[test]
fn a_stack_is_cut_where_its_tables_are_missing_or_wrong() {
    let launches = launches_of("bad_tables");
    assert_eq!(launches.len(), 14);
    for (index, launch) in launches.iter().enumerate() {
        let frames = launch.recorded_callers();
        assert!(launch.stack.is_truncated && frames.iter().all(|frame| *frame == frames[0]));
        let (is_generated, is_circle) = (index % 7 == 5, index % 7 == 6);
        assert_eq!(frames[0].path == Path::new(""), is_generated);
        assert_eq!(frames.len() > 1, is_circle, "{frames:#x?}");
    }
}

#[test]
fn a_library_is_told_from_the_one_that_had_its_name_and_address() {
    // The second pair does not announce itself to the tracer, and has no build ids.
    for flags in [&[][..], &["-nostartfiles", "-Wl,--build-id=none"]] {
        let files = ["-DROOM=1000", "-DROOM=3000"]
            .map(|room| program_with("native_stacks_plugin.c", &[flags, &[room]].concat()));
        let rocprof = command(&program(PROGRAM), "plugins");
        for (file, (name, seconds)) in files.iter().zip([("one", 1), ("other", 2)]) {
            fs::write(rocprof.path(name), with_headers_moved(file)).unwrap();
            let time = UNIX_EPOCH + Duration::from_secs(seconds);
            fs::File::open(rocprof.path(name)).unwrap().set_modified(time).unwrap();
        }
        // The first load lets the tracer map what it needs, which would move the second.
        let run = rocprof.args(["one", "one", "other", "one"]).run();
        let launches = launches(&run);
        launches.iter().for_each(Launch::assert_is_whole);
        for (launch, index) in launches.iter().zip([0, 0, 0, 0, 1, 1, 0, 0]) {
            let frame = &launch.recorded_callers()[0];
            assert_eq!(frame.path, run.path("plugin.so").canonicalize().unwrap());
            assert_eq!(frame.build_id, build_id(&files[index]));
            let seconds = if frame.build_id.is_empty() { index as u64 + 1 } else { 0 };
            assert_eq!(frame.modified, seconds * 1_000_000_000);
            assert_eq!(function_at(&files[index], frame), "run");
        }
        let [one, other, again] = [3, 5, 7].map(|index| &launches[index]);
        assert_eq!(one.callers, other.callers, "the address was not used again");
        assert!(one.id != other.id && one.id == again.id);
    }
}

#[test]
fn a_new_stack_does_not_wait_for_the_loader() {
    let run = command(&program(PROGRAM), "loader_is_busy").run();
    let trace = run.trace();
    let (stacks, calls) = (stacks(&trace), trace.named("call_context"));
    let [before, meanwhile] = [0, 1].map(|index| &stacks[&calls[index].number("native_stack")]);
    assert_eq!(meanwhile.frames.len(), before.frames.len() + 4);
    assert!(!meanwhile.is_truncated);
}

#[test]
fn a_forked_child_writes_its_own_stacks() {
    let run = command(&program(PROGRAM), "forks").run();
    let trace = run.trace();
    let (stacks, calls) = (stacks(&trace), trace.named("call_context"));
    let owner = |id| only(trace.named("stack").into_iter().filter(|one| one.number("stack") == id));
    let ids: Vec<_> = calls.iter().map(|call| call.number("native_stack")).collect();
    assert_eq!((ids.len(), ids.iter().collect::<HashSet<_>>().len()), (3, 2));
    for (call, id) in calls.iter().zip(&ids) {
        assert_eq!(owner(*id).number("pid"), call.number("pid"));
        assert_eq!(stacks[id], stacks[&ids[0]]);
    }
}

#[test]
fn stacks_survive_a_kill() {
    let run = command(&program(PROGRAM), "killed").finish();
    assert!(!run.status.success());
    launches(&run).iter().for_each(Launch::assert_is_whole);
}

#[test]
fn a_stack_whose_modules_cannot_be_listed_is_reported_as_missing() {
    let run = command(&program(PROGRAM), "no_descriptors").run();
    let trace = run.trace();
    assert!(only(trace.missing()).contains("native stacks are missing"));
    let contexts = trace.named("launch_context");
    let [.., lacking, later] = contexts[..] else { panic!("{contexts:?}") };
    assert_eq!(lacking.number("native_stack"), 0);
    assert!(!stacks(&trace)[&later.number("native_stack")].is_truncated);
}

#[test]
fn a_known_stack_costs_no_allocation_or_system_call() {
    let cost = LaunchCost::of("launch", &["--stacks=native"]);
    cost.assert_adds_only_instructions(1600);
    let stacks = stacks(&cost.run.trace());
    let frames = stacks.values().flat_map(|stack| &stack.frames);
    assert!(frames.clone().all(|frame| !frame.path.to_string_lossy().contains("-tracer-")));
    assert!(frames.count() > 0 && stacks.values().all(|stack| !stack.is_truncated));
}
