//! Most calls have the same arguments and results as their function's last, and so the same bytes.

use rustc_hash::FxHashMap;

use super::wire::Wire;
use crate::trace::rows::CallRow;

/// By the address of the function's name, which lies in its trace's metadata.
#[derive(Default)]
pub struct Repeats(FxHashMap<*const u8, Last>);

#[derive(Default)]
struct Last {
    encoded: [Vec<u8>; 2],
    written: Vec<u8>,
}

impl Repeats {
    /// What `describe` writes must follow from the call's function, arguments and results alone.
    #[inline]
    pub fn write(&mut self, call: &CallRow, wire: &mut Wire, describe: impl FnOnce(&mut Wire)) {
        let (last, encoded) = (self.0.entry(call.function.as_ptr()).or_default(), call.encoded());
        if last.encoded == encoded && !last.written.is_empty() {
            return wire.append(&last.written);
        }
        wire.copying(describe).clone_into(&mut last.written);
        encoded.into_iter().zip(&mut last.encoded).for_each(|(new, kept)| new.clone_into(kept));
    }
}
