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
pub mod communication;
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
mod library;
pub mod memory;
mod merge;
mod open;
mod operations;
pub mod operators;
mod packet;
mod process;
pub mod producer;
mod progress;
mod provenance;
mod ranges;
mod record;
mod role;
pub mod rows;
mod samples;
mod schema;
mod scope;
mod services;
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
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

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
pub use self::library::{FEW_TRACES, Library};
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

const MAX_DAMAGE_LISTED: usize = 100;

/// One `CTF_trace` folder, as it was when opened.
pub struct Trace {
    folder: PathBuf,
    schema: Schema,
    files: Vec<Rc<StreamFile>>,
    /// The pids in the names of empty files, which are all that shows of a process until its first
    /// buffer is written.
    unwritten: Vec<u32>,
    /// The pids that it has been narrowed to, in order.
    kept: Option<Vec<u32>>,
    progress: Progress,
    lasting: Rc<Lasting>,
    /// These can take megabytes; see [`Trace::for_one_pass`].
    names: OnceCell<Names>,
    symbols: Symbols,
    stacks: OnceCell<Stacks>,
    sampled_ratios: OnceCell<Vec<usize>>,
}

/// What has been learnt of a trace, and is small enough to keep.
#[derive(Default)]
struct Lasting {
    damage: RefCell<BTreeSet<Damage>>,
    processes: OnceCell<Vec<Process>>,
    gpus: OnceCell<GpuTable>,
    notes_on_stacks: OnceCell<Vec<String>>,
}

impl Trace {
    fn of(folder: &Path, schema: Schema, files: Vec<StreamFile>, unwritten: Vec<u32>) -> Self {
        let files = files.into_iter().map(Rc::new).collect();
        let (progress, lasting, names, symbols, stacks, sampled_ratios) = Default::default();
        let folder = folder.to_owned();
        Self {
            folder,
            schema,
            files,
            unwritten,
            kept: None,
            progress,
            lasting,
            names,
            symbols,
            stacks,
            sampled_ratios,
        }
    }

    /// The same trace, whose names, symbols and stacks go with the result. Readers that take the hosts
    /// one by one use it, so that they never hold those of all.
    pub fn for_one_pass(&self) -> Self {
        let mut same =
            Self::of(&self.folder, self.schema.clone(), Vec::new(), self.unwritten.clone());
        (same.files, same.lasting) = (self.files.clone(), Rc::clone(&self.lasting));
        (same.kept, same.progress.enabled) = (self.kept.clone(), self.progress.enabled);
        same
    }

    /// Leaves out the processes of other ranks. These ranks' own must have ended, so one whose start
    /// is not in the trace yet is another's, whose files are still being written.
    pub fn keep_ranks(&mut self, ranks: &[u32]) {
        let is_other = |process: &Process| {
            process.rank.map_or(process.command.is_empty(), |rank| !ranks.contains(&rank))
        };
        let own = self.processes().iter().filter(|process| !is_other(process));
        self.keep_processes(&Vec::from_iter(own.map(|process| process.pid)));
    }

    /// The same trace without the other processes. `pids` must be in order.
    pub fn of_processes(&self, pids: &[u32]) -> Self {
        let mut part = self.for_one_pass();
        part.keep_processes(pids);
        part
    }

    /// Opens the same processes anew, on whichever thread calls the result.
    pub fn opener(&self) -> impl Fn() -> Result<Self, Damage> + Send + use<> {
        let (folder, kept) = (self.folder.clone(), self.kept.clone());
        move || {
            let mut trace = Self::open(&folder)?;
            kept.iter().for_each(|pids| trace.keep_processes(pids));
            Ok(trace)
        }
    }

    fn keep_processes(&mut self, pids: &[u32]) {
        // The tables of names belong to no process.
        let is_kept = |pid: &u32| *pid == 0 || pids.binary_search(pid).is_ok();
        self.files.retain(|file| is_kept(&file.pid));
        self.unwritten.retain(is_kept);
        self.kept = Some(pids.to_vec());
        let damage = self.lasting.damage.clone();
        (self.lasting, self.symbols) =
            (Rc::new(Lasting { damage, ..Lasting::default() }), Symbols::default());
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
        &self.schema.vocabulary.apis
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
    pub fn files(&self) -> &[Rc<StreamFile>] {
        &self.files
    }

    /// By pid.
    pub fn processes(&self) -> &[Process] {
        self.lasting.processes.get_or_init(|| process::read_processes(self))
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
        self.lasting.damage.borrow().iter().cloned().collect()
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
        self.lasting.gpus.get_or_init(|| GpuTable::new(self))
    }

    fn files_of(&self, classes: &[Class]) -> Vec<&StreamFile> {
        self.files.iter().map(Rc::as_ref).filter(|file| classes.contains(&file.class)).collect()
    }

    fn report(&self, damage: Damage) {
        let mut listed = self.lasting.damage.borrow_mut();
        if listed.len() < MAX_DAMAGE_LISTED {
            listed.insert(damage);
        }
    }
}

#[cfg(test)]
#[allow(dead_code, reason = "the tests of the commands use the rest")]
#[path = "../../tests/readers/builder.rs"]
pub mod builder;
#[cfg(test)]
mod tests;
