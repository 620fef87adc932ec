//! Dijkstra's algorithm, which grows the routes to one destination outwards from its switch. The
//! caller may refuse any link, for example because its turn would close a credit loop.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::RouteTree;
use crate::SwitchGraph;

/// The cheapest link into the tree that is known for a switch.
#[derive(Clone, Copy)]
struct Candidate {
    cost: f64,
    link: usize,
}

const NO_CANDIDATE: Candidate = Candidate { cost: f64::INFINITY, link: usize::MAX };

/// Dijkstra's algorithm, with a veto on each link just before it joins the tree.
pub(crate) struct Dijkstra<'a> {
    graph: &'a SwitchGraph,
    candidates: Vec<Candidate>,
    refused: Vec<bool>,
    /// Costs are never negative, so their bits sort as they do.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
}

impl<'a> Dijkstra<'a> {
    pub(crate) fn new(graph: &'a SwitchGraph) -> Self {
        let candidates = vec![NO_CANDIDATE; graph.switch_count()];
        Self {
            graph,
            candidates,
            refused: vec![false; graph.links().len()],
            queue: BinaryHeap::new(),
        }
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
        self.candidates.fill(NO_CANDIDATE);
        self.refused.fill(false);
        self.candidates[tree.root()].cost = 0.0;
        self.relax_neighbours(tree, tree.root(), &cost);
        let hops = tree.hops_downstream();
        // In a tree that lacks only a few switches, most members have no neighbour left to reach.
        let is_nearly_whole = 2 * hops.len() > self.graph.switch_count();
        let mut is_border = vec![!is_nearly_whole; self.graph.switch_count()];
        if is_nearly_whole {
            let outside = tree.stranded(self.graph);
            outside.flat_map(|at| self.graph.neighbours(at)).for_each(|at| is_border[at] = true);
        }
        for (switch, link, next) in hops.into_iter().rev() {
            self.candidates[switch] =
                Candidate { cost: self.candidates[next].cost + cost(link), link };
            if is_border[switch] {
                self.relax_neighbours(tree, switch, &cost);
            }
        }

        while let Some(Reverse((bits, switch))) = self.queue.pop() {
            let candidate = self.candidates[switch];
            if tree.contains(switch) || bits != candidate.cost.to_bits() {
                continue;
            }
            if admit(tree, candidate.link) {
                tree.set_exit(self.graph, candidate.link);
                self.relax_neighbours(tree, switch, &cost);
            } else {
                self.refused[candidate.link] = true;
                self.find_next_best(tree, switch, &cost);
            }
        }
    }

    #[inline]
    fn relax_neighbours(&mut self, tree: &RouteTree, member: usize, cost: impl Fn(usize) -> f64) {
        let so_far = self.candidates[member].cost;
        for outward in self.graph.links_from(member) {
            if !tree.contains(outward.to) {
                self.relax(outward.to, outward.reverse, so_far + cost(outward.reverse));
            }
        }
    }

    fn find_next_best(&mut self, tree: &RouteTree, switch: usize, cost: impl Fn(usize) -> f64) {
        self.candidates[switch] = NO_CANDIDATE;
        for link in self.graph.link_indices(switch) {
            let next = self.graph.links()[link].to;
            if tree.contains(next) && !self.refused[link] {
                self.relax(switch, link, self.candidates[next].cost + cost(link));
            }
        }
    }

    #[inline]
    fn relax(&mut self, switch: usize, link: usize, cost: f64) {
        if cost < self.candidates[switch].cost {
            self.candidates[switch] = Candidate { cost, link };
            self.queue.push(Reverse((cost.to_bits(), switch)));
        }
    }
}
