//! Counters of a whole GPU, whatever runs on it.

use super::abi::Record;
use super::gpus::Gpu;
use super::name::CounterName;
use super::sdk::{Context, Result, Sdk};
use super::set::CounterSet;

/// Room for a typical sample. A larger one is read again with more room.
const RECORDS: usize = 1024;

/// A device profiling session with rocprofiler v2's life cycle: create, start, poll, stop, destroy.
pub struct DeviceSession {
    sdk: &'static Sdk,
    context: Context,
    counters: CounterSet,
    records: Vec<Record>,
}

impl DeviceSession {
    /// The SDK allows this only while it initialises its tools.
    pub fn create(sdk: &'static Sdk, names: &[CounterName], gpu_index: u32) -> Result<Self> {
        let gpu = Gpu::select(sdk, &[gpu_index])?.remove(0);
        let counters = CounterSet::new(sdk, &gpu, names)?;
        let context = sdk.create_context()?;
        sdk.count_device(context, &gpu.agent, counters.config())?;
        Ok(Self { sdk, context, counters, records: vec![Record::default(); RECORDS] })
    }

    pub fn counters(&self) -> &CounterSet {
        &self.counters
    }

    /// The HSA runtime must have made its handshake.
    pub fn start(&mut self) -> Result<()> {
        self.sdk.start(self.context)
    }

    /// Blocks until the GPU has answered, and gives one value for each name. Nothing is reset.
    pub fn poll(&mut self) -> Result<Vec<f64>> {
        let records = self.sdk.sample(self.context, &mut self.records)?;
        self.counters.values(records)
    }

    pub fn stop(&mut self) -> Result<()> {
        self.sdk.stop(self.context)
    }

    /// Not a `Drop`: a forked child, or one whose SDK has shut down, must not call the SDK.
    pub fn destroy(self) -> Result<()> {
        self.counters.destroy()
    }
}
