//! The runtime's start and end.

use super::ipc_server;
use crate::runtime::link::{Link, linked};
use crate::sources::counters;
use crate::sources::gpu::{Gpu, SUCCESS, Status};
use crate::sys::thread::as_sole_guest;

linked! {
    fn hsa_init() -> Status, next {
        let status = next();
        if status == SUCCESS {
            counters::after_hsa_init();
        }
        status
    }

    fn hsa_shut_down() -> Status, next {
        let next = || ipc_server::outlive(next);
        let Some(gpu) = Gpu::get() else { return next() };
        as_sole_guest(counters::before_hsa_shut_down);
        gpu.shut_down(next)
    }
}
