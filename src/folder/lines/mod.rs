//! Looks up the names and lines of native frames, and stores them in the trace.
//!
//! They go into one stream, which is replaced in one step by a longer one. So a kill leaves the old
//! or the new, and a reader that has opened the old finds it again at the start of the new.

mod files;
mod lookup;
pub mod worker;

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, ensure};
use rocprof_rs::format::events::{ResolvedFrame, ResolvedModule};
use rocprof_rs::format::packet::{PAGE, Packer};
use rocprof_rs::format::payload::Address;
use rocprof_rs::format::schema::Class;
use rocprof_rs::format::{LINES_STREAM, METADATA};
use rocprof_rs::store::ledger::{Ledger, Lock, Word};
use rocprof_rs::store::salvage::roster::{self, Env};
use rocprof_rs::store::salvage::snapshot::Tail;
use rocprof_rs::sys::fs::replace;
use rustc_hash::FxHashMap;

use self::lookup::Answer;
use super::session::PATIENCE_MS;
use crate::trace::stacks::{Build, Module, Modules, Source};
use crate::trace::{self, Trace};
use crate::util::output::tell;
use crate::util::path::quoted;

/// Which addresses to look up.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    New,
    /// Also those that have no line: the right file may be in place by now.
    Failed,
}

/// Whether stacks were added since the last [`resolve`].
pub fn are_stale(trace: &Trace) -> bool {
    let resolved = || Ledger::open(trace.folder())?.get(Word::ResolvedBytes);
    trace.has_stacks()
        && resolved().is_ok_and(|bytes| bytes != recorded_bytes(trace))
        && !super::elsewhere::may_be_recorded(trace.folder())
}

fn recorded_bytes(trace: &Trace) -> u64 {
    let stacks = trace.files().iter().filter(|file| file.class == trace::Class::Stacks);
    stacks.filter(|file| file.pid != 0).map(|file| file.size).sum()
}

/// Returns the reasons why frames still lack their lines. It can be repeated and killed.
pub fn resolve(folder: &Path, scope: Scope) -> Result<Vec<String>> {
    let has_stacks = || Trace::open_without_calls(folder).is_ok_and(|trace| trace.has_stacks());
    if !Ledger::path(folder).exists() || !has_stacks() {
        return Ok(Vec::new());
    }
    let ledger = Ledger::open(folder)?;
    let _turn = ledger.hold(Lock::Lines, PATIENCE_MS)?;
    let nonce = ledger.get(Word::Nonce)?;
    // Only now, to see what the launcher before us has stored.
    let trace = Trace::open_without_calls(folder)?;
    let mut modules = Modules::read(&trace);
    let mut packer = Packer::new(Class::Stacks, [0; 3], ledger.get(Word::StartTime)?);
    for module in modules.all.iter_mut().filter(|module| module.has_file()) {
        look_up(module, scope, &mut packer, worker::ask);
    }
    let _upkeep = ledger.hold(Lock::Upkeep, PATIENCE_MS)?;
    ensure!(
        ledger.is_at(folder) && ledger.get(Word::Nonce)? == nonce,
        "another run has replaced the trace"
    );
    append(folder, &packer.pause())?;
    ledger.set(Word::ResolvedBytes, recorded_bytes(&trace))?;
    Ok(modules.notes(&trace))
}

/// Looks up lines without storing them. The hosts of a job have the same addresses, so each is asked once.
#[derive(Default)]
pub struct Lookups(FxHashMap<Build, (BTreeMap<u64, Vec<Source>>, bool)>);

