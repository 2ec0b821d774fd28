//! The expressions in template arguments, `decltype` and constraints.

use super::operators::Operator;
use super::tree::{Binding, NOTHING, Node, Piece};
use super::{Parsed, Parser};

const CASTS: [(&str, &str); 4] = [
    ("sc", "static_cast"),
    ("dc", "dynamic_cast"),
    ("cc", "const_cast"),
    ("rc", "reinterpret_cast"),
];
const OF_TYPES: [(&str, &str); 3] = [("st", "sizeof "), ("at", "alignof "), ("ti", "typeid ")];
const OF_VALUES: [(&str, &str); 4] =
    [("sz", "sizeof "), ("az", "alignof "), ("te", "typeid "), ("nx", "noexcept ")];

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Parsed<'a> {
        self.deeper(|parser| {
            let scope = parser.one_of(&[("gs", "::")]).unwrap_or("");
            let code = parser.rest.get(..2)?;
            if let Some(operator) = Operator::with_code(code) {
                parser.take(2);
                parser.operation(operator, scope)
            } else if code.starts_with(|first: char| first.is_ascii_digit())
                || matches!(code, "sr" | "on" | "dn")
            {
                Some(join!(parser; scope, parser.unresolved_name()?))
            } else {
                parser.other_expression()
            }
        })
    }

    fn bound(&mut self, binding: Binding, text: Piece<'a>) -> Parsed<'a> {
        Some(self.add(Node::Expression(binding, text)))
    }

    fn operand(&mut self, most: Binding) -> Parsed<'a> {
        let operand = self.expression()?;
        Some(self.add(Node::Operand(operand, most)))
    }

    fn tight_operand(&mut self, limit: Binding) -> Parsed<'a> {
        let operand = self.expression()?;
        Some(self.add(Node::TightOperand(operand, limit)))
    }

    fn call_arguments(&mut self, end: &str, item: fn(&mut Self) -> Parsed<'a>) -> Parsed<'a> {
        let arguments = self.list_until(end, item)?;
        Some(self.parenthesised(arguments))
    }

    fn operation(&mut self, Operator { sign, binding }: Operator, scope: &'a str) -> Parsed<'a> {
        let text = match sign {
            "()" => join!(self; self.expression()?, self.call_arguments("E", Self::expression)?),
            "[]" => join!(self; self.tight_operand(binding)?, "[", self.expression()?, "]"),
            "++" | "--" if !self.eat("_") => join!(self; self.operand(binding)?, sign),
            "." | "->" | ".*" | "->*" => {
                join!(self; self.operand(binding)?, sign, self.tight_operand(binding)?)
            }
            "new" | "new[]" => self.allocation([scope, sign])?,
            "delete" | "delete[]" => join!(self; scope, sign, " ", self.expression()?),
            "?" => {
                let (condition, then) = (self.tight_operand(binding)?, self.expression()?);
                join!(self; condition, " ? ", then, " : ", self.operand(Binding::Assignment)?)
            }
            _ if binding <= Binding::Unary => join!(self; sign, self.tight_operand(binding)?),
            _ => self.binary_operation(Operator { sign, binding })?,
        };
        self.bound(binding, text)
    }

    fn binary_operation(&mut self, Operator { sign, binding }: Operator) -> Parsed<'a> {
        let (left, right) = if binding == Binding::Assignment {
            (self.tight_operand(Binding::Or)?, self.operand(binding)?)
        } else {
            (self.operand(binding)?, self.tight_operand(binding)?)
        };
        let text = join!(self; left, if sign == "," { "" } else { " " }, sign, " ", right);
        // These would end a list of template arguments.
        Some(if matches!(sign, ">" | ">>") { self.parenthesised(text) } else { text })
    }

    fn allocation(&mut self, [scope, sign]: [&'a str; 2]) -> Parsed<'a> {
        let place =
            if self.eat("_") { NOTHING } else { self.call_arguments("_", Self::expression)? };
        let made = self.type_()?;
        self.eat("pi");
        let values =
            if self.eat("E") { NOTHING } else { self.call_arguments("E", Self::expression)? };
        Some(join!(self; scope, sign, place, " ", made, values))
    }

    fn other_expression(&mut self) -> Parsed<'a> {
        if let Some(cast) = self.one_of(&CASTS) {
            let (to, from) = (self.type_()?, self.expression()?);
            let text = join!(self; cast, self.add(Node::Angled(to)), self.parenthesised(from));
            return self.bound(Binding::Postfix, text);
        }
        for (table, rule) in
            [(&OF_TYPES[..], Self::type_ as fn(&mut _) -> _), (&OF_VALUES, Self::expression)]
        {
            if let Some(keyword) = self.one_of(table) {
                let operand = rule(self)?;
                let text = join!(self; keyword, self.parenthesised(operand));
                return self.bound(Binding::Unary, text);
            }
        }
        match [self.peek(0), self.peek(1), self.peek(2)] {
            [b'T', ..] => self.template_parameter(),
            [b'f', b'p', _] | [b'f', b'L', b'0'..=b'9'] => self.function_parameter(),
            [b'f', ..] => self.fold(),
            _ if self.eat("L") => self.before_end(Self::literal),
            _ if self.eat("u") => Some(
                join!(self; self.source_name()?, self.call_arguments("E", Self::template_argument)?),
            ),
            _ => self.rarer_expression(),
        }
    }

    fn rarer_expression(&mut self) -> Parsed<'a> {
        Some(match self.take(2)? {
            "cv" => {
                let to = self.conversion_target(false)?;
                let from = if self.eat("_") {
                    self.list_until("E", Self::expression)?
                } else {
                    self.expression()?
                };
                let text = join!(self; self.parenthesised(to), self.parenthesised(from));
                return self.bound(Binding::Cast, text);
            }
            "cp" => {
                let callee = self.expression()?;
                let text = join!(self; self.parenthesised(callee), self.call_arguments("E", Self::expression)?);
                return self.bound(Binding::Postfix, text);
            }
            "il" => self.braces()?,
            "tl" => {
                let made = self.type_()?;
                self.string_of(made).or_else(|| Some(join!(self; made, self.braces()?)))?
            }
            "sp" => self.expansion()?,
            "sZ" => {
                let pack = self.expansion()?;
                join!(self; "sizeof...", self.parenthesised(pack))
            }
            "sP" => join!(self; "sizeof... ", self.call_arguments("E", Self::template_argument)?),
            "so" => self.subobject()?,
            "tw" => join!(self; "throw ", self.expression()?),
            "tr" => "throw".into(),
            "rq" => self.requirements(NOTHING)?,
            "rQ" => {
                let parameters = join!(self; " ", self.call_arguments("_", Self::type_)?);
                self.requirements(parameters)?
            }
            _ => return None,
        })
    }

    fn expansion(&mut self) -> Parsed<'a> {
        let pattern = self.expression()?;
        Some(self.add(Node::Expansion(pattern)))
    }

    fn function_parameter(&mut self) -> Parsed<'a> {
        if self.eat("fpT") {
            return Some("this".into());
        }
        if self.take(2)? == "fL" {
            self.digits();
            self.expect("p")?;
        }
        self.cv_qualifiers();
        Some(join!(self; "fp", self.digits())).filter(|_| self.eat("_"))
    }

    fn fold(&mut self) -> Parsed<'a> {
        let (kind, sign) = (self.take(2)?, Operator::with_code(self.take(2)?)?.sign);
        let pack = |parser: &mut Self| parser.expansion().map(|pack| parser.parenthesised(pack));
        let (sign, start) = (join!(self; " ", sign, " "), Binding::Cast);
        let text = match kind {
            "fl" => join!(self; "...", sign, pack(self)?),
            "fr" => join!(self; pack(self)?, sign, "..."),
            "fL" => join!(self; self.operand(start)?, sign, "...", sign, pack(self)?),
            "fR" => join!(self; pack(self)?, sign, "...", sign, self.operand(start)?),
            _ => return None,
        };
        Some(self.parenthesised(text))
    }

    fn braces(&mut self) -> Parsed<'a> {
        Some(join!(self; "{", self.list_until("E", Self::initializer)?, "}"))
    }

    fn initializer(&mut self) -> Parsed<'a> {
        let mut parts = Vec::new();
        while let Some(kind) = ["di", "dx", "dX"].into_iter().find(|code| self.eat(code)) {
            parts.push(match kind {
                "di" => join!(self; ".", self.source_name()?),
                "dx" => join!(self; "[", self.expression()?, "]"),
                _ => join!(self; "[", self.expression()?, " ... ", self.expression()?, "]"),
            });
        }
        if parts.is_empty() {
            return self.expression();
        }
        Some(join!(self; self.add(Node::Joined(parts)), " = ", self.expression()?))
    }

    fn subobject(&mut self) -> Parsed<'a> {
        let (of, whole) = (self.type_()?, self.expression()?);
        let (sign, offset) = (self.minus(), self.digits());
        while self.eat("_") {
            self.digits();
        }
        self.one_of(&[("pE", ""), ("E", "")])?;
        let offset = if offset.is_empty() { "0" } else { offset };
        Some(join!(self; whole, ".<", of, " at offset ", sign, offset, ">"))
    }

    fn requirements(&mut self, parameters: Piece<'a>) -> Parsed<'a> {
        let requirements = self.until("E", Self::requirement)?;
        Some(join!(self; "requires", parameters, " {", self.add(Node::Joined(requirements)), " }"))
    }

    fn requirement(&mut self) -> Parsed<'a> {
        Some(match self.take(1)? {
            "T" => join!(self; " typename ", self.type_()?, ";"),
            "Q" => join!(self; " requires ", self.expression()?, ";"),
            "X" => {
                let (expression, cannot_throw) = (self.expression()?, self.eat("N"));
                let result =
                    if self.eat("R") { join!(self; " -> ", self.name()?) } else { NOTHING };
                match (cannot_throw, result) {
                    (false, NOTHING) => join!(self; " ", expression, ";"),
                    (false, _) => join!(self; " {", expression, "}", result, ";"),
                    (true, _) => join!(self; " {", expression, "} noexcept", result, ";"),
                }
            }
            _ => return None,
        })
    }
}
