//! What can be wrong with a file: warnings let reading go on, errors stop it.

use std::fmt;

use ibfab_text::AmbiguousNames;
use ibfab_wire::Escaped;

use crate::BuildError;

/// Something in a file that was left out or could not be believed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    line: usize,
    kind: WarningKind,
    message: String,
}

/// What a [`Warning`] means for the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WarningKind {
    /// Text that is no part of the format, such as a banner or a prompt, was passed over.
    Skipped,
    /// Something is missing or damaged, so the result may be only a part of what was saved.
    Incomplete,
    /// Two places in the file disagree. The message says which was believed.
    Contradiction,
    /// The tool that saved the file could not read all of the fabric: see
    /// [`Fabric::gaps`](crate::Fabric::gaps).
    Partial,
    /// No node or cable is lost, but some of the file's [`Facts`](crate::Facts) are.
    LostDetail,
}

impl Warning {
    pub(crate) fn new(line: usize, kind: WarningKind, message: impl Into<String>) -> Self {
        Self { line, kind, message: message.into() }
    }

    /// A line of the format that could not be read.
    pub(crate) fn damaged(line: usize, expected: &str, text: &str) -> Self {
        let message = format!("expected {expected}, so this was left out: {}", excerpt(text));
        Self::new(line, WarningKind::Incomplete, message)
    }

    /// The line that it is about, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// What it means for the result.
    pub fn kind(&self) -> WarningKind {
        self.kind
    }

    /// What is wrong, without the line number. Text from the file is escaped.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

/// Why a file could not be read as a fabric.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The file holds nothing but white space.
    #[error("the file is empty")]
    Empty,
    /// The file is an archive or is compressed.
    #[error("the file is compressed with {format}: unpack it first")]
    #[non_exhaustive]
    Compressed {
        /// The kind of compression, such as `gzip`.
        format: &'static str,
    },
    /// A plan or a graph, which knows its nodes by name alone, has two names that decode as one.
    #[error("line {}: {}", .0.line, .0)]
    AmbiguousNames(AmbiguousNames),
    /// No line belongs to a format that is known.
    #[error(
        "no node was found: expected the output of ibnetdiscover, ibnetdiscover -p or iblinkinfo, \
         a subnet.lst, ibdiagnet's db_csv or net_dump, an ibsim network, a cabling plan, an edge list \
         or a DOT graph, but the file begins with {start}"
    )]
    #[non_exhaustive]
    Unrecognised {
        /// The first words of the file, escaped.
        start: String,
    },
    /// The file is past one of the [`limits`](crate::limits).
    #[error("the file has more than {limit} {unit}, which is the most that can be read")]
    #[non_exhaustive]
    TooLarge {
        /// The limit.
        limit: usize,
        /// What it counts.
        unit: &'static str,
    },
    /// Reading on from a line would give a wrong fabric.
    #[error("line {line}: {reason}")]
    #[non_exhaustive]
    Refused {
        /// The line, counted from 1.
        line: usize,
        /// Why, and what to do.
        reason: &'static str,
    },
    /// A line of a plan is unclear, or contradicts another.
    #[error("line {line}: {reason}")]
    #[non_exhaustive]
    BadPlan {
        /// The line, counted from 1.
        line: usize,
        /// Why, and what to do. Text from the file is escaped.
        reason: String,
    },
    /// The nodes that the file describes cannot all exist.
    #[error("line {line}: {problem}")]
    #[non_exhaustive]
    Impossible {
        /// The line, counted from 1.
        line: usize,
        /// What is impossible.
        problem: BuildError,
    },
}

/// The start of some text from a file, safe to show and short enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(60)];
    let ellipsis = if start.len() < text.len() { "..." } else { "" };
    format!("`{}{ellipsis}`", Escaped(&start.replace('\t', " ")))
}
