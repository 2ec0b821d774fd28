//! Managed memory that the driver moves although the program has not asked for it.

use rustc_hash::FxHashMap;

use crate::analysis::advice::inputs::Input;
use crate::analysis::advice::stalls::{Stall, Stalls};
use crate::analysis::advice::watcher::{Rule, Verdict, Watcher};
use crate::trace::{Class, Event, Process, Trace};
use crate::util::format::{bytes, counted};

pub const RULE: Rule = Rule {
    name: "page-migration",
    needs: &[Input::DriverEvents],
    watch: |trace, process| Box::new(PageMigration { trace, process, seen: Seen::default() }),
};

const ON_FAULTS: &str = "Move managed memory ahead of its use with hipMemPrefetchAsync. If the host \
    and the GPU take turns at it, keep it in one place with hipMemAdvise, or use hipMalloc and copy.";
const ON_EVICTIONS: &str = "Keep less in the GPU's memory at once, or run fewer processes on it.";

/// Of Linux's `KFD_MIGRATE_TRIGGERS`. 0 is a prefetch, which the program has asked for.
const GPU_FAULT: u64 = 1;
const CPU_FAULT: u64 = 2;
const EVICTION: u64 = 3;
/// Only starts without ends can pile up so high.
const MAX_OPEN: usize = 4096;

struct PageMigration<'t> {
    trace: &'t Trace,
    process: &'t Process,
    seen: Seen<'t>,
}

#[derive(Default)]
struct Seen<'t> {
    /// This and the next are by GPU and address.
    migrating: FxHashMap<[u64; 2], Stall<'t>>,
    faulting: FxHashMap<[u64; 2], u64>,
    on_faults: Stalls<'t>,
    on_evictions: Stalls<'t>,
    /// The time of the GPU's faults that led to migrations, and of those migrations inside them.
    fault_time: u64,
    time_in_faults: u64,
}

impl<'t> Seen<'t> {
    fn add(&mut self, migration: Stall<'t>) {
        if migration.trigger == GPU_FAULT {
            self.time_in_faults = self.time_in_faults.saturating_add(migration.duration());
        }
        match migration.trigger {
            GPU_FAULT | CPU_FAULT => self.on_faults.add(&migration),
            EVICTION => self.on_evictions.add(&migration),
            _ => {}
        }
    }

    fn give_up_waiting(&mut self) {
        self.faulting.clear();
        std::mem::take(&mut self.migrating).into_values().for_each(|it| self.add(it));
    }
}

impl<'t> Watcher<'t> for PageMigration<'t> {
    fn event(&mut self, class: Class, event: &Event<'t, '_>) {
        if class != Class::Driver {
            return;
        }
        let (seen, key) =
            (&mut self.seen, ["gpu_id", "address"].map(|it| event.fields.unsigned(it)));
        if seen.migrating.len() + seen.faulting.len() >= MAX_OPEN {
            seen.give_up_waiting();
        }
        match event.class.name.as_str() {
            "kfd_migrate_start" => {
                let migration = Stall::begun(event, self.trace, self.process);
                seen.migrating.insert(key, migration).into_iter().for_each(|it| seen.add(it));
            }
            "kfd_migrate_end" if let Some(migration) = seen.migrating.remove(&key) => {
                seen.add(Stall { end: Some(event.time), ..migration });
            }
            "kfd_page_fault_start" => _ = seen.faulting.insert(key, event.time),
            "kfd_page_fault_end"
                if let Some(start) = seen.faulting.remove(&key)
                    && event.fields.text("text").ends_with(b" M") =>
            {
                seen.fault_time = seen.fault_time.saturating_add(event.time.saturating_sub(start));
            }
            _ => {}
        }
    }

    fn conclude(mut self: Box<Self>, verdict: &mut Verdict<'t>) {
        self.seen.give_up_waiting();
        let Seen { mut on_faults, on_evictions, fault_time, time_in_faults, .. } = self.seen;
        if on_faults.tally.count > 0 {
            let around = fault_time.saturating_sub(time_in_faults);
            on_faults.tally.at_stake = on_faults.tally.at_stake.saturating_add(around);
        }
        for (stalls, cause, advice) in [
            (on_faults, "Page faults", ON_FAULTS),
            (on_evictions, "A lack of GPU memory", ON_EVICTIONS),
        ] {
            let (count, size) =
                (counted(stalls.tally.count, "migration"), bytes(stalls.bytes as f64));
            stalls.report(verdict, &format!("{cause} led to {count} of {size} in all"), advice);
        }
    }
}
