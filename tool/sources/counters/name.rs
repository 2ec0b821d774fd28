//! Counter names as users write them.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CounterName {
    /// `SQ_WAVES`: the sum over all hardware instances.
    Sum(String),
    /// `TCC_HIT[3]`: one instance.
    Instance(String, usize),
    /// `SQ:4`: an event of a hardware block by its number, summed.
    Event(String, u32),
}

impl CounterName {
    /// The name under which the SDK knows the counter.
    pub fn in_sdk(&self) -> String {
        match self {
            Self::Sum(name) | Self::Instance(name, _) => name.clone(),
            Self::Event(block, event) => format!("RAW_{block}_{event}"),
        }
    }
}

impl FromStr for CounterName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word = |name: &str| {
            let valid = name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            valid.then(|| name.to_owned())
        };
        let parse = || {
            Some(if let Some((name, index)) = text.split_once('[') {
                Self::Instance(word(name)?, index.strip_suffix(']')?.parse().ok()?)
            } else if let Some((block, event)) = text.split_once(':') {
                Self::Event(word(block)?, event.parse().ok()?)
            } else {
                Self::Sum(word(text)?)
            })
        };
        parse().ok_or_else(|| {
            format!("{text:?} is not a counter such as SQ_WAVES, TCC_HIT[0] or SQ:4")
        })
    }
}

impl fmt::Display for CounterName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sum(name) => out.write_str(name),
            Self::Instance(name, index) => write!(out, "{name}[{index}]"),
            Self::Event(block, event) => write!(out, "{block}:{event}"),
        }
    }
}

/// Up to `limit` of the `known` names, the most like `wanted` first.
pub fn nearest<'a>(
    wanted: &str,
    known: impl Iterator<Item = &'a str>,
    limit: usize,
) -> Vec<&'a str> {
    // No real name is longer, and the cost grows with the length.
    const COMPARED: usize = 100;
    let plain = |name: &str| -> String {
        let letters = name.chars().filter(char::is_ascii_alphanumeric).take(COMPARED);
        letters.map(|letter| letter.to_ascii_lowercase()).collect()
    };
    let wanted = plain(wanted);
    let mut ranked: Vec<_> =
        known.map(|name| (strsim::levenshtein(&wanted, &plain(name)), name)).collect();
    ranked.sort_unstable();
    ranked.dedup();
    ranked.into_iter().take(limit).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_survive_a_round_trip_and_others_are_refused() {
        for text in ["SQ_WAVES", "TCC_HIT[12]", "SQ:4"] {
            assert_eq!(text.parse::<CounterName>().unwrap().to_string(), text);
        }
        for text in ["", "A[", "A[x]", "A[-1]", "A[0]B", "SQ:", "4", "./app", "A;B"] {
            assert!(text.parse::<CounterName>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_nearest_name_ignores_case_and_underscores() {
        let known = ["GRBM_COUNT", "FETCH_SIZE", "SQ_WAVES", "SQ_WAVES_sum"];
        assert_eq!(nearest("fetchsize", known.into_iter(), 1), ["FETCH_SIZE"]);
        assert_eq!(nearest("SQ_WAVE", known.into_iter(), 2), ["SQ_WAVES", "SQ_WAVES_sum"]);
    }
}
