//! Decides whether a fabric is close enough to a tree to be routed as one, and describes the tree
//! for the user.

use std::fmt;

use fixedbitset::FixedBitSet;

use super::levels::{Levels, Role};
use super::parts::Parts;
use crate::RouteError;
use crate::algorithms::DisjointSets;

/// What kind of tree a fabric is. It displays as the reason for routing it as one.
#[derive(Clone, Debug)]
pub(crate) struct TreeShape {
    level_sizes: Vec<usize>,
    /// How many trees there are, if cables between their top switches join them.
    trees: usize,
    cables_between_tops: u64,
    /// The hosts of each of the lowest parts that have several leaves, if there are several.
    pods: Vec<u64>,
    hosts_above_leaves: u64,
    hosts_beneath_leaves: u64,
    /// Routes between hosts that have no path up and then down.
    off_tree: u64,
    /// Those of them that cannot go up, between top switches and then down either.
    detours: u64,
    /// Cables that neither join one level to another nor two trees.
    odd_cables: u64,
    /// For each switch, the hosts to which it needs a detour.
    pub(crate) stranded: Vec<u64>,
}

impl TreeShape {
    pub(crate) fn of(levels: &Levels<'_>, parts: &Parts) -> Result<Self, RouteError> {
        let graph = levels.graph;
        let hosts_where = |is_wanted: &dyn Fn(usize) -> bool| -> u64 {
            let wanted = graph.switches().filter(|&switch| is_wanted(switch));
            wanted.map(|switch| u64::from(graph.hosts_at(switch))).sum()
        };
        let routes_by = |hosts: &[u64]| -> u64 {
            graph.switches().map(|at| u64::from(graph.hosts_at(at)) * hosts[at]).sum()
        };
        let off_tree = unreached_hosts(levels, |switch| levels.reach(switch));
        let between_tops =
            graph.switches().flat_map(|top| levels.tops_beside(top)).count() as u64 / 2;
        let is_joined = between_tops > 0 && routes_by(&off_tree) > 0;
        let stranded = match is_joined.then(|| reach_between_tops(levels)) {
            Some(reach) => unreached_hosts(levels, |switch| &reach[switch]),
            None => off_tree.clone(),
        };
        let across = (0..graph.links().len()).filter(|&link| levels.role(link) == Role::Across);
        let across = across.count() as u64 / 2;
        let cables_between_tops = if is_joined { between_tops } else { 0 };

        let sizes_at = |level| parts.by_level.iter().find(|it| it.0 == level).map(|it| &it.1);
        let mut pods: Vec<_> = sizes_at(1).into_iter().flatten().map(|part| part.hosts).collect();
        pods.sort_unstable();
        let most = pods.last().copied().unwrap_or(0);
        pods.retain(|&hosts| 8 * hosts > most);
        let shape = Self {
            level_sizes: levels.tiers().map(<[_]>::len).collect(),
            trees: parts.by_level.last().map_or(0, |(_, parts)| parts.len()),
            cables_between_tops,
            pods,
            hosts_above_leaves: hosts_where(&|switch| levels.of(switch) > 0),
            hosts_beneath_leaves: hosts_where(&|switch| levels.of(switch) < 0),
            off_tree: routes_by(&off_tree),
            detours: routes_by(&stranded),
            odd_cables: across - cables_between_tops,
            stranded,
        };

        let on_islands = graph.hosts_on_islands();
        let routes: u64 = on_islands.iter().map(|hosts| hosts * hosts).sum();
        let cables = graph.links().len() as u64 / 2;
        let inside = hosts_where(&|at| levels.of(at) > 0 && !levels.is_side_switch(at));
        // Any graph can be given levels. It takes spines with few hosts to make them mean much.
        let has_spines = 4 * inside < graph.hosts().len() as u64 && shape.level_sizes.len() > 1;
        let (one_in, off_tree, odd) = match has_spines {
            true => (4, shape.detours, shape.odd_cables),
            false => (10, shape.off_tree, across),
        };
        let refusal = if one_in * off_tree > routes {
            let percent = 100 * shape.off_tree / routes;
            format!("{percent}% of its pairs of hosts have no path that goes up and then down")
        } else if one_in * odd > cables {
            format!("{odd} of its {cables} cables do not fit between one level and the next")
        } else {
            return Ok(shape);
        };
        Err(RouteError::unsuitable("ftree", format!("it is not a tree, as {refusal}")))
    }

