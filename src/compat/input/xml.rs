//! rocprof's XML form. No XML parser reads it: it has no root, quotes are optional, and `#` starts
//! a comment even inside a tag.

use super::classic::{self, Filters};
use super::{Fault, Job, MAX_DEPTH, Setting, words};
use crate::compat::dialect::Dialect;

pub fn parse(text: &str, tool: Option<Dialect>) -> Result<Vec<Job>, Fault> {
    let mut scanner = Scanner { rest: text, line: 1 };
    let mut file = Contents { filters: Filters::new(tool), ..Contents::default() };
    let mut open: Vec<Tag> = Vec::new();
    while scanner.find_tag()? {
        if scanner.eat("</") {
            let name = scanner.name()?;
            scanner.skip_space();
            if !scanner.eat(">") || open.pop().is_none_or(|tag| tag.name != name) {
                return Err(Fault::new(scanner.line, format!("</{name}> closes no open tag")));
            }
            continue;
        }
        let tag = scanner.tag()?;
        if open.len() == MAX_DEPTH {
            return Err(Fault::too_deep(tag.line));
        }
        file.add(&tag, open.last())?;
        if !tag.closed {
            open.push(tag);
        }
    }
    match open.last() {
        Some(tag) => Err(Fault::new(tag.line, format!("<{}> is never closed", tag.name))),
        None => Ok(file.into_jobs()),
    }
}

struct Tag {
    line: usize,
    name: String,
    attributes: Vec<Attribute>,
    /// It ends in `/>`.
    closed: bool,
}

struct Attribute {
    line: usize,
    key: String,
    value: String,
}

#[derive(Default)]
struct Contents {
    /// The line of a `<metric>`, which asks for a run even if it names no counter.
    metric: Option<usize>,
    counters: Option<Setting>,
    filters: Filters,
    traces: Vec<Trace>,
}

struct Trace {
    line: usize,
    domain: &'static str,
    functions: Vec<String>,
}

impl Contents {
    fn add(&mut self, tag: &Tag, parent: Option<&Tag>) -> Result<(), Fault> {
        let known = match tag.name.as_str() {
            "metric" => "name, range, gpu_index and kernel",
            "trace" => "name",
            "parameters" if parent.is_some_and(|parent| parent.name == "trace") => "api and list",
            // A root that makes the file well-formed.
            _ if parent.is_none() && tag.attributes.is_empty() => return Ok(()),
            name if self.filters.pass_over(tag.line, format!("the tag <{name}>")) => return Ok(()),
            name => {
                let tags = "metric, trace and, inside trace, parameters";
                return Err(Fault::new(
                    tag.line,
                    format!("unknown tag <{name}>: the tags are {tags}"),
                ));
            }
        };
        self.metric = self.metric.or((tag.name == "metric").then_some(tag.line));
        if tag.name == "trace" && tag.attributes.is_empty() {
            return Err(Fault::new(tag.line, "<trace> needs a name"));
        }
        for Attribute { line, key, value } in &tag.attributes {
            match (tag.name.as_str(), key.as_str(), self.traces.last_mut()) {
                ("metric", "name", _) => {
                    let empty = || Setting::new(*line, "pmc", Vec::new());
                    self.counters.get_or_insert_with(empty).values.extend(words::list(value));
                }
                ("metric", _, _) if self.filters.set(*line, key, value) => {}
                ("trace", "name", _) => {
                    let domain = domain(*line, value)?;
                    self.traces.push(Trace { line: *line, domain, functions: Vec::new() });
                }
                ("parameters", "api" | "list", Some(trace)) => {
                    trace.functions.extend(words::list(value));
                }
                _ if self.filters.pass_over(*line, format!("the key {key:?}")) => {}
                _ => {
                    let cause = format!("unknown key {key:?}: <{}> takes {known}", tag.name);
                    return Err(Fault::new(*line, cause));
                }
            }
        }
        Ok(())
    }

