//! Reads the traces of docs/trace-format.md, as a stream and in bounded memory.
//!
//! ```text
//! let trace = Trace::open(Path::new("out/CTF_trace"))?;   // or each of find(Path::new("out"))?
//! for process in trace.processes() { ... }                // notices, counts, losses: reads no call
//! Query::of(domains).by_start(&trace, |row| ...)?;        // typed rows, to list or export
//! trace.for_each(&Walk::of_domains(..), |item| ...);      // the same things borrowed, to sum up
//! trace.events(&[Class::Process], |event| ...);           // raw events, with fields by name
//! for damage in trace.damage() { ... }                    // what those passes could not read
//! ```
//!
//! Only unusable metadata is an error. A damaged stream file yields what is intact, and the rest
//! is listed by [`Trace::damage`]. Strings are bytes, exactly as the program gave them.

pub mod allocations;
mod api;
mod calls;
mod class;
mod contexts;
mod cursor;
mod damage;
mod domain;
mod file;
mod find;
mod gpus;
mod graphs;
pub mod kernel_names;
mod launches;
mod layout;
pub mod memory;
mod merge;
mod operations;
pub mod operators;
mod packet;
mod process;
mod progress;
mod provenance;
mod ranges;
mod record;
mod role;
pub mod rows;
mod samples;
mod schema;
mod scope;
mod short_name;
pub mod stacks;
mod streams;
mod symbols;
mod totals;
mod tsdl;
mod walk;
mod window;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use self::api::{Api, ApiName};
pub use self::calls::Call;
pub use self::class::Class;
pub use self::cursor::Event;
pub use self::damage::Damage;
pub use self::domain::Domain;
pub use self::file::StreamFile;
pub use self::find::{find, pass_of};
use self::gpus::GpuTable;
pub use self::gpus::{Gpu, GpuIdentity, host_gpu_remark};
pub use self::kernel_names::KernelNames;
pub use self::layout::Slot;
pub use self::operations::{Operation, Work};
pub use self::process::{Agent, ComputeUnits, Ending, Names, Process};
use self::progress::Progress;
pub use self::provenance::{Context, GraphRun, Known};
pub use self::ranges::{Enclosing, Range};
pub use self::record::{Record, Value};
pub use self::samples::Sample;
use self::schema::Schema;
pub use self::scope::{Extras, Walk};
pub use self::short_name::short_name;
use self::stacks::Stacks;
pub use self::stacks::{Frame, Stack, StackId};
pub use self::streams::{Stream, Streams};
pub use self::symbols::KernelCode;
use self::symbols::{Sighting, Symbol, Symbols};
pub use self::totals::GpuTotals;
pub use self::walk::Item;
pub use self::window::Window;

const MAX_METADATA: u64 = 256 << 20;
const MAX_DAMAGE_LISTED: usize = 100;

/// One `CTF_trace` folder, as it was when opened.
pub struct Trace {
    folder: PathBuf,
    schema: Schema,
    files: Vec<StreamFile>,
    /// The pids in the names of empty files, which are all that shows of a process until its first
    /// buffer is written.
    unwritten: Vec<u32>,
    damage: RefCell<BTreeSet<Damage>>,
    progress: Progress,
    processes: OnceCell<Vec<Process>>,
    names: OnceCell<Names>,
    gpus: OnceCell<GpuTable>,
    symbols: Symbols,
    stacks: OnceCell<Stacks>,
    sampled_ratios: OnceCell<Vec<usize>>,
}

impl Trace {
    pub fn open(folder: &Path) -> Result<Self, Damage> {
        Self::open_with(folder, |_| {})
    }

    /// For a caller that reads no call. Their layouts are most of the metadata, and parsing them
    /// would be the longest step that we add to a short run.
    pub fn open_without_calls(folder: &Path) -> Result<Self, Damage> {
        Self::open_with(folder, schema::blank_out_calls)
    }

