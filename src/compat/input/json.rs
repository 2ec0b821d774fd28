//! Reads JSON, with `//`, `/* */` and `#` comments, into a tree.

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions, ast, parse_to_ast};

use super::tree::{Node, Value};
use super::{Fault, MAX_DEPTH};

/// The value that `text` holds, if it has one.
pub fn parse(text: &str) -> Result<Option<Node>, Fault> {
    let text = without_hash_comments(text);
    let lines = Lines(text.match_indices('\n').map(|(offset, _)| offset).collect());
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let parsed = parse_to_ast(&text, &CollectOptions::default(), &options).map_err(|error| {
        let line = lines.at(error.range().start);
        match error.kind() {
            ParseErrorKind::NestingDepthExceeded => Fault::too_deep(line),
            kind => Fault::new(line, format!("this is not valid JSON: {kind}")),
        }
    })?;
    parsed.value.map(|root| node(root, 0, &lines)).transpose()
}

/// The parser knows only the other two kinds. Its scanner stops at a `#` that is outside a string.
fn without_hash_comments(mut text: &str) -> String {
    let mut kept = String::new();
    loop {
        let mut scanner = Scanner::new(text, &ScannerOptions::default());
        while let Ok(Some(_)) = scanner.scan() {}
        let (before, rest) = text.split_at(scanner.token_start());
        if !rest.starts_with('#') {
            return kept + text;
        }
        kept += before;
        text = rest.trim_start_matches(|c| c != '\n');
    }
}

/// The offsets at which the lines end.
struct Lines(Vec<usize>);

impl Lines {
    fn at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|&end| end < offset)
    }
}

/// `value` is inside `depth` lists and maps.
fn node(value: ast::Value, depth: usize, lines: &Lines) -> Result<Node, Fault> {
    let line = lines.at(value.start());
    let child = |value| node(value, depth + 1, lines);
    let entry = |ast::ObjectProp { name, value, .. }| {
        let key = Node { line: lines.at(name.start()), value: Value::Text(name.into_string()) };
        Ok((key, child(value)?))
    };
    let value = match value {
        ast::Value::Array(_) | ast::Value::Object(_) if depth == MAX_DEPTH => {
            return Err(Fault::too_deep(line));
        }
        ast::Value::Array(list) => {
            Value::List(list.elements.into_iter().map(child).collect::<Result<_, _>>()?)
        }
        ast::Value::Object(map) => {
            Value::Map(map.properties.into_iter().map(entry).collect::<Result<_, _>>()?)
        }
        ast::Value::StringLit(text) => Value::Text(text.value.into()),
        ast::Value::NumberLit(number) => Value::Text(number.value.into()),
        ast::Value::BooleanLit(truth) => Value::Text(truth.value.to_string()),
        ast::Value::NullKeyword(_) => Value::Null,
    };
    Ok(Node { line, value })
}
