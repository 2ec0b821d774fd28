//! Parses the part of TSDL that our traces use: byte-aligned little-endian scalars, enumerations,
//! strings, arrays and sequences, in flat structures. Anything else is refused by name.

mod lexer;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::lexer::{Lexer, Token};
use super::layout::{Field, Labels, Layout, Length, Scalar};

/// Keeps the search for a sequence's length field, and for a field by name, cheap.
const MAX_FIELDS: usize = 1024;

#[derive(Debug)]
pub struct SyntaxError {
    pub offset: usize,
    pub reason: String,
}

type Parsed<T> = Result<T, SyntaxError>;

enum Setting {
    Number(i128),
    Text(Vec<u8>),
    Struct(Vec<Field>),
}

/// One `keyword { key = value; ... }`.
pub struct Block<'a> {
    pub keyword: &'a str,
    pub offset: usize,
    settings: Vec<(&'a str, Setting)>,
}

impl Block<'_> {
    fn get(&self, key: &str) -> Option<&Setting> {
        self.settings.iter().find(|(name, _)| *name == key).map(|(_, setting)| setting)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.settings.iter().map(|(key, _)| *key)
    }

    pub fn number(&self, key: &str) -> Option<i128> {
        if let Setting::Number(number) = self.get(key)? { Some(*number) } else { None }
    }

    /// A quoted string or a bare word.
    pub fn text(&self, key: &str) -> Option<&[u8]> {
        if let Setting::Text(text) = self.get(key)? { Some(text) } else { None }
    }

    /// The structures under `keys`, one after the other. A missing one is empty.
    pub fn layout(&self, keys: &[&str]) -> Layout {
        Layout::new(keys.iter().filter_map(|key| match self.get(key)? {
            Setting::Struct(fields) => Some(fields.as_slice()),
            _ => None,
        }))
    }

    pub fn error(&self, reason: impl Into<String>) -> SyntaxError {
        SyntaxError { offset: self.offset, reason: reason.into() }
    }
}

