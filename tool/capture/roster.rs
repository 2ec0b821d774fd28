//! Who the threads of the process are: the id that each has in the trace, and its name.

use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;

use crate::format::events::ThreadName;
use crate::store::pids;
use crate::sys::local::Word;
use crate::sys::thread::{self, Name};
use crate::sys::{self, lock};

/// What a thread is called if nobody names it.
static PROGRAM_NAME: OnceLock<Name> = OnceLock::new();

pub fn remember_program_name() {
    PROGRAM_NAME.get_or_init(thread::name);
}

/// Writes a name to the trace.
pub type Record<'a> = &'a dyn Fn(&ThreadName);

/// All its functions are for sheltered work.
#[derive(Default)]
pub struct Roster(Mutex<Members>);

#[derive(Default)]
struct Members {
    /// How many threads have had each id, in blocks, since a long run can get through millions.
    owners: FxHashMap<u32, Box<[u8; BLOCK as usize]>>,
    enrolled: u32,
    /// By the kernel's id.
    living: FxHashMap<u32, Member>,
}

const BLOCK: u32 = 256;

struct Member {
    tid: u32,
    handle: libc::pthread_t,
    /// `None` once ROCTx has given it a name, which outranks the kernel's.
    name: Option<Vec<u8>>,
}

impl Roster {
    /// Returns the calling thread's id in the trace, which is a stand-in if an earlier thread had its own.
    pub fn enrol(&self, pid: u32) -> u32 {
        let (mut members, os_tid) = (lock(&self.0), thread::id());
        // A thread comes again if it makes a call after our hook at its end.
        if Word::TraceId.get() == 0 {
            members.enrolled = members.enrolled.wrapping_add(1);
            let block = members.owners.entry(os_tid / BLOCK).or_insert_with(|| Box::new([0; _]));
            let owners = &mut block[(os_tid % BLOCK) as usize];
            let earlier = u32::from(std::mem::replace(owners, owners.saturating_add(1)));
            let steps = earlier + pids::steps(pid);
            Word::TraceId.set(pids::stand_in(os_tid, steps, members.enrolled) as usize);
        }
        let tid = Word::TraceId.get() as u32;
        let name = Some(PROGRAM_NAME.get().map_or(Vec::new(), |name| unpadded(name).to_vec()));
        members.living.insert(os_tid, Member { tid, handle: thread::handle(), name });
        tid
    }

    pub fn leave(&self) {
        lock(&self.0).living.remove(&thread::id());
    }

    /// Records the calling thread's name, as the kernel has it, if that has changed.
    pub fn note_own_name(&self, record: Record) {
        if let Some(member) = lock(&self.0).living.get_mut(&thread::id()) {
            member.rename(record, unpadded(&thread::name()));
        }
    }

    pub fn give_name(&self, record: Record, name: &[u8]) {
        if let Some(member) = lock(&self.0).living.get_mut(&thread::id()) {
            member.name = None;
            record(&ThreadName { tid: member.tid, name });
        }
    }

    /// Asks the kernel for the name of one thread, or of all.
    pub fn read_names(&self, record: Record, only: Option<libc::pthread_t>) {
        let Some(mut members) = sys::lock_soon(&self.0) else { return };
        let is_meant = |member: &Member| only.is_none_or(|handle| handle == member.handle);
        for (os_tid, member) in members.living.iter_mut().filter(|(_, member)| is_meant(member)) {
            if let Ok(line) = std::fs::read(format!("/proc/self/task/{os_tid}/comm")) {
                member.rename(record, line.strip_suffix(b"\n").unwrap_or(&line));
            }
        }
    }
}

impl Member {
    fn rename(&mut self, record: Record, name: &[u8]) {
        if let Some(known) = self.name.as_mut().filter(|known| *known != name) {
            *known = name.to_vec();
            record(&ThreadName { tid: self.tid, name });
        }
    }
}

fn unpadded(name: &Name) -> &[u8] {
    name.split(|&byte| byte == 0).next().unwrap_or_default()
}
