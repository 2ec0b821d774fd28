//! Lists the work that rocprofiler-sdk times for us in staging files, so that what never finished can
//! be named after a crash.

use std::sync::atomic::Ordering::{Relaxed, Release};

use crate::capture::Process;
use crate::format::operation::{Operation, Place};
use crate::store::staging::{JournalPage, Submission};
use crate::sys::mapping::Mapping;
use crate::sys::thread::as_guest;

#[derive(Default)]
pub struct Journal {
    pages: Vec<Mapping<JournalPage>>,
    /// Entries that were used before; those from `fresh` up never were.
    free: Vec<u32>,
    fresh: u32,
    sequence: u64,
    /// No further page could be made. Work is still traced, but not named after a crash.
    full: bool,
}

impl Journal {
    pub fn note(&mut self, process: &Process, operation: &Operation, place: Place) -> Option<u32> {
        let index = self.free.pop().or_else(|| self.grow(process))?;
        self.sequence += 1;
        let entry = self.entry(index);
        entry.correlation_id.store(operation.correlation_id, Relaxed);
        entry.label.store(operation.label, Relaxed);
        entry.agent.store(place.agent, Relaxed);
        entry.queue.store(place.queue, Relaxed);
        entry.tid.store(operation.tid, Relaxed);
        entry.sequence.store(self.sequence, Release);
        Some(index)
    }

    pub fn clear(&mut self, index: u32) {
        self.entry(index).sequence.store(0, Release);
        self.free.push(index);
    }

    fn grow(&mut self, process: &Process) -> Option<u32> {
        if self.fresh as usize == self.pages.len() * JournalPage::ENTRIES {
            let page = (!self.full)
                .then(|| as_guest(|| process.store.stage("journal", 0).ok())?)
                .flatten();
            self.full = page.is_none();
            self.pages.push(page?.0);
        }
        self.fresh += 1;
        Some(self.fresh - 1)
    }

    fn entry(&self, index: u32) -> &Submission {
        &self.pages[index as usize / JournalPage::ENTRIES].0[index as usize % JournalPage::ENTRIES]
    }
}
