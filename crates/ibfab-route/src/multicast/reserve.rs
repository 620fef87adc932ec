//! Reserves a tree to all hosts in the CDG before any group is planned, so that a later group
//! always has a tree that cannot deadlock.

use super::branches::Request;
use crate::algorithms::{AcyclicCdg, RouteTree, SpanningTree};
use crate::fat_tree::spanning_routes;
use crate::{SwitchGraph, Tables};

/// The general engine leaves room for the backbone, and the tree engine for its spanning routes.
pub(super) fn reserve(
    everyone: &Request<'_>,
    tables: &Tables,
    backbone: &SpanningTree,
    centres: &[usize],
    turns: &mut AcyclicCdg,
) -> Option<RouteTree> {
    let graph = everyone.graph;
    let island = graph.island(*centres.first()?);
    let all: Vec<_> = graph.switches().filter(|&switch| graph.island(switch) == island).collect();
    let leaves: Vec<_> = all.iter().copied().filter(|&switch| graph.hosts_at(switch) > 0).collect();
    let request = |switches| Request { switches, ..*everyone };
    let backbone = backbone.routes_to(graph, centres[0]);
    request(&all)
        .grow(&backbone, turns)
        .or_else(|| request(&leaves).grow_from(centres, turns))
        .or_else(|| request(&all).grow(&spanning_routes(graph, tables, island)?, turns))
        .or_else(|| request(&leaves).grow_from(&leaves, turns))
        .or_else(|| request(&all).grow(&routes_from(graph, tables, island)?, turns))
}

/// The unicast routes from `root`, turned round. Where they take a grid's axes in order, they are a
/// tree that fits beside them.
fn routes_from(graph: &SwitchGraph, tables: &Tables, root: usize) -> Option<RouteTree> {
    let mut tree = RouteTree::new(graph, root);
    for switch in graph.switches().filter(|&switch| graph.island(switch) == graph.island(root)) {
        let lid = graph.destinations_at(switch).next()?.lids.start;
        for (link, next) in graph.route(tables, root, lid).take(graph.switch_count()) {
            if !tree.contains(next) {
                tree.set_exit(graph, graph.links()[link].reverse);
            }
        }
    }
    Some(tree)
}
