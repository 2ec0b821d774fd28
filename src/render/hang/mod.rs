//! The result of `hang` as text and as JSON.

mod words;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::rc::Rc;
use std::time::Duration;

use rocprof_rs::job::RankSet;
use serde::Serialize;

use super::table::write_lines;
use crate::analysis::hang::{Blame, Life, Open, Reason, Scene, Standing};
use crate::util::format::{counted, duration};

const FORMAT: &str = "rocprof-rs hang";
/// Rises only when a reader of the last version would misread the file. New keys do not raise it.
const VERSION: u64 = 1;
/// With these, the text fits a screen.
const MAX_SUSPECTS: usize = 4;
const MAX_GROUPS: usize = 5;
const MAX_NOTES: usize = 3;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Stuck,
    NotStuck,
    /// Nothing is seen to be stuck, but not all is seen.
    Unknown,
}

#[derive(Serialize)]
pub struct Report {
    format: &'static str,
    version: u64,
    pub verdict: Verdict,
    /// Some process is known to run.
    running: bool,
    #[serde(skip)]
    headline: String,
    suspects: Vec<Suspect>,
    /// The largest first.
    groups: Vec<Group>,
    out_of_reach: Vec<Unseen>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Suspect {
    rank: Option<u32>,
    host: Rc<str>,
    pid: u32,
    reason: &'static str,
    explanation: String,
    call: Option<Open>,
    kernel: Option<Open>,
    #[serde(skip)]
    lines: Vec<String>,
}

/// Processes that stand in the same place. Its times are the shortest of theirs.
#[derive(Serialize)]
struct Group {
    ranks: Vec<u32>,
    processes: usize,
    state: Life,
    call: Option<Open>,
    kernel: Option<Open>,
    last_collective: Option<String>,
    #[serde(skip)]
    who: String,
}

#[derive(Serialize)]
struct Unseen {
    host: Rc<str>,
    ranks: Vec<u32>,
    reason: String,
}

impl Report {
    pub fn of(scene: &Scene, patience: Duration, mut notes: Vec<String>) -> Self {
        let standings = &scene.standings[..];
        let blame = Blame::of(standings, patience.as_nanos().try_into().unwrap_or(u64::MAX));
        let (suspects, out_of_reach) = (suspects(&blame, standings), out_of_reach(scene));
        let running = standings.iter().any(|it| it.life == Life::Running);
        let has_ended = standings.iter().all(|it| matches!(it.life, Life::Killed | Life::Exited));
        let stuck_kernel = |it: &Standing| {
            it.kernel
                .as_ref()
                .is_some_and(|kernel| it.has_stood(kernel.age, patience.as_nanos() as u64))
        };
        let is_stuck = !suspects.is_empty()
            || !blame.hold_ups.is_empty()
            || standings.iter().any(stuck_kernel);
        let (verdict, headline) =
            match (is_stuck, out_of_reach.is_empty() && scene.damage.is_empty()) {
                (true, _) if running => (Verdict::Stuck, "The job is stuck.".to_owned()),
                (true, _) if has_ended => {
                    (Verdict::Stuck, "The job has ended, and left work unfinished.".to_owned())
                }
                (true, _) => {
                    (Verdict::Stuck, "The job was stuck when it was last seen.".to_owned())
                }
                (false, false) if standings.iter().all(|it| !it.is_seen) => {
                    (Verdict::Unknown, "No process can be seen from here.".to_owned())
                }
                (false, false) => (
                    Verdict::Unknown,
                    "Nothing is stuck among the ranks that can be seen.".to_owned(),
                ),
                (false, true) if standings.is_empty() => {
                    (Verdict::Unknown, "No process has recorded anything yet.".to_owned())
                }
                (false, true) if running && !blame.idle_waits.is_empty() => (
                    Verdict::NotStuck,
                    "Nothing is stuck: the ranks that others wait for are getting on.".to_owned(),
                ),
                (false, true) if running => {
                    let patience = duration(patience.as_nanos() as f64);
                    (
                        Verdict::NotStuck,
                        format!(
                            "Nothing is stuck: no recorded call or kernel has taken {patience}."
                        ),
                    )
                }
                (false, true) => (
                    Verdict::NotStuck,
                    "Nothing is stuck: no process was left inside a call or a kernel.".to_owned(),
                ),
            };
        for hold_up in blame
            .hold_ups
            .iter()
            .filter(|it| it.missing.is_empty() || !it.unknown.is_empty())
            .take(MAX_NOTES)
        {
            let what = words::hold_up(hold_up, standings);
            if !hold_up.unknown.is_empty() {
                let unknown = words::ranks(&hold_up.unknown);
                notes.push(format!(
                    "{what}, also needs its {unknown}: not traced, paused or out of reach"
                ));
            } else if suspects.is_empty() && !hold_up.is_wild() {
                notes.push(format!(
                    "no rank is seen to be missing from {what}; the network may be the cause"
                ));
            }
        }
        notes.extend(blame.idle_waits.iter().take(MAX_NOTES).map(|it| {
            format!(
                "{}, needs a rank that is busy with other exchanges",
                words::hold_up(it, standings)
            )
        }));
        let is_job = standings.iter().any(|it| it.rank != standings[0].rank);
        let hints = [
            (
                is_job && !scene.communicates,
                "the trace has no calls of MPI or RCCL; record with --mpi-trace --runtime-trace",
            ),
            (
                !is_stuck && standings.iter().any(|it| it.life == Life::Killed),
                "processes were killed, and the trace does not show which was first or why",
            ),
            (is_stuck && !scene.has_stacks, "for the lines of the calls, record with --stacks=all"),
            (
                is_stuck && has_ended,
                "a job that was stopped while it was healthy also leaves some ranks behind",
            ),
        ];
        notes.extend(
            hints.iter().filter(|(applies, _)| *applies).map(|(_, hint)| (*hint).to_owned()),
        );
        notes.extend(
            scene.damage.iter().take(MAX_NOTES).map(|damage| format!("cannot be read: {damage}")),
        );
        let (format, version, groups) = (FORMAT, VERSION, groups(standings));
        Self { format, version, verdict, running, headline, suspects, groups, out_of_reach, notes }
    }

    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let mut lines = vec![self.headline.clone()];
        let mut section = |title: &str, entries: Vec<Vec<String>>, most: usize| {
            let more = entries.len().checked_sub(most).filter(|&more| more > 0);
            lines.extend(
                [String::new(), title.to_owned()].into_iter().filter(|_| !entries.is_empty()),
            );
            for entry in entries.iter().take(most) {
                let indent =
                    |(index, line)| format!("{}{line}", if index == 0 { "  " } else { "      " });
                lines.extend(entry.iter().enumerate().map(indent));
            }
            lines.extend(more.map(|more| format!("  and {more} more; --format json lists all")));
        };
        section(
            "Suspects",
            self.suspects.iter().map(|it| it.lines.clone()).collect(),
            MAX_SUSPECTS,
        );
        section(
            "Where the ranks stand",
            self.groups.iter().map(Group::lines).collect(),
            MAX_GROUPS,
        );
        let unseen = self.out_of_reach.iter().map(|it| {
            let ranks = RankSet::from_iter(it.ranks.iter().copied());
            let ranks = if ranks.is_empty() {
                String::new()
            } else {
                format!(" ({})", words::ranks(&ranks))
            };
            vec![format!("{}{ranks}: {}", it.host, it.reason)]
        });
        section("Out of reach", unseen.collect(), MAX_NOTES);
        lines.extend((!self.notes.is_empty()).then(String::new));
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        write_lines(out, &lines)
    }
}

