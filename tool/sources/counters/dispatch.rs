//! Counter values for each kernel. The SDK owns the queues in this mode, so the times of all
//! kernels, counted or not, come from it too.

use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rustc_hash::FxHashMap;

use super::abi::{self, DispatchInfo, Record};
use super::filter::Selector;
use super::gpus;
use super::request::Request;
use super::sdk::{self, Result, Sdk};
use super::set::CounterSet;
use super::{report_failure, report_gaps};
use crate::capture::notice;
use crate::format::operation::Geometry;
use crate::sources::gpu::{Delegate, Gpu, Launch, Launched};
use crate::sys::fork_local::ForkLocal;
use crate::sys::thread::as_guest;
use crate::sys::{self, lock};
use crate::text::demangle;

/// The SDK puts up to eight packets in the ring for each kernel, and the runtime corrupts its heap
/// when they overflow it. Kernels run one at a time anyway, so a longer line gains nothing.
const MAX_RUNNING: usize = 32;
/// With no kernel ending for so long, the queue may be waiting for the thread that we hold.
const STALLED_MS: u64 = 250;

static COUNTING: ForkLocal<Counting> = ForkLocal::new();

struct Counting {
    state: Mutex<State>,
    started: AtomicBool,
    /// Kernels that have not ended, and those that have or have not but are not yet written.
    running: AtomicUsize,
    awaited: AtomicUsize,
    /// Set when holding a submitter brought no progress, until a kernel ends.
    stalled: AtomicBool,
}

struct State {
    request: &'static Request,
    /// By the SDK's agent id: the GPU's index, and its counters if it is one of those chosen.
    gpus: FxHashMap<u64, (u32, Option<CounterSet>)>,
    /// By the SDK's kernel id.
    kernels: FxHashMap<u64, Kernel>,
    /// By the SDK's dispatch id.
    pending: FxHashMap<u64, Pending>,
    selector: Selector,
    delegate: Delegate,
    offered: u64,
    selected: u64,
}

#[derive(Default)]
struct Kernel {
    object: u64,
    symbol: Vec<u8>,
    name: Option<String>,
}

impl Kernel {
    /// Demangled if a filter looks at it, on a thread of ours: the program's stack may be too small.
    fn name(&mut self, demangled: bool) -> &str {
        self.name.get_or_insert_with(|| {
            let symbol = self.symbol.clone();
            let readable =
                || sys::thread::spawn("rocprof-name", move || demangle(&symbol)).ok()?.join().ok();
            let name = demangled.then(readable).flatten();
            String::from_utf8_lossy(name.as_ref().unwrap_or(&self.symbol)).into_owned()
        })
    }
}

struct Pending {
    launched: Launched,
    counted: bool,
    /// Of a counted kernel that has ended, whose values are still to come.
    times: Option<[u64; 2]>,
}

pub fn start(sdk: &'static Sdk, chosen: &[gpus::Gpu], request: &'static Request) -> Result<()> {
    let mut gpus = FxHashMap::default();
    for gpu in gpus::Gpu::all(sdk)? {
        let is_chosen = chosen.iter().any(|one| one.index == gpu.index);
        let counters =
            is_chosen.then(|| CounterSet::new(sdk, &gpu, &request.counters)).transpose()?;
        gpus.insert(gpu.agent.id, (gpu.index, counters));
    }
    let counting = COUNTING.get_or_init(|| Counting {
        state: Mutex::new(State {
            request,
            gpus,
            kernels: FxHashMap::default(),
            pending: FxHashMap::default(),
            selector: Selector::new(request.filter.clone()),
            delegate: Delegate::default(),
            offered: 0,
            selected: 0,
        }),
        started: AtomicBool::new(false),
        running: AtomicUsize::new(0),
        awaited: AtomicUsize::new(0),
        stalled: AtomicBool::new(false),
    });
    let context = sdk.create_context()?;
    sdk.count_dispatches(context, on_dispatch, on_records)?;
    sdk.trace(context, abi::TRACE_CODE_OBJECT, abi::KERNEL_SYMBOL_REGISTER, on_symbol)?;
    sdk.trace(context, abi::TRACE_KERNEL_DISPATCH, abi::DISPATCH_COMPLETE, on_complete)?;
    sdk.start(context)?;
    counting.started.store(true, SeqCst);
    Ok(())
}

/// Whether the SDK intercepts the queues for us, so that the tracer must not.
pub fn owns_queues() -> bool {
    COUNTING.get().is_some_and(|counting| counting.started.load(SeqCst))
}

/// Waits for the values of kernels for as long as they keep coming: the program learns of a
/// kernel's end before its counters are read. Safe in a signal handler.
pub fn settle() {
    COUNTING.get().map(|counting| wait_for_fewer(&counting.awaited, 1));
}

/// False if `count` stopped moving first.
fn wait_for_fewer(count: &AtomicUsize, limit: usize) -> bool {
    loop {
        let seen = count.load(SeqCst);
        if seen < limit {
            return true;
        }
        if sys::retry(STALLED_MS, || (count.load(SeqCst) != seen).then_some(())).is_none() {
            return false;
        }
    }
}

/// Writes the kernels whose values never came. Those that never ended are reported as unfinished.
pub fn finish() {
    settle();
    let state = COUNTING.get().and_then(|counting| sys::lock_soon(&counting.state));
    let Some(mut state) = state else { return };
    let ended: Vec<_> =
        state.pending.iter().filter_map(|(&id, one)| Some((id, one.times?))).collect();
    if !ended.is_empty() {
        report_failure(&format!(
            "rocprofiler-sdk gave no counter values for {} kernels",
            ended.len()
        ));
    }
    ended.into_iter().for_each(|(id, times)| state.write(id, times, Vec::new()));
    if state.offered > 0 && state.selected == 0 {
        let text = format!("none of the {} kernels passed the filters for counters", state.offered);
        notice("counters", false, &text);
    }
}

