//! What a rule is, what it is shown, and how it answers.

use super::calls::HostCall;
use super::idle::Gap;
use super::inputs::Input;
use super::tally::Tally;
use crate::trace::{Class, Event, Operation, Process, Trace};

pub struct Rule {
    pub name: &'static str,
    pub needs: &'static [Input],
    pub watch: for<'t> fn(&'t Trace, &'t Process) -> Box<dyn Watcher<'t> + 't>,
}

/// Follows one process for one rule, in bounded memory. It is shown each thing when that ends.
pub trait Watcher<'t> {
    fn call(&mut self, _: &HostCall<'t>) {}

    fn operation(&mut self, _: &Operation<'t>) {}

    /// It can come before or after the work that ends it.
    fn gap(&mut self, _: &Gap<'t>) {}

    /// Of memory or of the driver.
    fn event(&mut self, _: Class, _: &Event<'t, '_>) {}

    fn conclude(self: Box<Self>, verdict: &mut Verdict<'t>);
}

/// The sentences hold none of the user's text, so that they need no escaping. Names are in the tally.
pub struct Evidence<'t> {
    pub tally: Tally<'t>,
    pub seen: String,
    pub advice: String,
}

#[derive(Default)]
pub struct Verdict<'t> {
    /// From the start of the process's first GPU work to the end of its last, without the pauses
    /// of the recording.
    pub span: u64,
    pub found: Vec<Evidence<'t>>,
    /// Why the rule could not judge some of what it was shown.
    pub unchecked: Vec<String>,
    /// The fault is there, but costs too little for a finding.
    pub is_slight: bool,
}

impl<'t> Verdict<'t> {
    /// Whether `time` is at least this share of the span. Ask last, when all else says that the fault
    /// is there: a no makes the verdict slight.
    pub fn matters(&mut self, time: u64, percent: u64) -> bool {
        let matters = time > 0 && time >= self.span / 100 * percent;
        self.is_slight |= !matters;
        matters
    }

    pub fn find(&mut self, tally: Tally<'t>, seen: String, advice: impl Into<String>) {
        self.found.push(Evidence { tally, seen, advice: advice.into() });
    }
}
