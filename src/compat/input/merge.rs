//! Adds the settings of a job to the options of the command line.

use clap::error::{ContextKind, ContextValue};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command};

use super::{Fault, Job, LACKING, Setting, words};
use crate::compat::arguments::boolean;
use crate::compat::dialect::Dialect;
use crate::compat::lacking;

/// These choose what the command does, not how one run is recorded.
const NOT_IN_FILES: [&str; 9] = [
    "input",
    "dry-run",
    "list-counters",
    "list-basic",
    "list-derived",
    "json",
    "called-as",
    "lacking",
    "v3-line",
];
/// Each use of these is a further pass, so a job's list has to stay in one.
const ONE_PASS: [&str; 2] = ["pmc", "sample-pmc"];
/// Settings travel in environment variables, which the kernel limits to 128 KiB each.
const MAX_SETTING_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Merged {
    /// What the job added, in the form of arguments.
    pub added: Vec<String>,
    /// Its parts that we lack, for `Flags::lacking`.
    pub lacking: Vec<String>,
}

/// Puts what `job` says into `options`, which were parsed from `given`. What both say must be the same.
pub fn merge<T: Args>(
    options: &mut T,
    given: &ArgMatches,
    job: &Job,
    tool: Option<Dialect>,
) -> Result<Merged, Fault> {
    let definitions = T::augment_args(Command::new("job").no_binary_name(true));
    let is_typed = |option: &&Arg| {
        given.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let mut merger = Merger {
        definitions: &definitions,
        parser: definitions.clone(),
        given,
        in_use: definitions.get_arguments().filter(is_typed).collect(),
    };
    let mut merged = Merged::default();
    for setting in &job.settings {
        let (key, values) = (setting.option.replace('-', "_"), &setting.values);
        let is_lacking = lacking::find(&format!("--{}", setting.option));
        let fault = |cause| Fault::new(setting.line, cause);
        match (find_option(&definitions, &setting.option), is_lacking) {
            _ if setting.option == LACKING => merged.lacking.extend(values.iter().cloned()),
            (Ok(option), _) => {
                merged.added.extend(merger.add(options, option, setting).map_err(fault)?)
            }
            (Err(_), Some(lack)) => {
                let is_off = (!lack.takes_value || lack.takes_list)
                    && boolean(&values.join(",")) == Some(false);
                merged.lacking.extend((!values.is_empty() && !is_off).then_some(key));
            }
            (Err(_), None) if tool.is_some() => merged.lacking.push(format!("the key {key:?}")),
            (Err(cause), None) => return Err(fault(cause)),
        }
    }
    Ok(merged)
}

struct Merger<'a> {
    definitions: &'a Command,
    /// A copy, since parsing changes it.
    parser: Command,
    given: &'a ArgMatches,
    /// The options of the command line, and of the settings so far.
    in_use: Vec<&'a Arg>,
}

impl<'a> Merger<'a> {
    fn add(
        &mut self,
        options: &mut impl Args,
        option: &'a Arg,
        setting: &Setting,
    ) -> Result<Vec<String>, String> {
        if setting.values.is_empty() {
            return Ok(Vec::new());
        }
        let (id, arguments) = (option.get_id().as_str(), arguments(option, setting)?);
        let mut parsed =
            self.parser.try_get_matches_from_mut(&arguments).map_err(|error| cause_of(&error))?;
        if self.given.value_source(id) == Some(ValueSource::CommandLine) {
            let (wanted, given) = (raw_values(&parsed, id), raw_values(self.given, id));
            let same_switch = boolean(&wanted).is_some() && boolean(&wanted) == boolean(&given);
            if same_switch || words::list(&wanted) == words::list(&given) {
                return Ok(Vec::new());
            }
            let name = &setting.option;
            return Err(format!("--{name} is {wanted:?} here and {given:?} on the command line"));
        }
        if arguments.is_empty() {
            return Ok(arguments);
        }
        if let Some(other) = self.conflict_with(option) {
            return Err(format!("--{} cannot be used with --{other}", setting.option));
        }
        self.in_use.push(option);
        // The defaults of the other options would replace what the command line gave them.
        for other in Vec::from_iter(parsed.ids().filter(|other| *other != id).cloned()) {
            parsed.try_clear_id(other.as_str()).expect("the id is one of these matches");
        }
        options.update_from_arg_matches_mut(&mut parsed).map_err(|error| cause_of(&error))?;
        Ok(arguments)
    }

    /// A conflict is declared on only one of its two options.
    fn conflict_with(&self, option: &Arg) -> Option<&str> {
        let excludes = |one, other| self.definitions.get_arg_conflicts_with(one).contains(&other);
        self.in_use.iter().find(|used| excludes(option, used) || excludes(used, option))?.get_long()
    }
}

fn find_option<'a>(command: &'a Command, key: &str) -> Result<&'a Arg, String> {
    let allowed =
        |option: &&Arg| option.get_long().is_some_and(|long| !NOT_IN_FILES.contains(&long));
    let names = |option: &'a Arg| {
        option.get_long().into_iter().chain(option.get_all_aliases().unwrap_or_default())
    };
    let options = || command.get_arguments().filter(allowed);
    options().find(|option| names(option).any(|name| name == key)).ok_or_else(|| {
        let nearest = nearest(key, options().flat_map(names)).join(" and ");
        format!("unknown key {key:?}: the nearest are {nearest}").replace('-', "_")
    })
}

/// The two of the `known` names that are most like `key`.
fn nearest<'a>(key: &str, known: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    // No option is longer, and the cost grows with the length.
    let key: String = key.chars().take(100).collect();
    let mut ranked = Vec::from_iter(known.map(|name| (strsim::levenshtein(&key, name), name)));
    ranked.sort_unstable();
    ranked.into_iter().take(2).map(|(_, name)| name).collect()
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
        _ => match boolean(&joined) {
            Some(on) => Ok(on.then(|| format!("--{name}")).into_iter().collect()),
            None => Err(format!("--{name} is true or false, not {joined:?}")),
        },
    }
}

fn raw_values(matches: &ArgMatches, id: &str) -> String {
    let values = matches.get_raw(id).into_iter().flatten();
    values.map(|raw| raw.to_string_lossy()).collect::<Vec<_>>().join(",")
}

/// Why the parser refused a value, on one line.
fn cause_of(error: &clap::Error) -> String {
    if let Some(cause) = std::error::Error::source(error) {
        return cause.to_string();
    }
    match (error.get(ContextKind::InvalidValue), error.get(ContextKind::ValidValue)) {
        (Some(ContextValue::String(value)), Some(ContextValue::Strings(valid)))
            if !valid.is_empty() =>
        {
            format!("{value:?} is not one of the possible values: {}", valid.join(", "))
        }
        _ => error.kind().to_string(),
    }
}