fn suspects(blame: &Blame, standings: &[Standing]) -> Vec<Suspect> {
    let mut all = Vec::from_iter(&blame.suspects);
    all.sort_by_key(|&(&(index, agent), reason)| {
        let weight = [matches!(reason, Reason::Died(_)), matches!(reason, Reason::Mismatch { .. })];
        (Reverse(weight), words::rank_of(&standings[index], agent), index)
    });
    // A rank that is missing from both APIs is named once.
    let mut named = std::collections::BTreeSet::new();
    all.retain(|&(&(index, agent), _)| {
        named.insert((index, words::rank_of(&standings[index], agent)))
    });
    let describe = |(&member, reason): (&(usize, Option<i32>), &Reason)| {
        let standing @ Standing { host, pid, .. } = &standings[member.0];
        let rank = words::rank_of(standing, member.1);
        let mut lines = words::explanation(member, reason, standings, &blame.hold_ups);
        let name = rank.map_or(format!("Process {pid} on {host}"), |rank| {
            format!("Rank {rank} (process {pid} on {host})")
        });
        lines[0] = format!("{name} {}", lines[0]);
        let (call, kernel) = (standing.call.clone(), standing.kernel.clone());
        Suspect {
            rank,
            host: Rc::clone(host),
            pid: *pid,
            reason: reason.name(),
            explanation: lines.join(" "),
            call,
            kernel,
            lines,
        }
    };
    all.into_iter().map(describe).collect()
}

