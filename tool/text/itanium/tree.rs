//! A parsed symbol. It keeps only the structure that printing needs; the rest is joined text.

#[derive(Clone, Copy, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    /// An index into the parser's nodes.
    Node(usize),
}

impl<'a> From<&'a str> for Piece<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

pub const NOTHING: Piece = Piece::Text("");

/// How loosely an expression binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Binding {
    Primary,
    Postfix,
    Unary,
    Cast,
    Member,
    Product,
    Sum,
    Shift,
    Spaceship,
    Relation,
    Equality,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Condition,
    Assignment,
    Comma,
}

pub enum Node<'a> {
    Text(String),
    Joined(Vec<Piece<'a>>),
    /// With commas between the items that are not empty.
    List(Vec<Piece<'a>>),
    Parenthesised(Piece<'a>),
    Angled(Piece<'a>),
    /// A name with a scope, arguments or tags, and the part of it that a constructor repeats.
    Name {
        whole: Piece<'a>,
        base: Piece<'a>,
    },

    /// `sign` is `*`, `&`, `&&` or `Class::*`.
    Pointer {
        sign: Piece<'a>,
        to: Piece<'a>,
    },
    Qualified {
        inner: Piece<'a>,
        qualifiers: Piece<'a>,
    },
    Array {
        element: Piece<'a>,
        length: Piece<'a>,
    },
    /// `name` is empty in a type. `after` has the qualifiers that follow the parameters.
    Function {
        result: Piece<'a>,
        name: Piece<'a>,
        parameters: Piece<'a>,
        after: Piece<'a>,
    },
    /// A name with its type around it.
    Declaration {
        of: Piece<'a>,
        name: Piece<'a>,
    },

    /// A parameter pack: it stands for one item at a time, as the expansion around it goes.
    Pack(Vec<Piece<'a>>),
    Expansion(Piece<'a>),
    /// A template parameter that is used before its argument is given.
    Forward(Option<Piece<'a>>),

    Expression(Binding, Piece<'a>),
    /// In parentheses if it binds more loosely than this.
    Operand(Piece<'a>, Binding),
    /// The same, and also if it binds as loosely.
    TightOperand(Piece<'a>, Binding),
}
