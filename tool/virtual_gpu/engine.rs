//! The thread that plays the GPU.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Mutex, MutexGuard, Once};

use super::allocator::Allocator;
use super::clock::now_ns;
use super::device::Device;
use super::kernels::Kernels;
use super::queues::Queues;
use super::ring::{Context, Step};
use super::smi::Smi;
use super::{Fault, abort_on_panic, lock, os};

const SHORTEST_SLEEP_NS: u64 = 20_000;
const LONGEST_SLEEP_NS: u64 = 1_000_000;

/// What requests and packets both touch. The engine holds it for one pass over the queues.
#[derive(Default)]
pub struct State {
    pub allocator: Allocator,
    pub queues: Queues,
    pub smi: Smi,
    kernels: Kernels,
}

pub struct Engine {
    state: Mutex<State>,
    /// Threads that want the state. The engine steps aside for them, since the lock is not fair.
    contenders: AtomicU32,
    is_asleep: AtomicU32,
    start: Once,
}

impl Default for Engine {
    fn default() -> Self {
        Self {
            state: Mutex::default(),
            contenders: 0.into(),
            is_asleep: 0.into(),
            start: Once::new(),
        }
    }
}

impl Engine {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.contenders.fetch_add(1, AcqRel);
        let state = lock(&self.state);
        self.contenders.fetch_sub(1, AcqRel);
        state
    }

    pub fn wake(&self) {
        if self.is_asleep.swap(0, AcqRel) == 1 {
            os::futex_wake(&self.is_asleep);
        }
    }

    fn sleep(&self, ns: u64) {
        self.is_asleep.store(1, Release);
        os::futex_wait(&self.is_asleep, 1, ns);
        self.is_asleep.store(0, Release);
    }
}

/// Starts the thread, unless it runs already.
pub fn start(device: &'static Device) {
    device.engine.start.call_once(|| {
        if let Err(error) = os::spawn_quiet("virtual-gpu", || abort_on_panic(|| run(device))) {
            device.die(Fault(format!("cannot start the engine thread: {error}")));
        }
    });
}

fn run(device: &Device) {
    let mut last_work = now_ns();
    loop {
        let (step, wake_ns) = pass(device).unwrap_or_else(|fault| device.die(fault));
        let now = now_ns();
        if step == Step::Progress {
            last_work = now;
            continue;
        }
        let idle_ns = now - last_work;
        if idle_ns < device.settings.spin_ns || wake_ns < now + SHORTEST_SLEEP_NS {
            // No `sched_yield`: on a loaded machine it costs a whole time slice.
            (0..8).for_each(|_| std::hint::spin_loop());
            continue;
        }
        let nap = (idle_ns / 4).clamp(SHORTEST_SLEEP_NS, LONGEST_SLEEP_NS);
        if nap == LONGEST_SLEEP_NS {
            device.log.flush();
        }
        device.engine.sleep(nap.min(wake_ns - now));
    }
}

/// Also returns the earliest end of a kernel that still runs.
fn pass(device: &Device) -> Result<(Step, u64), Fault> {
    while device.engine.contenders.load(Acquire) > 0 {
        std::thread::yield_now();
    }
    let State { allocator, queues, smi, kernels } = &mut *lock(&device.engine.state);
    let Device { settings, events, log, .. } = device;
    let memory = &allocator.memory;
    let mut context = Context { settings, memory, events, log, kernels, smi, wake_ns: u64::MAX };
    Ok((queues.run(&mut context)?, context.wake_ns))
}
