//! Lists inside a sentence.

use std::borrow::Borrow;

/// Such as `a, b and c`, for the `conjunction` "and".
pub fn series(items: &[impl Borrow<str>], conjunction: &str) -> String {
    match items {
        [first @ .., last] if !first.is_empty() => {
            format!("{} {conjunction} {}", first.join(", "), last.borrow())
        }
        _ => items.concat(),
    }
}
