//! Puts `tests/programs/sdk_double` in the place of the SDK.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::support::{Rocprof, Stack, program};

pub fn sdk_library() -> PathBuf {
    program("sdk_double/sdk.cpp")
}

/// Puts the double in the ROCm folder `rocm` of the run, beside the current stack's runtime.
pub fn install_double(rocprof: Rocprof) -> Rocprof {
    let lib = rocprof.path("rocm/lib");
    fs::create_dir_all(&lib).unwrap();
    symlink(sdk_library(), lib.join("librocprofiler-sdk.so.1")).unwrap();
    let stack = Stack::library_folder();
    if !stack.join("librocprofiler-sdk.so.1").exists() {
        return rocprof.env("LD_LIBRARY_PATH", stack);
    }
    // The SDK beside the runtime comes first.
    link_runtime(&lib);
    rocprof.env("LD_LIBRARY_PATH", env::join_paths([lib, stack]).unwrap())
}

/// Gives the stack's HSA runtime a name in `folder`, and returns that.
pub fn link_runtime(folder: &Path) -> PathBuf {
    let link = folder.join("libhsa-runtime64.so.1");
    fs::create_dir_all(folder).unwrap();
    if !link.exists() {
        symlink(Stack::library("libhsa-runtime64.so"), &link).unwrap();
    }
    link
}

pub fn with_handshake(rocprof: Rocprof) -> Rocprof {
    if Stack::registers("libhsa-runtime64.so") {
        return rocprof;
    }
    let handshake = program("sdk_double/handshake.c");
    // As on AMD's builds, the tracer gets the HSA table at the handshake, after the SDK.
    let rocprof = rocprof.env("ROCPROF_RS_ROUTES", "register,scan,symbols");
    rocprof.env("LD_PRELOAD", &handshake).env("HSA_TOOLS_LIB", &handshake)
}

/// The double is installed, and `ROCM_PATH` leads to it.
pub fn with_double(rocprof: Rocprof) -> Rocprof {
    let root = rocprof.path("rocm");
    with_handshake(install_double(rocprof)).env("ROCM_PATH", root)
}
