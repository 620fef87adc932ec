//! The fabric as a tree: the level of each switch, which links go up and down, and which switches
//! each can reach.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::ranking;
use crate::SwitchGraph;

/// The direction of a link in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Up,
    Down,
    /// It joins two switches of one level, or is plugged in where it does not fit.
    Across,
}

#[derive(Debug)]
pub(crate) struct Levels<'a> {
    pub(crate) graph: &'a SwitchGraph,
    level: Vec<i32>,
    bottom_up: Vec<usize>,
    roles: Vec<Role>,
    uplinks: Vec<Vec<usize>>,
    downlinks: Vec<Vec<usize>>,
    /// For each switch, itself and those that it reaches by going down.
    below: Vec<FixedBitSet>,
    /// For each switch, those that it reaches by going up and then down.
    reach: Vec<FixedBitSet>,
}

impl<'a> Levels<'a> {
    /// `roots` and `leaves` are the switches that the user has listed, if any.
    pub(crate) fn find(graph: &'a SwitchGraph, roots: &[usize], leaves: Vec<usize>) -> Self {
        Self::new(graph, ranking::levels(graph, roots, leaves))
    }

    pub(crate) fn new(graph: &'a SwitchGraph, level: Vec<i32>) -> Self {
        let roles = roles(graph, &level);
        Self::with_roles(graph, level, roles)
    }

    pub(crate) fn with_roles(graph: &'a SwitchGraph, level: Vec<i32>, roles: Vec<Role>) -> Self {
        let mut bottom_up: Vec<_> = graph.switches().collect();
        bottom_up.sort_by_key(|&switch| level[switch]);
        let select = |role| -> Vec<Vec<usize>> {
            let of = |at| graph.link_indices(at).filter(|&link| roles[link] == role).collect();
            graph.switches().map(of).collect()
        };
        let (uplinks, downlinks) = (select(Role::Up), select(Role::Down));
        let mut below = graph.singletons();
        graph.gather(&mut below, bottom_up.iter().copied(), |at| downlinks[at].iter().copied());
        let mut reach = below.clone();
        graph.gather(&mut reach, bottom_up.iter().rev().copied(), |at| uplinks[at].iter().copied());
        Self { graph, level, bottom_up, roles, uplinks, downlinks, below, reach }
    }

    /// The same levels, for a graph with the same links.
    pub(crate) fn for_graph<'b>(&self, graph: &'b SwitchGraph) -> Levels<'b> {
        Levels::with_roles(graph, self.level.clone(), self.roles.clone())
    }

    pub(crate) fn into_levels_and_roles(self) -> (Vec<i32>, Vec<Role>) {
        (self.level, self.roles)
    }

    pub(crate) fn of(&self, switch: usize) -> i32 {
        self.level[switch]
    }

    pub(crate) fn all(&self) -> &[i32] {
        &self.level
    }

    pub(crate) fn top_level(&self) -> i32 {
        self.bottom_up.last().map_or(0, |&switch| self.level[switch])
    }

    /// Every switch, each after all those below it.
    pub(crate) fn bottom_up(&self) -> &[usize] {
        &self.bottom_up
    }

    /// The switches of each level, from the lowest.
    pub(crate) fn tiers(&self) -> impl DoubleEndedIterator<Item = &[usize]> {
        self.bottom_up.chunk_by(|&one, &other| self.level[one] == self.level[other])
    }

    #[inline]
    pub(crate) fn role(&self, link: usize) -> Role {
        self.roles[link]
    }

    pub(crate) fn uplinks(&self, switch: usize) -> &[usize] {
        &self.uplinks[switch]
    }

    pub(crate) fn downlinks(&self, switch: usize) -> &[usize] {
        &self.downlinks[switch]
    }

    /// The neighbours above, once for each cable.
    pub(crate) fn parents(&self, switch: usize) -> impl Iterator<Item = usize> {
        self.uplinks[switch].iter().map(|&link| self.graph.links()[link].to)
    }

    /// The top switches that a top switch has cables to, once for each cable.
    pub(crate) fn tops_beside(&self, switch: usize) -> impl Iterator<Item = usize> {
        let links = if self.is_top(switch) { self.graph.link_indices(switch) } else { 0..0 };
        let across = links.filter(|&link| self.roles[link] == Role::Across);
        across.map(|link| self.graph.links()[link].to).filter(|&next| self.is_top(next))
    }

    /// Whether a link goes across, and not between two top switches.
    #[inline]
    pub(crate) fn is_odd(&self, link: usize) -> bool {
        let ends = &self.graph.links()[link];
        self.roles[link] == Role::Across && !(self.is_top(ends.from) && self.is_top(ends.to))
    }

    /// Whether a host is above the leaves or beneath them, as storage and service nodes are.
    pub(crate) fn has_hosts_off_leaves(&self) -> bool {
        self.graph.switches().any(|at| self.level[at] != 0 && self.graph.hosts_at(at) > 0)
    }

    #[inline]
    pub(crate) fn is_top(&self, switch: usize) -> bool {
        self.uplinks[switch].is_empty()
    }

    /// Whether a switch ends a branch anywhere but among the leaves, as a line card with hosts
    /// does.
    pub(crate) fn is_side_switch(&self, switch: usize) -> bool {
        self.level[switch] < 0 || (self.level[switch] > 0 && self.downlinks[switch].is_empty())
    }

    #[inline]
    pub(crate) fn below(&self, switch: usize) -> &FixedBitSet {
        &self.below[switch]
    }

    #[inline]
    pub(crate) fn reach(&self, switch: usize) -> &FixedBitSet {
        &self.reach[switch]
    }

    /// Whether a link is one of the [`tree_links`](Self::tree_links) from the switch that it leaves
    /// to `target`.
    #[inline]
    pub(crate) fn is_tree_link(&self, link: usize, target: usize) -> bool {
        let ends = &self.graph.links()[link];
        match self.below[ends.from].contains(target) {
            true => self.roles[link] == Role::Down && self.below[ends.to].contains(target),
            false => self.roles[link] == Role::Up && self.reach[ends.to].contains(target),
        }
    }

    /// The links by which a switch reaches `target` going up and then down, and no higher than it
    /// must.
    pub(crate) fn tree_links(&self, switch: usize, target: usize) -> impl Iterator<Item = usize> {
        let (links, sets) = match self.below[switch].contains(target) {
            true => (&self.downlinks[switch], &self.below),
            false => (&self.uplinks[switch], &self.reach),
        };
        links
            .iter()
            .copied()
            .filter(move |&link| sets[self.graph.links()[link].to].contains(target))
    }
}

