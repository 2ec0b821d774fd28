//! Says before the run which parts of an old command line change nothing, or mean something else.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rocprof_rs::job::Job;
use rocprof_rs::text::printable;

use super::arguments::V3_VARIABLES;
use super::command_line::CommandLine;
use super::dialect::Dialect;
use super::flags::Format;
use super::lacking::{self, Verdict};
use super::sources;
use super::style::{Style, recorded_domains};
use crate::analysis::kernel_names::KernelNames;
use crate::folder::torchrun::Node;
use crate::record::functions;
use crate::util::output::tell;
use crate::util::path::shown;
use crate::util::prose::series;

/// Fails if one of `all` runs makes no sense without an option that we lack.
pub fn refuse_lacking(line: &CommandLine, all: &[CommandLine]) -> Result<()> {
    let has_other_source = all.iter().any(|line| !Style::names_nothing(line));
    for (name, lack) in line.flags.lacking.iter().map(|name| (name, lacking::named(name))) {
        let is_refused = match lack.verdict {
            Verdict::LeftOut => false,
            Verdict::Source => !has_other_source,
            // Under our own name, nobody has a script that passes these in vain.
            Verdict::OfCounters => line.has_counters || line.flags.tool().is_none(),
            Verdict::Refused => true,
        };
        if is_refused {
            bail!(lack.refusal(name));
        }
    }
    let theirs = line.flags.ignored.mpi_world_rank_variable.as_ref().and_then(std::env::var_os);
    let ours = Job::of_this_process().map(|job| job.rank.to_string());
    ensure!(
        theirs.is_none() || theirs == ours.map(Into::into),
        "--mpi-world-rank-variable is not supported, and its variable has another rank than the \
         launcher's own variables give; start the job with Slurm, MPI, Flux or torchrun"
    );
    Ok(())
}

/// Names the options and keys that the runs go on without.
pub fn announce_lacking(lines: &[CommandLine]) {
    lacking::notices(lines.iter().flat_map(|line| &line.flags.lacking)).for_each(|it| tell(&it));
}

/// Whether this launcher is the one of its job that comments on the command line.
pub fn speaks_for_job(lines: &[CommandLine]) -> bool {
    let node = lines.first().and_then(|line| Node::started_by(line.command)?.rank);
    node.or_else(|| Some(Job::of_this_process()?.rank)).is_none_or(|rank| rank == 0)
}

/// Each notice is given once, however many passes and ranks it applies to.
pub fn announce(lines: &[CommandLine]) {
    if !speaks_for_job(lines) {
        return;
    }
    let (mut ignored, mut notices) = (BTreeSet::new(), BTreeSet::new());
    announce_lacking(lines);
    for line in lines {
        let (flags, style) = (line.flags, Style::of(line));
        ignored.extend(flags.ignored.given());
        if flags.tool().is_some() {
            ignored.remove("--tool-version");
        }
        if flags.timestamp.is_some() && style.dialect != Some(Dialect::V1) {
            ignored.insert("--timestamp");
        }
        let has_files = style.dialect.is_some() || Style::implied(line).is_some();
        if flags.output_file.is_some() && !has_files && flags.summary_output_file.is_none() {
            ignored.insert("-o");
        }
        if flags.kernel_names() != KernelNames::Full && !has_files && !flags.wants_summary() {
            notices.insert(
                "the trace keeps full kernel names; choose others with --kernel-names of `stats` and `export`".to_owned(),
            );
        }
        notices.extend(unrecorded_globs(line).map(|glob| {
            let flags = series(&sources::flags_of_calls(), "or");
            format!("--include {glob} matches no function of the recorded sources; add {flags}")
        }));
        if flags.output_format.contains(&Format::Json) && !style.is_faithful {
            notices.insert(
                "json is written in Chrome's trace format; for rocprofv3's, start us by that name (see `rocprof-rs links`)".to_owned(),
            );
        }
        if flags.output_format.contains(&Format::Otf2) {
            notices.insert(
                "the format otf2 is not supported, and is left out: pftrace has the same timeline, for Perfetto".to_owned(),
            );
        }
        if flags.tool() == Some(Dialect::V3) && !line.ctf && Style::names_nothing(line) {
            notices
                .insert("no source is named, so those of --runtime-trace are recorded".to_owned());
        }
        if let Some(file) = defaults_file().filter(|_| style.dialect == Some(Dialect::V1)) {
            notices.insert(format!("{} is not read: give its settings as options", shown(&file)));
        }
    }
    if lines.iter().any(|line| line.flags.tool() == Some(Dialect::V3)) {
        notices.extend(unread_variables());
    }
    if !ignored.is_empty() {
        tell(&format!("no effect here: {}", Vec::from_iter(ignored).join(", ")));
    }
    notices.iter().for_each(|notice| tell(notice));
}

/// rocprofv3's library takes each of its options from a variable too.
fn unread_variables() -> Option<String> {
    let names = std::env::vars_os().map(|(name, _)| printable(name.as_encoded_bytes()));
    let is_read = |name: &str| V3_VARIABLES.iter().any(|(read, _)| *read == name);
    let is_its = |name: &str| name.starts_with("ROCPROF_") && !name.starts_with("ROCPROF_RS");
    let unread = Vec::from_iter(names.filter(|name| is_its(name) && !is_read(name)));
    (!unread.is_empty()).then(|| {
        format!(
            "variables that are not read: {}; give their settings as options",
            unread.join(", ")
        )
    })
}

/// `--include` narrows the sources and adds none.
fn unrecorded_globs<'a>(line: &CommandLine<'a>) -> impl Iterator<Item = &'a String> {
    let recorded = recorded_domains(line);
    line.include.iter().filter(move |glob| !functions::matched_by(glob).intersects(recorded))
}

/// The user's own defaults for rocprof.
fn defaults_file() -> Option<PathBuf> {
    let name = Path::new("rpl_rc.xml");
    let in_home = std::env::home_dir().map(|home| home.join(name));
    [name.to_owned()].into_iter().chain(in_home).find(|file| file.is_file())
}
