//! What `--overwrite` takes besides the trace in its own place, and what it leaves.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::parts::{in_two_passes, remove_hidden_files};
use crate::support::{Rocprof, Run, code_object, contents, program};

/// Overwrites `out`, and returns all files and folders in it besides the new trace.
fn left_by_overwrite(run: &Run) -> BTreeSet<String> {
    run.then().words("--overwrite -d out").steps("marks 2").run();
    run.trace().assert_numbered_marks(2);
    let find = Rocprof::other("find").arg(run.path("out"));
    let found = find.words("-mindepth 1 -name CTF_trace -prune -o -printf %P\\n").run();
    found.stdout.lines().map(String::from).collect()
}

#[test]
fn passes_go_even_without_the_first_and_without_their_hidden_files() {
    let run = in_two_passes(Rocprof::on_virtual_gpu()).steps("marks 1").run();
    remove_hidden_files(&run);
    fs::remove_dir_all(run.path("out/pass_1")).unwrap();
    assert_eq!(left_by_overwrite(&run), BTreeSet::new());
}

#[test]
fn result_files_and_numbered_runs_go_unless_the_user_has_changed_them() {
    let old = "--virtual-gpu -d out --kernel-trace --output-format csv -o";
    let run = Rocprof::bare().words(old).arg("first").steps("kernels 1").run();
    run.then().words(old).arg("deep/second").steps("kernels 1").run();
    assert!(run.path("out/run_2/CTF_trace").exists());
    assert!(run.path("out/deep/second_kernel_trace.csv").exists());
    fs::write(run.path("out/first_kernel_trace.csv"), "edited").unwrap();
    fs::write(run.path("out/mine_kernel_trace.csv"), "").unwrap();
    fs::create_dir(run.path("out/mine")).unwrap();
    run.then().words(old).arg("mine/third").steps("kernels 1").run();
    let kept = ["first_kernel_trace.csv", "mine", "mine_kernel_trace.csv"];
    assert_eq!(left_by_overwrite(&run), kept.map(String::from).into());
}

#[test]
fn code_objects_go_even_if_their_trace_has_gone_before() {
    let rocprof = Rocprof::on_virtual_gpu().words("--code-objects all").arg(program("hsa_loads.c"));
    let run = rocprof.arg("file").arg(code_object("tick")).arg("tick.kd").run();
    assert!(
        contents(&run.path("out")).keys().any(|path| path.extension() == Some("hsaco".as_ref()))
    );
    fs::remove_dir_all(run.path("out/CTF_trace")).unwrap();
    assert_eq!(left_by_overwrite(&run), BTreeSet::new());
}

#[test]
fn staging_in_shared_memory_goes_with_its_folder() {
    // A file in the place of the usual folder sends the staging files there.
    let script = r#"
        mount -t tmpfs none /dev/shm; mkdir out; touch out/.rocprof-rs-staging
        setsid -w "$ROCPROF" -d out "$@" || true
        echo "before $(ls /dev/shm | wc -l)"
        "$ROCPROF" --overwrite -d out true
        echo "after $(ls /dev/shm | wc -l)""#;
    let run = Rocprof::in_namespace(script).steps("marks 1 kill-group").run();
    assert_eq!(run.stdout, "before 1\nafter 0\n");
}

#[test]
fn the_user_s_copies_links_and_other_runs_stay() {
    let run = in_two_passes(Rocprof::on_virtual_gpu()).steps("marks 1").run();
    for copy in ["out/pass_1.saved", "out/pass_9", "elsewhere"] {
        Rocprof::other("cp").arg("-r").args(["out/pass_1", copy].map(|path| run.path(path))).run();
    }
    symlink("../elsewhere", run.path("out/pass_3")).unwrap();
    run.then().words("-d out/run_2").steps("marks 1").run();
    let kept = || {
        ["out/pass_1.saved", "out/pass_9", "out/run_2", "elsewhere"]
            .map(|it| contents(&run.path(it)))
    };
    let before = kept();
    let left = left_by_overwrite(&run).into_iter().map(PathBuf::from);
    let tops = Vec::from_iter(left.filter(|path| path.iter().count() == 1));
    assert_eq!(tops, ["pass_1.saved", "pass_3", "pass_9", "run_2"].map(PathBuf::from));
    assert!(kept() == before);
}
