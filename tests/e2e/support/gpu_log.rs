//! The virtual GPU's own account of what it ran (docs/virtual-gpu.md).

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use super::parse_integer;

/// `KIND key=value...`, from the log or from a test program.
#[derive(Clone, Debug)]
pub struct Line {
    pub kind: String,
    rest: String,
}

impl Line {
    pub fn parse(text: &str) -> Self {
        let (kind, rest) = text.split_once(' ').unwrap_or((text, ""));
        Self { kind: kind.into(), rest: rest.into() }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.rest.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    #[track_caller]
    pub fn text(&self, key: &str) -> &str {
        let Some(text) = self.get(key) else { panic!("no {key} in {self:?}") };
        text
    }

    /// The last value of a line, which may hold spaces.
    pub fn tail(&self, key: &str) -> &str {
        self.rest.split_once(&format!("{key}=")).unwrap().1
    }

    #[track_caller]
    pub fn number(&self, key: &str) -> u64 {
        let number = parse_integer(self.text(key)).and_then(|number| number.try_into().ok());
        let Some(number) = number else { panic!("{key} is not a number in {self:?}") };
        number
    }
}

pub struct GpuLog {
    /// Each has a `pid` key beside those of the file.
    pub lines: Vec<Line>,
}

impl GpuLog {
    /// Reads every `PREFIX.<pid>` of a folder. There must be one, and no GPU fault.
    pub fn read(folder: &Path, prefix: &str) -> Self {
        let mut lines = Vec::new();
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = entry.file_name().to_string_lossy().into_owned();
            if let Some(pid) = name.strip_prefix(&format!("{prefix}.")) {
                let text = fs::read_to_string(entry.path()).unwrap();
                lines.extend(
                    text.lines()
                        .map(|line| Line::parse(&line.replacen(' ', &format!(" pid={pid} "), 1))),
                );
            }
        }
        assert!(!lines.is_empty(), "the virtual GPU wrote no log in {}", folder.display());
        let log = Self { lines };
        assert!(log.of("fatal").next().is_none(), "{:?}", log.of("fatal").next());
        log
    }

    pub fn of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Line> {
        self.lines.iter().filter(move |line| line.kind == kind)
    }

    pub fn dispatches(&self) -> impl Iterator<Item = &Line> {
        self.of("aql").filter(|line| line.text("type") == "dispatch")
    }

    /// The program's own kernels, without those that the runtimes use to copy and fill.
    pub fn kernels(&self) -> Vec<&Line> {
        self.dispatches().filter(|line| !is_hip_transfer(line) && !is_rocr_shader(line)).collect()
    }

    /// The kernels with which HIP copies and fills.
    pub fn transfer_kernels(&self) -> Vec<&Line> {
        self.dispatches().filter(|line| is_hip_transfer(line)).collect()
    }

    /// The shaders with which ROCr copies and fills.
    pub fn rocr_shaders(&self) -> Vec<&Line> {
        self.dispatches().filter(|line| is_rocr_shader(line)).collect()
    }

    /// How often each KFD request was made, by its name, such as `CREATE_QUEUE`.
    pub fn ioctl_counts(&self) -> HashMap<&str, u64> {
        let mut counts = HashMap::new();
        for line in self.of("ioctl") {
            *counts.entry(line.text("name")).or_default() += line.number("count");
        }
        counts
    }
}

fn is_hip_transfer(dispatch: &Line) -> bool {
    let name = dispatch.text("name");
    name.starts_with("__amd_rocclr_copy") || name.starts_with("__amd_rocclr_fill")
}

/// These run in ROCr's internal queues, which no tool sees.
fn is_rocr_shader(dispatch: &Line) -> bool {
    dispatch.text("name").starts_with("(rocr-")
}
