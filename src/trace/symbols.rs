//! What the code objects say of the kernels that ran.

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::ops::Range;

use rocprof_rs::text::demangle;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::stacks::is_librarys_kernel;
use super::{Class, Event, Trace};

/// One `kernel_symbol` event.
pub struct Symbol {
    pub mangled: Vec<u8>,
    pub code: KernelCode,
    load: Option<Load>,
}

#[derive(Clone, Copy, Default)]
pub struct KernelCode {
    pub vgpr: u64,
    pub agpr: u64,
    pub sgpr: u64,
    pub wave_size: u64,
    pub address: u64,
    /// The bytes of scratch memory that each work-item is known to need when the kernel is compiled.
    pub scratch: u64,
    /// The same of local memory for each workgroup.
    pub lds: u64,
    /// The size of its arguments.
    pub kernarg: u64,
    /// A [`CodeObject::id`].
    pub code_object: u64,
    /// A workgroup may spread over the two compute units of a workgroup processor. From layout 4 on.
    pub wgp_mode: bool,
    /// It is ROCm's or an installed package's, and so not the user's to change.
    pub is_librarys: bool,
}

impl KernelCode {
    pub fn registers(&self) -> [u64; 4] {
        [self.vgpr, self.agpr, self.sgpr, self.wave_size]
    }
}

/// One load of a code object.
pub struct CodeObject {
    pub id: u64,
    pub pid: u32,
    /// An index into [`Trace::gpus`].
    pub gpu: usize,
    pub uri: Vec<u8>,
    pub base: u64,
    pub size: u64,
}

impl CodeObject {
    pub fn is_in_file(&self) -> bool {
        self.uri.starts_with(b"file:")
    }
}

impl Trace {
    /// In the order of loading.
    pub fn code_objects(&self) -> Vec<CodeObject> {
        let mut all = Vec::new();
        self.events(&[Class::Process], |Event { class, fields, packet, .. }| {
            if class.name == "code_object_load" {
                let [id, agent, base, size] =
                    ["code_object", "agent_id", "base", "size"].map(|name| fields.unsigned(name));
                let (pid, uri) = (packet.pid, fields.text("uri").to_vec());
                all.push(CodeObject {
                    id,
                    pid,
                    gpu: self.gpu_of(pid, agent as u32),
                    uri,
                    base,
                    size,
                });
            }
        });
        all
    }
}

/// Where and when a code object was loaded.
#[derive(Clone)]
struct Load {
    agent: u32,
    time: Range<u64>,
}

/// What tells which symbol a kernel ran.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub pid: u32,
    pub agent: u32,
    pub label: Option<u32>,
    pub signature: &'a [u8],
    pub start: u64,
}

/// Libraries bring megabytes of symbols, so only those of kernels that ran are kept. Each list is
/// in the order of loading.
#[derive(Default)]
pub struct Symbols {
    /// By process, agent and label.
    labelled: OnceCell<FxHashMap<(u32, u32, u32), Vec<Symbol>>>,
    /// By process and name, for traces that have no `kernel_label` events.
    named: OnceCell<FxHashMap<(u32, Fingerprint), Vec<Symbol>>>,
}

type Fingerprint = (usize, u64);

fn fingerprint(name: &[u8]) -> Fingerprint {
    (name.len(), FxBuildHasher.hash_one(name))
}

impl Symbols {
    /// `None` also if the trace leaves a choice between kernels with different registers.
    pub fn find(&self, trace: &Trace, kernel: Sighting) -> Option<&Symbol> {
        let is_loaded = |symbol: &&Symbol| {
            let covers =
                |load: &Load| load.agent == kernel.agent && load.time.contains(&kernel.start);
            symbol.load.as_ref().is_none_or(covers)
        };
        let labelled = self.labelled.get_or_init(|| read_labelled(trace));
        if let Some(copies) =
            kernel.label.and_then(|label| labelled.get(&(kernel.pid, kernel.agent, label)))
        {
            // These differ only in their addresses.
            let earlier = copies.partition_point(|symbol| {
                symbol.load.as_ref().is_none_or(|load| load.time.start <= kernel.start)
            });
            return copies[..earlier].iter().rev().find(is_loaded).or(copies.first());
        }
        let named = self.named.get_or_init(|| read_named(trace));
        let all = named.get(&(kernel.pid, fingerprint(kernel.signature)))?;
        let any_loaded = all.iter().any(|symbol| is_loaded(&symbol));
        let mut possible = all.iter().filter(|symbol| !any_loaded || is_loaded(symbol));
        let first = possible.next()?;
        possible.all(|other| other.code.registers() == first.code.registers()).then_some(first)
    }
}

