//! `rocprof-rs monitor`: the counters of whole GPUs, with no program.
//!
//! It is a sampled recording whose program is this same binary, which only starts the HSA runtime
//! and prints what the sampler reports.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use nix::sys::signal::{SigSet, Signal};
use rocprof_rs::settings::Domains;
use rocprof_rs::sources::counters::rate::per_second;
use rocprof_rs::sources::counters::request::Request;
use rocprof_rs::sources::counters::runtime::{self, Runtime};
use rocprof_rs::sources::counters::watch::{self, Message};
use rocprof_rs::sources::counters::{NO_HANDSHAKE, locate};

use super::record::options::counters::{self, CounterList, DEFAULT_INTERVAL};
use super::record::options::virtual_gpu::VirtualGpuOptions;
use crate::compat::placeholders;
use crate::folder::claim::{Destination, Existing};
use crate::record::program::Program;
use crate::record::recording::counter_names;
use crate::record::{Recording, end_like, launch, passes};
use crate::util::output::tell;
use crate::util::units;

/// The name of the hidden subcommand.
pub const WATCH_COMMAND: &str = "counters-watch";

#[derive(Args)]
pub struct Arguments {
    /// Show these hardware counters, such as SQ_WAVES,GRBM_COUNT. `rocprof-rs -L` lists them all
    #[arg(long, value_name = "COUNTERS", value_parser = counters::counter_list)]
    pmc: CounterList,
    /// Show only these GPUs, which are numbered from 0 [default: all]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = counters::gpu)]
    gpu: Vec<u32>,
    /// Take a sample this often [default: 50ms]
    #[arg(long, value_name = "TIME", value_parser = units::positive_duration)]
    interval: Option<Duration>,
    /// Show how much each counter rose per second since the sample before, and not its total
    #[arg(long)]
    rates: bool,
    /// Stop after this long, such as 30s. Without it, stop with Ctrl-C
    #[arg(long, value_name = "TIME", value_parser = units::positive_duration)]
    duration: Option<Duration>,
    /// Also save the samples as a trace in this folder
    #[arg(short = 'd', long = "output-directory", value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Replace a trace that is already in that folder
    #[arg(long, requires = "directory")]
    overwrite: bool,
    /// Load rocprofiler-sdk, which reads the counters, from this ROCm folder. By default it is
    /// looked for in $ROCM_PATH, beside the HSA runtime, and in /opt/rocm
    #[arg(long, value_name = "DIR")]
    rocm_root: Option<PathBuf>,
    #[command(flatten)]
    virtual_gpu: VirtualGpuOptions,
}

#[derive(Args)]
pub struct WatchArguments {
    runtime: PathBuf,
    #[arg(long)]
    simulated: bool,
    #[arg(long)]
    rates: bool,
    #[arg(long, value_parser = units::duration)]
    duration: Option<Duration>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        pmc,
        gpu: gpus,
        interval,
        rates,
        duration,
        directory,
        overwrite,
        rocm_root,
        virtual_gpu,
    } = arguments;
    let virtual_gpu = virtual_gpu.resolve()?;
    let rocm_root = rocm_root.map(std::path::absolute).transpose()?;
    let beside_sdk =
        locate::find(rocm_root.as_deref(), None).map(|sdk| sdk.with_file_name(runtime::FILE));
    let runtime =
        beside_sdk.ok().filter(|file| file.exists()).unwrap_or_else(|| runtime::FILE.into());

    let mut watch: Vec<OsString> = vec![WATCH_COMMAND.into(), runtime.clone().into()];
    watch.extend(virtual_gpu.is_some().then(|| "--simulated".into()));
    watch.extend(rates.then(|| "--rates".into()));
    watch.extend(duration.map(|duration| format!("--duration={}ns", duration.as_nanos()).into()));
    let program = Program::ourselves(watch)?;
    let existing = if overwrite { Existing::Overwrite } else { Existing::Refuse };
    let destination = match &directory {
        Some(pattern) => placeholders::expand(pattern.as_os_str(), &program.command)?.into(),
        None => Destination::default(),
    };
    let interval = Some(interval.unwrap_or(DEFAULT_INTERVAL));
    let mut recording = Recording {
        request: Request { counters: pmc.names, interval, gpus, rocm_root, ..Request::default() },
        virtual_gpu,
        ..Recording::new(program, Destination { existing, ..destination }, Domains::KERNELS)
    };

    let parts = passes::split(&recording, Some(&runtime))?;
    let sets: Vec<_> = parts.iter().map(|part| counter_names(&part.request).join(",")).collect();
    ensure!(
        sets.len() == 1,
        "the hardware cannot count all of these at once; sets that fit: {}",
        sets.join("; ")
    );
    passes::warn(std::iter::once(&recording));
    let scratch = directory.is_none().then(Scratch::new).transpose()?;
    if let Some(Scratch(folder)) = &scratch {
        recording.destination.directory.clone_from(folder);
        // So that the trace does not grow, however long the monitor runs.
        recording.starts_paused = true;
        recording.quiet = true;
    }
    let status = launch::run(&recording)?.status;
    drop(scratch);
    Ok(end_like(status))
}

