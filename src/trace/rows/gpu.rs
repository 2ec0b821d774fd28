//! The rows of what happens on a GPU.

use std::borrow::Cow;

use crate::trace::ranges::Enclosing;
use crate::trace::symbols::{Sighting, Symbol};
use crate::trace::{Context, KernelCode, KernelNames, Operation, Sample, Trace};
use crate::util::format::text;

/// Where and when a kernel or a copy ran, and what launched it.
pub struct GpuRun<'t> {
    pub pid: u32,
    /// The thread that launched it.
    pub tid: u32,
    /// The GPU's index among those that the process sees.
    pub agent: u32,
    /// An index into [`Trace::gpus`], which is the same for all processes.
    pub gpu: usize,
    pub queue: u32,
    /// That of the launching call.
    pub correlation_id: u64,
    pub start: u64,
    pub end: u64,
    /// When the launching call began, if that was recorded.
    pub launched: Option<u64>,
    /// The ROCTx range around the launching call.
    pub range: Option<Enclosing>,
    /// Its stream, its stack and its graph.
    pub context: Context,
    /// Set if it leaves its GPU idle: when the GPU was last idle before.
    pub busy_since: Option<u64>,
    trace: &'t Trace,
}

impl<'t> GpuRun<'t> {
    #[inline]
    pub(super) fn new(trace: &'t Trace, operation: &Operation) -> Self {
        let Operation { pid, tid, agent, gpu, queue, correlation_id, start, end, .. } = *operation;
        let Operation { launched, busy_since, .. } = *operation;
        let range = operation.range.clone();
        Self {
            pid,
            tid,
            agent,
            gpu,
            queue,
            correlation_id,
            start,
            end,
            launched,
            range,
            context: operation.context.clone(),
            busy_since,
            trace,
        }
    }

    pub fn duration(&self) -> u64 {
        self.end - self.start
    }

    pub fn rank(&self) -> Option<u32> {
        self.trace.rank_of(self.pid)
    }

    pub fn host_gpu(&self) -> Option<u32> {
        self.trace.host_gpu(self.gpu)
    }
}

pub struct KernelRow<'t> {
    pub run: GpuRun<'t>,
    /// The demangled name, whatever the query's style.
    pub signature: Cow<'t, [u8]>,
    /// In work-items.
    pub grid: [u64; 3],
    pub workgroup: [u32; 3],
    pub lds: u32,
    pub scratch: u32,
    pub counters: Counters<'t>,
    /// Tells apart kernels of one name from different code objects, within a trace.
    pub label: Option<u32>,
    pub(super) style: KernelNames,
}

impl KernelRow<'_> {
    /// In the query's style.
    #[inline]
    pub fn name(&self) -> &[u8] {
        self.name_as(self.style)
    }

    #[inline]
    pub fn name_as(&self, style: KernelNames) -> &[u8] {
        let mangled = || Some(self.symbol()?.mangled.as_slice());
        style.choose(&self.signature, self.run.range.as_deref(), mangled)
    }

    fn symbol(&self) -> Option<&Symbol> {
        let GpuRun { pid, agent, start, trace, .. } = self.run;
        trace.symbol(Sighting { pid, agent, label: self.label, signature: &self.signature, start })
    }

    /// The first call costs another pass over the trace.
    pub fn code(&self) -> Option<KernelCode> {
        Some(self.symbol()?.code)
    }

    pub fn grid_size(&self) -> u128 {
        self.grid.iter().fold(1, |size: u128, &side| size.saturating_mul(side.into()))
    }

    pub fn workgroup_size(&self) -> u128 {
        self.workgroup.iter().map(|&side| u128::from(side)).product()
    }
}

/// Also a fill.
pub struct CopyRow<'t> {
    pub run: GpuRun<'t>,
    pub name: Cow<'t, [u8]>,
    /// 0 if unknown.
    pub bytes: u64,
    /// The host's number for the GPU that is read. Host memory and unknown memory have none.
    pub source: Option<u32>,
    /// The same for the GPU that is written.
    pub destination: Option<u32>,
}

#[derive(Clone, Copy)]
pub enum Memory {
    Host,
    Device,
}

impl CopyRow<'_> {
    /// From where to where, if that is known. These four names are part of the trace format.
    pub fn direction(&self) -> Option<[Memory; 2]> {
        use Memory::{Device, Host};
        match &*self.name {
            b"CopyHostToHost" => Some([Host, Host]),
            b"CopyHostToDevice" => Some([Host, Device]),
            b"CopyDeviceToHost" => Some([Device, Host]),
            b"CopyDeviceToDevice" => Some([Device, Device]),
            _ => None,
        }
    }
}

/// The counters of a whole GPU at one time.
pub struct SampleRow<'t> {
    pub pid: u32,
    /// An index into [`Trace::gpus`].
    pub gpu: usize,
    pub time: u64,
    /// Running totals, as the SDK gave them.
    pub counters: Counters<'t>,
    /// See [`Sample::rates`].
    pub rates: Counters<'t>,
}

impl<'t> SampleRow<'t> {
    pub(super) fn new(trace: &'t Trace, sample: &Sample) -> Self {
        let [counters, rates] = [&sample.values, &sample.rates]
            .map(|values| Counters::new(&trace.names().sample_counters, values));
        Self { pid: sample.pid, gpu: sample.gpu, time: sample.time, counters, rates }
    }
}

pub struct Counters<'t> {
    /// In the order of the trace's table of names. Empty for a kernel that was not counted.
    pub values: Vec<f64>,
    names: &'t [Vec<u8>],
}

impl<'t> Counters<'t> {
    #[inline]
    pub(super) fn new(names: &'t [Vec<u8>], values: &[f64]) -> Self {
        Self { values: values.to_vec(), names }
    }

    /// A value goes by its number if the table of names is damaged.
    pub fn named(&self) -> impl Iterator<Item = (Cow<'t, str>, f64)> {
        self.values.iter().enumerate().map(|(index, &value)| match self.names.get(index) {
            Some(name) => (text(name), value),
            None => (format!("counter {index}").into(), value),
        })
    }
}
