//! Feeds damaged copies of a trace to every reader. `ROCPROF_RS_FUZZ=FIRST..LAST` picks other seeds.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::analysis::capture::Capture;
use crate::analysis::diff::rules::{Choices, Rules};
use crate::analysis::memory::{self, Split};
use crate::analysis::stats::summary::{Grouping, Selection};
use crate::analysis::{advice, stats};
use crate::render::export::{FORMATS, Options};
use crate::render::{self, report};
use crate::trace::builder::Builder;
use crate::trace::{KernelNames, Trace};

/// Texts and numbers that sit on the parser's and the decoder's limits.
const WORDS: [&str; 16] = [
    "0",
    "-1",
    "65535",
    "18446744073709551615",
    "string",
    "u64",
    "f64",
    "enum : u8 {",
    "struct {",
    "[count]",
    "[65535]",
    "[0]",
    "\"",
    "/*",
    "...",
    "}",
];

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u64() as usize % limit.max(1)
    }

    fn damage_stream(&mut self, bytes: &mut Vec<u8>) {
        let at = match self.below(2) {
            0 => self.below(bytes.len()),
            _ => self.below(bytes.len()) / 4096 * 4096 + self.below(200),
        };
        let length = 1 << self.below(4);
        match (self.below(8), bytes.get_mut(at..at + length)) {
            (0, _) => bytes.truncate(at),
            (1, Some(_)) => bytes.extend_from_within(..at),
            (2, Some(place)) => place.fill(0),
            (3 | 4, Some(place)) => place.fill(0xff),
            (5, Some(place)) => place[0] ^= 1 << self.below(8),
            (_, Some(place)) => self.0.fill_bytes(place),
            (_, None) => {}
        }
    }

    /// Mostly swaps whole words, so that the metadata often still parses, and misdescribes the streams.
    fn damage_metadata(&mut self, bytes: &mut Vec<u8>) {
        let (target, source) = (self.word(bytes), self.word(bytes));
        let replacement = match self.below(8) {
            0 => return self.damage_stream(bytes),
            1..=4 => WORDS[self.below(WORDS.len())].as_bytes().to_vec(),
            _ => bytes[source].to_vec(),
        };
        bytes.splice(target, replacement);
    }

    fn word(&mut self, bytes: &[u8]) -> Range<usize> {
        let at = self.below(bytes.len());
        let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        at - bytes[..at].iter().rev().take_while(in_word).count()
            ..at + bytes[at..].iter().take_while(in_word).count()
    }
}

/// Returns whether the trace opened.
fn read_in_every_way(folder: &Path) -> bool {
    let Ok(capture) = Capture::open(folder) else { return false };
    let all = Selection::of(capture.summed_domains());
    let by_line = capture.traces.iter().any(Trace::has_stacks).then_some(Grouping::Line);
    for by in [Grouping::Range].into_iter().chain(by_line).map(Some) {
        let selection =
            Selection { by, kernel_names: KernelNames::Mangled, top: Some(9), ..all.clone() };
        render::stats::write_tables(&stats::summarize(&capture, &selection), &mut io::sink())
            .unwrap();
    }
    let advice = advice::analyze(&capture, all.window, &mut Default::default());
    render::advice::text::write(&advice, &mut io::sink()).unwrap();
    let mut depth = |trace: &Trace, stack| trace.stack(stack).frames.len().to_string();
    render::memory::tables(&memory::measure(
        &capture,
        all.window,
        Split::Stack(&mut depth),
        Some(1),
    ));
    for format in FORMATS {
        let options = Options { has_memory: true, has_stream_tracks: true, ..Options::default() };
        let scratch = tempfile::tempdir().unwrap();
        (format.write)(&capture, options, &scratch.path().join("export")).unwrap();
    }
    let base = [stats::summarize(&capture, &all)];
    let rules = Rules::new(&Choices::default()).unwrap();
    report::write(&capture, &base, &rules, None, &Default::default(), &mut io::sink()).unwrap();
    true
}

