//! Gives each switch its level in the tree, from the links and from where the hosts are.
//!
//! The switches that have a fair number of hosts are the leaves. The others are ranked upwards from
//! them, one level at a time, and three passes then correct the switches that only seemed to be
//! high, such as empty leaves. Every step follows the majority of the links, so that one stray
//! cable changes nothing. A wrong guess costs balance and never safety: any levels at all give
//! routes that arrive and cannot deadlock.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;

use crate::SwitchGraph;

const UNRANKED: i32 = i32::MAX;

/// The level of each switch: 0 for leaves, more above them, and less for what hangs beneath.
///
/// `roots` and `leaves` are what the user has listed, if anything.
pub(crate) fn levels(graph: &SwitchGraph, roots: &[usize], leaves: Vec<usize>) -> Vec<i32> {
    let mut ranking = Ranking { graph, level: vec![UNRANKED; graph.switch_count()] };
    if !roots.is_empty() {
        ranking.hang_from(roots);
        return ranking.level;
    }
    let leaves = if leaves.is_empty() { busy_leaves(graph) } else { leaves };
    ranking.climb_from(leaves.clone());
    ranking.lower_passed_over();
    ranking.fold_false_tops(&leaves);
    ranking.place_side_switches();
    ranking.level
}

/// The switches that have a fair number of hosts, and few cables to each other.
///
/// That rules out spines with a storage server or two, and the aggregation node in every switch.
fn busy_leaves(graph: &SwitchGraph) -> Vec<usize> {
    let mut hosts_per_switch: Vec<_> =
        graph.hosts().iter().map(|to| graph.hosts_at(to.switch)).collect();
    hosts_per_switch.sort_unstable();
    let typical = hosts_per_switch.get(hosts_per_switch.len() / 2).copied().unwrap_or(0);
    let everywhere = graph.switches().map(|switch| graph.hosts_at(switch)).min().unwrap_or(0);
    let enough = typical.div_ceil(4).max(everywhere + 1).min(typical).max(1);

    // Of two busy neighbours, the one with more hosts around it is the spine. A switch that is
    // chained to a leaf does not take that leaf's place.
    let mut candidates: Vec<_> =
        graph.switches().filter(|&switch| graph.hosts_at(switch) >= enough).collect();
    candidates.sort_by_cached_key(|&switch| {
        let neighbours = distinct(graph.neighbours(switch));
        let hosts_around: u32 = neighbours.iter().map(|&next| graph.hosts_at(next)).sum();
        (neighbours.len() == 1 && hosts_around > 0, hosts_around, Reverse(graph.hosts_at(switch)))
    });
    let mut is_leaf = vec![false; graph.switch_count()];
    for switch in candidates {
        let to_leaves = graph.neighbours(switch).filter(|&next| is_leaf[next]).count();
        is_leaf[switch] = 5 * to_leaves <= 2 * graph.link_indices(switch).len();
    }
    graph.switches().filter(|&switch| is_leaf[switch]).collect()
}

fn distinct(switches: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut switches: Vec<_> = switches.collect();
    switches.sort_unstable();
    switches.dedup();
    switches
}

struct Ranking<'a> {
    graph: &'a SwitchGraph,
    level: Vec<i32>,
}

