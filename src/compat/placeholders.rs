//! `%pid%`, `%rank%`, `%env{X}%` and their kin, in the values of `-d` and `-o`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use nix::unistd::{getpgrp, getppid, getsid};
use rocprof_rs::job::Job;

use crate::folder::claim::Destination;
use crate::folder::torchrun::Node;
use crate::trace::Process;

/// These count only if no letter or digit follows. `%rank` comes before `%r`.
const SHORT: [(&str, &str); 6] = [
    ("%rank", "rank"),
    ("%p", "pid"),
    ("%r", "rank"),
    ("%s", "size"),
    ("%j", "job"),
    ("%h", "hostname"),
];
const VARIABLE: [(&str, &str); 5] =
    [("%env{", "}%"), ("%ENV{", "}%"), ("%q{", "}"), ("$ENV{", "}"), ("$env{", "}")];

/// Those whose values differ between the launchers of a job.
const OF_LAUNCHER: [&str; 8] = ["pid", "ppid", "pgid", "psid", "psize", "rank", "nid", "hostname"];

/// The same for all passes.
static LAUNCH_TIME: LazyLock<[i32; 6]> = LazyLock::new(local_time);

/// Such as `2026-03-14_15.09`.
fn launch_time() -> String {
    let [year, month, day, hour, minute, _] = *LAUNCH_TIME;
    format!("{year}-{month:02}-{day:02}_{hour:02}.{minute:02}")
}

/// The same as rocprof writes it, such as `260314_150926`.
pub fn time_stamp() -> String {
    let [year, month, day, hour, minute, second] = *LAUNCH_TIME;
    format!("{:02}{month:02}{day:02}_{hour:02}{minute:02}{second:02}", year % 100)
}

#[derive(Default)]
pub struct Expanded {
    pub text: OsString,
    /// No other launcher of the job gets this text.
    pub per_process: bool,
    /// No launcher on another host does.
    pub per_host: bool,
    /// The text, with the placeholders of [`OF_LAUNCHER`] still in it.
    pattern: OsString,
}

impl Expanded {
    fn push_common(&mut self, part: &OsStr) {
        self.text.push(part);
        self.pattern.push(part);
    }
}

impl From<Expanded> for Destination {
    fn from(Expanded { text, per_process, per_host, pattern }: Expanded) -> Self {
        let (directory, pattern) = (text.into(), pattern.into());
        Self { directory, pattern, per_process, per_host, ..Self::default() }
    }
}

/// `command` is the program with its arguments. What is no placeholder stays as it is.
pub fn expand(pattern: &OsStr, command: &[OsString]) -> Result<Expanded> {
    expand_for(pattern, command, None)
}

/// The same as a traced process would fill them in, if one is given.
pub fn expand_for(
    pattern: &OsStr,
    command: &[OsString],
    process: Option<&Process>,
) -> Result<Expanded> {
    let value =
        |key: &str| process.and_then(|it| own_value(key, it)).or_else(|| value(key, command));
    let (mut expanded, mut rest) = (Expanded::default(), pattern.as_bytes());
    while !rest.is_empty() {
        if let Some((name, after)) = variable(rest) {
            let value = std::env::var_os(name).with_context(|| {
                format!("{pattern:?} names the variable {}, which is not set", name.display())
            })?;
            expanded.push_common(&value);
            rest = after;
        } else if let Some((key, value, after)) = placeholder(rest, value) {
            if OF_LAUNCHER.contains(&key.as_str()) {
                expanded.text.push(value);
                expanded.pattern.push(format!("%{key}%"));
            } else {
                expanded.push_common(&value);
            }
            // Nodes that have no rank yet all get 0.
            let has_rank = || Node::started_by(command).is_none_or(|node| node.rank.is_some());
            expanded.per_process |= key == "pid" || key == "nid" || key == "rank" && has_rank();
            expanded.per_host |= expanded.per_process || key == "hostname";
            rest = after;
        } else {
            expanded.push_common(OsStr::from_bytes(&rest[..1]));
            rest = rest.strip_prefix(b"%%").unwrap_or(&rest[1..]);
        }
    }
    Ok(expanded)
}

