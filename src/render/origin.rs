//! Where a row comes from: its stream, its place in a graph, its operator and its line.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use crate::analysis::unfinished::Stuck;
use crate::trace::communication::Exchange;
use crate::trace::operators::Operator;
use crate::trace::rows::Row;
use crate::trace::stacks::UserCode;
use crate::trace::{ApiName, Context, GraphRun, Known, Stack, StackId, Stream, Trace};
use crate::util::format::text;

const AMBIGUOUS: &str = "ambiguous";
/// How many frames the sources may have together before they are forgotten. Each keeps its stack
/// alive, whether or not the trace still remembers that.
const MAX_REMEMBERED: usize = 1 << 18;
/// What a source takes besides its frames, in the size of a pointer to one.
const SOURCE_SIZE: usize = 32;

pub struct Origin {
    pub stream: Option<Stream>,
    graph: Option<GraphRun>,
    /// The first call of RCCL that a kernel carries out, and how many more there are.
    collective: Option<Box<(String, Exchange, usize)>>,
    pub operator: Option<Operator>,
    pub source: Option<Rc<Source>>,
    /// That of the source, or for backward work without one, that of its forward operator.
    line: Known<Rc<str>>,
}

/// One stack can have several of these in turn, so only the id tells stacks apart.
pub struct Source {
    pub id: StackId,
    pub stack: Rc<Stack>,
    line: Known<Rc<str>>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Fact<'a> {
    Number(u64),
    Text(Cow<'a, str>),
}

/// Finds the origins of one trace's rows, and remembers the lines of recent stacks.
pub struct Origins<'a> {
    trace: &'a Trace,
    user_code: &'a UserCode,
    sources: FxHashMap<StackId, Rc<Source>>,
    remembered: usize,
    /// By pid, in the order in which the process lists its unfinished work.
    unfinished: FxHashMap<u32, Vec<Context>>,
    hint: Option<&'static str>,
}

impl<'a> Origins<'a> {
    pub fn new(trace: &'a Trace, user_code: &'a UserCode) -> Self {
        Self {
            trace,
            user_code,
            sources: FxHashMap::default(),
            remembered: 0,
            unfinished: FxHashMap::default(),
            hint: None,
        }
    }

    pub fn of(&mut self, row: &Row) -> Origin {
        let context = row.run().map(|run| run.context.clone()).unwrap_or_default();
        let stack = match row {
            Row::Call(call) => Known::Exactly(call.stack),
            Row::Event(event) => Known::Exactly(event.stack),
            _ => context.stack(),
        };
        let operator = row.run().and_then(|run| run.range.as_ref()?.operator());
        let (source, mut line) = self.resolve(stack);
        // A graph's work has the operator of the replay, which says nothing of a node's line.
        if let (Some(operator), Known::Not, None) = (operator, &line, context.graph) {
            (_, line) = self.resolve(operator.forward_stack(self.trace, self.user_code));
        }
        Origin { operator: operator.cloned(), ..self.of_context(&context, source, line) }
    }

    fn of_context(
        &self,
        context: &Context,
        source: Option<Rc<Source>>,
        line: Known<Rc<str>>,
    ) -> Origin {
        let collective = context.service.as_ref().map(|service| {
            let function = self.trace.function_name(ApiName::RCCL, service.calls[0].function);
            Box::new((function.to_owned(), service.calls[0].exchange, service.calls.len() - 1))
        });
        Origin {
            stream: context.stream,
            graph: context.graph,
            collective,
            operator: None,
            source,
            line,
        }
    }

    pub fn of_stack(&mut self, stack: StackId) -> Origin {
        let (source, line) = self.resolve(Known::Exactly(stack));
        self.of_context(&Context::default(), source, line)
    }

    pub fn of_stuck(&mut self, work: &Stuck) -> Origin {
        let context = self.trace.process(work.pid).and_then(|process| {
            let find = || self.trace.contexts_of_unfinished(process);
            let all =
                process.unfinished.iter().zip(self.unfinished.entry(work.pid).or_insert_with(find));
            Some(all.filter(|(each, _)| each.queue == work.queue).nth(work.behind)?.1.clone())
        });
        let context = context.unwrap_or_default();
        let (source, line) = self.resolve(context.stack());
        self.of_context(&context, source, line)
    }

    /// What a reader of the lines so far should know.
    pub fn hint(&self) -> Option<&'static str> {
        self.hint
    }

    fn resolve(&mut self, stack: Known<StackId>) -> (Option<Rc<Source>>, Known<Rc<str>>) {
        let id = match stack {
            Known::Exactly(id) if id.exists() => id,
            Known::Ambiguous => return (None, Known::Ambiguous),
            _ => return (None, Known::Not),
        };
        if self.remembered > MAX_REMEMBERED {
            (self.sources, self.remembered) = Default::default();
        }
        let source = self.sources.entry(id).or_insert_with(|| {
            let stack = self.trace.stack(id);
            self.remembered += stack.frames.len() + SOURCE_SIZE;
            let line = self.user_code.frame(&stack).map_or(Known::Not, |frame| {
                self.hint = self.hint.or(frame.hint());
                Known::Exactly(text(&frame.place()).into())
            });
            Source { id, stack, line }.into()
        });
        (Some(Rc::clone(source)), source.line.clone())
    }
}

