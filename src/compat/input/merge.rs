//! Turns a job into arguments that can be added to the command line.

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use rocprof_rs::sources::counters::name::nearest;

use super::{Fault, Job, Setting, words};

/// These choose what the command does, not how one run is recorded.
const NOT_IN_FILES: [&str; 8] =
    ["input", "dry-run", "list-counters", "list-basic", "list-derived", "json", "help", "version"];
/// Each use of these is a further pass, so a job's list has to stay in one.
const ONE_PASS: [&str; 2] = ["pmc", "sample-pmc"];
/// Settings travel in environment variables, which the kernel limits to 128 KiB each.
const MAX_SETTING_BYTES: usize = 64 << 10;

/// The arguments that `job` adds to the command line `given`. What both say must be the same.
pub fn merge(command: &Command, given: &ArgMatches, job: &Job) -> Result<Vec<String>, Fault> {
    let mut parser = command.clone();
    let mut added = Vec::new();
    for setting in &job.settings {
        let arguments = merge_one(command, &mut parser, given, setting);
        added.extend(arguments.map_err(|cause| Fault::new(setting.line, cause))?);
    }
    Ok(added)
}

fn merge_one(
    command: &Command,
    parser: &mut Command,
    given: &ArgMatches,
    setting: &Setting,
) -> Result<Vec<String>, String> {
    let option = find_option(command, &setting.option)?;
    if setting.values.is_empty() {
        return Ok(Vec::new());
    }
    let arguments = arguments(option, setting)?;
    let program = ["--".to_owned(), "program".to_owned()];
    let line = [&[command.get_name().to_owned()], &arguments[..], &program].concat();
    let id = option.get_id().as_str();
    let wanted = match parser.try_get_matches_from_mut(line) {
        Ok(alone) => raw_values(&alone, id),
        // The option that it needs may be elsewhere in the job; the whole is parsed later.
        Err(error) if error.kind() == ErrorKind::MissingRequiredArgument => setting.values.clone(),
        Err(error) => return Err(cause_of(&error)),
    };
    if given.value_source(id) != Some(ValueSource::CommandLine) {
        return Ok(arguments);
    }
    let (wanted, given) = (wanted.join(","), raw_values(given, id).join(","));
    let same_switch = switch(&wanted).is_some() && switch(&wanted) == switch(&given);
    if same_switch || words::list(&wanted) == words::list(&given) {
        return Ok(Vec::new());
    }
    Err(format!("--{} is {wanted:?} here and {given:?} on the command line", setting.option))
}

fn find_option<'a>(command: &'a Command, key: &str) -> Result<&'a Arg, String> {
    let allowed =
        |option: &&Arg| option.get_long().is_some_and(|long| !NOT_IN_FILES.contains(&long));
    let names = |option: &'a Arg| {
        option.get_long().into_iter().chain(option.get_all_aliases().unwrap_or_default())
    };
    let options = || command.get_arguments().filter(allowed);
    options().find(|option| names(option).any(|name| name == key)).ok_or_else(|| {
        let nearest = nearest(key, options().flat_map(names), 2).join(" and ");
        format!("unknown key {key:?}: the nearest are {nearest}").replace('-', "_")
    })
}

fn arguments(option: &Arg, setting: &Setting) -> Result<Vec<String>, String> {
    let (name, joined) = (&setting.option, setting.values.join(","));
    if joined.len() > MAX_SETTING_BYTES {
        return Err(format!("the value for --{name} is longer than 64 KiB"));
    }
    if joined.contains(char::REPLACEMENT_CHARACTER) {
        return Err(format!("{joined:?} is not UTF-8: save the file in that encoding"));
    }
    match option.get_action() {
        ArgAction::Append if !ONE_PASS.contains(&name.as_str()) => {
            Ok(setting.values.iter().map(|value| format!("--{name}={value}")).collect())
        }
        action if action.takes_values() => Ok(vec![format!("--{name}={joined}")]),
        _ => match switch(&joined) {
            Some(on) => Ok(on.then(|| format!("--{name}")).into_iter().collect()),
            None => Err(format!("--{name} is true or false, not {joined:?}")),
        },
    }
}

fn switch(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn raw_values(matches: &ArgMatches, id: &str) -> Vec<String> {
    matches.get_raw(id).into_iter().flatten().map(|raw| raw.to_string_lossy().into()).collect()
}

/// A parser's complaint on one line, without the usage that follows it.
pub fn cause_of(error: &clap::Error) -> String {
    if let Some(cause) = std::error::Error::source(error) {
        return cause.to_string();
    }
    let text = error.to_string();
    let lines = text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
    lines.map(str::trim).collect::<Vec<_>>().join(" ")
}
