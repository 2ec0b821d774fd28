//! What a rule's calls have cost: the time without a kernel before their thread's next one.
//!
//! A call that waits for a busy GPU costs nothing while that works. Nor can taking it away save
//! more than the call and its copy have lasted. So the stake is the lesser of the two times.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::analysis::advice::calls::{HostCall, Kind};
use crate::analysis::advice::tally::{Spot, Tally};
use crate::analysis::advice::watcher::Verdict;
use crate::trace::Operation;

/// So many rounds make a loop.
const MIN_ROUNDS: u64 = 10;
/// So many repeats make one without any kernel.
const MIN_REPEATS: u64 = 16;
/// Of the time from the first kernel to the last.
const MIN_PER_MILLE: u64 = 5;
/// More than a host gets ahead of its GPUs. What is left past that is of threads that have ended.
const MAX_OPEN: usize = 4096;
const MAX_PARTS: usize = 16;

/// The calls of one round that have the same function and stack.
struct Part<'t> {
    spot: Spot<'t>,
    is_repeat: bool,
    calls: u64,
    bytes: u64,
    time: u64,
}

/// A thread's calls between two of its launches.
struct Round<'t> {
    parts: Vec<Part<'t>>,
    /// When the last call began, and when the last call or copy ended.
    last: Range<u64>,
    /// How long the copies took outside of the calls.
    copying: u64,
    is_closed: bool,
}

#[derive(Default)]
struct Gpu<'t> {
    /// When it last ran out of kernels.
    idle_since: Option<u64>,
    /// The calls before the kernels that it has run since.
    due: Option<Round<'t>>,
}

#[derive(Default)]
pub struct Cost<'t> {
    pub tally: Tally<'t>,
    pub bytes: u64,
    rounds: u64,
    repeats: u64,
    costliest_round: u64,
    /// The stake outside of the time from the first kernel to the last.
    outside: u64,
}

#[derive(Default)]
pub struct Delays<'t> {
    /// A round with fewer calls does not count.
    min_calls: u64,
    /// By thread and start.
    open: BTreeMap<(u32, u64), Round<'t>>,
    gpus: FxHashMap<usize, Gpu<'t>>,
    kernels: Option<Range<u64>>,
    /// The rounds between kernels, whether or not they have let a GPU run dry.
    turns: u64,
    cost: Cost<'t>,
}

impl<'t> Round<'t> {
    /// A copy that ends during a call is shown before it. The time they share is the call's.
    fn extend_by_call(&mut self, Range { start, end }: Range<u64>) {
        self.copying = self.copying.saturating_sub(self.last.end.min(end).saturating_sub(start));
        self.last = start..end.max(self.last.end);
    }

    fn extend_by_copy(&mut self, Range { start, end }: Range<u64>) {
        self.copying = self.copying.saturating_add(end.saturating_sub(start.max(self.last.end)));
        self.last.end = end.max(self.last.end);
    }

    fn add(&mut self, part: Part<'t>) {
        let key = |it: &Part<'t>| (it.spot.stack, it.is_repeat, it.spot.name.as_ptr());
        let known = self.parts.iter().position(|known| key(known) == key(&part));
        match known.or((self.parts.len() == MAX_PARTS).then_some(MAX_PARTS - 1)) {
            Some(index) => {
                let Part { calls, bytes, time, .. } = &mut self.parts[index];
                *calls += part.calls;
                *bytes = bytes.saturating_add(part.bytes);
                *time = time.saturating_add(part.time);
            }
            None => self.parts.push(part),
        }
    }
}

impl<'t> Delays<'t> {
    pub fn new(min_calls: u64) -> Self {
        Self { min_calls, ..Self::default() }
    }

    /// A repeat is part of a loop by its own evidence. Other calls count only between two kernels,
    /// since those before the first prepare the work, and those after the last fetch its results.
    pub fn add(&mut self, call: &HostCall<'t>, bytes: u64, is_repeat: bool) {
        let HostCall { tid, start, end, .. } = *call;
        let time = end.saturating_sub(start);
        let part = Part { spot: call.spot.clone(), is_repeat, calls: 1, bytes, time };
        if let Some(round) = self.latest(tid, u64::MAX).filter(|round| !round.is_closed) {
            round.extend_by_call(start..end);
            return round.add(part);
        }
        if self.open.len() == MAX_OPEN {
            self.open.clear();
        }
        let round = Round { parts: vec![part], last: start..end, copying: 0, is_closed: false };
        self.open.insert((tid, start), round);
    }

    /// To be shown every call.
    #[inline]
    pub fn call(&mut self, call: &HostCall<'t>) {
        if !self.open.is_empty() && matches!(call.kind, Kind::Launch | Kind::GraphLaunch) {
            self.latest(call.tid, u64::MAX).into_iter().for_each(|round| round.is_closed = true);
        }
    }

