//! The command lines of rocprof, rocprofv2 and rocprofv3.

mod as_rocprof;
mod as_rocprofv3;
mod counters;
mod files;
mod flags;
mod launch_order;
mod names;
mod peers;
mod ranks;
mod variants;

use std::fs;
use std::path::Path;

use crate::support::{Rocprof, Run, program};

/// Runs `steps.hip`: kernels of 1, 2 and 3 workgroups, the second in the range `hot`, and a copy.
fn old(line: &str) -> Rocprof {
    old_in(Rocprof::bare(), line)
}

fn called(tool: &str) -> Rocprof {
    Rocprof::bare().called(tool)
}

fn old_in(rocprof: Rocprof, line: &str) -> Rocprof {
    let rocprof = rocprof.args(["--virtual-gpu", "--virtual-gpu-log", "gpu"]);
    let rocprof = rocprof.args(line.split_whitespace()).arg(program("steps.hip"));
    rocprof.args(["1", "push:hot", "2", "pop", "3", "copy"])
}

/// The files of a run, sorted, without traces and without what the test itself puts there.
fn results(run: &Run) -> Vec<String> {
    fn collect(root: &Path, folder: &Path, found: &mut Vec<String>) {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            let others = [".", "CTF_trace", "cache", "io-", "gpu.", "rocm", "rpl_rc"];
            if others.iter().any(|other| name.starts_with(other)) {
                continue;
            } else if entry.path().is_dir() {
                collect(root, &entry.path(), found);
            } else {
                found.push(entry.path().strip_prefix(root).unwrap().display().to_string());
            }
        }
    }
    let mut found = Vec::new();
    collect(&run.path(""), &run.path(""), &mut found);
    found.sort();
    found
}

/// With `PID` for each number that stands alone in a name.
fn with_pids(names: &str) -> String {
    regex_lite::Regex::new(r"(^|[/_ ])\d+([._])").unwrap().replace_all(names, "${1}PID$2").into()
}

fn read_json(run: &Run, name: &str) -> serde_json::Value {
    serde_json::from_slice(&fs::read(run.path(name)).unwrap()).unwrap()
}

struct Csv {
    header: String,
    rows: Vec<Vec<String>>,
}

impl Csv {
    #[track_caller]
    fn read(run: &Run, name: &str) -> Self {
        let Ok(text) = fs::read_to_string(run.path(name)) else {
            panic!("no {name} among {:?}", results(run));
        };
        let mut lines = text.lines().filter(|line| !line.is_empty());
        let header = lines.next().unwrap().to_owned();
        let rows = Vec::from_iter(lines.map(cells));
        assert!(rows.iter().all(|row| row.len() == cells(&header).len()), "{name}:\n{text}");
        Self { header, rows }
    }

    #[track_caller]
    fn column(&self, name: &str) -> Vec<&str> {
        let at = cells(&self.header).iter().position(|column| column == name).expect(name);
        self.rows.iter().map(|row| row[at].as_str()).collect()
    }

    /// In a file of statistics.
    #[track_caller]
    fn calls_of(&self, name: &str) -> u64 {
        self.numbers("Calls")[self.column("Name").iter().position(|it| *it == name).expect(name)]
    }

    #[track_caller]
    fn numbers(&self, name: &str) -> Vec<u64> {
        self.column(name).iter().map(|cell| cell.parse().unwrap()).collect()
    }
}

fn cells(line: &str) -> Vec<String> {
    let mut quoted = false;
    let cells = line.split(|c| {
        quoted ^= c == '"';
        c == ',' && !quoted
    });
    cells.map(|cell| cell.trim_matches('"').to_owned()).collect()
}

fn host() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim().to_owned()
}
