//! Tells a signal that was sent to the launcher alone from one sent to its whole process group.
//!
//! The program is in that group, so it must be given only the first kind: a second SIGINT or SIGTERM
//! often means "do not clean up". Nothing in a signal says which kind it is. So a second process
//! sits in the group with every signal blocked, and is asked whether it has got the same one.
//!
//! It also continues a stopped launcher whose program has been continued or killed on its own.

use std::ffi::c_int;
use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::signals;

/// Unlike ours, so that `pkill rocprof-rs` does not look like a signal to the group.
const NAME: &str = "signal-witness";
/// Slurm signals the processes of a job one by one.
const PATIENCE: Duration = Duration::from_millis(25);

/// How often it looks at a stopped program, and the launcher at a witness that does not answer.
const WATCH_PERIOD: Duration = Duration::from_millis(50);

/// A request is one of these and a number of 32 bits. The first two are answered with a byte.
const ALSO_GOT: u8 = 0;
const WATCH: u8 = 1;
const STOP_WATCHING: u8 = 2;

pub struct Witness(Option<(Child, UnixStream)>);

impl Witness {
    /// Signals must be blocked, so that the witness inherits that.
    pub fn start() -> Self {
        let start = || -> io::Result<_> {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(WATCH_PERIOD))?;
            let child = Command::new("/proc/self/exe")
                .arg0(NAME)
                .env_remove("LD_PRELOAD")
                .stdin(OwnedFd::from(theirs.try_clone()?))
                .stdout(OwnedFd::from(theirs))
                .stderr(Stdio::null())
                .spawn()?;
            Ok((child, ours))
        };
        Self(start().ok())
    }

    pub fn has_pid(&self, pid: u32) -> bool {
        self.0.as_ref().is_some_and(|(child, _)| child.id() == pid)
    }

    pub fn also_got(&mut self, signal: c_int) -> bool {
        self.ask(ALSO_GOT, signal as u32)
    }

    /// `stop` stops the launcher, which is continued once the program no longer stands still.
    pub fn watch_while(&mut self, program: u32, stop: impl FnOnce()) {
        self.ask(WATCH, program);
        stop();
        self.tell(STOP_WATCHING, 0);
    }

    fn tell(&mut self, request: u8, number: u32) -> Option<&mut (Child, UnixStream)> {
        let message = [&[request], &number.to_ne_bytes()[..]].concat();
        let witness = self.0.as_mut()?;
        witness.1.write_all(&message).is_ok().then_some(witness)
    }

    fn ask(&mut self, request: u8, number: u32) -> bool {
        let mut answer = [0];
        if let Some((child, socket)) = self.tell(request, number) {
            let is_late = |error: io::Error| error.kind() == io::ErrorKind::WouldBlock;
            while socket.read_exact(&mut answer).is_err_and(is_late) {
                // After a SIGSTOP to the group, somebody has continued the launcher alone.
                if is_stopped(child.id()) {
                    signals::send(child.id(), libc::SIGCONT);
                }
            }
        }
        answer == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some((child, _)) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// If this process is a witness, answers until the launcher is gone, and returns true.
pub fn serve_if_asked() -> bool {
    let asked = std::env::args_os().next().is_some_and(|name| name == NAME);
    if asked {
        serve();
    }
    asked
}

fn serve() {
    let (launcher, mut message, mut watcher) = (parent_id(), [0; 5], None);
    while io::stdin().read_exact(&mut message).is_ok() {
        let [request, number @ ..] = message;
        let number = u32::from_ne_bytes(number);
        let answer = match request {
            // The launcher's own SIGCONT only wakes us, and says nothing of the group.
            ALSO_GOT => signals::wait_for([number as c_int], PATIENCE)
                .is_some_and(|(_, sender)| sender as u32 != launcher),
            WATCH => {
                // The launcher will not ask about these, and they must not count for later ones.
                while signals::wait_for(signals::STOPPING, Duration::ZERO).is_some() {}
                watcher.replace(watch(number, launcher)).is_some()
            }
            _ => {
                watcher = None;
                continue;
            }
        };
        let _ = io::stdout().write_all(&[answer.into()]).and_then(|()| io::stdout().flush());
    }
}

/// Lasts until the result is dropped. The signal is repeated, since the launcher may be late to stop.
fn watch(program: u32, launcher: u32) -> mpsc::Sender<()> {
    let (sender, receiver) = mpsc::channel();
    let _ = std::thread::Builder::new().spawn(move || {
        while receiver.recv_timeout(WATCH_PERIOD) == Err(RecvTimeoutError::Timeout) {
            if !is_stopped(program) && parent_id() == launcher {
                signals::send(launcher, libc::SIGCONT);
            }
        }
    });
    sender
}

/// By any of its threads, since the first may have ended.
fn is_stopped(pid: u32) -> bool {
    fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten().any(|thread| {
        let stat = fs::read(thread.path().join("stat")).unwrap_or_default();
        // The state follows the command, which can hold anything.
        stat.rsplit(|&byte| byte == b')').next().is_some_and(|rest| rest.starts_with(b" T"))
    })
}