fn between<'a>(text: &'a [u8], (open, close): (&str, &str)) -> Option<(&'a [u8], &'a [u8])> {
    let inside = text.strip_prefix(open.as_bytes())?;
    let end = inside.iter().position(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')?;
    Some((&inside[..end], inside[end..].strip_prefix(close.as_bytes())?)).filter(|_| end > 0)
}

fn variable(text: &[u8]) -> Option<(&OsStr, &[u8])> {
    let (name, after) = VARIABLE.into_iter().find_map(|marks| between(text, marks))?;
    Some((OsStr::from_bytes(name), after))
}

fn placeholder(
    text: &[u8],
    value: impl Fn(&str) -> Option<OsString>,
) -> Option<(String, OsString, &[u8])> {
    let long = [("%", "%"), ("{", "}")].into_iter().filter_map(|marks| between(text, marks));
    let short = SHORT.into_iter().filter_map(|(form, key)| {
        let after = text.strip_prefix(form.as_bytes())?;
        (!after.first().is_some_and(u8::is_ascii_alphanumeric)).then_some((key.as_bytes(), after))
    });
    long.chain(short).find_map(|(key, after)| {
        let key = String::from_utf8_lossy(key).to_lowercase();
        value(&key).map(|value| (key, value, after))
    })
}

fn own_value(key: &str, process: &Process) -> Option<OsString> {
    let number = match key {
        "pid" => process.pid,
        "ppid" => process.ppid,
        "rank" => process.rank?,
        "nid" => process.rank.unwrap_or(process.pid),
        _ => return None,
    };
    Some(number.to_string().into())
}

fn value(key: &str, command: &[OsString]) -> Option<OsString> {
    let (rank, size) = match Node::started_by(command) {
        Some(node) => (node.rank, Some(node.count)),
        None => Job::of_this_process().map_or((None, None), |job| (Some(job.rank), job.size)),
    };
    let tag = || command.first().and_then(|program| Path::new(program).file_name());
    let arguments = || condensed(command.get(1..).unwrap_or_default());
    let number = match key {
        "pid" => std::process::id(),
        "ppid" => getppid().as_raw() as u32,
        "pgid" => getpgrp().as_raw() as u32,
        "psid" => getsid(None).map_or(0, |session| session.as_raw() as u32),
        "psize" => siblings(),
        "rank" => rank.unwrap_or(0),
        "size" => size.unwrap_or(1),
        "nid" => rank.unwrap_or_else(std::process::id),
        "hostname" => return Some(OsString::from_vec(rocprof_rs::sys::host_name())),
        "job" => return Some(std::env::var_os("SLURM_JOB_ID").unwrap_or_else(|| "0".into())),
        "cwd" => return std::env::current_dir().ok().map(Into::into),
        "launch_time" => return Some(launch_time().into()),
        "launch_date" => return launch_time().split('_').next().map(Into::into),
        "tag" => return Some(tag().unwrap_or_default().into()),
        "argv" => return Some(condensed(command)),
        "args" => return Some(arguments()),
        "argt" => return Some([tag().unwrap_or_default(), &arguments()].into_iter().collect()),
        _ => {
            let index: usize = key.strip_prefix("arg")?.parse().ok()?;
            return command.get(index..=index).map(condensed);
        }
    };
    Some(number.to_string().into())
}

/// Words as one file name.
fn condensed(words: &[OsString]) -> OsString {
    let tidy = |word: &OsString| {
        let bytes = word.as_bytes().trim_ascii().iter().skip_while(|byte| b"./_".contains(byte));
        bytes.map(|&byte| if byte == b'/' { b'_' } else { byte }).collect::<Vec<_>>()
    };
    OsString::from_vec(words.iter().map(tidy).collect::<Vec<_>>().join(&b'_'))
}

/// How many children our parent has.
fn siblings() -> u32 {
    let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", getppid()));
    children.map_or(1, |list| list.split_whitespace().count().max(1) as u32)
}

/// From the year to the second.
#[allow(unsafe_code)]
fn local_time() -> [i32; 6] {
    // SAFETY: zeros are a valid `tm`, and `localtime_r` writes only to it.
    let now = unsafe {
        let mut now: libc::tm = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut now);
        now
    };
    [now.tm_year + 1900, now.tm_mon + 1, now.tm_mday, now.tm_hour, now.tm_min, now.tm_sec]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(pattern: &str) -> String {
        let command = ["./bin/app", "-n", "../a/b"].map(OsString::from);
        expand(pattern.as_ref(), &command).unwrap().text.into_string().unwrap()
    }

    #[test]
    fn other_text_stays() {
        for text in ["100%sure", "%", "a%b%c", "{x}", "%env{", "%pid", "$HOME", "%arg9%", "é%"] {
            assert_eq!(expanded(text), text);
        }
        assert_eq!(expanded("%%p"), "%p");
    }

    #[test]
    fn placeholders_can_touch() {
        assert_eq!(expanded("%tag%%pid%%p"), format!("app{0}{0}", std::process::id()));
        assert_eq!(expanded("%argv% %argt% %args% %arg2%"), "bin_app_-n_a_b app-n_a_b -n_a_b a_b");
    }
}
