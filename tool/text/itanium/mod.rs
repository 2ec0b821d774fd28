//! Demangles the symbols of functions by the Itanium C++ ABI, and spells them as `llvm-cxxfilt` does.
//!
//! It is here for what clang has written since version 18 and no Rust crate reads: constraints,
//! declarations of template parameters, and lambdas with template heads. One cannot just cut those
//! out of a symbol, because the back-references that follow count their parts.

/// Pieces of text and nodes, one after another.
macro_rules! join {
    ($parser:expr; $($part:expr),+ $(,)?) => {{
        let parts = vec![$(Piece::from($part)),+];
        $parser.add(Node::Joined(parts))
    }};
}

mod expressions;
mod literals;
mod names;
mod operators;
mod print;
mod templates;
#[cfg(test)]
mod tests;
mod tree;
mod types;

use self::templates::Templates;
use self::tree::{Node, Piece};

const MAX_DEPTH: usize = 512;

/// `None` if the symbol is malformed, too deep, or too long when it is written out.
pub fn demangle(symbol: &str) -> Option<String> {
    let mut parser = Parser { rest: symbol.strip_prefix("_Z")?, ..Parser::default() };
    let root = parser.encoding()?;
    parser.rest.is_empty().then(|| print::print(&parser.nodes, root))?
}

/// Its methods are named after the rules of the ABI's grammar. None of them backtracks.
#[derive(Default)]
struct Parser<'a> {
    rest: &'a str,
    nodes: Vec<Node<'a>>,
    /// What `S_`, `S0_` and so on stand for.
    substitutions: Vec<Piece<'a>>,
    templates: Templates<'a>,
    depth: usize,
}

type Parsed<'a> = Option<Piece<'a>>;

impl<'a> Parser<'a> {
    fn add(&mut self, node: Node<'a>) -> Piece<'a> {
        self.nodes.push(node);
        Piece::Node(self.nodes.len() - 1)
    }

    /// 0 past the end.
    fn peek(&self, ahead: usize) -> u8 {
        self.rest.as_bytes().get(ahead).copied().unwrap_or(0)
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    fn take_while(&mut self, belongs: fn(&u8) -> bool) -> &'a str {
        self.take(self.rest.bytes().take_while(belongs).count()).unwrap_or_default()
    }

    fn digits(&mut self) -> &'a str {
        self.take_while(u8::is_ascii_digit)
    }

    fn eat(&mut self, code: &str) -> bool {
        self.rest.strip_prefix(code).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, code: &str) -> Option<()> {
        self.eat(code).then_some(())
    }

    /// The text of the first of these codes that comes next.
    fn one_of(&mut self, table: &[(&str, &'static str)]) -> Option<&'static str> {
        table.iter().find(|(code, _)| self.eat(code)).map(|&(_, text)| text)
    }

    /// `_` is 0, `0_` is 1, and so on.
    fn index(&mut self, radix: u32) -> Option<usize> {
        let index = match self.take_while(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
        {
            "" => 0,
            digits => usize::from_str_radix(digits, radix).ok()?.checked_add(1)?,
        };
        self.expect("_").map(|()| index)
    }

    fn until(&mut self, end: &str, item: fn(&mut Self) -> Parsed<'a>) -> Option<Vec<Piece<'a>>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
        }
        Some(items)
    }

    fn list_until(&mut self, end: &str, item: fn(&mut Self) -> Parsed<'a>) -> Parsed<'a> {
        let items = self.until(end, item)?;
        Some(self.add(Node::List(items)))
    }

    fn before_end(&mut self, item: fn(&mut Self) -> Parsed<'a>) -> Parsed<'a> {
        item(self).filter(|_| self.eat("E"))
    }

    fn parenthesised(&mut self, inner: Piece<'a>) -> Piece<'a> {
        self.add(Node::Parenthesised(inner))
    }

    /// Every cycle of the grammar passes through here.
    fn deeper(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<'a>) -> Parsed<'a> {
        self.depth += 1;
        let parsed = if self.depth < MAX_DEPTH { rule(self) } else { None };
        self.depth -= 1;
        parsed
    }
}
