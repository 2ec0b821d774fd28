//! Template arguments, the parameters that refer to them, and the declarations of parameters.

use std::mem::{replace, take};

use super::tree::{NOTHING, Node, Piece};
use super::{Parsed, Parser};

#[derive(Default)]
pub struct Templates<'a> {
    /// What each parameter stands for, with the outermost template first.
    pub levels: Vec<Vec<Piece<'a>>>,
    /// The level of the lambda whose signature is being read. Its undeclared parameters are `auto`.
    pub lambda_level: Option<usize>,
    /// The nodes that wait for an argument, each with the index of its parameter.
    pub forward: Vec<(usize, usize)>,
    /// Set in the type of a conversion, which comes before the arguments of the conversion itself.
    pub is_in_conversion: bool,
    refers_forward: bool,
    /// A constraint can refer to enclosing templates whose arguments we do not have.
    is_in_constraint: bool,
    /// How many names have been made up for parameters that are types, values and templates.
    invented: [usize; 3],
}

impl<'a> Parser<'a> {
    pub(super) fn in_own_template_scope(
        &mut self,
        rule: impl FnOnce(&mut Self) -> Parsed<'a>,
    ) -> Parsed<'a> {
        let outer = take(&mut self.templates.levels);
        let parsed = rule(self);
        self.templates.levels = outer;
        parsed
    }

    pub(super) fn with_any_arguments(&mut self, name: Piece<'a>) -> Parsed<'a> {
        if self.peek(0) == b'I' { self.with_arguments(name, false) } else { Some(name) }
    }

    /// If they `are_in_scope`, later template parameters refer to these arguments.
    pub(super) fn with_arguments(&mut self, name: Piece<'a>, are_in_scope: bool) -> Parsed<'a> {
        self.expect("I")?;
        if are_in_scope {
            self.templates.levels = vec![Vec::new()];
        }
        let mut arguments = Vec::new();
        while !matches!(self.peek(0), b'E' | b'Q') {
            let argument = self.template_argument()?;
            arguments.push(argument);
            if are_in_scope {
                let value = match argument {
                    Piece::Node(index) if let Node::List(items) = &self.nodes[index] => {
                        self.add(Node::Pack(items.clone()))
                    }
                    _ => argument,
                };
                self.templates.levels.first_mut()?.push(value);
            }
        }
        self.before_end(Self::requires_clause)?;
        let arguments = self.add(Node::List(arguments));
        let whole = join!(self; name, self.add(Node::Angled(arguments)));
        Some(self.named(whole, name))
    }

    pub(super) fn template_argument(&mut self) -> Parsed<'a> {
        if self.is_at_declaration() {
            self.parameter_declaration(None, "")?;
        }
        self.deeper(|parser| {
            if parser.eat("X") {
                parser.before_end(Self::expression)
            } else if parser.eat("J") {
                parser.list_until("E", Self::template_argument)
            } else if parser.eat("L") {
                parser.before_end(Self::literal)
            } else {
                parser.type_()
            }
        })
    }

    pub(super) fn template_parameter(&mut self) -> Parsed<'a> {
        let start = self.rest;
        self.expect("T")?;
        let level = if self.eat("L") { self.index(10)? } else { 0 };
        let index = self.index(10)?;
        let templates = &mut self.templates;
        if templates.is_in_constraint {
            return Some(start[..start.len() - self.rest.len() - 1].into());
        }
        if templates.refers_forward && level == 0 {
            templates.forward.push((self.nodes.len(), index));
            return Some(self.add(Node::Forward(None)));
        }
        let known = templates.levels.get(level).and_then(|level| level.get(index)).copied();
        if known.is_some() || templates.lambda_level != Some(level) {
            return known;
        }
        templates.levels.resize(templates.levels.len().max(level + 1), Vec::new());
        Some("auto".into())
    }

    pub(super) fn conversion_target(&mut self, names_function: bool) -> Parsed<'a> {
        let templates = &mut self.templates;
        let outer = (replace(&mut templates.is_in_conversion, true), templates.refers_forward);
        templates.refers_forward |= names_function;
        let target = self.type_();
        (self.templates.is_in_conversion, self.templates.refers_forward) = outer;
        target
    }

    pub(super) fn resolve_forward_references(&mut self, first: usize) -> Option<()> {
        for (node, index) in self.templates.forward.split_off(first) {
            self.nodes[node] = Node::Forward(Some(*self.templates.levels.first()?.get(index)?));
        }
        Some(())
    }

    /// Empty if there is none.
    pub(super) fn requires_clause(&mut self) -> Parsed<'a> {
        if !self.eat("Q") {
            return Some(NOTHING);
        }
        Some(join!(self; " requires ", self.constraint(Self::expression)?))
    }

    fn constraint(&mut self, rule: fn(&mut Self) -> Parsed<'a>) -> Parsed<'a> {
        let outer = replace(&mut self.templates.is_in_constraint, true);
        let constraint = rule(self);
        self.templates.is_in_constraint = outer;
        constraint
    }

    fn is_at_declaration(&self) -> bool {
        self.peek(0) == b'T' && b"yknpt".contains(&self.peek(1))
    }

    /// Such as `<typename $T, int $N>`. Unless it is empty, it opens a level that the caller closes.
    pub(super) fn template_head(&mut self) -> Parsed<'a> {
        if !self.is_at_declaration() {
            return Some(NOTHING);
        }
        let level = self.templates.levels.len();
        self.templates.levels.push(Vec::new());
        let mut declarations = Vec::new();
        while self.is_at_declaration() {
            declarations.push(self.parameter_declaration(Some(level), "")?);
        }
        let declarations = self.add(Node::List(declarations));
        Some(self.add(Node::Angled(declarations)))
    }

    fn parameter_declaration(&mut self, level: Option<usize>, dots: &'a str) -> Parsed<'a> {
        self.deeper(|parser| {
            let (of, name, after) = match parser.take(2)? {
                "Tp" => return parser.parameter_declaration(level, "..."),
                "Ty" => ("typename".into(), parser.invent_name(0, level)?, NOTHING),
                "Tk" => (parser.constraint(Self::name)?, parser.invent_name(0, level)?, NOTHING),
                "Tn" => {
                    let name = parser.invent_name(1, level)?;
                    (parser.type_()?, name, NOTHING)
                }
                "Tt" => {
                    let (name, outer) =
                        (parser.invent_name(2, level)?, parser.templates.levels.len());
                    let of = join!(parser; "template", parser.template_head()?, " typename");
                    let constraint = parser.before_end(Self::requires_clause)?;
                    parser.templates.levels.truncate(outer);
                    (of, name, constraint)
                }
                _ => return None,
            };
            let name = join!(parser; dots, name, after);
            Some(parser.add(Node::Declaration { of, name }))
        })
    }

    /// A symbol does not keep the names of parameters.
    fn invent_name(&mut self, kind: usize, level: Option<usize>) -> Parsed<'a> {
        let earlier = self.templates.invented[kind];
        self.templates.invented[kind] += 1;
        let number = earlier.checked_sub(1).map(|number| number.to_string()).unwrap_or_default();
        let name = self.add(Node::Text(format!("${}{number}", ["T", "N", "TT"][kind])));
        if let Some(level) = level {
            self.templates.levels.get_mut(level)?.push(name);
        }
        Some(name)
    }
}
