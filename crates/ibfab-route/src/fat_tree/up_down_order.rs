//! Sorts the switches for up\*/down\* routing, which alone keeps a tree's routes free of credit
//! loops.
//!
//! A link that leads to an earlier switch in the order is *ascending*, and one that leads to a
//! later switch is *descending*. A legal route never takes an ascending link after a descending
//! one. The order starts at a top switch, and a switch comes after all its parents, so every route
//! that goes up and then down the tree is legal.
//!
//! Each of the other top switches needs an earlier neighbour too. They are added over the links
//! between top switches if there are any, and otherwise through a *gate*: a switch that comes after
//! some of its parents and before the rest. Only at a gate can a route that has come down the tree
//! turn upwards again.
//!
//! ```text
//!   0     2     3      spines      leaf B to leaf C by spine 2:  4 > 2 < 5
//!   |  X  |  X  |                  spine 3 to spine 2:           3 > 1 < 2
//!   1     4     5      leaves
//!  gate   B     C      (each leaf is cabled to each spine)
//! ```

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;

use super::levels::{Levels, Role};
use crate::SwitchGraph;

const UNPLACED: usize = usize::MAX;

/// The share of a cable's usual load that routes which turn at a gate may add to it.
const GATE_ALLOWANCE: f32 = 0.07;

#[derive(Clone, Debug)]
pub(crate) struct UpDownOrder {
    place: Vec<usize>,
    switches: Vec<usize>,
    /// An earlier neighbour. Only the first switch of each island has none.
    anchor: Vec<Option<usize>>,
}

/// What decides between gates that are equally good.
#[derive(Clone, Debug, Default)]
pub(crate) struct Preference {
    /// The gates of earlier tables. Keeping them spares rewriting every detour.
    pub(crate) gates: FixedBitSet,
    /// Another number gives other gates.
    pub(crate) variant: usize,
}

impl UpDownOrder {
    /// `stranded` has, for each switch, the hosts that it cannot reach without turning at a gate.
    pub(crate) fn new(levels: &Levels<'_>, stranded: &[u64], preference: &Preference) -> Self {
        let graph = levels.graph;
        let count = graph.switch_count();
        let mut above = graph.singletons();
        let top_down = levels.bottom_up().iter().rev().copied();
        graph.gather(&mut above, top_down, |switch| levels.uplinks(switch).iter().copied());
        let mut builder = Builder {
            levels,
            stranded,
            preference,
            order: Self {
                place: vec![UNPLACED; count],
                switches: vec![],
                anchor: vec![None; count],
            },
            above,
            unplaced_tops: graph.switches().filter(|&switch| levels.is_top(switch)).collect(),
            under_placed_top: FixedBitSet::with_capacity(count),
        };
        for root in first_switches(levels) {
            builder.grow_from(root);
        }
        builder.order
    }

    /// Whether a link is descending, which means that it leads to a later switch. After such a
    /// link, a route takes no ascending one.
    #[inline]
    pub(crate) fn descends(&self, from: usize, to: usize) -> bool {
        self.place[from] < self.place[to]
    }

    pub(crate) fn anchor(&self, switch: usize) -> Option<usize> {
        self.anchor[switch]
    }

    /// Whether every switch but the very first still has an earlier neighbour, as it must for all
    /// routes to exist.
    pub(crate) fn spans(&self, graph: &SwitchGraph) -> bool {
        let has_earlier = |&at: &usize| graph.neighbours(at).any(|next| self.descends(next, at));
        self.switches.iter().skip(1).all(has_earlier)
    }

    /// Whether the order allows every route that goes up and then down, whichever links it takes.
    pub(crate) fn allows_all_tree_routes(&self, levels: &Levels<'_>) -> bool {
        let allows = |child| {
            let fits = |parent| !self.descends(child, parent) || self.anchor[parent] == Some(child);
            levels.parents(child).all(fits)
        };
        levels.graph.switches().all(allows)
    }

    /// For each target, the switches that can reach it by descending links alone.
    pub(crate) fn descending_sources(&self, graph: &SwitchGraph) -> Vec<FixedBitSet> {
        let mut sets = graph.singletons();
        let ascending_links = |at| {
            graph.link_indices(at).filter(move |&link| !self.descends(at, graph.links()[link].to))
        };
        graph.gather(&mut sets, self.switches.iter().copied(), ascending_links);
        sets
    }
}

/// For each island, the first top switch that is above a fair share of the hosts. It need not be
/// the best one, so that a lost link does not change the choice.
pub(crate) fn first_switches(levels: &Levels<'_>) -> Vec<usize> {
    let graph = levels.graph;
    let hosts_under = |top| levels.below(top).ones().map(|it| graph.hosts_at(it)).sum();
    let tops = graph.switches().filter(|&switch| levels.is_top(switch));
    let mut tops: Vec<(usize, u32)> = tops.map(|top| (top, hosts_under(top))).collect();
    tops.sort_by_key(|&(top, _)| graph.island(top));
    let choose = |tops: &[(usize, u32)]| {
        let most = tops.iter().map(|&(_, hosts)| hosts).max()?;
        Some(tops.iter().find(|&&(_, hosts)| 2 * hosts > most || most == 0)?.0)
    };
    let islands = tops.chunk_by(|one, other| graph.island(one.0) == graph.island(other.0));
    islands.filter_map(choose).collect()
}

