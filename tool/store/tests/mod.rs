//! Properties of the writer and of salvage, on real files. The packets are decoded here anew.

mod operations;

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::ledger::{Ledger, Word};
use super::stream_file::write_in_steps;
use super::writer::Priority;
use super::{Store, salvage};
use crate::format::events::RoctxMark;
use crate::format::packet::{self, PAGE};
use crate::format::schema::Class;

const PID: u32 = 7;
const HEADER: usize = 60;

#[derive(Clone, Debug, PartialEq)]
struct Mark {
    tid: u32,
    time: u64,
    text: Vec<u8>,
}

#[derive(Default)]
struct Decoded {
    marks: Vec<Mark>,
    discarded: u64,
    /// Whether events follow an empty packet.
    has_gap: bool,
}

/// Panics on anything that babeltrace2 refuses.
fn decode(mut file: &[u8]) -> Decoded {
    let number = |bytes: &[u8], at: usize, size: usize| {
        bytes[at..at + size].iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    };
    let (mut decoded, mut time, mut after_empty) = (Decoded::default(), 0, false);
    while !file.is_empty() {
        assert_eq!(
            (number(file, 0, 4), number(file, 4, 8)),
            (0xC1FC_1FC1, Class::Roctx.id().into())
        );
        let [size, content, begin, end, discarded] =
            [12, 20, 28, 36, 44].map(|at| number(file, at, 8));
        let (packet, rest) = file.split_at(size as usize / 8);
        assert!(time <= begin && begin <= end && decoded.discarded <= discarded);
        (time, decoded.discarded, file) = (begin, discarded, rest);
        let mut events = &packet[HEADER..content as usize / 8];
        decoded.has_gap |= after_empty && !events.is_empty();
        after_empty |= events.is_empty();
        while !events.is_empty() {
            time += u64::from((number(events, 2, 4) as u32).wrapping_sub(time as u32));
            let text = events[6..].split(|&byte| byte == 0).next().unwrap().to_vec();
            events = &events[6 + text.len() + 1..];
            decoded.marks.push(Mark { tid: number(packet, 56, 4) as u32, time, text });
        }
        assert!(time <= end);
        time = end;
    }
    decoded
}

/// Mostly short texts; some fill a page or many, some change the thread, some follow a long pause.
fn marks() -> impl Strategy<Value = Vec<Mark>> {
    let length = prop_oneof![30 => 0..200usize, 4 => 3900..4200usize, 1 => 4200..60_000usize];
    let pause = prop_oneof![30 => 0..1000u64, 1 => (1u64 << 32) - 2..(1u64 << 32) + 2];
    let thread = prop_oneof![9 => Just(1u32), 1 => Just(2)];
    prop::collection::vec((length, pause, thread), 1..400).prop_map(|steps| {
        let mut time = 1;
        let mark = |(length, pause, tid): (usize, u64, u32)| {
            time += pause;
            Mark { tid, time, text: vec![b'a' + (time % 26) as u8; length] }
        };
        steps.into_iter().map(mark).collect()
    })
}

/// A trace folder that processes can join, in a folder that lasts as long as the first value.
pub fn empty_trace() -> (tempfile::TempDir, PathBuf, Ledger) {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("CTF_trace");
    fs::create_dir(&trace).unwrap();
    let ledger = Ledger::open_or_create(&trace).unwrap();
    ledger.reset().unwrap();
    ledger.set(Word::PublishedBytes, 1).unwrap();
    (folder, trace, ledger)
}

struct Recorded {
    _folder: tempfile::TempDir,
    trace: PathBuf,
    ledger: Ledger,
    /// Those that the writer took.
    accepted: Vec<Mark>,
}

impl Recorded {
    /// Writes the marks and then drops everything unflushed, as a kill would.
    fn new(marks: &[Mark], max_bytes: u64, publish_every: usize) -> Self {
        let (folder, trace, ledger) = empty_trace();
        ledger.set(Word::MaxBytes, max_bytes).unwrap();
        let store = Store::join(&trace, PID).unwrap();
        let mut writer = store.writer("roctx", Class::Roctx, [PID, 1, 0]).unwrap();
        let mut accepted = Vec::new();
        for (index, mark) in marks.iter().enumerate() {
            writer.set_owner([PID, mark.tid, 0]);
            if writer.write(mark.time, &RoctxMark { message: &mark.text }, Priority::Normal) {
                accepted.push(mark.clone());
            }
            if (index + 1) % publish_every == 0 {
                let before = fs::read(stream(&trace)).unwrap();
                store.publish_all();
                assert_index_holds(&before, &fs::read(stream(&trace)).unwrap());
                assert_eq!(decode(&fs::read(stream(&trace)).unwrap()).marks, accepted);
            }
        }
        Self { _folder: folder, trace, ledger, accepted }
    }

