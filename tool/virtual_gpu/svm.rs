//! Shared virtual memory: pages of the process that the GPU reaches at their CPU address.
//!
//! Without it libhsakmt pins memory as buffers, and cannot release two that start in one page and
//! differ in size. HIP 7.2 holds such a pair after two 2D copies, and ROCr then aborts.
//!
//! Attributes are stored and read back; nothing migrates. The device does not learn of `munmap`, so
//! a range outlives its pages.

use std::collections::BTreeMap;

use super::abi::{SvmAttribute, SvmRequest};
use super::span::{Argument, Span};
use super::topology::{MAX_GPUS, gpu_index};
use super::{Errno, PAGE, os};

const SET: u32 = 0;
const GET: u32 = 1;

const PREFERRED_LOCATION: u32 = 0;
const PREFETCH_LOCATION: u32 = 1;
const ACCESS: u32 = 2;
const ACCESS_IN_PLACE: u32 = 3;
const NO_ACCESS: u32 = 4;
const SET_FLAGS: u32 = 5;
const CLEAR_FLAGS: u32 = 6;
const GRANULARITY: u32 = 7;

/// Any other location is a GPU's id.
const HOST: u32 = 0;
const NOWHERE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
struct Attributes {
    preferred: u32,
    prefetched: u32,
    access: [u32; MAX_GPUS as usize],
    flags: u32,
    granularity: u32,
}

impl Attributes {
    /// The driver's, with XNACK off. The flags are host access and coherence.
    const DEFAULT: Self = Self {
        preferred: NOWHERE,
        prefetched: NOWHERE,
        access: [NO_ACCESS; MAX_GPUS as usize],
        flags: 0b11,
        granularity: 9,
    };

    fn apply(&mut self, SvmAttribute { kind, value }: SvmAttribute, gpus: u32) -> Option<()> {
        let gpu = gpu_index(value, gpus);
        let is_place = value == HOST || gpu.is_some();
        match kind {
            PREFERRED_LOCATION if is_place || value == NOWHERE => self.preferred = value,
            PREFETCH_LOCATION if is_place => self.prefetched = value,
            ACCESS | ACCESS_IN_PLACE | NO_ACCESS => self.access[gpu? as usize] = kind,
            SET_FLAGS => self.flags |= value,
            CLEAR_FLAGS => self.flags &= !value,
            GRANULARITY => self.granularity = value,
            _ => return None,
        }
        Some(())
    }
}

/// What holds for all of `parts`, of which there is at least one.
fn common(parts: &[Attributes], asked: SvmAttribute, gpus: u32) -> Option<SvmAttribute> {
    let SvmAttribute { kind, value } = asked;
    let agreed = |read: &dyn Fn(&Attributes) -> u32| {
        let first = read(&parts[0]);
        parts.iter().all(|part| read(part) == first).then_some(first)
    };
    let value = match kind {
        PREFERRED_LOCATION => agreed(&|part| part.preferred).unwrap_or(NOWHERE),
        PREFETCH_LOCATION => agreed(&|part| part.prefetched).unwrap_or(NOWHERE),
        SET_FLAGS => parts.iter().fold(!0, |all, part| all & part.flags),
        CLEAR_FLAGS => parts.iter().fold(!0, |all, part| all & !part.flags),
        GRANULARITY => parts.iter().map(|part| part.granularity).min()?,
        // Here the answer replaces the kind.
        ACCESS => {
            let gpu = gpu_index(value, gpus)? as usize;
            let kind = agreed(&|part| part.access[gpu]).unwrap_or(NO_ACCESS);
            return Some(SvmAttribute { kind, value });
        }
        _ => return None,
    };
    Some(SvmAttribute { kind, value })
}

#[derive(Clone, Copy)]
struct Range {
    pages: Span,
    attributes: Attributes,
}

/// Ranges by their address. None overlap.
#[derive(Default)]
pub struct Svm(BTreeMap<u64, Range>);

