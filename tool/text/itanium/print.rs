//! Writes out a parsed symbol. A C++ type surrounds the name that it declares, as in
//! `int (*name) [4]`, so every piece has a left and a right half.

use super::MAX_DEPTH;
use super::tree::{Binding, NOTHING, Node, Piece};

/// Back-references let a short symbol stand for a name of any length. This bounds the pieces that
/// are visited plus the bytes that are written.
const MAX_WORK: usize = 8 << 20;

pub fn print(nodes: &[Node], root: Piece) -> Option<String> {
    let mut printer = Printer { nodes, out: String::new(), pack: None, depth: 0, work: 0 };
    printer.whole(root)?;
    Some(printer.out)
}

struct Printer<'a> {
    nodes: &'a [Node<'a>],
    out: String,
    /// The present item and the length of the pack that is being expanded, once one has been met.
    pack: Option<(usize, usize)>,
    depth: usize,
    work: usize,
}

impl<'a> Printer<'a> {
    /// What a piece stands for at this point. It is `None` if references lead in a circle.
    fn resolve(&mut self, mut piece: Piece<'a>) -> Option<Piece<'a>> {
        for _ in 0..MAX_DEPTH {
            self.work += 1;
            piece = match self.node(piece) {
                Some(Node::Forward(target)) => (*target)?,
                Some(Node::Pack(items)) => {
                    let (index, _) = *self.pack.get_or_insert((0, items.len()));
                    items.get(index).copied().unwrap_or(NOTHING)
                }
                _ => return (self.work < MAX_WORK).then_some(piece),
            };
        }
        None
    }

    fn node(&self, piece: Piece) -> Option<&'a Node<'a>> {
        if let Piece::Node(index) = piece { self.nodes.get(index) } else { None }
    }

    /// The array or function that a type is, perhaps behind pointers.
    fn compound(&mut self, mut piece: Piece<'a>, behind_pointers: bool) -> Option<&'a Node<'a>> {
        loop {
            let resolved = self.resolve(piece)?;
            piece = match self.node(resolved)? {
                node @ (Node::Array { .. } | Node::Function { .. }) => return Some(node),
                Node::Qualified { inner, .. } => *inner,
                Node::Pointer { to, .. } if behind_pointers => *to,
                _ => return None,
            };
        }
    }

    /// A reference to a reference is one reference.
    fn collapse(&mut self, mut sign: Piece<'a>, mut to: Piece<'a>) -> Option<[Piece<'a>; 2]> {
        let is_reference = |sign| matches!(sign, Piece::Text("&" | "&&"));
        while is_reference(sign) {
            let resolved = self.resolve(to)?;
            match self.node(resolved) {
                Some(&Node::Pointer { sign: inner, to: next }) if is_reference(inner) => {
                    (sign, to) = (if sign == inner { sign } else { "&".into() }, next);
                }
                _ => break,
            }
        }
        Some([sign, to])
    }

    fn text(&mut self, text: &str) -> Option<()> {
        self.work += text.len();
        self.out.push_str(text);
        (self.work < MAX_WORK).then_some(())
    }

    fn whole(&mut self, piece: Piece<'a>) -> Option<()> {
        self.half(piece, Self::left)?;
        self.half(piece, Self::right)
    }

    fn half(
        &mut self,
        piece: Piece<'a>,
        side: fn(&mut Self, Piece<'a>) -> Option<()>,
    ) -> Option<()> {
        let piece = self.resolve(piece).filter(|_| self.depth < 4 * MAX_DEPTH)?;
        self.depth += 1;
        side(self, piece)?;
        self.depth -= 1;
        Some(())
    }

    fn bracketed(&mut self, [open, close]: [&str; 2], inner: Piece<'a>) -> Option<()> {
        self.text(open)?;
        self.whole(inner)?;
        self.text(close)
    }

    fn parenthesised_if(&mut self, is_needed: bool, inner: Piece<'a>) -> Option<()> {
        if is_needed { self.bracketed(["(", ")"], inner) } else { self.whole(inner) }
    }

    fn binding(&self, piece: Piece) -> Binding {
        match self.node(piece) {
            Some(Node::Expression(binding, _)) => *binding,
            _ => Binding::Primary,
        }
    }

    fn left(&mut self, piece: Piece<'a>) -> Option<()> {
        let node = match piece {
            Piece::Text(text) => return self.text(text),
            Piece::Node(index) => &self.nodes[index],
        };
        match *node {
            Node::Text(ref text) => self.text(text),
            Node::Joined(ref parts) => parts.iter().try_for_each(|&part| self.whole(part)),
            Node::List(ref items) => self.list(items),
            Node::Parenthesised(inner) => self.bracketed(["(", ")"], inner),
            Node::Angled(inner) => self.bracketed(["<", ">"], inner),
            Node::Name { whole, .. } | Node::Expression(_, whole) => self.whole(whole),
            Node::Pointer { sign, to } => {
                let [sign, to] = self.collapse(sign, to)?;
                self.half(to, Self::left)?;
                let of_member = matches!(sign, Piece::Node(_));
                let compound = self.compound(to, false);
                self.text(match compound {
                    Some(Node::Array { .. }) if !of_member => " (",
                    Some(_) => "(",
                    None if of_member => " ",
                    None => "",
                })?;
                self.whole(sign)
            }
            Node::Qualified { inner, qualifiers } => {
                self.half(inner, Self::left)?;
                self.whole(qualifiers)
            }
            Node::Array { element, .. } => self.half(element, Self::left),
            Node::Function { result, name: NOTHING, .. } => {
                self.half(result, Self::left)?;
                self.text(" ")
            }
            Node::Function { result: of, name, .. } | Node::Declaration { of, name } => {
                self.half(of, Self::left)?;
                if of != NOTHING && self.compound(of, true).is_none() {
                    self.text(" ")?;
                }
                self.whole(name)
            }
            Node::Expansion(pattern) => self.expansion(pattern),
            Node::Operand(inner, most) => self.parenthesised_if(self.binding(inner) > most, inner),
            Node::TightOperand(inner, limit) => {
                self.parenthesised_if(self.binding(inner) >= limit, inner)
            }
            Node::Pack(_) | Node::Forward(_) => None,
        }
    }

    fn right(&mut self, piece: Piece<'a>) -> Option<()> {
        match self.node(piece) {
            Some(&Node::Pointer { sign, to }) => {
                let [_, to] = self.collapse(sign, to)?;
                if self.compound(to, false).is_some() {
                    self.text(")")?;
                }
                self.half(to, Self::right)
            }
            Some(&(Node::Qualified { inner, .. } | Node::Declaration { of: inner, .. })) => {
                self.half(inner, Self::right)
            }
            Some(&Node::Array { element, length }) => {
                self.text(if self.out.ends_with(']') { "[" } else { " [" })?;
                self.whole(length)?;
                self.text("]")?;
                self.half(element, Self::right)
            }
            Some(&Node::Function { result, parameters, after, .. }) => {
                self.bracketed(["(", ")"], parameters)?;
                self.half(result, Self::right)?;
                self.whole(after)
            }
            _ => Some(()),
        }
    }

    fn list(&mut self, items: &[Piece<'a>]) -> Option<()> {
        let start = self.out.len();
        for &item in items {
            let before = self.out.len();
            self.text(if before > start { ", " } else { "" })?;
            let after_comma = self.out.len();
            self.parenthesised_if(self.binding(item) == Binding::Comma, item)?;
            if self.out.len() == after_comma {
                self.out.truncate(before);
            }
        }
        Some(())
    }

    fn expansion(&mut self, pattern: Piece<'a>) -> Option<()> {
        let (outer, start) = (self.pack.take(), self.out.len());
        self.whole(pattern)?;
        match self.pack {
            None => self.text("...")?,
            Some((_, 0)) => self.out.truncate(start),
            Some((_, length)) => {
                for index in 1..length {
                    self.pack = Some((index, length));
                    self.text(", ")?;
                    self.whole(pattern)?;
                }
            }
        }
        self.pack = outer;
        Some(())
    }
}
