use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::builder::Builder;

/// Tries to be markup, a formula, a terminal command and two lines at once.
pub const AWKWARD: &str =
    "=1+1,\"q\" </script><img src=x onerror=document.write('OWNED')> a|`b`&\n\u{1b}[2J\u{e9}";

/// A scratch folder in which commands run.
pub struct Folder(tempfile::TempDir);

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With one capture, `out`.
    pub fn with(fill: impl FnOnce(&mut Builder)) -> Self {
        let folder = Self::new();
        folder.capture("out", fill);
        folder
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn capture(&self, name: &str, fill: impl FnOnce(&mut Builder)) {
        let mut builder = Builder::new();
        fill(&mut builder);
        builder.write(&self.path(name));
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// Runs a shell command, in which `$R` is rocprof-rs.
    pub fn shell(&self, line: &str) -> Output {
        self.output(
            Command::new("bash").args(["-c", line]).env("R", env!("CARGO_BIN_EXE_rocprof-rs")),
        )
    }

    /// Runs rocprof-rs with arguments separated by spaces.
    pub fn run(&self, arguments: &str) -> Output {
        self.output(Command::new(env!("CARGO_BIN_EXE_rocprof-rs")).args(arguments.split(' ')))
    }

    /// Reads a file with a parser that is not ours; see parse.py.
    pub fn parsed(&self, format: &str, file: &str) -> Value {
        let python = env::var_os("ROCPROF_RS_TEST_PYTHON").unwrap_or("python3".into());
        self.output(Command::new(python).arg(here("parse.py")).args([format, file])).json()
    }

    pub fn output(&self, command: &mut Command) -> Output {
        let output = command.current_dir(self.0.path()).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Output {
            code: output.status.code().expect("killed by a signal"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}{}", self.stdout, self.stderr))
    }

    pub fn json_lines(&self) -> Value {
        self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    }
}

pub fn here(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/readers").join(name)
}

/// Some keys of each object of a list, as rows.
pub fn columns(list: &Value, keys: &[&str]) -> Value {
    let row = |object: &Value| keys.iter().map(|key| object[key].clone()).collect::<Value>();
    list.as_array().unwrap().iter().map(row).collect()
}

/// SplitMix64: the same numbers on every run.
pub struct Random(pub u64);

impl Random {
    /// Between 0 and 1.
    pub fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) >> 11) as f64 / (1_u64 << 53) as f64
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.uniform()).ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }
}
