//! Finds a host that could no longer reach the others if some cables were drained.

use std::collections::BTreeMap;

use ibfab_topo::{Cable, Fabric, Islands, Port};

/// A host that could not reach the others without these cables.
pub(super) fn stranded_host<'a>(fabric: &'a Fabric, cables: &[Cable<'_>]) -> Option<Port<'a>> {
    let mut islands = Islands::without(fabric, cables);
    let mut by_island = BTreeMap::<usize, (usize, Port<'_>)>::new();
    for host in fabric.host_ports().filter(|host| host.node().is_real_host()) {
        if let Some(switch) = host.peer().map(Port::node).filter(|node| node.is_switch()) {
            by_island.entry(islands.root(switch.id().index())).or_insert((0, host)).0 += 1;
        }
    }
    let smallest = by_island.values().min_by_key(|(hosts, _)| *hosts).map(|&(_, host)| host);
    smallest.filter(|_| by_island.len() > 1)
}
