//! The command line.

use clap::Parser;

/// Trace an AMD GPU program to CTF.
#[derive(Parser)]
#[command(name = "rocprof-rs", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<crate::analysis::Command>,
}
