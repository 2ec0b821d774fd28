//! Shows what is staged to readers of a running program.
//!
//! A reader indexes a file first and decodes it later. So a packet that a file has once shown keeps
//! its place and its size, and only gains events.

use std::io;
use std::sync::atomic::Ordering::Acquire;

use super::{StreamHandle, staged};
use crate::format::packet::{self, FIXED_HEADER};
use crate::format::schema::Class;
use crate::store::ledger::Lock;
use crate::store::{Store, names};

impl Store {
    /// One flush. What fails here stays staged, and is reported if it fails in the end. The caller
    /// needs a deep stack, for demangling.
    pub fn publish_all(&self) {
        // Most often this leaves nothing for the calls below, which hold a stream's lock.
        let _ = self.publish_names();
        for stream in self.handles() {
            let _ = stream.publish_after(|| match stream.class {
                Class::Gpu => self.publish_names(),
                _ => Ok(()),
            });
        }
    }

    fn publish_names(&self) -> io::Result<()> {
        const PATIENCE_MS: u64 = 20;
        let ledger = self.ledger()?;
        if names::are_published(&ledger)? {
            return Ok(());
        }
        let _upkeep = ledger.hold(Lock::Upkeep, PATIENCE_MS)?;
        names::publish(&self.trace, &ledger)
    }
}

impl StreamHandle {
    /// Copies what is staged to the file. It stays staged.
    pub fn publish(&self) -> io::Result<()> {
        self.publish_after(|| Ok(()))
    }

    /// `prepare` runs once the events are chosen, and before the file shows them.
    #[expect(unsafe_code)]
    fn publish_after(&self, prepare: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let mut file = self.hold().ok_or(io::ErrorKind::TimedOut)?;
        let committed = self.slot.committed.load(Acquire);
        let Some(file) = file.as_mut().filter(|file| file.published != committed) else {
            return Ok(());
        };
        let Some((offset, packer)) = staged(&self.slot, self.class, 0) else { return Ok(()) };
        prepare()?;
        if let Some(start) = packer.open_packet() {
            // SAFETY: this header is among the committed bytes, which the writer touches only with
            // the lock that we hold.
            packet::mark_published(unsafe {
                let buffer = self.slot.tail().cast::<u8>();
                std::slice::from_raw_parts_mut(buffer.add(start), FIXED_HEADER)
            });
        }
        file.write(self.class, offset, &packer.pause())?;
        file.published = committed;
        Ok(())
    }
}