struct Builder<'a> {
    levels: &'a Levels<'a>,
    stranded: &'a [u64],
    preference: &'a Preference,
    order: UpDownOrder,
    /// For each switch, itself and those that it reaches by going up.
    above: Vec<FixedBitSet>,
    unplaced_tops: FixedBitSet,
    under_placed_top: FixedBitSet,
}

impl Builder<'_> {
    fn rotated(&self, switch: usize) -> u64 {
        match self.preference.variant {
            0 => switch as u64,
            variant => fastrand::Rng::with_seed((variant << 32 | switch) as u64).u64(..),
        }
    }

    fn grow_from(&mut self, root: usize) {
        let graph = self.levels.graph;
        let top_down = self.levels.bottom_up().iter().rev().copied();
        let mut rest: Vec<_> =
            top_down.filter(|&it| graph.island(it) == graph.island(root)).collect();
        let mut gates = vec![root];
        while !gates.is_empty() {
            self.climb_from(&gates);
            rest.retain(|&switch| {
                let mut parents = self.levels.parents(switch).peekable();
                let is_due = parents.peek().is_some() && parents.all(|it| self.is_placed(it));
                if is_due && !self.is_placed(switch) {
                    self.place(switch);
                }
                !self.is_placed(switch)
            });
            gates = self.next_gates(&rest);
        }
    }

    /// The switches that come in through a gate: those above it, unless a placed top is above them.
    fn ancestors(&self, gate: usize) -> FixedBitSet {
        let mut ancestors = self.above[gate].clone();
        ancestors.difference_with(&self.under_placed_top);
        ancestors
    }

    /// Places gates, what is above them, and then the top switches that those have cables to.
    fn climb_from(&mut self, gates: &[usize]) {
        let mut ancestors = FixedBitSet::new();
        gates.iter().for_each(|&gate| ancestors.union_with(&self.ancestors(gate)));
        let first = self.order.switches.len();
        let bottom_up =
            self.levels.bottom_up().iter().filter(|&&switch| ancestors.contains(switch));
        for &switch in gates.iter().chain(bottom_up) {
            if !self.is_placed(switch) {
                self.place(switch);
            }
        }
        let mut visited = first;
        while let Some(&switch) = self.order.switches.get(visited) {
            visited += 1;
            for next in self.levels.tops_beside(switch) {
                if !self.is_placed(next) {
                    self.place(next);
                }
            }
        }
    }

    /// The best gate is high, and brings in many top switches through few others. Where much
    /// traffic must turn there, switches like it are made gates too.
    fn next_gates(&self, unplaced: &[usize]) -> Vec<usize> {
        let levels = self.levels;
        let gate_rank = |switch: usize| {
            let anchor = self.best_anchor(switch)?;
            Some((levels.role(anchor) == Role::Up, levels.of(switch)))
        };
        let Some(best) = unplaced.iter().filter_map(|&switch| gate_rank(switch)).max() else {
            return Vec::new();
        };
        let mut peers = unplaced.to_vec();
        peers.retain(|&switch| gate_rank(switch) == Some(best));
        let sort_key = |&switch: &usize| {
            let tops = self.above[switch].intersection_count(&self.unplaced_tops);
            let between = self.above[switch].difference_count(&self.under_placed_top) - tops;
            let is_new = !self.preference.gates.contains(switch);
            (is_new, Reverse(tops), between, self.rotated(switch))
        };
        let gate = peers.iter().copied().min_by_key(sort_key).expect("one has the best standing");

        let (ancestors, count) = (self.ancestors(gate), self.gates_needed(gate));
        if count == 1 {
            return vec![gate];
        }
        peers.sort_by_cached_key(|&switch| {
            let own = self.ancestors(switch);
            let lacks_much = 2 * own.intersection_count(&ancestors) < ancestors.count_ones(..);
            (switch != gate, lacks_much, own.difference_count(&ancestors), sort_key(&switch))
        });
        peers.truncate(count.min(peers.len().div_ceil(2)));
        peers
    }

    fn gates_needed(&self, gate: usize) -> usize {
        let graph = self.levels.graph;
        let mut behind = FixedBitSet::new();
        self.ancestors(gate).ones().for_each(|switch| behind.union_with(self.levels.below(switch)));
        behind.difference_with(&self.under_placed_top);
        let routes = behind.ones().map(|at| 2 * u64::from(graph.hosts_at(at)) * self.stranded[at]);
        let usual = graph.hosts().len() * graph.link_indices(gate).len();
        let (routes, allowance) = (routes.sum::<u64>() as f32, GATE_ALLOWANCE * usual as f32);
        (1..graph.switch_count()).find(|&gates| gates as f32 * allowance >= routes).unwrap_or(1)
    }

    /// The link to the earliest parent, or else child, or else other neighbour.
    fn best_anchor(&self, switch: usize) -> Option<usize> {
        let graph = self.levels.graph;
        let end = |link: usize| graph.links()[link].to;
        let links = graph.link_indices(switch).filter(|&link| self.is_placed(end(link)));
        links.min_by_key(|&link| (self.levels.role(link) as u8, self.order.place[end(link)]))
    }

    fn place(&mut self, switch: usize) {
        let links = self.levels.graph.links();
        self.order.anchor[switch] = self.best_anchor(switch).map(|link| links[link].to);
        self.order.place[switch] = self.order.switches.len();
        self.order.switches.push(switch);
        if self.levels.is_top(switch) {
            self.unplaced_tops.remove(switch);
            self.under_placed_top.union_with(self.levels.below(switch));
        }
    }

    fn is_placed(&self, switch: usize) -> bool {
        self.order.place[switch] != UNPLACED
    }
}