    fn latest(&mut self, tid: u32, time: u64) -> Option<&mut Round<'t>> {
        self.open.range_mut((tid, 0)..=(tid, time)).next_back().map(|(_, round)| round)
    }

    /// To be shown every operation.
    #[inline]
    pub fn operation(&mut self, operation: &Operation<'t>) {
        let Operation { tid, start, end, launched, .. } = *operation;
        let launched = launched.filter(|_| !self.open.is_empty());
        if !operation.is_kernel() {
            if let Some(time) = launched
                && let Some(round) = self.latest(tid, time).filter(|it| time <= it.last.start)
            {
                round.extend_by_copy(operation.idle_since.unwrap_or(start)..end);
            }
            return;
        }
        let is_first = self.kernels.is_none();
        let kernels = self.kernels.get_or_insert(start..end);
        kernels.end = end.max(kernels.end);
        let gpu = self.gpus.entry(operation.gpu).or_default();
        while let Some(time) = launched
            && let Some((&key, _)) = self.open.range((tid, 0)..(tid, time)).next()
            && let Some(round) = self.open.remove(&key)
        {
            let calls = round.parts.iter().map(|part| part.calls).sum::<u64>();
            self.turns += u64::from(!is_first && calls >= self.min_calls);
            match &mut gpu.due {
                Some(due) => {
                    due.copying = due.copying.saturating_add(round.copying);
                    round.parts.into_iter().for_each(|part| due.add(part));
                }
                None => gpu.due = Some(round),
            }
        }
        // Only when the GPU runs out of kernels again is it known how long it had none before.
        if let Some(busy_since) = operation.kernels_since {
            let idle_since = gpu.idle_since.replace(end);
            if let Some(round) = gpu.due.take() {
                let lull = busy_since.saturating_sub(idle_since.unwrap_or(0));
                self.cost.add(round, lull, idle_since.is_some(), self.min_calls);
            }
        }
    }

    /// `None` unless the calls are in a loop, and cost something beside the kernels.
    pub fn conclude(self, verdict: &mut Verdict) -> Option<Cost<'t>> {
        let Self { min_calls, open, kernels, turns, mut cost, .. } = self;
        let kernels = kernels.unwrap_or_default();
        for round in open.into_values() {
            let lull = round.last.end.saturating_sub(kernels.end);
            cost.add(round, lull, false, min_calls);
        }
        verdict.is_slight = turns >= MIN_ROUNDS || cost.repeats >= MIN_REPEATS;
        // One costly round may be a program's start, or the system's doing.
        let habitual = match cost {
            Cost { repeats: MIN_REPEATS.., rounds: ..MIN_ROUNDS, .. } => cost.tally.at_stake,
            Cost { rounds: MIN_ROUNDS.., .. } => {
                cost.tally.at_stake.saturating_sub(cost.costliest_round)
            }
            _ => 0,
        };
        let span = kernels.end - kernels.start;
        verdict.span = verdict.span.max(span.saturating_add(cost.outside));
        (habitual > span / 1000 * MIN_PER_MILLE).then_some(cost)
    }
}

impl<'t> Cost<'t> {
    fn add(&mut self, mut round: Round<'t>, lull: u64, is_between_kernels: bool, min_calls: u64) {
        round.parts.retain(|part| is_between_kernels || part.is_repeat);
        let sum =
            |figure: fn(&Part) -> u64| round.parts.iter().map(figure).fold(0, u64::saturating_add);
        if sum(|part| part.calls) < min_calls.max(1) {
            return;
        }
        let in_calls = sum(|part| part.time);
        let at_stake = lull.min(in_calls.saturating_add(round.copying));
        for Part { spot, is_repeat, calls, bytes, time } in &round.parts {
            let share = u128::from(at_stake) * u128::from(*time) / u128::from(in_calls.max(1));
            self.tally.add_many(spot, *calls, share as u64);
            self.bytes = self.bytes.saturating_add(*bytes);
            self.repeats += if *is_repeat { *calls } else { 0 };
        }
        match is_between_kernels {
            true => self.rounds += 1,
            false => self.outside = self.outside.saturating_add(at_stake),
        }
        self.costliest_round = self.costliest_round.max(at_stake);
    }
}

#[cfg(test)]
mod tests {
    use super::Round;

    #[test]
    fn the_time_that_a_copy_shares_with_a_later_call_counts_once() {
        let mut round = Round { parts: Vec::new(), last: 0..10, copying: 0, is_closed: false };
        round.extend_by_copy(5..50);
        round.extend_by_call(20..60);
        assert_eq!(round.copying, 10);
        round.extend_by_copy(50..65);
        round.extend_by_call(70..80);
        assert_eq!(round.copying, 15);
    }
}
