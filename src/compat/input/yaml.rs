//! Reads YAML into a tree that cannot grow without bound.

use std::str::Chars;

use rustc_hash::FxHashMap;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::tree::{Node, Value};
use super::{Fault, MAX_BYTES, MAX_DEPTH};

/// YAML forbids indenting with tabs, but editors do it. With this width, one tab lines a key up
/// with the one after `- `.
const TAB_WIDTH: usize = 2;

fn split_indentation(line: &str) -> (&str, &str) {
    line.split_at(line.len() - line.trim_start_matches([' ', '\t', '-']).len())
}

fn expand_tabs(text: &str) -> String {
    let (tab, dash_and_tab) = (" ".repeat(TAB_WIDTH), format!("{:TAB_WIDTH$}", "-"));
    let lines = text.lines().map(split_indentation).map(|(indentation, content)| {
        let indentation = indentation.replace("-\t", &dash_and_tab).replace('\t', &tab);
        format!("{indentation}{}\n", content.replace('\t', " "))
    });
    lines.collect()
}

/// Adds a likely cause to a fault in the structure of `text`: its editor had tabs of another width.
pub fn suspect_tabs(text: &str, mut fault: Fault) -> Fault {
    let has_tab = |line| split_indentation(line).0.contains('\t');
    if let Some(index) = text.lines().position(has_tab) {
        fault.cause += &format!(
            "; line {} is indented with a tab, which counts as {TAB_WIDTH} spaces: indent with spaces",
            index + 1
        );
    }
    fault
}

/// The one document of `text`, if it has any.
pub fn parse(text: &str) -> Result<Option<Node>, Fault> {
    let text = expand_tabs(text);
    let mut reader =
        Reader { parser: Parser::new_from_str(&text), anchors: FxHashMap::default(), copied: 0 };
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
    anchors: FxHashMap<usize, Node>,
    /// The size of all that aliases have repeated.
    copied: u64,
}

impl Reader<'_> {
    fn event(&mut self) -> Result<(Event, usize), Fault> {
        match self.parser.next_token() {
            Ok((event, place)) => Ok((event, place.line())),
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
