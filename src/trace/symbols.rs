//! What the code objects say of the kernels that ran.

use std::hash::BuildHasher;

use rocprof_rs::text::demangle;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Class, Trace};

/// One `kernel_symbol` event.
pub struct Symbol {
    pub mangled: Vec<u8>,
    pub code: KernelCode,
}

#[derive(Clone, Copy, Default)]
pub struct KernelCode {
    pub vgpr: u64,
    pub agpr: u64,
    pub sgpr: u64,
    pub wave_size: u64,
    pub address: u64,
}

/// By demangled name.
pub type Symbols = FxHashMap<Vec<u8>, Symbol>;

/// Libraries bring megabytes of symbols, so only those of kernels that ran are kept.
pub fn read_symbols(trace: &Trace) -> Symbols {
    let fingerprint = |name: &[u8]| (name.len(), FxBuildHasher.hash_one(name));
    let mut ran = FxHashSet::default();
    trace.operations(|operation| _ = ran.insert(fingerprint(&operation.name)));
    // Every process of a job loads the same symbols, and demangling is slow.
    let mut seen = FxHashSet::default();
    let mut symbols = Symbols::default();
    trace.events(&[Class::Process], |event| {
        let name = event.fields.text("name");
        let mangled = name.strip_suffix(b".kd").unwrap_or(name);
        if event.class.name == "kernel_symbol"
            && seen.insert(fingerprint(mangled))
            && let readable = demangle(mangled)
            && ran.contains(&fingerprint(&readable))
        {
            let [vgpr, agpr, sgpr, wave_size, address] =
                ["vgpr", "agpr", "sgpr", "wave_size", "address"]
                    .map(|field| event.fields.unsigned(field));
            let code = KernelCode { vgpr, agpr, sgpr, wave_size, address };
            symbols.entry(readable).or_insert(Symbol { mangled: mangled.to_vec(), code });
        }
    });
    symbols
}
