//! Puts the embedded libraries where the dynamic loader can load them.
//!
//! They are files in a cache that only we can write to, named by their content. A memory file would be gone for
//! children that close their descriptors or outlive the launcher.

use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use rocprof_rs::sys;

use super::other_users;
use crate::util::path::shown;

pub struct Library {
    file: &'static str,
    bytes: &'static [u8],
}

macro_rules! embedded {
    ($name:literal) => {
        Library {
            file: concat!(
                "librocprof-rs-",
                $name,
                "-",
                env!(concat!("ROCPROF_RS_HASH_", $name)),
                ".so"
            ),
            bytes: include_bytes!(concat!(env!("OUT_DIR"), "/lib", $name, ".so")),
        }
    };
}

pub static TRACER: Library = embedded!("tracer");
pub static FIRST_TOOL: Library = embedded!("first_tool");
pub static SDK_TOOL: Library = embedded!("sdk_tool");
pub static KOKKOS_TOOL: Library = embedded!("kokkos_tool");
pub static VIRTUAL_GPU: Library = embedded!("virtual_gpu");

impl Library {
    /// The path to give to the loader.
    pub fn install(&self) -> Result<PathBuf> {
        let mut reasons = Vec::new();
        let public = other_users::are_possible().then(|| folders("public")).into_iter().flatten();
        let private = folders("libraries").map(|folder| (folder, false));
        for (folder, is_public) in public.map(|folder| (folder, true)).chain(private) {
            match self.install_in(&folder, is_public) {
                Ok(path) => return Ok(path),
                Err(_) if is_public => {}
                Err(error) => reasons.push(format!("{}: {error}", shown(&folder))),
            }
        }
        bail!(
            "no folder can hold the library to preload; set XDG_CACHE_HOME to one that can ({})",
            reasons.join("; ")
        )
    }

    /// The loader only warns of a library that it cannot use, and the program would run untraced.
    fn install_in(&self, folder: &Path, is_public: bool) -> Result<PathBuf> {
        let splits = |byte: &u8| byte.is_ascii_whitespace() || b":$\"\\".contains(byte);
        ensure!(
            !folder.as_os_str().as_bytes().iter().any(splits),
            "the loader cannot take a space, colon, quote or $ in a path"
        );
        folder.parent().map(fs::create_dir_all).transpose()?;
        if is_public {
            public_folder(folder)?
        } else {
            sys::fs::private_folder(folder)?
        }
        ensure!(!statvfs(folder)?.flags().contains(FsFlags::ST_NOEXEC), "it is on a noexec mount");
        let path = folder.join(self.file);
        if !self.is_at(&path) {
            remove_unused(folder);
            sys::fs::replace(&path, self.bytes, 0o500)?;
        }
        if is_public {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o555))?;
        }
        Ok(path)
    }

    /// In pieces: fresh memory for the whole file would cost every start some milliseconds.
    fn is_at(&self, path: &Path) -> bool {
        let mut buffer = [0; 32 << 10];
        let fits = |found: fs::Metadata| found.is_file() && found.len() == self.bytes.len() as u64;
        path.symlink_metadata().is_ok_and(fits)
            && fs::File::open(path).is_ok_and(|mut file| {
                self.bytes.chunks(buffer.len()).all(|expected| {
                    let piece = &mut buffer[..expected.len()];
                    file.read_exact(piece).is_ok() && piece == expected
                })
            })
    }
}

/// Makes `folder` one of ours that every user can pass through, but not list or change.
fn public_folder(folder: &Path) -> Result<()> {
    let is_passable = |parent: &Path| parent.metadata().is_ok_and(|found| found.mode() & 1 != 0);
    let parent = folder.parent().unwrap_or(folder).canonicalize()?;
    ensure!(folder.ancestors().skip(1).chain(parent.ancestors()).all(is_passable));
    let _ = fs::DirBuilder::new().mode(0o700).create(folder);
    let found = folder.symlink_metadata()?;
    ensure!(found.is_dir() && found.uid() == sys::user_id() && found.mode() & 0o066 == 0);
    Ok(fs::set_permissions(folder, fs::Permissions::from_mode(0o711))?)
}

/// Best first.
fn folders(kind: &'static str) -> impl Iterator<Item = PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let temporary =
        variable("TMPDIR").into_iter().chain(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from));
    let own = cache.map(|cache| cache.join(format!("rocprof-rs-{kind}")));
    own.into_iter().chain(
        temporary.map(move |folder| folder.join(format!("rocprof-rs-{kind}-{}", sys::user_id()))),
    )
}

/// Other versions' libraries stay a while, since a traced job may yet start a process with them.
fn remove_unused(folder: &Path) {
    const MONTH: i64 = 30 * 24 * 3600;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs() as i64);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_old =
            entry.metadata().is_ok_and(|found| found.atime().max(found.mtime()) + MONTH < now);
        if is_old && entry.file_name().to_string_lossy().contains("librocprof-rs-") {
            let _ = fs::remove_file(entry.path());
        }
    }
}
