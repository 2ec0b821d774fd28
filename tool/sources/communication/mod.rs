//! Calls of MPI and RCCL, with the communicator, the size and the number of what they exchange.
//!
//! Ranks must agree on ids and numbers without talking to each other, since some may run untraced.
//! So both are counted from the program's own calls, also from those that are not recorded.

mod by_handle;
mod call;
mod communicator;
#[expect(unsafe_code)]
pub mod mpi;
#[expect(unsafe_code)]
pub mod rccl;

use crate::apis::ApiId;
use crate::settings::Settings;
use crate::sys::elf::Object;

/// For a library whose symbols are about to lead to our wrappers.
pub fn prepare(api: ApiId, library: &Object, settings: &Settings) {
    match api {
        ApiId::MPI => mpi::prepare(library),
        ApiId::RCCL => rccl::prepare(library),
        _ => return,
    }
    call::select_functions(api, settings);
}
