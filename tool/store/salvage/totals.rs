//! What a process has counted, and the events that say so at the end of its trace.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use crate::format::calls::CallClass;
use crate::format::events::{Notice, ProcessCount, ProcessEnd};
use crate::format::packet::Packer;
use crate::format::schema::Class;
use crate::store::ledger::LIMIT_REACHED;
use crate::store::staging::{Count, Slot, Status};

#[derive(Default)]
pub struct Totals {
    /// By the id of the stream class.
    events: BTreeMap<u8, u64>,
    discarded: u64,
    pub time: u64,
    error: i32,
}

impl Totals {
    pub fn new(status: &Status) -> Self {
        Self {
            error: status.error.load(Relaxed),
            time: status.started.load(Relaxed),
            ..Self::default()
        }
    }

    pub fn add(&mut self, slot: &Slot, class: Class) {
        *self.events.entry(class.id()).or_default() += slot.events.load(Relaxed);
        self.discarded += slot.discarded.load(Relaxed);
        self.time = self.time.max(slot.time.load(Relaxed));
        self.error = self.error.max(slot.error.load(Relaxed));
    }

    pub fn add_leftovers(&mut self, packer: &Packer) {
        *self.events.entry(Class::Gpu.id()).or_default() += packer.grouped_events;
        self.time = self.time.max(packer.time());
    }

    pub fn report(&self, status: &Status, packer: &mut Packer) {
        let mut notice = |text: &str| {
            packer.push(&Notice { source: b"trace", missing: 1, text: text.as_bytes() })
        };
        match self.error {
            0 => {}
            _ if self.discarded + status.get(Count::Lost) == 0 => {}
            LIMIT_REACHED => notice("recording stopped at --max-size"),
            code => notice(&format!(
                "events could not be written: {}",
                io::Error::from_raw_os_error(code)
            )),
        }
        if status.get(Count::Held) > 0 {
            notice(
                "GPU work that finished in the last milliseconds of the process was not written",
            );
        }
        if status.get(Count::UnstagedNotebooks) > 0 {
            notice(
                "the last GPU work of the process may be missing: there was no room to stage it",
            );
        }
        let kernelless =
            u64::try_from(status.get(Count::LaunchesWithoutKernel) as i64).unwrap_or(0);
        let pm4 = status.get(Count::Pm4Packets);
        if kernelless > 0 {
            let cause = match pm4 {
                0 => "they went to a queue that we do not watch, or another tool took them",
                _ => "they were sent as PM4 commands",
            };
            notice(&format!(
                "no kernel was seen for {kernelless} of the successful launches; most likely {cause}"
            ));
        }
        if pm4 > 0 {
            notice(&format!(
                "{pm4} of the queued packets held PM4 commands, and kernels in those are not recorded"
            ));
        }
        if status.get(Count::InternalErrors) > 0 {
            notice("the tracer met an internal error; please report it");
        }
        status.switches().for_each(|switch| packer.push(&switch));
        let events = |class: Class| self.events.get(&class.id()).copied().unwrap_or(0);
        for CallClass { class, name, .. } in CallClass::all() {
            let name = format!("{name}_events");
            packer.push(&ProcessCount { name: name.as_bytes(), value: events(class) });
        }
        let counts = [
            ("roctx_events", events(Class::Roctx)),
            ("roctx_launches", status.get(Count::RoctxLaunches)),
            ("gpu_events", events(Class::Gpu)),
            ("context_events", events(Class::Context)),
            ("memory_events", events(Class::Memory)),
            ("stacks_events", events(Class::Stacks)),
            ("communication_events", events(Class::Communication)),
            ("lost", status.get(Count::Lost) + status.get(Count::Held) + 2 * kernelless),
            ("launches_without_kernel", kernelless),
            ("pm4_packets", pm4),
            ("unknown_packets", status.get(Count::UnknownPackets)),
            (
                "unbalanced_ranges",
                status.get(Count::OpenRanges) + status.get(Count::StrayRangeEnds),
            ),
            ("late_operations", status.get(Count::LateOperations)),
            ("overlapping_operations", status.get(Count::OverlappingOperations)),
            ("abandoned_calls", status.get(Count::AbandonedCalls)),
        ];
        for (name, value) in counts {
            packer.push(&ProcessCount { name: name.as_bytes(), value });
        }
        packer.push(&ProcessEnd { clean: status.exited.load(Relaxed) as u8 });
    }
}
