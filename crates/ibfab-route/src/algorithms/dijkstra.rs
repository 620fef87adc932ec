//! Shortest paths towards a root.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::RouteTree;
use crate::SwitchGraph;

/// The best way into the tree that is known for a switch.
#[derive(Clone, Copy)]
struct Offer {
    cost: f64,
    link: usize,
}

const NO_OFFER: Offer = Offer { cost: f64::INFINITY, link: usize::MAX };

/// Dijkstra's algorithm, with a veto on each link just before it joins the tree.
pub(crate) struct Dijkstra<'a> {
    graph: &'a SwitchGraph,
    offers: Vec<Offer>,
    refused: Vec<bool>,
    /// Costs are never negative, so their bits sort as they do.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
}

impl<'a> Dijkstra<'a> {
    pub(crate) fn new(graph: &'a SwitchGraph) -> Self {
        let offers = vec![NO_OFFER; graph.switch_count()];
        Self { graph, offers, refused: vec![false; graph.links().len()], queue: BinaryHeap::new() }
    }

    /// Adds switches to `tree`, those with the cheapest route first, and leaves its routes alone.
    ///
    /// `admit(tree, link)` says whether a switch may join by `link`. One that is refused everywhere
    /// stays [stranded](RouteTree::stranded).
    pub(crate) fn grow(
        &mut self,
        tree: &mut RouteTree,
        cost: impl Fn(usize) -> f64,
        mut admit: impl FnMut(&RouteTree, usize) -> bool,
    ) {
        self.offers.fill(NO_OFFER);
        self.refused.fill(false);
        self.offers[tree.root()].cost = 0.0;
        self.offer_to_neighbours(tree, tree.root(), &cost);
        for (switch, link, next) in tree.hops_downstream().into_iter().rev() {
            self.offers[switch] = Offer { cost: self.offers[next].cost + cost(link), link };
            self.offer_to_neighbours(tree, switch, &cost);
        }

        while let Some(Reverse((bits, switch))) = self.queue.pop() {
            let offer = self.offers[switch];
            if tree.contains(switch) || bits != offer.cost.to_bits() {
                continue;
            }
            if admit(tree, offer.link) {
                tree.set_exit(self.graph, offer.link);
                self.offer_to_neighbours(tree, switch, &cost);
            } else {
                self.refused[offer.link] = true;
                self.find_next_best(tree, switch, &cost);
            }
        }
    }

    #[inline]
    fn offer_to_neighbours(
        &mut self,
        tree: &RouteTree,
        member: usize,
        cost: impl Fn(usize) -> f64,
    ) {
        let so_far = self.offers[member].cost;
        for outward in self.graph.links_from(member) {
            if !tree.contains(outward.to) {
                self.offer(outward.to, outward.reverse, so_far + cost(outward.reverse));
            }
        }
    }

    fn find_next_best(&mut self, tree: &RouteTree, switch: usize, cost: impl Fn(usize) -> f64) {
        self.offers[switch] = NO_OFFER;
        for link in self.graph.link_indices(switch) {
            let next = self.graph.links()[link].to;
            if tree.contains(next) && !self.refused[link] {
                self.offer(switch, link, self.offers[next].cost + cost(link));
            }
        }
    }

    #[inline]
    fn offer(&mut self, switch: usize, link: usize, cost: f64) {
        if cost < self.offers[switch].cost {
            self.offers[switch] = Offer { cost, link };
            self.queue.push(Reverse((cost.to_bits(), switch)));
        }
    }
}
