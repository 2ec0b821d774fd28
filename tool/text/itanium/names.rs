//! Functions and the names of things.

use super::operators::Operator;
use super::tree::{NOTHING, Node, Piece};
use super::{Parsed, Parser};

/// The code, the usual name, the name before a constructor, and that of the constructor.
const ABBREVIATIONS: [[&str; 4]; 6] = [
    ["Sa", "std::allocator", "std::allocator", "allocator"],
    ["Sb", "std::basic_string", "std::basic_string", "basic_string"],
    [
        "Ss",
        "std::string",
        "std::basic_string<char, std::char_traits<char>, std::allocator<char>>",
        "basic_string",
    ],
    ["Si", "std::istream", "std::basic_istream<char, std::char_traits<char>>", "basic_istream"],
    ["So", "std::ostream", "std::basic_ostream<char, std::char_traits<char>>", "basic_ostream"],
    ["Sd", "std::iostream", "std::basic_iostream<char, std::char_traits<char>>", "basic_iostream"],
];

/// What a name says about the function that has it.
#[derive(Default)]
pub struct Traits<'a> {
    /// Only then are its template arguments what `T_` refers to.
    names_function: bool,
    is_template: bool,
    /// A constructor, destructor or conversion.
    lacks_result: bool,
    has_explicit_object: bool,
    qualifiers: Vec<Piece<'a>>,
}

