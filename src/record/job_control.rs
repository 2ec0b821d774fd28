//! Makes the launcher stop and go on as its program does, since a shell watches only the launcher.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::AsRawFd;

use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getpgid, getpgrp};

use super::signals;
use super::witness::Witness;

/// If the program has stopped, stops the launcher by the same signal, until either is continued.
pub fn follow(program: u32, witness: &mut Witness) {
    let id = Id::Pid(Pid::from_raw(program as i32));
    let stopped = waitid(id, WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG);
    let Ok(WaitStatus::Stopped(_, signal)) = stopped else { return };
    let signal = signal as c_int;
    if [libc::SIGTTIN, libc::SIGTTOU].contains(&signal) && lend_terminal(program) {
        return signals::send_to_group(program, libc::SIGCONT);
    }
    // Stopping would discard a SIGCONT that is waiting to be passed on.
    if !signals::is_pending(libc::SIGCONT) {
        witness.watch_while(program, || signals::take_default_action(signal));
    }
}

/// A program that makes itself the leader of a process group, as a job's first process is already,
/// expects to keep the terminal. Returns whether it has been given that.
fn lend_terminal(program: u32) -> bool {
    let (ours, program) = (getpgrp(), Pid::from_raw(program as i32));
    ours == Pid::this() && getpgid(Some(program)) == Ok(program) && pass_terminal(ours, program)
}

/// For when the program has ended, and another pass may follow.
pub fn reclaim_terminal(program: u32) {
    if getpgrp() == Pid::this() {
        pass_terminal(Pid::from_raw(program as i32), getpgrp());
    }
}

fn pass_terminal(from: Pid, to: Pid) -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| {
        let terminal = terminal.as_raw_fd();
        // SAFETY: the calls take only numbers.
        unsafe {
            libc::tcgetpgrp(terminal) == from.as_raw()
                && libc::tcsetpgrp(terminal, to.as_raw()) == 0
        }
    })
}
