//! The local move that improves routes: one switch takes another exit, and its whole subtree follows.

use super::Network;
use super::bundle::Bundle;
use super::plan::Subtree;
use super::vl_assignment::{VlAssignment, VlSet};
use crate::algorithms::RouteTree;
use crate::algorithms::Shifts;

/// The weight of routes that carry no traffic between hosts: enough to keep them short.
const LEAST_WEIGHT: f32 = 0.01;

/// The price of a link that the route to another LID of the same port takes too: a long detour.
const SHARING_PRICE: f32 = 20.0;

/// A route is taken to cost at least this share of its estimate.
const ESTIMATE_MARGIN: f32 = 0.85;

/// What a route pays for a turn that its VL forbids.
#[derive(Clone, Copy)]
pub(super) enum TurnPenalty<'a> {
    /// `rate` times the turn's entry in `history`.
    Negotiated {
        rate: f32,
        history: &'a [f32],
    },
    Prohibitive,
}

/// Improves the routes of one bundle.
pub(super) struct Rerouter<'a> {
    network: &'a Network<'a>,
    vls: &'a VlAssignment,
    penalty: TurnPenalty<'a>,
    loads: &'a mut [f32],
    /// The trees of the lower LIDs of the same ports.
    siblings: &'a [&'a RouteTree],
    weight: f32,
    subtrees: Vec<Subtree>,
    /// What each switch's route was like when last seen. It serves only to skip hopeless moves.
    estimates: Vec<Estimate>,
    /// The links into the switch now being moved, with the switches that they come from.
    children: Vec<(usize, usize)>,
    /// The links of its routes in `siblings`.
    sibling_links: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct Estimate {
    price: f32,
    forbidding: VlSet,
}

impl<'a> Rerouter<'a> {
    pub(super) fn new(
        network: &'a Network<'a>,
        vls: &'a VlAssignment,
        penalty: TurnPenalty<'a>,
        loads: &'a mut [f32],
    ) -> Self {
        let (subtrees, estimates, children, sibling_links) = Default::default();
        let (siblings, weight) = (&[], 0.0);
        Self {
            network,
            vls,
            penalty,
            loads,
            siblings,
            weight,
            subtrees,
            estimates,
            children,
            sibling_links,
        }
    }

