//! What the rules about the driver share: a stall from one of its events to another.

use super::tally::{Spot, Tally};
use super::watcher::Verdict;
use crate::trace::{Event, Process, Trace};
use crate::util::format::duration;

/// Any program has a few stalls. They count if there are this many, and one a second, or else if
/// they take the time and the share below.
const MIN_COUNT: u64 = 10;
const MIN_NS: u64 = 10_000_000;
const MIN_PERCENT: u64 = 5;

pub struct Stall<'t> {
    pub start: Spot<'t>,
    /// The driver does not always report it.
    pub end: Option<u64>,
    pub trigger: u64,
    pub bytes: u64,
}

impl<'t> Stall<'t> {
    pub fn begun(event: &Event<'t, '_>, trace: &Trace, process: &Process) -> Self {
        let [gpu_id, trigger, bytes] =
            ["gpu_id", "trigger", "size"].map(|field| event.fields.unsigned(field));
        let agent = process.agents.iter().find(|it| gpu_id != 0 && u64::from(it.gpu_id) == gpu_id);
        let start = Spot {
            name: event.class.name.as_bytes().into(),
            time: event.time,
            gpu: agent.map(|agent| trace.gpu_of(process.pid, agent.id)),
            ..Spot::default()
        };
        Self { start, end: None, trigger, bytes }
    }

    pub fn duration(&self) -> u64 {
        self.end.map_or(0, |end| end.saturating_sub(self.start.time))
    }
}

/// Those of one cause.
#[derive(Default)]
pub struct Stalls<'t> {
    pub tally: Tally<'t>,
    pub bytes: u64,
    endless: u64,
}

impl<'t> Stalls<'t> {
    pub fn add(&mut self, stall: &Stall<'t>) {
        self.tally.add(&stall.start, stall.duration());
        self.bytes = self.bytes.saturating_add(stall.bytes);
        self.endless += u64::from(stall.end.is_none());
    }

    /// `what` is a sentence that says what happened, without its full stop.
    pub fn report(self, verdict: &mut Verdict<'t>, what: &str, advice: &str) {
        let Tally { count, at_stake, .. } = self.tally;
        let is_frequent = count >= MIN_COUNT.max(verdict.span / 1_000_000_000);
        if is_frequent || (at_stake >= MIN_NS && verdict.matters(at_stake, MIN_PERCENT)) {
            let mut seen = format!("{what}, which took {}.", duration(at_stake as f64));
            if self.endless > 0 {
                seen += &format!(" That leaves out {} whose end the trace lacks.", self.endless);
            }
            verdict.find(self.tally, seen, advice);
        } else {
            verdict.is_slight |= count >= MIN_COUNT;
        }
    }
}
