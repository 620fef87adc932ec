//! The routes in a plain tree that cannot go up and then down, such as those between its spines.
//!
//! Each switch has an *anchor*, which is a neighbour that is earlier in the up\*/down\* order. A
//! detour follows anchors until it meets a switch that has an ordinary route. If even the first
//! switch in the order has none, the detour goes on from there by the destination's chain of
//! anchors, in reverse.

use crate::fat_tree::levels::Levels;
use crate::fat_tree::up_down_order::UpDownOrder;

#[derive(Debug)]
pub(super) struct Detours<'a> {
    levels: &'a Levels<'a>,
    order: &'a UpDownOrder,
    /// For each switch, the targets that the first switch reaches through it, and the next switch.
    from_first_switch: Vec<Vec<(usize, usize)>>,
}

impl<'a> Detours<'a> {
    pub(super) fn new(levels: &'a Levels<'a>, order: &'a UpDownOrder) -> Self {
        let graph = levels.graph;
        let mut from_first_switch = vec![Vec::new(); graph.switch_count()];
        for target in graph.switches() {
            let chain = std::iter::successors(Some(target), |&switch| order.anchor(switch));
            let chain: Vec<_> = chain.collect();
            let outwards = chain.windows(2).rev().map(|pair| (pair[1], pair[0]));
            let apart = outwards.take_while(|&(switch, _)| !levels.below(switch).contains(target));
            apart.for_each(|(switch, next)| from_first_switch[switch].push((target, next)));
        }
        Self { levels, order, from_first_switch }
    }

    /// The targets that a switch takes a detour to, and the next switch if cables join the two. Of
    /// two for one target, the later counts.
    pub(super) fn from(&self, switch: usize) -> impl Iterator<Item = (usize, Option<usize>)> {
        let (graph, anchor) = (self.levels.graph, self.order.anchor(switch));
        let inwards =
            move |target| (target, anchor.filter(|_| graph.island(target) == graph.island(switch)));
        let outwards =
            self.from_first_switch[switch].iter().map(|&(target, next)| (target, Some(next)));
        self.levels.reach(switch).zeroes().map(inwards).chain(outwards)
    }
}
