//! Keeps the routes to the hosts behind a switch whose SMA has hung, because such a switch still
//! forwards.
//!
//! A scan leaves the switch out. The graph from before the scan tells what is behind it.

use std::collections::BTreeMap;

use ibfab_scan::{Obstacle, Subnet};
use ibfab_topo::{Fabric, FabricBuilder, Node, NodeId, NodeKey, Port};
use ibfab_wire::smp::PortState;

/// Whether this port of an earlier graph is still Active, and leads to a switch that is silent.
pub(super) fn leads_to_silent_switch(subnet: &Subnet, port: Port<'_>) -> bool {
    let is_absent = |far: Node<'_>| far.is_switch() && subnet.device_by_guid(far.guid()).is_none();
    let is_blocked = |id: ibfab_scan::DeviceId| {
        subnet[id].port(port.number()).is_some_and(|it| it.state() == PortState::Active)
            && subnet.obstacle_at(id.port(port.number())) == Some(Obstacle::Silent)
    };
    port.peer().is_some_and(|far| is_absent(far.node()))
        && subnet.device_by_guid(port.node().guid()).is_some_and(is_blocked)
}

/// The switches of `earlier` that no longer answer and are worth keeping: those with hosts, and the
/// others only if some of those hosts cannot be reached without them.
pub(super) fn silent_switches<'a>(
    subnet: &Subnet,
    earlier: &'a Fabric,
) -> BTreeMap<NodeId, Node<'a>> {
    let silent = subnet.problems().filter(|it| it.obstacle == Obstacle::Silent);
    let entrances: Vec<_> = silent
        .filter_map(|it| earlier.node_by_guid(it.port.node().guid())?.port(it.port.number()))
        .filter(|&port| leads_to_silent_switch(subnet, port))
        .filter_map(|port| Some(port.peer()?.node()))
        .collect();
    let reached_through = |is_wanted: &dyn Fn(Node<'_>) -> bool| {
        let (mut reached, mut pending) = (BTreeMap::new(), entrances.clone());
        while let Some(node) = pending.pop() {
            let is_absent = node.is_switch() && subnet.device_by_guid(node.guid()).is_none();
            if is_absent && is_wanted(node) && reached.insert(node.id(), node).is_none() {
                pending.extend(node.links().map(|(_, far)| far.node()));
            }
        }
        reached
    };
    let (all, with_hosts) =
        (reached_through(&|_| true), reached_through(&|switch| switch.has_hosts()));
    match all.values().filter(|switch| switch.has_hosts()).count() == with_hosts.len() {
        true => with_hosts,
        false => all,
    }
}

/// `fabric` with the [`silent_switches`] and their hosts put back, if there are any.
pub(super) fn put_back(fabric: &Fabric, subnet: &Subnet, earlier: &Fabric) -> Option<Fabric> {
    let switches = silent_switches(subnet, earlier);
    // A port may have been plugged in elsewhere, or its LIDs been given away.
    let is_free = |port: Port<'_>| {
        fabric.port_by_guid(port.guid()).is_none()
            && port.lids().all(|lid| fabric.port_by_lid(lid).is_none())
    };
    if switches.is_empty() || !switches.values().all(|switch| is_free(switch.first_port())) {
        return None;
    }
    let mut copier = NodeCopier { fabric, builder: fabric.to_builder(), added: BTreeMap::new() };
    for (near, far) in switches.values().flat_map(|switch| switch.links()) {
        let is_kept = match far.node().is_switch() {
            true => switches.contains_key(&far.node().id()) || leads_to_silent_switch(subnet, far),
            false => is_free(far),
        };
        if is_kept {
            let ends = (copier.port(near)?, copier.port(far)?);
            copier.builder.connect(ends.0, ends.1, near.rate()).ok()?;
        }
    }
    copier.builder.build().ok()
}

/// Copies nodes of an earlier graph into the present one.
struct NodeCopier<'a> {
    fabric: &'a Fabric,
    builder: FabricBuilder,
    added: BTreeMap<NodeId, NodeKey>,
}

impl NodeCopier<'_> {
    /// What the builder calls a port of the earlier graph. It has its addresses from then on.
    fn port(&mut self, port: Port<'_>) -> Option<(NodeKey, ibfab_wire::PortNum)> {
        let (node, builder) = (port.node(), &mut self.builder);
        let key = match self.fabric.node_by_guid(node.guid()) {
            Some(present) if node.is_switch() => return Some((present.key(), port.number())),
            Some(present) => present.key(),
            None => *self
                .added
                .entry(node.id())
                .or_insert_with(|| builder.add_node(node.spec().clone())),
        };
        let (place, end_port) = ((key, port.number()), port.end_port());
        builder.set_port_guid(place, end_port.guid()).ok()?;
        builder.set_lid(place, end_port.reported_lid(), end_port.lmc()).ok()?;
        Some(place)
    }
}
