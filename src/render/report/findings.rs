//! What `analyze` says, cut to a size that a page can hold.

use super::timeline::Target;
use crate::analysis::advice::{Advice, Finding, Place};
use crate::render::advice as words;
use crate::render::table::Table;
use crate::util::format::{clipped, counted};

const MAX_FINDINGS: usize = 20;
const MAX_GPUS: usize = 32;
const MAX_REMARKS: usize = 20;
const TEXT_WIDTH: usize = 300;

pub struct Findings<'a> {
    pub cards: Vec<Card<'a>>,
    pub all_clear: &'static str,
    pub gpu_time: Option<Table>,
    pub remarks: Vec<String>,
}

pub struct Card<'a> {
    pub finding: &'a Finding,
    pub stake: String,
    pub processes: String,
    pub places: Vec<Link>,
}

pub struct Link {
    /// An index into [`targets`].
    pub target: usize,
    pub time: String,
    pub words: String,
}

fn shown(advice: &Advice) -> impl Iterator<Item = &Finding> {
    advice.findings.iter().take(MAX_FINDINGS)
}

/// One for each place that the page lists.
pub fn targets(advice: &Advice) -> Vec<Target> {
    let targets = shown(advice).flat_map(|&Finding { trace, pid, ref places, .. }| {
        places.iter().map(move |place| Target { trace, pid, tid: place.tid, time: place.time_ns })
    });
    targets.collect()
}

impl<'a> Findings<'a> {
    /// Leaves out the notes that the page has `said` elsewhere.
    pub fn of(advice: &'a Advice, said: &[String]) -> Self {
        let short = |text: &str| clipped(text, TEXT_WIDTH).into_owned();
        let mut targets = 0..;
        let cards = shown(advice).map(|finding| {
            let link = |(place, target): (&Place, _)| Link {
                target,
                time: words::time(place),
                words: words::place(place, short),
            };
            Card {
                finding,
                stake: words::stake(advice, finding),
                processes: short(&words::processes(finding)),
                places: finding.places.iter().zip(&mut targets).map(link).collect(),
            }
        });
        let cards = Vec::from_iter(cards);
        let more = (advice.findings.len() - cards.len()) as u64;
        let more = (more > 0).then(|| {
            format!("The command rocprof-rs analyze lists {}.", counted(more, "more finding"))
        });
        let notes = advice.condition.notes.iter().filter(|note| !said.contains(note)).cloned();
        let remarks = more.into_iter().chain(words::unchecked(advice)).chain(notes);
        let mut gpu_time = words::time_table(advice);
        if gpu_time.rows.len() > MAX_GPUS {
            gpu_time.title += &format!(": {MAX_GPUS} of {}", gpu_time.rows.len());
            gpu_time.rows.truncate(MAX_GPUS);
        }
        Self {
            cards,
            all_clear: words::all_clear(advice),
            gpu_time: (!gpu_time.rows.is_empty()).then_some(gpu_time),
            remarks: remarks.take(MAX_REMARKS).map(|remark| short(&remark)).collect(),
        }
    }
}