pub struct Parser<'a> {
    lexer: Lexer<'a>,
    token: Token<'a>,
    aliases: FxHashMap<&'a str, Scalar>,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a [u8]) -> Parsed<Self> {
        let mut lexer = Lexer::new(source);
        let token = lexer.next_token()?;
        Ok(Self { lexer, token, aliases: FxHashMap::default() })
    }

    /// The next top-level block. Type aliases on the way are remembered.
    pub fn next_block(&mut self) -> Parsed<Option<Block<'a>>> {
        while self.token != Token::End {
            let keyword = self.word()?;
            if keyword != "typealias" {
                let block = self.block(keyword, true)?;
                self.expect(";")?;
                return Ok(Some(block));
            }
            let scalar = self.scalar()?;
            self.expect(":=")?;
            let name = self.word()?;
            self.expect(";")?;
            self.aliases.insert(name, scalar);
        }
        Ok(None)
    }

    fn advance(&mut self) -> Parsed<Token<'a>> {
        Ok(std::mem::replace(&mut self.token, self.lexer.next_token()?))
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        let ending = if self.token == Token::End { ", but the file ends" } else { "" };
        Err(self.lexer.error(format!("expected {what}{ending}")))
    }

    #[inline(always)]
    fn accept(&mut self, sign: &'static str) -> Parsed<bool> {
        let found = self.token == Token::Sign(sign);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    #[inline(always)]
    fn expect(&mut self, sign: &'static str) -> Parsed<()> {
        if self.accept(sign)? { Ok(()) } else { self.expected(&format!("`{sign}`")) }
    }

    fn word(&mut self) -> Parsed<&'a str> {
        let Token::Word(word) = self.token else { return self.expected("a name") };
        self.advance().map(|_| word)
    }

    fn number(&mut self) -> Parsed<i128> {
        let Token::Number(number) = self.token else { return self.expected("a number") };
        self.advance().map(|_| number)
    }

    fn text(&mut self) -> Parsed<Vec<u8>> {
        let text = match &mut self.token {
            Token::Text(text) => std::mem::take(text),
            Token::Word(word) => word.as_bytes().to_vec(),
            _ => return self.expected("a value"),
        };
        self.advance().map(|_| text)
    }

    /// Only a top-level block may hold structures, which bounds the recursion.
    fn block(&mut self, keyword: &'a str, top_level: bool) -> Parsed<Block<'a>> {
        let mut block = Block { keyword, offset: self.lexer.token_start, settings: Vec::new() };
        self.expect("{")?;
        while !self.accept("}")? {
            let key = self.word()?;
            let setting = if top_level && self.accept(":=")? {
                Setting::Struct(self.structure()?)
            } else {
                self.expect("=")?;
                match self.token {
                    Token::Number(_) => Setting::Number(self.number()?),
                    _ => Setting::Text(self.text()?),
                }
            };
            self.expect(";")?;
            block.settings.push((key, setting));
        }
        Ok(block)
    }

    fn structure(&mut self) -> Parsed<Vec<Field>> {
        if self.token != Token::Word("struct") {
            return self.expected("`struct`");
        }
        self.advance()?;
        self.expect("{")?;
        let mut fields: Vec<Field> = Vec::new();
        while !self.accept("}")? {
            if fields.len() == MAX_FIELDS {
                return Err(self.lexer.error(format!("a structure has over {MAX_FIELDS} fields")));
            }
            let scalar = self.scalar()?;
            let name = self.word()?;
            let length = if self.accept("[")? { self.length(&fields)? } else { Length::Single };
            self.expect(";")?;
            fields.push(Field::new(name, scalar, length));
        }
        if self.token == Token::Word("align") {
            self.advance()?;
            self.expect("(")?;
            if self.number()? > 8 {
                return Err(self.lexer.error("alignment beyond a byte is not supported"));
            }
            self.expect(")")?;
        }
        Ok(fields)
    }

    fn length(&mut self, earlier: &[Field]) -> Parsed<Length> {
        let length = if let Token::Word(name) = self.token {
            let distance = earlier.iter().rev().position(|field| field.is_count_named(name));
            distance.map(|distance| Length::Counted { fields_back: distance + 1 })
        } else if let Token::Number(count) = self.token {
            u16::try_from(count).ok().map(|count| Length::Fixed(count.into()))
        } else {
            None
        };
        let Some(length) = length else {
            return self.expected("a short length or an earlier integer field");
        };
        self.advance()?;
        self.expect("]")?;
        Ok(length)
    }

    fn scalar(&mut self) -> Parsed<Scalar> {
        if self.token != Token::Word("enum") {
            return self.plain_scalar();
        }
        self.advance()?;
        self.expect(":")?;
        let Scalar::Integer { bytes, signed, hex, .. } = self.plain_scalar()? else {
            return Err(self.lexer.error("an enumeration needs an integer type"));
        };
        Ok(Scalar::Integer { bytes, signed, hex, labels: Some(Rc::new(self.labels()?)) })
    }

    fn plain_scalar(&mut self) -> Parsed<Scalar> {
        let offset = self.lexer.token_start;
        match self.word()? {
            "string" => {
                if self.token == Token::Sign("{") {
                    self.block("string", false)?;
                }
                Ok(Scalar::Text)
            }
            keyword @ ("integer" | "floating_point") => number_type(&self.block(keyword, false)?),
            name => self.aliases.get(name).cloned().ok_or_else(|| SyntaxError {
                offset,
                reason: format!("the type `{name}` is unknown or not supported here"),
            }),
        }
    }

    fn labels(&mut self) -> Parsed<Labels> {
        self.expect("{")?;
        let mut labels = Vec::new();
        let mut next = 0;
        while !self.accept("}")? {
            let name = self.text()?;
            let (mut first, mut last) = (next, next);
            if self.accept("=")? {
                first = self.number()?;
                last = if self.accept("...")? { self.number()? } else { first };
            }
            next = last + 1;
            labels.push((first..=last, name));
            if !self.accept(",")? && self.token != Token::Sign("}") {
                return self.expected("`,` or `}`");
            }
        }
        Ok(Labels::new(labels))
    }
}

fn number_type(block: &Block) -> Parsed<Scalar> {
    if block.number("align").is_some_and(|bits| bits > 8) {
        return Err(block.error("alignment beyond a byte is not supported"));
    }
    if matches!(block.text("byte_order"), Some(b"be" | b"network")) {
        return Err(block.error("big-endian numbers are not supported"));
    }
    if block.keyword == "floating_point" {
        return match (block.number("exp_dig"), block.number("mant_dig")) {
            (Some(8), Some(24)) => Ok(Scalar::Float { bytes: 4 }),
            (Some(11), Some(53)) => Ok(Scalar::Float { bytes: 8 }),
            _ => Err(block.error("only 32-bit and 64-bit floating point is supported")),
        };
    }
    let Some(bits @ (8 | 16 | 32 | 64)) = block.number("size") else {
        return Err(block.error("only integers of 8, 16, 32 and 64 bits are supported"));
    };
    Ok(Scalar::Integer {
        bytes: (bits / 8) as u8,
        signed: block.number("signed") == Some(1)
            || matches!(block.text("signed"), Some(b"true" | b"TRUE")),
        hex: block.number("base") == Some(16)
            || matches!(block.text("base"), Some(b"hex" | b"hexadecimal" | b"x")),
        labels: None,
    })
}
