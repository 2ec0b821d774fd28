//! Follows the memory that the program takes from HIP and HSA, whether or not the recording is paused.
//!
//! ```text
//! hip, graphs (observers) -+-> call (what a function did) -> book (what is live)
//! hsa (outer hooks) -------+                              -> the thread's memory stream
//! ```

mod book;
mod caches;
mod call;
mod callers;
#[expect(unsafe_code)]
mod devices;
#[expect(unsafe_code)]
mod graphs;
#[expect(unsafe_code)]
mod hip;
#[expect(unsafe_code)]
pub mod hsa;
#[expect(unsafe_code)]
mod sizes;

pub use self::call::finish;
pub use self::devices::{BORROWED as DEVICE_FUNCTIONS, agent_of};
pub use self::graphs::{BORROWED as GRAPH_FUNCTIONS, OBSERVERS as GRAPH_OBSERVERS};
pub use self::hip::OBSERVERS;
