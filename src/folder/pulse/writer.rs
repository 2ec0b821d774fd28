//! The launcher's thread that writes the pulse. A file system that hangs must not hold up its signals.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fs, io};

use rocprof_rs::store::ledger::{Ledger, Lock};
use rocprof_rs::store::salvage::snapshot::Progress;
use rocprof_rs::store::salvage::{Census, staged_processes};
use rocprof_rs::sys::{self, fs::LockMode};

use super::files::{self, Beat, Running};

pub const INTERVAL: Duration = Duration::from_secs(2);
/// A process that polls is copied again after 1, 2, 4 and so on, up to this many beats.
const LONGEST_PAUSE: u32 = 8;

pub struct Pulse {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Pulse {
    pub fn start(trace: &Path) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let mut writer = Writer {
            trace: trace.to_owned(),
            ledger: Ledger::open(trace)?,
            watched: BTreeMap::new(),
        };
        let thread = thread::Builder::new().name("pulse".into()).spawn(move || {
            loop {
                // When the launcher that holds it ends, another takes over.
                let leads = writer.ledger.try_lock(Lock::Pulse, LockMode::Exclusive);
                // What fails is tried again, and a reader says what it lacks.
                let _ = leads.then(|| writer.beat());
                if stopped.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        })?;
        Ok(Self { stop, thread })
    }

    /// Call it once the trace is completed. The last launcher removes the files.
    pub fn finish(self, trace: &Path, ledger: &Ledger) {
        drop(self.stop);
        let _ = self.thread.join();
        if ledger.is_at(trace) && staged_processes(trace, ledger).is_ok_and(|all| all.is_empty()) {
            let entries = fs::read_dir(trace).into_iter().flatten().flatten();
            let ours =
                entries.filter(|it| it.file_name().to_str().is_some_and(files::is_pulse_file));
            ours.for_each(|entry| _ = fs::remove_file(entry.path()));
        }
    }
}

struct Watched {
    last: Progress,
    /// For how many beats its work has not changed.
    quiet: u32,
    /// Its progress when its tails were written, and the last time at which that still held.
    copied: Option<(Progress, u64)>,
}

struct Writer {
    trace: PathBuf,
    ledger: Ledger,
    watched: BTreeMap<u32, Watched>,
}

impl Writer {
    fn beat(&mut self) -> io::Result<()> {
        let Self { trace, ledger, watched } = self;
        // Another run may have taken the folder.
        if !ledger.is_at(trace) {
            return Ok(());
        }
        let (census, time, mut running) = (Census::new(ledger), sys::boot_time(), Vec::new());
        for process in staged_processes(trace, ledger)? {
            let Some(now) = process.running(&census, false).and_then(|_| process.progress()) else {
                continue;
            };
            let mut is_new = false;
            let known = watched.entry(now.pid).or_insert_with(|| {
                // NFS remembers for a minute that a name was missing.
                is_new = files::write_tails(trace, now.pid, Vec::new()).is_ok();
                Watched { last: now, quiet: 0, copied: None }
            });
            known.quiet = if known.last.work == now.work && !is_new { known.quiet + 1 } else { 0 };
            known.last = now;
            known.copied.take_if(|(then, _)| then.work != now.work);
            let is_due = known.quiet.is_power_of_two() || known.quiet.is_multiple_of(LONGEST_PAUSE);
            match &mut known.copied {
                Some((then, until)) if *then == now => *until = time,
                copied if known.quiet > 0 && (is_due || copied.is_none()) => {
                    let written = process
                        .tails(trace, ledger)
                        .and_then(|it| files::write_tails(trace, now.pid, it));
                    *copied = written.ok().map(|()| (now, time)).or(*copied);
                }
                _ => {}
            }
            running.push(Running {
                pid: now.pid,
                seen_until: known.copied.map_or(0, |(_, until)| until),
            });
        }
        let has_ended = |pid: &u32, _: &mut Watched| running.iter().all(|it| it.pid != *pid);
        let ended = Vec::from_iter(watched.extract_if(.., has_ended));
        Beat::write(trace, time, running)?;
        ended.into_iter().for_each(|(pid, _)| _ = fs::remove_file(files::tails_path(trace, pid)));
        Ok(())
    }
}
