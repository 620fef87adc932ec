//! The changes that a scan reports: nodes and links that have come or gone, and attributes that
//! someone else has altered.

use std::fmt;

use ibfab_topo::PortLabel;

use crate::Register;

/// A difference between what a scan read and what was known before.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Change {
    /// A node was found, by way of this port of its own.
    Joined(PortLabel),
    /// The node of this port can no longer be reached.
    Left(PortLabel),
    /// A link came up between two nodes that were both known.
    LinkUp([PortLabel; 2]),
    /// A link went down.
    LinkDown([PortLabel; 2]),
    /// A link went down and came up again since it was last read.
    LinkReset([PortLabel; 2]),
    /// A setting is no longer as it was: the node restarted, or someone else wrote it.
    Altered(PortLabel, Register),
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Joined(port) => write!(f, "{port} joined"),
            Self::Left(port) => write!(f, "{port} left"),
            Self::LinkUp([near, far]) => write!(f, "link up: {near} to {far}"),
            Self::LinkDown([near, far]) => write!(f, "link down: {near} to {far}"),
            Self::LinkReset([near, far]) => write!(f, "link restarted: {near} to {far}"),
            Self::Altered(port, register) => write!(f, "{register} of {port} was changed"),
        }
    }
}
