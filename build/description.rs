//! Reads `metadata/*.api`. The files' first lines give the format.

use std::collections::BTreeMap;
use std::fs;

use crate::apis::{ApiId, GroupId};

pub type Members = Vec<(String, String)>;

#[derive(Default)]
pub struct Description {
    pub enumerations: Vec<(String, Vec<(String, i32)>)>,
    pub structures: Vec<(String, Members)>,
    pub functions: Vec<Function>,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    /// Counts the functions of its API.
    pub cid: usize,
    pub api: ApiId,
    pub arguments: Members,
    pub keys: BTreeMap<String, String>,
}

/// What a function does that its wrapper must act on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It dispatches a kernel.
    Launch,
    /// It begins or ends the capture of a stream into a graph.
    Capture { begins: bool },
    /// It is how a program rings a queue's doorbell.
    Doorbell,
    /// It stands for every slot of its API that is not described.
    Unknown,
}

impl Function {
    /// The value of `key=`, unless it is absent or `-`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.keys.get(key).map(String::as_str).filter(|value| *value != "-")
    }

    pub fn returns(&self) -> &str {
        self.get("returns").unwrap_or(if self.api == ApiId::MPI { "status" } else { "void" })
    }

    /// The name and type of the main out value.
    pub fn out(&self) -> Option<(&str, &str)> {
        self.get("out")?.split_once(':')
    }

    /// Of MPI and RCCL: what the tracer has to do around it.
    pub fn does(&self) -> Option<&str> {
        self.get("does")
    }

    /// The arguments that its begin event has.
    pub fn recorded_arguments(&self) -> impl DoubleEndedIterator<Item = &(String, String)> {
        self.arguments.iter().filter(|(_, kind)| !kind.is_empty() && !kind.starts_with("hidden."))
    }

    pub fn queues(&self) -> bool {
        self.get("queues") == Some("1")
    }

    pub fn launches_graph(&self) -> bool {
        self.name.starts_with("hipGraphLaunch")
    }

    pub fn role(&self) -> Option<Role> {
        Some(match self.get("role")? {
            "launch" => Role::Launch,
            "begin_capture" => Role::Capture { begins: true },
            "end_capture" => Role::Capture { begins: false },
            "doorbell" => Role::Doorbell,
            "unknown" => Role::Unknown,
            other => panic!("{} has the unknown role {other}", self.name),
        })
    }

    pub fn group(&self) -> GroupId {
        let table = self.get("table").unwrap_or_default();
        let found = self.api.groups().find(|group| group.row().table == table);
        found.unwrap_or_else(|| panic!("{} is in `{table}`, which tool/apis.rs lacks", self.name))
    }
}

impl Description {
    /// `forms` gives all functions that one line stands for.
    pub fn read(forms: fn(Function) -> Vec<Function>) -> Self {
        let mut description = Self::default();
        for api in ApiId::all() {
            let file = format!("metadata/{}.api", api.row().name);
            let text = fs::read_to_string(&file)
                .unwrap_or_else(|error| panic!("cannot read {file}: {error}"));
            let first = description.functions.len();
            for line in text.lines().filter(|line| !line.starts_with('#') && !line.is_empty()) {
                description
                    .add(line, api, forms)
                    .unwrap_or_else(|| panic!("{file} has a malformed line: {line}"));
            }
            description.functions[first..].iter_mut().zip(0..).for_each(|(it, cid)| it.cid = cid);
        }
        description
    }

    pub fn structure(&self, name: &str) -> &Members {
        let found = self.structures.iter().find(|(known, _)| known == name);
        &found.unwrap_or_else(|| panic!("the structure {name} is not described")).1
    }

    fn add(&mut self, line: &str, api: ApiId, forms: fn(Function) -> Vec<Function>) -> Option<()> {
        let mut words = line.split(' ');
        let (kind, name) = (words.next()?, words.next()?.to_owned());
        match kind {
            "enum" => {
                let labels = pairs(words, '=')?
                    .into_iter()
                    .map(|(label, value)| Some((label, value.parse().ok()?)));
                let mut labels: Vec<(String, i32)> = labels.collect::<Option<_>>()?;
                labels.sort_by_key(|(_, value)| *value);
                self.enumerations.push((name, labels));
            }
            "struct" => self.structures.push((name, pairs(words, ':')?)),
            "function" => {
                let keys = pairs(words.by_ref().take_while(|word| *word != "args"), '=')?
                    .into_iter()
                    .collect();
                let arguments = if api == ApiId::MPI {
                    words.map(|name| (name.to_owned(), String::new())).collect()
                } else {
                    pairs(words, ':')?
                };
                self.functions.extend(forms(Function { name, cid: 0, api, keys, arguments }));
            }
            _ => return None,
        }
        Some(())
    }
}

fn pairs<'a>(words: impl Iterator<Item = &'a str>, separator: char) -> Option<Members> {
    words
        .map(|word| word.split_once(separator).map(|(key, value)| (key.into(), value.into())))
        .collect()
}

/// `all_reduce` becomes `AllReduce`.
pub fn camel_case(word: &str) -> String {
    let capitalised = |part: &str| part[..1].to_ascii_uppercase() + &part[1..];
    word.split('_').map(capitalised).collect()
}
