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
    /// Whether a release with a later trace layout than 1 has staged it.
    is_past_layout_1: bool,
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
            found.is_past_layout_1 |= sheet.layout() > 1;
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
                let is_layout_1 = !self.is_past_layout_1;
                let entry = |end| Entry { start: time, end, op, lane_labels, name, is_layout_1 };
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
    use super::super::notes::Notebook;
    use super::*;
    use crate::format::labels::MAX_DECLARED;
    use crate::format::operation::{Ends, Geometry, Operation, Work};
    use crate::sys::mapping::Mapping;

    /// The content of the one packet that is made of `work`, in a note that a kernel has used before.
    fn recovered(stream: Stream, label: u32, work: Work, is_layout_1: bool) -> Vec<u8> {
        let notebook = Mapping::<Notebook>::anonymous().unwrap();
        let (sheet, note) = (&notebook.0[0], &notebook.0[0].notes[0]);
        if !is_layout_1 {
            sheet.assign(1, Place::default(), false);
        }
        note.set_geometry(&Geometry { workgroup: [9; 3], grid: [9; 3], scratch: 9, lds: 9 });
        note.start(&Operation { stream, correlation_id: 3, tid: 1, label, work }, false);
        note.finish([10, 20]);
        let leftovers = Leftovers::find(vec![sheet], [].into_iter(), &[]).unwrap();
        let packet = leftovers.streams(7, &[b"unknown".to_vec()]).next().unwrap().1.finish();
        let content_bits = u16::from_le_bytes([packet[20], packet[21]]);
        packet[..usize::from(content_bits) / 8].to_vec()
    }

    #[test]
    fn layout_1_gets_only_the_fields_that_its_metadata_declares() {
        let kernel = Work::Kernel(Geometry::default());
        let [old, new] =
            [true, false].map(|old| recovered(Stream::Kernels, MAX_DECLARED, kernel, old));
        assert_eq!(new.len() - old.len(), size_of::<u32>());

        let copy =
            |ends, old| recovered(Stream::HsaActivity, 4, Work::Transfer { bytes: 1, ends }, old);
        let ends = Ends { source: Some(0), destination: Some(300) };
        let (old, new) = (copy(Ends::default(), true), copy(ends, false));
        assert_eq!(new.len() - old.len(), 2 * size_of::<i16>());
        assert!(new.windows(4).any(|fields| fields == [0, 0, 44, 1]));
    }
}
