//! JSON whose lists are written as their items are found, by code that cannot be an iterator.

use std::io::{self, Write};

use serde::Serialize;

use crate::util::output::Output;

/// Each function takes a key inside an object, and none inside a list.
pub struct JsonStream<'a> {
    out: &'a mut Output,
    is_first: bool,
}

impl<'a> JsonStream<'a> {
    pub fn new(out: &'a mut Output) -> Self {
        Self { out, is_first: true }
    }

    pub fn value(&mut self, key: Option<&str>, value: &impl Serialize) -> io::Result<()> {
        self.begin(key)?;
        Ok(serde_json::to_writer(&mut *self.out, value)?)
    }

    pub fn object(
        &mut self,
        key: Option<&str>,
        fill: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        self.enclose(key, *b"{}", fill)
    }

    pub fn list(
        &mut self,
        key: Option<&str>,
        fill: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        self.enclose(key, *b"[]", fill)
    }

    fn enclose(
        &mut self,
        key: Option<&str>,
        [open, close]: [u8; 2],
        fill: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        self.begin(key)?;
        self.out.write_all(&[open])?;
        self.is_first = true;
        fill(self)?;
        self.is_first = false;
        self.out.write_all(&[close])
    }

    fn begin(&mut self, key: Option<&str>) -> io::Result<()> {
        if !std::mem::take(&mut self.is_first) {
            self.out.write_all(b",\n")?;
        }
        let Some(key) = key else { return Ok(()) };
        serde_json::to_writer(&mut *self.out, key)?;
        self.out.write_all(b":")
    }
}
