//! Puts the hosts of a job on one clock, by what their collectives prove.

mod fit;
mod samples;

use rustc_hash::FxHashMap;
use serde::Serialize;

use self::fit::{Bounds, Fit};
use self::samples::{Samples, Stay};
use super::meeting::{Jobs, MeetingId};
use crate::trace::Trace;
use crate::util::format::{counted, duration, text};

/// For all hosts together, and the least and the most for one.
const MAX_SAMPLES: usize = 1 << 17;
const SAMPLES_OF_HOST: [usize; 2] = [64, 4096];
/// Traces of one host whose clocks began further apart than this are of different boots.
const SAME_BOOT_NS: u64 = 1_000_000_000;

#[derive(Clone, Serialize)]
pub struct HostClock {
    pub host: String,
    /// How far its time of day is ahead of the reference's, at its first collective.
    pub offset_ns: i64,
    /// How much faster it runs, in millionths.
    pub drift_ppm: f64,
    /// `None` for a host that keeps its own time of day.
    pub error_ns: Option<u64>,
    /// How many collectives the estimate rests on.
    pub collectives: usize,
    #[serde(skip)]
    epoch: i64,
    /// Times of its day, and what to add to them.
    #[serde(skip)]
    knots: Vec<(i64, i64)>,
}

impl HostClock {
    fn new(trace: &Trace) -> Self {
        let (host, epoch) = (text(trace.hostname()).into_owned(), trace.epoch());
        Self {
            host,
            offset_ns: 0,
            drift_ppm: 0.0,
            error_ns: None,
            collectives: 0,
            epoch,
            knots: Vec::new(),
        }
    }

    /// The reference's time of day at a time of this host's traces.
    #[inline]
    pub fn aligned(&self, time: u64) -> i64 {
        self.corrected(self.epoch.saturating_add_unsigned(time))
    }

    #[inline]
    fn corrected(&self, time: i64) -> i64 {
        let (Some(&first), Some(&last)) = (self.knots.first(), self.knots.last()) else {
            return time;
        };
        let next = self.knots.partition_point(|knot| knot.0 <= time);
        // Outside the collectives, the drift of the whole run goes on.
        let (from, [early, late]) = match next.checked_sub(1).map(|before| self.knots[before]) {
            None => (first, [first, last]),
            Some(before) => {
                (before, self.knots.get(next).map_or([first, last], |&after| [before, after]))
            }
        };
        let slope =
            late.1.saturating_sub(early.1) as f64 / late.0.saturating_sub(early.0).max(1) as f64;
        time.saturating_add(from.1)
            .saturating_add((slope * time.saturating_sub(from.0) as f64) as i64)
    }

    /// `known` are stays on the reference's clock, each with how far that may be out.
    fn align(
        &mut self,
        own: &[(MeetingId, Stay)],
        known: &FxHashMap<MeetingId, (Stay, u64)>,
    ) -> Option<()> {
        let pairs =
            Vec::from_iter(own.iter().filter_map(|(id, own)| Some((*own, *known.get(id)?))));
        // Times of day are too large for a float, and so is the correction of a clock that was never set.
        let (first, (their_first, _)) = *pairs.first()?;
        let (origin, rough) = (first.entered, their_first.entered.saturating_sub(first.entered));
        let point = |own: i64, theirs: i64| {
            (
                own.saturating_sub(origin) as f64,
                theirs.saturating_sub(own).saturating_sub(rough) as f64,
            )
        };
        let bounds = pairs.iter().map(|&(own, (theirs, error))| Bounds {
            lower: point(own.left, theirs.entered.saturating_sub_unsigned(error)),
            upper: point(own.entered, theirs.left.saturating_add_unsigned(error)),
            likely: point(own.left, theirs.left),
        });
        let Fit { knots, error } = Fit::of(&Vec::from_iter(bounds))?;
        let (first, last) = (knots[0], knots[knots.len() - 1]);
        let slope = (last.1 - first.1) / (last.0 - first.0).max(1.0);
        self.drift_ppm = ((1.0 / (1.0 + slope) - 1.0) * 1e9).round() / 1e3;
        let absolute = |(time, correction): (f64, f64)| {
            (origin.saturating_add(time as i64), rough.saturating_add(correction.round() as i64))
        };
        self.knots = knots.into_iter().map(absolute).collect();
        self.error_ns = Some(error.ceil() as u64);
        (self.offset_ns, self.collectives) = (self.knots[0].1.saturating_neg(), pairs.len());
        Some(())
    }
}

pub struct Clocks {
    pub hosts: Vec<HostClock>,
    /// For each trace, the index of its host.
    of_traces: Vec<usize>,
    reference: Option<usize>,
    /// Some hosts have collectives in common whose times cannot all be true.
    has_contradiction: bool,
}

