use std::fs;

use rocprof_rs::format::tsdl::{Environment, metadata};

use super::rows::{Query, Row};
use super::*;
use crate::trace::builder::Builder;
use crate::util::format::text;

fn open(builder: Builder) -> (tempfile::TempDir, Trace) {
    let out = tempfile::tempdir().unwrap();
    builder.write(out.path());
    let trace = Trace::open(&find(out.path()).unwrap()[0]).unwrap();
    (out, trace)
}

#[test]
fn pairs_nested_calls_across_clock_wraps() {
    let wrap = 1 << 32;
    let mut builder = Builder::new();
    builder.call("hipDeviceSynchronize", wrap - 5, Some(3 * wrap));
    builder.call("hipMalloc", wrap - 2, Some(wrap + 7));
    builder.call("hipLaunchKernel", wrap + 8, None);
    builder.call("hipMalloc", 4 * wrap, None);
    let (_out, trace) = open(builder);
    let mut calls = Vec::new();
    trace.calls([ApiName::HIP], |call| {
        calls.push(format!("{} {} {:?}", call.name(), call.start, call.end))
    });
    let expected = [
        "hipMalloc 4294967294 Some(4294967303)",
        "hipLaunchKernel 4294967304 None",
        "hipDeviceSynchronize 4294967291 Some(12884901888)",
        "hipMalloc 17179869184 None",
    ];
    assert_eq!(calls, expected);
    assert_eq!(trace.damage(), []);
}

#[test]
fn overlapping_operations_find_their_launches() {
    let mut builder = Builder::new();
    builder.counted_kernel("a", [10, 100, 300], 1, &[1.5, 2.0]);
    builder.kernel("b", 30, 200, 400);
    builder.copy(64, 500, 600);
    let (_out, trace) = open(builder);
    let mut found = Vec::new();
    trace.for_each(&Walk::of_domains(&[Domain::Kernel]), |item| {
        if let Item::Operation(op) = item {
            let name = String::from_utf8_lossy(&op.name);
            found.push(format!(
                "{name} {} {} {:?} {:?} {:?}",
                op.start, op.end, op.launched, op.busy_since, op.counters
            ));
        }
    });
    let expected = [
        "a 100 300 Some(10) None [1.5, 2.0]",
        "b 200 400 Some(30) Some(100) []",
        "CopyHostToDevice 500 600 None Some(500) []",
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_process_sums_its_losses() {
    let mut builder = Builder::new();
    for call in 0..1000 {
        builder.call("hipMalloc", 10 * call, Some(10 * call + 5));
    }
    builder.discard(6);
    builder.count("lost", 4);
    builder.start_process(200, 3, "gfx90a");
    let (_out, trace) = open(builder);
    let facts: Vec<_> =
        trace.processes().iter().map(|p| (p.pid, p.rank, p.lost, p.ending)).collect();
    assert_eq!(facts, [(100, None, 10, Ending::Clean), (200, Some(3), 0, Ending::Open)]);
}

#[test]
fn only_the_layouts_of_calls_are_blanked_out() {
    let described = |source: &[u8]| -> Vec<_> {
        let schema = Schema::parse(source).unwrap();
        let streams = schema.vocabulary.streams.values();
        streams.map(|stream| (stream.class, stream.events.iter().flatten().count())).collect()
    };
    let environment = Environment { host: b"node1", simulated: false, boot_epoch: 0 };
    let mut source = metadata(&environment).into_bytes();
    let mut expected = described(&source);
    for (_, events) in expected.iter_mut().filter(|(class, _)| class.holds_calls()) {
        assert!(std::mem::take(events) > 0);
    }
    schema::blank_out_calls(&mut source);
    assert_eq!(described(&source), expected);
}

#[test]
fn rows_come_by_start_with_their_launch_and_range() {
    let mut builder = Builder::new();
    builder.range("step", 5, 50);
    builder.kernel("void a<int>()", 10, 100, 900);
    builder.copy(64, 500, 600);
    builder.call("hipMalloc", 60, None);
    let (_out, trace) = open(builder);
    let query = Query {
        kernel_names: KernelNames::Short,
        ..Query::of(&[Domain::Kernel, Domain::Copy, Domain::HIP])
    };
    let mut found = Vec::new();
    let Ok(()) = query.by_start(&trace, |row| {
        let (launched, range) = match &row {
            Row::Call(call) => (None, call.range.clone()),
            _ => row.run().map(|run| (run.launched, run.range.clone())).unwrap(),
        };
        let range = range.as_deref().map(text);
        found.push(format!("{} {:?} {launched:?} {range:?}", text(row.name()), row.times()));
        Ok::<_, Infallible>(())
    });
    let expected = [
        r#"hipLaunchKernel (10, Some(20)) None Some("step")"#,
        "hipMalloc (60, None) None None",
        r#"a (100, Some(900)) Some(10) Some("step")"#,
        "CopyHostToDevice (500, Some(600)) None None",
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_rank_does_not_keep_a_process_that_has_yet_to_say_whose_it_is() {
    let mut builder = Builder::empty();
    for (pid, rank) in [(10, 0), (11, 1), (12, 2), (13, -1)] {
        builder.start_process(pid, rank, "gfx90a");
        builder.kernel("tick", 100, 200, 300);
    }
    let (_out, trace) = open(builder);
    let facts = trace.files().iter().find(|file| file.pid == 12 && file.class == Class::Process);
    fs::write(&facts.unwrap().path, "").unwrap();
    let mut trace = Trace::open(trace.folder()).unwrap();
    trace.keep_ranks(&[0]);
    assert_eq!(BTreeSet::from_iter(trace.files().iter().map(|file| file.pid)), [10, 13].into());
}
