//! The result files that were made from a trace, so that they can go when it goes.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::Hasher;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rocprof_rs::sys;
use rustc_hash::FxHasher;

use super::run_file::Run;

/// In the trace, with a line of JSON for each file.
pub const LIST: &str = ".derived";

/// A path from the output folder, and the digest of what we wrote there.
type Entry = (OsString, u64);

/// Also takes a folder that we made. One outside the output folder is the user's to look after, and is not listed.
pub fn note(trace: &Path, file: &Path) -> io::Result<()> {
    let run = Run::read(trace).ok_or(io::ErrorKind::NotFound)?;
    let (trace, file) = (trace.canonicalize()?, file.canonicalize()?);
    let folder = trace.ancestors().nth(run.depth + usize::from(run.stepped_aside) + 1);
    let Some(name) = folder.and_then(|folder| file.strip_prefix(folder).ok()) else {
        return Ok(());
    };
    let entry: Entry = (name.into(), if file.is_dir() { 0 } else { digest(&file)? });
    let line = serde_json::to_string(&entry)? + "\n";
    let mut options = sys::fs::options();
    options.create(true).append(true).mode(0o666).open(trace.join(LIST))?.write_all(line.as_bytes())
}

/// Removes those under the output folder `folder` that nobody has changed since.
pub fn remove(trace: &Path, folder: &Path) -> io::Result<()> {
    let list = fs::read_to_string(trace.join(LIST)).unwrap_or_default();
    let folder = folder.canonicalize()?;
    let entries = list.lines().filter_map(|line| serde_json::from_str::<Entry>(line).ok());
    // A folder is listed before what is in it.
    for (name, written) in entries.rev() {
        let file = folder.join(name);
        // No link and no `..` may lead out of the folder.
        let is_inside = file != folder
            && file.canonicalize().is_ok_and(|real| real == file && real.starts_with(&folder));
        if is_inside && file.is_dir() {
            let _ = fs::remove_dir(&file);
        } else if is_inside && digest(&file).is_ok_and(|found| found == written) {
            fs::remove_file(&file)?;
        }
    }
    Ok(())
}

fn digest(path: &Path) -> io::Result<u64> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let (file, mut hasher, mut block) = (File::open(path)?, FxHasher::default(), Vec::new());
    while (&file).take(1 << 16).read_to_end(&mut block)? > 0 {
        hasher.write(&block);
        block.clear();
    }
    Ok(hasher.finish())
}
