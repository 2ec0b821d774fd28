//! Turns the bytes that a program hands us into text that is safe to show.

mod itanium;

use std::fmt::Write;

/// The readable form of a kernel symbol. A name that is not mangled, or too deep to demangle, is
/// returned as it is.
pub fn demangle(symbol: &[u8]) -> Vec<u8> {
    // Without this test, a kernel named `f` or `d` would be read as the type `float` or `double`.
    if !symbol.starts_with(b"_Z") {
        return symbol.to_vec();
    }
    // A suffix must not change how the rest is spelled, since it can differ from build to build.
    let in_parts = || {
        let symbol = str::from_utf8(symbol).ok()?;
        let (name, suffix) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
        let readable = in_released_spelling(name.as_bytes()).or_else(|| itanium::demangle(name))?;
        Some(if suffix.is_empty() { readable } else { format!("{readable} [clone {suffix}]") })
    };
    in_released_spelling(symbol)
        .or_else(in_parts)
        .map_or_else(|| symbol.to_vec(), String::into_bytes)
}

/// This demangler goes first, because baseline files and users' patterns hold its spelling.
fn in_released_spelling(symbol: &[u8]) -> Option<String> {
    let parse = cpp_demangle::ParseOptions::default().recursion_limit(512);
    let print = cpp_demangle::DemangleOptions::default().recursion_limit(512);
    cpp_demangle::Symbol::new_with_options(symbol, &parse).ok()?.demangle_with_options(&print).ok()
}

/// One line of valid UTF-8 that cannot drive a terminal: control characters, direction overrides
/// and invalid bytes become backslash escapes.
pub fn printable(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                text.extend(c.escape_default());
            } else {
                text.push(c);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn demangles_only_mangled_names() {
        assert_eq!(demangle(b"_Z6reducePfi"), b"reduce(float*, int)");
        assert_eq!(demangle(b"f"), b"f");
        assert_eq!(demangle(b"_Z\xff"), b"_Z\xff");
    }

    #[test]
    fn a_suffix_never_keeps_a_name_mangled() {
        for (symbol, readable) in [
            ("_ZL5relaxi.intern.8f3a", "relax(int) [clone .intern.8f3a]"),
            ("_ZL5relaxi.intern.af3a", "relax(int) [clone .intern] [clone .af3a]"),
            ("_Z1fITk5SmalliEvT_.intern.8f", "void f<int>(int) [clone .intern.8f]"),
        ] {
            assert_eq!(demangle(symbol.as_bytes()), readable.as_bytes());
        }
    }

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(printable(b"a\n\x1b[2J\xff\xc3\xa9"), "a\\n\\u{1b}[2J\\xff\u{e9}");
    }
}