    fn open_with(folder: &Path, prepare: fn(&mut [u8])) -> Result<Self, Damage> {
        // Sizes first: the metadata read after them describes all that a running program has written.
        let listed = list_streams(folder).map_err(|error| Damage::whole(folder, error))?;
        let metadata = folder.join("metadata");
        let mut source =
            read_metadata(&metadata).map_err(|error| Damage::whole(&metadata, error))?;
        prepare(&mut source);
        let schema = Schema::parse(&source)
            .map_err(|error| Damage::new(&metadata, error.offset as u64, error.reason))?;
        let mut trace = Self {
            folder: folder.to_owned(),
            schema,
            files: Vec::new(),
            unwritten: Vec::new(),
            damage: RefCell::default(),
            progress: Progress::default(),
            processes: OnceCell::new(),
            names: OnceCell::new(),
            gpus: OnceCell::new(),
            symbols: Symbols::default(),
            stacks: OnceCell::new(),
            sampled_ratios: OnceCell::new(),
        };
        for (path, size) in listed {
            if size == 0 {
                let pid = || path.file_name()?.to_str()?.split_once('_')?.0.parse::<u32>().ok();
                trace.unwritten.extend(pid());
                continue;
            }
            match StreamFile::open(&trace.schema, path, size) {
                Ok(file) => trace.files.push(file),
                Err(damage) => trace.report(damage),
            }
        }
        Ok(trace)
    }

    /// Leaves out the processes of other ranks. These ranks' own must have ended, so one whose start
    /// is not in the trace yet is another's, whose files are still being written.
    pub fn keep_ranks(&mut self, ranks: &[u32]) {
        let is_other = |process: &&Process| {
            process.rank.map_or(process.command.is_empty(), |rank| !ranks.contains(&rank))
        };
        let others = BTreeSet::from_iter(self.processes().iter().filter(is_other).map(|it| it.pid));
        self.files.retain(|file| !others.contains(&file.pid));
        (self.processes, self.gpus, self.symbols) = Default::default();
    }

    /// Makes long walks show a progress bar, if standard error is a terminal.
    pub fn show_progress(&mut self) {
        self.progress.enabled = io::IsTerminal::is_terminal(&io::stderr());
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn hostname(&self) -> &[u8] {
        &self.schema.hostname
    }

    /// The virtual GPU was used, so kernel times and counters mean nothing.
    pub fn simulated(&self) -> bool {
        self.schema.simulated
    }

    /// Add this to an event's time for nanoseconds since 1970.
    pub fn epoch(&self) -> i64 {
        self.schema.epoch
    }

    /// The APIs whose calls it can hold, by name.
    pub fn apis(&self) -> &[Api] {
        &self.schema.apis
    }

    pub fn api(&self, name: ApiName) -> Option<&Api> {
        self.apis().iter().find(|api| api.name == name)
    }

    /// All kinds of thing that it can hold, in order.
    pub fn domains(&self) -> Vec<Domain> {
        Domain::all(self.apis().iter().map(|api| api.name))
    }

    /// When the first packet begins.
    pub fn start(&self) -> u64 {
        self.files.iter().map(|file| file.first.begin).min().unwrap_or(0)
    }

    /// The stream files that are not empty, by name.
    pub fn files(&self) -> &[StreamFile] {
        &self.files
    }

    /// By pid.
    pub fn processes(&self) -> &[Process] {
        self.processes.get_or_init(|| process::read_processes(self))
    }

    pub fn process(&self, pid: u32) -> Option<&Process> {
        let processes = self.processes();
        Some(&processes[processes.binary_search_by_key(&pid, |process| process.pid).ok()?])
    }

    /// In an MPI or Slurm job.
    pub fn rank_of(&self, pid: u32) -> Option<u32> {
        self.process(pid)?.rank
    }

    pub fn names(&self) -> &Names {
        self.names.get_or_init(|| process::read_names(self))
    }

    /// The GPUs that any process has seen.
    pub fn gpus(&self) -> &[Gpu] {
        &self.gpu_table().gpus
    }

    /// The host's number for one of [`Self::gpus`]. Layout 1 has none.
    pub fn host_gpu(&self, gpu: usize) -> Option<u32> {
        self.gpus().get(gpu)?.host_gpu()
    }

    /// `GPU 0`, or `GPU 0 (host GPU 2)` if the numbers differ.
    pub fn gpu_title(&self, gpu: usize) -> String {
        format!("GPU {gpu}{}", host_gpu_remark(gpu, self.host_gpu(gpu)))
    }

    /// What could not be read by the passes so far; at most the first hundred places found.
    pub fn damage(&self) -> Vec<Damage> {
        self.damage.borrow().iter().cloned().collect()
    }

    /// Visits the raw events of some stream classes in time order, label pairs included.
    pub fn events(&self, classes: &[Class], visit: impl FnMut(Event)) {
        self.events_of(&self.files_of(classes), visit);
    }

    /// The same for any choice of [`Self::files`], such as a single one.
    pub fn events_of(&self, files: &[&StreamFile], mut visit: impl FnMut(Event)) {
        let Ok(()) = merge::merge(
            self,
            files,
            |_| false,
            |_, event| {
                visit(event);
                Ok::<_, Infallible>(())
            },
        );
    }

    /// Visits calls, operations, ranges and the rest in one pass, until `visit` fails.
    pub fn walk<'t, E>(
        &'t self,
        walk: &Walk,
        visit: impl FnMut(Item<'t, '_>) -> Result<(), E>,
    ) -> Result<(), E> {
        walk::walk(self, walk, visit)
    }

