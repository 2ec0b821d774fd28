//! Sets of ranks.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// Ranks or passes, written as `0-3,8`. The ranges rise, and do not touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RankSet(Vec<RangeInclusive<u32>>);

impl RankSet {
    pub fn new(ranges: impl IntoIterator<Item = RangeInclusive<u32>>) -> Self {
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort_by_key(|range| *range.start());
        ranges.dedup_by(|next, last| {
            let touches = *next.start() <= last.end().saturating_add(1);
            if touches {
                *last = *last.start()..=*last.end().max(next.end());
            }
            touches
        });
        Self(ranges)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|range| u64::from(range.end() - range.start()) + 1).sum()
    }

    pub fn union(&self, other: &Self) -> Self {
        Self::new(self.0.iter().chain(&other.0).cloned())
    }

    pub fn without(&self, other: &Self) -> Self {
        self.complement().union(other).complement()
    }

    fn complement(&self) -> Self {
        let (mut gaps, mut next) = (Vec::new(), Some(0));
        for range in &self.0 {
            gaps.extend(
                next.filter(|next| next < range.start()).map(|next| next..=range.start() - 1),
            );
            next = range.end().checked_add(1);
        }
        gaps.extend(next.map(|next| next..=u32::MAX));
        Self(gaps)
    }

    pub fn contains(&self, rank: u32) -> bool {
        self.0.iter().any(|range| range.contains(&rank))
    }
}

impl FromIterator<u32> for RankSet {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        Self::new(ranks.into_iter().map(|rank| rank..=rank))
    }
}

impl FromStr for RankSet {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let range = |entry: &str| {
            let (first, last) = entry.split_once('-').unwrap_or((entry, entry));
            match (first.trim().parse(), last.trim().parse()) {
                (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
                _ => Err(format!(
                    "{entry:?} is neither a rank nor a rising range; write ranks as in 0-3,8"
                )),
            }
        };
        list.split(',').map(range).collect::<Result<Vec<_>, _>>().map(Self::new)
    }
}

/// The alternate form is for people, and writes `8` for `8-8`.
impl fmt::Display for RankSet {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let written = |range: &RangeInclusive<u32>| match (range.start(), range.end()) {
            (first, last) if first == last && out.alternate() => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        let list = Vec::from_iter(self.0.iter().map(written)).join(",");
        out.write_str(&list)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_are_joined_and_subtracted() {
        let set = |text: &str| text.parse::<RankSet>().unwrap();
        assert_eq!(set("8,0-3").union(&set("2,4-5")).to_string(), "0-5,8-8");
        assert_eq!(set("0-4294967295").without(&set("0,2-4,7-4294967295")).to_string(), "1-1,5-6");
        assert_eq!(
            (set("0-4294967295").count(), set("3").without(&set("3")).count()),
            (1 << 32, 0)
        );
    }

    #[test]
    fn rank_lists() {
        let ranks: RankSet = "0-3, 8".parse().unwrap();
        assert_eq!(
            (0..10).filter(|&rank| ranks.contains(rank)).collect::<Vec<_>>(),
            [0, 1, 2, 3, 8]
        );
        assert!("3-1".parse::<RankSet>().is_err() && "".parse::<RankSet>().is_err());
    }
}
