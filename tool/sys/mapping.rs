//! Files mapped into memory, so that what is stored in them outlives the process.

use std::fs::{self, File};
use std::io;
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::PAGE;

/// Adds 1 to a word in the first page of `file`, without a write that `ulimit -f` could refuse.
pub fn increment(file: &File, word: usize) -> io::Result<()> {
    #[repr(C)]
    struct Words([AtomicU64; PAGE / 8]);
    // SAFETY: they are atomic integers.
    unsafe impl Shared for Words {}
    Mapping::<Words>::map(Some(file), PAGE)?.0[word].fetch_add(1, Relaxed);
    Ok(())
}

/// A type that can live in a shared file.
///
/// # Safety
/// It must consist of atomic integers only: any bytes are valid, and others may change them.
pub unsafe trait Shared: Sync {}

/// A `T`, followed from the next page boundary by plain bytes. A forked child does not inherit it.
pub struct Mapping<T: Shared> {
    start: NonNull<T>,
    /// 0 for one on the heap.
    length: usize,
}

// SAFETY: `T` is made of atomics, and the plain bytes are reachable only through a raw pointer.
unsafe impl<T: Shared> Send for Mapping<T> {}
// SAFETY: as above.
unsafe impl<T: Shared> Sync for Mapping<T> {}

impl<T: Shared> Mapping<T> {
    const TAIL: usize = size_of::<T>().next_multiple_of(PAGE);

    /// Makes a new private file of zeros with `tail` plain bytes. The file is locked on byte 0 for
    /// as long as the mapping lasts, although its descriptor is closed.
    pub fn create(path: &Path, tail: usize) -> io::Result<Self> {
        let file = super::fs::options().create_new(true).mode(0o600).open(path)?;
        super::fs::try_lock(&file, 0, super::fs::LockMode::Exclusive);
        let length = Self::TAIL + tail;
        super::fs::allocate(&file, length as u64)
            .and_then(|()| Self::map(Some(&file), length))
            .inspect_err(|_| drop(fs::remove_file(path)))
    }

    pub fn open(file: &File) -> io::Result<Self> {
        let length = file.metadata()?.len() as usize;
        if length < Self::TAIL {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Self::map(Some(file), length)
    }

    /// The first `length` bytes of a file, and at least the `T`, as they are now.
    pub fn copy_of(file: &File, length: usize) -> io::Result<Self> {
        let copy = Self::map(None, length.max(Self::TAIL))?;
        // SAFETY: the memory is new and ours alone, and any bytes make a `T`.
        let bytes =
            unsafe { std::slice::from_raw_parts_mut(copy.start.as_ptr().cast(), copy.length) };
        // The head first: it says how much of the rest is valid.
        let (head, tail) = bytes.split_at_mut(Self::TAIL);
        file.read_exact_at(head, 0)?;
        file.read_exact_at(tail, Self::TAIL as u64).map(|()| copy)
    }

    /// Zeroed memory with no file behind it.
    pub fn anonymous() -> io::Result<Self> {
        Self::map(None, Self::TAIL)
    }

    /// The same for when nothing more can be mapped. It is never freed.
    pub fn on_heap() -> Self {
        // SAFETY: any bytes are a valid `T`.
        let value = unsafe { Box::<T>::new_zeroed().assume_init() };
        Self { start: Box::leak(value).into(), length: 0 }
    }

    fn map(file: Option<&File>, length: usize) -> io::Result<Self> {
        let (flags, descriptor) = match file {
            Some(file) => (libc::MAP_SHARED, file.as_raw_fd()),
            None => (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1),
        };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so nothing is overwritten.
        let address = unsafe { libc::mmap(ptr::null_mut(), length, access, flags, descriptor, 0) };
        let start = NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED);
        let start = start.ok_or_else(io::Error::last_os_error)?;
        // SAFETY: the range is the mapping just made.
        unsafe { libc::madvise(address, length, libc::MADV_DONTFORK) };
        Ok(Self { start, length })
    }

    pub fn tail(&self) -> *mut [u8] {
        let start = self.start.as_ptr().cast::<u8>().wrapping_add(Self::TAIL);
        ptr::slice_from_raw_parts_mut(start, self.length.saturating_sub(Self::TAIL))
    }

    /// For a forked child, which lacks the mapping: puts private zeros in its place. The fork may
    /// have come from a signal handler, and what that has interrupted goes on in the child too.
    pub fn cover(&self) {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the flags keep the kernel from replacing anything.
        unsafe { libc::mmap(self.start.as_ptr().cast(), self.length, access, flags, -1, 0) };
    }

    /// The address of the `T`, valid for as long as the mapping.
    pub fn head(&self) -> NonNull<T> {
        self.start
    }
}

impl<T: Shared> Deref for Mapping<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the mapping is page aligned and covers a `T`, for which any bytes are valid.
        unsafe { self.start.as_ref() }
    }
}

impl<T: Shared> Drop for Mapping<T> {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and no borrow of it is left.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.length) };
    }
}