impl Ranking<'_> {
    fn parents(&self, switch: usize) -> impl Iterator<Item = usize> {
        self.graph.neighbours(switch).filter(move |&next| self.level[next] > self.level[switch])
    }

    fn children(&self, switch: usize) -> impl Iterator<Item = usize> {
        self.graph.neighbours(switch).filter(move |&next| self.level[next] < self.level[switch])
    }

    /// Levels by the distance from listed roots, with level 0 where most hosts are.
    fn hang_from(&mut self, roots: &[usize]) {
        let (hops, reached) = self.graph.breadth_first(roots);
        let mut hosts_by_depth = vec![0; reached.len()];
        reached.iter().for_each(|&at| hosts_by_depth[hops[at] as usize] += self.graph.hosts_at(at));
        let leaves = (0..).zip(hosts_by_depth).max_by_key(|&(_, hosts)| hosts).map_or(0, |it| it.0);
        reached.iter().for_each(|&switch| self.level[switch] = leaves - hops[switch].cast_signed());
        self.climb_from(Vec::new());
    }

    /// Ranks one level after another. An island without leaves starts from its busiest switch.
    fn climb_from(&mut self, leaves: Vec<usize>) {
        let graph = self.graph;
        let mut busiest_first: Vec<_> = graph.switches().collect();
        busiest_first.sort_by_key(|&switch| Reverse(graph.hosts_at(switch)));
        let mut hosts_beneath: Vec<_> =
            graph.switches().map(|at| graph.hosts_at(at) as f32).collect();
        for mut tier in [leaves].into_iter().chain(busiest_first.into_iter().map(|it| vec![it])) {
            tier.retain(|&switch| self.level[switch] == UNRANKED);
            let mut level = 0;
            tier.iter().for_each(|&switch| self.level[switch] = level);
            let mut passed_over = Vec::new();
            while !tier.is_empty() {
                level += 1;
                tier = self.next_tier(&tier, &mut passed_over, &mut hosts_beneath);
                tier.iter().for_each(|&switch| self.level[switch] = level);
            }
        }
    }

    /// The switches above a tier. Those that it has cables to and that still do not belong there go
    /// to `passed_over`, and come next if nothing else does.
    fn next_tier(
        &self,
        tier: &[usize],
        passed_over: &mut Vec<usize>,
        hosts_beneath: &mut [f32],
    ) -> Vec<usize> {
        let graph = self.graph;
        let above = |switch| graph.neighbours(switch).filter(|&next| self.level[next] == UNRANKED);
        let mut cables_from_below = vec![0_u32; graph.switch_count()];
        let mut last_child = vec![usize::MAX; graph.switch_count()];
        for &switch in tier {
            for next in above(switch) {
                cables_from_below[next] += 1;
                if std::mem::replace(&mut last_child[next], switch) != switch {
                    hosts_beneath[next] += hosts_beneath[switch];
                }
            }
        }

        // A stray cable leads to a switch that is unlike the others above its lower end.
        let mut elected = FixedBitSet::with_capacity(graph.switch_count());
        let mut counts = Vec::new();
        for &switch in tier {
            counts.clear();
            counts.extend(above(switch).map(|next| cables_from_below[next]));
            counts.sort_unstable();
            let usual = counts.get(counts.len() / 2).copied().unwrap_or(0);
            elected.extend(above(switch).filter(|&next| 3 * cables_from_below[next] >= usual));
        }
        for switch in self.inner_stages(&elected, hosts_beneath) {
            elected.remove(switch);
        }

        passed_over.extend(graph.switches().filter(|&switch| cables_from_below[switch] > 0));
        passed_over.retain(|&switch| !elected.contains(switch) && self.level[switch] == UNRANKED);
        match elected.is_clear() {
            true => distinct(passed_over.drain(..)),
            false => elected.ones().collect(),
        }
    }

    /// The switches of a tier that belong above it, such as a director's spines when some of its
    /// line cards hold hosts.
    ///
    /// Such a switch has cables to several others of the tier, all with more hosts beneath them,
    /// and those have cables to none like themselves. The tops of trees that are joined do have
    /// such.
    fn inner_stages(&self, tier: &FixedBitSet, hosts_beneath: &[f32]) -> Vec<usize> {
        let beside = |switch| self.graph.neighbours(switch).filter(|&next| tier.contains(next));
        let is_lighter = |one: usize, other: usize| 1.2 * hosts_beneath[one] < hosts_beneath[other];
        let mostly = |switch: usize, holds: &dyn Fn(usize) -> bool| {
            4 * beside(switch).filter(|&next| holds(next)).count() >= 3 * beside(switch).count()
        };
        let is_lower = |&switch: &usize| mostly(switch, &|next| is_lighter(next, switch));
        let lower: FixedBitSet = tier.ones().filter(is_lower).collect();
        let is_upper = |&switch: &usize| {
            distinct(beside(switch)).len() >= 3
                && mostly(switch, &|next| lower.contains(next) && is_lighter(switch, next))
        };
        tier.ones().filter(is_upper).collect()
    }

    /// The spine of an island that has lost most of its leaves is passed over, and next found above
    /// the spines of other islands. Unlike a core with a stray cable, it is their only parent.
    fn lower_passed_over(&mut self) {
        let mut sizes = std::collections::BTreeMap::<_, usize>::new();
        self.level.iter().for_each(|&level| *sizes.entry(level).or_default() += 1);
        let corrected_level = |switch: usize| {
            let level = self.level[switch];
            if !self.children(switch).any(|child| self.level[child] == level - 2) {
                return level;
            }
            let beneath = self.just_beneath(switch);
            let alone = beneath.iter().filter(|&&it| self.parents(it).all(|it| it == switch));
            let is_astray =
                2 * alone.count() > beneath.len() && 2 * beneath.len() < sizes[&(level - 1)];
            level - i32::from(is_astray)
        };
        self.level = self.graph.switches().map(corrected_level).collect();
    }

    /// The neighbours on the next level down, ascending.
    fn just_beneath(&self, switch: usize) -> Vec<usize> {
        distinct(self.children(switch).filter(|&it| self.level[it] + 1 == self.level[switch]))
    }

    /// Seen from the busy leaves, a leaf with few hosts or none lies beyond the spines, and so
    /// looks like a top switch. So does an old switch that hangs from a leaf or two. Such switches
    /// are moved beneath their neighbours.
    fn fold_false_tops(&mut self, leaves: &[usize]) {
        let graph = self.graph;
        let mut bottom_up: Vec<_> = graph.switches().collect();
        bottom_up.sort_by_key(|&switch| self.level[switch]);
        let mut below = vec![FixedBitSet::with_capacity(leaves.len()); graph.switch_count()];
        leaves.iter().enumerate().for_each(|(number, &leaf)| below[leaf].insert(number));
        for &switch in &bottom_up {
            let mut set = std::mem::take(&mut below[switch]);
            self.children(switch).for_each(|child| set.union_with(&below[child]));
            below[switch] = set;
        }
        let span: Vec<_> = below.iter().map(|set| set.count_ones(..)).collect();
        let mut widest_above = span.clone();
        for &switch in bottom_up.iter().rev() {
            let parents = self.parents(switch).map(|parent| widest_above[parent]);
            widest_above[switch] = parents.fold(span[switch], usize::max);
        }

        let mut level = self.level.clone();
        for &switch in bottom_up.iter().filter(|&&switch| self.level[switch] > 0) {
            let is_folded = |&child: &usize| level[child] != self.level[child];
            let children = self.just_beneath(switch);
            let is_top = self.parents(switch).next().is_none();
            let is_dead_end =
                children.iter().all(|&it| 4 * widest_above[switch] < widest_above[it]);
            let is_chained = is_top && children.len() == 1;
            let is_damaged_top = || {
                let is_peer = |other| other != switch && distinct(self.children(other)).len() > 1;
                self.level[switch] > 1
                    && graph.hosts_at(switch) == 0
                    && children.iter().any(|&child| self.parents(child).any(is_peer))
            };
            let strands_its_hosts = is_top
                && self.level[switch] > 1
                && graph.hosts_at(switch) > 0
                && 4 * span[switch] < 3 * leaves.len();
            let adds_little = children.iter().any(|&child| 4 * span[child] >= 3 * span[switch]);
            let leads_on =
                self.graph.neighbours(switch).filter(|&it| self.level[it] == self.level[switch]);
            if 2 * children.iter().filter(|it| is_folded(it)).count() > children.len()
                || strands_its_hosts
                || ((is_dead_end || is_chained)
                    && !is_damaged_top()
                    && leads_on.count() <= children.len() / 4)
                || ((adds_little || is_top) && self.has_twin_beneath(switch, &children))
            {
                let mut levels: Vec<_> = children.iter().map(|&child| level[child]).collect();
                levels.sort_unstable();
                level[switch] = levels.get(levels.len() / 2).map_or(0, |usual| usual - 1);
            }
        }
        self.level = level;
    }

    /// Whether some switch has much the same parents as `switch` has children, by as many cables.
    fn has_twin_beneath(&self, switch: usize, children: &[usize]) -> bool {
        let is_twin = |other: usize| {
            let parents = distinct(self.parents(other));
            let shared = parents.iter().filter(|it| children.binary_search(it).is_ok()).count();
            4 * shared >= 3 * children.len()
                && 3 * shared >= 2 * parents.len()
                && 3 * self.children(switch).count() <= 4 * self.parents(other).count() + 3
        };
        // A twin shares one of any two children, and most of their children are alike.
        children.iter().take(2).any(|&child| self.children(child).take(4).any(is_twin))
    }

    /// Puts a leaf just under its parents, however high they are, and under other leaves if it has
    /// cables to nothing else.
    fn place_side_switches(&mut self) {
        let place = |switch: usize| {
            let mut above: Vec<_> = self.parents(switch).map(|it| self.level[it]).collect();
            above.sort_unstable();
            let hangs =
                || self.graph.neighbours(switch).any(|it| self.parents(it).next().is_some());
            match above.get(above.len().saturating_sub(1) / 2) {
                _ if self.level[switch] != 0 => self.level[switch],
                Some(usual) => usual - 1,
                None => -i32::from(hangs()),
            }
        };
        self.level = self.graph.switches().map(place).collect();
    }
}
