//! Times and sizes, as people write them.

use std::fmt;
use std::ops::{Add, AddAssign, Mul, Sub};
use std::str::FromStr;
use std::time::Duration;

use ibfab_wire::ParseError;

/// A span of simulated time, or a moment counted from the start of a run.
///
/// It counts picoseconds, since a small packet passes in less than a nanosecond. It parses from
/// text such as `130ns` or `1.5 ms`, and serializes as nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// This many picoseconds.
    pub const fn from_picos(picos: u64) -> Self {
        Self(picos)
    }

    /// This many nanoseconds.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos.saturating_mul(1000))
    }

    /// This many microseconds.
    pub const fn from_micros(micros: u64) -> Self {
        Self(micros.saturating_mul(1_000_000))
    }

    /// The time in picoseconds.
    pub const fn as_picos(self) -> u64 {
        self.0
    }

    /// The time in nanoseconds.
    pub fn as_nanos_f64(self) -> f64 {
        self.0 as f64 / 1e3
    }

    pub(crate) fn from_nanos_f64(nanos: f64) -> Self {
        Self(whole(nanos * 1e3))
    }

    /// How many times `other` goes into this time, or 0 if `other` is no time at all.
    pub(crate) fn share_of(self, other: Self) -> f64 {
        if other == Self::ZERO { 0.0 } else { self.0 as f64 / other.0 as f64 }
    }
}

/// A duration of over 213 days becomes the longest time there is.
impl From<Duration> for Time {
    fn from(duration: Duration) -> Self {
        Self::from_nanos(duration.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

/// What is left over of a nanosecond is dropped.
impl From<Time> for Duration {
    fn from(time: Time) -> Self {
        Self::from_nanos(time.0 / 1000)
    }
}

/// Sums and products stop at the longest time there is.
impl Add for Time {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Time {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// Differences stop at zero.
impl Sub for Time {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Time {
    type Output = Self;

    #[inline]
    fn mul(self, times: u64) -> Self {
        Self(self.0.saturating_mul(times))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_scaled(f, self.0, &[("ns", 1e3), ("us", 1e6), ("ms", 1e9), ("s", 1e12)])
    }
}

impl FromStr for Time {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let picos = parse_scaled(text, |unit| match unit {
            "ps" => Some(1.0),
            "ns" => Some(1e3),
            "us" | "\u{b5}s" | "\u{3bc}s" => Some(1e6),
            "ms" => Some(1e9),
            "s" => Some(1e12),
            _ => None,
        });
        picos
            .map(Self)
            .ok_or(ParseError::expected("a time with its unit, such as 130ns, 2.5us, 1ms or 4s"))
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.as_nanos_f64())
    }
}

/// A number of bytes.
///
/// It parses from text such as `4096`, `64KiB` or `1.5M`. As in `ib_write_bw`, a bare `K`, `M` or
/// `G` is a power of 1024; `kB`, `MB` and `GB` are powers of 1000.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Size(pub u64);

impl Size {
    /// This many times 1024 bytes.
    pub const fn from_kib(kib: u64) -> Self {
        Self(kib.saturating_mul(1 << 10))
    }

    /// This many times 1024 KiB.
    pub const fn from_mib(mib: u64) -> Self {
        Self(mib.saturating_mul(1 << 20))
    }
}

const KIB: f64 = 1024.0;

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_scaled(
            f,
            self.0,
            &[("B", 1.0), ("KiB", KIB), ("MiB", KIB * KIB), ("GiB", KIB * KIB * KIB)],
        )
    }
}

impl FromStr for Size {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let bytes = parse_scaled(text, |unit| match unit {
            "" | "b" => Some(1.0),
            "k" | "kib" => Some(KIB),
            "m" | "mib" => Some(KIB * KIB),
            "g" | "gib" => Some(KIB * KIB * KIB),
            "kb" => Some(1e3),
            "mb" => Some(1e6),
            "gb" => Some(1e9),
            _ => None,
        });
        bytes.map(Self).ok_or(ParseError::expected("a size, such as 4096, 64KiB or 16MiB"))
    }
}

/// The nearest count. What is out of range becomes the nearest end of the range.
#[expect(clippy::cast_possible_truncation, reason = "rounding and saturating are what is wanted")]
#[inline]
pub(crate) fn whole(value: f64) -> u64 {
    (value + 0.5) as u64
}

/// An index into one of a model's arrays, in the width in which it is stored.
#[inline]
pub(crate) fn index32(index: usize) -> u32 {
    u32::try_from(index).expect("memory runs out before an array has 2^32 entries")
}

/// A number times its unit, which `scale` is given in lower case. Zero needs no unit.
fn parse_scaled(text: &str, scale: impl Fn(&str) -> Option<f64>) -> Option<u64> {
    let text = text.trim();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].to_lowercase();
    let number: f64 = number.trim_end().parse().ok()?;
    let value = if number == 0.0 && unit.is_empty() { 0.0 } else { number * scale(&unit)? };
    (0.0..u64::MAX as f64).contains(&value).then(|| whole(value))
}

/// Writes about four digits, in the largest of the ascending `units` that the value fills.
fn write_scaled(f: &mut fmt::Formatter<'_>, value: u64, units: &[(&str, f64)]) -> fmt::Result {
    let (unit, scale) =
        units.iter().rfind(|(_, scale)| value as f64 >= *scale).unwrap_or(&units[0]);
    let value = value as f64 / scale;
    let decimals = [10.0, 100.0, 1000.0].iter().filter(|&&bound| value < bound).count();
    let rounded: f64 = format!("{value:.decimals$}").parse().unwrap_or(value);
    f.pad(&format!("{rounded} {unit}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_need_a_unit() {
        assert_eq!("1.5 us".parse(), Ok(Time::from_nanos(1500)));
        assert_eq!("1e3NS".parse(), Ok(Time::from_micros(1)));
        assert_eq!("0".parse(), Ok(Time::ZERO));
        for bad in ["5", "-1ns", "ns", "", "1e30s", "nans", "inf s", "3 weeks"] {
            assert!(bad.parse::<Time>().is_err(), "{bad}");
        }
    }

    #[test]
    fn times_convert_to_and_from_durations() {
        assert_eq!(Duration::from(Time::from_picos(2999)), Duration::from_nanos(2));
        assert_eq!(Time::from(Duration::from_millis(1)), Time::from_micros(1000));
        assert_eq!(Time::from(Duration::MAX), Time::NEVER);
    }

    #[test]
    fn sizes_take_either_kind_of_unit() {
        let sizes = ["4096", "64K", "64 KiB", "2kB"].map(|text| text.parse::<Size>().unwrap().0);
        assert_eq!(sizes, [4096, 65_536, 65_536, 2000]);
    }

    #[test]
    fn values_show_four_digits() {
        let times = [0, 164_880, 1_234_567, 4_000_000_000].map(|picos| Time(picos).to_string());
        assert_eq!(times, ["0 ns", "164.9 ns", "1.235 us", "4 ms"]);
        assert_eq!(Size::from_kib(64).to_string(), "64 KiB");
    }
}
