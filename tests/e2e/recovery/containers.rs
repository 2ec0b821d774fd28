//! Whether a process lives, where its pid and the lock on its status file do not tell.

use crate::support::Rocprof;

/// Goes to an overlay, and starts the arguments under a launcher in a pid namespace that lives on.
const CONTAINER: &str = r#"
    mkdir layers merged; mount -t tmpfs none layers; mkdir layers/lower layers/upper layers/work
    mount -t overlay none -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work merged
    cd merged
    unshare --pid --fork --mount-proc "$ROCPROF" -q -d out "$@" >said &
    until grep -q ready said; do sleep 0.01; done
"#;

fn beside_a_container(script: &str) -> String {
    let end =
        r#"touch go; wait; "$ROCPROF" print out --domain roctx | wc -l; "$ROCPROF" check out >&2"#;
    let rocprof = Rocprof::in_namespace(&[CONTAINER, script, end].join("\n"));
    let run = rocprof.steps("marks 3 say ready await go marks 4").run();
    assert_eq!(run.stdout.trim(), "7");
    run.stderr
}

#[test]
fn recover_leaves_a_live_process_of_a_container_alone() {
    assert!(beside_a_container(r#""$ROCPROF" recover out"#).contains("recording: 1 process"));
}

#[test]
fn so_it_does_from_another_container_which_cannot_see_it() {
    let script = r#"unshare --pid --fork --mount-proc "$ROCPROF" recover out"#;
    assert!(beside_a_container(script).contains("recording: 1 process"));
}

#[test]
fn a_stranger_with_the_pid_of_a_dead_process_is_not_taken_for_it() {
    let script = r#"
        unshare --pid --fork --mount-proc sh -c 'setsid -w "$ROCPROF" -d out "$@"; true' sh "$@"
        unshare --pid --fork --mount-proc sh -c '
            for _ in $(seq 20); do sleep 300 & done; "$ROCPROF" recover out'"#;
    let run = Rocprof::in_namespace(script).steps("marks 3 say done kill-group").run();
    assert!(run.pid_of("done") < 20);
    run.assert_says("completed the trace of 1 process");
    run.trace().assert_numbered_marks(3);
}
