//! Assigns each LID its own *down path*, from a top switch, called its *root*, to its leaf.
//!
//! Traffic for the LID will go up to the root and come down this path, where it meets no traffic
//! for other LIDs. The LIDs are passed up the tree one level at a time, and at each switch a digit
//! of the host's rank chooses the uplink. On an undamaged tree this is D-mod-K. If that uplink is
//! missing or already has its share, the LID takes the least used uplink instead, and no other LID
//! is disturbed.

use crate::fat_tree::levels::Levels;
use crate::fat_tree::planes::Plane;
use crate::graph::narrow;
use crate::{Destination, SwitchGraph, SwitchLink};

/// A LID, with the rank whose digits choose among equally good links.
#[derive(Clone, Copy, Debug)]
pub(super) struct RankedLid {
    pub(super) lid: u32,
    pub(super) rank: u32,
    /// The last switch on the way to the LID.
    pub(super) switch: u32,
}

#[derive(Debug)]
pub(super) struct DownPaths {
    /// Whether the tree is plain. If it is not, the ranks that reach a switch follow no pattern of
    /// digits, and the switch assigns its uplinks in round robin.
    is_plain: bool,
    pub(super) planes: Vec<Plane>,
    /// For each switch, the LIDs whose down path passes it. At a top switch, those that it is the
    /// root of.
    pub(super) passing: Vec<Vec<RankedLid>>,
    /// The LIDs that have lost a link of their down path and must share that of another LID, each
    /// with the level of that link. From there up, their routes should be scattered over all links.
    pub(super) displaced: Vec<(RankedLid, i32)>,
    /// For each switch, the LIDs whose down path passes it, and by which port.
    pub(super) down_ports: Vec<Vec<(usize, u8)>>,
}

/// A LID on its way up.
#[derive(Clone, Copy)]
struct PendingLid {
    /// Whether it has already left the path that its rank names.
    is_off_rank: bool,
    rank: usize,
    /// The rank that it set out with.
    first_rank: usize,
    lid: usize,
    switch: usize,
    /// Whether it shares its last link with another LID, because its own is missing.
    is_displaced: bool,
    /// The base LID of its port.
    base: usize,
}

impl PendingLid {
    fn ranked(&self) -> RankedLid {
        RankedLid { lid: narrow(self.lid), rank: narrow(self.rank), switch: narrow(self.switch) }
    }
}

impl DownPaths {
    /// `host_ranks` has the rank of each host of the graph.
    pub(super) fn new(
        levels: &Levels<'_>,
        planes: Vec<Plane>,
        host_ranks: &[usize],
        is_plain: bool,
    ) -> Self {
        let count = levels.graph.switch_count();
        let (passing, down_ports) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let mut down_paths = Self { is_plain, planes, passing, displaced: Vec::new(), down_ports };

        // The hosts' first LIDs, their second LIDs and so on, and the switches' LIDs, are assigned
        // in separate rounds, so that each set is balanced by itself.
        let (hosts, switches) = levels.graph.destinations().split_at(levels.graph.hosts().len());
        let mut taken = LmcUplinks::new(levels.graph.destinations());
        let switch_ranks: Vec<_> = (0..switches.len()).collect();
        for (destinations, ranks) in [(hosts, host_ranks), (switches, &switch_ranks)] {
            for offset in 0..destinations.iter().map(|to| to.lids.len()).max().unwrap_or(0) {
                down_paths.round(
                    levels,
                    ranks.iter().copied().zip(destinations),
                    offset,
                    &mut taken,
                );
            }
        }
        // A switch's own LID carries no load, and a port with several needs them kept apart.
        let mut is_lone = vec![false; hosts.iter().map(|host| host.lids.end).max().unwrap_or(0)];
        hosts.iter().for_each(|host| is_lone[host.lids.start] = host.lids.len() == 1);
        down_paths.displaced.retain(|(ranked, _)| is_lone.get(ranked.lid as usize) == Some(&true));
        down_paths
    }