impl<'a> Parser<'a> {
    pub(super) fn encoding(&mut self) -> Parsed<'a> {
        self.deeper(|parser| parser.in_own_template_scope(Self::function_or_variable))
    }

    fn function_or_variable(&mut self) -> Parsed<'a> {
        if self.eat("TA") {
            return Some(join!(self; "template parameter object for ", self.template_argument()?));
        }
        let mut traits = Traits { names_function: true, ..Traits::default() };
        let first_reference = self.templates.forward.len();
        let name = self.name_with(&mut traits)?;
        self.resolve_forward_references(first_reference)?;
        if matches!(self.peek(0), 0 | b'E') {
            return Some(name);
        }
        let mut after = traits.qualifiers;
        if self.eat("Ua9enable_ifI") {
            after.push(
                join!(self; " [enable_if:", self.list_until("E", Self::template_argument)?, "]"),
            );
        }
        let result =
            if traits.is_template && !traits.lacks_result { self.type_()? } else { NOTHING };
        let mut parameters = self.parameters()?;
        if let Some(first) = parameters.first_mut().filter(|_| traits.has_explicit_object) {
            *first = join!(self; "this ", *first);
        }
        after.push(self.requires_clause()?);
        let (parameters, after) = (self.add(Node::List(parameters)), self.add(Node::Joined(after)));
        Some(self.add(Node::Function { result, name, parameters, after }))
    }

    fn parameters(&mut self) -> Option<Vec<Piece<'a>>> {
        let (mut parameters, is_void) = (Vec::new(), self.eat("v"));
        while !is_void && !matches!(self.peek(0), 0 | b'E' | b'Q') {
            parameters.push(self.type_()?);
        }
        Some(parameters)
    }

    pub(super) fn name(&mut self) -> Parsed<'a> {
        self.name_with(&mut Traits::default())
    }

    fn name_with(&mut self, traits: &mut Traits<'a>) -> Parsed<'a> {
        self.deeper(|parser| match parser.peek(0) {
            b'N' => parser.nested_name(traits),
            b'Z' => parser.local_name(traits),
            _ => parser.unscoped_name(traits),
        })
    }

    fn unscoped_name(&mut self, traits: &mut Traits<'a>) -> Parsed<'a> {
        let scope = self.eat("St").then_some("std".into());
        let is_known = scope.is_none() && self.peek(0) == b'S';
        let name =
            if is_known { self.substitution()? } else { self.unqualified_name(scope, traits)? };
        if self.peek(0) != b'I' {
            return Some(name);
        }
        self.substitutions.extend((!is_known).then_some(name));
        traits.is_template = true;
        self.with_arguments(name, traits.names_function)
    }

    fn nested_name(&mut self, traits: &mut Traits<'a>) -> Parsed<'a> {
        self.expect("N")?;
        traits.has_explicit_object = self.eat("H");
        let constness = self.cv_qualifiers();
        let reference = self.one_of(&[("R", " &"), ("O", " &&")]).unwrap_or("");
        traits.qualifiers = vec![constness, reference.into()];
        let mut name = None;
        loop {
            let first = self.peek(0);
            traits.is_template = first == b'I';
            let longer = match (first, self.peek(1), name) {
                (b'S', b't', None) => self.take(2).map(|_| "std".into()),
                (b'S', _, None) => self.substitution(),
                (b'T', _, None) => self.template_parameter(),
                (b'D', b't' | b'T', None) => self.decltype(),
                (b'I', _, Some(name)) => self.with_arguments(name, traits.names_function),
                _ => self.unqualified_name(name, traits),
            }?;
            // This follows the name of a member whose initializer holds a lambda.
            self.eat("M");
            if self.eat("E") {
                return Some(longer);
            }
            self.substitutions.extend((first != b'S').then_some(longer));
            name = Some(longer);
        }
    }

    fn local_name(&mut self, traits: &mut Traits<'a>) -> Parsed<'a> {
        self.expect("Z")?;
        let function = self.before_end(Self::encoding)?;
        let entity = if self.eat("s") {
            "string literal".into()
        } else {
            if self.eat("d") {
                self.index(10)?;
            }
            self.in_own_template_scope(|parser| parser.name_with(traits))?
        };
        // This tells apart the things of one name in one function.
        if self.peek(0) == b'_' && self.peek(1).is_ascii_digit() {
            self.take(2);
        } else if self.eat("__") {
            self.index(10)?;
        }
        let whole = join!(self; function, "::", entity);
        Some(self.named(whole, entity))
    }

    fn unqualified_name(
        &mut self,
        mut scope: Option<Piece<'a>>,
        traits: &mut Traits<'a>,
    ) -> Parsed<'a> {
        let joint = if scope.is_some() && self.eat("F") { "::friend " } else { "::" };
        self.eat("L");
        let mut name = match self.peek(0) {
            b'1'..=b'9' => self.source_name()?,
            b'U' => {
                if traits.names_function {
                    self.templates.levels.clear();
                }
                self.unnamed_type()?
            }
            b'C' | b'D' => {
                traits.lacks_result = true;
                self.constructor_or_destructor(scope.as_mut()?)?
            }
            _ => {
                traits.lacks_result |= self.rest.starts_with("cv");
                self.operator_name(traits.names_function)?
            }
        };
        while self.eat("B") {
            let whole = join!(self; name, "[abi:", self.source_name()?, "]");
            name = self.named(whole, name);
        }
        let Some(scope) = scope else { return Some(name) };
        let whole = join!(self; scope, joint, name);
        Some(self.named(whole, name))
    }

    fn constructor_or_destructor(&mut self, class: &mut Piece<'a>) -> Parsed<'a> {
        let base = match ABBREVIATIONS.iter().find(|names| self.base_of(*class) == names[1].into())
        {
            Some(&[_, usual, full, base]) => {
                *class = if *class == usual.into() { full.into() } else { *class };
                base.into()
            }
            None => self.base_of(*class),
        };
        let is_inherited = self.rest.starts_with("CI");
        let tilde = self.one_of(&[("CI", ""), ("C", ""), ("D", "~")])?;
        self.take(1)?.parse::<u8>().ok()?;
        if is_inherited {
            self.name()?;
        }
        Some(join!(self; tilde, base))
    }

    pub(super) fn named(&mut self, whole: Piece<'a>, last: Piece<'a>) -> Piece<'a> {
        self.add(Node::Name { whole, base: self.base_of(last) })
    }

    fn base_of(&self, name: Piece<'a>) -> Piece<'a> {
        match name {
            Piece::Node(index) if let Node::Name { base, .. } = self.nodes[index] => base,
            _ => name,
        }
    }

    pub(super) fn source_name(&mut self) -> Parsed<'a> {
        let length = self.digits().parse().ok().filter(|&length| length > 0)?;
        let name = self.take(length)?;
        Some(if name.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { name }.into())
    }

    pub(super) fn operator_name(&mut self, names_function: bool) -> Parsed<'a> {
        if self.eat("cv") {
            return Some(join!(self; "operator ", self.conversion_target(names_function)?));
        } else if self.eat("li") {
            return Some(join!(self; "operator\"\" ", self.source_name()?));
        }
        let sign = Operator::with_code(self.take(2)?)?.sign;
        let blank = if sign.starts_with(char::is_alphabetic) { " " } else { "" };
        Some(join!(self; "operator", blank, sign))
    }

    fn unnamed_type(&mut self) -> Parsed<'a> {
        let (kind, signature) = match self.take(2)? {
            "Ut" => ("'unnamed", NOTHING),
            "Ul" => ("'lambda", self.lambda_signature()?),
            _ => return None,
        };
        let number = self.digits();
        self.expect("_")?;
        Some(join!(self; kind, number, "'", signature))
    }

    pub(super) fn lambda_signature(&mut self) -> Parsed<'a> {
        let level = self.templates.levels.len();
        let outer = self.templates.lambda_level.replace(level);
        let head = self.template_head()?;
        let leading = self.requires_clause()?;
        let parameters = self.parameters()?;
        let parameters = self.add(Node::List(parameters));
        let trailing = self.before_end(Self::requires_clause)?;
        self.templates.levels.truncate(level);
        self.templates.lambda_level = outer;
        let blank = if leading == NOTHING { "" } else { " " };
        Some(join!(self; head, leading, blank, self.parenthesised(parameters), trailing))
    }

    pub(super) fn substitution(&mut self) -> Parsed<'a> {
        if let Some([_, usual, ..]) = ABBREVIATIONS.iter().find(|[code, ..]| self.eat(code)) {
            return Some((*usual).into());
        }
        self.expect("S")?;
        let index = self.index(36)?;
        self.substitutions.get(index).copied()
    }

    /// A name in an expression that depends on a template parameter.
    pub(super) fn unresolved_name(&mut self) -> Parsed<'a> {
        let mut parts = Vec::new();
        if self.eat("sr") {
            let is_nested = self.eat("N");
            let has_levels = is_nested || self.peek(0).is_ascii_digit();
            if is_nested || !has_levels {
                let class = self.unresolved_type()?;
                parts.extend([self.with_any_arguments(class)?, "::".into()]);
            }
            while has_levels && !self.eat("E") {
                let level = self.source_name()?;
                parts.extend([self.with_any_arguments(level)?, "::".into()]);
            }
        }
        let last = if self.eat("dn") {
            let is_named = self.peek(0).is_ascii_digit();
            join!(self; "~", if is_named { self.source_name()? } else { self.unresolved_type()? })
        } else if self.peek(0).is_ascii_digit() {
            self.source_name()?
        } else {
            self.eat("on");
            self.operator_name(false)?
        };
        parts.push(self.with_any_arguments(last)?);
        Some(self.add(Node::Joined(parts)))
    }

    fn unresolved_type(&mut self) -> Parsed<'a> {
        let found = match self.peek(0) {
            b'T' => self.template_parameter()?,
            b'D' => self.decltype()?,
            _ => return self.substitution(),
        };
        self.substitutions.push(found);
        Some(found)
    }
}
