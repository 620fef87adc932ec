//! Numbers the paths up a tree for D-mod-K routing, which would otherwise rely on port numbers.
//!
//! Without its leaves, a tree falls apart into *planes*. Without its lowest level, a plane falls
//! apart again, and so on up to single top switches. The digits of a host's rank choose a plane at
//! each level. Planes do not depend on how ports are numbered, and they stay the same when links go
//! missing.

use super::levels::Levels;
use crate::algorithms::DisjointSets;

/// More than there are LIDs, so digits further up are all 0.
const MAX_STRIDE: usize = 1 << 16;

/// Where a switch's plane stands among its siblings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plane {
    /// The plane's lowest switch.
    pub(crate) name: usize,
    /// The name of the plane that it is part of, one level down.
    pub(crate) family: usize,
    pub(crate) number: usize,
    pub(crate) siblings: usize,
    /// The switch's lowest parent. Within a plane, it sorts those of different pods alike.
    pub(crate) first_parent: Option<usize>,
    /// How many planes there are at this level: each takes one rank in so many.
    pub(crate) stride: usize,
}

impl Plane {
    /// The number of the sibling that a rank names.
    pub(crate) fn digit(self, rank: usize) -> usize {
        rank / (self.stride / self.siblings) % self.siblings
    }

    /// The lowest rank whose digits at this level and above spell `turn`.
    pub(crate) fn rank_for(self, turn: usize) -> usize {
        turn * (self.stride / self.siblings).max(1)
    }

    /// The rank with its digit changed to name this plane.
    pub(crate) fn adopt(self, rank: usize) -> usize {
        let unit = self.stride / self.siblings;
        rank - self.digit(rank) * unit + self.number * unit
    }
}

/// The plane of each switch.
pub(crate) fn planes(levels: &Levels<'_>) -> Vec<Plane> {
    let graph = levels.graph;
    // A side switch may have cables to several planes, and must not make one of them.
    let parents = |at| levels.parents(at).filter(move |_| !levels.is_side_switch(at));
    let mut planes = vec![
        Plane {
            name: 0,
            family: usize::MAX,
            first_parent: None,
            number: 0,
            siblings: 1,
            stride: 1
        };
        graph.switch_count()
    ];
    let mut groups = DisjointSets::new(graph.switch_count());

    let mut tier_above: &[usize] = &[];
    for tier in levels.tiers().rev() {
        let names: Vec<_> = tier_above.iter().map(|&switch| groups.find(switch)).collect();
        for &switch in tier {
            parents(switch).for_each(|parent| groups.union(switch, parent));
        }
        let mut members: Vec<_> = (tier_above.iter().zip(names))
            .filter(|&(&switch, _)| !levels.is_side_switch(switch))
            .map(|(&switch, plane)| (groups.find(switch), plane, switch))
            .collect();
        members.sort_unstable();
        for family in members.chunk_by(|one, other| one.0 == other.0) {
            let family: Vec<_> = family.chunk_by(|one, other| one.1 == other.1).collect();
            for (number, plane) in family.iter().enumerate() {
                for &(group, name, switch) in *plane {
                    let first_parent = levels.parents(switch).min();
                    planes[switch] = Plane {
                        name,
                        family: group,
                        first_parent,
                        number,
                        siblings: family.len(),
                        stride: 1,
                    };
                }
            }
        }
        tier_above = tier;
    }

    for &switch in levels.bottom_up() {
        let stride = planes[switch].stride;
        for parent in parents(switch) {
            planes[parent].stride = (stride * planes[parent].siblings).min(MAX_STRIDE);
        }
    }
    planes
}

/// Whether no switch has two parents in one plane, or any that is not on the next level. A leaf
/// then has one path to each top switch, and its planes tell all about the tree.
pub(crate) fn are_plain(levels: &Levels<'_>, planes: &[Plane]) -> bool {
    let is_plain = |switch: usize| {
        let mut parents: Vec<_> =
            levels.parents(switch).map(|it| (planes[it].number, it)).collect();
        parents.sort_unstable();
        parents.dedup();
        parents.is_sorted_by(|one, other| one.0 < other.0)
            && parents.iter().all(|&(_, parent)| levels.of(parent) == levels.of(switch) + 1)
    };
    levels.graph.switches().filter(|&switch| !levels.is_side_switch(switch)).all(is_plain)
}