    /// For each of `lids` LIDs, the links of its down path.
    pub(super) fn links_by_lid(&self, graph: &SwitchGraph, lids: usize) -> Vec<Vec<u32>> {
        let mut links_by_lid = vec![Vec::new(); lids];
        for (switch, passing) in self.down_ports.iter().enumerate() {
            for &(lid, port) in passing {
                links_by_lid[lid].extend(graph.follow(switch, port).map(|(link, _)| narrow(link)));
            }
        }
        links_by_lid
    }

    fn round<'a>(
        &mut self,
        levels: &Levels<'_>,
        ranked: impl Iterator<Item = (usize, &'a Destination)>,
        offset: usize,
        taken: &mut LmcUplinks,
    ) {
        let mut waiting = vec![Vec::new(); levels.graph.switch_count()];
        for (rank, destination) in ranked {
            if let Some(lid) = destination.lids.clone().nth(offset) {
                let (rank, base) = (rank + offset, destination.lids.start);
                // Hosts that are not on leaves take what the others leave.
                let is_off_rank = levels.of(destination.switch) != 0;
                waiting[destination.switch].push(PendingLid {
                    is_off_rank,
                    rank,
                    first_rank: rank,
                    lid,
                    switch: destination.switch,
                    is_displaced: false,
                    base,
                });
            }
        }
        for tier in levels.tiers() {
            let mut tier = tier.to_vec();
            if !self.is_plain && levels.of(tier[0]) > 0 {
                self.rank_round_robin(levels, &mut tier, &mut waiting);
            }
            self.pass_up(levels, &tier, &mut waiting, taken);
        }
    }

    /// Numbers the LIDs that have reached each plane, switch after switch, for new ranks.
    fn rank_round_robin(
        &self,
        levels: &Levels<'_>,
        tier: &mut [usize],
        waiting: &mut [Vec<PendingLid>],
    ) {
        tier.iter().for_each(|&switch| waiting[switch].sort_unstable_by_key(|it| it.first_rank));
        tier.sort_by_key(|&switch| waiting[switch].first().map(|it| it.first_rank));
        let mut turns = vec![0; waiting.len()];
        for &switch in &*tier {
            let Some(parent) = levels.parents(switch).next() else { continue };
            let turn = &mut turns[self.planes[switch].name];
            for pending in &mut waiting[switch] {
                (pending.rank, pending.is_off_rank) = (self.planes[parent].rank_for(*turn), false);
                *turn += 1;
            }
        }
    }

    fn pass_up(
        &mut self,
        levels: &Levels<'_>,
        tier: &[usize],
        waiting: &mut [Vec<PendingLid>],
        taken: &mut LmcUplinks,
    ) {
        for &switch in tier {
            let pending_lids = std::mem::take(&mut waiting[switch]);
            self.passing[switch].extend(pending_lids.iter().map(PendingLid::ranked));
            if levels.uplinks(switch).is_empty() {
                continue;
            }
            let allocator = UplinkAllocator::new(levels, &self.planes, switch);
            for (mut pending, uplink) in allocator.assign(pending_lids, taken) {
                if std::mem::take(&mut pending.is_displaced) {
                    self.displaced.push((pending.ranked(), levels.of(switch)));
                }
                let port_down = levels.graph.links()[uplink.reverse].port;
                self.down_ports[uplink.to].push((pending.lid, port_down));
                taken.record(&pending, uplink);
                waiting[uplink.to].push(pending);
            }
        }
    }
}

/// A switch's uplinks, in the same order on every switch of its level.
pub(super) fn ordered_uplinks<'a>(
    levels: &Levels<'a>,
    planes: &[Plane],
    at: usize,
) -> Vec<&'a SwitchLink> {
    let mut uplinks: Vec<_> =
        levels.uplinks(at).iter().map(|&up| &levels.graph.links()[up]).collect();
    uplinks.sort_by_key(|it| (planes[it.to].number, planes[it.to].first_parent, it.to));
    uplinks
}

/// The uplinks of one switch, and how many LIDs each has been assigned.
struct UplinkAllocator<'a> {
    planes: &'a [Plane],
    uplinks: Vec<&'a SwitchLink>,
    assigned: Vec<f32>,
}

