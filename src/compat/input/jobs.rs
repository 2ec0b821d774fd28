//! rocprofv3's JSON and YAML forms: `jobs` is a list of runs, whose keys are long options.

use rustc_hash::FxHashSet;

use super::tree::{Node, Value};
use super::{Fault, Job, MAX_JOBS, Setting, json, yaml};

pub fn from_json(text: &str) -> Result<Vec<Job>, Fault> {
    from_tree(json::parse(text)?)
}

pub fn from_yaml(text: &str) -> Result<Vec<Job>, Fault> {
    yaml::parse(text).and_then(from_tree).map_err(|fault| yaml::suspect_tabs(text, fault))
}

fn from_tree(root: Option<Node>) -> Result<Vec<Job>, Fault> {
    let Some(root) = root else { return Ok(Vec::new()) };
    let (mut jobs, mut others): (Vec<Job>, _) = (Vec::new(), Vec::new());
    let all = entries(&root, "the file must be a map with the key `jobs`")?;
    let has_jobs = all.iter().any(|entry| entry.key == "jobs");
    for entry in all {
        match (entry.key.as_str(), &entry.node.value) {
            ("jobs", Value::List(list)) if list.len() > MAX_JOBS => {
                return Err(Fault::too_many_jobs(list[MAX_JOBS].line));
            }
            ("jobs", Value::List(list)) => jobs = list.iter().map(job).collect::<Result<_, _>>()?,
            ("jobs", _) => return Err(Fault::new(entry.line, "`jobs` must be a list")),
            ("$schema", _) => {}
            (key, _) if has_jobs => {
                others
                    .push(Setting::lacking(entry.line, format!("the key {key:?} outside `jobs`")));
            }
            (key, _) => {
                let cause = format!("unknown key {key:?}: settings belong in the list `jobs`");
                return Err(Fault::new(entry.line, cause));
            }
        }
    }
    jobs.iter_mut().take(1).for_each(|job| job.settings.append(&mut others));
    Ok(jobs)
}

fn job(node: &Node) -> Result<Job, Fault> {
    let mut settings = Vec::new();
    for Entry { line, key, node } in
        entries(node, "a job must be a map, as in `- pmc: [SQ_WAVES]`")?
    {
        let mut values = Vec::new();
        flatten(node, &key, &mut values)?;
        if key == "pmc" && values.is_empty() {
            settings.push(Setting::on(line, "times-only"));
        }
        settings.push(Setting { line, option: key, values });
    }
    Ok(Job { settings })
}

struct Entry<'a> {
    line: usize,
    /// In lower case, with dashes.
    key: String,
    node: &'a Node,
}

/// The entries of a map, with those that YAML's `<<` brings in.
fn entries<'a>(map: &'a Node, otherwise: &str) -> Result<Vec<Entry<'a>>, Fault> {
    let Value::Map(pairs) = &map.value else { return Err(Fault::new(map.line, otherwise)) };
    let (mut own, mut inherited, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    for (name, node) in pairs {
        let Value::Text(text) = &name.value else {
            return Err(Fault::new(name.line, "a key must be a name"));
        };
        let key = text.trim().to_lowercase().replace('_', "-");
        if key == "<<" {
            inherited.extend(entries(node, "`<<` takes one map")?);
        } else if seen.insert(key.clone()) {
            own.push(Entry { line: name.line, key, node });
        } else {
            return Err(Fault::new(name.line, format!("the key {text:?} is given twice")));
        }
    }
    own.extend(inherited.into_iter().filter(|entry| seen.insert(entry.key.clone())));
    Ok(own)
}

fn flatten(node: &Node, key: &str, values: &mut Vec<String>) -> Result<(), Fault> {
    match &node.value {
        Value::Null => {}
        Value::Text(text) => values.extend((!text.is_empty()).then(|| text.clone())),
        Value::List(items) => items.iter().try_for_each(|item| flatten(item, key, values))?,
        Value::Map(_) => {
            let key = key.replace('-', "_");
            return Err(Fault::new(
                node.line,
                format!("{key:?} takes a value or a list, not a map"),
            ));
        }
    }
    Ok(())
}
