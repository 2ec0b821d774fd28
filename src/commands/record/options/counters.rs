//! The command-line options for counters and input files.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{bail, ensure};
use clap::{Args, Command};
use regex_lite::Regex;
use rocprof_rs::sources::counters::filter::{DispatchRange, Filter, Iterations};
use rocprof_rs::sources::counters::name::CounterName;
use rocprof_rs::sources::counters::request::Request;

use crate::util::units;

/// So many values still fit one event.
const MAX_COUNTERS: usize = 2000;
pub const DEFAULT_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Args, Clone, Debug)]
pub struct CounterOptions {
    /// Read these hardware counters for each kernel
    ///
    /// Separate the names with commas, as in `SQ_WAVES,TCC_HIT[0]`. The program runs once for each
    /// --pmc, and more often if the hardware cannot count a whole list at once.
    #[arg(long, value_name = "COUNTERS", value_parser = counter_list)]
    pub pmc: Vec<CounterList>,

    /// Sample these hardware counters of the whole GPU while the program runs. The program runs
    /// once for each --sample-pmc
    #[arg(long, value_name = "COUNTERS", value_parser = counter_list, hide_short_help = true)]
    pub sample_pmc: Vec<CounterList>,

    /// Take the samples of --sample-pmc this often [default: 50ms]
    #[arg(long, value_name = "TIME", value_parser = units::positive_duration, hide_short_help = true)]
    pub sample_interval: Option<Duration>,

    /// Read counters only on these GPUs, which are numbered from 0 as in the trace
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = gpu, hide_short_help = true)]
    pub gpu: Vec<u32>,

    /// Read counters only for these kernel launches, which are numbered from 0. The range 3:9 means
    /// launches 3 to 8, and 3: means all from 3 on
    #[arg(long, value_name = "RANGE", hide_short_help = true)]
    pub dispatch_range: Option<DispatchRange>,

    /// Read counters only for kernels whose name contains this text. Repeat the option to choose
    /// more kernels
    #[arg(long, value_name = "TEXT", value_parser = one_line, hide_short_help = true)]
    pub kernel: Vec<String>,

    /// Read counters only for kernels whose name contains a match of this regular expression
    #[arg(long, value_name = "REGEX", value_parser = regex, hide_short_help = true)]
    pub kernel_include_regex: Option<Regex>,

    /// Read no counters for kernels whose name contains a match of this regular expression
    #[arg(long, value_name = "REGEX", value_parser = regex, hide_short_help = true)]
    pub kernel_exclude_regex: Option<Regex>,

    /// Read counters only for these launches of each kernel, such as 1,3-4. A kernel's first launch
    /// is number 1
    #[arg(long, value_name = "LIST", hide_short_help = true)]
    pub kernel_iteration_range: Option<Iterations>,

    /// Read counters, filters and options from an input file of rocprof or rocprofv3, in text, XML,
    /// JSON or YAML
    #[arg(short, long, value_name = "FILE", hide_short_help = true)]
    pub input: Option<PathBuf>,

    /// Print the planned runs of the program as JSON, and run nothing
    #[arg(long, hide_short_help = true)]
    pub dry_run: bool,

    /// List the hardware counters that each GPU offers
    #[arg(hide_short_help = true, short = 'L', long, alias = "list-avail", group = "listing")]
    pub list_counters: bool,

    /// List only the counters that the hardware counts directly
    #[arg(long, group = "listing", hide_short_help = true)]
    pub list_basic: bool,

    /// List only the counters that are computed from others
    #[arg(long, group = "listing", hide_short_help = true)]
    pub list_derived: bool,

    /// Print the list of counters as JSON
    #[arg(long, requires = "listing", hide_short_help = true)]
    pub json: bool,

    /// Load rocprofiler-sdk, which reads the counters, from this ROCm folder. By default it is
    /// looked for in $ROCM_PATH, beside the HSA runtime, and in /opt/rocm
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    pub rocm_root: Option<PathBuf>,
}

