//! Switches a running capture, through the status files of its processes.

use std::io;
use std::path::Path;

use rocprof_rs::capture::gate;
use rocprof_rs::store::ledger::{Ledger, Word};
use rocprof_rs::store::salvage;
use rocprof_rs::store::staging::Status;
use rocprof_rs::sys::mapping::Mapping;

/// Starts or stops all processes of the trace, and those that join it later.
pub fn switch(trace: &Path, ledger: &Ledger, recording: bool) -> io::Result<()> {
    let _locked = ledger.lock()?;
    ledger.set(Word::Paused, (!recording).into())?;
    for status in running(trace, ledger)? {
        if gate::set(&status.gate, gate::PAUSED, !recording) {
            status.note_switch(!recording);
        }
    }
    Ok(())
}

pub fn running(trace: &Path, ledger: &Ledger) -> io::Result<Vec<Mapping<Status>>> {
    let census = salvage::Census::new(ledger);
    Ok(salvage::staged_processes(trace, ledger)?
        .iter()
        .filter_map(|process| process.running(&census, false))
        .collect())
}
