//! A child that runs a hidden subcommand, and answers in JSON.

use std::env;
use std::io::{self, Write};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use serde::Serialize;

use super::libraries::VIRTUAL_GPU;
use super::signals;
use super::virtual_gpu::VirtualGpu;

/// Starts the answer, since preloaded libraries may print too.
const MARKER: &str = "\nanswer ";

pub fn command(name: &str, virtual_gpu: Option<&VirtualGpu>) -> Result<Command> {
    signals::keep_children_waitable();
    let mut command = Command::new(env::current_exe().context("cannot find our own file")?);
    command.arg(name);
    if let Some(virtual_gpu) = virtual_gpu {
        let preloads = env::var_os("LD_PRELOAD").into_iter().chain([VIRTUAL_GPU.install()?.into()]);
        command.env("LD_PRELOAD", preloads.collect::<Vec<_>>().join(":".as_ref()));
        // Its log is the program's account, not ours.
        command.envs(VirtualGpu { log: None, ..virtual_gpu.clone() }.environment()?);
    }
    Ok(command)
}

pub fn answer_in(printed: &str) -> Option<&str> {
    printed.rsplit_once(MARKER)?.1.lines().next()
}

/// The child's side.
pub fn answer(value: &impl Serialize) -> Result<ExitCode> {
    writeln!(io::stdout(), "{MARKER}{}", serde_json::to_string(value)?)?;
    Ok(ExitCode::SUCCESS)
}