/// Damages the files that have one of `names` in theirs, and the metadata from the text `from` on.
fn fuzz(folder: &Path, usual_seeds: Range<u64>, names: &[&str], from: &str) {
    let seeds = env::var("ROCPROF_RS_FUZZ").map_or(usual_seeds, |range| {
        let (first, last) = range.split_once("..").unwrap();
        first.parse().unwrap()..last.parse().unwrap()
    });
    let mut files: Vec<PathBuf> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| {
        names.iter().any(|name| file.file_name().unwrap().to_string_lossy().contains(name))
    });
    files.sort();
    let metadata = folder.join("metadata");
    let intact = fs::read_to_string(&metadata).unwrap().find(from).unwrap();
    let mut opened = 0;
    for seed in seeds.clone() {
        let mut dice =
            Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)));
        let file = if seed % 2 == 0 { &metadata } else { &files[dice.below(files.len())] };
        let original = fs::read(file).unwrap();
        let (head, tail) = original.split_at(if *file == metadata { intact } else { 0 });
        let mut bytes = tail.to_vec();
        for _ in 0..=dice.below(3) {
            if *file == metadata {
                dice.damage_metadata(&mut bytes)
            } else {
                dice.damage_stream(&mut bytes)
            }
        }
        fs::write(file, [head, &bytes].concat()).unwrap();
        let outcome = std::panic::catch_unwind(|| read_in_every_way(folder));
        opened += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}, in {file:?}")));
        fs::write(file, original).unwrap();
    }
    let tried = seeds.end - seeds.start;
    assert!(
        opened > tried / 3 && opened < tried,
        "{opened} of {tried} opened, so one of the two layers is hardly tested"
    );
}

#[test]
fn no_damage_to_a_built_trace_causes_a_panic() {
    let mut trace = Builder::new();
    trace.counter_names("dispatch", &["a", "b"]);
    trace.counter_names("sample", &["c"]);
    trace.kernel_symbol("_Z1kv");
    trace.notice("hip", false, "text");
    for time in (0..60_000).step_by(1000) {
        trace.range("step", time, time + 500);
        trace.counted_kernel("k()", [time + 10, time + 100, time + 1200], 64, &[1.0, 2.0]);
        trace.copy(64, time + 300, time + 400);
        trace.collective(time + 600, Some(time + 700));
        trace.sample(time, &[0.5]);
    }
    let out = tempfile::tempdir().unwrap();
    trace.write(out.path());
    fuzz(&out.path().join("CTF_trace"), 0..800, &[""], "");
}

#[test]
fn no_damage_to_contexts_stacks_or_memory_causes_a_panic() {
    let mut trace = Builder::new();
    // The long name and the many blocks make the files of stacks and memory span two packets.
    let file = "/a".repeat(60);
    for time in (0..20_000).step_by(1000) {
        trace.stack = trace.python_stack(&[("step", &file, time as u32), ("main", "/a.py", 1)]);
        trace.stream = Some(time % 3000);
        for kind in ["device", "pinned"] {
            let block = trace.allocate(kind, time, time + 1);
            trace.free(block, time + 2500);
        }
        trace.allocate("managed", 64, time + 2);
        trace.range(format!("aten::mm, seq = {time}, op_id = 1"), time, time + 500);
        trace.kernel("k()", time + 10, time + 100, time + 1200);
        trace.copy(64, time + 300, time + 400);
    }
    let out = tempfile::tempdir().unwrap();
    trace.write(out.path());
    let names = ["context", "stacks", "memory", "roctx"];
    fuzz(&out.path().join("CTF_trace"), 0..280, &names, "/* Layout 3. */");
}

#[test]
fn no_damage_to_a_real_trace_causes_a_panic() {
    let stored =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/readers/data/layout-1/CTF_trace");
    let copy = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(stored).unwrap().map(Result::unwrap) {
        fs::write(copy.path().join(entry.file_name()), fs::read(entry.path()).unwrap()).unwrap();
    }
    fuzz(copy.path(), 0..60, &[""], "");
}
