//! Splits TSDL into tokens.

use super::SyntaxError;

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    /// An identifier, or several joined by dots.
    Word(&'a str),
    Number(i128),
    Text(Vec<u8>),
    Sign(&'static str),
    End,
}

/// The commonest first, but each before those that it starts with.
const SIGNS: [&str; 12] = [";", "=", "{", "}", "(", ")", ",", ":=", ":", "...", "[", "]"];

pub struct Lexer<'a> {
    source: &'a [u8],
    at: usize,
    /// Where the latest token began.
    pub token_start: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        Self { source, at: 0, token_start: 0 }
    }

    pub fn error(&self, reason: impl Into<String>) -> SyntaxError {
        SyntaxError { offset: self.token_start, reason: reason.into() }
    }

    pub fn next_token(&mut self) -> Result<Token<'a>, SyntaxError> {
        self.skip_blanks()?;
        let rest = self.rest();
        match rest.first() {
            None => Ok(Token::End),
            Some(b'"') => self.text(),
            Some(b'0'..=b'9' | b'-') => self.number(),
            Some(b'a'..=b'z' | b'A'..=b'Z' | b'_') => Ok(Token::Word(
                self.take_ascii(|c| c.is_ascii_alphanumeric() || c == b'_' || c == b'.'),
            )),
            Some(other) => {
                let sign = SIGNS.into_iter().find(|sign| rest.starts_with(sign.as_bytes()));
                let sign =
                    sign.ok_or_else(|| self.error(format!("unexpected byte {other:#04x}")))?;
                self.at += sign.len();
                Ok(Token::Sign(sign))
            }
        }
    }

    fn rest(&self) -> &'a [u8] {
        &self.source[self.at..]
    }

    fn take_ascii(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.iter().take_while(|&&c| wanted(c)).count();
        self.at += length;
        str::from_utf8(&rest[..length]).unwrap_or_default()
    }

    fn skip_blanks(&mut self) -> Result<(), SyntaxError> {
        loop {
            self.at = self.source.len() - self.rest().trim_ascii_start().len();
            self.token_start = self.at;
            self.at += match self.rest() {
                [b'/', b'/', line @ ..] => 2 + memchr::memchr(b'\n', line).unwrap_or(line.len()),
                [b'/', b'*', body @ ..] => {
                    4 + memchr::memmem::find(body, b"*/")
                        .ok_or_else(|| self.error("a comment is not closed"))?
                }
                _ => return Ok(()),
            };
        }
    }

    fn number(&mut self) -> Result<Token<'a>, SyntaxError> {
        let negative = self.rest().starts_with(b"-");
        self.at += usize::from(negative);
        let digits =
            self.take_ascii(|c| c.is_ascii_alphanumeric()).trim_end_matches(['u', 'U', 'l', 'L']);
        let magnitude = match digits.as_bytes() {
            [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
            [b'0', _, ..] => u64::from_str_radix(digits, 8),
            _ => digits.parse(),
        };
        let magnitude = i128::from(magnitude.map_err(|_| self.error("not a 64-bit number"))?);
        Ok(Token::Number(if negative { -magnitude } else { magnitude }))
    }

    fn text(&mut self) -> Result<Token<'a>, SyntaxError> {
        let mut text = Vec::new();
        self.at += 1;
        loop {
            let (byte, length) = match self.rest() {
                [] => return Err(self.error("a string is not closed")),
                [b'"', ..] => break,
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', b'r', ..] => (b'\r', 2),
                [b'\\', quoted @ (b'"' | b'\\' | b'\''), ..] => (*quoted, 2),
                [byte, ..] => (*byte, 1),
            };
            text.push(byte);
            self.at += length;
        }
        self.at += 1;
        Ok(Token::Text(text))
    }
}