impl CounterOptions {
    /// Whether an argument such as `--gpu=0` is one of these options.
    pub fn owns(argument: &str) -> bool {
        let long = argument.trim_start_matches('-').split('=').next();
        Self::augment_args(Command::default()).get_arguments().any(|own| own.get_long() == long)
    }

    pub fn lists(&self) -> bool {
        self.list_counters || self.list_basic || self.list_derived
    }

    /// One for each list of counters, or one without counters.
    pub fn requests(&self) -> anyhow::Result<Vec<Request>> {
        let (lists, interval) = match (&self.pmc[..], &self.sample_pmc[..]) {
            (lists, []) => (lists, None),
            ([], lists) => (lists, Some(self.sample_interval.unwrap_or(DEFAULT_INTERVAL))),
            _ => bail!(
                "--pmc and --sample-pmc program the same hardware, so each needs a run of its own"
            ),
        };
        let filter = self.filter();
        ensure!(
            interval.is_some() || self.sample_interval.is_none(),
            "--sample-interval needs --sample-pmc"
        );
        ensure!(
            interval.is_none() || filter.is_empty(),
            "--sample-pmc reads the whole GPU, so filters for kernels cannot apply"
        );
        let rocm_root = self.rocm_root.as_ref().map(std::path::absolute).transpose()?;
        let shared =
            Request { interval, gpus: self.gpu.clone(), filter, rocm_root, ..Request::default() };
        if lists.is_empty() {
            return Ok(vec![shared]);
        }
        let request = |list: &CounterList| {
            let gpus = if shared.gpus.is_empty() { &list.gpus } else { &shared.gpus };
            Request { counters: list.names.clone(), gpus: gpus.clone(), ..shared.clone() }
        };
        Ok(lists.iter().map(request).collect())
    }

    fn filter(&self) -> Filter {
        Filter {
            dispatches: self.dispatch_range,
            kernels: self.kernel.clone(),
            include: self.kernel_include_regex.clone(),
            exclude: self.kernel_exclude_regex.clone(),
            iterations: self.kernel_iteration_range.clone().unwrap_or_default(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct CounterList {
    /// At least one, and none twice.
    pub names: Vec<CounterName>,
    /// Those that rocprofv3's `NAME:device=N` chooses; empty for all.
    pub gpus: Vec<u32>,
}

pub fn counter_list(text: &str) -> Result<CounterList, String> {
    let (mut names, mut devices) = (Vec::new(), Vec::<BTreeSet<Option<u32>>>::new());
    let words = text.split(|c: char| c == ',' || c.is_whitespace());
    for word in words.filter(|word| !word.is_empty()) {
        let (name, device) = word.split_once(":device=").unzip();
        let name = name.unwrap_or(word).parse()?;
        let place = names.iter().position(|known| *known == name).unwrap_or_else(|| {
            names.push(name);
            devices.push(BTreeSet::new());
            names.len() - 1
        });
        devices[place].insert(device.map(gpu).transpose()?);
    }
    if devices.iter().any(|own| *own != devices[0]) {
        return Err("other counters for each device are not supported in one list; give each device a list of its own".into());
    }
    let gpus = devices.pop().and_then(|all| all.into_iter().collect()).unwrap_or_default();
    if names.len() > MAX_COUNTERS {
        return Err(format!("more than {MAX_COUNTERS} counters in one list"));
    }
    if names.is_empty() {
        Err("name at least one counter".into())
    } else {
        Ok(CounterList { names, gpus })
    }
}

pub fn gpu(text: &str) -> Result<u32, String> {
    text.trim().parse().map_err(|_| format!("{text:?} is not a GPU's index, such as 0"))
}

fn one_line(text: &str) -> Result<String, String> {
    if text.contains(['\n', '\r', '\0']) {
        return Err(format!("{text:?} must be one line"));
    }
    Ok(text.into())
}

fn regex(text: &str) -> Result<Regex, String> {
    if text.is_empty() {
        return Err("an empty regular expression would match every kernel".into());
    }
    Regex::new(&one_line(text)?)
        .map_err(|error| format!("bad regular expression {text:?}: {error}"))
}
