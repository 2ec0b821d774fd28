//! The events with which the trace of a process is completed.

use crate::format::schema::events;

events! { ALL:
    ProcessCount<'a> = Process 10 "process_count" { name: &'a [u8], value: u64 }
    /// One for each other stream file of the process, so that a reader can miss it, or its end.
    FileSize<'a> = Process 20 "stream_file" { name: &'a [u8], size: u64 }
    ProcessEnd = Process 11 "process_end" { clean: u8 }
}
