//! Numbers for people, and names that stay text in every kind of output.

use std::borrow::Cow;
use std::fmt::Write;

use rocprof_rs::text::printable;

/// The bytes as they are, with `\xNN` for those that are not UTF-8.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(valid) = str::from_utf8(bytes) {
        return Cow::Borrowed(valid);
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&printable(chunk.invalid()));
    }
    Cow::Owned(text)
}

/// At most `limit` characters. The middle goes, because template names differ at both ends.
pub fn clipped(text: &str, limit: usize) -> Cow<'_, str> {
    let length = text.chars().count();
    if length <= limit {
        return Cow::Borrowed(text);
    }
    let tail = limit / 3;
    let head = text.chars().take(limit - tail - 1);
    Cow::Owned(head.chain(['…']).chain(text.chars().skip(length - tail)).collect())
}

/// For the text and the attributes of HTML and XML.
pub fn markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in printable(text.as_bytes()).chars() {
        match c {
            '&' | '<' | '>' | '"' | '\'' => drop(write!(escaped, "&#{};", u32::from(c))),
            // XML has no way to write these two.
            '\u{fffe}' | '\u{ffff}' => escaped.extend(c.escape_default()),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A code span for a Markdown table, in which nothing links, mentions or formats.
pub fn markdown_code(text: &str) -> String {
    // A table takes `\|` for a bar, but renderers disagree on `\\|`, so that backslash is spelled out.
    let text = printable(text.as_bytes()).replace("\\|", "\\x5c|").replace('|', "\\|");
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    format!("{fence} {text} {fence}")
}

pub fn duration(nanoseconds: f64) -> String {
    scaled(nanoseconds, 1000.0, &["ns", "us", "ms", "s"])
}

pub fn bytes(bytes: f64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

/// Of bytes in a second, in the decimal units of network benchmarks.
pub fn rate(per_second: f64) -> String {
    scaled(per_second, 1000.0, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"])
}

fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    // The margin turns what would round to 1000.00 ms into 1.00 s.
    let power = (1..units.len())
        .take_while(|&power| value * (1.0 + 5e-6) >= step.powi(power as i32))
        .count();
    let decimals = if power == 0 { 0 } else { 2 };
    format!("{:.decimals$} {}", value / step.powi(power as i32), units[power])
}

/// Whole if it is whole, and else with a few digits.
pub fn number(value: f64) -> String {
    match value.abs() {
        size if size >= 1e15 || size > 0.0 && size < 1e-3 => format!("{value:.3e}"),
        size if size >= 1e4 || value.fract() == 0.0 => format!("{value:.0}"),
        _ => format!("{value:.3}"),
    }
}

/// For a noun whose plural ends in an added `s`.
pub fn counted(count: u64, noun: &str) -> String {
    counted_as(count, noun, &format!("{noun}s"))
}

pub fn counted_as(count: u64, singular: &str, plural: &str) -> String {
    format!("{count} {}", if count == 1 { singular } else { plural })
}

/// `part` as a percentage of `whole`; 0 of nothing.
pub fn percentage(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 }
}
