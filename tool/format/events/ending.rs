//! The events with which the trace of a process is completed.

use crate::format::schema::events;

events! { ALL:
    ProcessCount<'a> = Process 10 "process_count" { name: &'a [u8], value: u64 }
    ProcessEnd = Process 11 "process_end" { clean: u8 }
}
