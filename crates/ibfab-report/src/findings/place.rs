//! Where a finding applies. A place holds GUIDs and names, so it stays valid without the fabric.

use std::fmt;

use ibfab_text::Quoted;
use ibfab_topo::{Fabric, Node, Port, PortLabel};
use ibfab_wire::{Escaped, Guid, Lid, LinkRate, PortNum};

/// A node, or one of its ports, as it was when it was seen. It displays in the same way as a
/// [`Node`] or a [`Port`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Location {
    /// The node's GUID.
    pub node_guid: Guid,
    /// The node's description. Escape it before you show it.
    pub description: String,
    /// The port's number, unless the whole node is meant.
    pub port: Option<PortNum>,
    /// What the front panel calls a switch's port, if that is known and is not just its number.
    #[cfg_attr(feature = "serde", serde(default))]
    pub port_label: Option<String>,
    /// The port's LID, or that of a whole switch.
    pub lid: Option<Lid>,
    /// The width and speed of the port's link.
    pub rate: Option<LinkRate>,
}

impl Location {
    /// The location of a port that is not in the fabric under inspection.
    pub(super) fn unseen(port: &PortLabel) -> Self {
        let (node_guid, description) = (port.node().guid(), port.node().description().to_owned());
        Self {
            node_guid,
            description,
            port: Some(port.number()),
            port_label: None,
            lid: None,
            rate: None,
        }
    }

    /// The node, if `fabric` has it.
    pub fn node_in<'a>(&self, fabric: &'a Fabric) -> Option<Node<'a>> {
        fabric.node_by_guid(self.node_guid)
    }

    /// The port, if one is meant and `fabric` has it.
    pub fn port_in<'a>(&self, fabric: &'a Fabric) -> Option<Port<'a>> {
        self.node_in(fabric)?.port(self.port?)
    }
}

impl From<Node<'_>> for Location {
    fn from(node: Node<'_>) -> Self {
        let (node_guid, description) = (node.guid(), node.description().to_owned());
        let lid = if node.is_switch() { node.first_port().lid() } else { None };
        Self { node_guid, description, port: None, port_label: None, lid, rate: None }
    }
}

impl From<Port<'_>> for Location {
    fn from(port: Port<'_>) -> Self {
        let port_label = port.panel_label().filter(|_| port.node().is_switch()).map(str::to_owned);
        let (lid, rate) = (port.lid(), port.rate());
        Self { port: Some(port.number()), port_label, lid, rate, ..port.node().into() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.description.is_empty() {
            write!(f, "{}", self.node_guid)?;
        } else {
            write!(f, "{} ({})", Quoted(&self.description), self.node_guid)?;
        }
        self.port.iter().try_for_each(|port| write!(f, " port {port}"))?;
        self.port_label.iter().try_for_each(|label| write!(f, " ({})", Escaped(label)))
    }
}

/// Where a [`Finding`](super::Finding) applies: a node, one of its ports, or the cable at that
/// port. It displays as one line, which is safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Place {
    /// The node or the port.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub at: Location,
    /// The far end, if the port's cable is meant.
    pub peer: Option<Location>,
    /// The particulars at this place, such as `1xSDR, not 4xHDR`. It may be empty.
    pub detail: String,
}

impl Place {
    pub(super) fn node(node: Node<'_>) -> Self {
        Self { at: node.into(), peer: None, detail: String::new() }
    }

    pub(super) fn port(port: Port<'_>) -> Self {
        Self { at: port.into(), peer: None, detail: String::new() }
    }

    pub(super) fn cable(port: Port<'_>) -> Self {
        Self { peer: port.peer().map(Location::from), ..Self::port(port) }
    }

    pub(super) fn with(self, detail: impl ToString) -> Self {
        Self { detail: detail.to_string(), ..self }
    }

    /// The node and port that identify this place.
    pub(super) fn key(&self) -> (Guid, Option<PortNum>) {
        (self.at.node_guid, self.at.port)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.at)?;
        self.peer.iter().try_for_each(|peer| write!(f, " to {peer}"))?;
        if self.detail.is_empty() { Ok(()) } else { write!(f, ": {}", Escaped(&self.detail)) }
    }
}
