//! P_Keys, and the keys that guard management: the M_Key and the SM_Key.

use core::str::FromStr;

use crate::text::{ParseError, parse_number};

number! {
    /// A partition key (P_Key): 15 bits name the partition, and the top bit marks a full member.
    pub struct PKey(u16), "a P_Key from 0x0000 to 0xffff"
}
hexadecimal!(PKey);

impl PKey {
    /// Full membership of the default partition.
    pub const DEFAULT: Self = Self(0xffff);
    /// What an unused entry of a P_Key table holds.
    pub const INVALID: Self = Self(0);

    const FULL: u16 = 0x8000;

    /// The partition's number, without the membership bit.
    pub const fn base(self) -> u16 {
        self.0 & !Self::FULL
    }

    /// Whether this names a partition at all.
    pub const fn is_valid(self) -> bool {
        self.base() != 0
    }

    /// Whether the holder is a full member.
    pub const fn is_full(self) -> bool {
        self.0 & Self::FULL != 0
    }

    /// Full membership of the same partition.
    #[must_use]
    pub const fn full(self) -> Self {
        Self(self.0 | Self::FULL)
    }

    /// Limited membership of the same partition.
    #[must_use]
    pub const fn limited(self) -> Self {
        Self(self.base())
    }

    /// Whether the holders may talk: they share a partition, and at least one is a full member.
    pub const fn matches(self, other: Self) -> bool {
        self.is_valid() && self.base() == other.base() && (self.is_full() || other.is_full())
    }
}

impl FromStr for PKey {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_number(text).map(Self).ok_or(Self::EXPECTED)
    }
}

secret! {
    /// The management key (M_Key), which a port demands in the SMPs that manage it.
    #[doc(alias = "M_Key")]
    pub struct MKey
}

secret! {
    /// The SM_Key, by which subnet managers trust each other and the SA trusts a client.
    pub struct SmKey
}

#[cfg(test)]
mod tests {
    use std::format;

    use super::*;

    #[test]
    fn two_limited_members_do_not_match() {
        let (full, limited) = (PKey(0x8005), PKey(0x0005));
        assert!(full.matches(limited) && limited.matches(full) && full.matches(full));
        assert!(!limited.matches(limited) && !full.matches(PKey::DEFAULT));
        assert!(!PKey(0x8000).matches(PKey(0x8000)));
    }

    #[test]
    fn keys_are_never_printed() {
        assert_eq!(format!("{0} {0:?}", MKey::new(0x1234)), "<redacted> MKey(<redacted>)");
    }
}