    fn salvage(&self) -> Vec<u8> {
        let outcome = salvage::finish(&self.trace, &self.ledger, Some(0)).unwrap();
        assert!(outcome.failures.is_empty(), "{outcome:?}");
        fs::read(stream(&self.trace)).unwrap()
    }

    fn staging(&self) -> PathBuf {
        self.trace.with_file_name(super::staging::FOLDER)
    }
}

/// What a reader has learned of the packets of `before` is true of `after`.
#[track_caller]
fn assert_index_holds(before: &[u8], after: &[u8]) {
    let mut at = 0;
    while at < before.len() {
        let size = packet::size(&before[at..]);
        assert_eq!(
            (size, &before[at + 28..at + 36]),
            (packet::size(&after[at..]), &after[at + 28..at + 36])
        );
        at += size;
    }
}

fn stream(trace: &Path) -> PathBuf {
    trace.join(format!("{PID}_roctx_0"))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_committed_event_is_salvaged(marks in marks(), publish_every in 50..600usize) {
        let recorded = Recorded::new(&marks, 0, publish_every);
        prop_assert!(marks.starts_with(&decode(&fs::read(stream(&recorded.trace)).unwrap()).marks));
        let decoded = decode(&recorded.salvage());
        prop_assert!(decoded.marks == marks && decoded.discarded == 0 && !decoded.has_gap);
        prop_assert!(!recorded.staging().exists());
    }

    #[test]
    fn a_packet_that_was_published_keeps_its_place_and_size(marks in marks(), publish_every in 1..12usize) {
        let marks = &marks[..marks.len().min(50)];
        let recorded = Recorded::new(marks, 0, publish_every);
        let (published, salvaged) = (fs::read(stream(&recorded.trace)).unwrap(), recorded.salvage());
        assert_index_holds(&published, &salvaged);
        prop_assert!(decode(&salvaged).marks == marks);
    }

    #[test]
    fn recorded_plus_discarded_is_emitted_at_any_limit(marks in marks(), limit in 24_000..300_000u64) {
        let recorded = Recorded::new(&marks, limit, usize::MAX);
        let file = recorded.salvage();
        let decoded = decode(&file);
        prop_assert!(file.len() as u64 <= limit && decoded.marks == recorded.accepted);
        prop_assert_eq!(decoded.marks.len() as u64 + decoded.discarded, marks.len() as u64);
        prop_assert!(!decoded.has_gap && file[44..52] == [0; 8]);
    }

    /// As when the program's own write, or an earlier salvage, was cut short.
    #[test]
    fn salvage_mends_a_cut_at_any_byte(marks in marks(), cuts in prop::collection::vec(any::<prop::sample::Index>(), 8)) {
        let recorded = Recorded::new(&marks, 0, usize::MAX);
        let flushed = fs::read(stream(&recorded.trace)).unwrap().len();
        let staged = fs::read_dir(recorded.staging()).unwrap().map(|entry| entry.unwrap().path());
        let staged: Vec<_> = staged.map(|path| (fs::read(&path).unwrap(), path)).collect();
        let whole = recorded.salvage();
        for cut in cuts {
            fs::create_dir(recorded.staging()).unwrap();
            staged.iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
            fs::write(stream(&recorded.trace), &whole[..flushed + cut.index(whole.len() - flushed + 1)]).unwrap();
            prop_assert!(recorded.salvage() == whole);
        }
        prop_assert!(recorded.salvage() == whole);
    }

    #[test]
    fn a_write_that_stops_at_any_page_leaves_whole_packets(marks in marks()) {
        let marks = &marks[..marks.len().min(60)];
        let whole = Recorded::new(marks, 0, usize::MAX).salvage();
        let mut file = Vec::new();
        write_in_steps(Class::Roctx, 0, &whole, 0, |offset, mut bytes| {
            let mut at = offset as usize;
            while !bytes.is_empty() {
                let (page, rest) = bytes.split_at(bytes.len().min(PAGE - at % PAGE));
                file.resize(file.len().max(at + page.len()), 0);
                file[at..][..page.len()].copy_from_slice(page);
                (at, bytes) = (at + page.len(), rest);
                let decoded = decode(&file);
                assert!(marks.starts_with(&decoded.marks) && !decoded.has_gap);
            }
            Ok(())
        })
        .unwrap();
        prop_assert!(file == whole);
    }
}
