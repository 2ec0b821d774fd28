//! Raw memory: pages of our own, and reading the program's without faulting on it.

use std::slice;

use super::PAGE;
use super::errno::Errno;

/// Private zeros. This asks the kernel itself, since others' `mmap` may allocate or take a lock.
pub fn fresh_pages(length: usize) -> Option<*mut u8> {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the kernel chooses the address, so nothing is overwritten.
    let address =
        unsafe { libc::syscall(libc::SYS_mmap, 0usize, length, access, flags, -1, 0usize) };
    (address != -1).then_some(address as *mut u8)
}

/// Whether the page that holds `address` can be read. Costs one system call.
pub fn is_readable(address: usize) -> bool {
    // The kernel fetches the mask before it looks at the operation, so an invalid operation changes
    // nothing and tells a bad address (EFAULT) from a good one (EINVAL). Unlike process_vm_readv,
    // no sandbox forbids this call.
    const INVALID_OPERATION: i64 = -1;
    let errno = Errno::save();
    // SAFETY: the kernel checks the address and writes nothing.
    unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, INVALID_OPERATION, address & !7, 0usize, 8usize)
    };
    let readable = address >= PAGE && Errno::save().0 != libc::EFAULT;
    errno.restore();
    readable
}

/// The C string at `address`: empty if that is null, and cut at `limit` bytes or where readable
/// memory ends.
///
/// # Safety
/// `address` must be null or readable, and stay so while the result is used.
pub unsafe fn c_string<'a>(address: usize, limit: usize) -> &'a [u8] {
    if address == 0 {
        return &[];
    }
    let mut length = 0;
    loop {
        let next = address + length;
        let room = (PAGE - next % PAGE).min(limit - length);
        // SAFETY: the range lies within one page, which is the caller's or was just probed.
        let found = unsafe { libc::strnlen(next as *const _, room) };
        length += found;
        if found < room || length == limit || !is_readable(address + length) {
            // SAFETY: these bytes were just read.
            return unsafe { slice::from_raw_parts(address as *const u8, length) };
        }
    }
}

/// The bytes at `address`, if all of them can be read.
///
/// # Safety
/// The program must not unmap them while the result is used.
pub unsafe fn bytes<'a>(address: usize, length: usize) -> Option<&'a [u8]> {
    let end = address.checked_add(length)?;
    let readable = address != 0 && (address & !(PAGE - 1)..end).step_by(PAGE).all(is_readable);
    // SAFETY: every page was just probed.
    readable.then(|| unsafe { slice::from_raw_parts(address as *const u8, length) })
}

/// A copy of the `count` words at `address`, if all of them can be read.
///
/// # Safety
/// The program must not unmap them during the call.
pub unsafe fn words(address: usize, count: usize) -> Option<Vec<u64>> {
    // SAFETY: by the caller's promise.
    let bytes = unsafe { bytes(address, count.checked_mul(8)?)? };
    Some(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_ends_where_readable_memory_does() {
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the test owns the three pages that it maps.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), 3 * PAGE, access, flags, -1, 0);
            start.cast::<u8>().write_bytes(b'x', 2 * PAGE);
            libc::mprotect(start.add(2 * PAGE), PAGE, libc::PROT_NONE);
            let start = start as usize;
            assert_eq!(c_string(start + 5, 3 * PAGE).len(), 2 * PAGE - 5);
            assert_eq!(c_string(start + 5, 10), b"xxxxxxxxxx");
            assert_eq!(c_string(0, 10), b"");
            assert!(bytes(start, 2 * PAGE).is_some());
            assert!(bytes(start + 1, 2 * PAGE).is_none());
        }
    }
}
