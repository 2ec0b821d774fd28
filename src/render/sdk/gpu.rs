//! The ids and names of kernels, streams and copies.

use std::borrow::Cow;

use super::numbering::Numbering;
use crate::trace::rows::{GpuRun, KernelRow};
use crate::trace::{KernelNames, Stream};

/// Each with the trace's name for it, in the order of the SDK's numbers.
pub const COPIES: [(&str, &str); 5] = [
    ("MEMORY_COPY_NONE", ""),
    ("MEMORY_COPY_HOST_TO_HOST", "CopyHostToHost"),
    ("MEMORY_COPY_HOST_TO_DEVICE", "CopyHostToDevice"),
    ("MEMORY_COPY_DEVICE_TO_HOST", "CopyDeviceToHost"),
    ("MEMORY_COPY_DEVICE_TO_DEVICE", "CopyDeviceToDevice"),
];

/// The SDK has no name for a fill.
pub fn copy_name(name: &[u8]) -> &'static str {
    COPIES.iter().find(|(_, ours)| ours.as_bytes() == name).unwrap_or(&COPIES[0]).0
}

/// The symbol of the kernel's descriptor, which is what the SDK takes for its name.
pub fn descriptor(kernel: &KernelRow) -> Vec<u8> {
    [kernel.name_as(KernelNames::Mangled), b".kd"].concat()
}

/// The kernel's own name in a style, whatever range launched it.
pub fn formatted_name<'k>(kernel: &'k KernelRow, style: KernelNames) -> Cow<'k, [u8]> {
    match style {
        KernelNames::Mangled => descriptor(kernel).into(),
        KernelNames::Short => kernel.name_as(style).into(),
        KernelNames::Full | KernelNames::Range => kernel.name_as(KernelNames::Full).into(),
    }
}

/// The SDK keeps 0 for no queue.
pub fn queue_id(run: &GpuRun) -> u32 {
    run.queue.saturating_add(1)
}

/// What tells two kernels apart.
#[derive(PartialEq, Eq, Hash)]
struct KernelKey {
    host: usize,
    label: Option<u32>,
    /// Only where there is no label.
    name: Vec<u8>,
    load: Option<u64>,
}

/// Those of one set of files. Each function also says whether its result is new.
#[derive(Default)]
pub struct Ids {
    /// Which of the file's traces is being written.
    pub host: usize,
    /// The SDK gives a kernel a new id with each load of its code object, and so for each GPU.
    pub ignores_loads: bool,
    kernels: Numbering<KernelKey>,
    streams: Numbering<(usize, u32, Stream)>,
}

impl Ids {
    /// From 1, as they are first launched.
    pub fn kernel(&mut self, kernel: &KernelRow) -> (u64, bool) {
        let name = if kernel.label.is_some() { Vec::new() } else { kernel.signature.to_vec() };
        let load = kernel.code().filter(|_| !self.ignores_loads).map(|code| code.code_object);
        self.kernels.id(KernelKey { host: self.host, label: kernel.label, name, load }, None)
    }

    /// 0 is the null stream, and stands for one that is not known too. The others keep the numbers
    /// that `stats` has for them, unless a stream of another process or thread was first.
    pub fn stream(&mut self, run: &GpuRun) -> (u64, bool) {
        match run.context.stream {
            None | Some(Stream::Null) => (0, false),
            Some(stream @ Stream::Created(number)) => {
                self.streams.id((self.host, run.pid, stream), Some(number))
            }
            Some(stream) => self.streams.id((self.host, run.pid, stream), None),
        }
    }
}
