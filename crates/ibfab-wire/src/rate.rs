//! How fast a link is: its number of lanes, and the speed of each.

use core::cmp::Ordering;
use core::fmt;
use core::str::FromStr;

use crate::text::{ParseError, pad, parse_digits};

/// How many physical lanes a link has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum LinkWidth {
    /// One lane.
    X1 = 1,
    /// Two lanes, as on each leg of a split cable.
    X2 = 2,
    /// Four lanes, the usual width.
    X4 = 4,
    /// Eight lanes.
    X8 = 8,
    /// Twelve lanes.
    X12 = 12,
}

impl LinkWidth {
    /// Every width, narrowest first.
    pub const ALL: &[Self] = &[Self::X1, Self::X2, Self::X4, Self::X8, Self::X12];

    /// The width with this many lanes, if there is one.
    pub fn from_lanes(lanes: u8) -> Option<Self> {
        Self::ALL.iter().copied().find(|width| width.lanes() == lanes)
    }

    /// The number of lanes.
    pub const fn lanes(self) -> u8 {
        self as u8
    }
}

impl fmt::Display for LinkWidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        pad(f, format_args!("{}x", self.lanes()))
    }
}

impl FromStr for LinkWidth {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_digits(text.strip_suffix(['x', 'X']).unwrap_or(text), 10)
            .and_then(Self::from_lanes)
            .ok_or(ParseError::expected("a link width: 1x, 2x, 4x, 8x or 12x"))
    }
}

serde_as_text!(LinkWidth);

/// The speed of one physical lane, from SDR to XDR. The slowest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum LinkSpeed {
    /// 2.5 Gb/s with 8b/10b coding.
    Sdr,
    /// 5 Gb/s with 8b/10b coding.
    Ddr,
    /// 10 Gb/s with 8b/10b coding.
    Qdr,
    /// 10.3125 Gb/s with 64b/66b coding. It is one vendor's: PortInfo reports it as QDR.
    Fdr10,
    /// 14.0625 Gb/s with 64b/66b coding.
    Fdr,
    /// 25 Gb/s of data.
    Edr,
    /// 50 Gb/s of data.
    Hdr,
    /// 100 Gb/s of data.
    Ndr,
    /// 200 Gb/s of data.
    Xdr,
}

impl LinkSpeed {
    /// Every speed, slowest first.
    pub const ALL: &[Self] = {
        use LinkSpeed::*;
        &[Sdr, Ddr, Qdr, Fdr10, Fdr, Edr, Hdr, Ndr, Xdr]
    };

    /// The usual name, such as `HDR`.
    pub const fn name(self) -> &'static str {
        self.facts().0
    }

    /// The name, the rate that it is sold as, and the rate left after line coding, in Mb/s.
    const fn facts(self) -> (&'static str, u32, u32) {
        match self {
            Self::Sdr => ("SDR", 2_500, 2_000),
            Self::Ddr => ("DDR", 5_000, 4_000),
            Self::Qdr => ("QDR", 10_000, 8_000),
            Self::Fdr10 => ("FDR10", 10_000, 10_000),
            Self::Fdr => ("FDR", 14_000, 13_636),
            Self::Edr => ("EDR", 25_000, 25_000),
            Self::Hdr => ("HDR", 50_000, 50_000),
            Self::Ndr => ("NDR", 100_000, 100_000),
            Self::Xdr => ("XDR", 200_000, 200_000),
        }
    }
}

impl fmt::Display for LinkSpeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for LinkSpeed {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = Self::ALL.iter().copied().find(|speed| text.eq_ignore_ascii_case(speed.name()));
        named.ok_or(ParseError::expected(
            "a link speed: SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR or XDR",
        ))
    }
}

serde_as_text!(LinkSpeed);

/// A link's width and speed, written `4xHDR`. Rates are ordered by how much data they carry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LinkRate {
    /// The number of lanes.
    pub width: LinkWidth,
    /// The speed of each lane.
    pub speed: LinkSpeed,
}

impl LinkRate {
    /// A link of this width and speed.
    pub const fn new(width: LinkWidth, speed: LinkSpeed) -> Self {
        Self { width, speed }
    }

    /// What the link carries after line coding, in Mb/s: 32,000 for 4xQDR.
    pub const fn data_mbps(self) -> u32 {
        self.width.lanes() as u32 * self.speed.facts().2
    }

    /// The rate that the link is sold as and that the SA reports, in Mb/s: 40,000 for 4xQDR.
    pub const fn nominal_mbps(self) -> u32 {
        self.width.lanes() as u32 * self.speed.facts().1
    }
}

impl Ord for LinkRate {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.data_mbps(), self.speed).cmp(&(other.data_mbps(), other.speed))
    }
}

impl PartialOrd for LinkRate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for LinkRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        pad(f, format_args!("{}{}", self.width, self.speed))
    }
}

impl FromStr for LinkRate {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (width, speed) =
            text.split_once(['x', 'X']).ok_or(ParseError::expected("a link rate such as 4xHDR"))?;
        Ok(Self::new(width.parse()?, speed.trim_start().parse()?))
    }
}

debug_as_display!(LinkRate);
serde_as_text!(LinkRate);

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    #[test]
    fn every_rate_survives_text() {
        for &width in LinkWidth::ALL {
            for &speed in LinkSpeed::ALL {
                let rate = LinkRate::new(width, speed);
                assert_eq!(rate.to_string().parse(), Ok(rate));
            }
        }
    }

    #[test]
    fn rates_are_ordered_by_data_carried() {
        let rates = ["1xEDR", "4xQDR", "4xFDR10", "4X EDR", "2xhdr", "4xXDR"];
        assert!(rates.map(|text| text.parse::<LinkRate>().unwrap()).is_sorted());
    }
}
