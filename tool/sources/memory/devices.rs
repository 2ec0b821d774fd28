//! Which GPU a device of HIP's is. `HIP_VISIBLE_DEVICES` makes its numbers differ from HSA's.
//!
//! Before HIP 7, every successful call clears the thread's last error. So HIP is asked only next to
//! a call of the program's that sets the error itself, or through a function that leaves it alone.

use std::ffi::CStr;

use super::book::Place;
use crate::format::events::{LEGACY_STREAM, NULL_STREAM};
use crate::sources::gpu::{Gpu, Location, PciAddress};
use crate::sources::observer::borrowed;
use crate::sys::fork_local::ForkLocal;
use crate::sys::thread::as_guest;

borrowed! { BORROWED;
    fn hipGetStreamDeviceId(stream: u64) -> i32;
    fn hipGetDeviceCount(count: *mut i32) -> i32;
    fn hipDeviceGetPCIBusId(text: *mut u8, size: i32, device: i32) -> i32;
}

/// For each of HIP's devices.
static AGENTS: ForkLocal<Vec<Option<u32>>> = ForkLocal::new();

/// It may clear the last error, so the program's own call must have just done so, or be about to.
pub fn learn() {
    if AGENTS.get().is_none()
        && let Some(gpu) = Gpu::get()
        && let Some(agents) = as_guest(|| ask_hip(gpu)).flatten()
    {
        AGENTS.get_or_init(|| agents);
    }
}

fn ask_hip(gpu: &Gpu) -> Option<Vec<Option<u32>>> {
    if gpu.agent(|agent| agent.id > 0).is_none() {
        return Some(vec![Some(0)]);
    }
    let mut count = 0;
    // SAFETY: there is room for the answer.
    unsafe { hipGetDeviceCount::call(&mut count) }.filter(|&status| status == 0)?;
    Some((0..count).map(|device| gpu.agent_at(pci_address(device)?)).collect())
}

fn pci_address(device: i32) -> Option<PciAddress> {
    let mut text = [0; 64];
    // SAFETY: the size is the buffer's.
    unsafe { hipDeviceGetPCIBusId::call(text.as_mut_ptr(), text.len() as i32, device) }?;
    let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
    let mut numbers = text.split([':', '.']).map(|number| u32::from_str_radix(number, 16).ok());
    let [domain, bus, slot, function] = std::array::from_fn(|_| numbers.next().flatten());
    Some(PciAddress { domain: domain?, location: bus? << 8 | slot? << 3 | function? })
}

/// Whether HIP is known to have no other device.
pub fn is_alone() -> bool {
    AGENTS.get().is_some_and(|agents| agents.len() == 1)
}

/// HIP's number for the device of a stream. That of the null stream is the current one.
pub fn number_of(stream: u64) -> Option<usize> {
    // It would take that handle for a pointer.
    let stream = if stream == LEGACY_STREAM { NULL_STREAM } else { stream };
    // SAFETY: HIP checks the handle. It leaves the last error alone.
    unsafe { hipGetStreamDeviceId::call(stream) }?.try_into().ok()
}

pub fn place_of(device: Option<usize>) -> Place {
    Place::Device(device.and_then(|device| match (AGENTS.get(), Gpu::get()) {
        (Some(agents), _) => *agents.get(device)?,
        (None, Some(gpu)) => gpu.agent(|agent| agent.id > 0).is_none().then_some(0),
        // The trace then describes no GPU, so HIP's numbers are the only ones.
        (None, None) => Some(device as u32),
    }))
}

/// It may clear the last error, as [`learn`] does.
pub fn agent_of(device: usize) -> Option<u32> {
    learn();
    if let Place::Device(agent) = place_of(Some(device)) { agent } else { None }
}

pub fn current() -> Place {
    place_of(number_of(NULL_STREAM))
}

/// Where HSA has the memory at an address; `None` if it has none there, or cannot be asked.
pub fn backing(address: u64) -> Option<Place> {
    Some(place_at(Gpu::get()?.backing(address)?))
}

pub fn place_at(location: Location) -> Place {
    if location == Location::Host { Place::Pinned } else { Place::Device(location.agent()) }
}
