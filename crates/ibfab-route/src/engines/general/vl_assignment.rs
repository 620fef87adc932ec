//! Which turns each VL forbids, and which VL each pair of switches uses.

use rayon::prelude::*;

use super::Network;
use super::bundle::Bundle;
use super::link_order::LinkOrder;
use crate::algorithms::{RouteTree, TurnIndex};

/// A set of VLs, one bit each.
pub(super) type VlSet = u8;

/// All routes between two switches and their hosts use one VL, in both directions, because the
/// passive side of a connection answers on the SL that the active side was given.
#[derive(Clone)]
pub(super) struct VlAssignment {
    pub(super) orders: Vec<LinkOrder>,
    /// For each turn, the VLs on which it leads backwards.
    forbidding: Vec<VlSet>,
    /// A symmetric matrix.
    of_pair: Vec<Vec<u8>>,
}

impl VlAssignment {
    /// Every pair starts on VL 0.
    pub(super) fn new(network: &Network<'_>, orders: Vec<LinkOrder>) -> Self {
        let switches = network.graph.switch_count();
        let mut vls =
            Self { orders, forbidding: Vec::new(), of_pair: vec![vec![0; switches]; switches] };
        vls.apply_orders(network);
        vls
    }

    /// Call this when the orders have changed.
    pub(super) fn apply_orders(&mut self, network: &Network<'_>) {
        self.forbidding = vec![0; network.turns.count()];
        for (vl, order) in self.orders.iter().enumerate() {
            TurnIndex::all(network.graph).enumerate().for_each(|(turn, (link, onward))| {
                self.forbidding[turn] |= VlSet::from(!order.allows(link, onward)) << vl;
            });
        }
    }

    #[inline]
    pub(super) fn forbidding(&self, turn: usize) -> VlSet {
        self.forbidding[turn]
    }

    #[inline]
    pub(super) fn between(&self, one: usize, other: usize) -> u8 {
        self.of_pair[one][other]
    }

    pub(super) fn assign(&mut self, one: usize, other: usize, vl: u8) {
        (self.of_pair[one][other], self.of_pair[other][one]) = (vl, vl);
    }

    /// For each switch, the VLs on which its route in `tree` turns backwards somewhere.
    pub(super) fn forbidding_routes(&self, network: &Network<'_>, tree: &RouteTree) -> Vec<VlSet> {
        let mut forbidding = vec![0; network.graph.switch_count()];
        for (switch, link, next) in tree.hops_downstream().into_iter().rev() {
            if let Some(onward) = tree.link(next) {
                forbidding[switch] =
                    forbidding[next] | self.forbidding[network.turns.of(link, onward)];
            }
        }
        forbidding
    }

    /// Whether some route of `tree` turns backwards on the VL that it uses.
    pub(super) fn forbids_a_route(&self, network: &Network<'_>, tree: &RouteTree) -> bool {
        let forbidding = self.forbidding_routes(network, tree);
        forbidding.iter().zip(&self.of_pair[tree.root()]).any(|(vls, vl)| vls >> vl & 1 == 1)
    }

    /// Moves each pair whose VL forbids one of its routes to the first VL that forbids none.
    /// Returns the pairs for which there is no such VL.
    pub(super) fn reassign_pairs(
        &mut self,
        network: &Network<'_>,
        bundles: &[Vec<Bundle<'_>>],
    ) -> Vec<[usize; 2]> {
        let forbidding_towards = |bundles: &Vec<Bundle<'_>>| {
            let each = bundles.iter().map(|bundle| self.forbidding_routes(network, &bundle.tree));
            each.reduce(|all, more| all.iter().zip(more).map(|(all, more)| all | more).collect())
        };
        let forbidding: Vec<_> = bundles.par_iter().filter_map(forbidding_towards).collect();

        let mut without_vl = Vec::new();
        for one in network.graph.switches() {
            for other in 0..one {
                let forbidding = forbidding[one][other] | forbidding[other][one];
                if forbidding & 1 << self.between(one, other) != 0 {
                    match (0..).take(self.orders.len()).find(|vl| forbidding & 1 << vl == 0) {
                        Some(vl) => self.assign(one, other, vl),
                        None => without_vl.push([one, other]),
                    }
                }
            }
        }
        without_vl
    }
}
