//! Follows who waits for whom, and names the ranks that wait for nobody.

use std::collections::{BTreeMap, BTreeSet};

use rocprof_rs::job::RankSet;
use rustc_hash::FxHashMap;

use super::deaths;
use super::seats::{Entry, Membership};
use super::standing::{Life, Standing, Wait};
use crate::analysis::meeting::MeetingId;
use crate::trace::communication::{Form, Pattern};

/// An index into the standings, and which of that process's GPUs it is about, if any.
pub type Member = (usize, Option<i32>);

/// In the order of how much they explain.
#[derive(Clone)]
pub enum Reason {
    /// With what the others wait in, if it is missing there.
    Died(Option<usize>),
    /// What it has entered, and what most others have.
    Mismatch { own: Entry, usual: Entry, others: Vec<usize> },
    /// Its GPU work does not finish.
    Kernel(Option<usize>),
    /// It is missing from this hold-up.
    Absent(usize),
    /// The same, because it waits in turn for those who wait for it.
    Deadlock(usize),
    /// It is outside the call that these are in, which all ranks must make but which has no communicator
    /// that we know.
    Aside(Vec<usize>),
    /// Its call does not return, although nobody is missing.
    Call(Option<usize>),
}

/// An exchange that some ranks wait in.
pub struct HoldUp {
    pub entry: Entry,
    pub waiters: Vec<usize>,
    /// Of the rank that has waited longest.
    pub age: u64,
    pub missing: Vec<Member>,
    /// The ranks of its communicator of which the trace cannot tell whether they are there.
    pub unknown: RankSet,
    /// Some of its ranks are through it.
    pub is_left: bool,
}

impl HoldUp {
    /// Any rank could end it.
    pub fn is_wild(&self) -> bool {
        !self.entry.exchange.pattern.is_collective() && self.entry.exchange.peer < 0
    }

    fn awaits_someone(&self) -> bool {
        !self.missing.is_empty() || !self.unknown.is_empty() || self.is_wild()
    }
}

pub struct Blame<'s> {
    standings: &'s [Standing],
    patience: u64,
    members: FxHashMap<u64, Vec<(Member, &'s Membership)>>,
    pub hold_ups: Vec<HoldUp>,
    /// Those that wait for ranks which are still getting on, as a spare rank or a listener does.
    pub idle_waits: Vec<HoldUp>,
    pub suspects: BTreeMap<Member, Reason>,
}

impl Standing {
    /// Whether something of this age counts as stuck. Of a process that is gone, the age is not known.
    pub fn has_stood(&self, age: u64, patience: u64) -> bool {
        age >= patience || self.life != Life::Running
    }

    fn is_getting_on(&self, patience: u64) -> bool {
        self.is_seen && !self.has_stood(self.quiet, patience)
    }

    fn can_be_told(&self) -> bool {
        self.is_seen && !self.has_gaps
    }

    /// RCCL's kernels wait for other ranks, and so are no cause.
    fn has_stuck_kernel(&self, patience: u64) -> bool {
        let is_own = |name: &str| !name.starts_with("ncclDevKernel");
        self.kernel.as_ref().is_some_and(|it| {
            it.serves.is_none() && is_own(&it.name) && self.has_stood(it.age, patience)
        })
    }
}

impl<'s> Blame<'s> {
    pub fn of(standings: &'s [Standing], patience: u64) -> Self {
        let mut members = FxHashMap::<_, Vec<_>>::default();
        for (index, standing) in standings.iter().enumerate() {
            for (&(communicator, agent), membership) in &standing.seats.memberships {
                members.entry(communicator).or_default().push(((index, agent), membership));
            }
        }
        members.values_mut().for_each(|all| all.sort_by_key(|(_, membership)| membership.rank));
        let mut blame = Self {
            standings,
            patience,
            members,
            hold_ups: Vec::new(),
            idle_waits: Vec::new(),
            suspects: BTreeMap::new(),
        };
        let dead = deaths::find(standings);
        blame.find_hold_ups(&dead);
        blame.set_idle_waits_aside();
        blame.find_laggards();
        blame.find_mismatches();
        blame.follow_waits(&dead);
        blame.find_the_rest(&dead);
        blame
    }

