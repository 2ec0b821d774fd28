//! The doctor's child process, which is this binary with a hidden subcommand, and how it is run.

use std::cell::Cell;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use nix::unistd::{alarm, dup2_stdout, mkdtemp};
use rocprof_rs::settings::Domains;
use rocprof_rs::sources::counters::has_perfmon;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::devices::{self, Gpu};
use super::exercise;
use super::runtimes::{self, Runtime, Sdk};
use crate::folder::claim::Destination;
use crate::record::program::Program;
use crate::record::virtual_gpu::VirtualGpu;
use crate::record::{Recording, explain, launch, signals};
use crate::util::path::shown;

/// A wedged GPU must not wedge the doctor.
const PATIENCE_SECONDS: u32 = 120;

#[derive(clap::Args)]
pub struct Arguments {
    task: Task,
    /// The file for the result, as JSON
    answer: PathBuf,
    rocm_root: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Task {
    Survey,
    Exercise,
}

/// The machine as a program sees it.
#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    /// Why `/dev/kfd` cannot be used.
    pub kfd_problem: Option<String>,
    pub gpus: Vec<Gpu>,
    pub cap_perfmon: bool,
    pub runtimes: Vec<Runtime>,
    pub sdk: Sdk,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    alarm::set(PATIENCE_SECONDS);
    // What a runtime prints must not end up in the report.
    dup2_stdout(io::stderr())?;
    let root = arguments.rocm_root.as_deref();
    match arguments.task {
        Task::Survey => {
            let mut survey = Survey {
                kfd_problem: explain::device_problem(),
                gpus: devices::gpus(),
                cap_perfmon: has_perfmon(),
                ..Survey::default()
            };
            // Loading a library can be the end of this process.
            answer(&arguments.answer, &survey)?;
            (survey.runtimes, survey.sdk) = runtimes::survey(root);
            answer(&arguments.answer, &survey)?;
        }
        Task::Exercise => answer(&arguments.answer, &exercise::run(root))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn answer(file: &Path, value: &impl Serialize) -> Result<()> {
    fs::write(file, serde_json::to_vec(value)?)
        .with_context(|| format!("cannot write {}", shown(file)))
}

/// Runs probes in a temporary folder.
pub struct Prober<'a> {
    rocm_root: Option<&'a Path>,
    virtual_gpu: Option<VirtualGpu>,
    folder: PathBuf,
    interruption: Cell<Option<ExitStatus>>,
}

impl<'a> Prober<'a> {
    pub fn new(rocm_root: Option<&'a Path>, virtual_gpu: Option<VirtualGpu>) -> Result<Self> {
        // An interruption must not leave the folder behind: it goes to the probe instead.
        signals::block_all();
        let parent = env::temp_dir();
        let folder = mkdtemp(&parent.join("rocprof-rs-doctor-XXXXXX")).with_context(|| {
            format!("cannot make a folder in {}; set TMPDIR to another", shown(&parent))
        })?;
        Ok(Self { rocm_root, virtual_gpu, folder, interruption: Cell::new(None) })
    }

    /// What was found, and what kept the probe from finishing.
    pub fn survey(&self) -> (Survey, Option<String>) {
        let outcome = self.launch("survey", false);
        let failure = outcome.err().map(|error| {
            format!("loading the runtimes failed: {error:#}. Repair ROCm, or try another with --rocm-root")
        });
        (self.read("survey").unwrap_or_default(), failure)
    }

    /// Makes a few HSA calls, and records them in [`Self::output_folder`] if they are `traced`.
    pub fn exercise(&self, traced: bool) -> Result<exercise::Done> {
        self.launch("exercise", traced)?;
        self.read::<Result<_, String>>("exercise")?.map_err(anyhow::Error::msg)
    }

    pub fn output_folder(&self) -> PathBuf {
        self.folder.join("out")
    }

    /// Removes the folder. Returns how a probe ended that the user interrupted.
    pub fn finish(self) -> Option<ExitStatus> {
        let _ = fs::remove_dir_all(&self.folder);
        self.interruption.get()
    }

    fn launch(&self, task: &str, is_traced: bool) -> Result<()> {
        if self.interruption.get().is_some() {
            bail!("interrupted");
        }
        let mut arguments =
            vec!["doctor-probe".into(), "--".into(), task.into(), self.folder.join(task).into()];
        arguments.extend(self.rocm_root.map(Into::into));
        let destination = Destination { directory: self.output_folder(), ..Destination::default() };
        let recording = Recording {
            is_traced,
            virtual_gpu: self.virtual_gpu.clone(),
            quiet: true,
            ..Recording::new(
                Program::ourselves(arguments)?,
                destination,
                Domains::HSA | Domains::GPU,
            )
        };
        let status = launch::run(&recording)?.status;
        match status.signal() {
            _ if status.success() => return Ok(()),
            Some(libc::SIGALRM) => bail!("the process hung for {PATIENCE_SECONDS} seconds"),
            Some(libc::SIGINT | libc::SIGTERM | libc::SIGHUP | libc::SIGQUIT) => {
                self.interruption.set(Some(status));
            }
            _ => {}
        }
        bail!("the process ended with {status}")
    }

    fn read<T: DeserializeOwned>(&self, task: &str) -> Result<T> {
        Ok(serde_json::from_slice(&fs::read(self.folder.join(task))?)?)
    }
}
