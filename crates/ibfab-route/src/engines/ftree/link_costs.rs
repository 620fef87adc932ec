//! The load on each link, and what it costs to add to it.
//!
//! A link's *load* is the number of routes between hosts that use it. Its *strain* is that load
//! over its capacity, so a link at half rate is as strained with half the routes.

use crate::{SwitchGraph, SwitchLink};

/// A route that takes a link 3% over the ceiling pays about as much as for two more hops.
const FIRST_TOLL: f32 = 32.0;
/// By how much a link's toll grows in each round that leaves it hot.
const TOLL_GROWTH: f32 = 2.0;
/// Far above what any gain is worth, and far below what overflows.
const HIGHEST_TOLL: f32 = 1e15;

#[derive(Clone, Copy, Debug)]
struct Gauge {
    load: u32,
    slowness: f32,
    toll: f32,
}

impl Gauge {
    #[inline]
    fn strain(self) -> f32 {
        self.load as f32 * self.slowness
    }
}

#[derive(Debug)]
pub(super) struct Gauges {
    links: Vec<Gauge>,
    /// No routing brings the worst strain under this, or would gain by it.
    floor: f32,
    /// Strain above this pays toll.
    ceiling: f32,
    /// Strain above this makes a link hot.
    alarm: f32,
    tolerance: f32,
}

impl Gauges {
    pub(super) fn new(graph: &SwitchGraph, loads: &[u32], floor: f32, tolerance: f32) -> Self {
        let toll = FIRST_TOLL;
        let gauge =
            |(&load, link): (_, &SwitchLink)| Gauge { load, slowness: link.capacity.recip(), toll };
        let links = loads.iter().zip(graph.links()).map(gauge).collect();
        Self { links, floor, ceiling: floor, alarm: floor * tolerance, tolerance }
    }

    pub(super) fn worst(&self) -> f32 {
        self.links.iter().map(|link| link.strain()).fold(0.0, f32::max)
    }

    pub(super) fn loads(&self) -> Vec<u32> {
        self.links.iter().map(|link| link.load).collect()
    }

    /// The square of the strain by which a link is over the floor, if that is more than is
    /// tolerated.
    pub(super) fn excess(&self, link: usize) -> f32 {
        (self.links[link].strain() - self.floor * self.tolerance).max(0.0).powi(2)
    }

    /// Starts again from these loads, with the first tolls and ceiling.
    pub(super) fn reset(&mut self, graph: &SwitchGraph, loads: &[u32]) {
        *self = Self::new(graph, loads, self.floor, self.tolerance);
    }

    /// Sets the ceiling for another round, in which the links that are still hot cost more.
    pub(super) fn aim_for(&mut self, strain: f32) {
        self.ceiling = strain.max(self.floor);
        self.alarm = self.ceiling * self.tolerance;
        for link in self.links.iter_mut().filter(|link| link.strain() > self.alarm) {
            link.toll = (link.toll * TOLL_GROWTH).min(HIGHEST_TOLL);
        }
    }

    /// Makes every link that is in use hot, for one round.
    pub(super) fn stir(&mut self) {
        self.alarm = 0.0;
    }

    #[inline]
    pub(super) fn is_hot(&self, link: usize) -> bool {
        self.links[link].strain() > self.alarm
    }

    #[inline]
    pub(super) fn would_pay_toll(&self, link: usize, routes: u32) -> bool {
        let Gauge { load, slowness, .. } = self.links[link];
        (load + routes) as f32 * slowness > self.ceiling
    }

    #[inline]
    pub(super) fn add(&mut self, link: usize, routes: u32) {
        self.links[link].load += routes;
    }

    #[inline]
    pub(super) fn remove(&mut self, link: usize, routes: u32) {
        self.links[link].load -= routes;
    }

    /// The cost, for each route, of adding `routes` to a link on which `fellows` have their target.
    ///
    /// A host receives one flow at a time, so fellows are never in each other's way. All other
    /// routes are rivals, and counting them keeps random traffic fast. The toll, on the square of
    /// the strain above the ceiling, keeps the worst link down.
    #[inline]
    pub(super) fn cost(&self, link: usize, routes: u32, fellows: u32) -> f32 {
        let gauge = self.links[link];
        // The route itself counts, so that of two idle paths the shorter wins.
        let rivals = (gauge.load - fellows + 1) as f32 * gauge.slowness;
        let added = routes as f32 * gauge.slowness;
        let excess_after = gauge.strain() + added - self.ceiling;
        if excess_after <= 0.0 {
            return rivals;
        }
        let excess_before = (excess_after - added).max(0.0);
        rivals + gauge.toll * (excess_after * excess_after - excess_before * excess_before) / added
    }
}