fn roles(graph: &SwitchGraph, level: &[i32]) -> Vec<Role> {
    let role = |from: usize, to: usize| match level[from].cmp(&level[to]) {
        std::cmp::Ordering::Less => Role::Up,
        std::cmp::Ordering::Equal => Role::Across,
        std::cmp::Ordering::Greater => Role::Down,
    };
    let mut roles: Vec<_> = graph.links().iter().map(|link| role(link.from, link.to)).collect();
    for link in stray_uplinks(graph, &roles) {
        (roles[link], roles[graph.links()[link].reverse]) = (Role::Across, Role::Across);
    }
    roles
}

/// A switch's parents have other children in common. A stray uplink leads to one that has next to
/// none in common with the rest.
fn stray_uplinks(graph: &SwitchGraph, roles: &[Role]) -> Vec<usize> {
    let with_role = |at, role| graph.link_indices(at).filter(move |&link| roles[link] == role);
    let end = |link: usize| graph.links()[link].to;
    let mut children: Vec<Vec<_>> =
        graph.switches().map(|at| with_role(at, Role::Down).map(end).collect()).collect();
    for children in &mut children {
        children.sort_unstable();
        children.dedup();
    }
    let of_switch = |parents_of: &mut Vec<u32>, switch: usize| {
        let mut parents: Vec<_> = with_role(switch, Role::Up).map(end).collect();
        parents.sort_unstable();
        parents.dedup();
        let siblings = |parent: usize| children[parent].iter().filter(move |&&it| it != switch);
        for &parent in &parents {
            siblings(parent).for_each(|&sibling| parents_of[sibling] += 1);
        }
        let support = |&parent: &usize| -> u32 {
            siblings(parent).map(|&sibling| parents_of[sibling] - 1).sum()
        };
        let supports: Vec<_> = parents.iter().map(support).collect();
        parents.iter().flat_map(|&parent| siblings(parent)).for_each(|&it| parents_of[it] = 0);

        let mut sorted = supports.clone();
        sorted.sort_unstable();
        let usual = sorted.get(sorted.len() / 2).copied().unwrap_or(0);
        let typical = sorted.iter().filter(|&&it| 2 * it > usual && 2 * it < 3 * usual).count();
        let is_even = 3 * typical >= 2 * sorted.len();
        let is_stray = |&link: &usize| {
            let support = supports[parents.partition_point(|&parent| parent < end(link))];
            usual >= 6
                && is_even
                && 3 * support < usual
                && support as usize <= 2 * parents.len()
                && graph.neighbours(switch).filter(|&it| it == end(link)).count() == 1
        };
        with_role(switch, Role::Up).filter(is_stray).collect::<Vec<_>>()
    };
    // In a whole tree, all the parents of a switch have the same children.
    let is_suspect = |&switch: &usize| {
        let mut families = with_role(switch, Role::Up).map(|link| &children[end(link)]);
        families.next().is_some_and(|first| families.any(|other| other != first))
    };
    let suspects: Vec<_> = graph.switches().filter(is_suspect).collect();
    let switches = suspects.into_par_iter().with_min_len(256);
    switches.map_init(|| vec![0; graph.switch_count()], of_switch).flatten_iter().collect()
}
