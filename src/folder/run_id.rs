//! What tells the launchers of one run from those of another.

use rocprof_rs::job::Job;

/// What the launchers and passes of one run share, and other runs do not.
#[derive(Clone)]
pub struct RunId {
    /// Among those of one host.
    pub(super) on_host: String,
    /// Among all. A later job may have the same, and is known by its launchers.
    pub(super) job: String,
    /// Among the passes of this launcher.
    pub(super) launcher: u64,
}

impl RunId {
    pub fn new() -> Self {
        let launcher = random();
        let (on_host, job) = match Job::of_this_process() {
            None => (format!("{launcher:016x}"), None),
            Some(job) if job.id.is_empty() => {
                // The ranks of one host have one parent, but a later job can have it too.
                let ranks = format!("{} ranks", job.size.unwrap_or(0));
                let parent = std::os::unix::process::parent_id();
                (format!("{ranks}, children of {parent}"), job.several_hosts.then_some(ranks))
            }
            Some(job) => {
                // torchrun's hosts need not agree on the master's name, but the ranks of each do.
                let master = std::env::var("GROUP_RANK").and(std::env::var("MASTER_ADDR"));
                (job.id.clone() + &master.unwrap_or_default(), Some(job.id))
            }
        };
        Self { job: job.unwrap_or_else(|| on_host.clone()), on_host, launcher }
    }

    /// The same launcher, in a job that the environment does not tell of.
    pub(super) fn in_job(&self, job: &str) -> Self {
        Self { on_host: job.into(), job: job.into(), launcher: self.launcher }
    }
}

pub(super) fn random() -> u64 {
    getrandom::u64().expect("Linux has random numbers")
}
