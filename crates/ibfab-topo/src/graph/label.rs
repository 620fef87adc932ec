//! Owned names of nodes and ports, for errors and events that outlive the fabric that they are
//! about.

use std::fmt;
use std::sync::Arc;

use ibfab_text::Quoted;
use ibfab_wire::{Guid, PortNum};

/// What identifies a [`Node`](crate::Node), without borrowing its fabric. It displays as the node does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct NodeLabel {
    #[cfg_attr(feature = "serde", serde(rename = "node_guid"))]
    pub(super) guid: Guid,
    pub(super) description: Arc<str>,
}

impl NodeLabel {
    /// The label of the node with this GUID and description.
    pub fn new(guid: Guid, description: impl Into<Arc<str>>) -> Self {
        Self { guid, description: description.into() }
    }

    /// The node GUID.
    pub fn guid(&self) -> Guid {
        self.guid
    }

    /// The node description. The node's owner chose it, so escape it before you show it.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The label of one of the node's ports.
    pub fn port(self, number: PortNum) -> PortLabel {
        PortLabel { node: self, number }
    }
}

impl fmt::Display for NodeLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.description {
            "" => write!(f, "{}", self.guid),
            description => write!(f, "{} ({})", Quoted(description), self.guid),
        }
    }
}

/// What identifies a [`Port`](crate::Port), without borrowing its fabric. It displays as the port does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PortLabel {
    #[cfg_attr(feature = "serde", serde(flatten))]
    node: NodeLabel,
    #[cfg_attr(feature = "serde", serde(rename = "port"))]
    number: PortNum,
}

impl PortLabel {
    /// The node that the port belongs to.
    pub fn node(&self) -> &NodeLabel {
        &self.node
    }

    /// The port's number on its node.
    pub fn number(&self) -> PortNum {
        self.number
    }
}

impl fmt::Display for PortLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} port {}", self.node, self.number)
    }
}
