//! Virtual lanes: which turns each forbids, and which one each pair of switches uses.

use rayon::prelude::*;

use super::Network;
use super::order::LinkOrder;
use super::plan::Bundle;
use crate::algorithms::{RouteTree, TurnIndex};

/// A set of lanes, one bit each.
pub(super) type LaneSet = u8;

/// All routes between two switches and their hosts use one lane, in both directions, because the
/// passive side of a connection answers on the SL that the active side was given.
#[derive(Clone)]
pub(super) struct Lanes {
    pub(super) orders: Vec<LinkOrder>,
    /// For each turn, the lanes on which it leads backwards.
    closed: Vec<LaneSet>,
    /// A symmetric matrix.
    of_pair: Vec<Vec<u8>>,
}

impl Lanes {
    /// Every pair starts on lane 0.
    pub(super) fn new(network: &Network<'_>, orders: Vec<LinkOrder>) -> Self {
        let switches = network.graph.switch_count();
        let mut lanes =
            Self { orders, closed: Vec::new(), of_pair: vec![vec![0; switches]; switches] };
        lanes.apply_orders(network);
        lanes
    }

    /// Call this when the orders have changed.
    pub(super) fn apply_orders(&mut self, network: &Network<'_>) {
        self.closed = vec![0; network.turns.count()];
        for (lane, order) in self.orders.iter().enumerate() {
            TurnIndex::all(network.graph).enumerate().for_each(|(turn, (link, onward))| {
                self.closed[turn] |= LaneSet::from(!order.allows(link, onward)) << lane;
            });
        }
    }

    #[inline]
    pub(super) fn closed(&self, turn: usize) -> LaneSet {
        self.closed[turn]
    }

    #[inline]
    pub(super) fn between(&self, one: usize, other: usize) -> u8 {
        self.of_pair[one][other]
    }

    pub(super) fn assign(&mut self, one: usize, other: usize, lane: u8) {
        (self.of_pair[one][other], self.of_pair[other][one]) = (lane, lane);
    }

    /// For each switch, the lanes on which its route in `tree` turns backwards somewhere.
    pub(super) fn closed_to_routes(&self, network: &Network<'_>, tree: &RouteTree) -> Vec<LaneSet> {
        let mut closed = vec![0; network.graph.switch_count()];
        for (switch, link, next) in tree.hops_downstream().into_iter().rev() {
            if let Some(onward) = tree.link(next) {
                closed[switch] = closed[next] | self.closed[network.turns.of(link, onward)];
            }
        }
        closed
    }

    /// Moves each pair whose lane forbids one of its routes to the first lane that forbids none.
    /// Returns the pairs for which there is no such lane.
    pub(super) fn rehouse(
        &mut self,
        network: &Network<'_>,
        bundles: &[Vec<Bundle<'_>>],
    ) -> Vec<[usize; 2]> {
        let closed_towards = |bundles: &Vec<Bundle<'_>>| {
            let each = bundles.iter().map(|bundle| self.closed_to_routes(network, &bundle.tree));
            each.reduce(|all, more| all.iter().zip(more).map(|(all, more)| all | more).collect())
        };
        let closed: Vec<_> = bundles.par_iter().filter_map(closed_towards).collect();

        let mut homeless = Vec::new();
        for one in network.graph.switches() {
            for other in 0..one {
                let closed = closed[one][other] | closed[other][one];
                if closed & 1 << self.between(one, other) != 0 {
                    match (0..).take(self.orders.len()).find(|lane| closed & 1 << lane == 0) {
                        Some(lane) => self.assign(one, other, lane),
                        None => homeless.push([one, other]),
                    }
                }
            }
        }
        homeless
    }
}
