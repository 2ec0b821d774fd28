//! Completes the trace of a process that has ended, from its staging files.
//!
//! Every step can be repeated, and the status file goes only after all of them, so this is safe to kill.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use super::ledger::{LIMIT_REACHED, Ledger, Lock};
use super::leftovers::Leftovers;
use super::names;
use super::notes::Notebook;
use super::staging::{Area, Count, JournalPage, Slot, Status};
use super::stream_file::write_packets;
use super::writer::staged;
use crate::format::calls::CallClass;
use crate::format::events::{Notice, ProcessCount, ProcessEnd};
use crate::format::packet::Packer;
use crate::format::schema::Class;
use crate::sys::{self, mapping::Mapping, mapping::Shared};

/// Space that the launcher sets aside beside the trace, for the names and totals on a full disk.
pub const BALLAST: &str = ".ballast";

/// The staging files of one process.
#[derive(Default)]
pub struct Staged {
    index: u32,
    status: Option<PathBuf>,
    slots: Vec<PathBuf>,
    journal: Vec<PathBuf>,
    notebooks: Vec<PathBuf>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// Processes whose traces were completed.
    pub finished: usize,
    /// The pids of those that still run.
    pub running: Vec<u32>,
    /// What could not be completed, and stays staged.
    pub failures: Vec<io::Error>,
}

/// Completes the trace of every process that has ended, and of process `own`, which has stopped
/// writing. Then it publishes the kernel names. The caller needs a deep stack, for demangling.
pub fn finish(trace: &Path, ledger: &Ledger, own: Option<u32>) -> io::Result<Outcome> {
    let _upkeep = ledger.hold(Lock::Upkeep, 60_000)?;
    finish_locked(trace, ledger, own)
}

/// The same, for a caller that holds [`Lock::Upkeep`].
pub fn finish_locked(trace: &Path, ledger: &Ledger, own: Option<u32>) -> io::Result<Outcome> {
    let mut outcome = Outcome::default();
    if !ledger.has_launcher() {
        let _ = fs::remove_file(trace.join(BALLAST));
    }
    sys::fs::remove_drafts(trace);
    let mut ended = Vec::new();
    let listed = staged_processes(trace, ledger)?;
    // Waits for a process that is making its status file.
    drop(ledger.lock());
    for process in listed {
        match (own != Some(process.index)).then(|| process.running(true)).flatten() {
            Some(status) => outcome.running.push(status.pid.load(Relaxed)),
            None => ended.push((process.index, process.status.is_some())),
        }
    }
    // Listed again, because a process may have made files between the first listing and its end.
    for process in staged_processes(trace, ledger)? {
        if ended.binary_search(&(process.index, process.status.is_some())).is_err() {
            continue;
        }
        match process.complete(trace, ledger) {
            Ok(()) => outcome.finished += usize::from(process.status.is_some()),
            Err(error) => outcome.failures.push(error),
        }
    }
    for area in Area::all(trace, ledger)? {
        let _ = fs::remove_dir(area.path());
    }
    outcome.failures.extend(names::publish(trace, ledger).err());
    Ok(outcome)
}

pub fn staged_processes(trace: &Path, ledger: &Ledger) -> io::Result<Vec<Staged>> {
    let mut processes = BTreeMap::new();
    for area in Area::all(trace, ledger)? {
        for (index, kind, path) in area.files()? {
            let process =
                processes.entry(index).or_insert_with(|| Staged { index, ..Staged::default() });
            match kind.as_str() {
                "status" => process.status = Some(path),
                "slot" => process.slots.push(path),
                "journal" => process.journal.push(path),
                "notes" => process.notebooks.push(path),
                _ => {}
            }
        }
    }
    Ok(processes.into_values().collect())
}

impl Staged {
    /// The status of the process, if it still runs the program that staged these files. With
    /// `await_exit`, one that is exiting or has been killed gets a moment to go.
    pub fn running(&self, await_exit: bool) -> Option<Mapping<Status>> {
        let path = self.status.as_ref()?;
        let file = sys::fs::options().open(path).ok()?;
        // A process that is just starting may not have sized its file yet.
        let status = sys::retry(100, || Mapping::<Status>::open(&file).ok())?;
        let pid = status.pid.load(Relaxed);
        let lives = || sys::fs::is_locked(&file, 0) || maps_file(pid, path);
        let is_going = || status.exited.load(Relaxed) != 0 || is_dying(pid);
        let patience = if await_exit && is_going() { 2000 } else { 0 };
        sys::retry(patience, || (!lives()).then_some(())).is_none().then_some(status)
    }

