//! The copy engine. Its commands store counts minus one.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::Fault;
use super::clock::now_ns;
use super::memory::Memory;
use super::ring::{Context, Ring, Step};
use super::span::Span;
use super::transfer::Transfer;

const NOP: u64 = 0;
const COPY: u64 = 1;
const FENCE: u64 = 5;
const TRAP: u64 = 6;
const POLL: u64 = 8;
const ATOMIC: u64 = 10;
const FILL: u64 = 11;
const TIME_STAMP: u64 = 13;
const CACHE_CONTROL: u64 = 17;

const COPY_LINEAR: u64 = 0;
const COPY_BOX: u64 = 4;
const ADD_64: u64 = 47;

/// The ring from the start of a command on. ROCr pads the end of the ring, so no command wraps.
#[derive(Clone, Copy)]
struct Command(Span);

/// Runs one command.
pub fn step(ring: &mut Ring, context: &mut Context) -> Result<Step, Fault> {
    if ring.next >= ring.limit {
        return Ok(Step::Idle);
    }
    let at = ring.next % ring.bytes.len();
    let command = Command(ring.bytes.part(at, ring.bytes.len() - at).expect("`at` is in the ring"));
    let (Ring { gpu, id, clock, .. }, Context { memory, log, .. }) = (&*ring, &*context);
    let start = now_ns();
    let log_transfer = |kind: &str, transfer: Transfer| {
        let (end, moved) = (now_ns(), transfer.located(memory));
        log.line(format_args!(
            "sdma gpu={gpu} queue={id} type={kind} start={start} end={end} {moved}"
        ));
    };
    let words = match (command.bits(0, 0, 8), command.bits(0, 8, 8)) {
        (NOP, _) => 1 + command.bits(0, 16, 14),
        (COPY, COPY_LINEAR) => {
            log_transfer("copy", command.copy(memory)?);
            7
        }
        (COPY, COPY_BOX) => {
            log_transfer("copy_rect", command.copy_box(memory)?);
            13
        }
        (FILL, _) => {
            log_transfer("fill", command.fill(memory)?);
            5
        }
        (FENCE, _) => {
            memory.span(command.wide(1), 4)?.atomic::<AtomicU32>(0).store(command.word(3), Release);
            4
        }
        (TRAP, _) => {
            let _ = context.events.set(command.bits(1, 0, 28) as u32);
            2
        }
        (POLL, _) if command.poll_is_done(memory)? => 6,
        (POLL, _) => return Ok(Step::Idle),
        (ATOMIC, _) if command.bits(0, 25, 7) == ADD_64 => {
            let target = memory.span(command.wide(1), 8)?;
            target.atomic::<AtomicU64>(0).fetch_add(command.wide(3), AcqRel);
            8
        }
        (TIME_STAMP, _) => {
            let target = command.wide(1);
            memory.span(target, 8)?.atomic::<AtomicU64>(0).store(clock.ticks(start), Release);
            log.line(format_args!(
                "sdma gpu={gpu} queue={id} type=timestamp time={start} dst={target:#x}"
            ));
            3
        }
        (CACHE_CONTROL, _) => 5,
        _ => {
            return Err(Fault(format!(
                "queue {id}: unknown SDMA command {:#010x}",
                command.word(0)
            )));
        }
    };
    ring.advance(words * 4);
    Ok(Step::Progress)
}

impl Command {
    fn word(self, index: u64) -> u32 {
        self.0.read(index * 4)
    }

    /// Two words as one number.
    fn wide(self, index: u64) -> u64 {
        self.0.read(index * 4)
    }

    fn bits(self, index: u64, shift: u32, width: u32) -> u64 {
        u64::from(self.word(index)) >> shift & ((1 << width) - 1)
    }

    fn copy(self, memory: &Memory) -> Result<Transfer, Fault> {
        let (bytes, source, destination) = (self.bits(1, 0, 30) + 1, self.wide(3), self.wide(5));
        memory.copy(destination, source, bytes)?;
        Ok(Transfer { source, destination, bytes })
    }