fn groups(standings: &[Standing]) -> Vec<Group> {
    let mut places = BTreeMap::<_, Vec<&Standing>>::new();
    for standing in standings.iter().filter(|it| it.is_seen) {
        let place = |open: &Option<Open>| open.as_ref().map(words::open);
        // The parts of a split have other ids, and stand in the same place all the same.
        let last = standing
            .seats
            .last_collective
            .as_ref()
            .map(|it| (it.function.clone(), it.exchange.sequence, it.repeat, it.signature()));
        places
            .entry((standing.life, place(&standing.call), place(&standing.kernel), last))
            .or_default()
            .push(standing);
    }
    let group = |members: Vec<&Standing>| {
        let shortest = |open: fn(&Standing) -> &Option<Open>| {
            members.iter().filter_map(|it| open(it).clone()).min_by_key(|it| it.age)
        };
        let mut ranks = Vec::from_iter(members.iter().filter_map(|it| it.rank));
        ranks.sort_unstable();
        ranks.dedup();
        let last = members[0].seats.last_collective.as_ref();
        let is_shared = members.iter().all(|it| {
            it.seats.last_collective.as_ref().map(|it| it.meeting()) == last.map(|it| it.meeting())
        });
        let last = last.map(|it| match is_shared {
            true => words::exchange(it),
            false => format!("{} #{} of several communicators", it.function, it.exchange.sequence),
        });
        Group {
            ranks,
            processes: members.len(),
            state: members[0].life,
            call: shortest(|it| &it.call),
            kernel: shortest(|it| &it.kernel),
            last_collective: last,
            who: words::who(members.iter().copied()),
        }
    };
    let mut groups = Vec::from_iter(places.into_values().map(group));
    groups.sort_by_key(|group| (Reverse(group.processes), group.ranks.first().copied()));
    // The odd ones out matter most, so the text has the largest group and then the smallest.
    if groups.len() > MAX_GROUPS {
        groups[1..].sort_by_key(|group| group.processes);
    }
    groups
}

impl Group {
    fn lines(&self) -> Vec<String> {
        let state = match self.state {
            Life::Running => "",
            Life::Unknown => ", when last seen",
            Life::Killed => ", when killed",
            Life::Exited => ", exited",
        };
        let timed =
            |open: &Open| format!("{}{}", words::open(open), words::since(open.age, self.state));
        let call = match (&self.call, self.state) {
            (_, Life::Exited) => String::new(),
            (Some(call), _) => format!(": in {}", timed(call)),
            (None, _) => ": outside every recorded call".to_owned(),
        };
        let kernel = self.kernel.as_ref().map(|kernel| format!("in flight: {}", timed(kernel)));
        let last = self.last_collective.as_ref().map(|last| format!("last collective: {last}"));
        [Some(format!("{}{state}{call}", self.who)), kernel, last].into_iter().flatten().collect()
    }
}

fn out_of_reach(scene: &Scene) -> Vec<Unseen> {
    let mut hosts = BTreeMap::<_, Vec<&Standing>>::new();
    for standing in scene.standings.iter().filter(|it| !it.is_seen || it.life == Life::Unknown) {
        hosts.entry(&standing.host).or_default().push(standing);
    }
    let describe = |(host, members): (&Rc<str>, Vec<&Standing>)| {
        let is_seen = members.iter().all(|it| it.is_seen);
        let reason = match scene.beats.get(host) {
            _ if members.iter().all(|it| it.life == Life::Running) => {
                "its last events are not in the folder yet, since it is still getting on".to_owned()
            }
            Some(age) => {
                let rest = if is_seen {
                    "and may have been killed"
                } else {
                    "and its last events are in its own memory"
                };
                format!("it has given no sign for {}, {rest}", counted(age.as_secs(), "second"))
            }
            None if scene.is_denied => {
                "only the job's owner may read its last events; run this as that user".to_owned()
            }
            None if is_seen => {
                "whether its processes still run cannot be told from here".to_owned()
            }
            None => {
                "its last events are in its own memory, or gone; run this on that host".to_owned()
            }
        };
        Unseen {
            host: Rc::clone(host),
            ranks: members.iter().filter_map(|it| it.rank).collect(),
            reason,
        }
    };
    hosts.into_iter().map(describe).collect()
}
