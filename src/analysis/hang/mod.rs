//! Why a job hangs. It reads the traces and what is staged, and changes neither.

mod blame;
mod deaths;
mod seats;
mod standing;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustc_hash::FxHashMap;

pub use self::blame::{Blame, HoldUp, Member, Reason};
pub use self::seats::Entry;
use self::standing::Survey;
pub use self::standing::{Life, Open, Parting, Standing};
use super::lines::Lines;
use crate::folder::glimpse::Glimpse;
use crate::folder::lines::Lookups;
use crate::folder::pulse;
use crate::trace::{self, Damage, Library, Trace};

/// One look at all hosts.
pub struct Scene {
    pub standings: Vec<Standing>,
    /// Each host whose pulse was all that there was to go by, and how old that was.
    pub beats: FxHashMap<Rc<str>, Duration>,
    pub damage: Vec<Damage>,
    pub has_stacks: bool,
    pub communicates: bool,
    /// Some staging files are another user's.
    pub is_denied: bool,
}

/// Looks again after `patience` if the job runs and nothing has stood for that long yet.
pub fn watch(folder: &Path, patience: Duration, lines: &mut Lines) -> Result<Scene> {
    let mut watcher = Watcher { folders: trace::find(folder)?, ..Watcher::default() };
    let (scene, survey) = watcher.look(Survey::default(), lines)?;
    let (looked, least) = (Instant::now(), patience.as_nanos().try_into().unwrap_or(u64::MAX));
    let running = || scene.standings.iter().filter(|it| it.life == Life::Running);
    let ages = running().flat_map(|it| it.call.iter().chain(&it.kernel)).map(|open| open.age);
    // A rank that has only just stopped needs two beats to be seen, and a host's silence one.
    let is_remote = running().any(|it| scene.beats.contains_key(&it.host));
    let has_settled = ages.clone().any(|age| age >= least)
        && !Blame::of(&scene.standings, least).suspects.is_empty();
    if running().next().is_none() || has_settled && !is_remote {
        return Ok(scene);
    }
    drop(scene);
    let margin = if is_remote { pulse::INTERVAL.mul_f32(2.25) } else { Duration::ZERO };
    std::thread::sleep(patience.min(LONGEST_WATCH).max(margin));
    let earlier = (survey.in_flight, looked.elapsed().as_nanos() as u64);
    Ok(watcher.look(Survey::after(earlier), lines)?.0)
}

/// With more patience than this, only what has stood for long already is stuck.
const LONGEST_WATCH: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Watcher {
    folders: Vec<PathBuf>,
    library: Library,
    lookups: Lookups,
    /// The time of each trace's beat at the last look.
    beats: FxHashMap<usize, u64>,
}

impl Watcher {
    /// Takes one host at a time.
    fn look(&mut self, mut survey: Survey, lines: &mut Lines) -> Result<(Scene, Survey)> {
        let (standings, beats, damage, has_stacks, communicates, is_denied) = Default::default();
        let (mut scene, mut opened) =
            (Scene { standings, beats, damage, has_stacks, communicates, is_denied }, 0);
        for index in 0..self.folders.len() {
            let glimpse = Glimpse::of(&self.folders[index], self.beats.remove(&index));
            let trace = match self.open(index, &glimpse) {
                Ok(trace) => trace,
                Err(damage) => {
                    scene.damage.push(damage);
                    continue;
                }
            };
            opened += 1;
            scene.is_denied |= glimpse.is_denied;
            let standings = survey.standings(&trace, &glimpse, lines);
            if let Some((beat, first)) = glimpse.beat.as_ref().zip(standings.first()) {
                self.beats.insert(index, beat.time);
                scene.beats.insert(Rc::clone(&first.host), beat.age());
            }
            scene.standings.extend(without_helpers(standings));
            scene.damage.extend(trace.damage().into_iter().take(1));
            scene.has_stacks |= trace.has_stacks();
            scene.communicates |= trace.communicates();
        }
        if opened == 0 {
            return Err(scene.damage.swap_remove(0).into());
        }
        Ok((scene, survey))
    }

    fn open(&mut self, index: usize, glimpse: &Glimpse) -> Result<Trace, Damage> {
        let (folder, mut tails) = (&self.folders[index], glimpse.tails.clone());
        let trace = Trace::open_among(folder, &mut self.library, tails.clone())?;
        let Some(lines) = self.lookups.missing_lines(&trace) else { return Ok(trace) };
        tails.push(Rc::new(lines));
        Trace::open_among(folder, &mut self.library, tails)
    }
}

/// A rank's children have its number too, as a data loader's do. They matter only if they are busy.
fn without_helpers(mut standings: Vec<Standing>) -> Vec<Standing> {
    let matters = |it: &Standing| {
        it.call.is_some() || it.kernel.is_some() || !it.seats.memberships.is_empty()
    };
    let mut covered =
        BTreeSet::from_iter(standings.iter().filter(|it| matters(it)).filter_map(|it| it.rank));
    standings.sort_by_key(|it| (it.rank, it.life, it.pid));
    standings.retain(|it| matters(it) || it.rank.is_none_or(|rank| covered.insert(rank)));
    standings
}
