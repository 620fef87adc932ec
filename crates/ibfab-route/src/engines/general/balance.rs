//! Evens the load once the link orders are fixed, down to single hosts and single LIDs.

use super::Network;
use super::batches::in_batches;
use super::bundle::Bundle;
use super::plan::Plan;
use super::reroute::{Rerouter, TurnPenalty};
use super::vl_assignment::VlAssignment;
use crate::RouteError;
use crate::algorithms::{Dijkstra, RouteTree};

/// The work of one pass over all hosts' bundles, in looks at a link. Where a bundle for each host
/// would take more, hosts share; there are then so many bundles that each is a small part of a load.
const BUDGET: usize = 200_000_000;

/// How often each switch reconsiders each of its routes at each stage, if the budget allows.
const PASSES: usize = 3;

/// Gives each host routes of its own to its base LID.
pub(super) fn split_and_balance(
    network: &Network<'_>,
    plan: &mut Plan<'_>,
) -> Result<(), RouteError> {
    balance(network, plan, 0)?;
    plan.bundles.iter_mut().for_each(|bundles| split(bundles, network.passes_within(BUDGET)));
    if has_spines(network) {
        reroute_host_by_host(network, plan)?;
    }
    balance(network, plan, 0)
}

/// Gives each port's further LIDs routes that keep away from those of its earlier ones.
pub(super) fn add_further_lids(
    network: &Network<'_>,
    plan: &mut Plan<'_>,
) -> Result<(), RouteError> {
    let lids_per_port = network.graph.destinations().iter().map(|to| to.lids.len()).max();
    for lid_offset in 1..lids_per_port.unwrap_or(0) {
        for bundles in &mut plan.bundles {
            let base = bundles.iter().filter(|bundle| bundle.lid_offset == 0);
            let copies: Vec<_> = base.map(|base| Bundle { lid_offset, ..base.clone() }).collect();
            bundles.extend(copies);
        }
        balance(network, plan, lid_offset)?;
    }
    Ok(())
}

/// Improves the routes to one LID of each port, with no turn against the orders. Each LID is
/// balanced by itself, as a job may use any one of them alone.
pub(super) fn balance(
    network: &Network<'_>,
    plan: &mut Plan<'_>,
    lid_offset: usize,
) -> Result<(), RouteError> {
    let mut loads = plan.loads(network, lid_offset);
    let improve = |bundles: &mut Vec<Bundle<'_>>, loads: &mut [f32]| {
        let lower_count = bundles.partition_point(|bundle| bundle.lid_offset < lid_offset);
        let (lower, rest) = bundles.split_at_mut(lower_count);
        for bundle in rest.iter_mut().take_while(|bundle| bundle.lid_offset == lid_offset) {
            let port = bundle.destinations.first();
            let siblings =
                lower.iter().filter(|other| port.is_some_and(|p| other.destinations.contains(p)));
            let siblings: Vec<_> = siblings.map(|sibling| &sibling.tree).collect();
            let rerouter = Rerouter::new(network, &plan.vls, TurnPenalty::Prohibitive, loads);
            rerouter.avoiding(&siblings).improve(bundle);
        }
    };
    let passes = network.passes_within(BUDGET).clamp(1, PASSES);
    (0..passes).try_for_each(|_| in_batches(network, &mut plan.bundles, &mut loads, improve))
}

/// Splits a switch's one bundle into at most `most`, and no more than it has hosts.
fn split(bundles: &mut Vec<Bundle<'_>>, most: usize) {
    let destinations = std::mem::take(&mut bundles[0].destinations);
    let count = destinations.iter().filter(|to| to.is_host()).count().min(most).max(1);
    bundles.resize(count, bundles[0].clone());
    for (place, destination) in destinations.into_iter().enumerate() {
        bundles[place % count].destinations.push(destination);
    }
}

/// Whether a good part of the switches have no hosts, as in fabrics that are built of trees.
fn has_spines(network: &Network<'_>) -> bool {
    let graph = network.graph;
    8 * graph.switches().filter(|&switch| graph.hosts_at(switch) == 0).count()
        > graph.switch_count()
}

/// Routes the hosts afresh, one after another, each by the cheapest links.
///
/// All routes to a host then gather on one spine, where they do not compete, and the next host
/// takes another. Small moves do not find that arrangement.
fn reroute_host_by_host(network: &Network<'_>, plan: &mut Plan<'_>) -> Result<(), RouteError> {
    let mut loads = vec![0.0; network.graph.links().len()];
    in_batches(network, &mut plan.bundles, &mut loads, |bundles, loads| {
        let mut search = Dijkstra::new(network.graph);
        for bundle in bundles.iter_mut().filter(|bundle| bundle.weight() > 0.0) {
            bundle.tree = cheapest_routes(network, &plan.vls, loads, &bundle.tree, &mut search);
            bundle.tree.add_load(network.graph, bundle.weight(), loads);
        }
    })
}

/// A switch for which the cheapest routes leave no allowed turn keeps its route in `fallback`.
fn cheapest_routes(
    network: &Network<'_>,
    vls: &VlAssignment,
    loads: &[f32],
    fallback: &RouteTree,
    search: &mut Dijkstra<'_>,
) -> RouteTree {
    let graph = network.graph;
    let price = |link| network.price(link, loads[link], 0.0).into();
    let is_allowed = |tree: &RouteTree, link: usize| {
        let ends = &graph.links()[link];
        let order = &vls.orders[usize::from(vls.between(tree.root(), ends.from))];
        tree.turns_after(link, ends.to).all(|(link, onward)| order.allows(link, onward))
    };
    let mut kept = RouteTree::new(graph, fallback.root());
    loop {
        let mut tree = kept.clone();
        search.grow(&mut tree, price, is_allowed);
        if tree.stranded(graph).next().is_none() {
            return tree;
        }
        tree.stranded(graph).for_each(|switch| kept.copy_route(fallback, switch));
    }
}
