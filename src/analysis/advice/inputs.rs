//! What a rule needs of a trace, and which option records it.

use crate::trace::{ApiName, Class, Trace};
use crate::util::prose::series;

#[derive(Clone, Copy)]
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

    fn is_in(self, trace: &Trace) -> bool {
        let class = match self {
            Self::HipCalls => Class::Calls(ApiName::HIP),
            Self::Kernels | Self::Copies => Class::Operations,
            Self::Memory => Class::Memory,
            Self::DriverEvents => Class::Driver,
        };
        trace.files().iter().any(|file| file.class == class)
    }
}

/// `None` if the trace has all of them.
pub fn why_lacking(inputs: &[Input], trace: &Trace) -> Option<String> {
    let lacking = inputs.iter().filter(|input| !input.is_in(trace));
    let (names, options): (Vec<_>, Vec<_>) = lacking.map(|input| input.name_and_option()).unzip();
    let (names, options) = (series(&names, "and"), options.join(" "));
    (!options.is_empty()).then(|| format!("the trace lacks {names}; record with {options}"))
}
