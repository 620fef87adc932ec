//! Line coding and forward error correction (FEC): what they cost, and how many packets bit errors
//! still damage.

use std::fmt;
use std::str::FromStr;

use ibfab_wire::{LinkSpeed, ParseError};

use crate::Time;

/// How data is coded on a lane, which decides how much of the signalling rate carries data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// `8b/10b`, from SDR to QDR.
    EightTen,
    /// `64b/66b`, from FDR10 to EDR.
    SixtyFourSixtySix,
    /// `256b/257b`, from HDR up, with room for Reed-Solomon parity: 30 symbols in 544.
    Transcoded,
}

impl Encoding {
    /// The coding that links of this speed use.
    pub fn of(speed: LinkSpeed) -> Self {
        match speed {
            LinkSpeed::Sdr | LinkSpeed::Ddr | LinkSpeed::Qdr => Self::EightTen,
            LinkSpeed::Fdr10 | LinkSpeed::Fdr | LinkSpeed::Edr => Self::SixtyFourSixtySix,
            _ => Self::Transcoded,
        }
    }

    /// The share of the signalled bits that are data.
    pub(crate) fn efficiency(self) -> f64 {
        match self {
            Self::EightTen => 8.0 / 10.0,
            Self::SixtyFourSixtySix => 64.0 / 66.0,
            Self::Transcoded => 256.0 / 257.0 * 514.0 / 544.0,
        }
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::EightTen => "8b/10b",
            Self::SixtyFourSixtySix => "64b/66b",
            Self::Transcoded => "256b/257b",
        })
    }
}

impl FromStr for Encoding {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match &*text.to_lowercase().replace(['b', '/'], "") {
            "810" => Ok(Self::EightTen),
            "6466" => Ok(Self::SixtyFourSixtySix),
            "256257" => Ok(Self::Transcoded),
            _ => Err(ParseError::expected("an encoding: 8b/10b, 64b/66b or 256b/257b")),
        }
    }
}

/// Forward error correction, by a Reed-Solomon code over symbols of 10 bits.
///
/// It costs delay and no bandwidth: the line coding already leaves room for the parity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fec {
    /// None: every wrong bit damages a packet.
    #[default]
    Off,
    /// RS(272,258), which corrects 7 symbols in a short codeword.
    Rs272,
    /// RS(528,514), which corrects 7 symbols.
    Rs528,
    /// RS(544,514), which corrects 15 symbols.
    Rs544,
}

const SYMBOL_BITS: f64 = 10.0;

impl Fec {
    /// The delay that is assumed unless one is given.
    pub fn default_delay(self) -> Time {
        Time::from_nanos(match self {
            Self::Off => 0,
            Self::Rs272 => 50,
            Self::Rs528 => 80,
            Self::Rs544 => 100,
        })
    }

    /// The chance that a packet of this many bytes is damaged, if bits go wrong independently.
    pub(crate) fn damage_chance(self, bit_error_rate: f64, bytes: u16) -> f64 {
        let bits = 8.0 * f64::from(bytes);
        let (symbols, data_symbols) = match self {
            Self::Off => return any_of(bits, bit_error_rate),
            Self::Rs272 => (272, 258),
            Self::Rs528 => (528, 514),
            Self::Rs544 => (544, 514),
        };
        let correctable = (symbols - data_symbols) / 2;
        let bad_codeword = more_than(correctable, symbols, any_of(SYMBOL_BITS, bit_error_rate));
        // A packet starts anywhere in a codeword, so on average it touches one more than it fills.
        any_of(1.0 + bits / (f64::from(data_symbols) * SYMBOL_BITS), bad_codeword)
    }
}

/// The chance that at least one of `trials` fails. It stays exact for the tiniest chances.
fn any_of(trials: f64, chance: f64) -> f64 {
    -(trials * (-chance).ln_1p()).exp_m1()
}

/// The chance that more than `tolerated` of `trials` fail: the tail of a binomial distribution.
fn more_than(tolerated: u16, trials: u16, chance: f64) -> f64 {
    if chance >= 1.0 {
        return 1.0;
    }
    let log_odds = chance.ln() - (-chance).ln_1p();
    let mut log_exactly = f64::from(trials) * (-chance).ln_1p();
    let mut tail = 0.0;
    for failures in 1..=trials {
        log_exactly += (f64::from(trials - failures + 1) / f64::from(failures)).ln() + log_odds;
        if failures > tolerated {
            tail += log_exactly.exp();
        }
    }
    tail.min(1.0)
}

impl fmt::Display for Fec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Off => "off",
            Self::Rs272 => "rs272",
            Self::Rs528 => "rs528",
            Self::Rs544 => "rs544",
        })
    }
}

impl FromStr for Fec {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match &*text.to_lowercase() {
            "off" | "none" => Ok(Self::Off),
            "rs272" => Ok(Self::Rs272),
            "rs528" => Ok(Self::Rs528),
            "rs544" => Ok(Self::Rs544),
            _ => Err(ParseError::expected("a kind of FEC: off, rs272, rs528 or rs544")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_binomial_tail_matches_a_count_of_coin_tosses() {
        assert!((more_than(2, 4, 0.5) - 5.0 / 16.0).abs() < 1e-12);
        assert_eq!(more_than(7, 528, 0.0), 0.0);
    }

    #[test]
    fn a_stronger_code_lets_less_damage_through() {
        let chances =
            [Fec::Rs544, Fec::Rs272, Fec::Rs528, Fec::Off].map(|fec| fec.damage_chance(1e-4, 4122));
        assert!(chances.is_sorted() && chances[0] < 1e-15 && chances[3] > 0.96, "{chances:?}");
    }
}
