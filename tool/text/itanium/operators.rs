//! The operators of C++, by their codes in a symbol.

use super::tree::Binding::{self, *};

#[derive(Clone, Copy)]
pub struct Operator {
    pub sign: &'static str,
    pub binding: Binding,
}

#[rustfmt::skip]
const OPERATORS: [(Binding, &[(&str, &str)]); 17] = [
    (Postfix, &[("cl", "()"), ("ix", "[]"), ("dt", "."), ("pt", "->"), ("pp", "++"), ("mm", "--")]),
    (Unary, &[
        ("ps", "+"), ("ng", "-"), ("ad", "&"), ("de", "*"), ("co", "~"), ("nt", "!"), ("aw", "co_await"),
        ("nw", "new"), ("na", "new[]"), ("dl", "delete"), ("da", "delete[]"),
    ]),
    (Member, &[("ds", ".*"), ("pm", "->*")]),
    (Product, &[("ml", "*"), ("dv", "/"), ("rm", "%")]),
    (Sum, &[("pl", "+"), ("mi", "-")]),
    (Shift, &[("ls", "<<"), ("rs", ">>")]),
    (Spaceship, &[("ss", "<=>")]),
    (Relation, &[("lt", "<"), ("gt", ">"), ("le", "<="), ("ge", ">=")]),
    (Equality, &[("eq", "=="), ("ne", "!=")]),
    (BitAnd, &[("an", "&")]),
    (BitXor, &[("eo", "^")]),
    (BitOr, &[("or", "|")]),
    (And, &[("aa", "&&")]),
    (Or, &[("oo", "||")]),
    (Condition, &[("qu", "?")]),
    (Assignment, &[
        ("aS", "="), ("pL", "+="), ("mI", "-="), ("mL", "*="), ("dV", "/="), ("rM", "%="),
        ("aN", "&="), ("oR", "|="), ("eO", "^="), ("lS", "<<="), ("rS", ">>="),
    ]),
    (Comma, &[("cm", ",")]),
];

impl Operator {
    pub fn with_code(wanted: &str) -> Option<Self> {
        OPERATORS.iter().find_map(|&(binding, operators)| {
            let &(_, sign) = operators.iter().find(|(code, _)| *code == wanted)?;
            Some(Self { sign, binding })
        })
    }
}
