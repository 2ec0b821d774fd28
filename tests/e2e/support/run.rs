//! Runs the real `rocprof-rs` binary in a private folder, with a limit on how long it may take.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::{GpuLog, Line, Trace, assert_kernels_match, only};

pub const BINARY: &str = env!("CARGO_BIN_EXE_rocprof-rs");

/// Only a hang takes this long, however busy the machine.
const HANG: Duration = Duration::from_secs(300);

/// A command line in the making. It runs in a fresh folder, which relative paths refer to.
pub struct Rocprof {
    command: Command,
    folder: Arc<Folder>,
    files: PathBuf,
}

impl Rocprof {
    /// `rocprof-rs` with no arguments.
    pub fn bare() -> Self {
        Self::other(BINARY)
    }

    /// `rocprof-rs --virtual-gpu --virtual-gpu-log gpu -d out`.
    pub fn on_virtual_gpu() -> Self {
        let rocprof = Self::bare();
        let (log, out) = (rocprof.path("gpu"), rocprof.path("out"));
        rocprof.args(["--virtual-gpu", "--virtual-gpu-log"]).arg(log).arg("-d").arg(out)
    }

    /// Another command, such as `mpirun`, that runs [`BINARY`] in turn.
    pub fn other(command: impl AsRef<OsStr>) -> Self {
        Self::within(Arc::new(Folder::new()), command.as_ref())
    }

    fn within(folder: Arc<Folder>, command: &OsStr) -> Self {
        let files = tempfile::Builder::new().prefix("io-").tempdir_in(&folder.path);
        let files = files.unwrap().keep();
        let mut command = Command::new(command);
        command
            .current_dir(&folder.path)
            .env("XDG_CACHE_HOME", folder.path.join("cache"))
            // Two `mpirun`s that start together can fail to make their shared session folder.
            .env("OMPI_MCA_orte_tmpdir_base", &files)
            // cargo sets this, and it would outrank the RUNPATH that selects the stack.
            .env_remove("LD_LIBRARY_PATH")
            .stdin(File::open("/dev/null").unwrap())
            // Files, since a pipe would make us wait for programs that outlive the launcher.
            .stdout(File::create(files.join("stdout")).unwrap())
            .stderr(File::create(files.join("stderr")).unwrap())
            .process_group(0);
        Self { command, folder, files }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path.join(relative)
    }

    /// As if it were started through a link of that name.
    pub fn called(mut self, name: &str) -> Self {
        self.command.arg0(name);
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stdin(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let path = self.files.join("stdin");
        fs::write(&path, bytes).unwrap();
        self.command.stdin(File::open(path).unwrap());
        self
    }

    /// An input that is silent and never ends, like a terminal's. Hydra dies of SIGPIPE if it passes
    /// the end of its input on to a proxy whose ranks have ended already.
    pub fn endless_stdin(mut self) -> Self {
        let (pipe, _) = std::io::pipe().unwrap();
        let path = format!("/proc/self/fd/{}", pipe.as_raw_fd());
        self.command.stdin(File::options().read(true).write(true).open(path).unwrap());
        self
    }

    pub fn spawn(mut self) -> Running {
        let line = format!("{:?}", self.command);
        let child = self.command.spawn().unwrap_or_else(|error| panic!("{line}: {error}"));
        Running { child, line, folder: self.folder, files: self.files }
    }

    /// Runs to the end, whatever the exit status.
    pub fn finish(self) -> Run {
        self.spawn().finish()
    }

    #[track_caller]
    pub fn json(self, words: &str) -> serde_json::Value {
        serde_json::from_str(&self.words(words).words("--format json").finish().stdout).unwrap()
    }

    /// Runs to the end, which must be a success.
    #[track_caller]
    pub fn run(self) -> Run {
        let run = self.finish();
        assert!(run.status.success(), "the command failed with {}", run.status);
        run
    }
}

/// The leader of its own process group. The group is killed if the test ends first.
pub struct Running {
    child: Child,
    line: String,
    folder: Arc<Folder>,
    files: PathBuf,
}

impl Running {
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path.join(relative)
    }

