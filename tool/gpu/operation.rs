//! One piece of GPU work, as the trace will show it.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Geometry {
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
    pub lds: u32,
    pub scratch: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Kernel(Geometry),
    /// A copy or fill; 0 bytes if the size is unknown.
    Transfer {
        bytes: u64,
    },
}

/// The family of files that an operation goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    Kernels,
    HipActivity,
    HsaActivity,
}

impl Stream {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernels => "kernel_events",
            Self::HipActivity => "hip_activity",
            Self::HsaActivity => "hsa_activity",
        }
    }

    pub fn of_transfer(under_hip: bool) -> Self {
        if under_hip { Self::HipActivity } else { Self::HsaActivity }
    }
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub stream: Stream,
    pub correlation_id: u64,
    pub tid: u32,
    pub agent: u32,
    pub queue: u32,
    /// Of the kernel's name, or a [`crate::format::labels::Transfer`].
    pub label: u32,
    pub work: Work,
    /// Start and end in nanoseconds of `CLOCK_BOOTTIME`, as the runtime reported them.
    pub times: [u64; 2],
    /// Counter values, in the order of the `dispatch` table.
    pub metrics: Box<[f64]>,
}
