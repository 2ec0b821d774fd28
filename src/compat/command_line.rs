//! The parts of a parsed command line that tell which old tool it was written for.

use std::ffi::OsString;
use std::path::Path;

use rocprof_rs::settings::Domains;

use super::dialect::Dialect;
use super::flags::Flags;
use super::sources::SourceFlags;
use crate::analysis::kernel_names::KernelNames;

#[derive(Clone, Copy)]
pub struct CommandLine<'a> {
    pub flags: &'a Flags,
    pub sources: &'a SourceFlags,
    /// The globs of `--include`.
    pub include: &'a [String],
    /// The value of `-d`, with its placeholders.
    pub directory: Option<&'a Path>,
    /// The file given to `-i`.
    pub input: Option<&'a Path>,
    /// The program and its arguments.
    pub command: &'a [OsString],
    /// Whether the run reads any.
    pub has_counters: bool,
    pub ctf: bool,
    pub no_trace: bool,
    pub quiet: bool,
}

impl<'a> CommandLine<'a> {
    /// What the flags for sources name; `None` if none turns anything on.
    pub fn asked(&self) -> Option<Domains> {
        self.sources.asked(self.flags.tool())
    }

    pub(super) fn kernel_names(&self) -> KernelNames {
        let renames = self.flags.tool() == Some(Dialect::V3) && self.sources.names_kokkos();
        if renames { KernelNames::Range } else { self.flags.kernel_names() }
    }

    /// The text or XML file of rocprof, which names the results.
    pub(super) fn classic_input(&self) -> Option<&'a Path> {
        let is_classic = |ending| {
            ending == "txt" || ending == "xml" || self.flags.tool().is_some() && ending == "text"
        };
        self.input.filter(|file| file.extension().is_some_and(is_classic))
    }
}
