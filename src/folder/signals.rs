//! The signal that has ended a rank's program, which its launcher notes in the metadata.

use std::io;
use std::path::Path;

use rocprof_rs::store::ledger::{Ledger, Lock};
use rocprof_rs::store::salvage::roster::Env;

use super::session::PATIENCE_MS;

fn key(rank: u32) -> String {
    format!("signal_of_rank_{rank}")
}

pub fn note(trace: &Path, ledger: &Ledger, rank: u32, signal: i32) -> io::Result<()> {
    let _upkeep = ledger.hold(Lock::Upkeep, PATIENCE_MS)?;
    Env::amend(trace, |env| env.set_number(&key(rank), signal.unsigned_abs().into()))
}

pub fn of_rank(env: &Env, rank: u32) -> Option<i32> {
    env.number(&key(rank))?.try_into().ok()
}
