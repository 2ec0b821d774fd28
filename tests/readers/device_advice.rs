//! The rules about kernels and the driver, in the cases that the virtual GPU does not bring about.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, columns, here};

/// Of the stored trace of layout 4: its first process, when that one's first kernel began, and the
/// driver's ids for its GPUs.
const PID: u32 = 21266;
const FIRST_KERNEL: u64 = 546_207_874_073;
const GPUS: [u32; 2] = [0x5a00, 0x5a01];
const MS: u64 = 1_000_000;
const MIGRATE_START: u16 = 5;
const MIGRATE_END: u16 = 6;
const FAULT_START: u16 = 7;
const FAULT_END: u16 = 8;
const EVICTION: u16 = 9;
const RESTORE: u16 = 10;

/// Its nanoseconds after the stored process's first kernel began, id, GPU, trigger and text.
type DriverEvent = (i64, u16, usize, u32, &'static str);

fn stored_copy() -> Folder {
    let folder = Folder::new();
    folder.shell(&format!("cp -r '{}' out", here("data/layout-4").display())).exits(0);
    folder
}

/// The findings of `rule` when the stored trace has these events too, `rounds` times, 10 us apart.
fn found(rule: &str, rounds: i64, events: &[DriverEvent]) -> Value {
    let folder = stored_copy();
    let mut timed = Vec::from_iter((0..rounds).flat_map(|round| {
        events.iter().map(move |it| (FIRST_KERNEL.strict_add_signed(round * 10_000 + it.0), it))
    }));
    timed.sort();
    let mut body = Vec::new();
    for &(time, &(_, id, gpu, trigger, text)) in &timed {
        body.extend(id.to_le_bytes());
        // The address and the size take two words each.
        let words = [time as u32, GPUS[gpu], 0x7000, 0, 4096, 0, 0, 0, trigger];
        body.extend(words.into_iter().flat_map(u32::to_le_bytes).chain(text.bytes()).chain([0]));
    }
    let bits = 8 * (56 + body.len() as u64);
    let head = [8, bits, bits, timed[0].0, timed[timed.len() - 1].0, 0].map(u64::to_le_bytes);
    let packet = [&0xc1fc_1fc1_u32.to_le_bytes(), head.as_flattened(), &PID.to_le_bytes(), &body];
    folder.write(&format!("out/CTF_trace/{PID}_kfd_events_0"), packet.concat());
    let advice = folder.run("analyze out --format json").exits(0).json();
    advice["findings"].as_array().unwrap().iter().filter(|it| it["rule"] == rule).cloned().collect()
}

fn figures(findings: &Value) -> Value {
    columns(findings, &["count", "at_stake_ns"])
}

#[test]
fn migrations_count_by_their_trigger() {
    let with = |trigger, rounds| {
        let events = [(0, MIGRATE_START, 1, trigger, ""), (700, MIGRATE_END, 1, trigger, "")];
        found("page-migration", rounds, &events)
    };
    assert_eq!(with(0, 20), json!([]), "a prefetch");
    assert_eq!(with(2, 9), json!([]), "too few");
    for (trigger, advice) in [(1, "Move managed"), (2, "Move managed"), (3, "Keep less")] {
        let findings = with(trigger, 10);
        assert_eq!(figures(&findings), json!([[10, 7000]]));
        assert!(findings[0]["advice"].as_str().unwrap().starts_with(advice));
        assert_eq!(findings[0]["places"][0]["gpu"], "GPU 1");
    }
}

#[test]
fn a_migration_costs_its_whole_fault_and_may_lack_its_end() {
    let events = [
        (0, FAULT_START, 0, 0, ""),
        (100, MIGRATE_START, 0, 1, ""),
        (600, MIGRATE_END, 0, 1, ""),
        (900, FAULT_END, 0, 0, "8 M"),
        (1000, FAULT_START, 0, 0, ""),
        (5000, FAULT_END, 0, 0, "8 U"),
    ];
    assert_eq!(figures(&found("page-migration", 10, &events)), json!([[10, 9000]]));
    let endless = found("page-migration", 10, &events[1..2]);
    assert!(endless[0]["seen"].as_str().unwrap().contains("leaves out 10 whose end"), "{endless}");
}

#[test]
fn an_eviction_counts_once_and_lasts_until_its_true_restore() {
    let on = |gpu| {
        [(0, EVICTION, gpu, 1, ""), (100, RESTORE, gpu, 0, "a R"), (800, RESTORE, gpu, 0, "a 0")]
    };
    let findings = found("queue-eviction", 10, [on(0), on(1)].as_flattened());
    assert_eq!(figures(&findings), json!([[10, 8000]]));
}

#[test]
fn an_eviction_counts_only_among_gpu_work_and_by_the_programs_doing() {
    let with = |start, length: u64, trigger, rounds| {
        let events =
            [(start, EVICTION, 0, trigger, ""), (start + length as i64, RESTORE, 0, 0, "")];
        figures(&found("queue-eviction", rounds, &events))
    };
    assert_eq!(with(0, 500, 3, 20), json!([]), "a suspend");
    assert_eq!(with(-3_000_000_000, 500, 0, 20), json!([]), "before the work");
    assert_eq!(with(3_000_000_000, 500, 0, 20), json!([]), "after it");
    assert_eq!(with(0, MS, 0, 1), json!([]), "one short one");
    assert_eq!(with(-100_000_000, 101 * MS, 0, 1)[0][0], 1, "one long one");
}

#[test]
fn occupancy_is_unchecked_for_an_unknown_model_and_an_old_trace() {
    let folder = stored_copy();
    let path = folder.path(&format!("out/CTF_trace/{PID}_process_0"));
    let mut bytes = fs::read(&path).unwrap();
    while let Some(at) = bytes.windows(6).position(|word| word == b"gfx90a") {
        bytes[at..at + 6].copy_from_slice(b"gfx999");
    }
    fs::write(path, bytes).unwrap();
    folder.run("analyze out").exits(0).says("the limits of gfx999 are not known");
    let old = folder.run(&format!("analyze {}", here("data/layout-3").display()));
    old.exits(0).says("too old to have the GPU's compute units").says("record with --kfd-trace");
}
