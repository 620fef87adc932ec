//! The codes by which the SA names rates.

use core::cmp::Ordering;
use core::fmt;

use crate::{LinkRate, LinkSpeed, LinkWidth};

/// The rate of a path or a group. Codes were given out as speeds appeared, so they are not in
/// order of speed; this type's order is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Rate(u8);

/// The nominal rate of each code in Mb/s, or 0 where the code names none.
const MBPS_BY_CODE: [u32; 25] = [
    0, 0, 2_500, 10_000, 30_000, 5_000, 20_000, 40_000, 60_000, 80_000, 120_000, // to QDR
    14_000, 56_000, 112_000, 168_000, // FDR
    25_000, 100_000, 200_000, 300_000, // EDR
    28_000, 50_000, 400_000, 600_000, // two lanes, and HDR
    800_000, 1_200_000, // NDR
];

impl Rate {
    /// 2.5 Gb/s, the slowest rate.
    pub const MIN: Self = Self(2);
    /// 10 Gb/s, the usual rate of an IPoIB broadcast group.
    pub const GBPS_10: Self = Self(3);
    /// 1200 Gb/s, the fastest rate that has a code.
    pub const MAX: Self = Self(24);

    /// The rate that a wire code stands for.
    pub const fn from_code(code: u8) -> Self {
        Self(code)
    }

    /// The wire code.
    pub const fn code(self) -> u8 {
        self.0
    }

    /// Every rate that has a code, in order of code.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (Self::MIN.0..=Self::MAX.0).map(Self)
    }

    /// The fastest rate of no more than `mbps`, if any is that slow.
    pub fn at_most(mbps: u32) -> Option<Self> {
        Self::all().filter(|rate| rate.mbps() <= Some(mbps)).max()
    }

    /// The nominal rate in Mb/s, unless the code is unknown.
    #[inline]
    pub fn mbps(self) -> Option<u32> {
        MBPS_BY_CODE.get(usize::from(self.0)).copied().filter(|&mbps| mbps != 0)
    }

    /// A link that has this rate, of four lanes if there is one.
    pub fn typical_link(self) -> Option<LinkRate> {
        [LinkWidth::X4, LinkWidth::X1, LinkWidth::X2, LinkWidth::X8, LinkWidth::X12]
            .into_iter()
            .flat_map(|width| LinkSpeed::ALL.iter().map(move |&speed| LinkRate::new(width, speed)))
            .find(|link| Some(link.nominal_mbps()) == self.mbps())
    }
}

impl From<LinkRate> for Rate {
    /// Links above 1200 Gb/s have no code here, and count as that.
    fn from(link: LinkRate) -> Self {
        Self::at_most(link.nominal_mbps()).unwrap_or(Self::MIN)
    }
}

impl Ord for Rate {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (self.mbps(), self.0).cmp(&(other.mbps(), other.0))
    }
}

impl PartialOrd for Rate {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.mbps() {
            Some(mbps) => crate::text::pad(f, format_args!("{} Gb/s", f64::from(mbps) / 1000.0)),
            None => crate::text::pad(f, format_args!("unknown({:#x})", self.0)),
        }
    }
}

debug_as_display!(Rate);
field_type!(Rate as u8, 8, Self, Self::code);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_get_the_codes_that_opensm_gives_them() {
        let links =
            ["1xSDR", "4xQDR", "4xFDR10", "4xFDR", "4xEDR", "2xHDR", "4xHDR", "4xNDR", "4xXDR"];
        let codes = links.map(|link| Rate::from(link.parse::<LinkRate>().unwrap()).code());
        assert_eq!(codes, [2, 7, 7, 12, 16, 16, 17, 21, 23]);
    }

    #[test]
    fn every_code_is_some_links() {
        assert!(Rate::all().all(|rate| rate.typical_link().map(Rate::from) == Some(rate)));
    }
}
