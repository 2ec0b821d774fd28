//! The runtime's start and end.

use super::link::{Link, linked};
use crate::sources::counters;
use crate::sources::gpu::rocr::{self, SUCCESS, Status};
use crate::sources::gpu::{Gpu, collector};
use crate::sys::lock;
use crate::sys::thread::as_sole_guest;

linked! {
    fn hsa_init() -> Status, next {
        let status = next();
        if status == SUCCESS {
            counters::after_hsa_init();
        }
        status
    }

    /// The last of these frees every signal and resets the table; only the runtime knows which is the last.
    fn hsa_shut_down() -> Status, next {
        let Some(gpu) = Gpu::get() else { return next() };
        as_sole_guest(counters::before_hsa_shut_down);
        as_sole_guest(|| give_back(gpu));
        let mut runtime_is_up = gpu.collector.keep_out();
        let status = next();
        if rocr::clock_rate().is_none() {
            runtime_is_up.iter_mut().for_each(|up| **up = false);
            as_sole_guest(|| forget_runtime(gpu));
        }
        status
    }
}

/// Writes what has finished, and destroys the signals and queues of ours that nothing needs now.
fn give_back(gpu: &'static Gpu) {
    gpu.queues.return_chunks();
    gpu.copies.return_chunks();
    collector::finish_work(gpu);
    gpu.signals.destroy_idle_lanes();
    gpu.chunks.destroy_spare_signals();
}

fn forget_runtime(gpu: &Gpu) {
    gpu.set_active(false, false);
    gpu.tracks().iter().for_each(|track| track.close());
    gpu.queues.forget_runtime();
    gpu.copies.forget_runtime();
    gpu.signals.forget_runtime();
    gpu.chunks.forget_runtime();
    lock(&gpu.code).clear();
    lock(&gpu.kernels).clear();
    super::below::forget_runtime();
    crate::runtime::hsa::note_shutdown();
}