/// A folder for a trace that nobody wants.
struct Scratch(PathBuf);

impl Scratch {
    fn new() -> Result<Self> {
        let template = env::temp_dir().join("rocprof-rs-monitor-XXXXXX");
        nix::unistd::mkdtemp(&template)
            .map(Self)
            .context("cannot make a temporary folder: set TMPDIR, or use -d")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// The traced child's side.
pub fn watch(arguments: &WatchArguments) -> Result<ExitCode> {
    let request = Request::from_environment().context("this command is for `monitor` to run")?;
    let names =
        request.map_err(|cause| anyhow!(cause))?.counters.iter().map(ToString::to_string).collect();
    let (sender, messages) = mpsc::channel();
    ensure!(watch::subscribe(sender.clone()), "the tracer was not preloaded");
    // Before the runtime starts its threads, which inherit the mask.
    let stops = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
    stops.thread_block()?;
    thread::spawn(move || stops.wait().map(|_| sender.send(Message::End(None))));

    let file = arguments.runtime.display();
    let runtime = Runtime::open(&arguments.runtime)
        .with_context(|| format!("cannot load the HSA runtime, {file}"))?;
    runtime.initialize().map_err(|status| {
        anyhow!("the HSA runtime does not start (status {status:#x}); try: rocprof-rs doctor")
    })?;
    let deadline = arguments.duration.and_then(|duration| Instant::now().checked_add(duration));
    let next = || match deadline {
        Some(deadline) => {
            messages.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok()
        }
        None => messages.recv().ok(),
    };

    let mut table = Table {
        names,
        simulated: arguments.simulated,
        start: None,
        rates: arguments.rates.then(Rates::default),
    };
    // The first samples are taken inside hsa_init, or else the reason for having none is given there.
    let first = messages.try_recv().unwrap_or_else(|_| Message::End(Some(NO_HANDSHAKE.into())));
    let mut outcome = table.follow(std::iter::once(first).chain(std::iter::from_fn(next)));
    runtime.shut_down();
    outcome = outcome.and_then(|()| {
        table.follow(messages.try_iter().filter(|message| !matches!(message, Message::End(None))))
    });
    match outcome {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            tell(&error.to_string());
            Ok(ExitCode::FAILURE)
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

struct Table {
    names: Vec<String>,
    simulated: bool,
    /// The time of the first sample.
    start: Option<u64>,
    rates: Option<Rates>,
}

#[derive(Default)]
struct Rates {
    ratios: BTreeSet<usize>,
    /// The latest sample of each GPU.
    latest: BTreeMap<u32, (u64, Vec<f64>)>,
}

impl Rates {
    /// A ratio stays as it is. The first sample of a GPU gives nothing.
    fn next(&mut self, gpu: u32, time: u64, values: Vec<f64>) -> Option<Vec<f64>> {
        let (since, before) = self.latest.insert(gpu, (time, values.clone()))?;
        let rate = |(index, (before, now))| {
            if self.ratios.contains(&index) { now } else { per_second(before, now, time - since) }
        };
        Some(before.into_iter().zip(values).enumerate().map(rate).collect())
    }
}

impl Table {
    /// Prints samples until their end.
    fn follow(&mut self, messages: impl Iterator<Item = Message>) -> io::Result<()> {
        for message in messages {
            match message {
                Message::Sample { gpu, time, values } => self.print(gpu, time, values)?,
                Message::Ratio(index) => {
                    self.rates.iter_mut().for_each(|rates| _ = rates.ratios.insert(index))
                }
                Message::End(None) => break,
                Message::End(Some(reason)) => return Err(io::Error::other(reason)),
            }
        }
        Ok(())
    }

    fn print(&mut self, gpu: u32, time: u64, values: Vec<f64>) -> io::Result<()> {
        let mut out = io::stdout().lock();
        if self.start.is_none() {
            for (index, name) in self.names.iter_mut().enumerate() {
                if self.rates.as_ref().is_some_and(|rates| !rates.ratios.contains(&index)) {
                    *name += "/s";
                }
            }
            if self.simulated {
                writeln!(out, "# {}", passes::SIMULATED)?;
            }
            writeln!(
                out,
                "{:>10} {:>3}{}",
                "TIME_S",
                "GPU",
                self.cells(self.names.iter().cloned())
            )?;
        }
        let seconds = Duration::from_nanos(time - *self.start.get_or_insert(time)).as_secs_f64();
        let values = match &mut self.rates {
            Some(rates) => rates.next(gpu, time, values),
            None => Some(values),
        };
        let Some(values) = values else { return Ok(()) };
        let rounded = |value: &f64| {
            let whole = value.fract() == 0.0 || value.is_nan();
            if whole { value.to_string() } else { format!("{value:.3}") }
        };
        writeln!(out, "{seconds:10.3} {gpu:3}{}", self.cells(values.iter().map(rounded)))
    }

    fn cells(&self, cells: impl Iterator<Item = String>) -> String {
        const WIDTH: usize = 16;
        cells
            .zip(&self.names)
            .map(|(cell, name)| format!(" {cell:>0$}", name.len().max(WIDTH)))
            .collect()
    }
}