    fn copy_box(self, memory: &Memory) -> Result<Transfer, Fault> {
        const SOURCE: u64 = 1;
        const DESTINATION: u64 = 6;
        let element = 1 << self.bits(0, 29, 3);
        let row_bytes = (self.bits(11, 0, 14) + 1) * element;
        let (height, depth) = (self.bits(11, 16, 14) + 1, self.bits(12, 0, 11) + 1);
        for z in 0..depth {
            for y in 0..height {
                let row = |side| self.wide(side) + self.row_offset(side, y, z) * element;
                memory.copy(row(DESTINATION), row(SOURCE), row_bytes)?;
            }
        }
        let (source, destination) = (self.wide(SOURCE), self.wide(DESTINATION));
        Ok(Transfer { source, destination, bytes: row_bytes * height * depth })
    }

    /// In elements. A side is an address, the corner's x and y, its z and the pitch, and the slice.
    fn row_offset(self, side: u64, y: u64, z: u64) -> u64 {
        let (pitch, slice) = (self.bits(side + 3, 13, 19) + 1, self.bits(side + 4, 0, 28) + 1);
        let (y, z) = (self.bits(side + 2, 16, 14) + y, self.bits(side + 3, 0, 11) + z);
        self.bits(side + 2, 0, 14) + y * pitch + z * slice
    }

    fn fill(self, memory: &Memory) -> Result<Transfer, Fault> {
        let unit = 1 << self.bits(0, 30, 2);
        let (destination, bytes) = (self.wide(1), (self.bits(4, 0, 22) / unit + 1) * unit);
        memory.fill(destination, bytes, &self.word(3).to_le_bytes()[..unit.min(4) as usize])?;
        Ok(Transfer { source: 0, destination, bytes })
    }

    fn poll_is_done(self, memory: &Memory) -> Result<bool, Fault> {
        // The only register that is ever polled is that of the host cache flush.
        let polls_register = self.bits(0, 31, 1) == 0;
        if polls_register {
            return Ok(true);
        }
        let value =
            memory.span(self.wide(1), 4)?.atomic::<AtomicU32>(0).load(Acquire) & self.word(4);
        let reference = self.word(3);
        Ok(match self.bits(0, 28, 3) {
            1 => value < reference,
            2 => value <= reference,
            3 => value == reference,
            4 => value != reference,
            5 => value >= reference,
            6 => value > reference,
            _ => true,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::ring::Rig;
    use super::*;

    const FROM: u32 = Rig::DATA as u32;
    const TO: u32 = FROM + 0x100;

    fn rig<const WORDS: usize>(commands: [u32; WORDS]) -> Rig {
        let rig = Rig::new(commands, WORDS as u64 * 4);
        rig.memory.fill(FROM.into(), 16, b"abcdefghijklmnop").unwrap();
        rig.memory.fill(TO.into(), 12, b".").unwrap();
        rig
    }

    fn destination(rig: &Rig) -> [u8; 12] {
        rig.memory.read(TO.into()).unwrap()
    }

    #[test]
    fn a_copy_waits_for_the_poll_before_it() {
        let poll_equal = 1 << 31 | 3 << 28 | POLL as u32;
        let mut rig =
            rig([poll_equal, TO + 16, 0, 5, 0xf, 0, COPY as u32, 2, 0, FROM, 0, TO + 1, 0]);
        assert_eq!(rig.run(step), Ok(0));
        rig.memory.fill((TO + 16).into(), 1, &[0x75]).unwrap();
        assert_eq!(rig.run(step), Ok(52));
        assert_eq!(&destination(&rig), b".abc........");
    }

    #[test]
    fn a_box_copy_starts_at_each_corner() {
        let header = (COPY | COPY_BOX << 8) as u32;
        let mut rig =
            rig([header, FROM, 0, 1 << 16, 3 << 13, 0, TO, 0, 1, 4 << 13, 0, 1 << 16 | 1, 0]);
        assert_eq!(rig.run(step), Ok(52));
        assert_eq!(&destination(&rig), b".ef...ij....");
    }

    #[test]
    fn a_fill_counts_whole_units_and_cache_control_is_passed_over() {
        let (cache, fill) = (CACHE_CONTROL as u32, 2 << 30 | FILL as u32);
        let mut rig = rig([cache, 9, 9, 9, 9, fill, TO, 0, u32::from_le_bytes(*b"wxyz"), 4]);
        assert_eq!(rig.run(step), Ok(40));
        assert_eq!(&destination(&rig), b"wxyzwxyz....");
    }

    #[test]
    fn an_unknown_command_is_a_fault() {
        assert_eq!(
            rig([0x63]).run(step),
            Err(Fault("queue 0: unknown SDMA command 0x00000063".into()))
        );
    }
}
