//! Samples the counters of whole GPUs from a thread of ours.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::device::DeviceSession;
use super::gpus::Gpu;
use super::name::CounterName;
use super::sdk::{Result, Sdk};
use super::{NO_PERFMON, has_perfmon, rate, report_failure, report_gaps, watch};
use crate::capture::streams::LazyWriter;
use crate::capture::{Process, gate, notice};
use crate::format::events::{DerivedCounter, MetricsSample};
use crate::format::schema::Class;
use crate::store::staging::Count;
use crate::store::writer::Priority;
use crate::sys::fork_local::ForkLocal;
use crate::sys::thread::as_guest;
use crate::sys::{self, lock};

/// The SDK waits for ever for a GPU that hangs; the program's exit must not.
const STOP_PATIENCE_MS: u64 = 5000;

static SAMPLER: ForkLocal<Sampler> = ForkLocal::new();

struct Sampler {
    /// Until the thread takes them.
    devices: Mutex<Vec<Device>>,
    /// Dropping the sender stops the thread.
    thread: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
}

struct Device {
    process: &'static Process,
    names: &'static [CounterName],
    index: u32,
    session: DeviceSession,
    stream: LazyWriter,
}

impl Device {
    /// Readers need the expressions to tell which values have a rate.
    fn describe_counters(&self) {
        let expressions = self.session.counters().expressions().map(str::as_bytes);
        for (index, (name, expression)) in self.names.iter().zip(expressions).enumerate() {
            if !expression.is_empty() {
                self.process
                    .fact(&DerivedCounter { name: name.to_string().as_bytes(), expression });
            }
            if rate::is_ratio(expression) {
                watch::announce_ratio(index);
            }
        }
    }

    /// False, after saying why, if the GPU gives no more samples.
    fn sample(&mut self) -> bool {
        let polled = self.session.poll();
        let goes_on = polled.is_ok();
        match polled {
            Ok(values) => self.write(&values),
            Err(error) => self.report(error),
        }
        goes_on
    }

    fn write(&mut self, values: &[f64]) {
        let time = sys::boot_time();
        report_gaps(self.names, values);
        watch::announce_sample(self.index, time, values);
        if !gate::is_open() {
            return;
        }
        let event = MetricsSample::new(values);
        match self.stream.open(&self.process.store, [self.process.pid, self.index, 0]) {
            Some(writer) => drop(writer.write(time, &event, Priority::Normal)),
            None => self.process.count(Count::Lost, 1),
        }
    }

    fn report(&self, error: impl std::fmt::Display) {
        report_failure(&format!("GPU {} is not sampled from here on: {error}", self.index));
    }

    fn close(mut self) {
        if let Err(error) = self.session.stop().and_then(|()| self.session.destroy()) {
            notice(
                "counters",
                false,
                &format!("GPU {} did not stop counting: {error}", self.index),
            );
        }
    }
}

/// While the SDK initialises its tools.
pub fn create(
    sdk: &'static Sdk,
    gpus: &[Gpu],
    names: &'static [CounterName],
    process: &'static Process,
) -> Result<()> {
    if !has_perfmon() {
        notice("counters", false, NO_PERFMON);
    }
    let device = |&Gpu { index, .. }: &Gpu| {
        let session = DeviceSession::create(sdk, names, index)?;
        Ok(Device { process, names, index, session, stream: LazyWriter::new(Class::Samples) })
    };
    let devices = Mutex::new(gpus.iter().map(device).collect::<Result<_>>()?);
    SAMPLER.get_or_init(|| Sampler { devices, thread: Mutex::default() });
    Ok(())
}

/// Inside the first `hsa_init`, so the first sample is from before any of the program's work.
#[expect(unsafe_code)]
pub fn start(interval: Duration) {
    extern "C" fn at_exit() {
        as_guest(stop);
    }
    let Some(sampler) = SAMPLER.get() else { return };
    let mut devices = std::mem::take(&mut *lock(&sampler.devices));
    devices
        .retain_mut(|device| device.session.start().map_err(|error| device.report(error)).is_ok());
    devices.iter().for_each(Device::describe_counters);
    sample_all(&mut devices);
    let (first, (sender, receiver)) = (Instant::now(), mpsc::channel());
    match sys::thread::spawn("rocprof-sample", move || run(devices, first, interval, &receiver)) {
        Ok(thread) => *lock(&sampler.thread) = Some((sender, thread)),
        Err(error) => report_failure(&format!("no samples: cannot start our thread: {error}")),
    }
    // The SDK refuses samples by the time it finalises its tools. This handler is younger than the
    // SDK's own, and than the statics that a sample uses, so it runs before they go.
    // SAFETY: this library is never unloaded.
    unsafe { libc::atexit(at_exit) };
}

fn sample_all(devices: &mut Vec<Device>) {
    devices.extract_if(.., |device| !device.sample()).for_each(Device::close);
}

fn run(mut devices: Vec<Device>, first: Instant, interval: Duration, stop: &Receiver<()>) {
    let (mut tick, mut skipped, mut stopping) = (0, 0, false);
    while !stopping && !devices.is_empty() {
        let (next, wait) = next_tick(tick, first.elapsed(), interval);
        skipped += next - tick - 1;
        tick = next;
        stopping = stop.recv_timeout(wait) != Err(RecvTimeoutError::Timeout);
        sample_all(&mut devices);
    }
    devices.into_iter().for_each(Device::close);
    if skipped > 0 {
        let text = format!(
            "{skipped} of {tick} sampling times were skipped, as the sample before was late"
        );
        notice("counters", false, &text);
    }
}

/// The first tick after `last` that is still to come, and the time until then. Tick n is n intervals
/// after the first sample, however late the ticks before it were.
fn next_tick(last: u128, elapsed: Duration, interval: Duration) -> (u128, Duration) {
    let (elapsed, interval) = (elapsed.as_nanos(), interval.as_nanos().max(1));
    let next = (last + 1).max(elapsed.div_ceil(interval));
    (next, Duration::from_nanos((next * interval - elapsed) as u64))
}

/// Takes a last sample, and stops the thread and then the counters.
pub fn stop() {
    let running = SAMPLER.get().and_then(|sampler| sys::lock_soon(&sampler.thread)?.take());
    let Some((sender, thread)) = running else { return };
    drop(sender);
    if sys::retry(STOP_PATIENCE_MS, || thread.is_finished().then_some(())).is_none() {
        report_failure("the last sample is missing: a GPU did not answer");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_sample_does_not_move_the_later_ones() {
        let ms = Duration::from_millis;
        assert_eq!(next_tick(0, ms(0), ms(50)), (1, ms(50)));
        assert_eq!(next_tick(1, ms(67), ms(50)), (2, ms(33)));
        assert_eq!(next_tick(2, ms(260), ms(50)), (6, ms(40)));
        assert_eq!(next_tick(1_000_000, ms(50_000_001), ms(50)), (1_000_001, ms(49)));
    }
}
