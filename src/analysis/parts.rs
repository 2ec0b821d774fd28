//! Compares the parts that a capture has with those that its traces say it should have.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rocprof_rs::job::RankSet;
use rocprof_rs::store::salvage::roster::Env;

use crate::folder::membership::Membership;
use crate::trace::{Ending, Trace, pass_of};
use crate::util::format::{counted, text};
use crate::util::path::shown;

#[derive(Default)]
pub struct Parts {
    /// A sentence for each part that is gone.
    pub gone: Vec<String>,
    /// The same for parts that may have been left out on purpose.
    pub left_out: Vec<String>,
}

impl Parts {
    /// `traces` are all that lie in `root`, each with its `env` block.
    pub fn of<'a>(root: &Path, traces: impl Iterator<Item = (&'a Path, &'a Env)>) -> Self {
        let mut members = Vec::new();
        for (folder, env) in traces {
            let level = folder.strip_prefix(root).map_or(0, |inside| inside.iter().count());
            members.extend(Membership::all(env).map(|says| Member { folder, level, says }));
        }
        let mut parts = Self::default();
        parts.miss_passes(&members);
        let mut jobs = BTreeMap::<_, Vec<_>>::new();
        for member in &members {
            jobs.entry((&member.says.key, pass_of(member.folder))).or_default().push(member);
        }
        jobs.values().for_each(|job| parts.miss_ranks(job));
        // Each pass misses the same hosts.
        parts.gone.dedup();
        parts.left_out.dedup();
        parts
    }

    fn miss_passes(&mut self, members: &[Member]) {
        let mut folders = BTreeMap::<_, (RankSet, Vec<u32>)>::new();
        // A pass that is opened alone is not expected to bring the others.
        for member in members.iter().filter(|member| member.level >= 2) {
            if let (Some(parent), Some(pass)) =
                (member.folder.ancestors().nth(2), pass_of(member.folder))
            {
                let (planned, present) = folders.entry(parent).or_default();
                *planned = planned.union(&member.says.passes);
                present.push(pass);
            }
        }
        for (folder, (planned, present)) in folders {
            let absent = planned.without(&present.into_iter().collect());
            if !absent.is_empty() {
                let passes = named(&absent, "pass", "passes");
                self.gone.push(format!("{} lacks {passes}: gone, or never run", shown(folder)));
            }
        }
    }

    fn miss_ranks(&mut self, job: &[&Member]) {
        let all = |part: for<'a> fn(&'a Member) -> Option<&'a RankSet>| {
            job.iter()
                .filter_map(|member| part(member))
                .fold(RankSet::default(), |all, set| all.union(set))
        };
        let present = all(|member| Some(&member.says.ranks));
        let seen = job.iter().flat_map(|member| member.neighbours());
        let seen = seen.fold(RankSet::default(), |all, set| all.union(set));
        let absent = all(|member| Some(&member.says.wanted)).without(&present);
        // Folders that never saw each other have been gathered from several disks. All that is
        // known then is the size of the job.
        let is_gathered = job.len() > 1
            && seen.is_empty()
            && job.iter().all(|member| member.says.ranks.count() >= member.says.launchers as u64);
        let gone = if is_gathered { absent.clone() } else { seen.without(&present) };
        let nodes = job.iter().map(|member| u64::from(member.says.nodes)).max().unwrap_or(0);
        let lacking = gone.union(&absent);
        let (is_gone, lacking) = if nodes > 0 && job.iter().all(|it| it.says.wanted.is_empty()) {
            // The nodes had no ranks yet when they were started, so they can only be counted.
            let count = nodes.saturating_sub(present.count()).max(gone.count());
            let words = || format!("at least {}", counted(count, "node"));
            (is_gathered || !gone.is_empty(), (count > 0).then(words))
        } else {
            let (one, many) = if nodes > 0 { ("node", "nodes") } else { ("rank", "ranks") };
            (!gone.is_empty(), (!lacking.is_empty()).then(|| named(&lacking, one, many)))
        };
        let Some(lacking) = lacking else { return };
        if is_gone {
            let whose = if nodes > 0 { "a host's" } else { "a host's or a rank's" };
            self.gone.push(format!("{whose} folder is gone: there is no trace of {lacking}"));
        } else {
            self.left_out.push(format!(
                "this is a part of a job, without {lacking}: recorded elsewhere, or not run under rocprof-rs"
            ));
        }
    }
}

struct Member<'a> {
    folder: &'a Path,
    /// How far it lies below the folder that was opened.
    level: usize,
    says: Membership,
}

impl Member<'_> {
    /// Those whose folders were within the one that was opened.
    fn neighbours(&self) -> impl Iterator<Item = &RankSet> {
        self.says.neighbours.range(..=self.level).map(|(_, ranks)| ranks)
    }
}

fn named(numbers: &RankSet, singular: &str, plural: &str) -> String {
    format!("{} {numbers:#}", if numbers.count() == 1 { singular } else { plural })
}

/// What is gone from one trace. `env` must have been read before the trace was opened, or it could
/// name a process that has started since.
pub fn gone_from(trace: &Trace, env: &Env) -> Vec<String> {
    let folder = trace.folder();
    let sizes = BTreeMap::from_iter(trace.files().iter().map(|file| (&file.path, file.size)));
    let compare = |name: &str, written: u64| {
        let path = folder.join(name);
        if sizes.get(&path).copied().unwrap_or(0) >= written {
            return None;
        }
        let fault = match fs::metadata(&path).map(|found| found.len()) {
            Err(_) => "is gone".to_owned(),
            Ok(size) if size < written => {
                format!("is cut short: {size} of {written} bytes are left")
            }
            // It is unreadable, or its process ended while the trace was being opened.
            Ok(_) => "could not be read to its end".to_owned(),
        };
        Some(format!("{} {fault}", shown(&path)))
    };
    let mut gone = Vec::from_iter(env.tables().filter_map(|(name, size)| compare(name, size)));
    let mut programs = BTreeMap::<u32, usize>::new();
    env.pids()
        .into_iter()
        .filter(|&pid| pid != 0)
        .for_each(|pid| *programs.entry(pid).or_default() += 1);
    for (pid, count) in programs {
        let what = match trace.process(pid) {
            None => "all files",
            Some(process) if process.ending != Ending::Open && process.ends < count => "some files",
            Some(_) => continue,
        };
        gone.push(format!("{}: {what} of process {pid} are gone", shown(folder)));
    }
    let files = trace.processes().iter().flat_map(|process| &process.file_sizes);
    gone.extend(files.filter_map(|(name, size)| compare(&text(name), *size)));
    gone
}
