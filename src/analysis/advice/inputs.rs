//! What a rule needs of a trace, and which option records it.

use rocprof_rs::settings::Domains;

use crate::trace::{ApiName, Class, Process, Trace};
use crate::util::prose::series;

/// If `--include` or `--exclude` has left out one of these, the rest would give a false picture.
const KEY_FUNCTIONS: [&str; 12] = [
    "hipLaunchKernel",
    "hipModuleLaunchKernel",
    "hipExtModuleLaunchKernel",
    "hipGraphLaunch",
    "hipMemcpy",
    "hipMemcpyAsync",
    "hipMemcpyWithStream",
    "hipMalloc",
    "hipFree",
    "hipDeviceSynchronize",
    "hipStreamSynchronize",
    "hipEventSynchronize",
];
const FILTERED: &str = "the trace lacks some HIP calls; record without --include and --exclude";
const REFUSED: &str = "the driver did not offer its events, although --kfd-trace asked for them";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    HipCalls,
    Kernels,
    Copies,
    Memory,
    DriverEvents,
}

impl Input {
    fn name_and_option(self) -> (&'static str, &'static str) {
        match self {
            Self::HipCalls => ("HIP calls", "--hip-trace"),
            Self::Kernels => ("kernels", "--kernel-trace"),
            Self::Copies => ("copies", "--memory-copy-trace"),
            Self::Memory => ("allocations", "--memory-allocation-trace"),
            Self::DriverEvents => ("the driver's events", "--kfd-trace"),
        }
    }

    /// Whether it was recorded, even if there was none. Before layout 4, only its files can tell.
    fn is_in(self, trace: &Trace) -> bool {
        let (source, class) = match self {
            Self::HipCalls => (Domains::HIP_RUNTIME, Class::Calls(ApiName::HIP)),
            Self::Kernels => (Domains::KERNELS, Class::Operations),
            Self::Copies => (Domains::COPIES, Class::Operations),
            Self::Memory => (Domains::MEMORY, Class::Memory),
            Self::DriverEvents => (Domains::KFD, Class::Driver),
        };
        let asked = trace.processes().iter().filter_map(|process| process.asked.as_ref());
        match asked.map(|asked| asked.domains).reduce(Domains::union) {
            Some(sources) => sources.contains(source),
            None => trace.files().iter().any(|file| file.class == class),
        }
    }

    /// Why the trace lacks some or all of it, although its option was given.
    fn obstacle(self, processes: &[Process]) -> Option<&'static str> {
        let mut asked = processes.iter().filter_map(|process| process.asked.as_ref());
        match self {
            Self::HipCalls => asked
                .any(|it| !KEY_FUNCTIONS.iter().all(|name| it.selects(name)))
                .then_some(FILTERED),
            Self::DriverEvents if asked.next().is_some() => {
                processes.iter().all(|process| !process.follows_driver).then_some(REFUSED)
            }
            _ => None,
        }
    }
}

/// `None` if the trace has all of them.
pub fn why_lacking(inputs: &[Input], trace: &Trace) -> Option<String> {
    let lacking = inputs.iter().filter(|input| !input.is_in(trace));
    let (names, options): (Vec<_>, Vec<_>) = lacking.map(|input| input.name_and_option()).unzip();
    if options.is_empty() {
        return inputs.iter().find_map(|input| input.obstacle(trace.processes())).map(Into::into);
    }
    Some(format!("the trace lacks {}; record with {}", series(&names, "and"), options.join(" ")))
}
