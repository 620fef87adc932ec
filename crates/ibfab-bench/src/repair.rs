//! Counts the cost of a reroute after damage, in the same way for every engine.

use ibfab_route::check::Checker;
use ibfab_route::{BLOCK, Routes, Tables};
use ibfab_topo::{Fabric, Node, Port};

use crate::{RepairCost, Spread};

impl RepairCost {
    /// `earlier` are the routes from before the damage.
    pub(crate) fn new(fabric: &Fabric, earlier: &Routes, now: &Routes, seconds: Spread) -> Self {
        let (old, new) = (earlier.tables().aligned_to(fabric), now.tables().aligned_to(fabric));
        let rows = old.rows().zip(new.rows());
        let blocks = rows.flat_map(|((_, old), (_, new))| old.chunks(BLOCK).zip(new.chunks(BLOCK)));
        Self {
            seconds,
            routes_moved: routes_moved(fabric, &old, &new),
            blocks_written: blocks.filter(|(old, new)| old != new).count(),
            all_to_all_share: Checker::new(fabric, now).all_to_all_share(),
        }
    }
}

fn routes_moved(fabric: &Fabric, old: &Tables, new: &Tables) -> u64 {
    let hosts_on = |switch: Node<'_>| switch.links().filter(|it| !it.1.node().is_switch()).count();
    let leaves = fabric.switches().map(|switch| (switch, hosts_on(switch) as u64));
    let leaves: Vec<_> = leaves.filter(|&(_, hosts)| hosts > 0).collect();
    let pairs = fabric.host_ports().flat_map(|host| leaves.iter().map(move |leaf| (host, leaf)));
    let moved = pairs.filter(|&(host, &(leaf, _))| has_moved(leaf, host, old, new) == Some(true));
    moved.map(|(_, (_, hosts))| hosts).sum()
}

/// `None` if the old route no longer arrives.
fn has_moved(mut switch: Node<'_>, host: Port<'_>, old: &Tables, new: &Tables) -> Option<bool> {
    let (lid, mut differs) = (host.lid()?, false);
    for _ in old.guids() {
        let exit = old.port(switch.id().index(), lid)?;
        differs |= new.port(switch.id().index(), lid) != Some(exit);
        let far = switch.port(exit)?.peer()?;
        if !far.node().is_switch() {
            return (far.id() == host.id()).then_some(differs);
        }
        switch = far.node();
    }
    None
}
