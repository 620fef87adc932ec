//! Deals each LID a way of its own between its leaf and a top switch, its *root*.
//!
//! Traffic for the LID will climb to the root and come down that way, where it meets no other
//! traffic. On a whole tree the deal is D-mod-k. Where a cable is missing or already has its share,
//! the LID takes the emptiest one instead, and no other LID is disturbed.

use crate::fat_tree::levels::Levels;
use crate::fat_tree::planes::Plane;
use crate::graph::narrow;
use crate::{Destination, SwitchGraph, SwitchLink};

/// A LID, with the rank whose digits choose among equally good links.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket {
    pub(super) lid: u32,
    pub(super) rank: u32,
    /// The last switch on the way to the LID.
    pub(super) switch: u32,
}

#[derive(Debug)]
pub(super) struct Deal {
    /// If not, ranks reach a switch in no pattern that digits could follow, and it counts them
    /// instead.
    is_plain: bool,
    pub(super) planes: Vec<Plane>,
    /// For each switch, the LIDs whose way passes it. At a top switch, those that it is the root
    /// of.
    pub(super) passing: Vec<Vec<Ticket>>,
    /// The LIDs that have lost a cable of their way and must share another's, each with the level
    /// at which that is. From there up, their routes should scatter over all links.
    pub(super) loose: Vec<(Ticket, i32)>,
    /// For each switch, the LIDs whose way down passes it, and by which port.
    pub(super) ways_down: Vec<Vec<(usize, u8)>>,
}

/// A LID on its way up.
#[derive(Clone, Copy)]
struct Climber {
    /// It has already missed the way that its rank names.
    astray: bool,
    rank: usize,
    /// The rank that it set out with.
    first_rank: usize,
    lid: usize,
    switch: usize,
    /// Its way is one that another LID has too.
    is_loose: bool,
    /// The base LID of its port.
    base: usize,
}

impl Climber {
    fn ticket(&self) -> Ticket {
        Ticket { lid: narrow(self.lid), rank: narrow(self.rank), switch: narrow(self.switch) }
    }
}

impl Deal {
    /// `host_ranks` has the rank of each host of the graph.
    pub(super) fn new(
        levels: &Levels<'_>,
        planes: Vec<Plane>,
        host_ranks: &[usize],
        is_plain: bool,
    ) -> Self {
        let count = levels.graph.switch_count();
        let (passing, ways_down) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let mut deal = Self { is_plain, planes, passing, loose: Vec::new(), ways_down };

        // Switches are dealt apart from hosts, and so is each of a port's LIDs, so that each
        // kind is balanced by itself.
        let (hosts, switches) = levels.graph.destinations().split_at(levels.graph.hosts().len());
        let mut taken = Siblings::new(levels.graph.destinations());
        let switch_ranks: Vec<_> = (0..switches.len()).collect();
        for (destinations, ranks) in [(hosts, host_ranks), (switches, &switch_ranks)] {
            for offset in 0..destinations.iter().map(|to| to.lids.len()).max().unwrap_or(0) {
                deal.round(levels, ranks.iter().copied().zip(destinations), offset, &mut taken);
            }
        }
        // A switch's own LID carries no load, and a port with several needs them kept apart.
        let mut is_lone = vec![false; hosts.iter().map(|host| host.lids.end).max().unwrap_or(0)];
        hosts.iter().for_each(|host| is_lone[host.lids.start] = host.lids.len() == 1);
        deal.loose.retain(|(ticket, _)| is_lone.get(ticket.lid as usize) == Some(&true));
        deal
    }

    /// For each of `lids` LIDs, the links of its way down.
    pub(super) fn ways_by_lid(&self, graph: &SwitchGraph, lids: usize) -> Vec<Vec<u32>> {
        let mut ways = vec![Vec::new(); lids];
        for (switch, passing) in self.ways_down.iter().enumerate() {
            for &(lid, port) in passing {
                ways[lid].extend(graph.follow(switch, port).map(|(link, _)| narrow(link)));
            }
        }
        ways
    }

    fn round<'a>(
        &mut self,
        levels: &Levels<'_>,
        ranked: impl Iterator<Item = (usize, &'a Destination)>,
        offset: usize,
        taken: &mut Siblings,
    ) {
        let mut waiting = vec![Vec::new(); levels.graph.switch_count()];
        for (rank, destination) in ranked {
            if let Some(lid) = destination.lids.clone().nth(offset) {
                let (rank, base) = (rank + offset, destination.lids.start);
                // Hosts that are not on leaves take what the others leave.
                let astray = levels.of(destination.switch) != 0;
                waiting[destination.switch].push(Climber {
                    astray,
                    rank,
                    first_rank: rank,
                    lid,
                    switch: destination.switch,
                    is_loose: false,
                    base,
                });
            }
        }
        for tier in levels.tiers() {
            let mut tier = tier.to_vec();
            if !self.is_plain && levels.of(tier[0]) > 0 {
                self.rank_by_turns(levels, &mut tier, &mut waiting);
            }
            self.pass_up(levels, &tier, &mut waiting, taken);
        }
    }

