//! Finds the links among which each switch may choose for one destination switch, in a tree that
//! has several paths to it.
//!
//! Dijkstra's algorithm runs outwards from the destination, over the links that the up\*/down\*
//! order allows. It ranks a path first by how often the path departs from "up and then down", and
//! only then by its length.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::lft_column::LftColumn;
use crate::fat_tree::levels::{Levels, Role};
use crate::fat_tree::up_down_rule::UpDownRule;
use crate::graph::narrow;

/// A turn upwards, or a stray cable, is avoided where this many cables between top switches would
/// do.
const DETOUR: u8 = 3;

/// The links that each switch may choose from for one target: those on paths that go up and then
/// down, or else on paths that depart from that as little as any.
pub(super) struct NextHops<'a> {
    pub(super) target: usize,
    /// The switches, each after those that it may forward to, and where its options end.
    pub(super) switches: Vec<(u32, u32)>,
    /// How many of them, from the first, have a path that goes up and then down.
    pub(super) in_tree: usize,
    /// Links, with the switches at their ends.
    pub(super) options: Vec<(u32, u32)>,
    pub(super) first_choice: LftColumn<'a>,
}

impl<'a> NextHops<'a> {
    pub(super) fn to(levels: &Levels<'a>, rule: &'a UpDownRule, target: usize) -> Self {
        let (graph, links) = (levels.graph, levels.graph.links());
        let top = levels.top_level();
        let depth = |switch| u16::try_from(top - levels.of(switch)).unwrap_or(u16::MAX / 2);
        let mut column = LftColumn::new(graph, rule);
        column.aim(target);
        let mut best = vec![(PathRank::NONE, 0); graph.switch_count()];
        let mut is_done = vec![false; graph.switch_count()];
        let mut queue = BinaryHeap::from([Reverse((PathRank::TARGET, narrow(target)))]);
        let (mut switches, mut options) = (Vec::<(u32, u32)>::new(), Vec::<(u32, u32)>::new());
        let mut in_tree = 0;
        while let Some(Reverse((rank, switch))) = queue.pop() {
            let switch = switch as usize;
            if std::mem::replace(&mut is_done[switch], true) {
                continue;
            }
            if switch != target {
                column.exits[switch] = best[switch].1;
            }
            best[switch].0 = rank;
            for link in graph.link_indices(switch) {
                let (next, inward) = (links[link].to, links[link].reverse);
                if is_done[next] {
                    if best[next].0.extended_by(levels, link, 0).departures <= rank.departures {
                        options.push((narrow(link), narrow(next)));
                    }
                } else if column.may_join(inward, switch) {
                    let offer = rank.extended_by(levels, inward, depth(next));
                    if offer < best[next].0 {
                        queue.push(Reverse((offer, narrow(next))));
                        best[next] = (offer, narrow(inward));
                    } else if offer == best[next].0 && rule.descends(inward) {
                        // A descending exit leaves more choice to the switches behind.
                        best[next].1 = narrow(inward);
                    }
                }
            }
            // Switches with the same neighbours must break ties alike, whatever their ports.
            let first = switches.last().map_or(0, |&(_, end)| end as usize);
            options[first..].sort_unstable_by_key(|&(link, next)| (next, link));
            in_tree += usize::from(rank.departures == 0);
            switches.push((narrow(switch), narrow(options.len())));
        }
        column.complete(|_| 0);
        Self { target, switches, in_tree, options, first_choice: column }
    }
}

/// How good a switch's best path is. It gets worse with each link that is put in front.
#[derive(Clone, Copy, PartialEq, Eq)]
struct PathRank {
    /// Links across, and turns upwards.
    departures: u8,
    /// 0 if the first link goes down, 1 if across, and 2 if up.
    heading: u8,
    hops: u16,
}

impl Ord for PathRank {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |it: &Self| {
            u32::from(it.departures) << 24 | u32::from(it.heading) << 16 | u32::from(it.hops)
        };
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for PathRank {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PathRank {
    const TARGET: Self = Self { departures: 0, heading: 0, hops: 0 };
    const NONE: Self = Self { departures: u8::MAX, heading: u8::MAX, hops: u16::MAX };

    /// `depth` is how far the link's first switch is beneath the top. Switches that climb stand
    /// behind all those above them, so that a longer path over the top is an option too.
    fn extended_by(self, levels: &Levels<'_>, link: usize, depth: u16) -> Self {
        let (more, heading, hops) = match levels.role(link) {
            Role::Down => (if self.heading == 0 { 0 } else { DETOUR }, 0, self.hops + 1),
            Role::Across => (if levels.is_odd(link) { DETOUR } else { 1 }, 1, self.hops + 1),
            Role::Up => (0, 2, depth),
        };
        Self { departures: self.departures.saturating_add(more), heading, hops }
    }
}
