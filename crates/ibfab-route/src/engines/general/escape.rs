//! Ends the last conflicts, by moving routes that no VL allows onto escape routes on VL 0.

use super::Network;
use super::plan::Plan;
use crate::RouteError;
use crate::algorithms::RouteTree;

/// Afterwards every switch has a route to every bundle, and none turns backwards on its VL.
///
/// An escape route drags along the routes that pass through it, which may then need one too. That
/// ends, since an exit only ever changes to its escape, and a tree of escapes is allowed.
pub(super) fn resolve_conflicts(
    network: &Network<'_>,
    plan: &mut Plan<'_>,
) -> Result<(), RouteError> {
    let order = plan.vls.orders[0].links();
    let mut escapes = vec![None; network.graph.switch_count()];
    let mut escape = |tree: &mut RouteTree, from| {
        let root = tree.root();
        tree.copy_route(
            escapes[root].get_or_insert_with(|| escape_routes(network, &order, root)),
            from,
        );
    };

    for bundle in plan.bundles.iter_mut().flatten() {
        for switch in bundle.tree.stranded(network.graph).collect::<Vec<_>>() {
            escape(&mut bundle.tree, switch);
        }
    }
    loop {
        network.job.should_stop()?;
        let without_vl = plan.vls.reassign_pairs(network, &plan.bundles);
        if without_vl.is_empty() {
            return Ok(());
        }
        for [one, other] in without_vl {
            for (from, to) in [(one, other), (other, one)] {
                for tree in plan.bundles[to].iter_mut().map(|bundle| &mut bundle.tree) {
                    if !tree
                        .turns(from)
                        .all(|(link, onward)| plan.vls.orders[0].allows(link, onward))
                    {
                        escape(tree, from);
                    }
                }
            }
        }
    }
}

/// Routes to `root` that follow `order`, in which each switch takes the last link that it can.
///
/// That leaves the most choice to the switches before it, so these routes reach every switch that
/// any would. The spanning tree's turns are always allowed, so they reach all.
fn escape_routes(network: &Network<'_>, order: &[usize], root: usize) -> RouteTree {
    let mut tree = RouteTree::new(network.graph, root);
    for &link in order.iter().rev() {
        let ends = &network.graph.links()[link];
        if tree.contains(ends.to) && !tree.contains(ends.from) {
            tree.set_exit(network.graph, link);
        }
    }
    tree
}