impl Origin {
    pub fn line(&self) -> Option<&str> {
        match &self.line {
            Known::Exactly(line) => Some(line),
            Known::Ambiguous => Some(AMBIGUOUS),
            Known::Not => None,
        }
    }

    fn backward_of(&self) -> Option<String> {
        Some(text(&self.operator.as_ref()?.backward_of()?).into_owned())
    }

    /// Always the same names in the same order. What is unknown has no value.
    pub fn facts(&self) -> [(&'static str, Option<Fact<'_>>); 10] {
        let collective = self.collective.as_ref();
        let node = self.graph.and_then(|run| match run.node {
            Known::Exactly(node) => Some(Fact::Number(node.into())),
            Known::Ambiguous => Some(Fact::Text(AMBIGUOUS.into())),
            Known::Not => None,
        });
        [
            ("stream", self.stream.map(|stream| Fact::Text(stream.to_string().into()))),
            ("graph", self.graph.map(|run| Fact::Number(run.graph.into()))),
            ("replay", self.graph.map(|run| Fact::Number(run.replay))),
            ("node", node),
            ("operator", self.operator.as_ref().map(|it| Fact::Text(text(it.name())))),
            ("backward_of", self.backward_of().map(|name| Fact::Text(name.into()))),
            ("line", self.line().map(|line| Fact::Text(line.into()))),
            ("collective", collective.map(|it| Fact::Text(it.0.as_str().into()))),
            (
                "communicator",
                collective.map(|it| Fact::Text(format!("{:#x}", it.1.communicator).into())),
            ),
            ("sequence", collective.map(|it| Fact::Number(it.1.sequence))),
        ]
    }

    pub fn known_facts(&self) -> impl Iterator<Item = (&'static str, Fact<'_>)> {
        // Most rows are calls, which have none unless there are stacks.
        let is_blank = matches!(
            self,
            Self {
                stream: None,
                graph: None,
                collective: None,
                operator: None,
                source: _,
                line: Known::Not
            }
        );
        let facts = if is_blank { Vec::new() } else { self.facts().into() };
        facts.into_iter().filter_map(|(name, fact)| Some((name, fact?)))
    }
}

impl Serialize for Origin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.known_facts())
    }
}

/// The end of a line of `print`. Each part starts with a blank.
impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some(stream) = self.stream {
            write!(out, " in {stream}")?;
        }
        if let Some(GraphRun { graph, replay, node, .. }) = self.graph {
            write!(out, " (graph {graph}, replay {replay}")?;
            match node {
                Known::Exactly(node) => write!(out, ", node {node})")?,
                Known::Ambiguous => write!(out, ", ambiguous node)")?,
                Known::Not => write!(out, ")")?,
            }
        }
        if let Some((function, exchange, more)) = self.collective.as_deref() {
            write!(
                out,
                " doing {function} #{} of {:#x}",
                exchange.sequence, exchange.communicator
            )?;
            if *more > 0 {
                write!(out, " and {more} more")?;
            }
        }
        if let Some(operator) = &self.operator {
            write!(out, " for {}", text(operator.name()))?;
        }
        if let Some(forward) = self.backward_of() {
            write!(out, " (backward of {forward})")?;
        }
        match &self.line {
            Known::Exactly(line) => write!(out, " at {line}"),
            Known::Ambiguous => write!(out, " at an ambiguous line"),
            Known::Not => Ok(()),
        }
    }
}

#[test]
fn the_sources_of_old_stacks_are_let_go() {
    let mut builder = crate::trace::builder::Builder::new();
    for line in 1..=(MAX_REMEMBERED / SOURCE_SIZE) as u32 {
        builder.stack = builder.python_stack(&[("step", "/a.py", line)]);
        builder.call("hipMalloc", 10 * u64::from(line), Some(10 * u64::from(line) + 5));
    }
    let out = tempfile::tempdir().unwrap();
    builder.write(out.path());
    let (trace, user_code) =
        (Trace::open(&out.path().join("CTF_trace")).unwrap(), UserCode::default());
    let (mut origins, mut sources) = (Origins::new(&trace, &user_code), Vec::new());
    let query = crate::trace::rows::Query::of(&[crate::trace::Domain::HIP]);
    let visited = query.by_start(&trace, |row| {
        sources.push(Rc::downgrade(&origins.of(&row).source.unwrap()));
        std::io::Result::Ok(())
    });
    visited.unwrap();
    assert_eq!([&sources[0], &sources[sources.len() - 1]].map(|it| it.strong_count()), [0, 1]);
}
