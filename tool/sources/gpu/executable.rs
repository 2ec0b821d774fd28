//! Asks the runtime's loader what a frozen executable holds.

use std::ffi::c_void;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use super::rocr::{self, SUCCESS, Status, Visitor, info, rocr};
use crate::sys::memory;

/// The start of `hsa_ven_amd_loader_1_01_pfn_t`.
#[repr(C)]
#[derive(Default)]
struct Loader {
    host_address: Option<unsafe extern "C" fn(u64, *mut usize) -> Status>,
    unused: [usize; 2],
    iterate: Option<unsafe extern "C" fn(u64, Visitor, *mut c_void) -> Status>,
    object_info: Option<unsafe extern "C" fn(u64, u32, *mut c_void) -> Status>,
}

fn loader() -> Loader {
    const AMD_LOADER: u16 = 0x201;
    // SAFETY: the runtime writes no more than the size given.
    unsafe {
        info(Loader::default(), |table| {
            (rocr().hsa_system_get_major_extension_table)(AMD_LOADER, 1, size_of::<Loader>(), table)
        })
    }
    .unwrap_or_default()
}

pub struct CodeObject {
    pub agent: u64,
    pub uri: Vec<u8>,
    /// Where it is loaded.
    pub range: Range<u64>,
    /// The ELF file that it was loaded from, which the runtime has in memory even if it is a file's.
    storage: (usize, usize),
}

impl CodeObject {
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: the program keeps the file in memory while its executable is being frozen.
        unsafe { memory::bytes(self.storage.0, self.storage.1) }
    }

    /// The same wherever and whenever this object is loaded, by any process.
    pub fn fingerprint(&self) -> Option<u64> {
        // What is not loaded, such as debugging information, lies at the end of the file.
        let length = self.storage.1.min((self.range.end - self.range.start) as usize);
        // SAFETY: as above.
        let content = unsafe { memory::bytes(self.storage.0, length) }?;
        // Two source files of one program can compile to the same bytes.
        let offset =
            self.uri.strip_prefix(b"file:").and_then(|uri| uri.split(|&byte| byte == b'#').nth(1));
        let offset = offset.filter(|offset| !offset.starts_with(b"offset=0&"));
        Some(FxBuildHasher.hash_one((content, offset)))
    }
}

pub struct Kernel {
    /// Mangled.
    pub name: Vec<u8>,
    pub address: u64,
    pub lds: u32,
    pub scratch: u32,
    pub kernarg: u32,
    pub descriptor: Option<[u8; 64]>,
}

/// # Safety
/// `executable` must be frozen.
pub unsafe fn code_objects(executable: u64) -> Vec<CodeObject> {
    const AGENT: u32 = 3;
    const STORAGE_BASE: u32 = 5;
    const STORAGE_SIZE: u32 = 6;
    const LOAD_BASE: u32 = 9;
    const LOAD_SIZE: u32 = 10;
    const URI_LENGTH: u32 = 11;
    const URI: u32 = 12;
    let Loader { iterate: Some(iterate), object_info: Some(ask), .. } = loader() else {
        return Vec::new();
    };
    // SAFETY: the handles are the runtime's, and no number is wider than 64 bits.
    unsafe {
        let describe = |object| {
            let number = |attribute| info(0u64, |value| ask(object, attribute, value)).unwrap_or(0);
            CodeObject {
                agent: number(AGENT),
                uri: text(number(URI_LENGTH), |value| ask(object, URI, value)),
                range: number(LOAD_BASE)..number(LOAD_BASE) + number(LOAD_SIZE),
                storage: (number(STORAGE_BASE) as usize, number(STORAGE_SIZE) as usize),
            }
        };
        rocr::collect(|visit, list| iterate(executable, visit, list))
            .into_iter()
            .map(describe)
            .collect()
    }
}

/// # Safety
/// `executable` must be frozen.
pub unsafe fn kernels(executable: u64) -> Vec<Kernel> {
    const KIND: u32 = 0;
    const NAME_LENGTH: u32 = 1;
    const NAME: u32 = 2;
    const KERNARG_SIZE: u32 = 11;
    const LDS_SIZE: u32 = 13;
    const SCRATCH_SIZE: u32 = 14;
    const ADDRESS: u32 = 22;
    const KERNEL_KIND: u64 = 1;
    let (ask, host_address) = (rocr().hsa_executable_symbol_get_info, loader().host_address);
    // SAFETY: the handles are the runtime's, no number is wider than 64 bits, and the host's copy
    // of a kernel's descriptor has 64 bytes.
    unsafe {
        let describe = |symbol| {
            let number = |attribute| info(0u64, |value| ask(symbol, attribute, value)).unwrap_or(0);
            if number(KIND) != KERNEL_KIND {
                return None;
            }
            let name = text(number(NAME_LENGTH), |value| ask(symbol, NAME, value));
            let address = number(ADDRESS);
            let on_host = host_address
                .and_then(|query| info(0usize, |value| query(address, value.cast())))
                .filter(|&host| host != 0);
            Some(Kernel {
                name: name.strip_suffix(b".kd").unwrap_or(&name).to_vec(),
                address,
                lds: number(LDS_SIZE) as u32,
                scratch: number(SCRATCH_SIZE) as u32,
                kernarg: number(KERNARG_SIZE) as u32,
                descriptor: on_host.map(|host| (host as *const [u8; 64]).read()),
            })
        };
        let symbols = rocr::collect(|visit, list| {
            (rocr().hsa_executable_iterate_symbols)(executable, visit, list)
        });
        symbols.into_iter().filter_map(describe).collect()
    }
}

/// `ask` writes `length` bytes, and perhaps a terminator.
fn text(length: u64, ask: impl FnOnce(*mut c_void) -> Status) -> Vec<u8> {
    let mut bytes = vec![0u8; length as usize + 1];
    let known = ask(bytes.as_mut_ptr().cast()) == SUCCESS;
    bytes.truncate(bytes.iter().position(|&byte| byte == 0 || !known).unwrap_or(0));
    bytes
}
