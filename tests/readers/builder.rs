//! Writes traces with exactly the events that a test needs, sharing no code with the tracer.

#[path = "job_builder.rs"]
pub mod job;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

const METADATA: &str = include_str!("builder.tsdl");
/// The metadata from here on goes only into traces that have such events.
const LAYOUT_3: &str = "/* Layout 3. */";
/// An API that no reader has heard of. Its suffixes are unlike those of any other.
const THIRD_API_KEYS: &str = r#"api_17_name = "mesh"; api_17_title = "MeshLib"; api_17_begin = "Enter"; api_17_end = "Leave";"#;
const THIRD_API_CLASS: u64 = 17;
const CONTEXT_CLASS: u64 = 10;
const MEMORY_CLASS: u64 = 11;
const STACKS_CLASS: u64 = 12;
const PACKET: usize = 4096;
pub const FUNCTIONS: [&str; 5] = [
    "hipLaunchKernel",
    "hipDeviceSynchronize",
    "hipMalloc",
    "hipEventElapsedTime",
    "hipStreamQuery",
];

struct Event {
    time: u64,
    owner: Vec<u32>,
    id: u16,
    fields: Vec<u8>,
}

#[derive(Default)]
struct Stream {
    class: u64,
    events: Vec<Event>,
    discarded: u64,
}

/// Events can be added in any order. They go to the process, thread and queue named here.
pub struct Builder {
    pub pid: u32,
    pub tid: u32,
    pub agent: u32,
    pub queue: u32,
    pub simulated: bool,
    /// The handle of the HIP stream that kernels and copies go to. 0 is the null stream.
    pub stream: Option<u64>,
    /// What calls, kernels and copies come from: a result of [`Self::python_stack`], or 0.
    pub stack: u64,
    /// For kernels and copies, the same of [`Self::native_stack`].
    pub native: u64,
    next_id: u64,
    streams: BTreeMap<String, Stream>,
}

fn text(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [bytes.as_ref(), b"\0"].concat()
}

