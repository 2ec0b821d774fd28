//! The output folder: its hosts, passes and runs, the locks on them, and recovery.

pub mod claim;
pub mod control;
pub mod derived;
pub mod elsewhere;
mod file_system;
pub mod glimpse;
pub mod lines;
mod locks;
pub mod membership;
mod places;
pub mod pulse;
pub mod recovery;
mod removal;
pub mod run_file;
mod run_id;
pub mod session;
mod siblings;
pub mod signals;
pub mod tables;
pub mod torchrun;
