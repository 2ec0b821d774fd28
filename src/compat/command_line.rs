//! The parts of a parsed command line that tell which old tool it was written for.

use std::ffi::OsString;
use std::path::Path;

use super::flags::Flags;
use super::sources::SourceFlags;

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
    pub ctf: bool,
    pub no_trace: bool,
    pub quiet: bool,
}

impl<'a> CommandLine<'a> {
    /// The text or XML file of rocprof, which names the results.
    pub(super) fn classic_input(&self) -> Option<&'a Path> {
        let is_classic = |ending| ending == "txt" || ending == "xml";
        self.input.filter(|file| file.extension().is_some_and(is_classic))
    }
}
