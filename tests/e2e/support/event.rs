//! One line of babeltrace2's text output.

use std::cell::OnceCell;
use std::fmt;

use super::parse_integer;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Integer(i128),
    Real(f64),
    Text(Vec<u8>),
    /// The label is empty if the metadata has none for the value.
    Enum(Vec<u8>, i128),
    Array(Vec<Value>),
}

pub struct Event {
    pub name: String,
    /// Raw `CLOCK_BOOTTIME` nanoseconds, as in the GPU's log.
    pub time: u64,
    scopes: Vec<u8>,
    // Most events of a long trace are only counted.
    fields: OnceCell<Vec<(String, Value)>>,
}

impl Event {
    /// Parses `[TIME] HOST NAME: { FIELD = VALUE, ... }, { ... }`.
    pub(super) fn parse(line: &[u8]) -> Self {
        let (head, scopes) =
            line.split_at(line.iter().position(|&b| b == b'{').unwrap_or(line.len()));
        let head = str::from_utf8(head).unwrap().trim_end().trim_end_matches(':');
        let (time, names) = head[1..].split_once(']').unwrap();
        let name = names.rsplit(' ').next().unwrap().into();
        Self { name, time: time.parse().unwrap(), scopes: scopes.into(), fields: OnceCell::new() }
    }

    /// The fields of the packet context, the event context and the payload, in that order and
    /// without leading underscores.
    pub fn fields(&self) -> &[(String, Value)] {
        self.fields.get_or_init(|| Parser(&self.scopes).scopes())
    }

    /// A payload field hides a context field of the same name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.fields().iter().rev().find(|(field, _)| field == name).map(|(_, value)| value)
    }

    #[track_caller]
    pub fn value(&self, name: &str) -> &Value {
        let Some(value) = self.get(name) else { panic!("no field {name} in {self:?}") };
        value
    }

    #[track_caller]
    pub fn signed(&self, name: &str) -> i128 {
        match self.value(name) {
            Value::Integer(number) | Value::Enum(_, number) => *number,
            _ => panic!("{name} is not an integer in {self:?}"),
        }
    }

    #[track_caller]
    pub fn number(&self, name: &str) -> u64 {
        let Ok(number) = self.signed(name).try_into() else {
            panic!("{name} is negative in {self:?}")
        };
        number
    }

    #[track_caller]
    pub fn numbers<const N: usize>(&self, names: [&str; N]) -> [u64; N] {
        let mut numbers = [0; N];
        for (number, name) in numbers.iter_mut().zip(names) {
            *number = self.number(name);
        }
        numbers
    }

    /// The three fields of a flattened `dim3`.
    #[track_caller]
    pub fn xyz(&self, name: &str) -> [u64; 3] {
        self.numbers([&format!("{name}_x"), &format!("{name}_y"), &format!("{name}_z")])
    }

    /// babeltrace2 prints six significant digits.
    #[track_caller]
    pub fn real(&self, name: &str) -> f64 {
        match self.value(name) {
            Value::Real(number) => *number,
            _ => self.signed(name) as f64,
        }
    }

    /// A string, or an enumeration's label.
    #[track_caller]
    pub fn bytes(&self, name: &str) -> &[u8] {
        match self.value(name) {
            Value::Text(bytes) | Value::Enum(bytes, _) => bytes,
            _ => panic!("{name} is not text in {self:?}"),
        }
    }

    #[track_caller]
    pub fn text(&self, name: &str) -> &str {
        str::from_utf8(self.bytes(name)).unwrap()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "[{}] {}: {}",
            self.time,
            self.name,
            String::from_utf8_lossy(&self.scopes)
        )
    }
}

struct Parser<'a>(&'a [u8]);

impl<'a> Parser<'a> {
    fn scopes(&mut self) -> Vec<(String, Value)> {
        let mut fields = Vec::new();
        while self.eat("{") {
            while !self.eat("}") {
                let name = self.word().trim_start_matches('_').to_owned();
                self.expect("=");
                fields.push((name, self.value()));
            }
        }
        assert!(self.0.is_empty(), "unparsed: {}", String::from_utf8_lossy(self.0));
        fields
    }

    fn value(&mut self) -> Value {
        if self.eat("\"") {
            Value::Text(self.string())
        } else if self.eat("(") {
            self.enumeration()
        } else if self.eat("[") {
            let mut items = Vec::new();
            while !self.eat("]") {
                self.word();
                self.expect("=");
                items.push(self.value());
            }
            Value::Array(items)
        } else {
            let word = self.word();
            parse_integer(word).map_or_else(|| Value::Real(word.parse().unwrap()), Value::Integer)
        }
    }

    fn enumeration(&mut self) -> Value {
        let label = if self.eat("\"") { self.string() } else { Vec::new() };
        self.eat("<unknown>");
        self.expect(": container =");
        let number = parse_integer(self.word()).unwrap();
        self.expect(")");
        Value::Enum(label, number)
    }

    /// Reads up to the closing quote.
    fn string(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        loop {
            match self.take(1)[0] {
                b'"' => return bytes,
                b'\\' => bytes.push(self.escape()),
                byte => bytes.push(byte),
            }
        }
    }

    fn escape(&mut self) -> u8 {
        match self.take(1)[0] {
            b'a' => 0x07,
            b'b' => 0x08,
            b'e' => 0x1b,
            b'f' => 0x0c,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 0x0b,
            b'x' => u8::from_str_radix(str::from_utf8(self.take(2)).unwrap(), 16).unwrap(),
            byte => byte,
        }
    }

    fn word(&mut self) -> &'a str {
        self.skip_separators();
        let length = self.0.iter().position(|byte| b" ,".contains(byte)).unwrap_or(self.0.len());
        str::from_utf8(self.take(length)).unwrap()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_separators();
        self.0.strip_prefix(token.as_bytes()).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) {
        assert!(self.eat(token), "expected {token} at {}", String::from_utf8_lossy(self.0));
    }

    fn skip_separators(&mut self) {
        while let [b' ' | b',', rest @ ..] = self.0 {
            self.0 = rest;
        }
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        self.0.split_off(..length).expect("the line ends early")
    }
}
