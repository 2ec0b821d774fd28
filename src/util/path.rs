//! Paths as they appear in messages.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rocprof_rs::text::printable;

/// A path as text that is safe on a terminal.
pub fn shown(path: &Path) -> String {
    printable(path.as_os_str().as_bytes())
}

/// A path that can be pasted into a shell.
pub fn quoted(path: &Path) -> String {
    let text = shown(path);
    let plain = text.chars().all(|c| c.is_alphanumeric() || "/._-+,@=".contains(c));
    if plain { text } else { format!("'{}'", text.replace('\'', "'\\''")) }
}