impl Svm {
    pub fn answer(&mut self, gpus: u32, argument: Argument) -> Result<(), Errno> {
        const STRIDE: u64 = size_of::<SvmAttribute>() as u64;
        let SvmRequest { address, size, operation, count } = argument.get()?;
        let list = argument.after::<SvmRequest>(u64::from(count) * STRIDE)?;
        if address == 0 || size == 0 || !(address | size).is_multiple_of(PAGE) {
            return Err(libc::EINVAL);
        }
        if !os::is_mapped(address, size) {
            return Err(libc::EFAULT);
        }
        let pages = argument.follow(address, size)?;
        let offsets = (0..list.len()).step_by(STRIDE as usize);
        let mut attributes: Vec<_> = offsets.clone().map(|offset| list.read(offset)).collect();
        let outcome = match operation {
            SET => self.set(pages, &attributes, gpus),
            GET => self.get(pages, &mut attributes, gpus),
            _ => None,
        };
        offsets.zip(attributes).for_each(|(offset, attribute)| list.write(offset, attribute));
        outcome.ok_or(libc::EINVAL)
    }

    /// These bytes, if all of them lie in ranges.
    pub fn span(&self, address: u64, len: u64) -> Option<Span> {
        let mut ranges = self.overlapping(address, address.checked_add(len.max(1))?);
        let first = ranges.next()?.pages;
        let whole = ranges.try_fold(first, |whole, range| whole.join(range.pages))?;
        whole.part(address.checked_sub(whole.start())?, len)
    }

    fn overlapping(&self, start: u64, end: u64) -> impl Iterator<Item = &Range> {
        let before = self.0.range(..start).next_back().filter(|(_, it)| it.pages.end() > start);
        before.into_iter().chain(self.0.range(start..end)).map(|(_, range)| range)
    }

    fn get(&self, pages: Span, asked: &mut [SvmAttribute], gpus: u32) -> Option<()> {
        let ranges = self.overlapping(pages.start(), pages.end());
        let mut parts: Vec<_> = ranges.map(|range| range.attributes).collect();
        if parts.is_empty() {
            parts.push(Attributes::DEFAULT);
        }
        asked.iter_mut().try_for_each(|one| common(&parts, *one, gpus).map(|found| *one = found))
    }

    /// Changes nothing if one of `changes` is invalid.
    fn set(&mut self, pages: Span, changes: &[SvmAttribute], gpus: u32) -> Option<()> {
        let changed = |mut attributes: Attributes| {
            changes.iter().try_for_each(|&change| attributes.apply(change, gpus))?;
            Some(attributes)
        };
        let fresh = changed(Attributes::DEFAULT)?;
        self.split(pages.start());
        self.split(pages.end());
        let mut at = pages.start();
        while at < pages.end() {
            let range = match self.0.range(at..pages.end()).next() {
                Some((&start, &old)) if start == at => {
                    Range { attributes: changed(old.attributes)?, ..old }
                }
                next => {
                    let end = next.map_or(pages.end(), |(&start, _)| start);
                    Range { pages: pages.part(at - pages.start(), end - at)?, attributes: fresh }
                }
            };
            self.0.insert(at, range);
            self.merge(at);
            at = range.pages.end();
        }
        self.merge(at);
        Some(())
    }

    /// Cuts in two a range that runs across `at`.
    fn split(&mut self, at: u64) -> Option<()> {
        let (&start, head) = self.0.range_mut(..at).next_back()?;
        let rest = head.pages.end().checked_sub(at).filter(|&rest| rest > 0)?;
        let tail = Range { pages: head.pages.part(at - start, rest)?, ..*head };
        head.pages = head.pages.part(0, at - start)?;
        self.0.insert(at, tail);
        Some(())
    }

