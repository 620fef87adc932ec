//! Gaps: the places where discovery failed, so that the fabric may have more nodes than its graph.

use std::fmt;

use ibfab_wire::smp::DirectedRoute;
use ibfab_wire::{Guid, PortNum};

use super::{Fabric, Port};

/// A place where a fabric goes on, but could not be read. See [`Fabric::gaps`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// Why nothing more is known.
    pub cause: GapCause,
    /// The node GUID and the number of the last port that could be reached, if that is known.
    pub port: Option<(Guid, PortNum)>,
    /// The directed route that failed, from the fabric's origin.
    pub route: Option<DirectedRoute>,
}

/// Why a fabric has a [`Gap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GapCause {
    /// A node did not answer.
    Silent,
    /// A port did not give its PortInfo.
    Unreadable,
    /// A node described itself in a way that no node can be.
    Malformed,
    /// A node lies beyond the 63 hops of a directed route.
    TooFar,
    /// A second node has this GUID.
    DuplicateGuid(Guid),
    /// The subnet manager has left a node out of the subnet.
    LeftOut,
    /// Discovery was told to go no further.
    Unexplored,
    /// Subnet administration hides a node from the port that asked.
    Hidden,
    /// The fabric was read from a file that is damaged or cut short.
    DamagedFile,
}

impl GapCause {
    const TWIN: &str = "a second node with GUID ";
    const WORDS: [(Self, &str); 8] = [
        (Self::Silent, "no answer"),
        (Self::Unreadable, "no PortInfo"),
        (Self::Malformed, "an impossible NodeInfo"),
        (Self::TooFar, "more than 63 hops"),
        (Self::LeftOut, "left out by the subnet manager"),
        (Self::Unexplored, "not explored"),
        (Self::Hidden, "hidden by partitions"),
        (Self::DamagedFile, "read from a file that was damaged or cut short"),
    ];

    /// The cause that displays as `text`.
    pub(crate) fn from_words(text: &str) -> Option<Self> {
        let named = Self::WORDS.iter().find(|(_, words)| words.eq_ignore_ascii_case(text));
        let twin = || Some(Self::DuplicateGuid(text.strip_prefix(Self::TWIN)?.parse().ok()?));
        named.map(|&(cause, _)| cause).or_else(twin)
    }
}

impl fmt::Display for GapCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DuplicateGuid(guid) => write!(f, "{}{guid}", Self::TWIN),
            _ => Self::WORDS.iter().filter(|it| it.0 == *self).try_for_each(|it| f.write_str(it.1)),
        }
    }
}

impl Gap {
    /// A gap whose place is not known.
    pub fn new(cause: GapCause) -> Self {
        Self { cause, port: None, route: None }
    }

    /// Puts it behind a port of the node with this GUID.
    #[must_use]
    pub fn behind(self, node: Guid, port: PortNum) -> Self {
        Self { port: Some((node, port)), ..self }
    }

    /// Names the directed route that failed.
    #[must_use]
    pub fn with_route(self, route: impl Into<Option<DirectedRoute>>) -> Self {
        Self { route: route.into(), ..self }
    }

    /// The last port that could be reached, if that is known and `fabric` has it.
    pub fn port_in<'a>(&self, fabric: &'a Fabric) -> Option<Port<'a>> {
        let (node, number) = self.port?;
        fabric.node_by_guid(node)?.port(number)
    }
}

/// Its cause and its route, such as `no answer at directed route 0,1,4`.
impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)?;
        self.route.iter().try_for_each(|route| write!(f, " at directed route {route}"))
    }
}
