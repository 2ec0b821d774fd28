//! A GPU operation whose writing a kill cuts off.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::empty_trace;
use crate::format::operation::{Entry, Operation, Stream, Work};
use crate::format::packet::Sink;
use crate::format::payload::Payload;
use crate::format::schema::Class;
use crate::store::notes::{Note, Notebook, State};
use crate::store::writer::{Priority, Writer};
use crate::store::{Store, salvage};

const BEGIN: u8 = 4;
const END: u8 = 5;

/// Writes as the collector does, and dies after `steps` steps.
struct Doomed<'a> {
    writer: Writer,
    note: &'a Note,
    state: State,
    steps: u32,
}

fn step(steps: &mut u32) {
    *steps = steps.checked_sub(1).unwrap_or_else(|| resume_unwind(Box::new(())));
}

impl Sink for Doomed<'_> {
    fn put(&mut self, times: [u64; 2], count: u64, events: &impl Payload) -> bool {
        self.writer.append_group(times, count, events, Priority::Normal, |slot| {
            step(&mut self.steps);
            self.note.set_destination(slot.number(), 1);
            self.note.set(self.state);
            step(&mut self.steps);
        });
        step(&mut self.steps);
        self.note.set(self.state.after(true));
        true
    }
}

/// The id and the time of each event. The files are small enough to be one packet each.
fn events_in(file: &[u8]) -> Vec<(u8, u8)> {
    let content = u16::from_le_bytes([file[20], file[21]]) as usize / 8;
    let (mut events, mut rest) = (Vec::new(), &file[64..content]);
    while let [id, _, time, ..] = *rest {
        events.push((id, time));
        rest = &rest[if id == BEGIN { 31 } else { 15 }..];
    }
    events
}

fn after_a_kill(steps: u32, in_one_piece: bool) -> Vec<(u8, u8)> {
    let (_folder, trace, ledger) = empty_trace();
    let store = Store::join(&trace, 7).unwrap();
    let (notebook, _) = store.stage::<Notebook>("notes", 0).unwrap();
    let (note, work) =
        (&notebook.0[0].notes[0], Work::Transfer { bytes: 9, ends: Default::default() });
    let operation =
        Operation { stream: Stream::HsaActivity, correlation_id: 3, tid: 1, label: 2, work };
    note.start(&operation, false);
    note.finish([10, 20]);
    let writer = store.writer("hsa_activity", Class::Gpu, [7, 0, 0]).unwrap();
    let state = if in_one_piece { State::Writing } else { State::Beginning };
    let mut sink = Doomed { writer, note, state, steps };
    let _ = catch_unwind(AssertUnwindSafe(move || {
        let end = in_one_piece.then_some(20);
        operation.begin(
            Entry { start: 10, end, op: 1, lane_labels: false, name: b"", is_layout_1: false },
            &mut sink,
        );
        sink.state = State::Ending;
        in_one_piece || operation.end(20, 1, &mut sink)
    }));
    drop((store, notebook));
    assert!(salvage::finish(&trace, &ledger, None).unwrap().failures.is_empty());

    let paths = fs::read_dir(&trace).unwrap().map(|entry| entry.unwrap().path());
    let streams = paths.filter(|path| path.to_str().unwrap().contains("_hsa_activity_"));
    let files = streams.map(|path| fs::read(path).unwrap()).filter(|file| !file.is_empty());
    files.flat_map(|file| events_in(&file)).collect()
}

#[test]
fn an_operation_is_in_the_trace_exactly_once_wherever_its_writing_is_cut_off() {
    for (steps, in_one_piece) in (0..=6).flat_map(|steps| [(steps, true), (steps, false)]) {
        assert_eq!(
            after_a_kill(steps, in_one_piece),
            [(BEGIN, 10), (END, 20)],
            "{steps} {in_one_piece}"
        );
    }
}
