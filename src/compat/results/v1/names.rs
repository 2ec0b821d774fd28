//! rocprof names a kernel by the symbol of its descriptor, which ends in `.kd`.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::compat::results::destination::Files;
use crate::trace::rows::{KernelRow, Row};
use crate::trace::{Domain, Extras, KernelNames};
use crate::util::format::text;

/// What follows each name that gets an ending.
#[derive(Default)]
pub struct Names(FxHashMap<String, &'static str>);

impl Names {
    /// With `--hip-trace` alone there is no table of kernels, and the names are HIP's own.
    pub fn of(files: &Files) -> Self {
        let (mut names, plan) = (Self::default(), files.plan);
        if !plan.style.is_faithful || !plan.kernel_table {
            return names;
        }
        for trace in &files.capture.traces {
            files.query(&[Domain::Kernel]).skim_with(trace, Extras::empty(), |row| {
                if let Row::Kernel(kernel) = row
                    && let Some(ending) = ending(&kernel, plan.kernel_names)
                    && !names.0.contains_key(&*text(kernel.name()))
                {
                    names.0.insert(text(kernel.name()).into(), ending);
                }
            });
        }
        names
    }

    pub fn shown<'a>(&self, name: &'a [u8]) -> Cow<'a, str> {
        let name = text(name);
        match self.0.get(&*name) {
            Some(ending) => format!("{name}{ending}").into(),
            None => name,
        }
    }
}

fn ending(kernel: &KernelRow, style: KernelNames) -> Option<&'static str> {
    match style {
        KernelNames::Range if kernel.run.range.is_some() => None,
        KernelNames::Mangled => Some(".kd"),
        _ if !kernel.signature.contains(&b'(') => Some(".kd"),
        // A demangler takes the ending for that of a compiler's clone, which goes with the parameters.
        KernelNames::Short => None,
        KernelNames::Full | KernelNames::Range => Some(" [clone .kd]"),
    }
}