impl State {
    /// Notes a dispatch, and returns the configuration to count it with, if any.
    fn launch(&mut self, info: &DispatchInfo) -> Option<u64> {
        let (agent, counters) = self.gpus.get(&info.agent_id)?;
        let kernel = self.kernels.entry(info.kernel_id).or_default();
        let geometry = Geometry {
            grid: info.grid_size,
            workgroup: info.workgroup_size.map(|size| size as u16),
            lds: info.group_segment_size,
            scratch: info.private_segment_size,
        };
        let launch = Launch {
            agent: *agent,
            hsa_queue: info.queue_id,
            kernel_object: kernel.object,
            geometry,
        };
        let launched = self.delegate.launch(Gpu::get()?, launch)?;
        let passes = launched.is_kernel()
            && self.selector.next(kernel.name(self.request.filter.reads_names()));
        let config = counters.as_ref().filter(|_| passes).map(CounterSet::config);
        self.offered += u64::from(launched.is_kernel());
        self.selected += u64::from(config.is_some());
        self.pending
            .insert(info.dispatch_id, Pending { launched, counted: config.is_some(), times: None });
        self.publish();
        config
    }

    fn complete(&mut self, id: u64, times: [u64; 2]) {
        match self.pending.get_mut(&id) {
            Some(pending) if pending.counted => pending.times = Some(times),
            _ => self.write(id, times, Vec::new()),
        }
    }

    fn values(&mut self, agent: u64, records: &[Record]) -> Option<Vec<f64>> {
        let values = self.gpus.get_mut(&agent)?.1.as_mut()?.values(records);
        let values = values
            .map_err(|error| report_failure(&format!("kernels lack their counters: {error}")))
            .ok()?;
        report_gaps(&self.request.counters, &values);
        Some(values)
    }

    fn write(&mut self, id: u64, times: [u64; 2], values: Vec<f64>) {
        if let Some((pending, gpu)) = self.pending.remove(&id).zip(Gpu::get()) {
            self.delegate.finish(gpu, pending.launched, times, values.into());
            self.publish();
        }
    }

    fn publish(&self) {
        if let Some(counting) = COUNTING.get() {
            counting.awaited.store(self.pending.len(), SeqCst);
        }
    }
}

fn with_counting<T>(work: impl FnOnce(&Counting) -> T) -> Option<T> {
    as_guest(|| COUNTING.get().map(work)).flatten()
}

#[expect(unsafe_code)]
unsafe extern "C" fn on_symbol(record: abi::TracingRecord, _: *mut u64, _: usize) {
    // SDK 1.0 also sends the symbols of host functions here, unasked, with another payload.
    if record.operation != abi::KERNEL_SYMBOL_REGISTER {
        return;
    }
    // SAFETY: this is the payload of that operation.
    let Some(payload) = (unsafe { record.payload.cast::<abi::KernelSymbol>().as_ref() }) else {
        return;
    };
    if record.phase != abi::PHASE_LOAD || payload.kernel_name.is_null() {
        with_counting(|counting| lock(&counting.state).kernels.remove(&payload.kernel_id));
        return;
    }
    // SAFETY: the name is a C string for as long as the code object is loaded.
    let symbol = unsafe { CStr::from_ptr(payload.kernel_name) }.to_bytes();
    let symbol = symbol.strip_suffix(b".kd").unwrap_or(symbol).to_vec();
    let kernel = Kernel { object: payload.kernel_object, symbol, name: None };
    with_counting(|counting| lock(&counting.state).kernels.insert(payload.kernel_id, kernel));
}

/// Runs on the thread that rings the queue's doorbell.
#[expect(unsafe_code)]
unsafe extern "C" fn on_dispatch(data: abi::DispatchData, config: *mut u64, _: *mut u64, _: usize) {
    let chosen = with_counting(|counting| {
        if !counting.stalled.load(SeqCst) && !wait_for_fewer(&counting.running, MAX_RUNNING) {
            counting.stalled.store(true, SeqCst);
        }
        counting.running.fetch_add(1, SeqCst);
        lock(&counting.state).launch(&data.dispatch_info)
    });
    if let Some(chosen) = chosen.flatten() {
        // SAFETY: the SDK gives this place for the answer.
        unsafe { *config = chosen };
    }
}

#[expect(unsafe_code)]
unsafe extern "C" fn on_complete(record: abi::TracingRecord, _: *mut u64, _: usize) {
    if record.operation != abi::DISPATCH_COMPLETE {
        return;
    }
    // SAFETY: this is the payload of that operation.
    let Some(ended) = (unsafe { record.payload.cast::<abi::DispatchTimes>().as_ref() }) else {
        return;
    };
    with_counting(|counting| {
        let _ = counting.running.fetch_update(SeqCst, SeqCst, |running| running.checked_sub(1));
        counting.stalled.store(false, SeqCst);
        let times = [ended.start_timestamp, ended.end_timestamp];
        lock(&counting.state).complete(ended.dispatch_info.dispatch_id, times);
    });
}

#[expect(unsafe_code)]
unsafe extern "C" fn on_records(
    data: abi::DispatchData,
    records: *const Record,
    count: usize,
    _: u64,
    _: usize,
) {
    // SAFETY: the SDK passes `count` records, for the length of the call.
    let records = unsafe { sdk::items(records, count) };
    with_counting(|counting| {
        let mut state = lock(&counting.state);
        let values = state.values(data.dispatch_info.agent_id, records).unwrap_or_default();
        state.write(
            data.dispatch_info.dispatch_id,
            [data.start_timestamp, data.end_timestamp],
            values,
        );
    });
}
