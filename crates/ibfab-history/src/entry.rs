//! The entries of a history, each of which records one event.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use ibfab_text::Quoted;
use ibfab_topo::{NodeLabel, PortLabel};
use ibfab_wire::{Guid, PortNum};
use serde::{Deserialize, Serialize};

use crate::Time;

macro_rules! kinds {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// What an [`Entry`] is about. Its name is what files and JSON have.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Kind {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
            /// Something that this release has no name for.
            #[serde(rename = "other", other)]
            Other,
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$variant,)* Self::Other];

            /// The word that it displays as and parses from.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Other => "other",
                }
            }
        }
    };
}

kinds! {
    /// The manager started.
    Start = "start",
    /// It stopped in good order.
    Stop = "stop",
    /// Its `state` in the election changed.
    Role = "role",
    /// The manager at `port_guid` was found, or changed.
    Peer = "peer",
    /// The policy has a new `generation`.
    Policy = "policy",
    /// A sweep that had something to do ended.
    Sweep = "sweep",
    /// A node sent the trap with this `number`.
    Trap = "trap",
    /// Something needed an operator's attention.
    Warning = "warning",
    /// A node was found.
    NodeJoined = "node_joined",
    /// A node could no longer be reached.
    NodeLeft = "node_left",
    /// A node's description changed, `from` one `to` another.
    Renamed = "renamed",
    /// A link came up.
    LinkUp = "link_up",
    /// A link went down.
    LinkDown = "link_down",
    /// A link went down and came up again between two looks.
    LinkReset = "link_reset",
    /// A link's width or speed changed, `from` one `to` another.
    RateChanged = "rate_changed",
    /// A port's LID changed, `from` one `to` another.
    LidChanged = "lid_changed",
    /// A port's `register` was not as the manager had left it.
    Altered = "altered",
    /// A port's error counters rose between the entry's time and `until`. Each has a field.
    Errors = "errors",
    /// A port's nearly full counters were cleared.
    Cleared = "cleared",
    /// A cable has a new `condition`, with its `cause`, `command` and `bit_error_rate`.
    Verdict = "verdict",
    /// A cable was taken out of the routes.
    Held = "held",
    /// A cable was put back to work.
    Released = "released",
    /// So many entries were `lost` before this one.
    Gap = "gap",
}

impl Kind {
    /// Whether it follows from other events, and comes in numbers. Such entries are dropped first.
    pub fn is_routine(self) -> bool {
        matches!(self, Self::Sweep | Self::Trap | Self::Altered | Self::Cleared)
    }
}

/// A word that names no [`Kind`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected one of {}", Vec::from_iter(Kind::ALL.iter().map(|it| it.name())).join(", "))]
#[non_exhaustive]
pub struct UnknownKind;

impl FromStr for Kind {
    type Err = UnknownKind;

    fn from_str(word: &str) -> Result<Self, UnknownKind> {
        let word = word.replace('-', "_");
        Self::ALL
            .iter()
            .copied()
            .find(|it| it.name().eq_ignore_ascii_case(&word))
            .ok_or(UnknownKind)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A node or one of its ports, with the name that it had. It displays as they do.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeOrPort {
    /// The node's GUID.
    pub node_guid: Guid,
    /// The node's description. Escape it before you show it.
    pub description: String,
    /// The port's number, unless the whole node is meant.
    pub port: Option<PortNum>,
}

impl NodeOrPort {
    pub(crate) fn key(&self) -> (Guid, Option<PortNum>) {
        (self.node_guid, self.port)
    }
}

impl From<&NodeLabel> for NodeOrPort {
    fn from(node: &NodeLabel) -> Self {
        Self { node_guid: node.guid(), description: node.description().to_owned(), port: None }
    }
}

impl From<&PortLabel> for NodeOrPort {
    /// A switch's port 0 stands for the whole switch.
    fn from(port: &PortLabel) -> Self {
        let number = Some(port.number()).filter(|&it| it != PortNum::MANAGEMENT);
        Self { port: number, ..port.node().into() }
    }
}

impl fmt::Display for NodeOrPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        NodeLabel::new(self.node_guid, self.description.as_str()).fmt(f)?;
        self.port.iter().try_for_each(|port| write!(f, " port {port}"))
    }
}