impl Clocks {
    /// `is_repeat` names the traces of later counter passes, whose collectives are another run's.
    pub fn of(traces: &[Trace], is_repeat: impl Fn(&Trace) -> bool) -> Self {
        let (mut hosts, mut by_name) =
            (Vec::<HostClock>::new(), FxHashMap::<_, Vec<usize>>::default());
        let place = |trace| {
            let namesakes = by_name.entry(Trace::hostname(trace)).or_default();
            let is_same =
                |&&host: &&usize| hosts[host].epoch.abs_diff(trace.epoch()) < SAME_BOOT_NS;
            namesakes.iter().find(is_same).copied().unwrap_or_else(|| {
                namesakes.push(hosts.len());
                hosts.push(HostClock::new(trace));
                hosts.len() - 1
            })
        };
        let of_traces = traces.iter().map(place).collect();
        let mut clocks = Self { hosts, of_traces, reference: None, has_contradiction: false };
        if clocks.hosts.len() > 1 {
            let limit =
                (MAX_SAMPLES / clocks.hosts.len()).clamp(SAMPLES_OF_HOST[0], SAMPLES_OF_HOST[1]);
            let mut samples = Vec::from_iter(clocks.hosts.iter().map(|_| Samples::new(limit)));
            let mut jobs = Jobs::default();
            for (trace, &host) in traces.iter().zip(&clocks.of_traces).filter(|it| !is_repeat(it.0))
            {
                samples[host].add_trace(&trace.for_one_pass(), clocks.hosts[host].epoch, &mut jobs);
            }
            clocks.align(&Vec::from_iter(samples.into_iter().map(Samples::finish)));
        }
        clocks
    }

    /// A host that has no collective in common with the reference is aligned through one that has.
    fn align(&mut self, stays: &[Vec<(MeetingId, Stay)>]) {
        let mut holders = FxHashMap::<MeetingId, Vec<usize>>::default();
        for (host, stays) in stays.iter().enumerate() {
            stays.iter().for_each(|(id, _)| holders.entry(*id).or_default().push(host));
        }
        let meets_others =
            |stays: &Vec<(MeetingId, Stay)>| stays.iter().any(|(id, _)| holders[id].len() > 1);
        let Some(reference) = stays.iter().position(meets_others) else { return };
        let (mut known, mut queue) =
            (FxHashMap::default(), std::collections::VecDeque::from([reference]));
        let mut is_queued = vec![false; stays.len()];
        is_queued[reference] = true;
        while let Some(host) = queue.pop_front() {
            let clock = &mut self.hosts[host];
            if host == reference {
                (clock.error_ns, clock.collectives) = (Some(0), stays[host].len());
            } else if clock.align(&stays[host], &known).is_none() {
                self.has_contradiction = true;
                continue;
            }
            let error = clock.error_ns.unwrap_or(0);
            for &(id, Stay { entered, left }) in &stays[host] {
                let [entered, left] = [entered, left].map(|time| clock.corrected(time));
                known.entry(id).or_insert((Stay { entered, left }, error));
                let others = holders.remove(&id).into_iter().flatten();
                queue.extend(
                    others.filter(|&other| !std::mem::replace(&mut is_queued[other], true)),
                );
            }
        }
        self.reference = Some(reference).filter(|_| self.aligned().count() > 1);
        if self.reference.is_none() {
            self.hosts[reference].error_ns = None;
        }
    }

    /// By the trace's index in the capture.
    pub fn of_trace(&self, index: usize) -> &HostClock {
        &self.hosts[self.of_traces[index]]
    }

    fn aligned(&self) -> impl Iterator<Item = &HostClock> {
        self.hosts.iter().filter(|clock| clock.error_ns.is_some())
    }

    /// The largest of any host that is aligned.
    pub fn error(&self) -> u64 {
        self.aligned().filter_map(|clock| clock.error_ns).max().unwrap_or(0)
    }

    /// Empty for one host.
    pub fn listed(&self) -> Vec<HostClock> {
        if self.hosts.len() > 1 { self.hosts.clone() } else { Vec::new() }
    }

    /// What a reader of times from several hosts should know.
    pub fn notes(&self) -> Vec<String> {
        let aligned = self.reference.map(|reference| {
            let offset = self.aligned().map(|it| it.offset_ns.unsigned_abs()).max().unwrap_or(0);
            let drift = self.aligned().map(|it| it.drift_ppm.abs()).fold(0.0, f64::max);
            format!(
                "the hosts' clocks are aligned with that of {} by their collectives, to within {}; they were \
                 off by up to {}, and drifted by up to {drift:.1} ppm",
                self.hosts[reference].host,
                duration(self.error() as f64),
                duration(offset as f64),
            )
        });
        let apart = (self.hosts.len() - self.aligned().count()) as u64;
        let own = (self.hosts.len() > 1 && apart > 0).then(|| {
            let reason = match self.has_contradiction {
                true => "the times of the collectives contradict each other",
                false => "the trace has no barrier or all-reduce that they share with the others",
            };
            format!(
                "the clocks of {} are not aligned, and keep their own time of day: {reason}",
                counted(apart, "host")
            )
        });
        aligned.into_iter().chain(own).collect()
    }
}
