//! An output folder that has been used before, or that vanishes during the run.

mod live;
mod overwriting;
mod parts;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::support::{Rocprof, Run, STAGING, assert_launched_by, contents, wait_for_end};

fn first_run(steps: &str) -> Run {
    Rocprof::on_virtual_gpu().steps(steps).finish()
}

fn again(run: &Run) -> Rocprof {
    run.then().words("--virtual-gpu -d out")
}

#[test]
fn another_run_s_trace_is_refused_before_the_program_starts() {
    let run = first_run("marks 3");
    let before = contents(&run.path("out"));
    let refused = again(&run).steps("say started").finish();
    refused.assert_says("--overwrite");
    refused.assert_says("--append");
    assert_eq!((refused.status.code(), refused.stdout.as_str()), (Some(2), ""));
    assert!(contents(&run.path("out")) == before);
}

#[test]
fn overwrite_removes_only_what_we_wrote() {
    let run = first_run("marks 3 say done kill-group");
    wait_for_end(run.pid_of("done"));
    let foreign = ["out/results.csv", "out/CTF_trace/.notes", "out/CTF_trace/1_notes_1"];
    foreign.iter().for_each(|file| fs::write(run.path(file), "").unwrap());
    again(&run).arg("--overwrite").steps("marks 5").run();
    foreign.iter().for_each(|file| fs::remove_file(run.path(file)).unwrap());
    run.trace().assert_numbered_marks(5);
    assert!(!run.path(STAGING).exists());
}

#[test]
fn overwrite_refuses_another_tool_s_trace() {
    let rocprof = Rocprof::on_virtual_gpu().arg("--overwrite");
    fs::create_dir_all(rocprof.path("out/CTF_trace")).unwrap();
    fs::write(rocprof.path("out/CTF_trace/metadata"), "/* CTF 1.8 */").unwrap();
    let run = rocprof.arg("true").finish();
    run.assert_says("rocprof-rs did not write");
    assert_eq!(contents(&run.path("out")).into_values().collect::<Vec<_>>(), [b"/* CTF 1.8 */"]);
}

#[test]
fn overwrite_refuses_a_trace_that_is_being_recorded() {
    let mut running = Rocprof::on_virtual_gpu().steps("marks 3 say ready await go").spawn();
    running.wait_until_said("ready");
    let second = Rocprof::bare().args(["--overwrite", "-d"]).arg(running.path("out"));
    second.arg("true").finish().assert_says("still being recorded");
    running.release("go");
    running.finish().trace().assert_numbered_marks(3);
}

#[test]
fn append_continues_the_ids_and_names() {
    let run = first_run("launch tick sync");
    again(&run).arg("--append").steps("launch tock launch tick sync").run();
    let trace = run.trace();
    trace.assert_complete();
    let kernels = trace.kernels();
    assert_eq!(kernels.iter().map(|one| one.name()).collect::<Vec<_>>(), ["tick", "tock", "tick"]);
    assert_launched_by(&kernels, &trace.calls("hipLaunchKernel"));
}

#[test]
fn staging_files_of_a_removed_trace_stay_out_of_the_next() {
    let run = first_run("marks 3 say done kill-group");
    wait_for_end(run.pid_of("done"));
    fs::remove_dir_all(run.path("out/CTF_trace")).unwrap();
    again(&run).steps("marks 5").run();
    run.trace().assert_numbered_marks(5);
    assert!(!run.path(STAGING).exists());
}

#[test]
fn a_deleted_folder_leaves_the_program_unharmed_and_the_loss_told() {
    // `rm` fails if a file is made while it works.
    let steps = "kernels 1 await out/*/*_kernel_events_0 marks 10 sh";
    let rocprof = Rocprof::on_virtual_gpu().steps(steps).arg("rm -r out");
    let run = rocprof.words("calls 20000 kernels 5 exit 7").finish();
    assert_eq!(run.status.code(), Some(7));
    run.assert_says("events meant for");
    run.assert_says("was removed during the run");
    assert!(!run.path("out").exists());
}

