//! The load on each link during balancing, and the cost of adding routes to the link.
//!
//! A link's *load* is the number of routes between hosts that use it. Its *weighted load* is the
//! load divided by its capacity, so a link at half rate reaches the same weighted load with half
//! the routes.

use crate::{SwitchGraph, SwitchLink};

/// A route that takes a link 3% over the ceiling pays about as much as for two more hops.
const FIRST_PENALTY: f32 = 32.0;
/// By how much a link's penalty grows in each round that leaves it hot.
const PENALTY_GROWTH: f32 = 2.0;
/// Far above what any gain is worth, and far below what overflows.
const HIGHEST_PENALTY: f32 = 1e15;

#[derive(Clone, Copy, Debug)]
struct LinkState {
    load: u32,
    weight: f32,
    penalty: f32,
}

impl LinkState {
    #[inline]
    fn weighted_load(self) -> f32 {
        self.load as f32 * self.weight
    }
}

#[derive(Debug)]
pub(super) struct LinkCosts {
    links: Vec<LinkState>,
    /// The weighted load that balancing aims for.
    floor: f32,
    /// Weighted load above this pays penalty.
    ceiling: f32,
    /// Weighted load above this makes a link hot.
    hot_threshold: f32,
    tolerance: f32,
}

impl LinkCosts {
    pub(super) fn new(graph: &SwitchGraph, loads: &[u32], floor: f32, tolerance: f32) -> Self {
        let penalty = FIRST_PENALTY;
        let state = |(&load, link): (_, &SwitchLink)| LinkState {
            load,
            weight: link.capacity.recip(),
            penalty,
        };
        let links = loads.iter().zip(graph.links()).map(state).collect();
        Self { links, floor, ceiling: floor, hot_threshold: floor * tolerance, tolerance }
    }

    pub(super) fn worst(&self) -> f32 {
        self.links.iter().map(|link| link.weighted_load()).fold(0.0, f32::max)
    }

    pub(super) fn loads(&self) -> Vec<u32> {
        self.links.iter().map(|link| link.load).collect()
    }

    /// The square of the weighted load by which a link is over the floor, if that is more than is
    /// tolerated.
    pub(super) fn excess(&self, link: usize) -> f32 {
        (self.links[link].weighted_load() - self.floor * self.tolerance).max(0.0).powi(2)
    }

    /// Starts again from these loads, with the first penalties and ceiling.
    pub(super) fn reset(&mut self, graph: &SwitchGraph, loads: &[u32]) {
        *self = Self::new(graph, loads, self.floor, self.tolerance);
    }

    /// Sets the ceiling for another round, in which the links that are still hot cost more.
    pub(super) fn aim_for(&mut self, weighted_load: f32) {
        self.ceiling = weighted_load.max(self.floor);
        self.hot_threshold = self.ceiling * self.tolerance;
        for link in self.links.iter_mut().filter(|link| link.weighted_load() > self.hot_threshold) {
            link.penalty = (link.penalty * PENALTY_GROWTH).min(HIGHEST_PENALTY);
        }
    }

    /// Makes every link that is in use hot, for one round.
    pub(super) fn mark_all_hot(&mut self) {
        self.hot_threshold = 0.0;
    }

    #[inline]
    pub(super) fn is_hot(&self, link: usize) -> bool {
        self.links[link].weighted_load() > self.hot_threshold
    }

    #[inline]
    pub(super) fn would_be_penalised(&self, link: usize, routes: u32) -> bool {
        let LinkState { load, weight, .. } = self.links[link];
        (load + routes) as f32 * weight > self.ceiling
    }

    #[inline]
    pub(super) fn add(&mut self, link: usize, routes: u32) {
        self.links[link].load += routes;
    }

    #[inline]
    pub(super) fn remove(&mut self, link: usize, routes: u32) {
        self.links[link].load -= routes;
    }

    /// The cost, for each route, of adding `routes` to a link on which `same_lid` routes go to the
    /// same LID.
    ///
    /// A host receives one flow at a time, so routes to the same LID never compete. All other
    /// routes on the link do, and counting them keeps random traffic fast. The penalty, on the
    /// square of the weighted load above the ceiling, keeps the worst link down.
    #[inline]
    pub(super) fn cost(&self, link: usize, routes: u32, same_lid: u32) -> f32 {
        let state = self.links[link];
        // The route itself counts, so that of two idle paths the shorter wins.
        let competing = (state.load - same_lid + 1) as f32 * state.weight;
        let added = routes as f32 * state.weight;
        let excess_after = state.weighted_load() + added - self.ceiling;
        if excess_after <= 0.0 {
            return competing;
        }
        let excess_before = (excess_after - added).max(0.0);
        competing
            + state.penalty * (excess_after * excess_after - excess_before * excess_before) / added
    }
}
