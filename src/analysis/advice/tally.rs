//! Counts what a rule has seen by its place in the program, in bounded memory.

use std::borrow::Cow;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::trace::{Call, Enclosing, Operation, StackId, Stream};

/// Past this many, further places count only towards the totals.
const MAX_SITES: usize = 1024;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Subject {
    Function,
    Kernel,
    Copy,
    #[default]
    Event,
}

/// Where and when something happened in a process.
#[derive(Clone, Default)]
pub struct Spot<'t> {
    pub subject: Subject,
    pub name: Cow<'t, [u8]>,
    pub time: u64,
    pub tid: Option<u32>,
    /// Empty if it is unknown or ambiguous.
    pub stack: StackId,
    pub range: Option<Enclosing>,
    pub stream: Option<Stream>,
    /// An index into the trace's GPUs.
    pub gpu: Option<usize>,
}

impl<'t> Spot<'t> {
    pub fn of_call(call: &Call<'t, '_>) -> Self {
        Self {
            subject: Subject::Function,
            name: call.name().as_bytes().into(),
            time: call.start,
            tid: Some(call.tid),
            stack: call.stack,
            range: call.range.cloned(),
            stream: None,
            gpu: None,
        }
    }

    pub fn of_operation(operation: &Operation<'t>) -> Self {
        let stack = operation.context.stack().exactly().unwrap_or_default();
        Self {
            subject: if operation.is_kernel() { Subject::Kernel } else { Subject::Copy },
            name: operation.name.clone(),
            time: operation.start,
            tid: Some(operation.tid),
            stack,
            range: operation.range.clone(),
            stream: operation.context.stream,
            gpu: Some(operation.gpu),
        }
    }

    fn has_surroundings_of(&self, other: &Self) -> bool {
        let [range, other_range] = [self, other].map(|it| it.range.as_ref().map(Enclosing::name));
        (self.stream, self.gpu, range) == (other.stream, other.gpu, other_range)
    }
}

/// All that has one name and one stack.
pub struct Site<'t> {
    pub count: u64,
    pub at_stake: u64,
    /// The costliest occurrence in the range and stream that have most of the stake. Those are not
    /// part of the key, since a program may give each step's range a name of its own.
    pub example: Spot<'t>,
    example_stake: u64,
    /// How far the example's surroundings are ahead of all others, as in a majority vote.
    lead: u64,
}

#[derive(Default)]
pub struct Tally<'t> {
    pub count: u64,
    pub at_stake: u64,
    sites: FxHashMap<(u64, StackId), Site<'t>>,
}

impl<'t> Tally<'t> {
    /// Adds one occurrence, and the most time that it can have cost.
    pub fn add(&mut self, spot: &Spot<'t>, at_stake: u64) {
        self.add_many(spot, 1, at_stake);
    }

    pub fn add_many(&mut self, spot: &Spot<'t>, count: u64, at_stake: u64) {
        self.count += count;
        self.at_stake = self.at_stake.saturating_add(at_stake);
        let key = (FxBuildHasher.hash_one(&spot.name), spot.stack);
        if self.sites.len() == MAX_SITES && !self.sites.contains_key(&key) {
            return;
        }
        let new =
            || Site { count: 0, at_stake: 0, example: spot.clone(), example_stake: 0, lead: 0 };
        let site = self.sites.entry(key).or_insert_with(new);
        site.count += count;
        site.at_stake = site.at_stake.saturating_add(at_stake);
        let is_better = if site.example.has_surroundings_of(spot) {
            site.lead = site.lead.saturating_add(at_stake);
            at_stake > site.example_stake
        } else {
            let overtakes = at_stake > site.lead;
            site.lead = site.lead.abs_diff(at_stake);
            overtakes
        };
        if is_better {
            (site.example, site.example_stake) = (spot.clone(), at_stake);
        }
    }

    /// The costliest first.
    pub fn into_sites(self) -> Vec<Site<'t>> {
        let mut sites = Vec::from_iter(self.sites.into_values());
        sites.sort_by_key(|site| (std::cmp::Reverse(site.at_stake), site.example.time));
        sites
    }
}
