//! Repairs earlier LFTs: keeps the routes that work, and fits the others in among their turns.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::bundle::Bundle;
use super::link_order::LinkOrder;
use super::plan::Plan;
use super::vl_assignment::VlAssignment;
use super::{Network, balance, escape};
use crate::algorithms::{AcyclicCdg, Dijkstra, RouteTree, TurnIndex};
use crate::{Balance, PathSls, RepairRequest, RouteError, Tables};

/// Returns `None` if fewer than half of the routes can stay, as the rest would then fit in badly.
///
/// A working route moves only if it stands in the way: of the spanning tree, of a broken route that has
/// no other way, or because the earlier tables had a credit loop.
pub(super) fn repair<'a>(
    network: &Network<'a>,
    request: &RepairRequest<'_>,
) -> Result<Option<Plan<'a>>, RouteError> {
    let graph = network.graph;
    let bundles =
        graph.switches().into_par_iter().map(|root| working_routes(network, request.tables, root));
    let mut plan = Plan { bundles: bundles.collect(), vls: VlAssignment::new(network, Vec::new()) };
    if let Some(sls) = request.sls {
        recall_vls(network, sls, &mut plan.vls);
    }
    let mut turns = turns_in_use(network, &plan);

    let (mut kept, mut broken) = (0, 0);
    for bundle in plan.bundles.iter_mut().flatten() {
        bundle.tree.retain(|tree, link| admit(network, &plan.vls, &mut turns, tree, link));
        let working: FixedBitSet =
            graph.switches().filter(|&at| bundle.tree.contains(at)).collect();
        kept += working.count_ones(..) * bundle.destinations.len();
        broken += bundle.tree.stranded(graph).count() * bundle.destinations.len();
        if request.balance != Balance::Restore {
            bundle.pinned = working;
        }
    }
    if broken > kept {
        return Ok(None);
    }

    place_broken_routes(network, &mut plan, &mut turns)?;
    plan.vls.orders = turns.iter().map(|turns| LinkOrder::new(turns.order())).collect();
    plan.vls.apply_orders(network);
    escape::resolve_conflicts(network, &mut plan)?;
    for lid_offset in 0..lid_offsets(&plan) {
        balance::balance(network, &mut plan, lid_offset)?;
    }
    Ok(Some(plan))
}

/// The routes to each LID on a switch that still arrive.
fn working_routes<'a>(network: &Network<'a>, tables: &Tables, root: usize) -> Vec<Bundle<'a>> {
    let graph = network.graph;
    let mut bundles = Vec::new();
    for destination in graph.destinations_at(root) {
        for (lid_offset, lid) in destination.lids.clone().enumerate() {
            let tree = RouteTree::from_tables(graph, tables, lid, root);
            bundles.push(Bundle { lid_offset, ..Bundle::new(tree, vec![destination]) });
        }
    }
    if bundles.is_empty() {
        bundles.push(Bundle::new(RouteTree::new(graph, root), Vec::new()));
    }
    bundles.sort_by_key(|bundle| bundle.lid_offset);
    bundles
}

/// Open connections keep the SL that they were given, so each pair stays on its VL if it can.
fn recall_vls(network: &Network<'_>, sls: &PathSls, vls: &mut VlAssignment) {
    for to in network.graph.destinations() {
        for from in network.graph.switches() {
            let vl = sls.at(from, to.lids.start).get();
            if vl != 0 && usize::from(vl) < network.vl_count {
                vls.assign(from, to.switch, vl);
            }
        }
    }
}

/// Each VL's turns: the spanning tree's first, and then the most used.
fn turns_in_use(network: &Network<'_>, plan: &Plan<'_>) -> Vec<AcyclicCdg> {
    let (graph, mut users) = (network.graph, plan.turn_users(network));
    for (link, onward) in network.spanning_tree.turns(graph) {
        users[0][network.turns.of(link, onward)] = u32::MAX;
    }
    let acyclic = |users: Vec<u32>| {
        let users_of = |&(link, onward): &(usize, usize)| users[network.turns.of(link, onward)];
        let mut turns: Vec<_> = TurnIndex::all(graph).filter(|turn| users_of(turn) > 0).collect();
        turns.sort_by_key(|turn| Reverse(users_of(turn)));
        AcyclicCdg::with_turns(graph, &turns)
    };
    users.into_par_iter().map(acyclic).collect()
}

/// Takes the turns of a route that joins `tree` by `link`, if they close no cycle on its VL.
fn admit(
    network: &Network<'_>,
    vls: &VlAssignment,
    turns: &mut [AcyclicCdg],
    tree: &RouteTree,
    link: usize,
) -> bool {
    let ends = &network.graph.links()[link];
    let vl = vls.between(tree.root(), ends.from);
    turns[usize::from(vl)].take_all(tree.turns_after(link, ends.to))
}

fn place_broken_routes(
    network: &Network<'_>,
    plan: &mut Plan<'_>,
    turns: &mut [AcyclicCdg],
) -> Result<(), RouteError> {
    let (graph, mut search) = (network.graph, Dijkstra::new(network.graph));
    for lid_offset in 0..lid_offsets(plan) {
        let mut loads = plan.loads(network, lid_offset);
        for bundle in plan.bundles.iter_mut().flatten().filter(|b| b.lid_offset == lid_offset) {
            if bundle.tree.stranded(graph).next().is_some() {
                network.job.should_stop()?;
                let weight = bundle.weight();
                let price = |link| network.price(link, loads[link], 0.0).into();
                let mut tree = bundle.tree.clone();
                search.grow(&mut tree, price, |tree, link| {
                    admit(network, &plan.vls, turns, tree, link)
                });
                bundle.tree.add_load(graph, -weight, &mut loads);
                tree.add_load(graph, weight, &mut loads);
                bundle.tree = tree;
            }
        }
    }
    Ok(())
}

fn lid_offsets(plan: &Plan<'_>) -> usize {
    plan.bundles.iter().flatten().map(|bundle| bundle.lid_offset + 1).max().unwrap_or(0)
}
