//! Tells a signal that was sent to the launcher alone from one sent to its whole process group.
//!
//! The program is in that group, so it must be given only the first kind: a second SIGINT or SIGTERM
//! often means "do not clean up". Nothing in a signal says which kind it is. So a second process
//! sits in the group with every signal blocked, and is asked whether it has got the same one.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::signals;

/// Unlike ours, so that `pkill rocprof-rs` does not look like a signal to the group.
const NAME: &str = "signal-witness";
/// Slurm signals the processes of a job one by one.
const PATIENCE: Duration = Duration::from_millis(25);

pub struct Witness(Option<Child>);

impl Witness {
    /// Signals must be blocked, so that the witness inherits that.
    pub fn start() -> Self {
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0(NAME)
            .env_remove("LD_PRELOAD")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        Self(command.spawn().ok())
    }

    pub fn also_got(&mut self, signal: c_int) -> bool {
        let ask = |child: &mut Child| {
            let mut answer = [0];
            child.stdin.as_mut()?.write_all(&[signal as u8]).ok()?;
            child.stdout.as_mut()?.read_exact(&mut answer).ok()?;
            Some(answer == [1])
        };
        self.0.as_mut().and_then(ask).unwrap_or(false)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// If this process is a witness, answers until the launcher is gone, and returns true.
pub fn serve_if_asked() -> bool {
    let asked = std::env::args_os().next().is_some_and(|name| name == NAME);
    let mut signal = [0];
    while asked && io::stdin().read_exact(&mut signal).is_ok() {
        let got = signals::wait_for([signal[0].into()], PATIENCE).is_some();
        let _ = io::stdout().write_all(&[got.into()]).and_then(|()| io::stdout().flush());
    }
    asked
}
