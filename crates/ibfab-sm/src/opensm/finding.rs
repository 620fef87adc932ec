//! What a review says about each key, and the errors that stop a start.

use std::path::PathBuf;
use std::{fmt, io};

use ibfab_wire::Guid;

use super::Origin;

/// What becomes of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Verdict {
    /// It has the effect that it has in OpenSM.
    Applied,
    /// It has no effect, and nothing is lost.
    Harmless,
    /// It has no effect, and something is lost.
    Unsupported,
    /// No subnet manager that we know has such a key.
    Unknown,
    /// It is unsupported, and too much is lost to start, unless `allow_unsupported` names it.
    Blocking,
    /// Its value, or the file that it names, is wrong.
    Invalid,
}

impl Verdict {
    /// Whether an SM may not start with it.
    pub fn stops_the_start(self) -> bool {
        self >= Self::Blocking
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Applied => "applied",
            Self::Harmless => "harmless",
            Self::Unsupported => "unsupported",
            Self::Unknown => "unknown",
            Self::Blocking => "blocking",
            Self::Invalid => "invalid",
        })
    }
}

/// What becomes of one key that was given. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The key, or nothing for a line that has none.
    pub key: String,
    /// Where it got its value.
    pub origin: Origin,
    /// What becomes of it.
    pub verdict: Verdict,
    /// What it does, what is lost, or what is wrong.
    pub note: String,
    /// It may not do what its author expects. The note says how.
    pub is_surprising: bool,
}

impl Finding {
    pub(super) fn new(
        key: &str,
        origin: Origin,
        verdict: Verdict,
        note: impl Into<String>,
    ) -> Self {
        Self { key: key.to_owned(), origin, verdict, note: note.into(), is_surprising: false }
    }

    /// Whether an operator should hear of it at each start.
    pub fn needs_attention(&self) -> bool {
        self.is_surprising || self.verdict >= Verdict::Unsupported
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, origin, verdict, note, .. } = self;
        match verdict {
            _ if key.is_empty() => write!(f, "{origin}: {note}"),
            Verdict::Applied | Verdict::Invalid => write!(f, "{origin}: {key}: {note}"),
            Verdict::Blocking => write!(f, "{origin}: {key} is unsupported: {note}"),
            _ => write!(f, "{origin}: {key} is {verdict}: {note}"),
        }
    }
}

/// Why there are no settings, or no keys.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The configuration file cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// These findings [stop the start](Verdict::stops_the_start).
    #[error("{}", refusal(.0))]
    Refused(Vec<Finding>),
    /// An SM's keys were asked for on a port that its files do not place in its subnet.
    #[error("the manager's files have no keys for port {port}, which may be in another subnet")]
    #[non_exhaustive]
    OtherSubnet {
        /// The local port.
        port: Guid,
    },
}

fn refusal(findings: &[Finding]) -> String {
    let mut lines: Vec<_> = findings.iter().map(ToString::to_string).collect();
    let blocking = findings.iter().filter(|finding| finding.verdict == Verdict::Blocking);
    let keys: Vec<_> = blocking.map(|finding| finding.key.as_str()).collect();
    if !keys.is_empty() {
        lines.push(format!("to run without that, add --allow-unsupported {}", keys.join(",")));
    }
    lines.join("\n")
}

/// A correction to a key's finding, from a rule that looks at several keys.
pub(super) struct Remark {
    pub(super) key: &'static str,
    pub(super) verdict: Verdict,
    pub(super) note: String,
    pub(super) is_surprising: bool,
}

impl Remark {
    pub(super) fn new(key: &'static str, verdict: Verdict, note: impl Into<String>) -> Self {
        Self { key, verdict, note: note.into(), is_surprising: false }
    }

    pub(super) fn surprise(key: &'static str, note: impl Into<String>) -> Self {
        Self { is_surprising: true, ..Self::new(key, Verdict::Applied, note) }
    }

    /// Replaces the key's finding, unless that is graver.
    pub(super) fn amend(self, findings: &mut Vec<Finding>) {
        let Self { key, verdict, note, is_surprising } = self;
        match findings.iter_mut().find(|finding| finding.key == key) {
            Some(finding) if finding.verdict == Verdict::Invalid || finding.verdict > verdict => {}
            Some(finding) => {
                (finding.verdict, finding.note, finding.is_surprising) =
                    (verdict, note, is_surprising);
            }
            None if verdict.stops_the_start() => {
                findings.push(Finding::new(key, Origin::Implied, verdict, note));
            }
            None => {}
        }
    }
}