    /// Joins the ranges that meet at `at`, if they are alike.
    fn merge(&mut self, at: u64) -> Option<()> {
        let tail = *self.0.get(&at)?;
        let (_, head) = self.0.range_mut(..at).next_back()?;
        head.pages = head.pages.join(tail.pages).filter(|_| head.attributes == tail.attributes)?;
        self.0.remove(&at);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::topology::gpu_id;
    use super::*;

    fn set(svm: &mut Svm, pages: Span, changes: &[(u32, u32)]) -> Option<()> {
        let changes: Vec<_> =
            changes.iter().map(|&(kind, value)| SvmAttribute { kind, value }).collect();
        svm.set(pages, &changes, 2)
    }

    fn get(svm: &Svm, pages: Span, kind: u32, value: u32) -> (u32, u32) {
        let mut asked = [SvmAttribute { kind, value }];
        svm.get(pages, &mut asked, 2).unwrap();
        (asked[0].kind, asked[0].value)
    }

    #[test]
    fn any_three_overlapping_changes_leave_what_a_table_by_byte_would() {
        const LEN: u64 = 5;
        let all = Span::leak(LEN);
        let parts: Vec<_> =
            (0..LEN).flat_map(|at| (at..LEN).map(move |last| at..last + 1)).collect();
        let count = parts.len();
        for case in 0..count.pow(3) {
            let chosen = [case % count, case / count % count, case / count / count];
            let (mut svm, mut table) = (Svm::default(), [None; LEN as usize]);
            for (index, flag) in chosen.into_iter().zip([4, 8, 4]) {
                let part = parts[index].clone();
                let pages = all.part(part.start, part.end - part.start).unwrap();
                set(&mut svm, pages, &[(SET_FLAGS, flag)]).unwrap();
                part.for_each(|at| *table[at as usize].get_or_insert(3) |= flag);
            }
            for part in &parts {
                let pages = all.part(part.start, part.end - part.start).unwrap();
                let known = &table[part.start as usize..part.end as usize];
                let reached = svm.span(pages.start(), pages.len()).map(|it| (it.start(), it.end()));
                let is_whole = known.iter().all(Option::is_some);
                assert_eq!(reached, is_whole.then_some((pages.start(), pages.end())), "{chosen:?}");
                let flags = known.iter().flatten().copied().reduce(|a, b| a & b).unwrap_or(3);
                assert_eq!(get(&svm, pages, SET_FLAGS, 0), (SET_FLAGS, flags), "{chosen:?}");
            }
            let runs = table.chunk_by(|a, b| a == b).filter(|run| run[0].is_some());
            assert_eq!(svm.0.len(), runs.count(), "{chosen:?}");
        }
    }

    #[test]
    fn only_what_holds_for_the_whole_range_is_reported() {
        let (mut svm, all, gpu) = (Svm::default(), Span::leak(2), gpu_id(1));
        let half = all.part(0, 1).unwrap();
        set(&mut svm, all, &[(PREFETCH_LOCATION, HOST)]).unwrap();
        set(&mut svm, half, &[(PREFERRED_LOCATION, gpu), (ACCESS_IN_PLACE, gpu)]).unwrap();
        assert_eq!(get(&svm, all, PREFETCH_LOCATION, 7).1, HOST);
        assert_eq!(get(&svm, half, PREFERRED_LOCATION, 7).1, gpu);
        assert_eq!(get(&svm, all, PREFERRED_LOCATION, 7).1, NOWHERE);
        assert_eq!(get(&svm, half, ACCESS, gpu), (ACCESS_IN_PLACE, gpu));
        assert_eq!(get(&svm, all, ACCESS, gpu), (NO_ACCESS, gpu));
    }

    #[test]
    fn a_request_with_an_invalid_attribute_changes_nothing() {
        let (mut svm, all) = (Svm::default(), Span::leak(1));
        for bad in [(ACCESS, gpu_id(2)), (PREFETCH_LOCATION, NOWHERE), (GRANULARITY + 1, 0)] {
            assert_eq!(set(&mut svm, all, &[(SET_FLAGS, 4), bad]), None);
        }
        assert!(svm.0.is_empty());
    }
}
