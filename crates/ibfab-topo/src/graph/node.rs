//! A handle on one node.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::{fmt, ptr};

use ibfab_wire::{Guid, Lid, NodeType, PortNum};

use super::spec::usual_id;
use super::{Fabric, NodeId, NodeLabel, NodeSpec, Port, PortId};

/// A switch, adapter or router of a [`Fabric`].
///
/// It displays as its description, made safe for a terminal, and its GUID.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    fabric: &'a Fabric,
    id: NodeId,
}

impl<'a> Node<'a> {
    #[inline]
    pub(super) fn new(fabric: &'a Fabric, id: NodeId) -> Self {
        Self { fabric, id }
    }

    /// The node's place in its fabric.
    #[inline]
    pub fn id(self) -> NodeId {
        self.id
    }

    /// Everything about the node but its ports, as a builder takes it.
    #[inline]
    pub fn spec(self) -> &'a NodeSpec {
        &self.fabric.nodes[self.id.index()].spec
    }

    /// The node's GUID and description, to keep.
    pub fn label(self) -> NodeLabel {
        self.spec().label()
    }

    /// Switch, adapter or router.
    #[inline]
    pub fn node_type(self) -> NodeType {
        self.spec().node_type
    }

    /// Whether this is a switch.
    #[inline]
    pub fn is_switch(self) -> bool {
        self.id.index() < self.fabric.switch_count
    }

    /// Whether this is a SHARP aggregation node: the adapter inside a switch that does reductions
    /// in the network. It runs no programs, and fails or moves with its switch.
    #[doc(alias("SHARP", "aggregation node"))]
    pub fn is_built_in(self) -> bool {
        !self.is_switch() && describes_aggregation_node(self.description())
    }

    /// Whether this is neither a switch nor [built into one](Self::is_built_in).
    #[doc(alias("HCA", "CA"))]
    pub fn is_real_host(self) -> bool {
        !self.is_switch() && !self.is_built_in()
    }

    /// Whether a [real host](Self::is_real_host) is cabled to this node, as to a leaf switch.
    pub fn has_hosts(self) -> bool {
        self.links().any(|(_, far)| far.node().is_real_host())
    }

    /// The node GUID.
    #[doc(alias = "NodeGUID")]
    #[inline]
    pub fn guid(self) -> Guid {
        self.spec().guid
    }

    /// The GUID that the nodes of one chassis or server share.
    pub fn system_guid(self) -> Guid {
        self.spec().system_guid
    }

    /// The maker's id, or 0 if unknown.
    pub fn vendor_id(self) -> u32 {
        self.spec().vendor_id
    }

    /// The maker's id for the device, or 0 if unknown.
    pub fn device_id(self) -> u16 {
        self.spec().device_id
    }

    /// The node description. The node's owner chose it, so escape it before you show it.
    #[doc(alias("NodeDescription", "node_desc"))]
    #[inline]
    pub fn description(self) -> &'a str {
        &self.spec().description
    }

    /// The name by which topology files refer to the node: usually like `S-0002c90300001234`.
    pub fn file_id(self) -> Cow<'a, str> {
        match &self.spec().file_id {
            Some(id) => Cow::Borrowed(id),
            None => usual_id(self.node_type(), self.guid()).to_string().into(),
        }
    }

    /// Whether this is a switch whose port 0 is enhanced.
    pub fn has_enhanced_port0(self) -> bool {
        self.spec().enhanced_port0
    }

    /// The highest port number.
    #[inline]
    pub fn port_count(self) -> u8 {
        self.spec().port_count
    }

    /// The port with this number, if the node has it. Only a switch has port 0.
    #[inline]
    pub fn port(self, number: PortNum) -> Option<Port<'a>> {
        self.spec().port_offset(number.get()).map(|offset| self.port_at(offset))
    }

    /// Port 0 of a switch, or port 1 of another node. The ids of the other ports follow it.
    #[inline]
    pub fn first_port(self) -> Port<'a> {
        self.port_at(0)
    }

    /// Ports 1 and up, with a cable or without.
    #[inline]
    pub fn ports(self) -> impl ExactSizeIterator<Item = Port<'a>> + Clone {
        let first = self.first_port().id().index() + usize::from(self.is_switch());
        let indices = first..first + usize::from(self.port_count());
        indices.map(move |index| self.fabric.port(PortId::from_index(index)))
    }

    /// Each cabled port, with the port at the far end.
    #[inline]
    pub fn links(self) -> impl Iterator<Item = (Port<'a>, Port<'a>)> + Clone {
        self.ports().filter_map(|port| Some((port, port.peer()?)))
    }

    /// The base LID of a switch, or that of another node's first port that has one.
    pub fn lid(self) -> Option<Lid> {
        self.first_port().lid().or_else(|| self.ports().find_map(Port::lid))
    }

    #[inline]
    fn port_at(self, offset: usize) -> Port<'a> {
        let first = self.fabric.nodes[self.id.index()].first_port;
        self.fabric.port(PortId::from_index(first.index() + offset))
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && ptr::eq(self.fabric, other.fabric)
    }
}

impl Eq for Node<'_> {}

impl Hash for Node<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.label().fmt(f)
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({self})")
    }
}

/// Whether an adapter with this NodeDescription is [built into a switch](Node::is_built_in).
pub fn describes_aggregation_node(description: &str) -> bool {
    description.contains("Aggregation Node")
}
