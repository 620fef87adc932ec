//! A short cut for a large grid on one VL: routes that take the axes in turn, and never pass the
//! point of a ring that lies opposite its root.
//!
//! That is at most twice the fair share on a whole grid, which negotiation does not reach on a large
//! one in any time. A missing cable spoils it, and then negotiation is better.

use rayon::prelude::*;

use super::Network;
use super::bundle::Bundle;
use super::negotiate::first_order;
use super::plan::Plan;
use super::vl_assignment::VlAssignment;
use crate::algorithms::RouteTree;

/// A grid is large if a round of negotiation takes more looks at a link than this.
const LARGE: usize = 500_000;

/// The worst load, over its fair share, up to which these routes are taken.
const TOLERATED_LOAD: f32 = 2.0;

/// One bundle for each switch, with no backward turn.
pub(super) fn in_axis_order<'a>(network: &Network<'a>) -> Option<Plan<'a>> {
    let graph = network.graph;
    if !network.is_grid() || network.vl_count > 1 || network.passes_within(LARGE) > 0 {
        return None;
    }
    let vls = VlAssignment::new(network, vec![first_order(network, 0)]);
    let bundles = graph.switches().into_par_iter().map(|root| {
        let tree = allowed_routes(network, &vls, root);
        let is_complete = tree.stranded(graph).next().is_none();
        is_complete.then(|| vec![Bundle::new(tree, graph.destinations_at(root).collect())])
    });
    let plan = Plan { bundles: bundles.collect::<Option<_>>()?, vls };
    (plan.worst_load(network) <= TOLERATED_LOAD).then_some(plan)
}

/// A breadth-first search from the root that takes no backward turn, and the lowest axis first.
fn allowed_routes(network: &Network<'_>, vls: &VlAssignment, root: usize) -> RouteTree {
    let graph = network.graph;
    let mut tree = RouteTree::new(graph, root);
    let (mut front, mut reached) = (vec![root], Vec::new());
    let mut best: Vec<Option<(usize, usize)>> = vec![None; graph.switch_count()];
    while !front.is_empty() {
        for next in front.drain(..) {
            for outward in graph.links_from(next).iter().filter(|link| !tree.contains(link.to)) {
                let (switch, link) = (outward.to, outward.reverse);
                if tree.link(next).is_none_or(|onward| vls.orders[0].allows(link, onward)) {
                    reached.extend(best[switch].is_none().then_some(switch));
                    let offer = (network.dimensions.axis(link), link);
                    best[switch] = Some(best[switch].map_or(offer, |known| known.min(offer)));
                }
            }
        }
        reached.iter().filter_map(|&at| best[at]).for_each(|(_, link)| tree.set_exit(graph, link));
        std::mem::swap(&mut front, &mut reached);
    }
    tree
}