    /// Keeps the routes away from the links that they have in these trees.
    pub(super) fn avoiding(self, siblings: &'a [&'a RouteTree]) -> Self {
        Self { siblings, ..self }
    }

    /// Lets each switch take its best exit, from the root outwards.
    pub(super) fn improve(mut self, bundle: &mut Bundle<'_>) {
        self.weight = bundle.weight();
        let tree = &mut bundle.tree;
        let hops = tree.hops_downstream();
        self.subtrees = Subtree::of_tree(self.network, self.vls, tree.root(), &hops);
        self.estimates = vec![Estimate::default(); self.subtrees.len()];
        hops.iter().rev().for_each(|&(switch, ..)| self.estimate(tree, switch));

        for &(switch, current, _) in hops.iter().rev() {
            self.estimate(tree, switch);
            if bundle.pinned.contains(switch) || !self.may_gain(tree, switch, current) {
                continue;
            }
            self.remove_subtree_load(tree, switch);
            tree.set_exit(self.network.graph, self.best_exit(tree, switch, current));
            self.add_subtree_load(tree, switch);
            self.estimate(tree, switch);
        }
    }

    /// Lets each switch whose routes take the busiest link of some shift look for another exit.
    ///
    /// The bundle's hosts have these `ranks`. No link's utilisation is raised above `ceiling`.
    pub(super) fn improve_shifts(
        mut self,
        bundle: &mut Bundle<'_>,
        ranks: &[usize],
        shifts: &mut Shifts,
        price: f32,
        ceiling: f32,
    ) {
        let graph = self.network.graph;
        self.weight = bundle.weight();
        let tree = &mut bundle.tree;
        let hops = tree.hops_downstream();
        self.subtrees = Subtree::of_tree(self.network, self.vls, tree.root(), &hops);
        let (mut places, mut sources) = (Vec::new(), Vec::new());
        for &(switch, current, _) in &hops {
            self.children.clear();
            self.children.extend(tree.children(graph, switch));
            places.clear();
            sources.push(switch);
            while let Some(source) = sources.pop() {
                ranks.iter().for_each(|&rank| shifts.push_places(source, rank, &mut places));
                if self.subtrees[source].switches_on(VlSet::MAX) > 1 {
                    sources.extend(tree.children(graph, source).map(|(_, from)| from));
                }
            }
            if !tree.route(switch).any(|(link, _)| shifts.is_busiest(link, &places)) {
                continue;
            }
            self.remove_subtree_load(tree, switch);
            tree.route(switch).for_each(|(link, _)| shifts.remove(link, &places));

            let (subtree, mut best) = (&self.subtrees[switch], (current, f32::INFINITY));
            let (routes, price) = (subtree.hosts * self.weight, price * self.scale(subtree));
            let others = graph.link_indices(switch).filter(|&link| link != current);
            for exit in [current].into_iter().chain(others) {
                let mut cost = self.cost(tree, exit, best.1);
                let onward = tree.route(graph.links()[exit].to).map(|(link, _)| link);
                for link in [exit].into_iter().chain(onward) {
                    if cost < best.1 {
                        let fits =
                            self.network.utilisation(link, self.loads[link] + routes) <= ceiling;
                        cost +=
                            if fits { price * shifts.cost(link, &places) } else { f32::INFINITY };
                    }
                }
                best = if cost < best.1 { (exit, cost) } else { best };
            }
            tree.set_exit(graph, best.0);
            tree.route(switch).for_each(|(link, _)| shifts.add(link, &places));
            self.add_subtree_load(tree, switch);
        }
    }

    #[inline]
    fn estimate(&mut self, tree: &RouteTree, switch: usize) {
        if let Some((link, next)) = tree.exit(switch) {
            self.estimates[switch] = self.estimate_by(tree, link, next, 0.0);
        }
    }

    #[inline(always)]
    fn estimate_by(&self, tree: &RouteTree, link: usize, next: usize, extra: f32) -> Estimate {
        let turn = tree.link(next).map(|onward| self.network.turns.of(link, onward));
        let rest = self.estimates[next];
        Estimate {
            price: rest.price + self.network.price(link, self.loads[link] + extra, 0.0),
            forbidding: rest.forbidding | turn.map_or(0, |turn| self.vls.forbidding(turn)),
        }
    }

    /// Whether a move is worth pricing: the switch pays penalties, or another exit looks cheaper.
    fn may_gain(&mut self, tree: &RouteTree, switch: usize, current: usize) -> bool {
        let (graph, subtree, own) =
            (self.network.graph, &self.subtrees[switch], self.estimates[switch]);
        let is_penalised = |vls, subtree: &Subtree| vls != 0 && subtree.switches_on(vls) > 0;
        let routes = subtree.hosts * self.weight;
        let mut may_gain = !self.siblings.is_empty() || is_penalised(own.forbidding, subtree);
        self.children.clear();
        for (link, ends) in graph.link_indices(switch).zip(graph.links_from(switch)) {
            if tree.link(ends.to) == Some(ends.reverse) {
                self.children.push((ends.reverse, ends.to));
                let forbidding = self.vls.forbidding(self.network.turns.of(ends.reverse, current));
                may_gain |= is_penalised(forbidding, &self.subtrees[ends.to]);
                continue;
            }
            // Pricing every exit is quicker than a branch that would skip half of them at random.
            let price = self.network.price(link, self.loads[link] + routes, 0.0);
            if self.estimates[ends.to].price + price < own.price && !may_gain && link != current {
                let other = self.estimate_by(tree, link, ends.to, routes);
                let least_penalty = self.least_penalty(other.forbidding, subtree);
                may_gain = (own.price - other.price) * self.scale(subtree) > least_penalty;
            }
        }
        may_gain
    }

    fn best_exit(&mut self, tree: &RouteTree, switch: usize, current: usize) -> usize {
        self.sibling_links.clear();
        let sibling_routes = self.siblings.iter().flat_map(|sibling| sibling.route(switch));
        self.sibling_links.extend(sibling_routes.map(|(link, _)| link));

        let mut best = (current, self.cost(tree, current, f32::INFINITY));
        for link in self.network.graph.link_indices(switch).filter(|&link| link != current) {
            if self.is_hopeless(tree, link, best.1) {
                continue;
            }
            let cost = self.cost(tree, link, best.1);
            if cost < best.1 {
                best = (link, cost);
            }
        }
        best.0
    }

    /// Whether the estimate for an exit is so far above `limit` that it need not be priced.
    #[inline]
    fn is_hopeless(&self, tree: &RouteTree, exit: usize, limit: f32) -> bool {
        let ends = &self.network.graph.links()[exit];
        let (subtree, estimate) =
            (&self.subtrees[ends.from], self.estimate_by(tree, exit, ends.to, 0.0));
        let price = estimate.price * self.scale(subtree);
        price * ESTIMATE_MARGIN + self.least_penalty(estimate.forbidding, subtree) > limit
    }

    /// What a switch's subtree would pay by way of `exit`. It is infinite if the route would come
    /// back to the switch, and may be if it is more than `limit`.
    #[inline]
    fn cost(&self, tree: &RouteTree, exit: usize, limit: f32) -> f32 {
        let ends = &self.network.graph.links()[exit];
        let subtree = &self.subtrees[ends.from];
        let (scale, midway) = (self.scale(subtree), subtree.hosts * self.weight / 2.0);
        let (mut link, mut next, mut companions, mut cost) = (exit, ends.to, 0.0, 0.0);
        loop {
            let price = self.network.price(link, self.loads[link] + midway, companions);
            cost += scale * (price + self.sharing_price(link));
            if next == ends.from || cost > limit {
                return f32::INFINITY;
            }
            let Some((onward, after)) = tree.exit(next) else { break };
            cost += self.penalty(link, onward, subtree);
            (link, next, companions) = (onward, after, self.subtrees[next].hosts);
        }
        let penalties = self
            .children
            .iter()
            .map(|&(link, from)| self.penalty(link, exit, &self.subtrees[from]));
        cost + penalties.sum::<f32>() + scale * self.relay_price(tree, ends.to)
    }

    /// Prices count once for each average pair of switches in a subtree.
    #[inline]
    fn scale(&self, subtree: &Subtree) -> f32 {
        (subtree.hosts * self.weight / self.network.routes_per_pair).max(LEAST_WEIGHT)
    }

    /// A switch that shares its exit with a sibling can hardly leave it once others depend on it.
    /// This price gathers detours on few such switches, and leaves the rest free to move.
    #[inline]
    fn relay_price(&self, tree: &RouteTree, relay: usize) -> f32 {
        let shares =
            |sibling: &&RouteTree| tree.link(relay).is_some_and(|l| sibling.link(relay) == Some(l));
        let is_alone = || self.subtrees[relay].switches_on(VlSet::MAX) == 1;
        if self.siblings.iter().any(shares) && is_alone() { SHARING_PRICE / 4.0 } else { 0.0 }
    }

    #[inline]
    fn sharing_price(&self, link: usize) -> f32 {
        match self.sibling_links.iter().filter(|&&taken| taken == link).count() {
            0 => 0.0,
            sharers => SHARING_PRICE + sharers as f32,
        }
    }

    #[inline]
    fn penalty(&self, link: usize, onward: usize, subtree: &Subtree) -> f32 {
        let turn = self.network.turns.of(link, onward);
        let least = self.least_penalty(self.vls.forbidding(turn), subtree);
        match self.penalty {
            TurnPenalty::Negotiated { history, .. } if least > 0.0 => least * history[turn],
            _ => least,
        }
    }

    /// The penalty for one turn that has no history and that these VLs forbid.
    #[inline]
    fn least_penalty(&self, forbidding: VlSet, subtree: &Subtree) -> f32 {
        let sources = if forbidding == 0 { 0 } else { subtree.switches_on(forbidding) };
        match self.penalty {
            TurnPenalty::Negotiated { rate, .. } => rate * f32::from(sources),
            TurnPenalty::Prohibitive if sources > 0 => f32::INFINITY,
            TurnPenalty::Prohibitive => 0.0,
        }
    }

    /// Takes the load of a switch's subtree off the switch's route.
    fn remove_subtree_load(&mut self, tree: &RouteTree, switch: usize) {
        let subtree = self.subtrees[switch];
        for (link, next) in tree.route(switch) {
            self.loads[link] -= subtree.hosts * self.weight;
            self.subtrees[next] -= subtree;
        }
    }

    /// Puts the load of a switch's subtree on the switch's route.
    fn add_subtree_load(&mut self, tree: &RouteTree, switch: usize) {
        let subtree = self.subtrees[switch];
        for (link, next) in tree.route(switch) {
            self.loads[link] += subtree.hosts * self.weight;
            self.subtrees[next] += subtree;
        }
    }
}