#[test]
fn a_program_whose_folder_was_deleted_keeps_out_of_the_next_run_s_trace() {
    let steps = "marks 3 say ready await go kernels 2 marks 3";
    let mut old = Rocprof::on_virtual_gpu().steps(steps).spawn();
    old.wait_until_said("ready");
    fs::remove_dir_all(old.path("out")).unwrap();
    let new = Rocprof::bare().arg("-d").arg(old.path("out"));
    let mut new = new.steps("marks 5 say ready await go").spawn();
    new.wait_until_said("ready");
    old.release("go");
    let old = old.finish();
    old.assert_says("events meant for");
    new.release("go");
    new.finish();
    let trace = old.trace();
    trace.assert_numbered_marks(5);
    assert_eq!((trace.kernels().len(), trace.endings()), (0, vec![1]));
}

#[test]
fn a_moved_folder_can_be_recovered_at_its_new_place() {
    let rocprof = Rocprof::bare().words("-d first").steps("marks 10 sh");
    let run = rocprof.arg("mv first out").run();
    run.assert_says("was moved during the run");
    run.then().words("recover out").run();
    run.trace().assert_numbered_marks(10);
}

#[test]
fn a_program_whose_staging_files_are_deleted_writes_its_buffers_at_exit() {
    let rocprof = Rocprof::on_virtual_gpu().steps("marks 10 sh");
    let run = rocprof.arg(format!("rm -r {STAGING}")).words("marks 10").run();
    run.assert_says("the staging files were removed");
    run.trace().assert_numbered_marks(20);
}

#[test]
fn staging_and_cache_files_are_guarded_whatever_the_umask() {
    let ordinary = "setpriv --bounding-set -setuid --inh-caps -setuid";
    for (prefix, cache, allowed) in [(ordinary, "libraries", 0), ("", "public", 0o055)] {
        let script = format!(r#"umask 0; exec {prefix} "$ROCPROF" -d out "$@""#);
        let mut running =
            Rocprof::in_namespace(&script).steps("marks 1 say ready await go").spawn();
        running.wait_until_said("ready");
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o077;
        for (folder, allowed) in [(STAGING, 0), (&format!("cache/rocprof-rs-{cache}"), allowed)] {
            let folder = running.path(folder);
            let mut files = Vec::from_iter(contents(&folder).into_keys());
            // Others may add to that, if they know its name.
            files.retain(|file| !file.to_string_lossy().contains("-tally-"));
            assert!(
                !files.is_empty() && files.iter().all(|file| mode(&folder.join(file)) == allowed)
            );
            assert_eq!(mode(&folder), allowed & 0o011);
        }
        running.release("go");
        assert!(!running.finish().path(STAGING).exists());
    }
}

#[test]
fn links_in_the_place_of_our_files_are_not_followed() {
    let link_stream = r#"ln -s ../../other/file out/CTF_trace/$$_roctx_0; exec "$@""#;
    let rocprof = Rocprof::on_virtual_gpu().args(["sh", "-c", link_stream, "sh"]);
    for folder in ["out", "cache", "other"] {
        fs::create_dir(rocprof.path(folder)).unwrap();
    }
    let other = rocprof.path("other");
    fs::set_permissions(&other, fs::Permissions::from_mode(0o700)).unwrap();
    fs::write(other.join("file"), "").unwrap();
    fs::write(other.join("0.status"), "").unwrap();
    let before = contents(&other);
    for link in [STAGING, "cache/rocprof-rs-libraries", "cache/rocprof-rs-public"] {
        symlink(&other, rocprof.path(link)).unwrap();
    }
    let temporary = rocprof.path("");
    let run = rocprof.env("TMPDIR", temporary).steps("marks 5").run();
    run.trace().assert_numbered_marks(5);
    assert_eq!(contents(&other), before);
}

#[test]
fn a_damaged_library_in_the_cache_is_replaced() {
    let first = Rocprof::on_virtual_gpu().steps("marks 1").run();
    let cache = first.library_cache();
    let whole = contents(&cache);
    for (name, content) in &whole {
        let mut damaged = content.clone();
        *damaged.last_mut().unwrap() ^= 1;
        fs::remove_file(cache.join(name)).unwrap();
        fs::write(cache.join(name), damaged).unwrap();
    }
    first.then().words("--virtual-gpu -d again").steps("marks 1").run();
    assert!(!whole.is_empty() && contents(&cache) == whole);
}
