//! The launcher stops when the program does, and only then.

use std::fs;

use libc::{SIGCONT, SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};

use super::without_gpu;
use crate::support::{BINARY, Rocprof, Running, send_signal, source, wait_until};

const AWAIT_GO: &str = "echo ready pid=$$; until [ -e go ]; do sleep 0.01; done; echo done";

/// Returns the program's pid too.
fn start(script: &str) -> (Running, i32) {
    let mut running = without_gpu().args(["-q", "sh", "-c", script]).spawn();
    let program = running.wait_until_said("ready");
    (running, program)
}

/// What a shell is told.
fn stopping_signal(running: &Running) -> i32 {
    let mut status = 0;
    // SAFETY: `status` is a valid place for the result.
    wait_until(|| unsafe {
        libc::waitpid(running.pid(), &mut status, libc::WUNTRACED | libc::WNOHANG) != 0
    });
    assert!(libc::WIFSTOPPED(status), "status {status}");
    libc::WSTOPSIG(status)
}

fn finish(running: Running) -> String {
    running.release("go");
    let run = running.finish();
    assert!(run.status.success());
    run.stdout
}

#[test]
fn a_program_that_stops_itself_stops_the_job_by_that_signal() {
    for signal in [SIGTSTP, SIGSTOP, SIGTTIN, SIGTTOU] {
        let twice = format!("echo ready pid=$$; kill -{signal} $$; kill -{signal} $$; echo done");
        let (running, _) = start(&twice);
        // As `fg` does, then as `kill -CONT $!` does.
        for whom in [-running.pid(), running.pid()] {
            assert_eq!(stopping_signal(&running), signal);
            send_signal(whom, SIGCONT);
        }
        assert!(finish(running).ends_with("done\n"));
    }
}

#[test]
fn a_program_that_ignores_or_handles_a_stopping_signal_goes_on() {
    for signal in [SIGTSTP, SIGTTIN, SIGTTOU] {
        for trap in ["", "echo caught"] {
            // A `sleep` would be stopped by it.
            let spin = "echo ready pid=$$; until [ -e go ]; do :; done";
            let (mut running, _) =
                start(&format!("trap '{trap}' {signal}; trap 'echo alive' USR1; {spin}"));
            send_signal(-running.pid(), signal);
            // Only a launcher that runs can pass this on.
            send_signal(running.pid(), libc::SIGUSR1);
            running.wait_for_output("alive");
            running.wait_for_output(&trap.replace("echo ", ""));
            finish(running);
        }
    }
}

#[test]
fn the_job_stops_only_after_the_program_has_prepared_for_it() {
    let prepare = "trap 'sleep 0.2; touch prepared; trap - TSTP; kill -TSTP $$' TSTP";
    let (running, _) = start(&format!("{prepare}; {AWAIT_GO}"));
    send_signal(running.pid(), SIGTSTP);
    assert_eq!(stopping_signal(&running), SIGTSTP);
    assert!(fs::exists(running.path("prepared")).unwrap());
    send_signal(-running.pid(), SIGCONT);
    finish(running);
}

#[test]
fn the_launcher_follows_a_program_that_is_stopped_and_then_continued_or_killed_alone() {
    for (signal, succeeds) in [(SIGCONT, true), (SIGKILL, false)] {
        let (running, program) = start(AWAIT_GO);
        send_signal(program, SIGSTOP);
        assert_eq!(stopping_signal(&running), SIGSTOP);
        send_signal(program, signal);
        running.release("go");
        assert_eq!(running.finish().status.success(), succeeds);
    }
}

#[test]
fn a_stopped_group_goes_on_when_its_launcher_is_continued() {
    let (running, _) = start("echo ready pid=$$; until [ -e go ]; do :; done");
    send_signal(-running.pid(), SIGSTOP);
    assert_eq!(stopping_signal(&running), SIGSTOP);
    send_signal(running.pid(), SIGCONT);
    finish(running);
}

#[test]
fn a_group_can_be_stopped_and_continued_as_soon_as_the_program_runs() {
    for sign in [-1, 1].repeat(20) {
        let running = Rocprof::bare().args(["--no-trace", "sh", "-c", "kill -STOP 0"]).spawn();
        assert_eq!(stopping_signal(&running), SIGSTOP);
        send_signal(sign * running.pid(), SIGCONT);
        finish(running);
    }
}

#[test]
fn a_program_that_leads_a_group_of_its_own_keeps_the_terminal() {
    let reader = r#"read word; echo "got $word"; read word; echo "got $word""#;
    // This one ignores SIGTTIN itself, and its child reads.
    let timeout = ["timeout", "300", "sh", "-c", reader];
    let own = "import os; os.setpgid(0, 0); [print('got', input(), flush=True) for _ in 'ab']";
    for command in [&timeout[..], &["python3", "-c", own]] {
        for prefix in [&[][..], &[BINARY, "-q", "-d", "out"]] {
            let shell = Rocprof::other("python3").arg(source("guest/terminal.py"));
            let screen = shell.args(prefix).args(command).run().stdout;
            assert!(screen.contains(&format!("stopped by {SIGTSTP}\n")), "{screen}");
            assert!(screen.ends_with("got second\nstatus 0\n"), "{screen}");
        }
    }
}
