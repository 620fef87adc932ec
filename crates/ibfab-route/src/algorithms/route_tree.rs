//! The routes of all switches to one destination.

use crate::graph::narrow;
use crate::{SwitchGraph, Tables};

/// A link, with the switch at its end so that following a route takes one read a hop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Exit {
    link: u32,
    next: u32,
}

const NO_EXIT: Exit = Exit { link: u32::MAX, next: u32::MAX };

/// For each switch, the link by which it sends packets towards a root switch.
///
/// A forwarding table has one port for each LID, so the routes to a LID always form such a tree.
/// Every switch that has an exit reaches the root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RouteTree {
    root: usize,
    exits: Vec<Exit>,
}

impl RouteTree {
    /// A tree of the root alone.
    pub(crate) fn new(graph: &SwitchGraph, root: usize) -> Self {
        Self { root, exits: vec![NO_EXIT; graph.switch_count()] }
    }

    /// The routes to `lid` in `tables` that lead to `root`.
    pub(crate) fn from_tables(
        graph: &SwitchGraph,
        tables: &Tables,
        lid: usize,
        root: usize,
    ) -> Self {
        let mut tree = Self::new(graph, root);
        for switch in graph.switches().filter(|&switch| switch != root) {
            if let Some((link, _)) = graph.follow(switch, tables.row(switch)[lid]) {
                tree.set_exit(graph, link);
            }
        }
        tree.retain(|_, _| true);
        tree
    }

    #[inline]
    pub(crate) fn root(&self) -> usize {
        self.root
    }

    /// The link that a switch sends by, and the switch at its end.
    #[inline]
    pub(crate) fn exit(&self, switch: usize) -> Option<(usize, usize)> {
        let exit = self.exits[switch];
        (exit.link != NO_EXIT.link).then_some((exit.link as usize, exit.next as usize))
    }

    /// The link that a switch sends by.
    #[inline]
    pub(crate) fn link(&self, switch: usize) -> Option<usize> {
        self.exit(switch).map(|(link, _)| link)
    }

    #[inline]
    pub(crate) fn contains(&self, switch: usize) -> bool {
        switch == self.root || self.exit(switch).is_some()
    }

    /// The switches that cables join to the root, but that have no route to it.
    pub(crate) fn stranded(&self, graph: &SwitchGraph) -> impl Iterator<Item = usize> {
        let island = graph.island(self.root);
        graph.switches().filter(move |&at| !self.contains(at) && graph.island(at) == island)
    }

    /// Makes `link` the exit of the switch that it leaves.
    #[inline]
    pub(crate) fn set_exit(&mut self, graph: &SwitchGraph, link: usize) {
        let ends = &graph.links()[link];
        self.exits[ends.from] = Exit { link: narrow(link), next: narrow(ends.to) };
    }

    /// Gives `switch` the whole route that it has in `other`, a tree with the same root.
    pub(crate) fn copy_route(&mut self, other: &Self, mut switch: usize) {
        while let Some((_, next)) = other.exit(switch) {
            self.exits[switch] = other.exits[switch];
            switch = next;
        }
    }

    /// Each link from a switch to the root, with the switch at its end.
    #[inline]
    pub(crate) fn route(&self, from: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut switch = from;
        std::iter::from_fn(move || self.exit(switch).inspect(|&(_, next)| switch = next))
    }

    /// The links by which other switches send to this one, with those switches.
    #[inline]
    pub(crate) fn children(
        &self,
        graph: &SwitchGraph,
        switch: usize,
    ) -> impl Iterator<Item = (usize, usize)> {
        let inward = graph.links_from(switch).iter().map(|outward| (outward.reverse, outward.to));
        inward.filter(|&(link, from)| self.link(from) == Some(link))
    }

    /// The turns of a route that takes `link` and then follows the tree.
    #[inline]
    pub(crate) fn turns_after(
        &self,
        link: usize,
        to: usize,
    ) -> impl Iterator<Item = (usize, usize)> {
        let mut before = link;
        self.route(to).map(move |(link, _)| (std::mem::replace(&mut before, link), link))
    }

    /// The turns of the route from a switch.
    #[inline]
    pub(crate) fn turns(&self, from: usize) -> impl Iterator<Item = (usize, usize)> {
        let (link, next) = self.exit(from).unwrap_or((0, self.root));
        self.turns_after(link, next)
    }

    /// The first hop of each route as `(switch, link, next switch)`, each before the hop after it.
    pub(crate) fn hops_downstream(&self) -> Vec<(usize, usize, usize)> {
        let mut unlisted_children = vec![0_u8; self.exits.len()];
        for exit in self.exits.iter().filter(|&&exit| exit != NO_EXIT) {
            unlisted_children[exit.next as usize] += 1;
        }
        // Each switch is written at the end of the list, but stays only if all its children are
        // listed. That is quicker than a branch, which would go either way at random.
        let (mut switches, mut len) = (vec![0; self.exits.len() + 1], 0);
        for (switch, (&exit, &children)) in self.exits.iter().zip(&unlisted_children).enumerate() {
            switches[len] = switch;
            len += usize::from((exit != NO_EXIT) & (children == 0));
        }
        let mut hops = Vec::with_capacity(self.exits.len());
        while hops.len() < len {
            let switch = switches[hops.len()];
            let Exit { link, next } = self.exits[switch];
            let next = next as usize;
            hops.push((switch, link as usize, next));
            unlisted_children[next] -= 1;
            switches[len] = next;
            len += usize::from((self.exits[next] != NO_EXIT) & (unlisted_children[next] == 0));
        }
        hops
    }

    /// Keeps a switch if `keep(kept so far, its link)` says so and the next switch was kept.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&Self, usize) -> bool) {
        let mut kept = Self { root: self.root, exits: vec![NO_EXIT; self.exits.len()] };
        for (switch, link, next) in self.hops_downstream().into_iter().rev() {
            if kept.contains(next) && keep(&kept, link) {
                kept.exits[switch] = self.exits[switch];
            }
        }
        *self = kept;
    }

    /// Adds to each link's load `weight` for every host whose route takes it.
    pub(crate) fn add_load(&self, graph: &SwitchGraph, weight: f32, loads: &mut [f32]) {
        let mut hosts: Vec<_> = graph.switches().map(|switch| graph.hosts_at(switch)).collect();
        for (switch, link, next) in self.hops_downstream() {
            loads[link] += hosts[switch] as f32 * weight;
            hosts[next] += hosts[switch];
        }
    }

    /// Writes every switch's exit as its entry for `lid`.
    pub(crate) fn write_column(&self, graph: &SwitchGraph, tables: &mut Tables, lid: usize) {
        graph
            .switches()
            .for_each(|switch| self.write(graph, switch, &mut tables.row_mut(switch)[lid]));
    }

    /// Writes a switch's exit into an entry of its table, if it has one.
    #[inline]
    pub(crate) fn write(&self, graph: &SwitchGraph, switch: usize, entry: &mut u8) {
        if let Some(link) = self.link(switch) {
            *entry = graph.links()[link].port;
        }
    }
}
