//! Hardware counters on the real runtimes, with `tests/programs/sdk_double` as the SDK.

mod backlog;
mod dispatch;
mod double;
mod listing;
mod monitor;
mod own_tool;
mod refusals;
mod sampled;

pub use self::double::with_double;
use self::double::{install_double, link_runtime, sdk_library, with_handshake};
use crate::support::Rocprof;

fn recording() -> Rocprof {
    with_double(Rocprof::on_virtual_gpu())
}

/// The double's `SQ_WAVES`, whose four instances are worth 10 x scale + 0, 1, 2 and 3.
pub fn sq_waves(scale: u64) -> f64 {
    (40 * scale + 6) as f64
}
