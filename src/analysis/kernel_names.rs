//! The ways to name a kernel, and what its code object says of it.

use std::cell::OnceCell;
use std::hash::{BuildHasher, RandomState};

use rocprof_rs::text::demangle;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::trace::{Class, Operation, Trace};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KernelNames {
    /// Demangled, with template and parameter lists
    #[default]
    Full,
    /// The function's name alone
    Short,
    /// The symbol in the code object
    Mangled,
    /// The ROCTx range that launched it, or the full name outside any range
    Range,
}

/// One `kernel_symbol` event.
#[derive(Default)]
pub struct Symbol {
    pub mangled: Vec<u8>,
    pub vgpr: u64,
    pub agpr: u64,
    pub sgpr: u64,
    pub wave_size: u64,
    pub address: u64,
}

/// Names the operations of one trace.
pub struct Namer<'t> {
    trace: &'t Trace,
    style: KernelNames,
    /// By demangled name.
    symbols: OnceCell<FxHashMap<Vec<u8>, Symbol>>,
}

impl<'t> Namer<'t> {
    pub fn new(trace: &'t Trace, style: KernelNames) -> Self {
        Self { trace, style, symbols: OnceCell::new() }
    }

    /// The `Range` style needs a walk that is `in_step` and reads ROCTx.
    pub fn name<'a>(&'a self, operation: &'a Operation) -> &'a [u8] {
        let name = &*operation.name;
        match (self.style, &operation.range) {
            _ if !operation.is_kernel() => name,
            (KernelNames::Range, Some(range)) => range,
            (KernelNames::Full | KernelNames::Range, _) => name,
            (KernelNames::Short, _) => base_name(name),
            (KernelNames::Mangled, _) => {
                self.symbol(operation).map_or(name, |symbol| &symbol.mangled)
            }
        }
    }

    /// The first symbol of the kernel's name that any process loaded.
    pub fn symbol(&self, kernel: &Operation) -> Option<&Symbol> {
        self.symbols.get_or_init(|| read_symbols(self.trace)).get(&*kernel.name)
    }
}

/// Libraries bring megabytes of symbols, so only those of kernels that ran are kept.
fn read_symbols(trace: &Trace) -> FxHashMap<Vec<u8>, Symbol> {
    let mut ran = FxHashSet::default();
    trace.operations(|operation| _ = ran.insert(FxBuildHasher.hash_one(&*operation.name)));
    // Every process of a job loads the same symbols, and demangling is slow.
    let (mut seen, strong) = (FxHashSet::default(), RandomState::new());
    let mut symbols = FxHashMap::default();
    trace.events(&[Class::Process], |event| {
        let name = event.fields.text("name");
        let mangled = name.strip_suffix(b".kd").unwrap_or(name);
        if event.class.name == "kernel_symbol"
            && seen.insert(strong.hash_one(mangled))
            && let readable = demangle(mangled)
            && ran.contains(&FxBuildHasher.hash_one(readable.as_slice()))
        {
            let [vgpr, agpr, sgpr, wave_size, address] =
                ["vgpr", "agpr", "sgpr", "wave_size", "address"]
                    .map(|field| event.fields.unsigned(field));
            symbols.entry(readable).or_insert(Symbol {
                mangled: mangled.to_vec(),
                vgpr,
                agpr,
                sgpr,
                wave_size,
                address,
            });
        }
    });
    symbols
}

/// `saxpy` for `void blas::saxpy<float>(int, float*) [clone .kd]`.
pub fn base_name(name: &[u8]) -> &[u8] {
    let mut depth = 0_usize;
    let mut end = None;
    for (at, &byte) in name.iter().enumerate().rev() {
        match (byte, end) {
            (b' ' | b':' | b'*' | b'&' | b')' | b'>', Some(end)) => return &name[at + 1..end],
            (_, Some(_)) => {}
            (b')' | b'>' | b']', None) => depth += 1,
            (b'(' | b'<' | b'[', None) => depth = depth.saturating_sub(1),
            (_, None) if depth == 0 && byte != b' ' => end = Some(at + 1),
            (_, None) => {}
        }
    }
    &name[..end.unwrap_or(name.len())]
}

#[test]
fn a_base_name_has_no_type_scope_or_lists() {
    for (full, short) in [
        ("void blas::saxpy<float, vec<2> >(int, void (*)(int)) [clone .kd]", "saxpy"),
        ("(anonymous namespace)::fill(char*)", "fill"),
        ("Cijk_Ailk_MT64x64", "Cijk_Ailk_MT64x64"),
        ("(unnamed 7)", "(unnamed 7)"),
        ("", ""),
    ] {
        assert_eq!(base_name(full.as_bytes()), short.as_bytes());
    }
}
