//! Makes Kokkos load our tool, and our tool the user's.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use rocprof_rs::entry::kokkos_tool::NEXT_TOOL;

use super::environment::Environment;
use super::libraries::KOKKOS_TOOL;

/// Kokkos 3 reads only the second. Later ones abort if both are set and differ.
const VARIABLES: [&str; 2] = ["KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"];

pub fn add_tool(environment: &mut Environment) -> Result<()> {
    let list = VARIABLES.iter().find_map(|name| environment.get(name)).cloned().unwrap_or_default();
    // Kokkos loads only the first. A tool that chains others finds the rest in the variable.
    let mut tools = list.as_bytes().split(|&byte| byte == b';').filter(|entry| !entry.is_empty());
    let first = OsStr::from_bytes(tools.next().unwrap_or_default());
    let name = Path::new(first).file_name().unwrap_or_default();
    // Under an outer run, the user's tool is named already.
    if !name.as_bytes().starts_with(b"librocprof-rs-") {
        environment.set([(OsStr::from_bytes(NEXT_TOOL.to_bytes()), first)]);
    }
    let ours = KOKKOS_TOOL.install()?;
    let list = Vec::from_iter([ours.as_os_str().as_bytes()].into_iter().chain(tools)).join(&b';');
    environment.set(VARIABLES.map(|name| (name, OsStr::from_bytes(&list))));
    Ok(())
}
