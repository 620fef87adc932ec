//! What the devices hold: their attributes and tables, and their values after power-on.

mod counters;
mod forwarding;
mod node;
mod port;
mod user_agent;

use std::ops::{Index, IndexMut};

use ibfab_topo::{Fabric, NodeId, PortId};
use ibfab_wire::smp::{CapabilityMask, DataVls, PortState};
use ibfab_wire::{Lid, LinkRate, LinkSpeed, LinkWidth, PortNum};

pub(crate) use self::counters::{FecCounter, Rates};
pub(crate) use self::node::{Node, Switch};
pub(crate) use self::port::{Port, PortKind, RESPONSE_TIME, spare_guid};

/// The rate of a cable whose fabric names none.
pub(crate) const DEFAULT_RATE: LinkRate = LinkRate::new(LinkWidth::X4, LinkSpeed::Sdr);

/// Every node and port, indexed by the fabric's own ids.
#[derive(Debug)]
pub(crate) struct Devices {
    nodes: Vec<Node>,
    ports: Vec<Port>,
}

impl Devices {
    pub(crate) fn power_on(fabric: &Fabric, keep_lids: bool, random: &mut fastrand::Rng) -> Self {
        let nodes: Vec<_> = fabric.nodes().map(|node| Node::new(node, random.u64(..))).collect();
        let power_on = |planned: ibfab_topo::Port<'_>| {
            let mut port = Port::new(planned, &nodes[planned.node().id().index()], fabric);
            if port.peer.is_some() {
                port.come_up(port.cable_rate);
            }
            if let Some(lid) = planned.lid().filter(|_| keep_lids && port.kind.is_end_port()) {
                port.info.set_lid(lid).set_lmc(planned.lmc());
            }
            port
        };
        let ports = fabric.ports().map(power_on).collect();
        Self { nodes, ports }
    }

    /// Powers on the one node that `fabric` has gained, with no cable yet, and renumbers the rest.
    pub(crate) fn insert(
        &mut self,
        added: ibfab_topo::Node<'_>,
        fabric: &Fabric,
        new_id: impl Fn(PortId) -> PortId,
        garbage_seed: u64,
    ) {
        self.nodes.iter_mut().for_each(|node| node.first_port = new_id(node.first_port));
        for (index, port) in self.ports.iter_mut().enumerate() {
            port.node = fabric.port(new_id(PortId::from_index(index))).node().id();
            (port.peer, port.former_peer) = (port.peer.map(&new_id), port.former_peer.map(&new_id));
        }
        let (node, first) = (Node::new(added, garbage_seed), added.first_port().id().index());
        let power_on = |id| Port::new(fabric.port(id), &node, fabric);
        let mut ports: Vec<_> = node.ports().map(power_on).collect();
        ports.iter_mut().for_each(|port| port.peer = None);
        self.ports.splice(first..first, ports);
        self.nodes.insert(added.id().index(), node);
    }

    pub(crate) fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn ports(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter()
    }

    pub(crate) fn node_of(&self, port: PortId) -> &Node {
        &self[self[port].node]
    }

    pub(crate) fn node_of_mut(&mut self, port: PortId) -> &mut Node {
        let node = self[port].node;
        &mut self[node]
    }

    /// The port that holds the addresses and keys of this one: port 0 on a switch, else itself.
    pub(crate) fn end_port(&self, port: PortId) -> PortId {
        if self[port].kind.is_end_port() { port } else { self.node_of(port).first_port }
    }

    /// Another port of the same node.
    pub(crate) fn sibling(&self, port: PortId, number: PortNum) -> Option<PortId> {
        self.node_of(port).port(number)
    }

    pub(crate) fn lid(&self, port: PortId) -> Lid {
        self[self.end_port(port)].info.lid()
    }

    /// Whether any cable of this node may carry data.
    pub(crate) fn has_active_link(&self, node: NodeId) -> bool {
        let mut ports = self[node].ports().map(|port| &self[port]);
        ports.any(|port| port.peer.is_some() && port.info.state() == PortState::Active)
    }

    /// Only a node with a choice of VLs maps SLs to them.
    pub(crate) fn show_sl_mapping(&mut self, node: NodeId) {
        let mut ports = self[node].ports().map(|port| &self[port]);
        let has_maps =
            ports.any(|port| !port.kind.is_port_0() && port.info.vl_cap() > DataVls::One);
        self[node].capabilities.mask.set(CapabilityMask::SL_MAPPING, has_maps);
        for port in self[node].ports() {
            let port = &mut self[port];
            let mut mask = port.info.capability_mask();
            mask.set(CapabilityMask::SL_MAPPING, has_maps && port.kind.is_end_port());
            port.info.set_capability_mask(mask);
        }
    }

    /// Forgets all that was set on a node whose links are down.
    pub(crate) fn reset(&mut self, node: NodeId, garbage_seed: u64) {
        let node = &mut self.nodes[node.index()];
        node.reset(garbage_seed);
        node.ports().for_each(|port| self.ports[port.index()].reset(node));
    }
}

macro_rules! index_by {
    ($id:ty => $field:ident: $item:ty) => {
        impl Index<$id> for Devices {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Devices {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.index()]
            }
        }
    };
}

index_by!(NodeId => nodes: Node);
index_by!(PortId => ports: Port);
