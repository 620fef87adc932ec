//! The one move that improves routes: a switch takes another exit, with all that passes through it.

use super::Network;
use super::lanes::{LaneSet, Lanes};
use super::plan::{Bundle, Stream};
use crate::algorithms::RouteTree;
use crate::algorithms::Shifts;

/// The weight of routes that carry no traffic between hosts: enough to keep them short.
const LEAST_WEIGHT: f32 = 0.01;

/// The price of a link that the route to another LID of the same port takes too: a long detour.
const SHARING_PRICE: f32 = 20.0;

/// A route is taken to cost at least this share of its estimate.
const TRUST_IN_ESTIMATES: f32 = 0.85;

/// What a route pays for a turn that its lane forbids.
#[derive(Clone, Copy)]
pub(super) enum Fine<'a> {
    /// `rate` times the turn's entry in `record`.
    Of {
        rate: f32,
        record: &'a [f32],
    },
    Unaffordable,
}

/// Improves the routes of one bundle.
pub(super) struct Rerouter<'a> {
    network: &'a Network<'a>,
    lanes: &'a Lanes,
    fine: Fine<'a>,
    loads: &'a mut [f32],
    /// The trees of the lower LIDs of the same ports.
    siblings: &'a [&'a RouteTree],
    weight: f32,
    streams: Vec<Stream>,
    /// What each switch's route was like when last seen. It serves only to skip hopeless moves.
    estimates: Vec<Estimate>,
    /// The links into the switch now being moved, with the switches that they come from.
    tributaries: Vec<(usize, usize)>,
    /// The links of its routes in `siblings`.
    sibling_links: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct Estimate {
    price: f32,
    closed: LaneSet,
}

