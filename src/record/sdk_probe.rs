//! Asks the SDK before the program starts. A child process does the asking: it can be given the
//! virtual GPU, and the SDK may abort it without taking the launcher along.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use rocprof_rs::sources::counters::gpus::{self, Gpu};
use rocprof_rs::sources::counters::name::CounterName;
use rocprof_rs::sources::counters::runtime::{self, Runtime};
use rocprof_rs::sources::counters::sdk::Sdk;
use rocprof_rs::sources::counters::{NO_HANDSHAKE, locate, set};
use rocprof_rs::text::printable;
use serde::{Deserialize, Serialize};

use super::virtual_gpu::VirtualGpu;
use super::{helper, signals};

/// The name of the hidden subcommand.
pub const COMMAND: &str = "counters-probe";

#[derive(Serialize, Deserialize)]
pub struct Question {
    pub rocm_root: Option<PathBuf>,
    /// The HSA runtime that the program will load, if that is known.
    pub runtime: Option<PathBuf>,
    /// Counters to check and to divide into passes. Without them, all counters are listed.
    pub counters: Vec<String>,
    pub gpus: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    NoSdk(String),
    Refused(String),
    /// The question names GPUs past this one.
    LastGpu(u32),
    Listing(Vec<GpuInfo>),
    Passes(Vec<Vec<String>>),
}

#[derive(Serialize, Deserialize)]
pub struct GpuInfo {
    pub index: u32,
    pub gfx: String,
    pub product: String,
    pub counters: Vec<CounterInfo>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct CounterInfo {
    pub name: String,
    pub block: String,
    pub description: String,
    pub expression: String,
}

pub fn ask(question: &Question, virtual_gpu: Option<&VirtualGpu>) -> Result<Answer> {
    let mut command = helper::command(COMMAND, virtual_gpu)?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.env_remove("ROCP_TOOL_LIBRARIES");
    let question = serde_json::to_vec(question).context("cannot ask rocprofiler-sdk")?;
    let mut child = command.spawn().context("cannot start a process to ask rocprofiler-sdk")?;
    // If the child is gone already, its status and messages say more than this error would.
    let _ = child.stdin.take().expect("piped").write_all(&question);
    let output = child.wait_with_output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let Some(answer) = helper::answer_in(&printed) else {
        let messages = output.stderr.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        let messages: String =
            messages.take(5).map(|line| format!("\n  {}", printable(line))).collect();
        bail!("rocprofiler-sdk failed when asked about counters ({}){messages}", output.status);
    };
    Ok(serde_json::from_str(answer)?)
}

/// The child's side.
pub fn serve() -> Result<ExitCode> {
    let question = serde_json::from_reader(io::stdin().lock())?;
    helper::answer(&answer(&question).unwrap_or_else(|error| Answer::Refused(error.to_string())))
}

fn answer(question: &Question) -> Result<Answer> {
    if super::device::is_wsl() {
        bail!(rocprof_rs::sys::wsl::NO_COUNTERS);
    }
    let runtime = question.runtime.as_deref().and_then(Runtime::open);
    let runtime_file = runtime.as_ref().and_then(Runtime::path);
    let sdk = match locate::find(question.rocm_root.as_deref(), runtime_file.as_deref()) {
        Ok(path) => Sdk::open(&path)?,
        Err(message) => return Ok(Answer::NoSdk(message)),
    };
    let last = Gpu::select(&sdk, &[])?.last().map_or(0, |gpu| gpu.index);
    if question.gpus.iter().any(|&index| index > last) {
        return Ok(Answer::LastGpu(last));
    }
    let gpus = Gpu::select(&sdk, &question.gpus)?;
    if question.counters.is_empty() {
        return gpus
            .into_iter()
            .map(|gpu| list(&sdk, gpu))
            .collect::<Result<_>>()
            .map(Answer::Listing);
    }
    if let (Some(runtime), Some(file)) = (runtime, runtime_file)
        && !runtime.has_handshake()
    {
        bail!("{}: {NO_HANDSHAKE}", file.display());
    }
    let names = question.counters.iter().map(|name| name.parse::<CounterName>());
    let names = names.collect::<Result<Vec<_>, _>>().map_err(|cause| anyhow!(cause))?;
    gpus::define_events(&sdk, &gpus, &names)?;
    let passes = set::split(&sdk, &gpus, &names)?;
    Ok(Answer::Passes(
        passes.iter().map(|pass| pass.iter().map(ToString::to_string).collect()).collect(),
    ))
}

fn list(sdk: &Sdk, gpu: Gpu) -> Result<GpuInfo> {
    let counters = sdk.counters(&gpu.agent)?.into_iter().map(|counter| CounterInfo {
        name: counter.name,
        block: counter.block,
        description: counter.description,
        expression: counter.expression,
    });
    let (gfx, product) = (gpu.agent.gfx, gpu.agent.product);
    Ok(GpuInfo { index: gpu.index, gfx, product, counters: counters.collect() })
}

/// The HSA runtime that `program` will load, as far as that can be told without running it.
pub fn linked_runtime(program: &Path) -> Option<PathBuf> {
    runtime_by_loader(program).or_else(|| runtime_of_wheels(program))
}

/// For a program in the `bin` of a Python environment that has AMD's ROCm wheels.
fn runtime_of_wheels(program: &Path) -> Option<PathBuf> {
    let pythons = fs::read_dir(program.parent()?.with_file_name("lib")).ok()?.flatten();
    let in_wheel = Path::new("site-packages/_rocm_sdk_core/lib").join(runtime::FILE);
    pythons.map(|python| python.path().join(&in_wheel)).find(|file| file.is_file())
}

/// A script, or a program that loads the runtime later, has none.
fn runtime_by_loader(program: &Path) -> Option<PathBuf> {
    signals::keep_children_waitable();
    let mut loader = Command::new("/lib64/ld-linux-x86-64.so.2");
    let listing = loader.arg("--list").arg(fs::canonicalize(program).ok()?).output().ok()?.stdout;
    String::from_utf8_lossy(&listing).lines().find_map(|line| {
        let (name, rest) = line.split_once(" => ")?;
        let (path, _address) = rest.rsplit_once(" (")?;
        name.contains("libhsa-runtime64").then(|| path.into())
    })
}