    fn find_hold_ups(&mut self, dead: &BTreeSet<usize>) {
        let mut places = FxHashMap::<MeetingId, usize>::default();
        for (index, standing) in
            self.standings.iter().enumerate().filter(|it| !dead.contains(&it.0))
        {
            let mut is_explained = false;
            let waits =
                standing.waits.iter().filter(|wait| standing.has_stood(wait.age, self.patience));
            for Wait { entry, age, is_guessed } in waits {
                let known =
                    places.get(&entry.meeting()).filter(|_| entry.exchange.pattern.is_collective());
                let place = known.copied().unwrap_or(self.hold_ups.len());
                if place == self.hold_ups.len() {
                    let hold_up = self.hold_up(entry);
                    if *is_guessed && (is_explained || hold_up.missing.is_empty()) {
                        continue;
                    }
                    places.extend(
                        entry.exchange.pattern.is_collective().then(|| (entry.meeting(), place)),
                    );
                    self.hold_ups.push(hold_up);
                }
                let hold_up = &mut self.hold_ups[place];
                hold_up.waiters.push(index);
                hold_up.age = hold_up.age.max(*age);
                is_explained |= !is_guessed && hold_up.awaits_someone();
            }
        }
        for hold_up in
            self.hold_ups.iter_mut().filter(|it| it.entry.exchange.pattern.is_collective())
        {
            let absent = hold_up.missing.len() as u64 + hold_up.unknown.count();
            hold_up.is_left =
                hold_up.waiters.len() as u64 + absent < hold_up.entry.exchange.size as u64;
        }
    }

    fn set_idle_waits_aside(&mut self) {
        let Self { standings, patience, members, hold_ups, .. } = self;
        let moves = |member: &Member| standings[member.0].is_getting_on(*patience);
        let mut moving = FxHashMap::default();
        let is_idle = |hold_up: &mut HoldUp| {
            if hold_up.is_wild() {
                let communicator = hold_up.entry.exchange.communicator;
                let any = || {
                    members.get(&communicator).is_some_and(|all| all.iter().any(|it| moves(&it.0)))
                };
                return *moving.entry(communicator).or_insert_with(any);
            }
            let some_move = hold_up.missing.extract_if(.., |it| moves(it)).count() > 0;
            some_move && !hold_up.awaits_someone()
        };
        self.idle_waits = hold_ups.extract_if(.., is_idle).collect();
    }

    fn hold_up(&self, entry: &Entry) -> HoldUp {
        let (exchange, id) = (entry.exchange, entry.meeting());
        let mut members = self.members.get(&exchange.communicator).map_or(&[][..], Vec::as_slice);
        let mut wanted = RankSet::new([0..=exchange.size as u32 - 1]);
        if !exchange.pattern.is_collective() {
            let [first, end] = [0, 1].map(|more| {
                members.partition_point(|it| it.1.rank < exchange.peer.saturating_add(more))
            });
            members = &members[first..end];
            wanted = u32::try_from(exchange.peer).into_iter().collect();
        }
        let has_come = |membership: &Membership| match exchange.pattern {
            pattern if pattern.is_collective() => Some(membership.reached(id.series) >= id.index),
            Pattern::Send => {
                Some(membership.messages(Pattern::Receive, exchange.rank)? >= exchange.sequence)
            }
            _ => Some(membership.messages(Pattern::Send, exchange.rank)? >= exchange.sequence),
        };
        let (mut missing, mut told) = (Vec::new(), Vec::new());
        for &(member, membership) in members {
            let has_come = has_come(membership).unwrap_or(false);
            if has_come || self.standings[member.0].can_be_told() {
                told.push(membership.rank as u32);
                missing.extend((!has_come).then_some(member));
            }
        }
        let mut unknown = wanted.without(&told.into_iter().collect());
        if exchange.pattern == Pattern::Create && exchange.sequence == 0 {
            self.find_unjoined(exchange.size as u32, &mut unknown, &mut missing);
        }
        HoldUp {
            entry: entry.clone(),
            waiters: Vec::new(),
            age: 0,
            missing,
            unknown,
            is_left: false,
        }
    }

    /// A rank that has not begun to join has no number in the communicator yet. If that is for the whole
    /// job, it is taken to be its number there.
    fn find_unjoined(&self, size: u32, unknown: &mut RankSet, missing: &mut Vec<Member>) {
        let mut by_rank = BTreeMap::new();
        for (index, standing) in self.standings.iter().enumerate() {
            standing.rank.into_iter().for_each(|rank| _ = by_rank.entry(rank).or_insert(index));
        }
        if by_rank.last_key_value().is_some_and(|(&last, _)| last < size) {
            by_rank.retain(|&rank, index| {
                let standing = &self.standings[*index];
                unknown.contains(rank) && standing.can_be_told() && !standing.seats.is_short
            });
            missing.extend(by_rank.values().map(|&index| (index, None)));
            *unknown = unknown.without(&by_rank.into_keys().collect());
        }
    }

