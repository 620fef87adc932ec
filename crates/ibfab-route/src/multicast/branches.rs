//! Grows a multicast tree from its root to the switches of a group, one branch at a time.
//!
//! From each member's switch, a depth-first search climbs towards the root until it meets the tree.
//! The branch is kept if its turns leave the channel dependency graph (CDG) acyclic. Otherwise the
//! search backtracks.

use fixedbitset::FixedBitSet;
use ibfab_wire::Sl;

use super::channels::{Channels, turn_adder};
use super::mft_capacity::CapableSwitches;
use crate::SwitchGraph;
use crate::algorithms::{AcyclicCdg, RouteTree};

/// How many roots a group tries before it takes the reserve tree.
const ROOTS_TO_TRY: usize = 3;

/// The switches of one island that a tree must join.
pub(super) struct Request<'a> {
    pub(super) graph: &'a SwitchGraph,
    pub(super) capable: &'a CapableSwitches,
    pub(super) vls: Option<(&'a Channels, Sl)>,
    pub(super) switches: &'a [usize],
    /// Decides between choices that are equally good.
    pub(super) variant: usize,
}

impl Request<'_> {
    /// A tree to the root of `guide` that uses its routes where it can. Failure takes no turns.
    pub(super) fn grow(&self, guide: &RouteTree, turns: &mut AcyclicCdg) -> Option<RouteTree> {
        let mut take = turn_adder(self.vls);
        turns.attempt(|turns| Branches::new(self, guide).join_all(&mut |new| take(new, turns)))
    }

    pub(super) fn grow_from(&self, centres: &[usize], turns: &mut AcyclicCdg) -> Option<RouteTree> {
        let roots = centres.iter().cycle().skip(self.variant % centres.len().max(1));
        let mut roots = roots.take(ROOTS_TO_TRY.min(centres.len()));
        roots.find_map(|&root| self.grow(&RouteTree::new(self.graph, root), turns))
    }
}

/// Takes all of some turns, or says that it cannot.
type TakeTurns<'a> = dyn FnMut(Vec<(usize, usize)>) -> bool + 'a;

pub(super) struct Branches<'a> {
    request: &'a Request<'a>,
    /// Routes to keep if they can be kept.
    guide: &'a RouteTree,
    tree: RouteTree,
    hops_to_root: Vec<u32>,
}

impl<'a> Branches<'a> {
    pub(super) fn new(request: &'a Request<'a>, guide: &'a RouteTree) -> Self {
        let hops_to_root = request.capable.hops_from(request.graph, guide.root());
        Self { request, guide, tree: RouteTree::new(request.graph, guide.root()), hops_to_root }
    }

    /// Joins every switch of the request: first those that the guide has, so that new branches can
    /// grow from the old.
    pub(super) fn join_all(mut self, take: &mut TakeTurns<'_>) -> Option<RouteTree> {
        if !self.request.capable.contains(self.guide.root()) {
            return None;
        }
        let mut switches = self.request.switches.to_vec();
        switches.sort_by_key(|&switch| !self.guide.contains(switch));
        let mut visited = FixedBitSet::with_capacity(self.hops_to_root.len());
        for switch in switches {
            visited.clear();
            if !self.climb(switch, &mut Vec::new(), &mut visited, take) {
                return None;
            }
        }
        Some(self.tree)
    }

    /// Extends `branch`, which ends at `switch`, until it meets the tree at a place where it fits.
    fn climb(
        &mut self,
        switch: usize,
        branch: &mut Vec<usize>,
        visited: &mut FixedBitSet,
        take: &mut TakeTurns<'_>,
    ) -> bool {
        let graph = self.request.graph;
        if self.tree.contains(switch) {
            let fits = take(self.turns_of(branch, switch));
            branch.iter().filter(|_| fits).for_each(|&link| self.tree.set_exit(graph, link));
            return fits;
        }
        self.request.capable.contains(switch)
            && !visited.put(switch)
            && self.links_towards_root(switch).into_iter().any(|link| {
                branch.push(link);
                let has_joined = self.climb(graph.links()[link].to, branch, visited, take);
                branch.pop();
                has_joined
            })
    }

    /// The guide's link, then those into the tree, then the others that lead towards the root.
    fn links_towards_root(&self, switch: usize) -> Vec<usize> {
        let graph = self.request.graph;
        let above = |link: usize| graph.links()[link].to;
        let leads_up = |&link: &usize| self.hops_to_root[above(link)] < self.hops_to_root[switch];
        let mut links: Vec<_> = graph.link_indices(switch).filter(leads_up).collect();
        fastrand::Rng::with_seed((self.request.variant << 16 | switch) as u64).shuffle(&mut links);
        links.sort_by_key(|&link| !self.tree.contains(above(link)));
        links.splice(..0, self.guide.link(switch));
        links
    }

    /// The turns that a branch adds, in both directions: along itself, and into each cable of the
    /// tree at the `junction`.
    fn turns_of(&self, branch: &[usize], junction: usize) -> Vec<(usize, usize)> {
        let graph = self.request.graph;
        let Some(&last) = branch.last() else { return Vec::new() };
        let reverse = |link: usize| graph.links()[link].reverse;
        let in_tree = |&link: &usize| {
            self.tree.link(junction) == Some(link)
                || self.tree.link(graph.links()[link].to) == Some(reverse(link))
        };
        let along = branch.windows(2).map(|pair| (pair[0], pair[1]));
        let inwards =
            along.chain(graph.link_indices(junction).filter(in_tree).map(|link| (last, link)));
        inwards
            .flat_map(|(link, onward)| [(link, onward), (reverse(onward), reverse(link))])
            .collect()
    }
}
