//! YAML, and JSON as its subset, as a tree that remembers lines and cannot grow without bound.

use std::collections::HashMap;
use std::str::Chars;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::{Fault, MAX_BYTES, MAX_DEPTH};

#[derive(Clone)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

#[derive(Clone)]
pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    /// Its depth, and about the bytes that it would take to write it out.
    fn measure(&self) -> (usize, u64) {
        let children: Vec<&Node> = match &self.value {
            Value::Null => return (0, 1),
            Value::Text(text) => return (0, 1 + text.len() as u64),
            Value::List(items) => items.iter().collect(),
            Value::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
        };
        let measures = children.into_iter().map(Self::measure);
        measures.fold((1, 1), |all, child| (all.0.max(child.0 + 1), all.1 + child.1))
    }
}

/// The one document of `text`, if it has any.
pub fn parse(text: &str) -> Result<Option<Node>, Fault> {
    let mut reader =
        Reader { parser: Parser::new_from_str(text), anchors: HashMap::new(), copied: 0 };
    let mut root = None;
    loop {
        match reader.event()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::DocumentStart, _) => match reader.node(0)? {
                None | Some(Node { value: Value::Null, .. }) => {}
                Some(node) if root.is_some() => {
                    return Err(Fault::new(
                        node.line,
                        "a second document: put all jobs in one list",
                    ));
                }
                node => root = node,
            },
            _ => {}
        }
    }
}

struct Reader<'a> {
    parser: Parser<Chars<'a>>,
    anchors: HashMap<usize, Node>,
    /// The size of all that aliases have repeated.
    copied: u64,
}

impl Reader<'_> {
    fn event(&mut self) -> Result<(Event, usize), Fault> {
        match self.parser.next_token() {
            Ok((event, place)) => Ok((event, place.line())),
            // The scanner reads ahead, and can reach its own limit before we see ours.
            Err(error) if error.info().contains("recursion limit") => {
                Err(Fault::too_deep(error.marker().line()))
            }
            Err(error) => Err(Fault::new(error.marker().line(), error.info())),
        }
    }

    /// The next node inside `depth` lists and maps; `None` at the end of the innermost.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Fault> {
        let (event, line) = self.event()?;
        let (value, anchor) = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if depth == MAX_DEPTH => {
                return Err(Fault::too_deep(line));
            }
            Event::SequenceStart(anchor, _) => (Value::List(self.children(depth + 1)?), anchor),
            Event::MappingStart(anchor, _) => {
                let mut nodes = self.children(depth + 1)?.into_iter();
                let pairs = std::iter::from_fn(|| nodes.next().zip(nodes.next()));
                (Value::Map(pairs.collect()), anchor)
            }
            Event::Scalar(text, TScalarStyle::Plain, anchor, _)
                if matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL") =>
            {
                (Value::Null, anchor)
            }
            Event::Scalar(text, _, anchor, _) => (Value::Text(text), anchor),
            Event::Alias(anchor) => return self.repeat(anchor, line, depth).map(Some),
            _ => return Ok(None),
        };
        let node = Node { line, value };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Node>, Fault> {
        std::iter::from_fn(|| self.node(depth).transpose()).collect()
    }

    fn repeat(&mut self, anchor: usize, line: usize, depth: usize) -> Result<Node, Fault> {
        let node = self.anchors.get(&anchor).ok_or_else(|| Fault::too_deep(line))?;
        let (levels, size) = node.measure();
        self.copied += size;
        if depth + levels > MAX_DEPTH {
            return Err(Fault::too_deep(line));
        }
        if self.copied > MAX_BYTES {
            return Err(Fault::new(line, "with its aliases written out, the file is over 1 MiB"));
        }
        Ok(node.clone())
    }
}
