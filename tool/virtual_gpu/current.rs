//! The device of this process.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use super::device::Device;

/// Null, or a leaked box.
static DEVICE: AtomicPtr<Device> = AtomicPtr::new(ptr::null_mut());
/// Not a mutex, because a forked child must be able to release it.
static CREATING: AtomicBool = AtomicBool::new(false);

pub fn get() -> Option<&'static Device> {
    // SAFETY: a device is never freed.
    unsafe { DEVICE.load(Acquire).as_ref() }
}

/// A program that has closed all its descriptors, ours included, gets a new device.
pub fn get_or_create(create: impl FnOnce() -> Device) -> &'static Device {
    while CREATING.swap(true, Acquire) {
        std::thread::yield_now();
    }
    let device = get().filter(|device| device.file.number().is_some()).unwrap_or_else(|| {
        let device: &'static Device = Box::leak(Box::new(create()));
        DEVICE.store(ptr::from_ref(device).cast_mut(), Release);
        device
    });
    CREATING.store(false, Release);
    device
}

/// As with the real driver, a child does not inherit the device; it may open a new one.
pub fn forget_in_child() {
    if let Some(device) = get() {
        device.file.close();
        device.log.close_in_child();
    }
    DEVICE.store(ptr::null_mut(), Release);
    CREATING.store(false, Release);
}
