//! Files: private creation, space reservation and locks.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use super::signals::{without_raising, without_raising_by_race};

/// Read and write access that follows no symbolic link and does not wait on a FIFO.
pub fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options
}

/// Makes `path` a folder that only this user can enter, or checks that it is one.
pub fn private_folder(path: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let found = fs::symlink_metadata(path)?;
    if found.is_dir() && found.uid() == super::user_id() && found.mode() & 0o077 == 0 {
        Ok(())
    } else {
        Err(io::Error::new(ErrorKind::PermissionDenied, "not a private folder of this user"))
    }
}

/// Gives `path` new content in one step, so that no reader or kill finds half of it.
pub fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    // The dot hides the draft from CTF readers. Processes of two containers can have one pid.
    let name = path.file_name().unwrap_or_default().display();
    let writer = format!("{}-{}", std::process::id(), super::boot_time());
    let draft = path.with_file_name(format!(".{name}.{writer}.draft"));
    let written = options()
        .create_new(true)
        .mode(mode)
        .open(&draft)
        .and_then(|file| write_at(&file, content, 0).and_then(|()| close(file)))
        .and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written
}

/// Removes what a killed [`replace`] has left in `folder`. None may be under way there.
pub fn remove_drafts(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if name.to_str().is_some_and(|name| name.starts_with('.') && name.ends_with(".draft")) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Writes all of `bytes`. Past `ulimit -f` it fails, even if another thread lowers that just now.
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    check_size_limit(offset + bytes.len() as u64)?;
    without_raising_by_race(|| file.write_all_at(bytes, offset))
}

/// Dropping a file would ignore the error. The descriptor is gone either way.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is ours, and nothing else closes it.
    checked(unsafe { libc::close(file.into_raw_fd()) })
}

pub fn append_byte(path: &Path) -> io::Result<()> {
    let mut file = options().read(false).append(true).open(path)?;
    without_raising(|| io::Write::write_all(&mut file, b"\n"))
}

/// Fails if a file of `size` bytes exceeds `ulimit -f`. Trying would raise SIGXFSZ in the program.
pub fn check_size_limit(size: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is a valid place for the result.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if size > limit.rlim_cur { Err(io::Error::from_raw_os_error(libc::EFBIG)) } else { Ok(()) }
}

/// Holds disk space for `from..to` without lengthening the file: readers refuse a tail of zeros.
/// A file system that cannot do so is trusted to have the space.
pub fn reserve(file: &File, from: u64, to: u64) -> io::Result<()> {
    check_size_limit(to)?;
    without_raising_by_race(|| {
        loop {
            // SAFETY: the call takes only numbers.
            let status = unsafe {
                libc::fallocate(
                    file.as_raw_fd(),
                    libc::FALLOC_FL_KEEP_SIZE,
                    from as i64,
                    (to - from) as i64,
                )
            };
            match checked(status) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(()),
                result => return result,
            }
        }
    })
}

/// Gives a new file `size` bytes of real storage: a store to a mapped hole on a full disk is SIGBUS.
pub fn allocate(file: &File, size: u64) -> io::Result<()> {
    check_size_limit(size)?;
    without_raising_by_race(|| {
        loop {
            // SAFETY: the call takes only numbers.
            match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, size as i64) } {
                0 => return Ok(()),
                libc::EINTR => {}
                code => return Err(io::Error::from_raw_os_error(code)),
            }
        }
    })
}

#[derive(Clone, Copy)]
pub enum LockMode {
    Shared = libc::F_RDLCK as isize,
    Exclusive = libc::F_WRLCK as isize,
    Released = libc::F_UNLCK as isize,
}

/// Sets the lock on one byte of the open file; false if somebody else's stands in the way.
/// Where the file system has no locks, every attempt succeeds.
pub fn try_lock(file: &File, byte: u8, mode: LockMode) -> bool {
    let mut request = lock_request(byte, mode);
    // SAFETY: `request` is the structure that this command reads.
    let status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &mut request) };
    !checked(status).is_err_and(|e| matches!(e.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)))
}

/// Whether another open file holds a lock on this byte.
pub fn is_locked(file: &File, byte: u8) -> bool {
    let mut request = lock_request(byte, LockMode::Exclusive);
    // SAFETY: `request` is the structure that this command reads and writes.
    let status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_GETLK, &mut request) };
    status == 0 && request.l_type != LockMode::Released as i16
}

fn lock_request(byte: u8, mode: LockMode) -> libc::flock {
    let l_whence = libc::SEEK_SET as i16;
    libc::flock { l_type: mode as i16, l_whence, l_start: byte.into(), l_len: 1, l_pid: 0 }
}

fn checked(status: i32) -> io::Result<()> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The device and inode of whatever `descriptor` is now, and its device number if it is a device.
pub fn identify(descriptor: i32) -> Option<(u64, u64, u64)> {
    let mut status = std::mem::MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the kernel checks the descriptor, and fills `status` if it succeeds.
    let status = unsafe {
        (libc::syscall(libc::SYS_fstat, descriptor, status.as_mut_ptr()) == 0)
            .then(|| status.assume_init())
    }?;
    Some((status.st_dev, status.st_ino, status.st_rdev))
}

/// The device that a special file stands for. This asks the kernel itself, because the virtual GPU
/// answers the C library's `stat` of `/dev/kfd` with another device.
pub fn device_number(path: &std::ffi::CStr) -> Option<u64> {
    let mut status = std::mem::MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the path is a string, and the kernel fills `status` if it succeeds.
    unsafe {
        (libc::syscall(libc::SYS_stat, path.as_ptr(), status.as_mut_ptr()) == 0)
            .then(|| status.assume_init().st_rdev)
    }
}
