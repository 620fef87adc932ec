//! The tier of each switch of a tree. A stray cable, which does not join one tier to the next, is
//! left out when the tiers are counted.

use std::collections::BTreeMap;

use ibfab_route::Tiers;
use ibfab_topo::{Cable, Cluster, Fabric, Node, NodeId, Port};

/// If more than one in this many cables between switches are strays, the fabric is no tree.
const STRAY_ONE_IN: usize = 8;

pub(in crate::findings) struct TierMap<'a> {
    pub(in crate::findings) fabric: &'a Fabric,
    pub(in crate::findings) cluster: &'a Cluster<'a>,
    /// By switch, if the fabric is a tree.
    tiers: Option<Vec<i32>>,
}

impl<'a> TierMap<'a> {
    pub(in crate::findings) fn new(cluster: &'a Cluster<'a>) -> Self {
        let fabric = cluster.fabric();
        let rank = |fabric: &Fabric| {
            let tiers = Tiers::find(fabric);
            (fabric.switches().filter_map(|it| tiers.of(it)).collect::<Vec<_>>(), tiers.is_tree())
        };
        let (tiers, is_tree) = rank(fabric);
        let guess = Self { fabric, cluster, tiers: Some(without_shortcuts(fabric, &tiers)) };
        let strays: Vec<_> = guess.strays().map(|cable| cable.ends()[0].id()).collect();
        let trunks = fabric.cables().filter(|cable| cable.joins_switches()).count();
        let (tiers, is_tree) = match strays.len() {
            0 => (tiers, is_tree),
            count if STRAY_ONE_IN * count > trunks => (tiers, false),
            _ => rank(&fabric.without_cables(strays)),
        };
        Self { tiers: is_tree.then_some(tiers), ..guess }
    }

    pub(in crate::findings) fn is_tree(&self) -> bool {
        self.tiers.is_some()
    }

    /// The noun for what is at the end of a host's cable: "adapter" if any server has several HCAs,
    /// and otherwise "host".
    pub(in crate::findings) fn host_noun(&self) -> &'static str {
        let has_several = self.cluster.servers().iter().any(|it| it.ports().count() > 1);
        if has_several { "adapter" } else { "host" }
    }

    /// `None` for a host, and for any node of a fabric that is not a tree.
    pub(in crate::findings) fn tier(&self, node: Node<'_>) -> Option<i32> {
        self.tiers.as_ref()?.get(node.id().index()).copied()
    }

    /// The switches of each tier, from the lowest. Empty unless the fabric is a tree.
    pub(in crate::findings) fn by_tier(&self) -> BTreeMap<i32, Vec<Node<'a>>> {
        let mut tiers = BTreeMap::<_, Vec<_>>::new();
        for (switch, &tier) in self.fabric.switches().zip(self.tiers.iter().flatten()) {
            tiers.entry(tier).or_default().push(switch);
        }
        tiers
    }

    /// The stray cables, but for those that join separate trees at their tops, as islands are.
    pub(in crate::findings) fn miswired(&self) -> Vec<Cable<'a>> {
        let mut trees = vec![None; self.fabric.switch_count()];
        for first in self.fabric.switches() {
            let mut pending = vec![first];
            while let Some(switch) = pending.pop() {
                if trees[switch.id().index()].is_none() {
                    trees[switch.id().index()] = Some(first.id());
                    let ports = self.uplinks(switch).chain(self.downlinks(switch));
                    pending.extend(ports.filter_map(Port::peer).map(Port::node));
                }
            }
        }
        let joins_trees = |cable: &Cable<'a>| {
            let [one, other] = cable.ends().map(Port::node);
            let is_top =
                |it| self.uplinks(it).next().is_none() && self.downlinks(it).next().is_some();
            is_top(one) && is_top(other) && trees[one.id().index()] != trees[other.id().index()]
        };
        self.strays().filter(|cable| !joins_trees(cable)).collect()
    }

    /// The cables of a tree that do not join one tier to the next.
    fn strays(&self) -> impl Iterator<Item = Cable<'a>> {
        self.fabric.cables().filter(|it| self.is_stray(it.ends()[0]))
    }

    pub(in crate::findings) fn is_stray(&self, port: Port<'_>) -> bool {
        self.climb(port).is_some_and(|tiers| tiers.abs() != 1)
    }

    pub(in crate::findings) fn uplinks(
        &self,
        switch: Node<'a>,
    ) -> impl Iterator<Item = Port<'a>> + Clone {
        switch.ports().filter(|&port| self.climb(port) == Some(1))
    }

    pub(in crate::findings) fn downlinks(
        &self,
        switch: Node<'a>,
    ) -> impl Iterator<Item = Port<'a>> + Clone {
        switch.ports().filter(|&port| self.climb(port) == Some(-1))
    }

    /// How many tiers a port's cable goes up.
    fn climb(&self, port: Port<'_>) -> Option<i32> {
        Some(self.tier(port.peer()?.node())? - self.tier(port.node())?)
    }
}

/// The ports of a switch that lead to hosts.
pub(in crate::findings) fn host_links(switch: Node<'_>) -> impl Iterator<Item = Port<'_>> + Clone {
    let hosts = switch.links().filter(|(_, far)| !far.node().is_switch());
    hosts.filter(|(_, far)| !far.node().is_built_in()).map(|(near, _)| near)
}

/// The node at the far end of a cable.
pub(in crate::findings) fn peer_node(port: Port<'_>) -> Option<NodeId> {
    port.peer().map(|peer| peer.node().id())
}

/// Tiers count hops from the leaves, so one stray cable can misplace a switch. It belongs where most
/// of its cables fit: beneath its neighbours if it has hosts, and otherwise above them.
fn without_shortcuts(fabric: &Fabric, tiers: &[i32]) -> Vec<i32> {
    let rerank = |(switch, &tier): (Node<'_>, &i32)| {
        let around = switch.links().filter_map(|(_, far)| tiers.get(far.node().id().index()));
        let fitting = |tier: i32| around.clone().filter(|other| other.abs_diff(tier) == 1).count();
        let upwards = if host_links(switch).next().is_some() { -1 } else { 1 };
        let best = (tier - 2..=tier + 2).max_by_key(|&it| (fitting(it), it == tier, upwards * it));
        best.unwrap_or(tier)
    };
    fabric.switches().zip(tiers).map(rerank).collect()
}
