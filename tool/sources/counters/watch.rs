//! Lets `rocprof-rs monitor`, which is itself the traced program, see the samples as they are taken.
//!
//! The command and the preloaded library each have their own copy of this code, so they meet in C.

use std::sync::OnceLock;

#[repr(C)]
pub struct Watcher {
    sample: unsafe extern "C" fn(gpu: u32, time: u64, values: *const f64, count: usize),
    ratio: extern "C" fn(index: usize),
    failure: unsafe extern "C" fn(text: *const u8, length: usize),
}

static WATCHER: OnceLock<&Watcher> = OnceLock::new();

pub fn set_watcher(watcher: &'static Watcher) {
    let _ = WATCHER.set(watcher);
}

pub(super) fn announce_sample(gpu: u32, time: u64, values: &[f64]) {
    if let Some(watcher) = WATCHER.get() {
        // SAFETY: the pointer and the length are those of a slice.
        unsafe { (watcher.sample)(gpu, time, values.as_ptr(), values.len()) }
    }
}

pub(super) fn announce_ratio(index: usize) {
    if let Some(watcher) = WATCHER.get() {
        (watcher.ratio)(index)
    }
}

pub(super) fn announce_failure(text: &str) {
    if let Some(watcher) = WATCHER.get() {
        // SAFETY: the pointer and the length are those of a slice.
        unsafe { (watcher.failure)(text.as_ptr(), text.len()) }
    }
}

#[cfg(not(preload))]
pub use self::command::{Message, subscribe};

#[cfg(not(preload))]
mod command {
    use std::ffi::c_void;
    use std::sync::OnceLock;
    use std::sync::mpsc::Sender;

    use super::Watcher;
    use crate::sources::counters::sdk::items;

    pub enum Message {
        Sample {
            gpu: u32,
            time: u64,
            values: Vec<f64>,
        },
        /// The counter with this index has no rate.
        Ratio(usize),
        /// No more samples will come, for this reason if they were meant to.
        End(Option<String>),
    }

    static SENDER: OnceLock<Sender<Message>> = OnceLock::new();

    /// The channel has no bound, so a slow terminal neither delays nor loses a sample. Returns false
    /// if the library is not preloaded.
    pub fn subscribe(sender: Sender<Message>) -> bool {
        static WATCHER: Watcher = Watcher { sample, ratio, failure };
        // SAFETY: the name is a C string, and this is the type of that export.
        let watch = unsafe {
            let address = libc::dlsym(libc::RTLD_DEFAULT, c"rocprof_rs_watch_samples".as_ptr());
            std::mem::transmute::<*mut c_void, Option<extern "C" fn(&'static Watcher)>>(address)
        };
        SENDER.set(sender).is_ok() && watch.map(|watch| watch(&WATCHER)).is_some()
    }

    unsafe extern "C" fn sample(gpu: u32, time: u64, values: *const f64, count: usize) {
        // SAFETY: the library passes a slice.
        let values = unsafe { items(values, count) }.to_vec();
        SENDER.get().map(|sender| sender.send(Message::Sample { gpu, time, values }));
    }

    extern "C" fn ratio(index: usize) {
        SENDER.get().map(|sender| sender.send(Message::Ratio(index)));
    }

    unsafe extern "C" fn failure(text: *const u8, length: usize) {
        // SAFETY: the library passes a slice.
        let text = String::from_utf8_lossy(unsafe { items(text, length) }).into_owned();
        SENDER.get().map(|sender| sender.send(Message::End(Some(text))));
    }
}
