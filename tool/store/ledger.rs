//! The one file through which the launchers and processes of a trace agree on ids and names.
//!
//! It is a magic string, a row of 64-bit words, then the kernel symbols in the order of their
//! labels, each after its 32-bit length. It stays in the trace, because a program may start after
//! its launcher has gone, and `--append` continues the ids.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::sys::fs::{self, LockMode};
use crate::sys::retry;

/// The error number that stands for "`--max-size` was reached".
pub const LIMIT_REACHED: i32 = libc::ERANGE;

/// The last digit is the version of this file, and of the staging files that go with it.
const MAGIC: &[u8; 8] = b"RPRSLDG5";
/// Version 1 has no notes, and keeps all GPU work in the journal. Version 3 uses space in the
/// staging files that is zero in version 2. Version 4 has streams of contexts, memory and stacks,
/// and version 5 those of RCCL, MPI and communication.
const OLDER_MAGICS: [&[u8; 8]; 4] = [b"RPRSLDG1", b"RPRSLDG2", b"RPRSLDG3", b"RPRSLDG4"];
const NAMES: u64 = 256;

#[derive(Clone, Copy)]
pub enum Word {
    /// Tells this trace's staging folder in shared memory from others.
    Nonce = 1,
    /// 1 if staging beside the trace is the second choice.
    PreferMemory,
    /// 1 if new processes start paused.
    Paused,
    Processes,
    Queues,
    /// Threads that have streams of their own.
    PrivateStreams,
    /// What `--max-size` allows (0 for no limit), and how much of that is taken.
    MaxBytes,
    Bytes,
    /// The time of the name tables, and where the operation names start in theirs.
    StartTime,
    OperationsOffset,
    /// The bytes of symbols in this file, and how many of those the metadata has (plus one).
    NameBytes,
    PublishedBytes,
    /// Processes that could make no staging file, and so are not in the trace at all.
    Unrecorded,
    /// Processes that ran as another user, and so could not join the trace.
    OtherUsers,
    /// The size of the processes' streams of stacks when their lines were last looked up.
    ResolvedBytes,
}

/// What the lock on each byte of the file stands for.
#[derive(Clone, Copy)]
pub enum Lock {
    /// Changing a word or adding a name; held for microseconds.
    Data,
    /// Starting, salvaging or finishing the trace.
    Upkeep,
    /// Shared by the launchers that will finish the trace.
    Launchers,
    /// Looking up the lines of native frames, which can take too long for [`Lock::Upkeep`].
    Lines,
    /// Held by the one launcher that tells other hosts how its processes stand.
    Pulse,
}

pub struct Ledger(File);

impl Ledger {
    pub fn path(trace: &Path) -> PathBuf {
        trace.join(".ledger")
    }

    pub fn open(trace: &Path) -> io::Result<Self> {
        let ledger = Self(fs::options().open(Self::path(trace))?);
        if ledger.is_started()? {
            Ok(ledger)
        } else {
            Err(io::Error::new(
                ErrorKind::InvalidData,
                "the trace's .ledger is damaged or from a newer rocprof-rs",
            ))
        }
    }

    /// For the launcher, which takes [`Lock::Upkeep`] and then looks whether to [`Ledger::reset`] it.
    pub fn open_or_create(trace: &Path) -> io::Result<Self> {
        fs::options().create(true).mode(0o644).open(Self::path(trace)).map(Self)
    }

    pub fn is_started(&self) -> io::Result<bool> {
        let mut magic = [0; MAGIC.len()];
        self.0.read_at(&mut magic, 0)?;
        Ok(magic == *MAGIC || OLDER_MAGICS.contains(&&magic))
    }

    pub fn is_removed(&self) -> bool {
        self.0.metadata().is_ok_and(|found| found.nlink() == 0)
    }

    /// Whether this is still the ledger of the folder `trace`.
    pub fn is_at(&self, trace: &Path) -> bool {
        let identity = |found: std::fs::Metadata| (found.dev(), found.ino());
        self.0.metadata().map(identity).ok() == Self::path(trace).metadata().map(identity).ok()
    }

