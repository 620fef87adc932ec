//! The routes of a plain tree that cannot go up and then down, such as those between its spines.
//!
//! They move from anchor to anchor until they meet a switch that has such a route. Where the first
//! switch of all has none either, the anchors take them from there towards the target.

use crate::fat_tree::levels::Levels;
use crate::fat_tree::up_down_order::Order;

#[derive(Debug)]
pub(super) struct Detours<'a> {
    levels: &'a Levels<'a>,
    order: &'a Order,
    /// For each switch, the targets that the first switch reaches through it, and the next switch.
    escorted: Vec<Vec<(usize, usize)>>,
}

impl<'a> Detours<'a> {
    pub(super) fn new(levels: &'a Levels<'a>, order: &'a Order) -> Self {
        let graph = levels.graph;
        let mut escorted = vec![Vec::new(); graph.switch_count()];
        for target in graph.switches() {
            let chain = std::iter::successors(Some(target), |&switch| order.anchor(switch));
            let chain: Vec<_> = chain.collect();
            let outwards = chain.windows(2).rev().map(|pair| (pair[1], pair[0]));
            let apart = outwards.take_while(|&(switch, _)| !levels.below(switch).contains(target));
            apart.for_each(|(switch, next)| escorted[switch].push((target, next)));
        }
        Self { levels, order, escorted }
    }

    /// The targets that a switch takes a detour to, and the next switch if cables join the two. Of
    /// two for one target, the later counts.
    pub(super) fn from(&self, switch: usize) -> impl Iterator<Item = (usize, Option<usize>)> {
        let (graph, anchor) = (self.levels.graph, self.order.anchor(switch));
        let inwards =
            move |target| (target, anchor.filter(|_| graph.island(target) == graph.island(switch)));
        let outwards = self.escorted[switch].iter().map(|&(target, next)| (target, Some(next)));
        self.levels.reach(switch).zeroes().map(inwards).chain(outwards)
    }
}
