//! A copy of a trace, without its hidden files, that has lost a part.

use std::fs;
use std::path::Path;

use crate::support::{Rocprof, Run};

pub fn remove_hidden_files(run: &Run) {
    Rocprof::other("find").arg(run.path("out")).words("-name .* -delete").run();
}

/// Two passes that need no counters.
pub fn in_two_passes(rocprof: Rocprof) -> Rocprof {
    fs::write(
        rocprof.path("jobs.json"),
        r#"{"jobs": [{"hip_trace": true}, {"marker_trace": true}]}"#,
    )
    .unwrap();
    rocprof.words("-i jobs.json")
}

#[track_caller]
fn complaint(run: &Run, folder: &str) -> String {
    let check = run.then().args(["check", folder]).finish();
    assert_eq!(check.status.code(), Some(1));
    check.stdout
}

/// Where the last packet of a stream file starts.
fn last_packet(bytes: &[u8]) -> usize {
    let next = |&at: &usize| {
        let bits = u64::from_le_bytes(bytes[at + 12..at + 20].try_into().unwrap());
        Some(at + bits as usize / 8).filter(|&next| next < bytes.len())
    };
    std::iter::successors(Some(0), next).last().unwrap()
}

#[test]
fn any_file_is_missed_and_so_is_its_last_packet() {
    let rocprof = Rocprof::on_virtual_gpu().words("--sys-trace --kfd-trace");
    let run = rocprof.steps("kernels 100 download marks 500 exec marks 1").run();
    remove_hidden_files(&run);
    run.then().words("check out").run();
    let trace = run.trace();
    let files = trace.files().into_iter().map(|name| trace.folder.join(name));
    let files = Vec::from_iter(files.filter(|path| path.metadata().unwrap().len() > 0));
    assert!(files.len() >= 8, "{files:?}");
    for path in files {
        let (bytes, name) = (fs::read(&path).unwrap(), path.file_name().unwrap().to_str().unwrap());
        let is_named = |text: String| text.contains(name) || name.contains("_process_");
        fs::remove_file(&path).unwrap();
        assert!(is_named(complaint(&run, "out")), "{name} is gone");
        fs::write(&path, &bytes[..last_packet(&bytes)]).unwrap();
        assert!(is_named(complaint(&run, "out")), "{name} is cut");
        fs::write(&path, bytes).unwrap();
    }
}

#[test]
fn a_process_is_missed_when_all_its_files_are_gone() {
    let twice = ["sh", "-c", r#""$@" say first; "$@""#, "sh"];
    let run = Rocprof::on_virtual_gpu().args(twice).steps("marks 1").run();
    remove_hidden_files(&run);
    let (trace, pid) = (run.trace(), run.pid_of("first"));
    for name in trace.files().iter().filter(|name| name.starts_with(&format!("{pid}_"))) {
        fs::remove_file(trace.folder.join(name)).unwrap();
    }
    let message = format!("all files of process {pid} are gone");
    assert!(complaint(&run, "out/CTF_trace").contains(&message));
    for reader in ["stats out", "print out", "export out -o out.json", "report out"] {
        let read = run.then().words(reader).run();
        assert!((read.stdout + &read.stderr).contains(&message), "{reader}");
    }
}

#[test]
fn a_pass_is_missed_unless_another_is_opened_alone() {
    let run = in_two_passes(Rocprof::on_virtual_gpu()).steps("calls 1 marks 1").run();
    remove_hidden_files(&run);
    run.then().words("check out").run();
    for (gone, kept) in [(1, "out/pass_2"), (2, "out/pass_1")] {
        let pass = run.path("out").join(format!("pass_{gone}"));
        fs::rename(&pass, run.path("away")).unwrap();
        assert!(complaint(&run, "out").contains(&format!("out lacks pass {gone}")));
        run.then().args(["check", kept]).run();
        fs::rename(run.path("away"), &pass).unwrap();
    }
}

#[test]
fn a_trace_says_that_it_is_simulated_whichever_launcher_gave_the_gpu() {
    let is_simulated = |trace: &Path| {
        fs::read_to_string(trace.join("CTF_trace/metadata")).unwrap().contains("\tsimulated = 1;")
    };
    let nested = |outer: &str, inner: &str| {
        let first = Rocprof::bare().words("-d out").steps("marks 1").run();
        assert!(!is_simulated(&first.path("out")));
        first.then().words(outer).arg(crate::support::BINARY).words(inner).steps("kernels 1").run();
        first
    };
    for (outer, inner, trace) in [
        ("--virtual-gpu --no-trace", "-d new", "new"),
        ("--virtual-gpu --no-trace", "-d out --append", "out"),
        ("--virtual-gpu -d outer", "-d new", "new"),
        ("-d new", "--virtual-gpu --no-trace", "new"),
    ] {
        assert!(is_simulated(&nested(outer, inner).path(trace)), "{outer} around {inner}");
    }
}