impl<'a> Rerouter<'a> {
    pub(super) fn new(
        network: &'a Network<'a>,
        lanes: &'a Lanes,
        fine: Fine<'a>,
        loads: &'a mut [f32],
    ) -> Self {
        let (streams, estimates, tributaries, sibling_links) = Default::default();
        let (siblings, weight) = (&[], 0.0);
        Self {
            network,
            lanes,
            fine,
            loads,
            siblings,
            weight,
            streams,
            estimates,
            tributaries,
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
        self.streams = Stream::of_tree(self.network, self.lanes, tree.root(), &hops);
        self.estimates = vec![Estimate::default(); self.streams.len()];
        hops.iter().rev().for_each(|&(switch, ..)| self.estimate(tree, switch));

        for &(switch, current, _) in hops.iter().rev() {
            self.estimate(tree, switch);
            if bundle.pinned.contains(switch) || !self.may_gain(tree, switch, current) {
                continue;
            }
            self.lift_stream(tree, switch);
            tree.set_exit(self.network.graph, self.best_exit(tree, switch, current));
            self.lay_stream(tree, switch);
            self.estimate(tree, switch);
        }
    }

    /// Lets each switch whose routes take the busiest link of some shift look for another exit.
    ///
    /// The bundle's hosts have these `ranks`. No link's utilisation is raised above `ceiling`.
    pub(super) fn spare_shifts(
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
        self.streams = Stream::of_tree(self.network, self.lanes, tree.root(), &hops);
        let (mut places, mut sources) = (Vec::new(), Vec::new());
        for &(switch, current, _) in &hops {
            self.tributaries.clear();
            self.tributaries.extend(tree.tributaries(graph, switch));
            places.clear();
            sources.push(switch);
            while let Some(source) = sources.pop() {
                ranks.iter().for_each(|&rank| shifts.push_places(source, rank, &mut places));
                if self.streams[source].switches_on(LaneSet::MAX) > 1 {
                    sources.extend(tree.tributaries(graph, source).map(|(_, from)| from));
                }
            }
            if !tree.route(switch).any(|(link, _)| shifts.is_busiest(link, &places)) {
                continue;
            }
            self.lift_stream(tree, switch);
            tree.route(switch).for_each(|(link, _)| shifts.remove(link, &places));

            let (stream, mut best) = (&self.streams[switch], (current, f32::INFINITY));
            let (routes, price) = (stream.hosts * self.weight, price * self.scale(stream));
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
            self.lay_stream(tree, switch);
        }
    }

    #[inline]
    fn estimate(&mut self, tree: &RouteTree, switch: usize) {
        if let Some((link, next)) = tree.exit(switch) {
            self.estimates[switch] = self.estimate_by(tree, link, next, 0.0);
        }
    }

    #[inline]
    fn estimate_by(&self, tree: &RouteTree, link: usize, next: usize, extra: f32) -> Estimate {
        let turn = tree.link(next).map(|onward| self.network.turns.of(link, onward));
        let rest = self.estimates[next];
        Estimate {
            price: rest.price + self.network.price(link, self.loads[link] + extra, 0.0),
            closed: rest.closed | turn.map_or(0, |turn| self.lanes.closed(turn)),
        }
    }

    /// Whether a move is worth pricing: the switch pays fines, or another exit looks cheaper.
    fn may_gain(&mut self, tree: &RouteTree, switch: usize, current: usize) -> bool {
        let (graph, stream, own) =
            (self.network.graph, &self.streams[switch], self.estimates[switch]);
        let is_fined = |lanes, stream: &Stream| lanes != 0 && stream.switches_on(lanes) > 0;
        let mut may_gain = !self.siblings.is_empty() || is_fined(own.closed, stream);
        self.tributaries.clear();
        for (link, ends) in graph.link_indices(switch).zip(graph.links_from(switch)) {
            if tree.link(ends.to) == Some(ends.reverse) {
                self.tributaries.push((ends.reverse, ends.to));
                let closed = self.lanes.closed(self.network.turns.of(ends.reverse, current));
                may_gain |= is_fined(closed, &self.streams[ends.to]);
            } else if !may_gain && link != current && self.estimates[ends.to].price < own.price {
                let other = self.estimate_by(tree, link, ends.to, stream.hosts * self.weight);
                let least_fine = self.least_fine(other.closed, stream);
                may_gain = (own.price - other.price) * self.scale(stream) > least_fine;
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
        let (stream, estimate) =
            (&self.streams[ends.from], self.estimate_by(tree, exit, ends.to, 0.0));
        let price = estimate.price * self.scale(stream);
        price * TRUST_IN_ESTIMATES + self.least_fine(estimate.closed, stream) > limit
    }

    /// What a switch's stream would pay by way of `exit`. It is infinite if the route would come
    /// back to the switch, and may be if it is more than `limit`.
    #[inline]
    fn cost(&self, tree: &RouteTree, exit: usize, limit: f32) -> f32 {
        let ends = &self.network.graph.links()[exit];
        let stream = &self.streams[ends.from];
        let (scale, midway) = (self.scale(stream), stream.hosts * self.weight / 2.0);
        let (mut link, mut next, mut companions, mut cost) = (exit, ends.to, 0.0, 0.0);
        loop {
            let price = self.network.price(link, self.loads[link] + midway, companions);
            cost += scale * (price + self.sharing_price(link));
            if next == ends.from || cost > limit {
                return f32::INFINITY;
            }
            let Some((onward, after)) = tree.exit(next) else { break };
            cost += self.fine(link, onward, stream);
            (link, next, companions) = (onward, after, self.streams[next].hosts);
        }
        let fines =
            self.tributaries.iter().map(|&(link, from)| self.fine(link, exit, &self.streams[from]));
        cost + fines.sum::<f32>() + scale * self.relay_price(tree, ends.to)
    }

    /// Prices count once for each average pair of switches in a stream.
    #[inline]
    fn scale(&self, stream: &Stream) -> f32 {
        (stream.hosts * self.weight / self.network.routes_per_pair).max(LEAST_WEIGHT)
    }

    /// A switch that shares its exit with a sibling can hardly leave it once others depend on it.
    /// This price gathers detours on few such switches, and leaves the rest free to move.
    #[inline]
    fn relay_price(&self, tree: &RouteTree, relay: usize) -> f32 {
        let shares =
            |sibling: &&RouteTree| tree.link(relay).is_some_and(|l| sibling.link(relay) == Some(l));
        let is_alone = || self.streams[relay].switches_on(LaneSet::MAX) == 1;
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
    fn fine(&self, link: usize, onward: usize, stream: &Stream) -> f32 {
        let turn = self.network.turns.of(link, onward);
        let least = self.least_fine(self.lanes.closed(turn), stream);
        match self.fine {
            Fine::Of { record, .. } if least > 0.0 => least * record[turn],
            _ => least,
        }
    }

    /// The fine for one turn that has a clean record and is closed on these lanes.
    #[inline]
    fn least_fine(&self, closed: LaneSet, stream: &Stream) -> f32 {
        let offenders = if closed == 0 { 0 } else { stream.switches_on(closed) };
        match self.fine {
            Fine::Of { rate, .. } => rate * f32::from(offenders),
            Fine::Unaffordable if offenders > 0 => f32::INFINITY,
            Fine::Unaffordable => 0.0,
        }
    }

    /// Takes a switch's stream off its route.
    fn lift_stream(&mut self, tree: &RouteTree, switch: usize) {
        let stream = self.streams[switch];
        for (link, next) in tree.route(switch) {
            self.loads[link] -= stream.hosts * self.weight;
            self.streams[next] -= stream;
        }
    }

    /// Puts a switch's stream on its route.
    fn lay_stream(&mut self, tree: &RouteTree, switch: usize) {
        let stream = self.streams[switch];
        for (link, next) in tree.route(switch) {
            self.loads[link] += stream.hosts * self.weight;
            self.streams[next] += stream;
        }
    }
}