    /// A bare `rocprof-rs` in the same folder.
    pub fn beside(&self) -> Rocprof {
        Rocprof::within(self.folder.clone(), BINARY.as_ref())
    }

    /// Waits until the standard output holds `text`, and returns all of it.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) -> String {
        self.poll(|this| {
            let ended = this.child.try_wait().unwrap();
            let stdout = this.read("stdout");
            assert!(ended.is_none() || stdout.contains(text), "no {text:?} in {}", this.log());
            stdout.contains(text).then_some(stdout)
        })
    }

    #[track_caller]
    pub fn finish(mut self) -> Run {
        let status = self.poll(|this| this.child.try_wait().unwrap());
        // The test harness shows this if the test fails.
        println!("{}\n{status}", self.log());
        let (stdout, stderr) = (self.read("stdout"), self.read("stderr"));
        Run { status, stdout, stderr, folder: self.folder.clone() }
    }

    #[track_caller]
    fn poll<T>(&mut self, mut ready: impl FnMut(&mut Self) -> Option<T>) -> T {
        let deadline = Instant::now() + HANG;
        loop {
            if let Some(value) = ready(self) {
                return value;
            }
            assert!(Instant::now() < deadline, "hung: {}", self.log());
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.files.join(stream)).unwrap()).into_owned()
    }

    fn log(&self) -> String {
        let (stdout, stderr) = (self.read("stdout"), self.read("stderr"));
        format!("{}\n--- stdout\n{stdout:.4000}--- stderr\n{stderr:.8000}", self.line)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            // SAFETY: no memory is involved, and the child is not reaped, so the id is still ours.
            unsafe { libc::killpg(self.pid(), libc::SIGKILL) };
            let _ = self.child.wait();
        }
    }
}

pub struct Run {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    folder: Arc<Folder>,
}

impl Run {
    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path.join(relative)
    }

    /// Where the launcher has put its libraries, which depends on whether it may change users.
    pub fn library_cache(&self) -> PathBuf {
        only(fs::read_dir(self.path("cache")).unwrap()).unwrap().path()
    }

    /// A further bare `rocprof-rs` in the same folder.
    pub fn then(&self) -> Rocprof {
        Rocprof::within(self.folder.clone(), BINARY.as_ref())
    }

    /// What a subcommand prints with `--format json`.
    #[track_caller]
    pub fn json(&self, words: &str) -> serde_json::Value {
        self.then().json(words)
    }

    #[track_caller]
    pub fn trace(&self) -> Trace {
        Trace::read(&self.path("out/CTF_trace"))
    }

    /// The logs of all processes that used the virtual GPU.
    pub fn gpu_log(&self) -> GpuLog {
        GpuLog::read(&self.folder.path, "gpu")
    }

    /// Checks that the trace is complete and has the GPU's kernels, of which there are `count`.
    #[track_caller]
    pub fn trace_with_kernels(&self, count: usize) -> Trace {
        let trace = self.trace();
        trace.assert_complete();
        assert_eq!(assert_kernels_match(&trace, &self.gpu_log()), count);
        trace
    }

    /// The program's output lines of the form `KIND key=value...`.
    pub fn printed(&self, kind: &str) -> Vec<Line> {
        self.stdout.lines().map(Line::parse).filter(|line| line.kind == kind).collect()
    }

    #[track_caller]
    pub fn printed_once(&self, kind: &str) -> Line {
        only(self.printed(kind))
    }
}

/// Stays on disk after a failure.
struct Folder {
    root: TempDir,
    path: PathBuf,
}

impl Folder {
    fn new() -> Self {
        let root = tempfile::Builder::new().prefix("rocprof-rs-test-").tempdir().unwrap();
        // A launcher looks for the rest of its job beside the three folders above its trace, and
        // the jobs of different tests can have one name. So none of those may lie beside another test's.
        let path = root.path().join("_/_");
        fs::create_dir_all(&path).unwrap();
        Self { root, path }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if thread::panicking() {
            self.root.disable_cleanup(true);
            println!("kept {}", self.path.display());
        }
    }
}
