//! Code objects as they are loaded and unloaded: their events, their copies, and their kernels' names.

use std::hash::{BuildHasher, Hasher};
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};

use super::Gpu;
use super::blit::Blit;
use super::executable::{self, CodeObject};
use super::registers::Registers;
use crate::capture::{Process, notice};
use crate::format::events::{CodeObjectLoad, CodeObjectUnload, KernelLabelled, KernelSymbol};
use crate::format::labels;
use crate::format::payload::Address;
use crate::settings::Options;
use crate::store::names;
use crate::sys::lock;
use crate::sys::thread::as_guest;

/// Beside `CTF_trace`.
pub const FOLDER: &str = "code_objects";

/// The ids and address ranges of each executable's code objects.
pub type Loaded = FxHashMap<u64, Vec<(u64, Range<u64>)>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Kernel,
    /// One of the kernels with which HIP and OpenCL copy and fill.
    Transfer(Blit),
}

#[derive(Clone, Copy)]
pub struct Identity {
    pub role: Role,
    pub label: u32,
}

enum Kernel {
    /// Libraries load thousands of kernels that never run, so a label is taken only at the first launch.
    Loaded {
        symbol: Vec<u8>,
        code_object: u64,
        fingerprint: u64,
    },
    Launched(Identity),
}

/// By the address that a packet names them by.
#[derive(Default)]
pub struct Kernels(FxHashMap<u64, Kernel>);

static GENERATION: AtomicU64 = AtomicU64::new(0);

/// Rises whenever an address stops standing for the kernel that it did.
#[inline(always)]
pub fn generation() -> u64 {
    GENERATION.load(Acquire)
}

impl Kernels {
    pub fn knows(&self, address: u64) -> bool {
        self.0.contains_key(&address)
    }

    pub fn clear(&mut self) {
        self.forget(&(0..u64::MAX));
    }

    fn forget(&mut self, range: &Range<u64>) {
        self.0.retain(|address, _| !range.contains(address));
        GENERATION.fetch_add(1, Release);
    }

    #[inline]
    pub fn identify(&mut self, process: &Process, address: u64) -> Identity {
        let Some(kernel) = self.0.get_mut(&address) else {
            return Identity { role: Role::Kernel, label: labels::UNKNOWN };
        };
        let identity = match kernel {
            Kernel::Launched(identity) => return *identity,
            Kernel::Loaded { symbol, code_object, fingerprint } => match Blit::named(symbol) {
                Some(blit) => Identity { role: Role::Transfer(blit), label: labels::UNKNOWN },
                None => {
                    let label = as_guest(|| {
                        let label = process.kernel_label(&names::entry(symbol, *fingerprint));
                        let (code_object, address) = (*code_object, Address(address));
                        process.fact(&KernelLabelled { label, code_object, address });
                        label
                    });
                    Identity { role: Role::Kernel, label: label.unwrap_or(labels::UNKNOWN) }
                }
            },
        };
        *kernel = Kernel::Launched(identity);
        identity
    }
}

impl Gpu {
    /// # Safety
    /// `executable` must be one that the runtime has just frozen.
    #[expect(unsafe_code)]
    pub(super) unsafe fn code_loaded(&self, executable: u64) {
        // SAFETY: by the caller's promise.
        let (objects, symbols) =
            unsafe { (executable::code_objects(executable), executable::kernels(executable)) };
        let mut loaded = Vec::new();
        for object in &objects {
            let (id, agent) =
                (self.process.take_ids(1), self.agent(|agent| agent.handle == object.agent));
            let copy = self.save(object).unwrap_or_else(|error| {
                notice(
                    "code objects",
                    true,
                    &format!("a code object could not be copied: {error}"),
                );
                String::new()
            });
            self.process.fact(&CodeObjectLoad {
                code_object: id,
                agent_id: agent.as_ref().map_or(0, |agent| agent.id),
                uri: &object.uri,
                base: Address(object.range.start),
                size: object.range.end - object.range.start,
                copy: copy.as_bytes(),
            });
            for kernel in symbols.iter().filter(|kernel| object.range.contains(&kernel.address)) {
                let gfx = agent.as_ref().map_or("", |agent| &agent.gfx);
                let Registers { vgpr, agpr, sgpr, wave_size, wgp_mode } =
                    kernel.descriptor.map(|bytes| Registers::of(&bytes, gfx)).unwrap_or_default();
                let executable::Kernel { address, lds, scratch, kernarg, .. } = *kernel;
                let (address, name) = (Address(address), &kernel.name);
                self.process.fact(&KernelSymbol {
                    code_object: id,
                    address,
                    name,
                    vgpr,
                    agpr,
                    sgpr,
                    lds,
                    scratch,
                    kernarg,
                    wave_size,
                    wgp_mode: wgp_mode.into(),
                });
            }
            loaded.push((id, object.range.clone()));
        }
        let fingerprints = Vec::from_iter(objects.iter().map(CodeObject::fingerprint));
        let describe = |kernel: executable::Kernel| {
            let mut owners = loaded.iter().zip(&fingerprints);
            let owner = owners.find(|((_, range), _)| range.contains(&kernel.address));
            let (code_object, content) =
                owner.map_or((0, None), |((id, _), &content)| (*id, content));
            // An object that cannot be read is taken to be like no other.
            let fingerprint =
                FxBuildHasher.hash_one((content.unwrap_or(code_object), kernel.descriptor));
            (kernel.address, Kernel::Loaded { symbol: kernel.name, code_object, fingerprint })
        };
        // This also gives an address that an unloaded kernel had its new name.
        lock(&self.kernels).0.extend(symbols.into_iter().map(describe));
        lock(&self.code).insert(executable, loaded);
    }

    pub(super) fn code_unloaded(&self, executable: u64) {
        for (code_object, range) in lock(&self.code).remove(&executable).unwrap_or_default() {
            lock(&self.kernels).forget(&range);
            self.process.fact(&CodeObjectUnload { code_object });
        }
    }

    /// Copies the object if that is asked for, and returns the copy's path under the output folder.
    fn save(&self, object: &CodeObject) -> io::Result<String> {
        let option = if object.uri.starts_with(b"file:") {
            Options::COPY_FILE_OBJECTS
        } else {
            Options::COPY_MEMORY_OBJECTS
        };
        if !self.process.settings.options.intersects(option) {
            return Ok(String::new());
        }
        let bytes =
            object.bytes().ok_or_else(|| io::Error::other("its bytes are no longer in memory"))?;
        let mut hash = FxHasher::default();
        hash.write(bytes);
        let name = format!("{:016x}-{}.hsaco", hash.finish(), bytes.len());
        let folder = self.process.store.trace.with_file_name(FOLDER);
        if !folder.join(&name).exists() {
            std::fs::create_dir(&folder)
                .or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
            crate::sys::fs::replace(&folder.join(&name), bytes, 0o666)?;
        }
        Ok(format!("{FOLDER}/{name}"))
    }
}
