//! Predicts the rank that each host will have once the whole cluster has booted.
//!
//! D-mod-K chooses a path by the rank of the destination. If a host that arrives is routed by its
//! final rank, the hosts that arrive later find their paths free, and no route has to move.

use ibfab_text::natural_cmp;
use ibfab_topo::{Fabric, NodeId};

use crate::Destination;
use crate::fat_tree::levels::Levels;

/// The ranks by which hosts are routed.
pub(super) struct HostRanks {
    pub(super) ranks: Vec<usize>,
    /// How many hosts there will be, if they are cabled in their order and have left gaps for more.
    pub(super) expected_hosts: Option<usize>,
}

/// For each host, the rank that it will have once every leaf is full, as far as its port tells.
///
/// Leaves are ranked by their names, and the hosts of a leaf by their ports.
pub(super) fn final_ranks(fabric: &Fabric, levels: &Levels<'_>) -> HostRanks {
    let graph = levels.graph;
    let slot = |host: &Destination| {
        let trunks_before = graph.links_from(host.switch).partition_point(|it| it.port < host.port);
        usize::from(host.port) - 1 - trunks_before
    };
    let mut leaves: Vec<_> =
        graph.switches().filter(|&at| levels.downlinks(at).is_empty()).collect();
    let name = |switch| fabric.node(NodeId::from_index(switch)).description();
    leaves.sort_by(|&one, &other| natural_cmp(name(one), name(other)));
    let mut position = vec![leaves.len(); graph.switch_count()];
    leaves.iter().enumerate().for_each(|(number, &leaf)| position[leaf] = number);

    let uplinks = leaves.iter().map(|&leaf| levels.uplinks(leaf).len()).fold(1, usize::max);
    let used = graph.hosts().iter().map(slot).max().map_or(0, |last| last + 1);
    let slots = used.next_multiple_of(uplinks);
    let ranks = graph.hosts().iter().map(|host| position[host.switch] * slots + slot(host));
    let is_in_order = |&leaf: &usize| {
        graph.destinations_at(leaf).filter(|it| it.is_host()).is_sorted_by_key(slot)
    };
    let has_gaps = graph.hosts().len() < leaves.len() * used;
    let expected_hosts =
        (has_gaps && leaves.iter().all(is_in_order)).then_some(leaves.len() * slots);
    HostRanks { ranks: ranks.collect(), expected_hosts }
}
