//! When something that was asked for is not in the trace, the summary says why.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use crate::support::{BINARY, Rocprof, Run, program, program_with};

#[track_caller]
fn assert_explained(run: &Run, words: &[&str]) {
    let explained = run.stderr.lines().any(|line| words.iter().all(|word| line.contains(word)));
    assert!(explained, "no line of the summary has {words:?}");
}

#[test]
fn a_static_program() {
    let run = Rocprof::on_virtual_gpu().arg(program_with("no_gpu.c", &["-static"])).run();
    assert_eq!(run.stdout, "ran\n");
    assert_explained(&run, &["static"]);
}

#[test]
fn a_setuid_program() {
    let rocprof = Rocprof::on_virtual_gpu();
    let is_root = fs::metadata(rocprof.path("")).unwrap().uid() == 0;
    // The loader ignores preloads only if the owner is another user.
    let run = if is_root {
        let copy = rocprof.path("as_nobody");
        Rocprof::other("cp").args([&program("no_gpu.c"), &copy]).run();
        chown(&copy, Some(65534), None).unwrap();
        fs::set_permissions(&copy, Permissions::from_mode(0o4755)).unwrap();
        rocprof.arg(copy).run()
    } else {
        rocprof.args(["/usr/bin/mount", "--version"]).run()
    };
    assert_explained(&run, &["setuid"]);
}

#[test]
fn a_program_that_never_loads_a_runtime() {
    let run = Rocprof::on_virtual_gpu().arg(program("no_gpu.c")).run();
    assert_explained(&run, &["never loaded"]);
    assert!(run.trace().operations().is_empty());
}

#[test]
fn hip_calls_asked_of_a_program_without_hip() {
    let run = Rocprof::on_virtual_gpu().arg("--hip-trace").arg(program("hsa_copies.c")).run();
    assert_explained(&run, &["HIP", "never loaded"]);
}

#[test]
fn only_what_was_asked_for_is_said_to_be_missing() {
    let rows = [
        ("", "HIP calls; kernels or copies"),
        ("--sys-trace", "HIP calls; HSA calls, kernels or copies"),
        ("--hip-trace=no", "kernels or copies"),
        ("--kernel-trace=no --memory-copy-trace=no", "HIP calls"),
        ("--kernel-trace", "kernels"),
        ("--memory-copy-trace", "copies"),
        ("--hsa-core-trace", "HSA calls"),
        ("--sys-trace --include hsa_init", "HSA calls, kernels or copies"),
        ("--sys-trace --exclude hsa_*", "HIP calls; kernels or copies"),
        ("--roctx-trace", "ROCTx events"),
        ("--roctx-trace --marker-trace=no --kernel-trace", "kernels"),
    ];
    for (flags, expected) in rows {
        let rocprof = Rocprof::on_virtual_gpu().arg("--ctf").args(flags.split_whitespace());
        let run = rocprof.arg(program("no_gpu.c")).run();
        let notes = run.stderr.lines().filter_map(|line| line.trim().strip_prefix("Note: no "));
        let missing = Vec::from_iter(notes.filter_map(|note| note.split(':').next()));
        assert_eq!(missing.join("; "), expected, "{flags}");
    }
}

/// Traces a HIP program where `/dev` holds only what `prepare` puts there, whatever the machine has.
fn with_private_dev(prepare: &str) -> Run {
    let script = format!(
        "mkdir dev && mount --rbind /dev dev && mount -t tmpfs tmpfs /dev && \
         ln -s \"$PWD/dev/null\" \"$PWD/dev/shm\" /dev && {prepare} && \
         exec setpriv --bounding-set=-all \"$@\""
    );
    let rocprof =
        Rocprof::other("unshare").args(["--map-root-user", "--mount", "sh", "-c", &script, "sh"]);
    rocprof.args([BINARY, "-d", "out"]).arg(program("calls.hip")).finish()
}

#[test]
fn no_gpu_suggests_the_virtual_one_and_does_not_switch_it_on() {
    let run = with_private_dev("true");
    assert_explained(&run, &["/dev/kfd", "--virtual-gpu"]);
    assert_eq!(run.status.code(), Some(1));
    let trace = run.trace();
    assert_ne!(trace.calls("hipGetDeviceCount")[0].end.number("retval"), 0);
    assert!(trace.metadata().contains("simulated = 0;"));
}

#[test]
fn no_permission_for_the_gpu() {
    let run = with_private_dev("touch /dev/kfd && chmod 0 /dev/kfd");
    assert_explained(&run, &["/dev/kfd", "ermission"]);
}
