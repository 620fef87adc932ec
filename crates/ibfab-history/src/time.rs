//! Timestamps, as they are stored, shown and typed.

use std::fmt;
use std::ops::Add;
use std::time::Duration;

use jiff::civil::{DateTime, Weekday};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A moment, to the millisecond. It displays and serializes in UTC, as RFC 3339 has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(Timestamp);

/// A text that names no time.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "expected a time such as 90m, 3d, yesterday, tuesday, 14:30, 2027-01-05 or \
     '2027-01-05 14:30', or one with a zone such as 2027-01-05T14:30Z"
)]
#[non_exhaustive]
pub struct TimeError;

impl Time {
    /// The present, by the system's clock.
    pub fn now() -> Self {
        Self::from_unix_millis(Timestamp::now().as_millisecond())
    }

    /// So many milliseconds after 1970 began, or the nearest that a calendar has.
    pub fn from_unix_millis(millis: i64) -> Self {
        let nearest = if millis < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Self(Timestamp::from_millisecond(millis).unwrap_or(nearest))
    }

    /// The milliseconds since 1970 began.
    pub fn unix_millis(self) -> i64 {
        self.0.as_millisecond()
    }

    /// Reads a time as people type it, in this machine's time zone unless it has its own.
    ///
    /// | Text | Is |
    /// |---|---|
    /// | `90m`, `2h30m`, `3d`, `2 weeks ago` | So long before `now` |
    /// | `today`, `yesterday`, `tuesday`, `tue` | The start of that day. A weekday is the last one before today |
    /// | `14:30`, `tuesday 14:30` | That time of today, or of that day |
    /// | `2027-01-05`, `2027-01-05 14:30`, `2027-01-05T14:30Z` | As written |
    ///
    /// # Errors
    /// If it is none of these.
    pub fn parse(text: &str, now: Self) -> Result<Self, TimeError> {
        parse(text.trim(), &now.0.to_zoned_datetime(TimeZone::system())).map(Self).ok_or(TimeError)
    }

    /// Displays it to the second, in this machine's time zone.
    pub fn local(self) -> impl fmt::Display {
        self.0.to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string()
    }
}

fn parse(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let local =
        |time: DateTime| Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp());
    let ago = || Some(now.checked_sub(text.parse::<Span>().ok()?.abs()).ok()?.timestamp());
    // Without a colon, `12` would be taken for noon.
    let clock = |text: &str| format!("{text:0>5}").parse().ok().filter(|_| text.contains(':'));
    let by_day = || {
        let text = text.strip_prefix("last ").unwrap_or(text);
        let (day, time) = text.split_once(' ').unwrap_or((text, "00:00"));
        let day = match day.to_lowercase().as_str() {
            "today" => now.date(),
            "yesterday" => now.date().checked_sub(1.day()).ok()?,
            day => now.date().nth_weekday(-1, weekday(day)?).ok()?,
        };
        local(day.to_datetime(clock(time.trim())?))
    };
    (text.parse().ok().or_else(|| local(text.parse().ok()?)))
        .or_else(|| local(now.date().to_datetime(clock(text)?)))
        .or_else(by_day)
        .or_else(ago)
        .or_else(|| text.eq_ignore_ascii_case("now").then(|| now.timestamp()))
}

fn weekday(text: &str) -> Option<Weekday> {
    const NAMES: [&str; 7] =
        ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let mut days = NAMES.into_iter().zip(Weekday::Monday.cycle_forward());
    days.find(|(name, _)| text.len() >= 3 && name.starts_with(text)).map(|(_, day)| day)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        let millis = i64::try_from(duration.as_millis()).unwrap_or(i64::MAX);
        Self::from_unix_millis(self.unix_millis().saturating_add(millis))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.0)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_type_them() {
        // A Saturday, two hours ahead of UTC.
        let now: ZonedDateTime = "2027-01-02T12:00+02:00[+02:00]".parse().unwrap();
        for (text, expected) in [
            ("90m", "2027-01-02T08:30Z"),
            ("2 days ago", "2026-12-31T10:00Z"),
            ("1w", "2026-12-26T10:00Z"),
            ("today", "2027-01-01T22:00Z"),
            ("Yesterday 9:05", "2027-01-01T07:05Z"),
            ("Tuesday", "2026-12-28T22:00Z"),
            ("last tuesday", "2026-12-28T22:00Z"),
            ("now", "2027-01-02T10:00Z"),
            ("sat", "2026-12-25T22:00Z"),
            ("11:30", "2027-01-02T09:30Z"),
            ("2026-12-24", "2026-12-23T22:00Z"),
            ("2026-12-24 18:00", "2026-12-24T16:00Z"),
            ("2026-12-24T18:00:00.000Z", "2026-12-24T18:00Z"),
        ] {
            assert_eq!(parse(text, &now), Some(expected.parse().unwrap()), "{text}");
        }
        for text in ["", "12", "t", "01/02/2027", "2027-02-30", "tuesday noon", "99999 years"] {
            assert_eq!(parse(text, &now), None, "{text}");
        }
    }
}