/// The code objects of a trace and the paths of their files, by their ids.
#[derive(Default)]
struct Loads(FxHashMap<u64, (Load, Vec<u8>)>);

impl Loads {
    fn add(&mut self, event: &Event) {
        let id = || event.fields.unsigned("code_object");
        match event.class.name.as_str() {
            "code_object_load" => {
                let agent = event.fields.unsigned("agent_id") as u32;
                let file = event.fields.text("uri").strip_prefix(b"file://").unwrap_or_default();
                let path = file.split(|&byte| byte == b'#').next().unwrap_or_default();
                self.0.insert(id(), (Load { agent, time: event.time..u64::MAX }, path.to_vec()));
            }
            "code_object_unload" if let Some((load, _)) = self.0.get_mut(&id()) => {
                load.time.end = event.time;
            }
            _ => {}
        }
    }

    fn symbol(&self, event: &Event) -> Symbol {
        let [vgpr, agpr, sgpr, wave_size, address, code_object] =
            ["vgpr", "agpr", "sgpr", "wave_size", "address", "code_object"]
                .map(|field| event.fields.unsigned(field));
        let [scratch, lds, kernarg] =
            ["scratch", "lds", "kernarg"].map(|field| event.fields.unsigned(field));
        let wgp_mode = event.fields.unsigned("wgp_mode") != 0;
        let (load, file) = self.0.get(&code_object).map(|(load, file)| (load, &file[..])).unzip();
        let is_librarys = is_librarys_kernel(file.unwrap_or_default(), mangled(event));
        let code = KernelCode {
            vgpr,
            agpr,
            sgpr,
            wave_size,
            address,
            scratch,
            lds,
            kernarg,
            code_object,
            wgp_mode,
            is_librarys,
        };
        Symbol { mangled: mangled(event).to_vec(), code, load: load.cloned() }
    }
}

fn mangled<'a>(event: &'a Event) -> &'a [u8] {
    let name = event.fields.text("name");
    name.strip_suffix(b".kd").unwrap_or(name)
}

fn each_symbol(trace: &Trace, mut visit: impl FnMut(&Event)) {
    trace.events(&[Class::Process], |event| {
        if event.class.name == "kernel_symbol" {
            visit(&event);
        }
    });
}

fn read_labelled(trace: &Trace) -> FxHashMap<(u32, u32, u32), Vec<Symbol>> {
    let place =
        |event: &Event| ["code_object", "address"].map(|field| event.fields.unsigned(field));
    let (mut loads, mut labels) = (Loads::default(), FxHashMap::default());
    trace.events(&[Class::Process], |event| {
        loads.add(&event);
        if event.class.name == "kernel_label" {
            labels.insert(place(&event), event.fields.unsigned("label") as u32);
        }
    });
    let mut symbols = FxHashMap::<_, Vec<_>>::default();
    each_symbol(trace, |event| {
        if let Some(&label) = labels.get(&place(event))
            && let symbol = loads.symbol(event)
            && let Some(Load { agent, .. }) = symbol.load
        {
            symbols.entry((event.packet.pid, agent, label)).or_default().push(symbol);
        }
    });
    symbols
}

fn read_named(trace: &Trace) -> FxHashMap<(u32, Fingerprint), Vec<Symbol>> {
    let (mut loads, mut ran) = (Loads::default(), FxHashSet::default());
    trace.events(&[Class::Process], |event| loads.add(&event));
    trace.operations(|operation| _ = ran.insert(fingerprint(&operation.name)));
    let unfinished = trace.processes().iter().flat_map(|process| &process.unfinished);
    ran.extend(unfinished.map(|work| fingerprint(&work.name)));
    // Every process of a job loads the same symbols, and demangling is slow.
    let mut names = FxHashMap::default();
    let mut symbols = FxHashMap::<_, Vec<_>>::default();
    each_symbol(trace, |event| {
        let raw = fingerprint(mangled(event));
        let readable = *names.entry(raw).or_insert_with(|| fingerprint(&demangle(mangled(event))));
        // The release that recorded the trace may have left the name mangled.
        if let Some(name) = [readable, raw].into_iter().find(|name| ran.contains(name)) {
            symbols.entry((event.packet.pid, name)).or_default().push(loads.symbol(event));
        }
    });
    symbols
}
