//! The LFT entries of all switches for one LID, and the search that gives a legal route to each
//! switch which lacks one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::fat_tree::up_down_rule::UpDownRule;
use crate::graph::narrow;
use crate::{SwitchGraph, Tables};

/// The exit of a switch that has no route yet.
pub(super) const NO_EXIT: u32 = u32::MAX;
/// The exit of the last switch.
pub(super) const ARRIVED: u32 = u32::MAX - 1;
/// The exit of a switch that has not been looked at.
const UNSEEN: u32 = u32::MAX - 2;

/// A hop costs more than any preference among links can make up for.
const HOP: u32 = 1 << 16;

/// For each switch, the link by which it forwards. Every route arrives, and keeps to the order.
pub(super) struct LftColumn<'a> {
    graph: &'a SwitchGraph,
    rule: &'a UpDownRule,
    target: usize,
    pub(super) exits: Vec<u32>,
    /// What a switch's route costs, where that has been asked.
    costs: Vec<u32>,
}

impl<'a> LftColumn<'a> {
    pub(super) fn new(graph: &'a SwitchGraph, rule: &'a UpDownRule) -> Self {
        let (exits, costs) = (vec![NO_EXIT; graph.switch_count()], vec![0; graph.switch_count()]);
        Self { graph, rule, target: 0, exits, costs }
    }

    /// Starts again, with no route to `target`.
    pub(super) fn aim(&mut self, target: usize) {
        self.target = target;
        self.exits.fill(NO_EXIT);
        self.exits[target] = ARRIVED;
    }

    /// Starts again, with those routes to `lid` that arrive at `target` and keep to the order.
    pub(super) fn read(&mut self, tables: &Tables, lid: usize, target: usize) {
        self.target = target;
        self.exits.fill(UNSEEN);
        self.exits[target] = ARRIVED;
        let mut path = Vec::new();
        for start in self.graph.switches() {
            let mut switch = start;
            while self.exits[switch] == UNSEEN {
                // A walk that comes back here has found a loop.
                self.exits[switch] = NO_EXIT;
                if let Some((link, next)) = self.graph.follow(switch, tables.row(switch)[lid]) {
                    path.push((switch, link, next));
                    switch = next;
                }
            }
            while let Some((switch, link, next)) = path.pop() {
                if self.may_join(link, next) {
                    self.exits[switch] = narrow(link);
                }
            }
        }
    }

    /// Whether a route may take `link`, and go on as the switch at its end does.
    #[inline]
    pub(super) fn may_join(&self, link: usize, next: usize) -> bool {
        match self.exits[next] {
            NO_EXIT => false,
            ARRIVED => true,
            onward => !self.rule.descends(link) || self.rule.descends(onward as usize),
        }
    }

    /// The switches that cables join to the target, and that have no route to it.
    pub(super) fn stranded(&self) -> Vec<usize> {
        let (graph, island) = (self.graph, self.graph.island(self.target));
        graph
            .switches()
            .filter(|&at| self.exits[at] == NO_EXIT && graph.island(at) == island)
            .collect()
    }

    /// Gives each stranded switch a route with the fewest hops. Of several links that are as good,
    /// it takes the one with the lowest `tie_break`.
    pub(super) fn complete(&mut self, tie_break: impl Fn(usize) -> u8) {
        self.attach(&tie_break);
        // A switch can always join the route of an earlier neighbour. If switches are still
        // stranded, the cause is therefore the first switch in the order.
        let is_first = |&at: &usize| self.graph.link_indices(at).all(|it| self.rule.descends(it));
        if let Some(first) = self.stranded().into_iter().find(is_first) {
            self.force_descending_route(first);
            self.attach(&tie_break);
        }
    }

    /// Dijkstra's algorithm among the stranded switches.
    fn attach(&mut self, tie_break: impl Fn(usize) -> u8) {
        let links = self.graph.links();
        let mut queue = BinaryHeap::new();
        self.costs.fill(0);
        let offer =
            |cost: u32, link: usize| Reverse((cost + HOP + u32::from(tie_break(link)), link));
        for switch in self.stranded() {
            let mut best = None;
            for link in self.graph.link_indices(switch) {
                if self.may_join(link, links[link].to) {
                    best = best.max(Some(offer(self.cost(links[link].to), link)));
                }
            }
            queue.extend(best);
        }
        while let Some(Reverse((cost, link))) = queue.pop() {
            let switch = links[link].from;
            if self.exits[switch] == NO_EXIT {
                self.exits[switch] = narrow(link);
                let inward = self.graph.links_from(switch).iter();
                let waiting = inward.filter(|out| self.exits[out.to] == NO_EXIT);
                let joining = waiting.filter(|out| self.may_join(out.reverse, switch));
                queue.extend(joining.map(|out| offer(cost / HOP * HOP, out.reverse)));
            }
        }
    }

    fn cost(&mut self, switch: usize) -> u32 {
        if self.costs[switch] == 0 && switch != self.target {
            let next = self.graph.links()[self.exits[switch] as usize].to;
            self.costs[switch] = self.cost(next) + HOP;
        }
        self.costs[switch]
    }

    /// Gives a switch a route of descending links only. Any route may join such a route, so the
    /// routes that pass the switches on its way stay legal.
    fn force_descending_route(&mut self, mut switch: usize) {
        let links = self.graph.links();
        loop {
            let choices = self.graph.link_indices(switch).filter(|&link| {
                self.rule.descends(link) && self.rule.descends_to(links[link].to, self.target)
            });
            let merit = |&link: &usize| {
                (!self.may_join(link, links[link].to), self.exits[links[link].to] != NO_EXIT)
            };
            let link =
                choices.min_by_key(merit).expect("the first switch reaches all by late links");
            let is_done = self.may_join(link, links[link].to);
            self.exits[switch] = narrow(link);
            if is_done {
                return;
            }
            switch = links[link].to;
        }
    }

    /// Each switch that forwards to another, and its port.
    pub(super) fn ports(&self) -> impl Iterator<Item = (usize, u8)> {
        let links = self.exits.iter().filter_map(|&exit| self.graph.links().get(exit as usize));
        links.map(|link| (link.from, link.port))
    }
}
