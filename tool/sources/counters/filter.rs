//! Which kernel dispatches get counter values.

use std::fmt;
use std::str::FromStr;

use rustc_hash::FxHashMap;

use regex_lite::Regex;

/// Dispatch numbers from 0, as rocprof writes them: `3:9` is 3 to 8, `3:` is 3 onwards, `3` is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DispatchRange {
    pub start: u64,
    /// The first number outside.
    pub end: Option<u64>,
}

impl FromStr for DispatchRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |part: &str| {
            let form = "this form is not supported; write 3 for one dispatch, 3:9 for 3 to 8, or 3: for 3 onwards";
            part.trim().parse::<u64>().map_err(|_| format!("bad range {text:?}: {form}"))
        };
        let (start, end) = match text.trim().split_once(':') {
            None => (number(text)?, number(text)?.checked_add(1)),
            Some((start, "")) => (number(start)?, None),
            Some(("", end)) => (0, Some(number(end)?)),
            Some((start, end)) => (number(start)?, Some(number(end)?)),
        };
        if end == Some(start) {
            return Err(format!(
                "the range {text:?} is not supported: it is empty, as its end is not included; \
                 write {start} for that dispatch alone, or {start}: for all from there"
            ));
        } else if end.is_some_and(|end| end < start) {
            return Err(format!("bad range {text:?}: it ends before it starts"));
        }
        Ok(Self { start, end })
    }
}

impl fmt::Display for DispatchRange {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:", self.start)?;
        self.end.map_or(Ok(()), |end| write!(out, "{end}"))
    }
}

/// Launches of each kernel from 1, ends included, as rocprofv3 writes them: `[1, [3-4]]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Iterations(pub Vec<(u64, u64)>);

impl FromStr for Iterations {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad = |cause: &str| format!("bad range {text:?}: {cause}");
        let number = |part: &str| {
            part.parse::<u64>().map_err(|_| bad("write launch numbers and spans, as in [1, [3-4]]"))
        };
        if text.matches('[').count() != text.matches(']').count() {
            return Err(bad("the brackets do not match"));
        }
        let joined = text.split('-').map(str::trim).collect::<Vec<_>>().join("-");
        let items = joined.split(|c: char| c.is_whitespace() || matches!(c, ',' | '[' | ']'));
        let mut spans = Vec::new();
        for item in items.filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let (first, last) = (number(first)?, number(last)?);
            if last < first {
                return Err(bad("a span ends before it starts"));
            }
            spans.push((first, last));
        }
        // rocprofv3 takes a 0 too, and no launch has that number.
        if !spans.is_empty() && spans.iter().all(|&(_, last)| last == 0) {
            return Err(bad("launches count from 1, so 0 alone is not supported"));
        }
        spans.retain(|&(_, last)| last > 0);
        Ok(Self(spans.into_iter().map(|(first, last)| (first.max(1), last)).collect()))
    }
}

impl fmt::Display for Iterations {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let spans: Vec<_> = self.0.iter().map(|(first, last)| format!("{first}-{last}")).collect();
        out.write_str(&spans.join(","))
    }
}

/// A dispatch must pass all of these. An empty one lets everything pass.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub dispatches: Option<DispatchRange>,
    /// Substrings of the name, any of which may match.
    pub kernels: Vec<String>,
    pub include: Option<Regex>,
    pub exclude: Option<Regex>,
    pub iterations: Iterations,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.dispatches.is_none() && self.iterations.0.is_empty() && !self.reads_names()
    }

    pub fn reads_names(&self) -> bool {
        !self.kernels.is_empty() || self.include.is_some() || self.exclude.is_some()
    }

    fn accepts_name(&self, name: &str) -> bool {
        let compact = comparable(name);
        let named = |part: &String| compact.contains(&comparable(part));
        (self.kernels.is_empty() || self.kernels.iter().any(named))
            && self.include.as_ref().is_none_or(|pattern| pattern.is_match(name))
            && !self.exclude.as_ref().is_some_and(|pattern| pattern.is_match(name))
    }
}

/// Tools print one signature differently: in their blanks, the return type and the symbol's suffix.
fn comparable(name: &str) -> String {
    let name = name.trim().trim_start_matches("__global__ ").trim_start_matches("void ");
    name.trim_end_matches("[clone .kd]").trim_end_matches(".kd").split_whitespace().collect()
}

/// Applies a filter to the dispatches of one process, in the order of their submission.
pub struct Selector {
    filter: Filter,
    dispatches: u64,
    /// Launches so far by kernel name; `None` for a name that is filtered out.
    launches: FxHashMap<String, Option<u64>>,
}

impl Selector {
    pub fn new(filter: Filter) -> Self {
        Self { filter, dispatches: 0, launches: FxHashMap::default() }
    }

    /// Counts one more dispatch of the kernel with this demangled name, and says if it passes.
    pub fn next(&mut self, name: &str) -> bool {
        let number = self.dispatches;
        self.dispatches += 1;
        if !self.launches.contains_key(name) {
            self.launches.insert(name.into(), self.filter.accepts_name(name).then_some(0));
        }
        let Some(Some(launch)) = self.launches.get_mut(name) else { return false };
        *launch += 1;
        let in_range = |range: DispatchRange| {
            number >= range.start && range.end.is_none_or(|end| number < end)
        };
        let spans = &self.filter.iterations.0;
        self.filter.dispatches.is_none_or(in_range)
            && (spans.is_empty() || spans.iter().any(|span| (span.0..=span.1).contains(launch)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(filter: Filter, names: &[&str]) -> Vec<usize> {
        let mut selector = Selector::new(filter);
        (0..names.len()).filter(|&at| selector.next(names[at])).collect()
    }

    #[test]
    fn dispatch_ranges_leave_out_their_end() {
        for (text, expected) in [("1 : 3", &[1, 2][..]), ("2:", &[2, 3]), ("2", &[2]), (":1", &[0])]
        {
            let filter = Filter { dispatches: Some(text.parse().unwrap()), ..Filter::default() };
            assert_eq!(selected(filter, &["a"; 4]), expected, "{text}");
        }
        for text in ["", ":", "3:3", "9:3", "-1", "1:2:3", "1-4", "99999999999999999999"] {
            assert!(text.parse::<DispatchRange>().is_err(), "{text}");
        }
    }

    #[test]
    fn iterations_count_each_kernel_from_one() {
        let filter = Filter { iterations: "[1, [3 - 4]]".parse().unwrap(), ..Filter::default() };
        assert_eq!(selected(filter, &["a", "a", "b", "a", "b", "a", "a"]), [0, 2, 3, 5]);
        for text in ["0", "[4-3]", "[1", "1-", "x", "1:3"] {
            assert!(text.parse::<Iterations>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_signature_matches_however_it_was_printed() {
        let kernels = ["void f<g<int> >(float *, int) [clone .kd]", "void h(int)"];
        let filter = Filter { kernels: kernels.map(String::from).into(), ..Filter::default() };
        let names = ["void f<g<int>>(float*, int)", "void f<g<int>>(float*)", "h(int)", "h(long)"];
        assert_eq!(selected(filter, &names), [0, 2]);
    }
}
