//! Undoes the repairs that missing cables and hosts called for, as far as that pays.

use super::loads::link_loads;
use crate::{SwitchGraph, Tables};

/// Gives each link that carries under half of its due every route that was dealt to it.
///
/// Where a dealt route parts from the present one, the switches behind may be left with a turn that
/// the order forbids. Returns the LIDs for which that must be checked.
pub(super) fn reclaim_idle_links(
    graph: &SwitchGraph,
    dealt: &Tables,
    tables: &mut Tables,
) -> Vec<usize> {
    let (loads, due) = (link_loads(graph, tables, 0), link_loads(graph, dealt, 0));
    let is_idle = |link: usize| loads[link] < due[link].div_ceil(2);
    let idle: Vec<_> = (0..graph.links().len()).filter(|&link| is_idle(link)).collect();
    let mut changed = Vec::new();
    for lid in graph.destinations_by_lid().filter(|to| to.is_host()).flat_map(|to| to.lids.clone())
    {
        let dealt_hop = |switch| graph.follow(switch, dealt.row(switch)[lid]);
        if idle.iter().any(|&link| dealt_hop(graph.links()[link].from).unzip().0 == Some(link)) {
            changed.push(lid);
            for source in graph.switches() {
                let path = graph.route(dealt, source, lid);
                if path.clone().any(|(link, _)| is_idle(link)) {
                    for link in path.map(|(link, _)| &graph.links()[link]) {
                        tables.row_mut(link.from)[lid] = link.port;
                    }
                }
            }
        }
    }
    changed
}

/// Whether under a tenth of the entries differ.
pub(super) fn are_alike(one: &Tables, other: &Tables) -> bool {
    let rows = one.rows().zip(other.rows()).filter(|(one, other)| one != other);
    let differing =
        rows.map(|((_, one), (_, other))| one.iter().zip(other).filter(|(a, b)| a != b).count());
    10 * differing.sum::<usize>() < one.guids().len() * one.width()
}