    fn into_jobs(self) -> Vec<Job> {
        let mut settings: Vec<_> =
            self.counters.into_iter().filter(|c| !c.values.is_empty()).collect();
        settings.extend(self.traces.iter().map(|trace| classic::trace(trace.line, trace.domain)));
        if let Some(first) = self.traces.iter().find(|trace| !trace.functions.is_empty()) {
            // One list serves all APIs, so an API without a list of its own is named whole.
            let globs = self.traces.iter().flat_map(|trace| match trace.domain {
                "hip" if trace.functions.is_empty() => words::list("hip* __hip*"),
                "hsa" if trace.functions.is_empty() => words::list("hsa_*"),
                _ => trace.functions.clone(),
            });
            settings.push(Setting::new(first.line, "include", globs.collect()));
        }
        let jobs = if settings.is_empty() { Vec::new() } else { vec![Job { settings }] };
        let blank_line = self.metric.filter(|_| !self.filters.has_any);
        self.filters.apply(jobs, blank_line)
    }
}

fn domain(line: usize, name: &str) -> Result<&'static str, Fault> {
    match name.trim().to_lowercase().as_str() {
        "hip" => Ok("hip"),
        "hsa" => Ok("hsa"),
        "gpu" => Ok("kernel"),
        "roctx" => Ok("roctx"),
        "kfd" => Ok("kfd"),
        _ => {
            let cause = format!(
                "the trace {name:?} is not supported: the names are HIP, HSA, GPU, rocTX and KFD"
            );
            Err(Fault::new(line, cause))
        }
    }
}

struct Scanner<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Scanner<'a> {
    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.line += taken.matches('\n').count();
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len()))
    }

    /// The text before `end`, which is consumed too.
    fn take_through(&mut self, end: &str) -> Result<&'a str, Fault> {
        let missing = || Fault::new(self.line, format!("the closing {end} is missing"));
        let length = self.rest.find(end).ok_or_else(missing)?;
        Ok(&self.take(length + end.len())[..length])
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.starts_with(prefix) && !self.take(prefix.len()).is_empty()
    }

    fn skip_space(&mut self) {
        self.take_while(char::is_whitespace);
        while self.eat("#") {
            self.take_while(|c| c != '\n');
            self.take_while(char::is_whitespace);
        }
    }

    fn unexpected(&self, wanted: &str) -> Fault {
        let found = match self.rest.split_whitespace().next() {
            Some(word) => format!("{word:?}"),
            None => "the end of the file".into(),
        };
        Fault::new(self.line, format!("expected {wanted}, and found {found}"))
    }

    /// Moves to the next tag; false at the end of the file.
    fn find_tag(&mut self) -> Result<bool, Fault> {
        loop {
            self.skip_space();
            if self.eat("<!--") {
                self.take_through("-->")?;
            } else if self.eat("<?") {
                self.take_through("?>")?;
            } else if self.rest.is_empty() || self.rest.starts_with('<') {
                return Ok(!self.rest.is_empty());
            } else {
                return Err(self.unexpected("a tag"));
            }
        }
    }

    fn name(&mut self) -> Result<String, Fault> {
        self.skip_space();
        match self.take_while(|c| c.is_alphanumeric() || c == '_') {
            "" => Err(self.unexpected("a name or >")),
            name => Ok(name.to_lowercase()),
        }
    }

    fn tag(&mut self) -> Result<Tag, Fault> {
        self.eat("<");
        let (line, name) = (self.line, self.name()?);
        let mut attributes = Vec::new();
        loop {
            self.skip_space();
            let closed = self.eat("/>");
            if closed || self.eat(">") {
                return Ok(Tag { line, name, attributes, closed });
            }
            let (line, key) = (self.line, self.name()?);
            self.skip_space();
            if !self.eat("=") {
                return Err(self.unexpected(&format!("= after {key}")));
            }
            attributes.push(Attribute { line, key, value: self.value()? });
        }
    }

    fn value(&mut self) -> Result<String, Fault> {
        self.skip_space();
        if let Some(quote) = ["\"", "'"].into_iter().find(|quote| self.eat(quote)) {
            let lines: Vec<_> =
                self.take_through(quote)?.lines().map(words::without_comment).collect();
            return Ok(lines
                .join(" ")
                .replace("&lt;", "<")
                .replace("&gt;", ">")
                .replace("&amp;", "&"));
        }
        // Without quotes, the value runs to the end of the tag or to the next `key=`.
        let mut words = Vec::new();
        while !self.at_key() {
            match self.take_while(|c| !c.is_whitespace() && !matches!(c, '<' | '>' | '/' | '#')) {
                "" => break,
                word => words.push(word),
            }
            self.skip_space();
        }
        Ok(words.join(" "))
    }

    fn at_key(&self) -> bool {
        let after = self.rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        after.trim_start().starts_with('=')
    }
}