    /// Numbers the LIDs that have reached each plane, switch after switch, for new ranks.
    fn rank_by_turns(&self, levels: &Levels<'_>, tier: &mut [usize], waiting: &mut [Vec<Climber>]) {
        tier.iter().for_each(|&switch| waiting[switch].sort_unstable_by_key(|it| it.first_rank));
        tier.sort_by_key(|&switch| waiting[switch].first().map(|it| it.first_rank));
        let mut turns = vec![0; waiting.len()];
        for &switch in &*tier {
            let Some(parent) = levels.parents(switch).next() else { continue };
            let turn = &mut turns[self.planes[switch].name];
            for climber in &mut waiting[switch] {
                (climber.rank, climber.astray) = (self.planes[parent].rank_for(*turn), false);
                *turn += 1;
            }
        }
    }

    fn pass_up(
        &mut self,
        levels: &Levels<'_>,
        tier: &[usize],
        waiting: &mut [Vec<Climber>],
        taken: &mut Siblings,
    ) {
        for &switch in tier {
            let climbers = std::mem::take(&mut waiting[switch]);
            self.passing[switch].extend(climbers.iter().map(Climber::ticket));
            if levels.uplinks(switch).is_empty() {
                continue;
            }
            let hand = Hand::new(levels, &self.planes, switch);
            for (mut climber, uplink) in hand.deal(climbers, taken) {
                if std::mem::take(&mut climber.is_loose) {
                    self.loose.push((climber.ticket(), levels.of(switch)));
                }
                let port_down = levels.graph.links()[uplink.reverse].port;
                self.ways_down[uplink.to].push((climber.lid, port_down));
                taken.record(&climber, uplink);
                waiting[uplink.to].push(climber);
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

/// The uplinks of one switch, and how many LIDs each has been dealt.
struct Hand<'a> {
    planes: &'a [Plane],
    uplinks: Vec<&'a SwitchLink>,
    dealt: Vec<f32>,
}

impl<'a> Hand<'a> {
    fn new(levels: &Levels<'a>, planes: &'a [Plane], switch: usize) -> Self {
        let uplinks = ordered_uplinks(levels, planes, switch);
        Self { planes, dealt: vec![0.0; uplinks.len()], uplinks }
    }

    fn deal(
        mut self,
        mut climbers: Vec<Climber>,
        taken: &Siblings,
    ) -> Vec<(Climber, &'a SwitchLink)> {
        let capacities = self.uplinks.iter().map(|uplink| uplink.capacity);
        let fastest = capacities.clone().fold(0.0, f32::max);
        let share = (climbers.len() as f32 / capacities.sum::<f32>()).max(1.0 / fastest) + 1e-3;

        climbers.sort_unstable_by_key(|climber| (climber.astray, climber.rank));
        let mut result = Vec::with_capacity(climbers.len());
        let mut left_over = Vec::new();
        for climber in climbers {
            let (slot, exists) = self.slot_of(climber.rank);
            let is_new = taken.count(&climber, self.uplinks[slot]) == (0, 0);
            if exists && is_new && self.fullness_with_one_more(slot) <= share {
                result.push((climber, self.take(slot)));
            } else {
                left_over.push((
                    Climber { astray: true, is_loose: !exists && !climber.astray, ..climber },
                    slot,
                ));
            }
        }
        for (climber, near) in left_over {
            let slot = self.emptiest(&climber, near, taken);
            let rank = self.planes[self.uplinks[slot].to].adopt(climber.rank);
            let is_loose = climber.is_loose && self.fullness_with_one_more(slot) > share;
            result.push((Climber { rank, is_loose, ..climber }, self.take(slot)));
        }
        result
    }

    /// The uplink that a rank names and true or, if its plane is out of reach, the next and false.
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

    fn emptiest(&self, climber: &Climber, near: usize, taken: &Siblings) -> usize {
        // Positive floats are ordered like their bits.
        let fullness = |slot| self.fullness_with_one_more(slot).to_bits();
        let slots = (near..self.uplinks.len()).chain(0..near);
        let best = slots.min_by_key(|&at| (taken.count(climber, self.uplinks[at]), fullness(at)));
        best.unwrap_or(near)
    }

    fn fullness_with_one_more(&self, slot: usize) -> f32 {
        (self.dealt[slot] + 1.0) / self.uplinks[slot].capacity
    }

    fn take(&mut self, slot: usize) -> &'a SwitchLink {
        self.dealt[slot] += 1.0;
        self.uplinks[slot]
    }
}

/// With an LMC above 0, the uplinks that each port's earlier LIDs took, by base LID.
struct Siblings(Vec<Vec<SwitchLink>>);

impl Siblings {
    fn new(destinations: &[Destination]) -> Self {
        let with_several = destinations.iter().filter(|to| to.lids.len() > 1);
        Self(vec![Vec::new(); with_several.map(|to| to.lids.start + 1).max().unwrap_or(0)])
    }

    fn record(&mut self, climber: &Climber, uplink: &SwitchLink) {
        if let Some(taken) = self.0.get_mut(climber.base) {
            taken.push(*uplink);
        }
    }

    /// How many of the port's LIDs took this cable, and how many went to the switch at its end.
    fn count(&self, climber: &Climber, uplink: &SwitchLink) -> (usize, usize) {
        let taken = self.0.get(climber.base).into_iter().flatten();
        let same_switch = taken.filter(|other| other.to == uplink.to);
        (same_switch.clone().filter(|&other| other == uplink).count(), same_switch.count())
    }
}
