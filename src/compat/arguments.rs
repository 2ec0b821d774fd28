//! Rewrites the old tools' spellings into those that the parser reads, up to the program's name.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail};
use clap::{Arg, Command};
use wildmatch::WildMatch;

use super::dialect::Dialect;
use super::flags::FORMAT_NAMES;
use super::lacking::{self, Lack, Verdict};
use crate::record::program;

/// Only rocprofv2 has these, so they also say whose files are expected.
const V2_SPELLINGS: [(&str, &str); 8] = [
    ("-fi", "--flush-interval"),
    ("--flush-interval", "--flush-interval"),
    ("-tp", "--trace-period"),
    ("--hip-api", "--hip-api"),
    ("--hsa-api", "--hsa-api"),
    ("--hip-activity", "--hip-trace"),
    ("--hsa-activity", "--hsa-trace"),
    ("--output-file-name", "--output-file"),
];
/// In rocprof these turn timestamps on, whatever an earlier `--timestamp` said.
const NEED_TIMESTAMPS: [&str; 4] = ["stats", "hip-trace", "hsa-trace", "sys-trace"];
const TIMESTAMPS_OFF: &str = "--timestamp=off";

/// The options of rocprofv3 that we have, and those of ours that say nothing of what is recorded.
const IN_V3_LINES: &str = "input output-* log-level preload rocm-root agent-index stats summary* \
    runtime-trace sys-trace hip-*trace hsa-*trace marker-trace kernel-trace memory-*-trace rccl-trace \
    kokkos-trace kfd-trace pmc kernel-*-regex kernel-iteration-range mangled-kernels truncate-kernels \
    collection-period* selected-regions profile-mpi-ranks mpi-world-* disable-signal-handlers minimum-output-data \
    quiet overwrite append dry-run virtual-*";
/// From these, rocprofv3 takes the defaults of some options.
pub(super) const V3_VARIABLES: [(&str, &str); 4] = [
    ("ROCPROF_OUTPUT_FILE_NAME", "--output-file="),
    ("ROCPROF_OUTPUT_PATH", "--output-directory="),
    ("ROCPROF_PRELOAD", "--preload="),
    ("ROCPROF_MPI_RANKS", "--profile-mpi-ranks="),
];

/// `arguments` start with the name by which we were started. Those of a subcommand come back unchanged.
pub fn normalize(command: &Command, arguments: &[OsString]) -> Result<Vec<OsString>> {
    let (name, rest) = arguments.split_at(arguments.len().min(1));
    // Under an old name, `stats` is a program. A copy of us may have that name and start its helpers.
    let is_helper = |word| command.find_subcommand(word).is_some_and(Command::is_hide_set);
    let is_line = rest.first().is_some_and(|word| !is_helper(word));
    let tool = name.first().filter(|_| is_line).and_then(|name| Dialect::called(name));
    let mut rewriter = Rewriter { command, tool, rest, done: name.to_vec(), suits_v3: true };
    rewriter.done.extend(tool.map(|tool| format!("--called-as={}", tool.name()).into()));
    for (variable, option) in V3_VARIABLES.iter().filter(|_| tool == Some(Dialect::V3)) {
        let value = std::env::var_os(variable).filter(|value| !value.is_empty());
        rewriter.done.extend(value.map(|value| [option.into(), value].into_iter().collect()));
    }
    while let Some(word) =
        rewriter.take_if(|word| word.starts_with('-') && !["-", "--"].contains(&word))
    {
        rewriter.option(word)?;
    }
    if rewriter.rest.first().is_some_and(|word| word == "--") {
        rewriter.done.push("--separated".into());
        rewriter.done.extend(rewriter.suits_v3.then(|| "--v3-line".into()));
    }
    Ok([&rewriter.done, rewriter.rest].concat())
}

