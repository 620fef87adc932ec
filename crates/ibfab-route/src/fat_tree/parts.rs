//! Divides a tree into its *parts*, such as leaves, pods and islands, and derives a lower bound on
//! the worst link load.
//!
//! The routes that leave a part must share the links that leave it. The worst such share is the
//! *floor*, which balancing aims for.

use super::levels::{Levels, Role};
use crate::algorithms::DisjointSets;

/// Stray cables count as absent, unless the others are under this share of all that leave a part.
const USABLE_WITH_STRAYS: f32 = 0.85;

/// The switches that stay connected when every level above some one is taken away.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Part {
    pub(crate) hosts: u64,
    /// How many links leave it, and the sum of their capacities.
    links: u32,
    capacity: f32,
    /// How much of that is in cables that do not fit the levels.
    odd_capacity: f32,
    island: usize,
}

#[derive(Debug)]
pub(crate) struct Parts {
    /// For each level, from the lowest, its parts that have hosts.
    pub(crate) by_level: Vec<(i32, Vec<Part>)>,
    hosts_on_island: Vec<u64>,
    /// The part of each switch, at the highest level that has several with more than a leaf.
    homes: Vec<usize>,
}

impl Parts {
    pub(crate) fn of(levels: &Levels<'_>) -> Self {
        let graph = levels.graph;
        let mut sets = DisjointSets::new(graph.switch_count());
        let (mut by_level, mut homes) = (Vec::new(), Vec::new());
        for tier in levels.tiers() {
            for link in tier.iter().flat_map(|&switch| graph.link_indices(switch)) {
                if levels.role(link) == Role::Down {
                    sets.union(graph.links()[link].from, graph.links()[link].to);
                }
            }
            let names: Vec<_> = graph.switches().map(|switch| sets.find(switch)).collect();
            let mut parts = vec![Part::default(); graph.switch_count()];
            for switch in graph.switches() {
                let part = &mut parts[names[switch]];
                for (index, link) in graph.link_indices(switch).zip(graph.links_from(switch)) {
                    if names[link.to] != names[switch] {
                        part.links += 1;
                        part.capacity += link.capacity;
                        part.odd_capacity += if levels.is_odd(index) { link.capacity } else { 0.0 };
                    }
                }
                part.hosts += u64::from(graph.hosts_at(switch));
                part.island = graph.island(switch);
            }
            parts.retain(|part| part.hosts > 0);
            parts.shrink_to_fit();
            let most = parts.iter().map(|part| part.hosts).max().unwrap_or(0);
            if levels.of(tier[0]) > 0 && parts.iter().filter(|it| 8 * it.hosts > most).count() > 1 {
                homes = names;
            }
            by_level.push((levels.of(tier[0]), parts));
        }
        Self { by_level, hosts_on_island: graph.hosts_on_islands(), homes }
    }

    /// Whether the tree is made of pods, islands or groups, in one of which a job may live.
    pub(crate) fn are_several(&self) -> bool {
        !self.homes.is_empty()
    }

    /// Whether two switches are in the same one of [several](Self::are_several) parts.
    #[inline]
    pub(crate) fn share_one(&self, one: usize, other: usize) -> bool {
        self.are_several() && self.homes[one] == self.homes[other]
    }

    /// No routing has a lower worst load, whatever the rates of the links.
    pub(crate) fn bound(&self) -> f64 {
        self.all()
            .map(|part| self.leaving(part) as f64 / f64::from(part.links.max(1)))
            .fold(0.0, f64::max)
    }

    /// The worst load that balancing aims for. It is higher than the [bound](Self::bound) where a
    /// leaf's routes cannot be divided evenly, since all hosts of a leaf take the same link to a
    /// LID, and where few routes can reach a stray cable.
    pub(crate) fn floor(&self) -> f32 {
        let strain = |part: &Part| {
            let usable =
                (part.capacity - part.odd_capacity).max(USABLE_WITH_STRAYS * part.capacity);
            self.strain(&Part { capacity: usable, ..*part })
        };
        let leaves = self.by_level.iter().filter(|it| it.0 == 0).flat_map(|(_, parts)| parts);
        let rounded = |leaf: &Part| (strain(leaf) / leaf.hosts as f32).ceil() * leaf.hosts as f32;
        leaves.map(rounded).chain(self.all().map(strain)).fold(0.0, f32::max)
    }

    fn all(&self) -> impl Iterator<Item = &Part> {
        self.by_level.iter().flat_map(|(_, parts)| parts)
    }

    fn leaving(&self, part: &Part) -> u64 {
        part.hosts * (self.hosts_on_island[part.island] - part.hosts)
    }

    fn strain(&self, part: &Part) -> f32 {
        self.leaving(part) as f32 / part.capacity.max(f32::MIN_POSITIVE)
    }
}