    pub fn remove(&self) {
        // The status first: without it the rest counts as done.
        for path in
            self.status.iter().chain(&self.slots).chain(&self.journal).chain(&self.notebooks)
        {
            let _ = fs::remove_file(path);
        }
    }

    fn complete(&self, trace: &Path, ledger: &Ledger) -> io::Result<()> {
        if let Some(status) = self.status.as_deref().map(map::<Status>).transpose()?.flatten() {
            self.write_streams(trace, ledger, &status)?;
        }
        self.remove();
        Ok(())
    }

    fn write_streams(&self, trace: &Path, ledger: &Ledger, status: &Status) -> io::Result<()> {
        let (pid, started) = (status.pid.load(Relaxed), status.started.load(Relaxed));
        if pid == 0 {
            return Ok(());
        }
        let mut totals =
            Totals { error: status.error.load(Relaxed), time: started, ..Totals::default() };
        let (slots, notebooks) =
            (map_all::<Slot>(&self.slots)?, map_all::<Notebook>(&self.notebooks)?);
        let journal = map_all::<JournalPage>(&self.journal)?;
        let leftovers = Leftovers::find(
            notebooks.iter().flat_map(|(_, notebook)| &notebook.0).collect(),
            journal.iter().map(|(_, page)| &**page),
            &slots.iter().map(|(_, slot)| &**slot).collect::<Vec<_>>(),
        );
        let leftovers = leftovers.ok_or_else(|| {
            let text = format!("the staged notes of process {pid} are damaged");
            io::Error::new(ErrorKind::InvalidData, text)
        })?;
        let names = if leftovers.need_names() { names::readable(ledger)?.0 } else { Vec::new() };
        let mut own_stream = None;
        let mut failure = Ok(());
        for (path, slot) in &slots {
            let Some(name) = slot.name() else { continue };
            let damaged =
                || io::Error::new(ErrorKind::InvalidData, format!("{} is damaged", path.display()));
            let class = Class::from_id(slot.class.load(Relaxed).into()).ok_or_else(damaged)?;
            let (offset, mut packer) = staged(slot, class, started).ok_or_else(damaged)?;
            leftovers.end_begun(slot, &mut packer);
            totals.add(slot, class);
            totals.add_leftovers(&packer);
            if class == Class::Process {
                own_stream = Some((name, offset, packer));
            } else {
                failure = failure.and(end_stream(&trace.join(name), class, offset, packer));
            }
        }
        // No process counts its own streams this high.
        let numbers = (u64::from(self.index) + 1) * 100_000..;
        for (number, (stream, packer)) in numbers.zip(leftovers.streams(pid, &names)) {
            totals.add_leftovers(&packer);
            let path = trace.join(format!("{pid}_{}_{number}", stream.name()));
            failure = failure.and(end_stream(&path, Class::Gpu, 0, packer));
        }
        failure?;
        let (name, offset, mut packer) = own_stream.unwrap_or_else(|| {
            (
                format!("{pid}_process_{}", 1000 + self.index),
                0,
                Packer::new(Class::Process, [pid, 0, 0], started),
            )
        });
        packer.advance(totals.time);
        leftovers.report_unfinished(&names, &mut packer);
        totals.report(status, &mut packer);
        end_stream(&trace.join(name), Class::Process, offset, packer)
    }
}

#[derive(Default)]
struct Totals {
    /// By the id of the stream class.
    events: BTreeMap<u8, u64>,
    discarded: u64,
    time: u64,
    error: i32,
}

impl Totals {
    fn add(&mut self, slot: &Slot, class: Class) {
        *self.events.entry(class.id()).or_default() += slot.events.load(Relaxed);
        self.discarded += slot.discarded.load(Relaxed);
        self.time = self.time.max(slot.time.load(Relaxed));
        self.error = self.error.max(slot.error.load(Relaxed));
    }

    fn add_leftovers(&mut self, packer: &Packer) {
        *self.events.entry(Class::Gpu.id()).or_default() += packer.grouped_events;
        self.time = self.time.max(packer.time());
    }