    /// RCCL's calls return at once, and some of its kernels too, so a rank can be behind unwaited for.
    fn find_laggards(&mut self) {
        let awaited =
            BTreeSet::from_iter(self.hold_ups.iter().map(|it| it.entry.exchange.communicator));
        let mut found = Vec::new();
        for (&communicator, members) in self.members.iter().filter(|it| !awaited.contains(it.0)) {
            let of_rccl =
                || members.iter().filter(|((_, agent), it)| agent.is_some() && it.is_joined);
            let told = of_rccl().filter(|((index, _), _)| self.standings[*index].can_be_told());
            let Some(least) = told.map(|(_, membership)| membership.reached(0)).min() else {
                continue;
            };
            let ahead = || of_rccl().filter(|(_, membership)| membership.reached(0) > least);
            let standings = || of_rccl().map(|((index, _), _)| &self.standings[*index]);
            let stands = standings().all(|it| it.has_stood(it.quiet, self.patience))
                && standings().any(|it| it.life != Life::Exited);
            let entries = ahead().flat_map(|(_, membership)| &membership.recent);
            let next = entries
                .filter(|it| it.exchange.sequence > least)
                .min_by_key(|it| it.exchange.sequence);
            if let Some(next) = next.filter(|_| stands) {
                let waiters = Vec::from_iter(ahead().map(|((index, _), _)| *index));
                let age =
                    waiters.iter().map(|&index| self.standings[index].quiet).min().unwrap_or(0);
                found.push((
                    communicator,
                    HoldUp { waiters, age, is_left: true, ..self.hold_up(next) },
                ));
            }
        }
        found.sort_by_key(|(communicator, _)| *communicator);
        self.hold_ups.extend(found.into_iter().map(|(_, hold_up)| hold_up));
    }

    fn find_mismatches(&mut self) {
        let goes_on =
            |((index, _), _): &(Member, &Membership)| self.standings[*index].life != Life::Exited;
        for members in self.members.values().filter(|members| members.iter().any(goes_on)) {
            let mut by_sequence = BTreeMap::<u64, BTreeMap<_, Vec<(Member, &Entry)>>>::new();
            for (member, membership) in members {
                // RCCL's host can be many calls ahead of the kernel that hangs.
                let waits = self.standings[member.0].waits.iter().map(|wait| &wait.entry);
                let own = |entry: &&Entry| {
                    membership.recent.iter().any(|it| {
                        (it.exchange.communicator, it.agent)
                            == (entry.exchange.communicator, entry.agent)
                    })
                };
                let is_older = |entry: &&Entry| {
                    entry.repeat == 0
                        && membership
                            .recent
                            .front()
                            .is_some_and(|it| entry.exchange.sequence < it.exchange.sequence)
                };
                let older = waits
                    .filter(own)
                    .filter(is_older)
                    .filter(|it| it.exchange.pattern.is_collective());
                for entry in older.chain(&membership.recent) {
                    let variants = by_sequence.entry(entry.exchange.sequence).or_default();
                    variants.entry(entry.signature()).or_default().push((*member, entry));
                }
            }
            let Some(variants) = by_sequence.into_values().find(|variants| variants.len() > 1)
            else {
                continue;
            };
            let mut variants = Vec::from_iter(variants.into_values());
            // Of two that are equally common, the one that has given up is the odd one.
            variants.sort_by_key(|it| {
                (std::cmp::Reverse(it.len()), it[0].1.exchange.pattern == Pattern::Finalize)
            });
            let is_tie = variants[0].len() == variants[1].len()
                && variants[1][0].1.exchange.pattern != Pattern::Finalize;
            for (place, variant) in variants.iter().enumerate().skip(usize::from(!is_tie)) {
                let other = &variants[usize::from(place == 0)];
                for &(member, own) in variant {
                    // Of thousands, a few are enough to name.
                    let others = other
                        .iter()
                        .take(4096 / variant.len().min(4096))
                        .map(|((index, _), _)| *index)
                        .collect();
                    self.suspects.insert(
                        member,
                        Reason::Mismatch { own: own.clone(), usual: other[0].1.clone(), others },
                    );
                }
            }
        }
    }

