//! The CPUs and GPUs that a program has had. Only a child can be given the virtual ones.

use std::process::ExitCode;

use anyhow::Result;

use super::helper;
use super::virtual_gpu::VirtualGpu;
use crate::util::topology::{self, Node};

/// The name of the hidden subcommand.
pub const COMMAND: &str = "topology-probe";

/// Empty if there is no driver that describes them.
pub fn read(virtual_gpu: Option<&VirtualGpu>) -> Vec<Node> {
    let ask = || {
        let output = helper::command(COMMAND, virtual_gpu).ok()?.output().ok()?;
        serde_json::from_str(helper::answer_in(&String::from_utf8_lossy(&output.stdout))?).ok()
    };
    if virtual_gpu.is_some() { ask().unwrap_or_default() } else { topology::nodes() }
}

/// The child's side.
pub fn serve() -> Result<ExitCode> {
    helper::answer(&topology::nodes())
}
