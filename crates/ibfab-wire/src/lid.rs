//! Local identifiers (LIDs), by which switches forward, and the LMC.

use core::fmt;
use core::str::FromStr;

use crate::text::{ParseError, pad};

number! {
    /// A local identifier (LID): the address of a port, or of a multicast group (an MLID), within
    /// one subnet.
    pub struct Lid(u16), "a LID from 0 to 65535, in decimal or as 0x and hex digits"
}
decimal!(Lid as u16);

impl Lid {
    /// What a port has before a subnet manager gives it an address.
    pub const UNASSIGNED: Self = Self(0);
    /// The lowest unicast LID.
    pub const MIN_UNICAST: Self = Self(1);
    /// The highest unicast LID.
    pub const MAX_UNICAST: Self = Self(0xbfff);
    /// The lowest multicast LID.
    pub const MIN_MULTICAST: Self = Self(0xc000);
    /// The highest multicast LID.
    pub const MAX_MULTICAST: Self = Self(0xfffe);
    /// The LID that every port answers to, used by directed routes.
    pub const PERMISSIVE: Self = Self(0xffff);

    /// The number, for indexing a forwarding table.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether a port may own this LID.
    pub const fn is_unicast(self) -> bool {
        Self::MIN_UNICAST.0 <= self.0 && self.0 <= Self::MAX_UNICAST.0
    }

    /// Whether a multicast group may own this LID.
    pub const fn is_multicast(self) -> bool {
        Self::MIN_MULTICAST.0 <= self.0 && self.0 <= Self::MAX_MULTICAST.0
    }
}

small_number! {
    /// The LID mask control (LMC): a port answers to 2^LMC consecutive LIDs, from an aligned base.
    #[doc(alias = "LMC")]
    pub struct Lmc(3 bits), "an LMC from 0 to 7"
}

impl Lmc {
    /// How many LIDs a port owns.
    pub const fn count(self) -> u16 {
        1 << self.0
    }

    /// The first LID of the aligned block that holds `lid`.
    pub const fn base(self, lid: Lid) -> Lid {
        Lid(lid.0 & !(self.count() - 1))
    }

    /// The LIDs of the aligned block that holds `lid`.
    pub fn lids(
        self,
        lid: Lid,
    ) -> impl DoubleEndedIterator<Item = Lid> + ExactSizeIterator + Clone {
        LidRange::of_port(lid, self).lids()
    }
}

/// Consecutive LIDs, written `4-7`, or `4` for a single one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LidRange {
    first: Lid,
    last: Lid,
}

impl LidRange {
    /// The LIDs from `first` to `last` inclusive, unless `last` is the lower.
    pub const fn new(first: Lid, last: Lid) -> Option<Self> {
        if first.0 <= last.0 { Some(Self { first, last }) } else { None }
    }

    /// The LIDs of a port that has this LID and LMC.
    pub const fn of_port(lid: Lid, lmc: Lmc) -> Self {
        Self { first: lmc.base(lid), last: Lid(lid.0 | (lmc.count() - 1)) }
    }

    /// The lowest LID.
    pub const fn first(self) -> Lid {
        self.first
    }

    /// The highest LID.
    pub const fn last(self) -> Lid {
        self.last
    }

    /// Whether `lid` is one of the range.
    pub const fn contains(self, lid: Lid) -> bool {
        self.first.0 <= lid.0 && lid.0 <= self.last.0
    }

    /// Whether the ranges share a LID.
    pub const fn overlaps(self, other: Self) -> bool {
        self.first.0 <= other.last.0 && other.first.0 <= self.last.0
    }

    /// Each LID, lowest first.
    pub fn lids(self) -> impl DoubleEndedIterator<Item = Lid> + ExactSizeIterator + Clone {
        (self.first.0..=self.last.0).map(Lid)
    }
}

impl fmt::Display for LidRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last {
            self.first.fmt(f)
        } else {
            pad(f, format_args!("{}-{}", self.first, self.last))
        }
    }
}

impl FromStr for LidRange {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Self::new(first.trim().parse()?, last.trim().parse()?)
            .ok_or(ParseError::expected("a range with the lower LID first, such as 4-7"))
    }
}

debug_as_display!(LidRange);
serde_as_text!(LidRange);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ranges_do_not_overlap() {
        let kinds = [0, 1, 0xbfff, 0xc000, 0xfffe, 0xffff]
            .map(|lid| (Lid(lid).is_unicast(), Lid(lid).is_multicast()));
        let (neither, unicast, multicast) = ((false, false), (true, false), (false, true));
        assert_eq!(kinds, [neither, unicast, unicast, multicast, multicast, neither]);
    }

    #[test]
    fn an_lmc_names_an_aligned_block() {
        let lmc: Lmc = "2".parse().unwrap();
        assert!(lmc.lids(Lid(9)).eq([8, 9, 10, 11].map(Lid)));
        assert_eq!("0x8-0xb".parse(), Ok(LidRange::of_port(Lid(9), lmc)));
        assert!("9-8".parse::<LidRange>().is_err());
        assert!("8".parse::<Lmc>().is_err());
    }
}
