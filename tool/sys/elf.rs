//! The shared objects of this process, as the dynamic loader mapped them.

use std::ffi::{CStr, CString, c_int, c_void};
use std::hint::black_box;
use std::io;
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym};

use super::PAGE;

const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const DT_RELACOUNT: usize = 0x6fff_fff9;

const STT_OBJECT: u8 = 1;
const STT_FUNC: u8 = 2;
const STT_GNU_IFUNC: u8 = 10;

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: i64,
}

/// The head of `struct link_map`.
#[repr(C)]
struct Loaded {
    base: usize,
    path: *const u8,
    dynamic_section: usize,
    next: *const Self,
}

/// The head of `struct r_debug`.
#[repr(C)]
struct LoaderState {
    version: c_int,
    first: *const Loaded,
}

unsafe extern "C" {
    static _r_debug: LoaderState;
    static __ehdr_start: Elf64_Ehdr;
}

/// A loaded object. Holders must know that it stays loaded: they run inside the loader, or inside
/// a call from that object.
#[derive(Clone, Copy)]
pub struct Object {
    pub base: usize,
    /// As the loader knows it; empty for the main program.
    pub path: &'static CStr,
    pub(super) segments: &'static [Elf64_Phdr],
}

/// Calls `visit` for each loaded object, with unloading held off, until it returns something.
pub fn find_map<T, F: FnMut(Object) -> Option<T>>(visit: F) -> Option<T> {
    unsafe extern "C" fn step<T, F: FnMut(Object) -> Option<T>>(
        info: *mut libc::dl_phdr_info,
        _size: usize,
        state: *mut c_void,
    ) -> c_int {
        // SAFETY: `state` is the pair below, and the loader describes a mapped object.
        let ((visit, found), object) = unsafe {
            let info = &*info;
            let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let path = if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) };
            (
                &mut *state.cast::<(F, Option<T>)>(),
                Object { base: info.dlpi_addr as usize, path, segments },
            )
        };
        *found = visit(object);
        found.is_some().into()
    }
    let mut state = (visit, None);
    // SAFETY: `step` matches the type of `state`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step::<T, F>), (&raw mut state).cast()) };
    state.1
}

pub fn containing(address: usize) -> Option<Object> {
    find_map(|object| object.contains(address, 0).then_some(object))
}

/// Keeps the object at `path` loaded for good, if it is loaded now. It never loads one.
pub fn pin(path: &CString) -> bool {
    // What is loaded this early stays, and `dlopen` would start the C library without an environment.
    if super::environment::is_unset() {
        return true;
    }
    // SAFETY: `path` is terminated.
    !unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null()
}

/// Compares without the C library's `bcmp`, for [`super::wrappers::bypass`].
pub fn is_same(one: &[u8], other: &[u8]) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(one, other)| black_box(one) == other)
}

/// Without the C library's `strlen`, likewise.
///
/// # Safety
/// `start` must be a string that stays in place.
unsafe fn string(start: *const u8) -> &'static CStr {
    let mut length = 0;
    // SAFETY: by the caller's promise.
    unsafe {
        while start.add(length).read_volatile() != 0 {
            length += 1;
        }
        CStr::from_bytes_with_nul_unchecked(slice::from_raw_parts(start, length + 1))
    }
}

/// Asks the kernel without the C library, likewise.
///
/// # Safety
/// As for `mprotect`.
unsafe fn protect(page: usize, access: c_int) -> io::Result<()> {
    let result: i64;
    // SAFETY: by the caller's promise; the instruction changes only these registers.
    unsafe {
        std::arch::asm!(
            "syscall",
            inlateout("rax") libc::SYS_mprotect => result,
            in("rdi") page, in("rsi") PAGE, in("rdx") i64::from(access),
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    if result == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(-result as i32)) }
}

impl Object {
    /// The object that holds this code, unless `dlmopen` has given it a C library of its own.
    pub fn ours() -> Option<Self> {
        Self::listed(|base, _| base == &raw const __ehdr_start as usize)
    }

    /// A library that the process has started with, by the end of its path.
    pub fn of_start_up(ending: &str) -> Option<Self> {
        Self::listed(|_, path| {
            is_same(&path[path.len().saturating_sub(ending.len())..], ending.as_bytes())
        })
    }

    /// Reads the loader's list without its lock. That is safe during the start of the process or of
    /// this library, and later for what was loaded at the start, which comes first and stays.
    fn listed(is_wanted: impl Fn(usize, &[u8]) -> bool) -> Option<Self> {
        // SAFETY: as above. A library's first segment starts at its base, with the file's header.
        unsafe {
            let mut all = std::iter::successors(_r_debug.first.as_ref(), |one| one.next.as_ref());
            let found = all.find(|one| is_wanted(one.base, string(one.path).to_bytes()))?;
            let header = (found.base as *const Elf64_Ehdr).as_ref()?;
            let first = (found.base + header.e_phoff as usize) as *const Elf64_Phdr;
            let segments = slice::from_raw_parts(first, header.e_phnum.into());
            Some(Self { base: found.base, path: string(found.path), segments })
        }
    }