struct Rewriter<'a> {
    command: &'a Command,
    tool: Option<Dialect>,
    rest: &'a [OsString],
    done: Vec<OsString>,
    /// All options so far are [`IN_V3_LINES`].
    suits_v3: bool,
}

impl<'a> Rewriter<'a> {
    fn take_if(&mut self, fits: impl FnOnce(&str) -> bool) -> Option<&'a OsString> {
        let (word, rest) = self.rest.split_first()?;
        fits(&word.to_string_lossy()).then(|| {
            self.rest = rest;
            word
        })
    }

    fn option(&mut self, word: &OsString) -> Result<()> {
        let text = word.to_string_lossy();
        let (mut name, value) = match text.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (&*text, None),
        };
        let attached = value.map(|_| word.as_bytes().splitn(2, |&byte| byte == b'=').last());
        let attached = attached.flatten().map(|bytes| std::ffi::OsStr::from_bytes(bytes).into());
        if let Some((_, ours)) = V2_SPELLINGS.iter().find(|(old, _)| *old == name) {
            self.done.push("--v2-spelling".into());
            self.suits_v3 = false;
            name = ours;
        }
        if name == "-v" {
            self.done.push("--version".into());
            return Ok(());
        }
        let Some(option) = find(self.command, name) else { return self.unknown(word, name, value) };
        let long = option.get_long().unwrap_or_default();
        self.suits_v3 &= name == "--kernel-rename"
            || IN_V3_LINES.split_whitespace().any(|glob| WildMatch::new(glob).matches(long));
        if is_switch(option) {
            return self.switch(option, value);
        }
        let first = match attached {
            Some(value) => Some(value),
            None if long == "basenames" => {
                let value = self.take_if(|word| ["on", "off"].contains(&word));
                Some(value.cloned().unwrap_or_else(|| "on".into()))
            }
            None => self.take_if(|word| !word.starts_with('-') || word == "-").cloned(),
        };
        match first {
            // rocprofv3 takes this for no filter.
            Some(first) if first.is_empty() && self.tool.is_some() && long.ends_with("-regex") => {}
            Some(first) => self.values(option, first),
            None if self.tool == Some(Dialect::V3) && ["pmc", "preload"].contains(&long) => {}
            // The parser says that the value is missing.
            None => self.done.push(name.into()),
        }
        Ok(())
    }

    fn unknown(&mut self, word: &OsString, name: &str, value: Option<&str>) -> Result<()> {
        let Some(lack) = lacking::find(name) else {
            self.suits_v3 = false;
            self.done.push(word.clone());
            // In a cluster such as `-qd`, the last letter may take the next word.
            let mut letters = name.chars().skip(1).map(|c| find(self.command, &format!("-{c}")));
            let valued = letters.position(|option| option.is_some_and(|it| !is_switch(it)));
            if !name.starts_with("--") && value.is_none() && valued == name.len().checked_sub(2) {
                let value = self.take_if(|word| !word.starts_with('-'));
                self.done.extend(value.cloned());
            }
            return Ok(());
        };
        self.leave_out(name, value, lack)
    }

    /// Passes over an option that we lack, and over its values.
    fn leave_out(&mut self, name: &str, attached: Option<&str>, lack: &Lack) -> Result<()> {
        // Turning off what we lack asks for nothing.
        if (!lack.takes_value || lack.takes_list) && self.truth(attached) == Some(false) {
            return Ok(());
        }
        if lack.verdict == Verdict::Refused {
            bail!(lack.refusal(name));
        }
        if lack.takes_value && attached.is_none() && self.rest.len() > 1 {
            self.take_if(|word| !word.starts_with('-'));
            let is_value =
                |word: &str| !word.starts_with('-') && program::find(word.as_ref()).is_err();
            while lack.takes_list && self.is_separated() && self.take_if(is_value).is_some() {}
        }
        self.done.push(format!("--lacking={name}").into());
        Ok(())
    }

    /// Whether a `--` follows. Only for rocprofv3 is that sure to stand before the program.
    fn is_separated(&self) -> bool {
        self.rest.iter().any(|word| word == "--")
    }

    fn switch(&mut self, option: &Arg, value: Option<&str>) -> Result<()> {
        let long = option.get_long().unwrap_or_default();
        let Some(on) = self.truth(value) else {
            bail!("--{long} is yes or no, not {:?}", value.unwrap_or_default());
        };
        if on && NEED_TIMESTAMPS.contains(&long) {
            self.done.retain(|earlier| earlier != TIMESTAMPS_OFF);
        }
        match (on, option.get_action().takes_values()) {
            (true, _) => self.done.push(format!("--{long}").into()),
            (false, true) => self.done.push(format!("--{long}=no").into()),
            (false, false) => self.done.retain(|earlier| *earlier != *format!("--{long}")),
        }
        Ok(())
    }

    /// rocprofv3 also takes the next word, but without its `--` that may be the program `true`.
    fn truth(&mut self, attached: Option<&str>) -> Option<bool> {
        if let Some(word) = attached {
            return boolean(word);
        }
        let more_options = self.rest.get(1).is_some_and(|next| next.as_bytes().starts_with(b"-"));
        let separated = more_options && self.is_separated();
        let next = self.take_if(|word| separated && boolean(word).is_some());
        next.map_or(Some(true), |word| boolean(&word.to_string_lossy()))
    }

    /// Takes the further words of a list that rocprofv3 separates by blanks. The last is the program.
    fn values(&mut self, option: &Arg, first: OsString) {
        let long = option.get_long().unwrap_or_default();
        let mut values = vec![first];
        let takes_any = self.tool == Some(Dialect::V3) && long == "pmc" && self.is_separated();
        while self.rest.len() > 1
            && let Some(more) = self
                .take_if(|word| takes_any && !word.starts_with('-') || continues_list(long, word))
        {
            values.push(more.clone());
        }
        if long == "output-format" {
            let words =
                values.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
            values = words.replace(',', " ").split_whitespace().map(Into::into).collect();
        }
        if !["collection-period", "preload"].contains(&long) {
            values = vec![values.join(",".as_ref())];
        }
        let name = option.get_long().map_or_else(
            || format!("-{}=", option.get_short().unwrap_or_default()),
            |long| format!("--{long}="),
        );
        self.done.extend(
            values.into_iter().map(|value| [name.clone().into(), value].into_iter().collect()),
        );
    }
}