impl Lookups {
    /// What [`resolve`] would add to the trace.
    pub fn missing_lines(&mut self, trace: &Trace) -> Option<Tail> {
        let mut modules = trace.has_stacks().then(|| Modules::read(trace))?;
        let stored = trace.files().iter().find(|file| file.path.ends_with(LINES_STREAM));
        let mut packer =
            Packer::new(Class::Stacks, [0; 3], stored.map_or(trace.start(), |file| file.start()));
        for module in modules.all.iter_mut().filter(|module| module.has_file()) {
            look_up(module, Scope::New, &mut packer, |build, addresses| self.ask(build, addresses));
        }
        let tail = Tail {
            name: LINES_STREAM.into(),
            offset: stored.map_or(0, |file| file.size),
            packets: packer.pause(),
        };
        Some(tail).filter(|tail| !tail.packets.is_empty())
    }

    fn ask(&mut self, build: &Build, addresses: &[u64]) -> Answer {
        let (known, is_packaged) = self.0.entry(build.clone()).or_default();
        let new = Vec::from_iter(addresses.iter().copied().filter(|it| !known.contains_key(it)));
        if !new.is_empty() {
            let mut answer = worker::ask(build, &new);
            answer.sources.resize(new.len(), vec![Source::default()]);
            *is_packaged |= answer.is_packaged;
            known.extend(new.into_iter().zip(answer.sources));
        }
        let sources = addresses.iter().map(|address| known[address].clone()).collect();
        Answer { sources, is_packaged: *is_packaged, ..Answer::default() }
    }
}

pub fn report(folder: &Path, error: &anyhow::Error) {
    tell(&format!(
        "cannot store the source lines of the stacks: {error:#}. Mend that before you rebuild the \
         program, then run: rocprof-rs recover {}",
        quoted(folder)
    ));
}

/// Changes `module`, and writes the events that do the same for a reader.
fn look_up(
    module: &mut Module,
    scope: Scope,
    packer: &mut Packer,
    ask: impl FnOnce(&Build, &[u64]) -> Answer,
) {
    let is_wanted = |sources: &[Source]| {
        sources.first().is_none_or(|known| scope == Scope::Failed && known.file.is_empty())
    };
    let wanted = module.sources.iter().filter(|(_, sources)| is_wanted(sources));
    let addresses = Vec::from_iter(wanted.map(|(&address, _)| address));
    if addresses.is_empty() {
        return;
    }
    let mut answer = ask(&module.build, &addresses);
    answer.sources.resize(addresses.len(), vec![Source::default()]);
    // A second attempt must not undo what the first has found.
    let is_news = |(address, found): &(u64, Vec<Source>)| {
        let known = &module.sources[address];
        known.is_empty() || found != known && found[..] != [Source::default()]
    };
    let news = Vec::from_iter(addresses.into_iter().zip(answer.sources).filter(is_news));
    if news.is_empty() {
        return;
    }
    module.is_packaged |= answer.is_packaged;
    module.problem = answer.problem.into_bytes();
    packer.push(&ResolvedModule {
        module: module.id,
        path: &module.build.path,
        build_id: &module.build.id,
        modified: module.build.modified,
        packaged: module.is_packaged.into(),
        problem: &module.problem,
    });
    for (address, sources) in news {
        for (depth, source) in (0..).zip(&sources) {
            packer.push(&ResolvedFrame {
                module: module.id,
                address: Address(address),
                depth,
                function: &source.function,
                file: &source.file,
                line: source.line,
                packaged: source.is_packaged.into(),
            });
        }
        module.sources.insert(address, sources);
    }
}

/// The caller holds [`Lock::Upkeep`].
fn append(folder: &Path, packets: &[u8]) -> Result<()> {
    let path = folder.join(LINES_STREAM);
    let mut stream = match fs::metadata(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        found => {
            let is_whole = found.map(|found| found.is_file() && found.len() % PAGE as u64 == 0)?;
            ensure!(is_whole, "{LINES_STREAM} is damaged and must be removed");
            fs::read(&path)?
        }
    };
    if !packets.is_empty() {
        stream.extend(packets);
        replace(&path, &stream, fs::metadata(folder.join(METADATA))?.mode())?;
    }
    if !stream.is_empty() {
        Env::amend(folder, |env| env.set_number(roster::LINES.1, stream.len() as u64))?;
    }
    Ok(())
}