    pub fn reset(&self) -> io::Result<()> {
        self.0.set_len(0)?;
        fs::write_at(&self.0, &[MAGIC.as_slice(), &[0; NAMES as usize - MAGIC.len()]].concat(), 0)
    }

    pub fn get(&self, word: Word) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, word as u64 * 8)?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub fn set(&self, word: Word, value: u64) -> io::Result<()> {
        fs::write_at(&self.0, &value.to_le_bytes(), word as u64 * 8)
    }

    /// Takes [`Lock::Data`]. A holder that a debugger has stopped must not hang us, so this gives up.
    pub fn lock(&self) -> io::Result<Locked<'_>> {
        self.hold(Lock::Data, 10_000)
    }

    pub fn hold(&self, lock: Lock, patience_ms: u64) -> io::Result<Locked<'_>> {
        retry(patience_ms, || self.try_lock(lock, LockMode::Exclusive).then_some(()))
            .map(|()| Locked(self, lock))
            .ok_or_else(|| {
                io::Error::new(ErrorKind::TimedOut, "another process holds the trace's lock")
            })
    }

    pub fn try_lock(&self, lock: Lock, mode: LockMode) -> bool {
        fs::try_lock(&self.0, lock as u8, mode)
    }

    /// Whether a launcher, other than one that holds this very file open, is at work on the trace.
    pub fn has_launcher(&self) -> bool {
        fs::is_locked(&self.0, Lock::Launchers as u8)
    }

    /// The symbols that follow the first `skip` bytes of them, and the bytes that all take.
    pub fn names_after(&self, skip: u64) -> io::Result<(Vec<Vec<u8>>, u64)> {
        let damaged = || {
            io::Error::new(ErrorKind::InvalidData, "the names in the trace's .ledger are damaged")
        };
        let end = self.get(Word::NameBytes)?;
        if end < skip || end > self.0.metadata()?.len() {
            return Err(damaged());
        }
        let mut bytes = vec![0; (end - skip) as usize];
        self.0.read_exact_at(&mut bytes, NAMES + skip)?;
        let (mut names, mut rest) = (Vec::new(), bytes.as_slice());
        while let Some((length, after)) = rest.split_first_chunk() {
            let (name, after) =
                after.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or_else(damaged)?;
            names.push(name.to_vec());
            rest = after;
        }
        Ok((names, end))
    }
}

pub struct Locked<'a>(&'a Ledger, Lock);

impl Locked<'_> {
    /// Keeps an older release, which would misread our staging files, from completing this trace.
    pub fn raise_version(&self) -> io::Result<()> {
        fs::write_at(&self.0.0, MAGIC, 0)
    }

    /// Returns the value before.
    pub fn add(&self, word: Word, amount: u64) -> io::Result<u64> {
        let before = self.0.get(word)?;
        self.0.set(word, before + amount)?;
        Ok(before)
    }

    /// Takes `bytes` of what `--max-size` allows.
    pub fn take_quota(&self, bytes: u64) -> io::Result<()> {
        if self.0.get(Word::Bytes)? + bytes > self.0.get(Word::MaxBytes)? {
            return Err(io::Error::from_raw_os_error(LIMIT_REACHED));
        }
        self.add(Word::Bytes, bytes).map(drop)
    }

    /// Returns the bytes that all names now take. A kill between the two writes leaves no trace.
    pub fn append_name(&self, name: &[u8]) -> io::Result<u64> {
        let record = [&(name.len() as u32).to_le_bytes(), name].concat();
        let start = self.0.get(Word::NameBytes)?;
        let end = start + record.len() as u64;
        fs::write_at(&self.0.0, &record, NAMES + start)?;
        self.0.set(Word::NameBytes, end)?;
        Ok(end)
    }
}

impl Drop for Locked<'_> {
    /// Closing would not do: a child forked meanwhile shares the open file, and its lock.
    fn drop(&mut self) {
        self.0.try_lock(self.1, LockMode::Released);
    }
}
