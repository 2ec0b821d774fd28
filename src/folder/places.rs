//! The places in an output folder where runs put their traces.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rocprof_rs::format::{TRACE_FOLDER, labels};
use rocprof_rs::store::salvage::roster::Env;

use super::membership::Membership;
use super::run_file::Run;

pub struct Place {
    pub trace: PathBuf,
    /// How many folders of hosts and passes lie above `CTF_trace`.
    depth: usize,
    /// Whether a `run_N` lies above those.
    stepped_aside: bool,
}

impl Place {
    /// With `aside`, also those of the runs that found the folder taken.
    pub fn all(directory: &Path, aside: bool) -> Vec<Self> {
        let mut places = Self::under(directory, false);
        for run in folders(directory).filter(|folder| aside && is_numbered(folder, "run_")) {
            places.extend(Self::under(&run, true));
        }
        places
    }

    fn under(directory: &Path, stepped_aside: bool) -> Vec<Self> {
        let at =
            |folder: &Path, depth| Self { trace: folder.join(TRACE_FOLDER), depth, stepped_aside };
        let mut places = vec![at(directory, 0)];
        for folder in folders(directory) {
            let passes = folders(&folder).filter(|pass| is_numbered(pass, "pass_"));
            places.extend(passes.map(|pass| at(&pass, 2)));
            places.push(at(&folder, 1));
        }
        places
    }

    /// The folders above `CTF_trace` that were made for it.
    pub fn parents(&self) -> usize {
        self.depth + usize::from(self.stepped_aside)
    }

    /// Whether a run that was given this output folder put a trace here. The user may have copied
    /// one here, or have given a folder further down to another run.
    pub fn is_of_this_folder(&self, run: Option<&Run>) -> bool {
        let env = Env::read(&self.trace).ok();
        let has_depth = match (run, &env) {
            (Some(run), _) => {
                (run.depth, run.stepped_aside) == (self.depth, self.stepped_aside)
                    && (run.place.is_empty()
                        || run.was_recorded_at(&self.trace, self.parents() + 1))
            }
            // A copy can lack the hidden files.
            (None, Some(env)) if !self.stepped_aside => {
                Membership::all(env).any(|membership| membership.depth == self.depth)
            }
            _ => false,
        };
        let is_host = |folder: &Path| {
            let name = labels::escaped(folder.file_name().unwrap_or_default().as_bytes());
            // A removal that was cut short leaves no metadata.
            let host = env.as_ref().and_then(|env| env.get("hostname"));
            host.is_none_or(|host| host.replace('/', "_") == name)
        };
        let mut above = self.trace.ancestors().skip(1).take(self.depth);
        has_depth && above.all(|folder| is_numbered(folder, "pass_") || is_host(folder))
    }
}

/// What a link leads to is not in the output folder.
fn folders(parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let is_folder = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
    entries
        .filter(|entry| entry.file_name() != TRACE_FOLDER)
        .filter(is_folder)
        .map(|entry| entry.path())
}

fn is_numbered(folder: &Path, prefix: &str) -> bool {
    let number = || folder.file_name()?.to_str()?.strip_prefix(prefix)?.parse::<u32>().ok();
    number().is_some()
}
