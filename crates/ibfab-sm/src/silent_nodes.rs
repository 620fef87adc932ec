//! The nodes whose SMA has stopped answering while their links stay up.
//!
//! A scan leaves such a node out, because it cannot tell who is there. The graph from before the
//! scan can.

use std::collections::BTreeMap;

use ibfab_scan::{Obstacle, Place, Subnet};
use ibfab_topo::{Fabric, Port, PortLabel};
use ibfab_wire::{Guid, NodeType, PortNum};

use crate::cached::is_past_init;

/// A port of an HCA or a router.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    pub(crate) label: PortLabel,
    pub(crate) guid: Guid,
    pub(crate) node_type: NodeType,
}

impl Host {
    fn at(port: Port<'_>) -> Option<Self> {
        let (guid, node_type) = (port.guid(), port.node().node_type());
        (!port.node().is_switch()).then(|| Self { label: port.label(), guid, node_type })
    }
}

/// Who was last seen behind a port.
#[derive(Clone, Debug)]
pub(crate) enum SilentNode {
    Host(Host),
    /// A switch, with the hosts that were connected to it.
    Switch(Vec<Host>),
}

impl SilentNode {
    pub(crate) fn hosts(&self) -> &[Host] {
        match self {
            Self::Host(host) => std::slice::from_ref(host),
            Self::Switch(hosts) => hosts,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct SilentNodes {
    /// By the port that faces each. An entry stays until something answers there.
    known: BTreeMap<(Guid, PortNum), SilentNode>,
    /// The ports that the scan could not see past, at the last update.
    blocked: Vec<(Guid, PortNum)>,
}

fn place_of(subnet: &Subnet, (node, port): (Guid, PortNum)) -> Option<Place> {
    let device = subnet.device_by_guid(node)?;
    subnet[device].port(port).map(|_| device.port(port))
}

impl SilentNodes {
    pub(crate) fn update(&mut self, subnet: &Subnet, earlier: Option<&Fabric>) {
        let is_unanswered = |place: Place| subnet[place].peer().is_none();
        self.known.retain(|&port, _| place_of(subnet, port).is_some_and(is_unanswered));
        self.blocked =
            subnet.problems().map(|it| (it.port.node().guid(), it.port.number())).collect();
        for &(node, port) in &self.blocked {
            let far = earlier.and_then(|fabric| fabric.node_by_guid(node)?.port(port)?.peer());
            let hosts_of =
                |far: Port<'_>| far.node().links().filter_map(|it| Host::at(it.1)).collect();
            let node_at = |far| {
                Host::at(far).map_or_else(|| SilentNode::Switch(hosts_of(far)), SilentNode::Host)
            };
            self.known.extend(far.map(|far| ((node, port), node_at(far))));
        }
    }

    /// Each port that cannot be seen past, with who was behind it if that is known.
    pub(crate) fn ports<'a>(
        &'a self,
        subnet: &'a Subnet,
    ) -> impl Iterator<Item = (Place, Option<&'a SilentNode>)> {
        self.blocked
            .iter()
            .filter_map(|port| Some((place_of(subnet, *port)?, self.known.get(port))))
    }

    /// The ports that lead to a switch with hosts which has stopped answering, and still forwards.
    pub(crate) fn facing_switches<'a>(
        &'a self,
        subnet: &'a Subnet,
    ) -> impl Iterator<Item = PortLabel> {
        let ports = self.ports(subnet).filter(|&(port, node)| {
            matches!(node, Some(SilentNode::Switch(hosts)) if !hosts.is_empty())
                && subnet.obstacle_at(port) == Some(Obstacle::Silent)
        });
        ports.map(|(port, _)| subnet.name(port))
    }

    /// The ports behind which hosts were part of the subnet, until their node got another's GUID.
    pub(crate) fn facing_duplicate_guids<'a>(
        &'a self,
        subnet: &'a Subnet,
    ) -> impl Iterator<Item = Place> {
        let had_hosts = |node: Option<&SilentNode>| node.is_some_and(|it| !it.hosts().is_empty());
        let is_duplicate =
            |port| matches!(subnet.obstacle_at(port), Some(Obstacle::DuplicateGuid(_)));
        let ports =
            self.ports(subnet).filter(move |&(port, node)| is_duplicate(port) && had_hosts(node));
        ports.map(|(port, _)| port)
    }

    /// The hosts that were part of the subnet, and no longer answer or lie behind a switch that
    /// does not.
    pub(crate) fn hosts(&self, subnet: &Subnet) -> Vec<PortLabel> {
        let answers = |port| {
            use Obstacle::{DuplicateGuid, NoLid, SmallLft};
            matches!(subnet.obstacle_at(port), Some(DuplicateGuid(_) | NoLid(_) | SmallLft { .. }))
        };
        let nodes = self.ports(subnet).filter_map(|(port, node)| node.filter(|_| !answers(port)));
        let hosts = nodes.flat_map(SilentNode::hosts);
        let absent = hosts.filter(|host| subnet.port_by_guid(host.guid).is_none());
        let by_guid: BTreeMap<_, _> = absent.map(|host| (host.guid, host.label.clone())).collect();
        // A link that is past Init once had a node behind it, even if it is not known which.
        let unknown = subnet
            .problems()
            .filter(|it| matches!(it.obstacle, Obstacle::Silent))
            .map(|it| it.port);
        let unknown = unknown.filter(|port| {
            let key = (port.node().guid(), port.number());
            !self.known.contains_key(&key)
                && place_of(subnet, key).is_some_and(|it| is_past_init(subnet, it))
        });
        by_guid.into_values().chain(unknown).collect()
    }
}
