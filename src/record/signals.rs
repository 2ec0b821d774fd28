//! Signal masks and dispositions, and what the launcher inherited before Rust's runtime changed it.

#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::ffi::{CString, c_int};
use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

/// Rust's runtime ignores the first, and we need the second.
const ALTERED: [c_int; 2] = [libc::SIGPIPE, libc::SIGCHLD];

#[derive(Clone, Copy)]
struct Inherited {
    mask: libc::sigset_t,
    dispositions: [libc::sighandler_t; 2],
    /// Rust's runtime opens `/dev/null` in their place.
    closed_streams: [bool; 3],
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

#[used]
// SAFETY: the section holds pointers to functions that need no arguments.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = remember_inherited;

extern "C" fn remember_inherited() {
    // SAFETY: these calls only read, into zeroed structures of the right type.
    let inherited = unsafe {
        let mut mask = zeroed();
        libc::sigprocmask(libc::SIG_BLOCK, std::ptr::null(), &mut mask);
        let disposition = |signal| {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction
        };
        let closed_streams = [0, 1, 2].map(|stream| libc::fcntl(stream, libc::F_GETFD) < 0);
        Inherited { mask, dispositions: ALTERED.map(disposition), closed_streams }
    };
    let _ = INHERITED.set(inherited);
}

/// Makes `command` start exactly as if our parent had started it, by `execve` and never by a shell.
pub fn exec_as_inherited(
    command: &mut Command,
    path: CString,
    arguments: Vec<CString>,
    environment: Vec<CString>,
) {
    let pointers = |strings: &[CString]| {
        strings.iter().map(|one| one.as_ptr() as usize).chain([0]).collect::<Vec<_>>()
    };
    let (argument_list, environment_list) = (pointers(&arguments), pointers(&environment));
    let inherited = INHERITED.get().copied();
    let exec = move || {
        let _alive = (&arguments, &environment);
        // SAFETY: the lists are terminated and point into the strings above.
        unsafe {
            if let Some(inherited) = inherited {
                ALTERED
                    .into_iter()
                    .zip(inherited.dispositions)
                    .for_each(|(signal, handler)| _ = libc::signal(signal, handler));
                (0..)
                    .zip(inherited.closed_streams)
                    .filter(|(_, closed)| *closed)
                    .for_each(|(stream, _)| _ = libc::close(stream));
                libc::sigprocmask(libc::SIG_SETMASK, &inherited.mask, std::ptr::null_mut());
            }
            libc::execve(
                path.as_ptr(),
                argument_list.as_ptr().cast(),
                environment_list.as_ptr().cast(),
            );
        }
        Err(io::Error::last_os_error())
    };
    // SAFETY: the closure allocates nothing and makes only async-signal-safe calls.
    unsafe { command.pre_exec(exec) };
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` fills the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
        set.assume_init()
    }
}

/// Those that stop a process unless it catches, ignores or blocks them.
pub const STOPPING: [c_int; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

pub fn relayed() -> impl Iterator<Item = c_int> {
    1..=libc::SIGRTMAX()
}

pub fn pending() -> BTreeSet<c_int> {
    let mut set = set_of([]);
    // SAFETY: the set is valid.
    unsafe {
        libc::sigpending(&mut set);
        relayed().filter(|&signal| libc::sigismember(&set, signal) == 1).collect()
    }
}

pub fn is_pending(signal: c_int) -> bool {
    pending().contains(&signal)
}

/// With an inherited, ignored SIGCHLD, the kernel would reap our children.
pub fn keep_children_waitable() {
    // SAFETY: the default disposition runs none of our code.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// From now on signals wait for [`wait_for`], so that none can cut the finishing of the trace short.
pub fn block_all() {
    keep_children_waitable();
    // SAFETY: the set is valid.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &set_of(relayed()), std::ptr::null_mut()) };
}

/// The next of `signals`, with the pid of its sender; `None` after `patience`.
pub fn wait_for(
    signals: impl IntoIterator<Item = c_int>,
    patience: Duration,
) -> Option<(c_int, i32)> {
    let timeout = libc::timespec {
        tv_sec: patience.as_secs() as i64,
        tv_nsec: patience.subsec_nanos().into(),
    };
    // SAFETY: the arguments are valid, and a zeroed structure has a pid to read.
    unsafe {
        let mut details: libc::siginfo_t = zeroed();
        let signal = libc::sigtimedwait(&set_of(signals), &mut details, &timeout);
        (signal > 0).then(|| (signal, details.si_pid()))
    }
}

pub fn send(pid: u32, signal: c_int) {
    // SAFETY: the call takes only numbers.
    unsafe { libc::kill(pid as i32, signal) };
}

pub fn send_to_group(leader: u32, signal: c_int) {
    // SAFETY: the call takes only numbers.
    unsafe { libc::killpg(leader as i32, signal) };
}

/// Lets `signal` do to us what it does by default: end us, or stop us until we are continued.
pub fn take_default_action(signal: c_int) {
    // SAFETY: the set is valid, and the default disposition runs none of our code.
    unsafe {
        let inherited = libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of([signal]), std::ptr::null_mut());
        libc::pthread_sigmask(libc::SIG_BLOCK, &set_of([signal]), std::ptr::null_mut());
        libc::signal(signal, inherited);
    }
}
