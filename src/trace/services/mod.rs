//! What a kernel of RCCL does for which calls. The walk needs this, so it lies below `communication`.

mod fields;
mod kernels;

pub(super) use self::fields::{ExchangeSlots, Served};
pub(super) use self::kernels::Batches;
pub use self::kernels::Service;