    /// Whether `address` lies in a segment that has all of `flags` (`PF_*`).
    pub fn contains(&self, address: usize, flags: u32) -> bool {
        self.ranges(libc::PT_LOAD, flags).any(|range| range.contains(&address))
    }

    pub fn ranges(&self, kind: u32, flags: u32) -> impl Iterator<Item = Range<usize>> + use<> {
        let base = self.base;
        self.segments.iter().filter(move |s| s.p_type == kind && s.p_flags & flags == flags).map(
            move |s| {
                let start = base.wrapping_add(s.p_vaddr as usize);
                start..start + s.p_memsz as usize
            },
        )
    }

    /// The address of the function that this object exports as `name`.
    pub fn function(&self, name: &str) -> Option<usize> {
        self.definition(name).map(|symbol| self.base.wrapping_add(symbol.st_value as usize))
    }

    /// The same for a variable.
    pub fn variable(&self, name: &str) -> Option<usize> {
        let symbol = self.find(name, |_, kind| kind == STT_OBJECT)?;
        Some(self.base.wrapping_add(symbol.st_value as usize))
    }

    /// A function as the loader would bind it today: in its newest version, and as this object chooses
    /// it for the processor.
    pub fn binding(&self, name: &str) -> Option<usize> {
        const OLD_VERSION: u16 = 0x8000;
        let is_newest = |index: u32| {
            // SAFETY: the table has an entry for each symbol.
            let version = |table| unsafe { *(table as *const u16).add(index as usize) };
            self.table(DT_VERSYM).is_none_or(|table| version(table) & OLD_VERSION == 0)
        };
        let is_function = |kind| kind == STT_FUNC || kind == STT_GNU_IFUNC;
        let symbol = self.find(name, |index, kind| is_function(kind) && is_newest(index))?;
        let address = self.base.wrapping_add(symbol.st_value as usize);
        // SAFETY: a symbol of this kind is a function that returns the real one.
        let choose =
            || unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(address)() };
        Some(if symbol.st_info & 0xf == STT_GNU_IFUNC { choose() } else { address })
    }

    /// Whether this object refers to a symbol `name` that it does not define.
    pub fn imports(&self, name: &str) -> bool {
        self.relocations().any(|relocation| {
            self.symbol(relocation.symbol)
                .is_some_and(|(symbol, found)| symbol.st_shndx == 0 && found == name.as_bytes())
        })
    }

    /// Makes every later lookup of `name` in this object, by the loader or by `dlsym`, yield `target`.
    pub fn redirect_export(&self, name: &str, target: usize) -> io::Result<()> {
        let symbol = self.definition(name).ok_or(io::ErrorKind::NotFound)?;
        self.overwrite(&raw const symbol.st_value as usize, target.wrapping_sub(self.base))
    }

    /// Rewrites this object's references that are bound to an address that `selects` accepts.
    /// `replacement` maps a symbol and its address to the new address.
    pub fn rebind(
        &self,
        selects: impl Fn(usize) -> bool,
        replacement: impl Fn(&[u8], usize) -> Option<usize>,
    ) -> io::Result<()> {
        const ADDRESS_KINDS: [u32; 3] = [1, 6, 7]; // R_X86_64_64, GLOB_DAT, JUMP_SLOT
        for relocation in self.relocations().filter(|r| ADDRESS_KINDS.contains(&r.kind)) {
            let place = self.base.wrapping_add(relocation.offset);
            if relocation.addend == 0 && place.is_multiple_of(8) {
                // SAFETY: the loader applies a relocation of this kind to a mapped word.
                let bound = unsafe { *(place as *const usize) };
                if selects(bound)
                    && let Some(target) = self
                        .symbol(relocation.symbol)
                        .and_then(|(_, name)| replacement(name, bound))
                {
                    self.overwrite(place, target)?;
                }
            }
        }
        Ok(())
    }

    /// Stores a word of this object, even where the loader has made the page read-only.
    fn overwrite(&self, place: usize, value: usize) -> io::Result<()> {
        let page = place & !(PAGE - 1);
        // The loader protects only the whole pages of the RELRO range.
        let sealed = self
            .ranges(libc::PT_GNU_RELRO, 0)
            .any(|range| (range.start & !(PAGE - 1)..range.end & !(PAGE - 1)).contains(&page));
        let read_only = sealed || !self.contains(place, libc::PF_W);
        let usual =
            libc::PROT_READ | if self.contains(place, libc::PF_X) { libc::PROT_EXEC } else { 0 };
        // SAFETY: `place` is an aligned word of this object's private mapping, and the page never
        // has fewer permissions than before.
        unsafe {
            if read_only {
                protect(page, usual | libc::PROT_WRITE)?;
            }
            AtomicUsize::from_ptr(place as _).store(value, Ordering::Release);
            if read_only {
                let _ = protect(page, usual);
            }
        }
        Ok(())
    }

    fn tag(&self, wanted: usize) -> Option<usize> {
        let range = self.ranges(libc::PT_DYNAMIC, 0).next()?;
        // SAFETY: the dynamic segment is a mapped array of (tag, value) pairs.
        let entries =
            unsafe { slice::from_raw_parts(range.start as *const [usize; 2], range.len() / 16) };
        entries
            .iter()
            .take_while(|[tag, _]| *tag != 0)
            .find(|[tag, _]| *tag == wanted)
            .map(|entry| entry[1])
    }

    /// The loader makes these addresses absolute, except in a read-only dynamic segment.
    fn table(&self, tag: usize) -> Option<usize> {
        let value = self.tag(tag)?;
        [value, self.base.wrapping_add(value)]
            .into_iter()
            .find(|&address| self.contains(address, 0))
    }

    fn symbol(&self, index: u32) -> Option<(&'static Elf64_Sym, &'static [u8])> {
        let (symbols, strings) = (self.table(DT_SYMTAB)?, self.table(DT_STRTAB)?);
        // SAFETY: indices come from the object's own hash table or relocations.
        unsafe {
            let symbol = &*(symbols as *const Elf64_Sym).add(index as usize);
            Some((symbol, string((strings + symbol.st_name as usize) as _).to_bytes()))
        }
    }

    fn definition(&self, name: &str) -> Option<&'static Elf64_Sym> {
        self.find(name, |_, kind| kind == STT_FUNC)
    }

    /// `accepts` is given a symbol's index and its kind.
    fn find(&self, name: &str, accepts: impl Fn(u32, u8) -> bool) -> Option<&'static Elf64_Sym> {
        let matching = |index| {
            let (symbol, found) = self.symbol(index)?;
            (is_same(found, name.as_bytes())
                && symbol.st_shndx != 0
                && accepts(index, symbol.st_info & 0xf))
            .then_some(symbol)
        };
        // SAFETY: every index below follows the layout of the hash table that it reads.
        let word = |table: usize, index: u32| unsafe { *(table as *const u32).add(index as usize) };
        let Some(table) = self.table(DT_GNU_HASH) else {
            return (1..word(self.table(DT_HASH)?, 1)).find_map(matching);
        };
        let (bucket_count, first_symbol, buckets) =
            (word(table, 0), word(table, 1), 4 + 2 * word(table, 2));
        let hash = name
            .bytes()
            .fold(5381u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let mut index = word(table, buckets + hash.checked_rem(bucket_count)?);
        while index >= first_symbol.max(1) {
            let entry = word(table, buckets + bucket_count + index - first_symbol);
            if entry | 1 == hash | 1
                && let Some(symbol) = matching(index)
            {
                return Some(symbol);
            }
            index = if entry & 1 == 0 { index + 1 } else { 0 };
        }
        None
    }

    /// The relocations that name a symbol; the relative ones come first and are skipped.
    fn relocations(&self) -> impl Iterator<Item = &'static Relocation> + use<> {
        let list = |table, size| match (self.table(table), self.tag(size)) {
            // SAFETY: the dynamic segment gives the place and size of a mapped array.
            (Some(start), Some(size)) => unsafe {
                slice::from_raw_parts(start as *const Relocation, size / size_of::<Relocation>())
            },
            _ => &[],
        };
        let data = list(DT_RELA, DT_RELASZ).iter().skip(self.tag(DT_RELACOUNT).unwrap_or(0));
        data.chain(list(DT_JMPREL, DT_PLTRELSZ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_the_loader_finds() {
        let address = libc::getpid as *const () as usize;
        let libc = containing(address).unwrap();
        assert_eq!(libc.function("getpid"), Some(address));
        assert_eq!(libc.binding("memcpy"), Some(libc::memcpy as *const () as usize));
        assert_eq!(libc.binding("realpath"), Some(libc::realpath as *const () as usize));
        assert_eq!(libc.function("no_such_function"), None);
        assert_eq!(Object::of_start_up("/libc.so.6").unwrap().function("getpid"), Some(address));
        assert!(!libc.imports("getpid"));
        assert!(containing(containing as *const () as usize).unwrap().imports("dl_iterate_phdr"));
    }
}