impl<'a> UplinkAllocator<'a> {
    fn new(levels: &Levels<'a>, planes: &'a [Plane], switch: usize) -> Self {
        let uplinks = ordered_uplinks(levels, planes, switch);
        Self { planes, assigned: vec![0.0; uplinks.len()], uplinks }
    }

    fn assign(
        mut self,
        mut pending_lids: Vec<PendingLid>,
        taken: &LmcUplinks,
    ) -> Vec<(PendingLid, &'a SwitchLink)> {
        let capacities = self.uplinks.iter().map(|uplink| uplink.capacity);
        let fastest = capacities.clone().fold(0.0, f32::max);
        let share = (pending_lids.len() as f32 / capacities.sum::<f32>()).max(1.0 / fastest) + 1e-3;

        pending_lids.sort_unstable_by_key(|pending| (pending.is_off_rank, pending.rank));
        let mut result = Vec::with_capacity(pending_lids.len());
        let mut left_over = Vec::new();
        for pending in pending_lids {
            let (slot, exists) = self.slot_of(pending.rank);
            let is_new = taken.count(&pending, self.uplinks[slot]) == (0, 0);
            if exists && is_new && self.fullness_with_one_more(slot) <= share {
                result.push((pending, self.take(slot)));
            } else {
                left_over.push((
                    PendingLid {
                        is_off_rank: true,
                        is_displaced: !exists && !pending.is_off_rank,
                        ..pending
                    },
                    slot,
                ));
            }
        }
        for (pending, near) in left_over {
            let slot = self.emptiest(&pending, near, taken);
            let rank = self.planes[self.uplinks[slot].to].adopt(pending.rank);
            let is_displaced = pending.is_displaced && self.fullness_with_one_more(slot) > share;
            result.push((PendingLid { rank, is_displaced, ..pending }, self.take(slot)));
        }
        result
    }

    /// The uplink that a rank names, and `true`. If the switch has no link to that plane, the next
    /// uplink and `false`.
    fn slot_of(&self, rank: usize) -> (usize, bool) {
        let above = self.planes[self.uplinks[0].to];
        let wanted = above.digit(rank);
        let first = self.uplinks.partition_point(|uplink| self.planes[uplink.to].number < wanted);
        let end = self.uplinks.partition_point(|uplink| self.planes[uplink.to].number <= wanted);
        match end - first {
            0 => (first % self.uplinks.len(), false),
            cables => (first + rank / above.stride % cables, true),
        }
    }

    fn emptiest(&self, pending: &PendingLid, near: usize, taken: &LmcUplinks) -> usize {
        // Positive floats are ordered like their bits.
        let fullness = |slot| self.fullness_with_one_more(slot).to_bits();
        let slots = (near..self.uplinks.len()).chain(0..near);
        let best = slots.min_by_key(|&at| (taken.count(pending, self.uplinks[at]), fullness(at)));
        best.unwrap_or(near)
    }

    fn fullness_with_one_more(&self, slot: usize) -> f32 {
        (self.assigned[slot] + 1.0) / self.uplinks[slot].capacity
    }

    fn take(&mut self, slot: usize) -> &'a SwitchLink {
        self.assigned[slot] += 1.0;
        self.uplinks[slot]
    }
}

/// With an LMC above 0, the uplinks that each port's earlier LIDs took, by base LID.
struct LmcUplinks(Vec<Vec<SwitchLink>>);

impl LmcUplinks {
    fn new(destinations: &[Destination]) -> Self {
        let with_several = destinations.iter().filter(|to| to.lids.len() > 1);
        Self(vec![Vec::new(); with_several.map(|to| to.lids.start + 1).max().unwrap_or(0)])
    }

    fn record(&mut self, pending: &PendingLid, uplink: &SwitchLink) {
        if let Some(taken) = self.0.get_mut(pending.base) {
            taken.push(*uplink);
        }
    }

    /// How many of the port's LIDs took this cable, and how many went to the switch at its end.
    fn count(&self, pending: &PendingLid, uplink: &SwitchLink) -> (usize, usize) {
        let taken = self.0.get(pending.base).into_iter().flatten();
        let same_switch = taken.filter(|other| other.to == uplink.to);
        (same_switch.clone().filter(|&other| other == uplink).count(), same_switch.count())
    }
}
