//! The GPU work that an ended process has left in its staging files.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use super::notes::{Note, Sheet, State};
use super::order::{Edge, Orderer};
use super::staging::{JournalPage, Slot, Submission};
use crate::format::events::UnfinishedOperation;
use crate::format::operation::{Entry, Place, Stream};
use crate::format::packet::Packer;
use crate::format::schema::Class;

/// The readable name of each label.
type Names = [Vec<u8>];

#[derive(Default)]
pub struct Leftovers<'a> {
    /// Oldest first.
    running: Vec<(Place, &'a Note)>,
    journalled: Vec<&'a Submission>,
    timed: BTreeMap<(Stream, Place), Vec<&'a Note>>,
    /// In the order of their ends.
    begun: Vec<&'a Note>,
    lane_labels: bool,
}

impl<'a> Leftovers<'a> {
    /// `None` if a note is damaged.
    pub fn find(
        mut sheets: Vec<&'a Sheet>,
        journal: impl Iterator<Item = &'a JournalPage>,
        slots: &[&Slot],
    ) -> Option<Self> {
        let journalled = journal.flat_map(|page| &page.0).collect();
        let mut found = Self { journalled, ..Self::default() };
        found.journalled.retain(|entry| entry.sequence.load(Relaxed) != 0);
        found.journalled.sort_by_key(|entry| entry.sequence.load(Relaxed));
        sheets.sort_by_key(|sheet| sheet.sequence());
        for sheet in sheets {
            found.lane_labels |= sheet.has_lane_labels();
            for note in &sheet.notes {
                let committed = slots
                    .iter()
                    .any(|slot| slot.is_numbered(note.destination().0) && slot.has_last_group());
                let [start, end] = note.times();
                match note.state()?.after(committed) {
                    State::Running => found.running.push((sheet.place(), note)),
                    State::Timed | State::Begun if end < start => return None,
                    State::Timed => {
                        found.timed.entry((note.stream(), sheet.place())).or_default().push(note)
                    }
                    State::Begun => found.begun.push(note),
                    _ => {}
                }
            }
        }
        found.begun.sort_by_key(|note| note.times()[1]);
        Some(found)
    }

    pub fn need_names(&self) -> bool {
        !(self.running.is_empty() && self.journalled.is_empty() && self.timed.is_empty())
    }

    /// Adds the ends that the stream of `slot` lacks.
    pub fn end_begun(&self, slot: &Slot, packer: &mut Packer) {
        for note in self.begun.iter().filter(|note| slot.is_numbered(note.destination().0)) {
            let end = note.times()[1].max(packer.time());
            note.operation().end(end, note.destination().1, packer);
        }
    }

    /// A new stream for each place that has finished work which was not written.
    pub fn streams(&self, pid: u32, names: &Names) -> impl Iterator<Item = (Stream, Packer)> {
        self.timed.iter().map(move |(&(stream, place), notes)| {
            let mut notes = notes.clone();
            notes.sort_by_key(|note| note.times()[0]);
            let owner = [pid, place.agent, place.queue];
            let mut packer = Packer::new(Class::Gpu, owner, notes[0].times()[0]);
            let mut order = Orderer::after(0);
            for (op, note) in notes.into_iter().enumerate() {
                let [start, end] = note.times();
                order.push(start, end, (note.operation(), op as u8));
            }
            order.release(u64::MAX, |edge, time, &mut (operation, op)| {
                let (lane_labels, name) = (self.lane_labels, name(names, operation.label));
                let entry = |end| Entry { start: time, end, op, lane_labels, name };
                match edge {
                    Edge::Whole { end } => operation.begin(entry(Some(end)), &mut packer),
                    Edge::Begin { .. } => operation.begin(entry(None), &mut packer),
                    Edge::End => operation.end(time, op, &mut packer),
                };
            });
            (stream, packer)
        })
    }

    pub fn report_unfinished(&self, names: &Names, packer: &mut Packer) {
        for entry in &self.journalled {
            packer.push(&UnfinishedOperation {
                correlation_id: entry.correlation_id.load(Relaxed),
                agent_id: entry.agent.load(Relaxed),
                queue_id: entry.queue.load(Relaxed),
                tid: entry.tid.load(Relaxed),
                name: name(names, entry.label.load(Relaxed)),
            });
        }
        for (place, note) in &self.running {
            let operation = note.operation();
            packer.push(&UnfinishedOperation {
                correlation_id: operation.correlation_id,
                agent_id: place.agent,
                queue_id: place.queue,
                tid: operation.tid,
                name: name(names, operation.label),
            });
        }
    }
}

/// A label that its process could not share is unknown.
fn name(names: &Names, label: u32) -> &[u8] {
    names.get(label as usize).unwrap_or(&names[0])
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    use super::super::notes::Notebook;
    use super::super::tests::empty_trace;
    use super::super::writer::{Priority, Writer};
    use super::super::{Store, salvage};
    use super::*;
    use crate::format::operation::{Operation, Sink, Work};
    use crate::format::payload::Payload;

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
        let (note, work) = (&notebook.0[0].notes[0], Work::Transfer { bytes: 9 });
        let operation =
            Operation { stream: Stream::HsaActivity, correlation_id: 3, tid: 1, label: 2, work };
        note.start(&operation, false);
        note.finish([10, 20]);
        let writer = store.writer("hsa_activity", Class::Gpu, [7, 0, 0]).unwrap();
        let state = if in_one_piece { State::Writing } else { State::Beginning };
        let mut sink = Doomed { writer, note, state, steps };
        let _ = catch_unwind(AssertUnwindSafe(move || {
            let end = in_one_piece.then_some(20);
            operation
                .begin(Entry { start: 10, end, op: 1, lane_labels: false, name: b"" }, &mut sink);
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
}