/// The value of one of an [`Entry`]'s fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Value {
    /// Yes or no.
    Flag(bool),
    /// A whole number.
    Count(u64),
    /// Any other number.
    Number(f64),
    /// Words. Escape them before you show them.
    Text(String),
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl From<u64> for Value {
    fn from(count: u64) -> Self {
        Self::Count(count)
    }
}

impl From<f64> for Value {
    /// JSON has no infinite numbers, so they become text.
    fn from(number: f64) -> Self {
        if number.is_finite() { Self::Number(number) } else { Self::Text(number.to_string()) }
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(f),
            Self::Count(count) => count.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => Quoted(text).fmt(f),
        }
    }
}

/// One thing that happened. It displays as a line with the local time, which is safe for a terminal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// When it was noticed.
    pub time: Time,
    /// What it is about.
    pub kind: Kind,
    /// The node or port, if it concerns one.
    pub at: Option<NodeOrPort>,
    /// The far end, if it concerns a cable.
    pub peer: Option<NodeOrPort>,
    /// What its [kind](Kind) has to say, by name.
    pub fields: BTreeMap<String, Value>,
    /// All of it in words.
    pub summary: String,
}

impl Entry {
    /// An entry that concerns no place, and has no fields.
    pub fn new(time: Time, kind: Kind, summary: impl Into<String>) -> Self {
        Self { time, kind, at: None, peer: None, fields: BTreeMap::new(), summary: summary.into() }
    }

    /// Says where it happened.
    #[must_use]
    pub fn at(self, place: impl Into<NodeOrPort>) -> Self {
        Self { at: Some(place.into()), ..self }
    }

    /// Says at which cable it happened.
    #[must_use]
    pub fn between(self, [near, far]: [impl Into<NodeOrPort>; 2]) -> Self {
        Self { peer: Some(far.into()), ..self.at(near) }
    }

    /// Adds a field.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(name.to_owned(), value.into());
        self
    }

    /// Stands for `lost` entries that could not be kept or passed on.
    pub fn gap(time: Time, lost: u64) -> Self {
        Self::new(time, Kind::Gap, format!("{lost} entries were lost here")).with("lost", lost)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {:12}  ", self.time.local(), self.kind)?;
        // Names in a summary are escaped already, but anyone may have written the file.
        self.summary.split_inclusive('\\').try_for_each(|part| match part.strip_suffix('\\') {
            Some(part) => write!(f, "{}\\", ibfab_wire::Escaped(part)),
            None => ibfab_wire::Escaped(part).fmt(f),
        })
    }
}

/// By how much one error counter of one port rose.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ErrorRise {
    /// When the rise was read.
    pub time: Time,
    /// The node.
    pub node_guid: Guid,
    /// Its port.
    pub port: PortNum,
    /// The counter's name.
    pub counter: &'static str,
    /// The rise.
    pub count: u64,
}

impl ErrorRise {
    /// `counter` of a node's port rose by `count`.
    pub fn new(
        time: Time,
        (node_guid, port): (Guid, PortNum),
        counter: &'static str,
        count: u64,
    ) -> Self {
        Self { time, node_guid, port, counter, count }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_cannot_pass_for_another_node() {
        let forged = r#"a" (0x0000000000000002) port 1 to "b"#;
        let (at, time) = (NodeOrPort::from(&NodeLabel::new(Guid::new(1), forged)), Time::now());
        let values = ["old", forged].map(|text| Value::Text(text.to_owned()));
        let line = Entry::change(time, Kind::Renamed, (at, None), values).to_string();
        let quoted = r#""a\" (0x0000000000000002) port 1 to \"b""#;
        assert!(line.ends_with(&format!(
            "{quoted} (0x0000000000000001): description {quoted}, was \"old\""
        )));
    }
}
