//! Input files (`-i`): the text and XML of rocprof, and the JSON and YAML of rocprofv3.
//!
//! Every form is read into jobs whose settings are long options of the command line, so a file can
//! say whatever the command line can, and the same code checks both.

mod classic;
mod jobs;
mod json;
mod merge;
mod text;
mod tree;
mod words;
mod xml;
mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

pub use self::merge::{Merged, merge};
use super::dialect::Dialect;

const MAX_BYTES: u64 = 1 << 20;
const MAX_DEPTH: usize = 32;
const MAX_JOBS: usize = 1000;
/// No key has a blank.
const LACKING: &str = "left out";

/// One run of the program.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub settings: Vec<Setting>,
}

impl Job {
    pub fn counts(&self) -> bool {
        self.settings.iter().any(|setting| setting.option == "pmc" && !setting.values.is_empty())
    }

    /// Where its counters are named, or else where it starts.
    pub fn line(&self) -> usize {
        let counters = self.settings.iter().find(|setting| setting.option.ends_with("pmc"));
        counters.or(self.settings.first()).map_or(1, |setting| setting.line)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub line: usize,
    /// A long option without its leading dashes.
    pub option: String,
    pub values: Vec<String>,
}

impl Setting {
    fn new(line: usize, option: &str, values: Vec<String>) -> Self {
        Self { line, option: option.into(), values }
    }

    fn on(line: usize, option: &str) -> Self {
        Self::new(line, option, vec!["true".into()])
    }

    /// For a part of the file that is left out, with a notice that calls it `name`.
    fn lacking(line: usize, name: String) -> Self {
        Self::new(line, LACKING, vec![name])
    }
}

/// What is wrong with a file, and where.
#[derive(Debug)]
pub struct Fault {
    line: usize,
    cause: String,
}

impl Fault {
    fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }

    fn too_deep(line: usize) -> Self {
        Self::new(line, format!("nested deeper than {MAX_DEPTH} levels"))
    }

    fn too_many_jobs(line: usize) -> Self {
        Self::new(line, format!("more than {MAX_JOBS} runs of the program"))
    }

    pub fn in_file(self, path: &Path) -> anyhow::Error {
        const SHOWN: usize = 500;
        let mut cause: String = self.cause.chars().take(SHOWN).collect();
        if cause.len() < self.cause.len() {
            cause.push_str("...");
        }
        let cause = rocprof_rs::text::printable(cause.as_bytes());
        anyhow!("{}:{}: {cause}", path.display(), self.line)
    }
}

/// The jobs of a file; at least one. Under the name of a `tool`, what that tool passes over is no fault.
pub fn read(path: &Path, tool: Option<Dialect>) -> Result<Vec<Job>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    if bytes.len() as u64 > MAX_BYTES {
        bail!("{}: an input file may not be larger than 1 MiB", path.display());
    }
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    // A byte order mark can choose UTF-16. Bytes that are no text do no harm in a comment, and
    // `merge` refuses their replacement in a value.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let jobs =
        parse(&plain_spacing(&text), &extension, tool).map_err(|fault| fault.in_file(path))?;
    if jobs.is_empty() {
        bail!(
            "{}: the file asks for nothing; a line such as `pmc: SQ_WAVES` would",
            path.display()
        );
    }
    Ok(jobs)
}

/// With `\n` line ends, and without the invisible characters that pasting and joining files leave.
fn plain_spacing(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', "").replace('\u{a0}', " ")
}

/// The content decides the form where it can, since files are often misnamed or come from a pipe.
fn parse(text: &str, extension: &str, tool: Option<Dialect>) -> Result<Vec<Job>, Fault> {
    if let Some(line) = text.lines().position(|line| line.contains('\0')) {
        let cause =
            "this is not a text file, or it is UTF-16 without a byte order mark: save it as UTF-8";
        return Err(Fault::new(line + 1, cause));
    }
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
    let first = first.to_lowercase();
    // YAML can have braces too, around words without quotes.
    let is_named_yaml = matches!(extension, "yaml" | "yml");
    if first.starts_with('<') {
        xml::parse(text, tool)
    } else if first.starts_with('/') || first.starts_with(['{', '[']) && !is_named_yaml {
        jobs::from_json(text)
    } else if first.starts_with("jobs")
        || first.starts_with("---")
        || is_named_yaml
        || extension == "json"
    {
        jobs::from_yaml(text)
    } else {
        text::parse(text, tool)
    }
}