    fn report(&self, status: &Status, packer: &mut Packer) {
        let mut notice = |text: &str| {
            packer.push(&Notice { source: b"trace", missing: 1, text: text.as_bytes() })
        };
        match self.error {
            0 => {}
            _ if self.discarded + status.get(Count::Lost) == 0 => {}
            LIMIT_REACHED => notice("recording stopped at --max-size"),
            code => notice(&format!(
                "events could not be written: {}",
                io::Error::from_raw_os_error(code)
            )),
        }
        if status.get(Count::Held) > 0 {
            notice(
                "GPU work that finished in the last milliseconds of the process was not written",
            );
        }
        if status.get(Count::UnstagedNotebooks) > 0 {
            notice(
                "the last GPU work of the process may be missing: there was no room to stage it",
            );
        }
        let kernelless =
            u64::try_from(status.get(Count::LaunchesWithoutKernel) as i64).unwrap_or(0);
        let pm4 = status.get(Count::Pm4Packets);
        if kernelless > 0 {
            let cause = match pm4 {
                0 => "they went to a queue that we do not watch, or another tool took them",
                _ => "they were sent as PM4 commands",
            };
            notice(&format!(
                "no kernel was seen for {kernelless} of the successful launches; most likely {cause}"
            ));
        }
        if pm4 > 0 {
            notice(&format!(
                "{pm4} of the queued packets held PM4 commands, and kernels in those are not recorded"
            ));
        }
        if status.get(Count::InternalErrors) > 0 {
            notice("the tracer met an internal error; please report it");
        }
        let events = |class: Class| self.events.get(&class.id()).copied().unwrap_or(0);
        for CallClass { class, name, .. } in CallClass::all() {
            let name = format!("{name}_events");
            packer.push(&ProcessCount { name: name.as_bytes(), value: events(class) });
        }
        let counts = [
            ("roctx_events", events(Class::Roctx)),
            ("roctx_launches", status.get(Count::RoctxLaunches)),
            ("gpu_events", events(Class::Gpu)),
            ("lost", status.get(Count::Lost) + status.get(Count::Held) + 2 * kernelless),
            ("launches_without_kernel", kernelless),
            ("pm4_packets", pm4),
            ("unknown_packets", status.get(Count::UnknownPackets)),
            (
                "unbalanced_ranges",
                status.get(Count::OpenRanges) + status.get(Count::StrayRangeEnds),
            ),
            ("late_operations", status.get(Count::LateOperations)),
            ("overlapping_operations", status.get(Count::OverlappingOperations)),
        ];
        for (name, value) in counts {
            packer.push(&ProcessCount { name: name.as_bytes(), value });
        }
        packer.push(&ProcessEnd { clean: status.exited.load(Relaxed) as u8 });
    }
}

/// Writes the end of a stream, and frees the space that was reserved past it.
fn end_stream(path: &Path, class: Class, offset: u64, packer: Packer) -> io::Result<()> {
    let packets = packer.finish();
    let write = |file: File| {
        if file.metadata()?.len() < offset {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "it is shorter than what was written to it",
            ));
        }
        write_packets(&file, class, offset, &packets)?;
        file.set_len(offset + packets.len() as u64)
    };
    let opened = sys::fs::options().create(offset == 0).mode(0o666).open(path);
    opened.and_then(write).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot complete {}: {error}", path.display()))
    })
}

fn map_all<T: Shared>(paths: &[PathBuf]) -> io::Result<Vec<(&PathBuf, Mapping<T>)>> {
    paths.iter().filter_map(|path| Some(map(path).transpose()?.map(|file| (path, file)))).collect()
}

/// `None` for a file that its process did not live to finish making.
fn map<T: Shared>(path: &Path) -> io::Result<Option<Mapping<T>>> {
    match sys::fs::options().open(path).and_then(|file| Mapping::open(&file)) {
        Err(error) if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::NotFound) => {
            Ok(None)
        }
        mapping => mapping.map(Some),
    }
}

/// Whether the kernel is taking the process down, which can last a while if it holds much memory.
fn is_dying(pid: u32) -> bool {
    const EXITING_OR_SIGNALLED: u64 = 0x4 | 0x400;
    // A fatal signal of any kind shows as a pending SIGKILL.
    const KILL_PENDING: u64 = 1 << (libc::SIGKILL - 1);
    let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let stat = String::from_utf8_lossy(&stat);
    // As proc(5) numbers them. The second is the command, which can hold anything.
    let field = |number: usize| {
        let text = stat.rsplit_once(") ").and_then(|(_, rest)| rest.split(' ').nth(number - 3));
        text.and_then(|text| text.parse::<u64>().ok()).unwrap_or(0)
    };
    field(9) & EXITING_OR_SIGNALLED != 0 || field(31) & KILL_PENDING != 0
}

/// On overlayfs a mapping does not keep its file's lock, so the process's mappings are asked too.
fn maps_file(pid: u32, path: &Path) -> bool {
    let (Ok(maps), Ok(path)) = (fs::read(format!("/proc/{pid}/maps")), fs::canonicalize(path))
    else {
        return false;
    };
    let path = path.as_os_str().as_encoded_bytes();
    pid != std::process::id() && maps.split(|&byte| byte == b'\n').any(|line| line.ends_with(path))
}
