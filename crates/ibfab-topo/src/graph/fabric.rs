//! The arrays that hold the graph, and the methods that list and look up its nodes, ports and
//! cables.

use std::sync::{Arc, OnceLock};
use std::{fmt, iter};

use ibfab_wire::{Guid, Lid, LinkRate, Lmc, PortNum};

use super::name_index::{Name, NameIndex};
use super::notes::Notes;
use super::spec::parse_usual_id;
use super::{Cable, Node, NodeId, NodeSpec, Port, PortId};

/// The nodes and cables of a subnet, with the LIDs of its ports.
///
/// The order is canonical, whatever the order in which the fabric was found or read: switches by
/// GUID, then adapters and routers by GUID. Only LIDs can be set in place: for another shape, go
/// through [`to_builder`](Self::to_builder).
#[derive(Clone)]
pub struct Fabric {
    pub(super) nodes: Arc<[NodeEntry]>,
    pub(super) ports: Vec<PortEntry>,
    pub(super) switch_count: usize,
    pub(super) end_ports: Vec<PortId>,
    pub(super) end_ports_by_guid: Vec<(Guid, PortId)>,
    pub(super) origin: Option<PortId>,
    pub(super) notes: Arc<Notes>,
    /// Made when a name is first looked up.
    pub(super) names: OnceLock<NameIndex>,
    /// Made when a LID is first looked up, and dropped when one is set.
    pub(super) end_ports_by_lid: OnceLock<Vec<(Lid, PortId)>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct NodeEntry {
    pub(super) spec: NodeSpec,
    pub(super) first_port: PortId,
}

/// One port. The GUID, LID and LMC of a switch are kept in its port 0 alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PortEntry {
    pub(super) node: NodeId,
    pub(super) number: PortNum,
    pub(super) peer: Option<PortId>,
    pub(super) rate: Option<LinkRate>,
    pub(super) guid: Guid,
    pub(super) lid: Lid,
    pub(super) lmc: Lmc,
}

impl Fabric {
    /// How many nodes there are, of all types.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// How many switches there are. They have the lowest [`NodeId`]s.
    pub fn switch_count(&self) -> usize {
        self.switch_count
    }

    /// How many ports there are, with port 0 of each switch and ports without a cable.
    pub fn port_count(&self) -> usize {
        self.ports.len()
    }

