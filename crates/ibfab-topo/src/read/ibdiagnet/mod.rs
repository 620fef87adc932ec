//! Reads the formats that only `ibdiagnet` writes. Its `.lst` and `.net_dump` files have a row for
//! each port, and are read in `rows`.

mod companions;
pub(super) mod database;
mod sections;

pub(crate) use self::companions::add_companions;
use ibfab_text::lines;

use super::problem::{Warning, WarningKind};

/// Version 2 ends each file that it opened with a comment, so one without it was cut short.
pub(super) fn unclosed(text: &str) -> Option<Warning> {
    let comments = || lines(text).filter(|line| line.trim_start().starts_with('#'));
    let says = |words: &str| comments().any(|line| line.to_ascii_lowercase().contains(words));
    (says("file created") && !says("file closed")).then(|| {
        let message = "ibdiagnet's closing line is missing: was the file cut short?";
        Warning::new(lines(text).count(), WarningKind::Incomplete, message)
    })
}

/// The two highest values stand for "not available" and "not supported", and some firmware gives a
/// wide counter that has gone below zero. No port counts as far as 2^63.
fn is_a_count(value: &u64) -> bool {
    *value < 1 << 63
}