fn words(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn longs(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn floats(values: &[f64]) -> Vec<u8> {
    [words(&[values.len() as u32]), values.iter().flat_map(|value| value.to_le_bytes()).collect()]
        .concat()
}

impl Builder {
    /// A trace of one process that has ended cleanly.
    pub fn new() -> Self {
        let mut builder = Self::empty();
        builder.start_process(100, -1, "gfx90a");
        builder.end_process(true);
        builder
    }

    pub fn empty() -> Self {
        Self {
            pid: 0,
            tid: 0,
            agent: 0,
            queue: 1,
            simulated: false,
            stream: None,
            stack: 0,
            native: 0,
            next_id: 0,
            streams: BTreeMap::new(),
        }
    }

    fn add(&mut self, class: u64, time: u64, id: u16, fields: &[Vec<u8>]) {
        let (file, owner) = match class {
            1 => ("metrics_stream".to_owned(), vec![]),
            2 => (format!("{}_hip_api_{}", self.pid, self.tid), vec![self.pid, self.tid]),
            THIRD_API_CLASS => {
                (format!("{}_mesh_api_{}", self.pid, self.tid), vec![self.pid, self.tid])
            }
            5 => (format!("{}_roctx_{}", self.pid, self.tid), vec![self.pid, self.tid]),
            6 => (
                format!("{}_kernel_events_{}", self.pid, self.queue),
                vec![self.pid, self.agent, self.queue],
            ),
            7 => (format!("{}_process_0", self.pid), vec![self.pid]),
            CONTEXT_CLASS => {
                (format!("{}_context_{}", self.pid, self.tid), vec![self.pid, self.tid])
            }
            MEMORY_CLASS => (format!("{}_memory_{}", self.pid, self.tid), vec![self.pid, self.tid]),
            STACKS_CLASS => (format!("{}_stacks_0", self.pid), vec![self.pid]),
            _ => (format!("{}_metrics_0", self.pid), vec![self.pid, self.agent]),
        };
        let stream = self.streams.entry(file).or_default();
        stream.class = class;
        stream.events.push(Event { time, owner, id, fields: fields.concat() });
    }

    fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    /// The process sees two GPUs.
    pub fn start_process(&mut self, pid: u32, rank: i32, gfx: &str) {
        (self.pid, self.tid) = (pid, pid);
        self.add(7, 0, 0, &[words(&[rank.cast_unsigned()]), text("./app")]);
        for agent in 0..2 {
            self.add(7, 0, 1, &[words(&[agent, agent + 1]), text("Test GPU"), text(gfx)]);
        }
    }

    /// The process sees only these of the host's GPUs, and has its own nodes for them.
    pub fn start_confined_process(&mut self, pid: u32, rank: i32, host_gpus: &[u32]) {
        (self.pid, self.tid) = (pid, pid);
        self.add(7, 0, 0, &[words(&[rank.cast_unsigned()]), text("./app")]);
        for (agent, &host_gpu) in (0..).zip(host_gpus) {
            self.add(
                7,
                0,
                20,
                &[words(&[agent, agent + 1]), text("Test GPU"), text("gfx90a"), words(&[host_gpu])],
            );
        }
    }

    pub fn end_process(&mut self, clean: bool) {
        self.add(7, 1, 2, &[vec![clean.into()]]);
    }

    pub fn count(&mut self, name: &str, value: u64) {
        self.add(7, 0, 3, &[text(name), longs(&[value])]);
    }

    pub fn notice(&mut self, source: &str, missing: bool, message: &str) {
        self.add(7, 0, 4, &[text(source), vec![missing.into()], text(message)]);
    }

    pub fn name_thread(&mut self, name: &str) {
        self.add(7, 0, 30, &[words(&[self.tid]), text(name)]);
    }

    pub fn unfinished(&mut self, correlation_id: u64, name: &str, time: u64) {
        self.add(
            7,
            time,
            31,
            &[longs(&[correlation_id]), words(&[self.agent, self.queue, self.tid]), text(name)],
        );
    }

    pub fn kernel_symbol(&mut self, mangled: &str) {
        self.add(7, 0, 5, &[text(mangled)]);
    }

    /// Takes the function, file and line of each frame, from the innermost on. Returns its id.
    pub fn python_stack(&mut self, frames: &[(&str, &str, u32)]) -> u64 {
        self.deep_python_stack(frames, false)
    }

    pub fn deep_python_stack(&mut self, frames: &[(&str, &str, u32)], truncated: bool) -> u64 {
        let define = |&(function, file, line): &(&str, &str, u32)| {
            let id = self.new_id();
            self.add(
                STACKS_CLASS,
                0,
                1,
                &[longs(&[id]), text(function), text(file), words(&[line])],
            );
            id
        };
        let frames: Vec<_> = frames.iter().map(define).collect();
        self.define_stack(&frames, truncated)
    }

    /// Takes the module, file and line of each frame, from the innermost on. Returns its id.
    pub fn native_stack(&mut self, frames: &[(&str, &str, u32)], truncated: bool) -> u64 {
        let define = |&(module, file, line): &(&str, &str, u32)| {
            // It serves as the id of the frame and of its module, and as the address.
            let id = self.new_id();
            self.add(STACKS_CLASS, 0, 3, &[longs(&[id]), text(module)]);
            let source = [longs(&[id, id]), words(&[0]), text("f"), text(file), words(&[line])];
            self.add(STACKS_CLASS, 0, 5, &source);
            self.add(STACKS_CLASS, 0, 2, &[longs(&[id, id, id])]);
            id
        };
        let frames: Vec<_> = frames.iter().map(define).collect();
        self.define_stack(&frames, truncated)
    }

    fn define_stack(&mut self, frames: &[u64], truncated: bool) -> u64 {
        let (id, count) = (self.new_id(), words(&[frames.len() as u32]));
        self.add(STACKS_CLASS, 0, 0, &[longs(&[id]), vec![truncated.into()], count, longs(frames)]);
        id
    }

    /// The handle means a new stream to all that is added after this.
    pub fn create_stream(&mut self, handle: u64, time: u64) {
        let first_id = self.new_id();
        self.add(CONTEXT_CLASS, time, 2, &[longs(&[first_id, handle])]);
    }

    /// The tracer writes it just before the call or the work at `time`.
    fn launch_context(&mut self, correlation_id: u64, time: u64) {
        if self.stream.is_some() || self.stack != 0 || self.native != 0 {
            let fields = [correlation_id, self.stream.unwrap_or(u64::MAX), self.stack, self.native];
            self.add(CONTEXT_CLASS, time.saturating_sub(1), 0, &[longs(&fields)]);
        }
    }

    /// One of [`FUNCTIONS`]. Returns its correlation id. With a stack, it must start after 0.
    pub fn call(&mut self, function: &str, start: u64, end: Option<u64>) -> u64 {
        self.call_returning(0, function, start, end)
    }

    pub fn call_returning(
        &mut self,
        status: u32,
        function: &str,
        start: u64,
        end: Option<u64>,
    ) -> u64 {
        let index = FUNCTIONS.iter().position(|name| *name == function).unwrap();
        let id = self.new_id();
        if index == 0 {
            self.launch_context(id, start);
        } else if self.stack != 0 {
            self.add(CONTEXT_CLASS, start - 1, 1, &[longs(&[self.stack, 0])]);
        }
        let arguments = [longs(&[id, 0xbeef]), vec![], longs(&[4096]), vec![], vec![]];
        self.add(2, start, 2 * index as u16, &arguments[index..=index]);
        if let Some(end) = end {
            self.add(2, end, 2 * index as u16 + 1, &[words(&[status])]);
        }
        id
    }

    /// A call of `meshReduce`, which makes the trace declare the third API. Returns its correlation id.
    pub fn collective(&mut self, start: u64, end: Option<u64>) -> u64 {
        let id = self.new_id();
        self.add(THIRD_API_CLASS, start, 0, &[longs(&[id]), words(&[8])]);
        if let Some(end) = end {
            self.add(THIRD_API_CLASS, end, 1, &[words(&[0])]);
        }
        id
    }

    /// A launch of 10 ns at `launched`, and its kernel.
    pub fn kernel(&mut self, name: impl AsRef<[u8]>, launched: u64, start: u64, end: u64) {
        self.counted_kernel(name, [launched, start, end], 256, &[]);
    }

    pub fn counted_kernel(
        &mut self,
        name: impl AsRef<[u8]>,
        times: [u64; 3],
        grid: u32,
        counters: &[f64],
    ) {
        let [launched, start, end] = times;
        let id = self.call("hipLaunchKernel", launched, Some(launched + 10));
        self.kernel_of_call(id, name, [start, end], grid, counters);
    }

    pub fn kernel_of_call(
        &mut self,
        correlation_id: u64,
        name: impl AsRef<[u8]>,
        [start, end]: [u64; 2],
        grid: u32,
        counters: &[f64],
    ) {
        let id = longs(&[correlation_id]);
        self.add(6, start, 0, &[vec![0], id.clone(), text("")]);
        self.add(6, start, 1, &[vec![0]]);
        self.add(
            6,
            start,
            2,
            &[id.clone(), text(name), words(&[self.tid, grid, 1, 1, 64, 1, 1, 0, 0]), vec![0]],
        );
        if !counters.is_empty() {
            self.add(6, end, 5, &[id.clone(), floats(counters)]);
        }
        self.add(6, end, 4, &[id, vec![0]]);
    }

    /// From the host to the device.
    pub fn copy(&mut self, bytes: u64, start: u64, end: u64) {
        let id = self.new_id();
        self.launch_context(id, start);
        self.copy_of_call(id, bytes, start, end);
    }

    pub fn copy_of_call(&mut self, correlation_id: u64, bytes: u64, start: u64, end: u64) {
        let id = longs(&[correlation_id]);
        self.add(6, start, 3, &[id.clone(), words(&[1, self.tid]), longs(&[bytes]), vec![0]]);
        self.add(6, end, 4, &[id, vec![0]]);
    }

    /// Of 64 bytes, from and to these of the host's GPUs.
    pub fn located_copy(&mut self, ends: [i32; 2], start: u64, end: u64) {
        let (id, ends) = (longs(&[self.new_id()]), words(&ends.map(i32::cast_unsigned)));
        self.add(6, start, 6, &[id.clone(), words(&[1, self.tid]), longs(&[64]), ends, vec![0]]);
        self.add(6, end, 4, &[id, vec![0]]);
    }

    /// `kind` is `device`, `pinned` or `managed`. Returns what [`Self::free`] takes.
    pub fn allocate(&mut self, kind: &str, bytes: u64, time: u64) -> Vec<u8> {
        let numbers = longs(&[bytes, self.new_id(), self.stack, 0]);
        let block = [text(kind), words(&[self.agent]), numbers].concat();
        self.add(MEMORY_CLASS, time, 0, std::slice::from_ref(&block));
        block
    }

    pub fn free(&mut self, block: Vec<u8>, time: u64) {
        self.add(MEMORY_CLASS, time, 1, &[block]);
    }

    pub fn begin_range(&mut self, message: impl AsRef<[u8]>, time: u64, nested: bool) -> u64 {
        let id = self.new_id();
        self.add(5, time, 0, &[longs(&[id]), text(message), vec![nested.into()]]);
        id
    }

    pub fn end_range(&mut self, id: u64, time: u64) {
        self.add(5, time, 1, &[longs(&[id])]);
    }

    pub fn range(&mut self, message: impl AsRef<[u8]>, start: u64, end: u64) {
        let id = self.begin_range(message, start, true);
        self.end_range(id, end);
    }

    pub fn mark(&mut self, message: impl AsRef<[u8]>, time: u64) {
        self.add(5, time, 2, &[text(message)]);
    }

    /// `kind` is `dispatch` or `sample`.
    pub fn counter_names(&mut self, kind: &str, names: &[&str]) {
        self.add(
            1,
            0,
            0,
            &[words(&[names.len() as u32]), names.iter().flat_map(text).collect(), text(kind)],
        );
    }

    pub fn derived_counter(&mut self, name: &str, expression: &str) {
        self.add(7, 0, 21, &[text(name), text(expression)]);
    }

    pub fn sample(&mut self, time: u64, values: &[f64]) {
        self.add(9, time, 0, &[floats(values)]);
    }

    /// Sets `events_discarded` in the last packet of the thread's HIP calls.
    pub fn discard(&mut self, events: u64) {
        self.streams.get_mut(&format!("{}_hip_api_{}", self.pid, self.tid)).unwrap().discarded =
            events;
    }

    /// Writes `out/CTF_trace`.
    pub fn write(mut self, out: &Path) {
        let folder = out.join("CTF_trace");
        fs::create_dir_all(&folder).unwrap();
        let mut env = format!("simulated = {};", u8::from(self.simulated));
        if self.streams.values().any(|stream| stream.class == THIRD_API_CLASS) {
            env += THIRD_API_KEYS;
        }
        let is_new =
            |stream: &Stream| [CONTEXT_CLASS, MEMORY_CLASS, STACKS_CLASS].contains(&stream.class);
        let metadata = if self.streams.values().any(is_new) {
            METADATA.replace("layout_version = 1", "layout_version = 3")
        } else {
            METADATA.split_once(LAYOUT_3).unwrap().0.to_owned()
        };
        fs::write(folder.join("metadata"), metadata.replace("simulated = 0;", &env)).unwrap();
        for (name, stream) in &mut self.streams {
            stream.events.sort_by_key(|event| event.time);
            fs::write(folder.join(name), stream.packets()).unwrap();
        }
    }
}

impl Stream {
    fn packets(&self) -> Vec<u8> {
        let mut file = Vec::new();
        let mut events = self.events.iter().peekable();
        while let Some(&first) = events.peek() {
            let head = 52 + 4 * first.owner.len();
            let (mut body, mut end) = (Vec::new(), first.time);
            while let Some(event) = events.next_if(|event| {
                let fits = body.is_empty() || head + body.len() + 6 + event.fields.len() <= PACKET;
                fits && event.owner == first.owner && event.time - end < 1 << 32
            }) {
                body.extend(
                    [&event.id.to_le_bytes()[..], &words(&[event.time as u32]), &event.fields]
                        .concat(),
                );
                end = event.time;
            }
            let content = head + body.len();
            let size = content.next_multiple_of(PACKET);
            let discarded = if events.peek().is_none() { self.discarded } else { 0 };
            let context = longs(&[
                self.class,
                8 * size as u64,
                8 * content as u64,
                first.time,
                end,
                discarded,
            ]);
            file.extend(
                [
                    words(&[0xC1FC_1FC1]),
                    context,
                    words(&first.owner),
                    body,
                    vec![0; size - content],
                ]
                .concat(),
            );
        }
        file
    }
}