    /// The node with this id. The handle panics if the id is out of this fabric's range.
    #[inline]
    pub fn node(&self, id: NodeId) -> Node<'_> {
        Node::new(self, id)
    }

    /// The port with this id. The handle panics if the id is out of this fabric's range.
    #[inline]
    pub fn port(&self, id: PortId) -> Port<'_> {
        Port::new(self, id)
    }

    /// Every node: switches by GUID, then the others by GUID.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node<'_>> + Clone {
        (0..self.nodes.len()).map(|index| self.node(NodeId::from_index(index)))
    }

    /// The switches, by GUID.
    pub fn switches(&self) -> impl ExactSizeIterator<Item = Node<'_>> + Clone {
        self.nodes().take(self.switch_count)
    }

    /// The adapters and routers, by GUID.
    pub fn end_nodes(&self) -> impl ExactSizeIterator<Item = Node<'_>> + Clone {
        self.nodes().skip(self.switch_count)
    }

    /// Every port, in the order of their ids.
    pub fn ports(&self) -> impl ExactSizeIterator<Item = Port<'_>> + Clone {
        (0..self.ports.len()).map(|index| self.port(PortId::from_index(index)))
    }

    /// The ports that take a LID: port 0 of each switch, then each port of an adapter or router
    /// whose GUID is known, as that of a cabled port always is.
    pub fn end_ports(&self) -> impl ExactSizeIterator<Item = Port<'_>> + Clone {
        self.end_ports.iter().map(|&id| self.port(id))
    }

    /// The ports of adapters and routers that have a cable.
    pub fn host_ports(&self) -> impl Iterator<Item = Port<'_>> + Clone {
        self.end_ports().skip(self.switch_count).filter(|port| port.peer().is_some())
    }

    /// Every cable, once.
    pub fn cables(&self) -> impl Iterator<Item = Cable<'_>> + Clone {
        self.ports().filter_map(|port| port.cable().filter(|cable| cable.ends()[0] == port))
    }

    /// The port where discovery began, if known. It plays no part in equality.
    pub fn origin(&self) -> Option<Port<'_>> {
        self.origin.map(|id| self.port(id))
    }

    /// The node with this node GUID.
    pub fn node_by_guid(&self, guid: Guid) -> Option<Node<'_>> {
        let search = |rank| self.nodes.binary_search_by_key(&rank, |node| node.spec.rank()).ok();
        let index = search((false, guid)).or_else(|| search((true, guid)))?;
        Some(self.node(NodeId::from_index(index)))
    }

    /// The end port with this port GUID. For a switch, that is port 0.
    pub fn port_by_guid(&self, guid: Guid) -> Option<Port<'_>> {
        let found = self.end_ports_by_guid.binary_search_by_key(&guid, |&(guid, _)| guid).ok()?;
        Some(self.port(self.end_ports_by_guid[found].1))
    }

    /// The first end port that answers to this LID.
    pub fn port_by_lid(&self, lid: Lid) -> Option<Port<'_>> {
        self.ports_by_lid(lid).next()
    }

    /// More than one only if the fabric has a duplicate LID.
    pub(crate) fn ports_by_lid(&self, lid: Lid) -> impl Iterator<Item = Port<'_>> {
        let index = self.end_ports_by_lid.get_or_init(|| {
            let claims = self.end_ports().flat_map(|port| port.lids().zip(iter::repeat(port.id())));
            let mut claims: Vec<_> = claims.collect();
            claims.sort_unstable();
            claims
        });
        let rest = &index[index.partition_point(|&(own, _)| own < lid)..];
        rest.iter().take_while(move |&&(own, _)| own == lid).map(|&(_, port)| self.port(port))
    }

    /// The nodes that a person may mean by `name`, from the first of these that matches any:
    /// the id in the topology file or the whole description, or else the description's first
    /// word, which is the host name on most adapters.
    pub fn nodes_named(&self, name: &str) -> Vec<Node<'_>> {
        let index = self.names.get_or_init(|| NameIndex::new(&self.nodes));
        let by = |kind| index.find(&self.nodes, kind, name);
        let usual = parse_usual_id(name).and_then(|(node_type, guid)| {
            self.node_by_guid(guid).filter(|node| node.node_type() == node_type).map(Node::id)
        });
        // One node's id may be another's description, and then neither is the better guess.
        let mut whole = [by(Name::FileId), by(Name::Description)].concat();
        whole.sort_unstable();
        whole.dedup();
        // An id that holds a GUID goes first, so that no description can hide its node.
        let usual = usual.filter(|_| by(Name::FileId).is_empty());
        let matches = [usual.as_slice(), &whole, by(Name::FirstWord)];
        let ids = matches.into_iter().find(|ids| !ids.is_empty()).unwrap_or_default();
        ids.iter().map(|&id| self.node(id)).collect()
    }

    /// Sets the base LID and LMC of a port. Any port of a switch stands for its port 0.
    pub fn set_lid(&mut self, port: PortId, lid: Lid, lmc: Lmc) {
        let index = self.port(port).end_port().id().index();
        (self.ports[index].lid, self.ports[index].lmc) = (lid, lmc);
        self.end_ports_by_lid.take();
    }

    /// A copy without the cables at these ports. Every node and port keeps its id, GUID and LID.
    #[must_use]
    pub fn without_cables(&self, ports: impl IntoIterator<Item = PortId>) -> Self {
        let mut fabric = self.clone();
        for cable in ports.into_iter().filter_map(|id| self.port(id).cable()) {
            for end in cable.ends() {
                let entry = &mut fabric.ports[end.id().index()];
                (entry.peer, entry.rate) = (None, None);
            }
        }
        fabric
    }

    /// Gives these nodes new descriptions.
    pub(crate) fn rename(&mut self, names: Vec<(NodeId, Arc<str>)>) {
        self.names.take();
        for (node, name) in names {
            Arc::make_mut(&mut self.nodes)[node.index()].spec.description = name;
        }
    }

    pub(crate) fn set_origin(&mut self, port_guid: Option<Guid>) {
        self.origin = port_guid.and_then(|guid| self.port_by_guid(guid)).map(Port::id);
    }

    pub(crate) fn end_ports_by_guid(&self) -> impl ExactSizeIterator<Item = Port<'_>> {
        self.end_ports_by_guid.iter().map(|&(_, id)| self.port(id))
    }
}

impl PartialEq for Fabric {
    fn eq(&self, other: &Self) -> bool {
        self.nodes == other.nodes && self.ports == other.ports
    }
}

impl Eq for Fabric {}

impl fmt::Debug for Fabric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fabric")
            .field("switches", &self.switch_count)
            .field("end_nodes", &self.end_nodes().len())
            .field("cables", &self.cables().count())
            .finish_non_exhaustive()
    }
}
