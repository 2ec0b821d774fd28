//! The numbers that stand for operation names, and their declaration in the metadata.

use std::fmt::Write;

use crate::text::printable;

/// Kernels past this label carry their name in each event: babeltrace2's start-up grows with the
/// square of the labels.
pub const MAX_DECLARED: u32 = 4000;

/// The label of a kernel that belongs to no code object that we saw.
pub const UNKNOWN: u32 = 0;

/// The names of the labels that every trace has. The ledger's names follow them.
pub const FIXED: [&str; 7] = [
    "unknown",
    "CopyHostToHost",
    "CopyHostToDevice",
    "CopyDeviceToHost",
    "CopyDeviceToDevice",
    "Copy",
    "FillBuffer",
];

/// A kind of copy or fill; the value is its label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transfer {
    HostToHost = 1,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    Undirected,
    Fill,
}

impl Transfer {
    /// The direction that a `hipMemcpyKind` gives.
    #[inline]
    pub fn of_memcpy_kind(kind: i32) -> Self {
        match kind {
            0 => Self::HostToHost,
            1 => Self::HostToDevice,
            2 => Self::DeviceToHost,
            3 | 1024 => Self::DeviceToDevice,
            _ => Self::Undirected,
        }
    }
}

const START: &str = "/* kernel labels */\n";
const END: &str = "} := label_t;\n";

/// Declares `label_t`, in which `names[i]` has the value `i`.
pub fn declaration(names: &[Vec<u8>]) -> String {
    let mut text = format!("{START}typealias enum : u32 {{\n");
    // Trace Compass builds an unbalanced tree in the order given, so each median comes first.
    let mut spans = std::collections::VecDeque::from([(0, names.len().min(MAX_DECLARED as usize))]);
    while let Some((low, high)) = spans.pop_front() {
        if low < high {
            let middle = low.midpoint(high);
            // Trace Compass would show a name such as `add` as an address.
            let suffix = if names[middle].iter().all(u8::is_ascii_hexdigit) { "()" } else { "" };
            let _ = writeln!(text, "\t\"{}{suffix}\" = {middle},", escaped(&names[middle]));
            spans.extend([(low, middle), (middle + 1, high)]);
        }
    }
    text.truncate(text.len() - ",\n".len());
    text + "\n" + END
}

/// Replaces the declaration in `metadata`, which an older release may have written.
pub fn redeclare(metadata: &str, names: &[Vec<u8>]) -> Option<String> {
    let (before, rest) = metadata.split_once(START)?;
    let (_, after) = rest.split_once(END)?;
    Some([before, &declaration(names), after].concat())
}

/// The inside of a TSDL string literal. It is one line, so no name can imitate our markers.
pub fn escaped(text: &[u8]) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_escaped_and_listed_median_first() {
        let names = [&b"unknown"[..], b"add", b"a\"b\\\n} := label_t;\n"].map(<[u8]>::to_vec);
        let metadata = format!("before\n{}after\n", declaration(&names));
        let lines: Vec<_> = metadata.lines().skip(3).take(3).collect();
        assert_eq!(
            lines,
            [
                "\t\"add()\" = 1,",
                "\t\"unknown\" = 0,",
                "\t\"a\\\"b\\\\\\\\n} := label_t;\\\\n\" = 2"
            ]
        );
        let shorter = format!("before\n{}after\n", declaration(&names[..1]));
        assert_eq!(redeclare(&metadata, &names[..1]), Some(shorter));
    }
}