    fn follow_waits(&mut self, dead: &BTreeSet<usize>) {
        let mut waits_in = FxHashMap::<usize, Vec<usize>>::default();
        let mut missed_in = FxHashMap::<usize, Vec<usize>>::default();
        for (place, hold_up) in
            self.hold_ups.iter().enumerate().filter(|(_, it)| it.awaits_someone())
        {
            hold_up
                .waiters
                .iter()
                .for_each(|&waiter| waits_in.entry(waiter).or_default().push(place));
            hold_up
                .missing
                .iter()
                .for_each(|member| missed_in.entry(member.0).or_default().push(place));
        }
        // The largest first, so that a suspect is named with the hold-up that matters most.
        let mut order = Vec::from_iter(0..self.hold_ups.len());
        order.sort_by_key(|&place| std::cmp::Reverse(self.hold_ups[place].waiters.len()));
        let mut explained = Vec::from_iter(self.suspects.keys().map(|member| member.0));
        for &place in &order {
            let hold_up = &self.hold_ups[place];
            for &member in &hold_up.missing {
                // One process can drive several GPUs, and then misses itself.
                if waits_in.get(&member.0).is_none_or(|own| own.contains(&place)) {
                    let reason =
                        match &self.standings[member.0] {
                            _ if dead.contains(&member.0) => Reason::Died(Some(place)),
                            it if it.has_stuck_kernel(self.patience) => Reason::Kernel(Some(place)),
                            it if it.kernel.as_ref().is_some_and(|it| {
                                it.serves.is_some() && it.age >= self.patience
                            }) && !waits_in.contains_key(&member.0) =>
                            {
                                Reason::Kernel(Some(place))
                            }
                            _ => Reason::Absent(place),
                        };
                    self.suspects.entry(member).or_insert(reason);
                    explained.push(member.0);
                }
            }
            if !hold_up.unknown.is_empty() {
                explained.extend(&hold_up.waiters);
            }
        }
        // Whoever waits for an explained rank is explained too. The rest lead to a cycle.
        let mut is_settled = vec![false; self.hold_ups.len()];
        while let Some(index) = explained.pop() {
            for place in missed_in.remove(&index).into_iter().flatten() {
                if !std::mem::replace(&mut is_settled[place], true) {
                    explained.extend(&self.hold_ups[place].waiters);
                }
            }
        }
        order.retain(|&place| !is_settled[place] && !self.hold_ups[place].missing.is_empty());
        // A rank that nobody waits for is not on the cycle.
        order.retain(|&place| {
            self.hold_ups[place].waiters.iter().any(|it| missed_in.contains_key(it))
        });
        let most = order.first().map_or(0, |&place| self.hold_ups[place].waiters.len());
        for &place in order.iter().filter(|&&place| self.hold_ups[place].waiters.len() == most) {
            for &member in &self.hold_ups[place].missing {
                self.suspects.entry(member).or_insert(Reason::Deadlock(place));
            }
        }
        for (index, standing) in self.standings.iter().enumerate() {
            if standing.has_stuck_kernel(self.patience)
                && !waits_in.contains_key(&index)
                && !dead.contains(&index)
            {
                self.name(index, Reason::Kernel(None));
            }
        }
    }

    fn name(&mut self, index: usize, reason: Reason) {
        if self.suspects.range((index, None)..(index + 1, None)).next().is_none() {
            self.suspects.insert((index, None), reason);
        }
    }

    /// The suspects that nobody is seen to miss.
    fn find_the_rest(&mut self, dead: &BTreeSet<usize>) {
        dead.iter().for_each(|&index| self.name(index, Reason::Died(None)));
        if !self.suspects.is_empty() {
            return;
        }
        for place in 0..self.hold_ups.len() {
            let hold_up = &self.hold_ups[place];
            // If all are inside, none stands out.
            if !hold_up.awaits_someone()
                && (hold_up.is_left || !hold_up.entry.exchange.pattern.is_collective())
            {
                let reason = if hold_up.entry.exchange.form == Form::Queued {
                    Reason::Kernel
                } else {
                    Reason::Call
                };
                hold_up
                    .waiters
                    .clone()
                    .into_iter()
                    .for_each(|index| self.name(index, reason(Some(place))));
            }
        }
        if self.hold_ups.is_empty() {
            self.find_long_calls();
        }
    }

    fn find_long_calls(&mut self) {
        let idle = BTreeSet::from_iter(self.idle_waits.iter().flat_map(|it| it.waiters.clone()));
        let mut by_call = BTreeMap::<&str, Vec<usize>>::new();
        for (index, it) in self.standings.iter().enumerate().filter(|it| !idle.contains(&it.0)) {
            if let Some(call) =
                it.call.as_ref().filter(|call| it.has_stood(call.age, self.patience))
            {
                by_call.entry(&call.name).or_default().push(index);
            }
        }
        let needs_all =
            |name: &str| ["MPI_Init", "MPI_File", "MPI_Win"].iter().any(|it| name.starts_with(it));
        let joint = by_call.iter().filter(|it| needs_all(it.0)).max_by_key(|it| it.1.len());
        if let Some((name, waiters)) = joint {
            let is_outside = |it: &Standing| {
                it.rank.is_some()
                    && it.can_be_told()
                    && it.call.as_ref().is_none_or(|call| *call.name != **name)
            };
            let outside = Vec::from_iter(
                (0..self.standings.len()).filter(|&it| is_outside(&self.standings[it])),
            );
            if outside.len() < waiters.len() {
                let few = &waiters[..waiters.len().min(4096 / outside.len().max(1))];
                outside.into_iter().for_each(|index| self.name(index, Reason::Aside(few.to_vec())));
            }
        }
        if self.suspects.is_empty() {
            by_call.into_values().flatten().for_each(|index| self.name(index, Reason::Call(None)));
        }
    }
}