fn continues_list(long: &str, word: &str) -> bool {
    let only = |others: &str| word.chars().all(|c| c.is_ascii_digit() || others.contains(c));
    let fits = match long {
        "output-format" => FORMAT_NAMES.contains(&&*word.trim_end_matches(',').to_lowercase()),
        "pmc" | "sample-pmc" => {
            word.starts_with(|c: char| c.is_ascii_uppercase()) && !word.contains(['/', '.'])
        }
        "collection-period" => word.contains(':') && only(":."),
        "kernel-iteration-range" => !word.starts_with('-') && only("-,[] "),
        "preload" => {
            return !word.starts_with('-') && (word.ends_with(".so") || word.contains(".so."));
        }
        _ => false,
    };
    fits && program::find(word.as_ref()).is_err()
}

fn find<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|option| match name.strip_prefix("--") {
        Some(long) => {
            option.get_long() == Some(long)
                || option.get_all_aliases().is_some_and(|aliases| aliases.contains(&long))
        }
        None => option.get_short().is_some_and(|short| name == format!("-{short}")),
    })
}

fn is_switch(option: &Arg) -> bool {
    !option.get_action().takes_values() || option.is_require_equals_set()
}

pub(super) fn boolean(word: &str) -> Option<bool> {
    match word.to_lowercase().as_str() {
        "y" | "yes" | "t" | "true" | "on" | "1" => Some(true),
        "n" | "no" | "f" | "false" | "off" | "0" => Some(false),
        _ => None,
    }
}