    /// The same for a visitor that cannot fail.
    pub fn for_each<'t>(&'t self, walk: &Walk, mut visit: impl FnMut(Item<'t, '_>)) {
        let Ok(()) = self.walk(walk, |item| {
            visit(item);
            Ok::<_, Infallible>(())
        });
    }

    /// Visits kernels and copies in the order of their ends, without reading any call.
    pub fn operations(&self, mut visit: impl FnMut(&Operation)) {
        self.for_each(&Walk::of_classes(&[Class::Operations]), |item| {
            if let Item::Operation(operation) = item {
                visit(operation);
            }
        });
    }

    /// The same in step with the plain events of one more class. Both go into a state, which is returned.
    fn operations_with<S: Default>(
        &self,
        class: Class,
        add_event: impl Fn(&mut S, &Event),
        add_operation: impl Fn(&mut S, &Operation),
    ) -> S {
        let mut state = S::default();
        self.for_each(&Walk::of_classes(&[Class::Operations, class]), |item| match item {
            Item::Other(other, event) if other == class => add_event(&mut state, event),
            Item::Operation(operation) => add_operation(&mut state, operation),
            _ => {}
        });
        state
    }

    /// Visits the calls of some APIs, without their arguments.
    pub fn calls(&self, apis: impl IntoIterator<Item = ApiName>, mut visit: impl FnMut(&Call)) {
        let classes: Vec<_> = apis.into_iter().map(Class::Calls).collect();
        self.for_each(&Walk::of_classes(&classes), |item| {
            if let Item::Call(call) = item {
                visit(call);
            }
        });
    }

    fn symbol(&self, kernel: Sighting) -> Option<&Symbol> {
        self.symbols.find(self, kernel)
    }

    fn sampled_ratios(&self) -> &[usize] {
        self.sampled_ratios.get_or_init(|| samples::read_ratios(self))
    }

    fn gpu_table(&self) -> &GpuTable {
        self.gpus.get_or_init(|| GpuTable::new(self))
    }

    fn files_of(&self, classes: &[Class]) -> Vec<&StreamFile> {
        self.files.iter().filter(|file| classes.contains(&file.class)).collect()
    }

    fn report(&self, damage: Damage) {
        let mut listed = self.damage.borrow_mut();
        if listed.len() < MAX_DAMAGE_LISTED {
            listed.insert(damage);
        }
    }
}

fn list_streams(folder: &Path) -> io::Result<Vec<(PathBuf, u64)>> {
    let mut streams = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == "metadata" || name.as_bytes().starts_with(b".") {
            continue;
        }
        match fs::metadata(entry.path()) {
            Ok(status) if !status.is_file() => {}
            // Opening the file will say what is wrong with it.
            status => streams.push((entry.path(), status.map_or(1, |status| status.len()))),
        }
    }
    streams.sort();
    Ok(streams)
}

fn read_metadata(path: &Path) -> io::Result<Vec<u8>> {
    let status = fs::metadata(path)?;
    if !status.is_file() || status.len() > MAX_METADATA {
        return Err(io::Error::other("this is not the metadata of a rocprof-rs trace"));
    }
    let mut source = Vec::with_capacity(status.len() as usize);
    File::open(path)?.take(MAX_METADATA).read_to_end(&mut source)?;
    Ok(source)
}

#[cfg(test)]
#[allow(dead_code, reason = "the tests of the commands use the rest")]
#[path = "../../tests/readers/builder.rs"]
pub mod builder;
#[cfg(test)]
mod tests;
