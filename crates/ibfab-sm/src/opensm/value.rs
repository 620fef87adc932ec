//! The value of one key. No message quotes a number, since it may be a secret in the wrong place.

use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ibfab_wire::Escaped;

use super::text;

/// How OpenSM writes that a key has no value.
pub(super) const NULL: &str = "(null)";

/// A value, or what is wrong with it.
pub(super) type Parsed<T = ()> = Result<T, String>;

#[derive(Clone, Copy)]
pub(super) struct Value<'a>(pub(super) &'a str);

impl<'a> Value<'a> {
    pub(super) fn text(self) -> Option<&'a str> {
        Some(self.0).filter(|text| !text.is_empty() && *text != NULL)
    }

    /// Whether this list of keys has that one, or says `all`.
    pub(super) fn allows(self, key: &str) -> bool {
        self.0.split([',', ' ', '\t']).any(|name| name == "all" || name == key)
    }

    pub(super) fn path(self) -> Option<PathBuf> {
        self.text().map(PathBuf::from)
    }

    /// Whether it names a file that is there. One that may not be looked at counts as there.
    pub(super) fn names_a_file(self) -> bool {
        let is_missing = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory);
        self.text()
            .is_some_and(|path| !Path::new(path).metadata().is_err_and(|e| is_missing(e.kind())))
    }

    /// The contents of the file that it names.
    pub(super) fn file_bytes(self) -> Parsed<Vec<u8>> {
        text::read_bytes(Path::new(self.0))
            .map_err(|error| format!("cannot read {}: {error}", Escaped(self.0)))
    }

    /// A number as C reads it: `0x` begins a hexadecimal one, and `0` an octal one.
    pub(super) fn integer(self) -> Option<u64> {
        ibfab_text::parse_c_number(self.0)
    }

    pub(super) fn number<T>(self, range: RangeInclusive<T>) -> Parsed<T>
    where
        T: TryFrom<u64> + PartialOrd + std::fmt::Display,
    {
        let number = self.integer().and_then(|number| T::try_from(number).ok());
        number
            .filter(|number| range.contains(number))
            .ok_or_else(|| format!("expected a number from {} to {}", range.start(), range.end()))
    }

    pub(super) fn bits_64(self) -> Parsed<u64> {
        self.integer()
            .ok_or_else(|| "expected a 64-bit number, such as 0x and 16 hex digits".into())
    }

    pub(super) fn milliseconds(self, range: RangeInclusive<u64>) -> Parsed<Duration> {
        self.number(range).map(Duration::from_millis)
    }

    pub(super) fn seconds(self, range: RangeInclusive<u64>) -> Parsed<Duration> {
        self.number(range).map(Duration::from_secs)
    }

    /// Up to a year in seconds, where 0 means never.
    pub(super) fn period(self) -> Parsed<Option<Duration>> {
        Ok(Some(self.seconds(0..=365 * 86_400)?).filter(|period| !period.is_zero()))
    }

    pub(super) fn boolean(self) -> Parsed<bool> {
        match self.0.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err("expected TRUE or FALSE".into()),
        }
    }

    pub(super) fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Parsed<T> {
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(self.0));
        chosen.map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            format!("expected one of {}", names.join(", "))
        })
    }

    /// Whether the two mean the same, however they are spelled.
    pub(super) fn means(self, other: &str) -> bool {
        let other = Value(other);
        self.text() == other.text()
            || self.integer().is_some_and(|number| other.integer() == Some(number))
            || self.boolean().is_ok_and(|truth| other.boolean() == Ok(truth))
    }

    /// Whether it is unset, FALSE, or zero at any length.
    pub(super) fn is_off(self) -> bool {
        let is_zero = |text: &str| text.chars().all(|c| matches!(c, '0' | 'x' | 'X' | ':' | ' '));
        self.text().is_none_or(is_zero) || self.boolean() == Ok(false)
    }
}
