//! The doctor's child process, which is this binary with a hidden subcommand, and how it is run.

use std::cell::Cell;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use nix::unistd::{alarm, dup2_stdout, mkdtemp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::devices::{self, Gpu};
use super::exercise;
use super::runtimes::{self, Runtime, Sdk};
use crate::record::{Launch, Options, Pass, explain, signals};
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
                cap_perfmon: devices::may_count_all_processes(),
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
    arguments: &'a super::Arguments,
    folder: PathBuf,
    interruption: Cell<Option<ExitStatus>>,
}

impl<'a> Prober<'a> {
    pub fn new(arguments: &'a super::Arguments) -> Result<Self> {
        // An interruption must not leave the folder behind: it goes to the probe instead.
        signals::block_all();
        let parent = env::temp_dir();
        let folder = mkdtemp(&parent.join("rocprof-rs-doctor-XXXXXX")).with_context(|| {
            format!("cannot make a folder in {}; set TMPDIR to another", shown(&parent))
        })?;
        Ok(Self { arguments, folder, interruption: Cell::new(None) })
    }

    /// What was found, and what kept the probe from finishing.
    pub fn survey(&self) -> (Survey, Option<String>) {
        let outcome = self.launch("survey", Options { no_trace: true, ..Options::default() });
        let failure = outcome.err().map(|error| {
            format!("loading the runtimes failed: {error:#}. Repair ROCm, or try another with --rocm-root")
        });
        (self.read("survey").unwrap_or_default(), failure)
    }

    /// Makes a few HSA calls, and records them in [`Self::output_folder`] if they are `traced`.
    pub fn exercise(&self, traced: bool) -> Result<exercise::Done> {
        let mut options = Options {
            ctf: true,
            no_trace: !traced,
            directory: Some(self.output_folder()),
            ..Options::default()
        };
        options.sources.flags.hsa_trace = Some(true);
        self.launch("exercise", options)?;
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

    fn launch(&self, task: &str, options: Options) -> Result<()> {
        if self.interruption.get().is_some() {
            bail!("interrupted");
        }
        let binary = env::current_exe().context("cannot find our own binary")?;
        let mut command = vec![
            binary.into(),
            "doctor-probe".into(),
            "--".into(),
            task.into(),
            self.folder.join(task).into(),
        ];
        command.extend(self.arguments.rocm_root.iter().map(Into::into));
        let virtual_gpu = self.arguments.virtual_gpu.clone();
        let options = Options { command, virtual_gpu, quiet: true, ..options };
        let status = Launch::new(&options)?.run(&Pass::default())?.status;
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
