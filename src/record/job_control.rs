//! Makes the launcher stop and go on as its program does, since a shell watches only the launcher.
//!
//! A program may also make itself the leader of a process group, as `timeout` does. Untraced that
//! changes nothing, because a job's first process is one already. So its group stands in for ours.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;
use std::time::Duration;

use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getpgid, getpgrp};

use super::signals;
use super::witness::Witness;

pub struct Job {
    program: Pid,
    /// If we have one, and lead a job on it.
    terminal: Option<File>,
    /// The further commands of a pipeline are in our group, and may need the terminal themselves.
    is_pipeline: bool,
}

impl Job {
    pub fn new(program: u32) -> Self {
        let is_pipe = |stream| fs::metadata(stream).is_ok_and(|found| found.file_type().is_fifo());
        Self {
            program: Pid::from_raw(program as i32),
            terminal: leads_group().then(|| File::open("/dev/tty").ok()).flatten(),
            is_pipeline: ["/dev/stdout", "/dev/stderr"].into_iter().any(is_pipe),
        }
    }

    pub fn shares_group(&self) -> bool {
        getpgid(Some(self.program)) == Ok(getpgrp())
    }

    /// Whether what is meant for our group is meant for the program's.
    pub fn has_moved(&self) -> bool {
        leads_group() && getpgid(Some(self.program)) == Ok(self.program)
    }

    /// Nothing tells us when the program moves, so [`Job::follow`] must be called this soon.
    pub fn patience(&self, age: Duration) -> Option<Duration> {
        let period = (age / 4).clamp(Duration::from_millis(5), Duration::from_millis(200));
        (self.terminal.is_some() && !self.is_pipeline).then_some(period)
    }

    /// If the program has stopped, stops the launcher by the same signal, until either is continued.
    pub fn follow(&self, witness: &mut Witness) {
        // The report stays for as long as it is true, in case we cannot act on it yet.
        let flags = WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        let stopped_by = match waitid(Id::Pid(self.program), flags) {
            Ok(WaitStatus::Stopped(_, signal)) => Some(signal as c_int),
            _ => None,
        };
        let is_continuing = signals::is_pending(libc::SIGCONT);
        let needs_terminal = match stopped_by {
            Some(libc::SIGTTIN | libc::SIGTTOU) => true,
            Some(_) => is_continuing && !self.is_pipeline,
            None => !self.is_pipeline,
        };
        let program = self.program.as_raw() as u32;
        if needs_terminal && self.has_moved() && self.pass_terminal(getpgrp(), self.program) {
            // Any of its processes may have asked for the terminal too early.
            return signals::send_to_group(program, libc::SIGCONT);
        }
        // Stopping would discard a SIGCONT that is waiting to be passed on.
        if let Some(signal) = stopped_by.filter(|_| !is_continuing) {
            witness.watch_while(program, || {
                // One may have come while we waited for the witness.
                if !signals::is_pending(libc::SIGCONT) {
                    signals::take_default_action(signal);
                }
            });
        }
    }

    fn pass_terminal(&self, from: Pid, to: Pid) -> bool {
        self.terminal.as_ref().map(File::as_raw_fd).is_some_and(|terminal| {
            // SAFETY: the calls take only numbers.
            unsafe {
                libc::tcgetpgrp(terminal) == from.as_raw()
                    && libc::tcsetpgrp(terminal, to.as_raw()) == 0
            }
        })
    }
}

impl Drop for Job {
    /// Another pass may follow.
    fn drop(&mut self) {
        self.pass_terminal(self.program, getpgrp());
    }
}

fn leads_group() -> bool {
    getpgrp() == Pid::this()
}