    pub(crate) fn is_joined_at_the_top(&self) -> bool {
        self.cables_between_tops > 0
    }

    /// Whether one in so many of the routes between hosts has no path up and then down.
    pub(crate) fn is_off_tree(&self, one_in: u64, hosts: usize) -> bool {
        one_in * self.off_tree > (hosts as u64).pow(2)
    }
}

/// For each switch with hosts, the hosts on its island that are outside its `reach`.
fn unreached_hosts<'a>(levels: &Levels<'_>, reach: impl Fn(usize) -> &'a FixedBitSet) -> Vec<u64> {
    let graph = levels.graph;
    let mut leaves = FixedBitSet::with_capacity(graph.switch_count());
    leaves.extend(graph.switches().filter(|&switch| graph.hosts_at(switch) > 0));
    let unreached = |source: usize| {
        if !leaves.contains(source) || leaves.is_subset(reach(source)) {
            return 0;
        }
        let joined =
            leaves.difference(reach(source)).filter(|&it| graph.island(it) == graph.island(source));
        joined.map(|switch| u64::from(graph.hosts_at(switch))).sum()
    };
    graph.switches().map(unreached).collect()
}

/// For each switch, those that it reaches by going up, between top switches and then down.
fn reach_between_tops(levels: &Levels<'_>) -> Vec<FixedBitSet> {
    let graph = levels.graph;
    let mut joined = DisjointSets::new(graph.switch_count());
    for top in graph.switches() {
        levels.tops_beside(top).for_each(|other| joined.union(top, other));
    }
    let mut reach = vec![FixedBitSet::new(); graph.switch_count()];
    graph.switches().for_each(|switch| reach[joined.find(switch)].union_with(levels.below(switch)));
    let mut reach: Vec<_> =
        graph.switches().map(|switch| reach[joined.find(switch)].clone()).collect();
    let top_down = levels.bottom_up().iter().rev().copied();
    graph.gather(&mut reach, top_down, |switch| levels.uplinks(switch).iter().copied());
    reach
}

impl fmt::Display for TreeShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes: Vec<_> = self.level_sizes.iter().map(usize::to_string).collect();
        let (sizes, cables) = (sizes.join(" + "), self.cables_between_tops);
        let are_joined = self.trees > 1 && cables > 0;
        match self.level_sizes.len() {
            0 => f.write_str("there is no switch")?,
            1 => f.write_str("no switch is cabled to another")?,
            _ if are_joined => write!(
                f,
                "{} trees of {sizes} switches in all, joined at the top by {cables} cables",
                self.trees
            )?,
            _ => write!(f, "a tree of {sizes} switches, from the leaves up")?,
        }
        if let [least, .., most] = self.pods[..]
            && least < most
        {
            let kind = if are_joined && self.pods.len() == self.trees { "trees" } else { "pods" };
            write!(f, "; {} {kind} of {least} to {most} hosts", self.pods.len())?;
        }
        let counts = [
            ("hosts above the leaves", self.hosts_above_leaves),
            ("hosts on switches that hang from leaves", self.hosts_beneath_leaves),
            ("routes between hosts that need a detour", self.detours),
            (
                "cables that do not fit the levels",
                self.odd_cables + if are_joined { 0 } else { cables },
            ),
        ];
        counts
            .iter()
            .filter(|it| it.1 > 0)
            .try_for_each(|(what, count)| write!(f, "; {what}: {count}"))
    }
}
