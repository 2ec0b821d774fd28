//! Types.

use super::tree::{NOTHING, Node, Piece};
use super::{Parsed, Parser};

#[rustfmt::skip]
const BUILT_IN: [(&str, &str); 32] = [
    ("v", "void"), ("b", "bool"), ("z", "..."), ("Dn", "std::nullptr_t"),
    ("c", "char"), ("a", "signed char"), ("h", "unsigned char"), ("w", "wchar_t"),
    ("Du", "char8_t"), ("Ds", "char16_t"), ("Di", "char32_t"),
    ("s", "short"), ("t", "unsigned short"), ("i", "int"), ("j", "unsigned int"),
    ("l", "long"), ("m", "unsigned long"), ("x", "long long"), ("y", "unsigned long long"),
    ("n", "__int128"), ("o", "unsigned __int128"),
    ("f", "float"), ("d", "double"), ("e", "long double"), ("g", "__float128"),
    ("Dh", "half"), ("DF16b", "std::bfloat16_t"),
    ("Df", "decimal32"), ("Dd", "decimal64"), ("De", "decimal128"),
    ("Da", "auto"), ("Dc", "decltype(auto)"),
];

impl<'a> Parser<'a> {
    pub(super) fn type_(&mut self) -> Parsed<'a> {
        if let Some(name) = self.one_of(&BUILT_IN) {
            return Some(name.into());
        }
        if self.eat("DF") {
            return Some(
                join!(self; "_Float", self.digits(), self.one_of(&[("_", ""), ("x", "x")])?),
            );
        }
        let found = if self.peek(0) == b'S' && self.peek(1) != b't' {
            let known = self.substitution()?;
            if !self.is_at_own_arguments() {
                return Some(known);
            }
            self.deeper(|parser| parser.with_arguments(known, false))?
        } else {
            self.deeper(Self::new_type)?
        };
        self.substitutions.push(found);
        Some(found)
    }

    fn is_at_own_arguments(&self) -> bool {
        self.peek(0) == b'I' && !self.templates.is_in_conversion
    }

    /// One that later parts of the symbol can refer back to.
    fn new_type(&mut self) -> Parsed<'a> {
        let unqualified = self.rest.trim_start_matches(['r', 'V', 'K']);
        if ["F", "Do", "DO", "Dw", "Dx"].iter().any(|code| unqualified.starts_with(code)) {
            return self.function_type();
        }
        if let Some(sign) = self.one_of(&[("P", "*"), ("R", "&"), ("O", "&&")]) {
            let to = self.type_()?;
            return Some(self.add(Node::Pointer { sign: sign.into(), to }));
        }
        if let Some(domain) = self.one_of(&[("C", " complex"), ("G", " imaginary")]) {
            return Some(join!(self; self.type_()?, domain));
        }
        if let Some(keyword) = self.one_of(&[("Ts", "struct "), ("Tu", "union "), ("Te", "enum ")])
        {
            return Some(join!(self; keyword, self.name()?));
        }
        match self.peek(0) {
            b'r' | b'V' | b'K' | b'U' => self.qualified_type(),
            b'D' => self.newer_type(),
            b'T' => {
                let parameter = self.template_parameter()?;
                if !self.is_at_own_arguments() {
                    return Some(parameter);
                }
                self.substitutions.push(parameter);
                self.with_arguments(parameter, false)
            }
            _ if self.eat("A") => {
                let (length, element) = (self.size()?, self.type_()?);
                Some(self.add(Node::Array { element, length }))
            }
            _ if self.eat("M") => {
                let (sign, to) = (join!(self; self.type_()?, "::*"), self.type_()?);
                Some(self.add(Node::Pointer { sign, to }))
            }
            _ if self.eat("u") => self.vendor_type(),
            _ => self.name(),
        }
    }

    /// Such as `__bf16` or `__remove_cv(T)`.
    fn vendor_type(&mut self) -> Parsed<'a> {
        let name = self.source_name()?;
        if !self.eat("I") {
            return Some(name);
        }
        let arguments = self.list_until("E", Self::template_argument)?;
        Some(join!(self; name, self.parenthesised(arguments)))
    }

    fn newer_type(&mut self) -> Parsed<'a> {
        if matches!(self.peek(1), b't' | b'T') {
            return self.decltype();
        }
        Some(match self.take(2)? {
            "Dp" => {
                let pattern = self.type_()?;
                self.add(Node::Expansion(pattern))
            }
            "Dv" => {
                let length = self.size()?;
                join!(self; self.type_()?, " vector[", length, "]")
            }
            code @ ("DB" | "DU") => {
                let (name, bits) =
                    (if code == "DB" { "_BitInt" } else { "unsigned _BitInt" }, self.size()?);
                join!(self; name, self.parenthesised(bits))
            }
            "Dk" => join!(self; self.name()?, " auto"),
            "DK" => join!(self; self.name()?, " decltype(auto)"),
            _ => return None,
        })
    }

    fn size(&mut self) -> Parsed<'a> {
        let is_plain = matches!(self.peek(0), b'0'..=b'9' | b'_');
        let size = if is_plain { self.digits().into() } else { self.expression()? };
        self.expect("_").map(|()| size)
    }

    pub(super) fn decltype(&mut self) -> Parsed<'a> {
        self.take(2)?;
        let expression = self.before_end(Self::expression)?;
        Some(join!(self; "decltype", self.parenthesised(expression)))
    }

    pub(super) fn cv_qualifiers(&mut self) -> Piece<'a> {
        let [restrict, volatile, constant] =
            [("r", " restrict"), ("V", " volatile"), ("K", " const")]
                .map(|qualifier| self.one_of(&[qualifier]).unwrap_or(""));
        join!(self; constant, volatile, restrict)
    }

    /// All qualifiers of a type, address spaces included, make one substitution together.
    fn qualified_type(&mut self) -> Parsed<'a> {
        if self.eat("U") {
            let qualifier = self.source_name()?;
            let qualifier = self.with_any_arguments(qualifier)?;
            return Some(join!(self; self.deeper(Self::qualified_type)?, " ", qualifier));
        }
        if !b"rVK".contains(&self.peek(0)) {
            return self.type_();
        }
        let (qualifiers, inner) = (self.cv_qualifiers(), self.type_()?);
        Some(self.add(Node::Qualified { inner, qualifiers }))
    }

    fn function_type(&mut self) -> Parsed<'a> {
        let constness = self.cv_qualifiers();
        let exceptions = if self.eat("DO") {
            let condition = self.before_end(Self::expression)?;
            join!(self; " noexcept", self.parenthesised(condition))
        } else if self.eat("Dw") {
            let types = self.list_until("E", Self::type_)?;
            join!(self; " throw", self.parenthesised(types))
        } else {
            self.one_of(&[("Do", " noexcept")]).unwrap_or("").into()
        };
        self.eat("Dx");
        self.one_of(&[("FY", ""), ("F", "")])?;
        let (result, mut parameters) = (self.type_()?, Vec::new());
        self.eat("v");
        let reference = loop {
            match self.one_of(&[("E", ""), ("RE", " &"), ("OE", " &&")]) {
                Some(reference) => break reference,
                None => parameters.push(self.type_()?),
            }
        };
        let after = join!(self; constness, reference, exceptions);
        let parameters = self.add(Node::List(parameters));
        Some(self.add(Node::Function { result, name: NOTHING, parameters, after }))
    }
}
