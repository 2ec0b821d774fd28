use std::fs;

use crate::support::Folder;

const CALLS: &str = "out/CTF_trace/100_hip_api_100";
const METADATA: &str = "out/CTF_trace/metadata";
/// A packet holds 168 of these calls, and the file has six.
const PER_PACKET: u64 = 168;

fn damaged(file: &str, change: impl FnOnce(&mut Vec<u8>)) -> Folder {
    let folder = Folder::with(|trace| {
        (0..6 * PER_PACKET)
            .for_each(|call| _ = trace.call("hipMalloc", 10 * call, Some(10 * call + 5)))
    });
    let mut bytes = fs::read(folder.path(file)).unwrap();
    change(&mut bytes);
    folder.write(file, bytes);
    folder
}

#[track_caller]
fn assert_partial(folder: &Folder, calls: u64, message: &str) {
    let summary = folder.run("stats out --format json").exits(0).says(message).json();
    assert_eq!(
        (summary["partial"].as_bool(), summary["rows"][0]["calls"].as_u64()),
        (Some(true), Some(calls))
    );
    folder.run("check out").exits(1).says(message);
    folder.run("diff out out").exits(2).says(message);
}

#[test]
fn a_cut_file_keeps_its_whole_events() {
    let folder = damaged(CALLS, |bytes| bytes.truncate(2 * 4096 + 60 + 10 * 24));
    assert_partial(
        &folder,
        2 * PER_PACKET + 10,
        "100_hip_api_100, offset 8192: the file is cut short",
    );
}

#[test]
fn reading_resumes_after_a_bad_packet() {
    assert_partial(
        &damaged(CALLS, |bytes| bytes[..8192].fill(0)),
        4 * PER_PACKET,
        "offset 0: no CTF packet",
    );
    assert_partial(
        &damaged(CALLS, |bytes| bytes[4096 + 12..][..8].fill(0xf8)),
        5 * PER_PACKET,
        "offset 4096: impossible packet",
    );
    assert_partial(
        &damaged(CALLS, |bytes| bytes[4096 + 60] = 99),
        5 * PER_PACKET,
        "offset 4156: an event has an id",
    );
    assert_partial(
        &damaged(CALLS, |bytes| bytes[4096 + 65] = 99),
        5 * PER_PACKET,
        "offset 4156: an event is later",
    );
}

#[test]
fn a_stray_file_is_named_and_a_pipe_is_not_opened() {
    let folder = damaged(CALLS, |_| {});
    folder.shell("cd out/CTF_trace; mkfifo pipe; touch empty .hidden; mkdir sub").exits(0);
    folder.run("check out").exits(0);
    folder.write("out/CTF_trace/notes.txt", "hello");
    assert_partial(&folder, 6 * PER_PACKET, "notes.txt, offset 0");
}

#[test]
fn unusable_metadata_is_an_error() {
    damaged(METADATA, |bytes| bytes.truncate(1500))
        .run("stats out")
        .exits(2)
        .says("metadata, offset 1");
    damaged(METADATA, |bytes| *bytes = b"/* CTF 1.8 */ trace {};".to_vec())
        .run("print out")
        .exits(2)
        .says("not the metadata of a rocprof-rs trace");
    let folder = damaged(METADATA, |_| {});
    fs::remove_file(folder.path(METADATA)).unwrap();
    folder.run("check out").exits(2).says("metadata: No such file");
    folder.run("check nowhere").exits(2).says("nowhere");
    Folder::new().run("report .").exits(2).says("holds no trace");
}
