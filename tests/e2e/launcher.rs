//! The launcher as a transparent prefix, and what it refuses before anything runs.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::support::{BINARY, Rocprof, Run, Trace, only, program};

#[test]
fn arguments_streams_and_status_are_those_of_an_untraced_run() {
    let script = r#"printf '[%s]' "$@" > arguments; cat; echo oops >&2; exit 42"#;
    let rocprof = Rocprof::bare().args(["--quiet", "sh", "-c", script, "sh"]).stdin("from stdin\n");
    let arguments = ["two words", "", "$HOME", "*", "--quiet", "--", "-d"];
    let run = rocprof.args(arguments).arg(OsStr::from_bytes(b"\xff")).finish();
    assert_eq!(run.status.code(), Some(42));
    assert_eq!(
        fs::read(run.path("arguments")).unwrap(),
        b"[two words][][$HOME][*][--quiet][--][-d][\xff]"
    );
    assert_eq!(run.stdout, "from stdin\n");
    assert!(run.stderr.starts_with("oops\n"));
}

#[test]
fn a_double_dash_ends_the_options() {
    let run = Rocprof::bare().args(["--", "echo", "--help"]).args(["-d", "x"]).run();
    assert_eq!(run.stdout, "--help -d x\n");
}

#[test]
fn the_trace_goes_to_rocprof_out_by_default() {
    let run = Rocprof::bare().arg(program("markers.c")).arg("balanced").run();
    let trace = Trace::read(&run.path("rocprof-out/CTF_trace"));
    assert_eq!(trace.named("roctx_mark").len(), 1);
}

#[test]
fn a_program_that_changes_its_folder_is_still_traced() {
    let rocprof = Rocprof::bare().args(["-d", "out", "sh", "-c", "cd / && exec \"$0\" balanced"]);
    assert_eq!(rocprof.arg(program("markers.c")).run().trace().named("roctx_mark").len(), 1);
}

#[test]
fn the_user_s_preloads_and_tools_are_kept() {
    let other = program("other_tool.c");
    let rocprof =
        Rocprof::on_virtual_gpu().env("LD_PRELOAD", "libm.so.6").env("HSA_TOOLS_LIB", &other);
    let script = r#"echo "preload list=$LD_PRELOAD"; exec "$0" 3"#;
    let run = rocprof.args(["sh", "-c", script]).arg(program("launches.hip")).run();
    run.trace_with_kernels(3);
    run.printed_once("other_tool");
    let preload = run.printed_once("preload");
    let position =
        preload.tail("list").split([':', ' ']).position(|library| library == "libm.so.6");
    assert!(position > Some(0), "{preload:?}");
}

/// One line that names the cause, and no trace.
#[track_caller]
fn assert_refused(run: &Run, words: &[&str]) {
    let message = only(run.stderr.lines());
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
    assert!(!run.status.success() && run.stdout.is_empty());
    assert!(!run.path("rocprof-out").exists());
}

#[test]
fn a_missing_program_gives_127() {
    for name in ["./no-such-program", "no-such-program"] {
        let run = Rocprof::bare().arg(name).finish();
        assert_refused(&run, &[name, "not found"]);
        assert_eq!(run.status.code(), Some(127));
    }
}

#[test]
fn a_program_that_cannot_be_run_gives_126() {
    for name in ["./data", "./folder"] {
        let rocprof = Rocprof::bare();
        fs::write(rocprof.path("data"), "").unwrap();
        fs::create_dir(rocprof.path("folder")).unwrap();
        let run = rocprof.arg(name).finish();
        assert_refused(&run, &[name]);
        assert_eq!(run.status.code(), Some(126));
    }
}

#[test]
fn an_unwritable_folder_is_refused() {
    // Permissions would not stop root.
    for folder in ["/proc/out", "/dev/null/out"] {
        let run = Rocprof::bare().args(["-d", folder]).arg(program("no_gpu.c")).finish();
        assert_refused(&run, &[folder]);
    }
}

#[test]
fn a_cache_folder_that_the_loader_would_split_is_avoided() {
    for cache in ["with space", "with:colon"] {
        let rocprof = Rocprof::bare().args(["-d", "out"]);
        let (cache, temporary) = (rocprof.path(cache), rocprof.path(""));
        let rocprof = rocprof.env("XDG_CACHE_HOME", cache).env("TMPDIR", temporary);
        let run = rocprof.arg(program("markers.c")).arg("balanced").run();
        assert_eq!(run.trace().named("roctx_mark").len(), 1);
    }
}

#[test]
fn a_cache_folder_on_a_noexec_mount_is_avoided() {
    let script = r#"mkdir cache && mount -t tmpfs -o noexec tmpfs cache && TMPDIR=$PWD exec "$@""#;
    let rocprof =
        Rocprof::other("unshare").args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]);
    let run = rocprof.args([BINARY, "-d", "out"]).arg(program("markers.c")).arg("balanced").run();
    assert_eq!(run.trace().named("roctx_mark").len(), 1);
}
