//! Constant values.

use super::tree::{Node, Piece};
use super::{Parsed, Parser};

const KEYWORDS: [(&str, &str); 4] =
    [("b0", "false"), ("b1", "true"), ("Dn0", "nullptr"), ("Dn", "nullptr")];
const INTEGER_SUFFIXES: [(&str, &str); 6] =
    [("i", ""), ("j", "u"), ("l", "l"), ("m", "ul"), ("x", "ll"), ("y", "ull")];

impl<'a> Parser<'a> {
    /// What lies between `L` and `E`.
    pub(super) fn literal(&mut self) -> Parsed<'a> {
        if let Some(keyword) = self.one_of(&KEYWORDS) {
            Some(keyword.into())
        } else if let Some(suffix) = self.one_of(&INTEGER_SUFFIXES) {
            Some(join!(self; self.minus(), self.digits(), suffix))
        } else if self.eat("_Z") || self.eat("Z") {
            self.encoding()
        } else if self.eat("Ul") {
            let signature = self.deeper(Self::lambda_signature)?;
            self.index(10)?;
            Some(join!(self; "[]", signature, "{...}"))
        } else if let Some(suffix) = self.one_of(&[("f", "f"), ("d", "")]) {
            let bits = u64::from_str_radix(self.value(), 16).ok()?;
            let number = match suffix {
                "f" => f32::from_bits(bits.try_into().ok()?).into(),
                _ => f64::from_bits(bits),
            };
            Some(self.add(Node::Text(hexadecimal(number) + suffix)))
        } else if self.peek(0) == b'A' {
            Some(join!(self; "\"<", self.type_()?, ">\""))
        } else {
            let of = self.type_()?;
            Some(join!(self; self.parenthesised(of), self.minus(), self.value()))
        }
    }

    pub(super) fn minus(&mut self) -> &'static str {
        if self.eat("n") { "-" } else { "" }
    }

    /// In decimal, or the bits of a floating-point number in hexadecimal.
    fn value(&mut self) -> &'a str {
        self.take_while(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    }

    /// The elements of an array as a string. It takes nothing unless all are plain characters.
    pub(super) fn string_of(&mut self, array: Piece<'a>) -> Parsed<'a> {
        let Piece::Node(index) = array else { return None };
        let Node::Array { element: Piece::Text("char"), .. } = self.nodes[index] else {
            return None;
        };
        let (mut text, mut rest) = (String::new(), self.rest);
        while let Some(element) = rest.strip_prefix("Lc") {
            let (code, after) = element.split_once('E')?;
            text.push(code.parse().ok().filter(|code: &u8| (b' '..=b'~').contains(code))?.into());
            rest = after;
        }
        self.rest = rest.strip_prefix('E')?;
        Some(self.add(Node::Text(format!("{text:?}"))))
    }
}

/// As `%a` of `printf`.
fn hexadecimal(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    let (biased, fraction) = (number.to_bits() >> 52 & 0x7ff, number.to_bits() & ((1 << 52) - 1));
    let exponent = if number == 0.0 { 0 } else { biased.max(1) as i64 - 1023 };
    let digits = format!("{}.{fraction:013x}", biased.min(1));
    let sign = if number.is_sign_negative() { "-" } else { "" };
    format!("{sign}0x{}p{exponent:+}", digits.trim_end_matches('0').trim_end_matches('.'))
}
