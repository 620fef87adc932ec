//! Moves routes back onto links that have returned.

use super::loads::link_loads;
use crate::{SwitchGraph, Tables};

/// Finds the links that carry under half of the routes that they have in the `initial` LFTs, and
/// gives them all those routes back.
///
/// Where a restored route parts from the present one, the switches behind it may be left with an
/// illegal turn. Returns the LIDs for which that must be checked.
pub(super) fn reclaim_idle_links(
    graph: &SwitchGraph,
    initial: &Tables,
    tables: &mut Tables,
) -> Vec<usize> {
    let (loads, due) = (link_loads(graph, tables, 0), link_loads(graph, initial, 0));
    let is_idle = |link: usize| loads[link] < due[link].div_ceil(2);
    let idle: Vec<_> = (0..graph.links().len()).filter(|&link| is_idle(link)).collect();
    let mut changed = Vec::new();
    for lid in graph.destinations_by_lid().filter(|to| to.is_host()).flat_map(|to| to.lids.clone())
    {
        let initial_hop = |switch| graph.follow(switch, initial.row(switch)[lid]);
        if idle.iter().any(|&link| initial_hop(graph.links()[link].from).unzip().0 == Some(link)) {
            changed.push(lid);
            for source in graph.switches() {
                let path = graph.route(initial, source, lid);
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
