//! Reads the lines in which the driver reports its events (`kfd_smi_events.c`).

use crate::format::events::{DRIVER_EVENTS, DriverEvent};
use crate::format::payload::Address;

pub struct Parsed<'a> {
    /// The event's id in the trace.
    pub id: u16,
    /// Not every event has one.
    pub time: Option<u64>,
    pub event: DriverEvent<'a>,
}

/// A line that is not understood is kept, as its text.
pub fn parse(line: &[u8], gpu_id: u32) -> Parsed<'_> {
    const PAGE_BITS: u32 = 12;
    let text = String::from_utf8_lossy(line).replace("->", " ");
    let words: Vec<_> =
        text.split([' ', '@', '(', ')', ':']).filter(|word| !word.is_empty()).collect();
    let number = |index: usize, radix| {
        words.get(index).and_then(|word| u64::from_str_radix(word, radix).ok())
    };
    let hex = |index| number(index, 16).unwrap_or(0);
    let decimal = |index| number(index, 10).unwrap_or(0) as u32;
    let id =
        DRIVER_EVENTS.iter().map(|(id, _)| *id).find(|&id| u64::from(id) == hex(0)).unwrap_or(0);

    // From event 5 on, the time and the pid come first.
    let mut event = DriverEvent {
        gpu_id,
        address: Address(0),
        size: 0,
        from: 0,
        to: 0,
        trigger: 0,
        text: line,
    };
    if matches!(id, 5..=8 | 11) {
        event.address = Address(hex(3) << PAGE_BITS);
    }
    if matches!(id, 5 | 6 | 11) {
        event.size = hex(4) << PAGE_BITS;
    }
    if matches!(id, 5 | 6) {
        (event.from, event.to) = (hex(5) as u32, hex(6) as u32);
    }
    event.trigger = match id {
        5 => decimal(9),
        6 => decimal(7),
        9 => decimal(4),
        11 => decimal(6),
        _ => 0,
    };
    Parsed { id, time: number(1, 10).filter(|_| id >= 5), event }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(line: &str) -> (u16, Option<u64>, u64, u64, u32, u32, u32) {
        let Parsed { id, time, event } = parse(line.as_bytes(), 7);
        (id, time, event.address.0, event.size, event.from, event.to, event.trigger)
    }

    #[test]
    fn reads_each_kind() {
        assert_eq!(
            fields("5 123 -9 @7f0(10) 0->5a00 0:5a00 2"),
            (5, Some(123), 0x7f_0000, 0x1_0000, 0, 0x5a00, 2)
        );
        assert_eq!(
            fields("6 124 -9 @7f0(10) 5a00->0 1 0"),
            (6, Some(124), 0x7f_0000, 0x1_0000, 0x5a00, 0, 1)
        );
        assert_eq!(fields("7 125 -9 @7f1(5a00) W"), (7, Some(125), 0x7f_1000, 0, 0, 0, 0));
        assert_eq!(fields("9 126 -9 5a00 3"), (9, Some(126), 0, 0, 0, 0, 3));
        assert_eq!(fields("b 127 -9 @7f0(2) 5a00 1"), (11, Some(127), 0x7f_0000, 0x2000, 0, 0, 1));
        assert_eq!(fields("1 4d2:my app"), (1, None, 0, 0, 0, 0, 0));
        assert_eq!(fields("2 ff:1"), (0, None, 0, 0, 0, 0, 0));
    }
}
