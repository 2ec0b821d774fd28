//! Hardware counters on the real runtimes, with `tests/programs/sdk_double` as the SDK.

mod dispatch;
mod listing;
mod monitor;
mod refusals;
mod sampled;

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{Rocprof, Stack, program};

/// Puts the double in the ROCm folder `rocm` of the run, beside the current stack's runtime.
fn install_double(rocprof: Rocprof) -> Rocprof {
    let lib = rocprof.path("rocm/lib");
    fs::create_dir_all(&lib).unwrap();
    symlink(program("sdk_double/sdk.cpp"), lib.join("librocprofiler-sdk.so.1")).unwrap();
    rocprof.env("LD_LIBRARY_PATH", Stack::library_folder())
}

fn with_handshake(rocprof: Rocprof) -> Rocprof {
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

fn recording() -> Rocprof {
    with_double(Rocprof::on_virtual_gpu())
}

/// The double's `SQ_WAVES`, whose four instances are worth 10 x scale + 0, 1, 2 and 3.
pub fn sq_waves(scale: u64) -> f64 {
    (40 * scale + 6) as f64
}
