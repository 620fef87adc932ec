//! LID assignment, and the choice of who is left out if the LIDs or the smallest LFT do not suffice
//! for all.
//!
//! One unusual device must not harm the others. So a port that is in service keeps its LID, and of
//! two subnets that have been connected, the larger keeps all of its LIDs.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::mem::replace;

use ibfab_scan::{DeviceId, Obstacle, Place, Subnet};
use ibfab_topo::{Fabric, LidCache, LidPolicy, LidReport, Port, PortLabel};
use ibfab_wire::smp::PortState;
use ibfab_wire::{Lid, Lmc, PortNum};

use crate::{SweepError, Warning};

pub(super) enum LidAssignment {
    /// Every port has its LIDs.
    Complete(Box<(Fabric, LidCache, LidReport)>),
    /// These ports must first be taken out of the cached subnet. The warning names the switch whose
    /// LFT is the cause.
    Without(Vec<(Place, Obstacle)>, Option<Warning>),
}

/// How many ports a choice harms: those that are in service, and then the others.
type Cost = (usize, usize);

struct LidAssigner<'a> {
    subnet: &'a Subnet,
    /// With the LIDs that the ports have now.
    fabric: Fabric,
    cache: &'a LidCache,
    policy: LidPolicy,
    lmc: Lmc,
    part_sizes: Vec<usize>,
}

pub(super) fn assign(
    subnet: &Subnet,
    cache: &LidCache,
    policy: LidPolicy,
    lmc: Lmc,
) -> Result<LidAssignment, SweepError> {
    let (fabric, part_sizes) = (subnet.to_fabric(), subnet.active_part_sizes());
    let assigner =
        LidAssigner { subnet, fabric, cache, policy: policy.with_lmc(lmc), lmc, part_sizes };
    let smallest = assigner.lft_sizes().map(|(_, size)| size).min().unwrap_or(u16::MAX);
    let (fabric, cache, report) = assigner.assign(smallest);
    if let Some(switches) = assigner.switches_to_leave_out(smallest, &report) {
        return Ok(LidAssignment::Without(switches, None));
    }
    let left_out =
        report.left_out.iter().filter_map(|&id| subnet.port_by_guid(fabric.port(id).guid()));
    let left_out: Vec<_> = left_out.collect();
    if left_out.is_empty() {
        return Ok(LidAssignment::Complete(Box::new((fabric, cache, report))));
    }
    let left_out = assigner.spare_needed_switches(left_out);
    assigner.check_settings(smallest, &left_out)?;
    let warning = (assigner.switch_with_lft(smallest))
        .map(|switch| Warning::LftFull { switch, capacity: smallest });
    let without = left_out.into_iter().map(|place| (place, Obstacle::NoLid(subnet[place].guid())));
    Ok(LidAssignment::Without(without.collect(), warning))
}

/// The ports behind which a node is left out.
pub(super) fn closed_ports(subnet: &Subnet) -> impl Iterator<Item = Place> {
    let problems = subnet.problems();
    let closed =
        problems.filter(|it| matches!(it.obstacle, Obstacle::NoLid(_) | Obstacle::SmallLft { .. }));
    closed
        .filter_map(|it| Some(subnet.device_by_guid(it.port.node().guid())?.port(it.port.number())))
}

impl LidAssigner<'_> {
    fn lft_sizes(&self) -> impl Iterator<Item = (DeviceId, u16)> {
        self.subnet.switches().filter_map(|(id, it)| Some((id, it.switch_info()?.linear_fdb_cap())))
    }

    /// The size of the Active part of the subnet that this port belongs to. In a conflict, the port
    /// of the larger part wins.
    fn seniority(&self, place: Place) -> usize {
        let is_up =
            place.port == PortNum::MANAGEMENT || self.subnet[place].state() == PortState::Active;
        if is_up { self.part_sizes[place.device.index()] } else { 0 }
    }

    fn policy_for(&self, lft_size: u16) -> LidPolicy {
        self.policy.with_highest_lid(Lid::new(lft_size.saturating_sub(1)))
    }

    fn assign(&self, lft_size: u16) -> (Fabric, LidCache, LidReport) {
        let (mut fabric, mut cache) = (self.fabric.clone(), self.cache.clone());
        let seniority = |port: Port<'_>| {
            self.subnet.port_by_guid(port.guid()).map_or(0, |it| self.seniority(it))
        };
        let report =
            self.policy_for(lft_size).assign_by_seniority(&mut fabric, &mut cache, seniority);
        (fabric, cache, report)
    }

    /// The switches with the smallest LFT, if the subnet loses less without them than with them.
    fn switches_to_leave_out(
        &self,
        size: u16,
        within_size: &LidReport,
    ) -> Option<Vec<(Place, Obstacle)>> {
        if size > Lid::MAX_UNICAST.get() {
            return None;
        }
        let is_beyond = |place: Place| {
            let held =
                self.subnet[place].info().map(|info| info.lid()).filter(|lid| lid.is_unicast());
            let cached = || self.cache.get(self.subnet[place].guid()).map(|lids| *lids.end());
            held.or_else(cached).is_some_and(|lid| lid.get() >= size)
        };
        let mut harm = self.cost(is_beyond);
        let left_out: BTreeSet<_> = within_size.left_out.iter().collect();
        if !left_out.is_empty() {
            let next_size = self.lft_sizes().map(|(_, size)| size).filter(|&it| it > size).min();
            let anyway = self.assign(next_size.unwrap_or(u16::MAX)).2.left_out;
            let is_left_out = |place: Place| {
                let id = self.fabric.port_by_guid(self.subnet[place].guid()).map(Port::id);
                id.is_some_and(|id| left_out.contains(&id))
            };
            harm = self.cost(|place| is_beyond(place) || is_left_out(place));
            harm.1 = harm.1.saturating_sub(anyway.len());
        }
        if harm == (0, 0) {
            return None;
        }

        let small: Vec<_> = self.lft_sizes().filter(|it| it.1 == size).map(|(id, _)| id).collect();
        let is_reached = self.reached_without(&small)?;
        let is_lost = |place: Place| {
            !is_reached[self.switch_of(place).index()]
                && (self.is_host(place) || self.seniority(place) > 0)
        };
        let obstacle =
            |id: DeviceId| Obstacle::SmallLft { guid: self.subnet[id].guid(), capacity: size };
        let without = small.iter().map(|&id| (id.port(PortNum::MANAGEMENT), obstacle(id)));
        (self.cost(is_lost) < harm).then(|| without.collect())
    }

    /// Leaves out hosts in place of the switches that got no LID, if that harms fewer hosts.
    fn spare_needed_switches(&self, left_out: Vec<Place>) -> Vec<Place> {
        let (hosts, switches): (Vec<_>, Vec<_>) =
            left_out.iter().partition(|&&place| self.is_host(place));
        let ids: Vec<_> = switches.iter().map(|place: &Place| place.device).collect();
        let others = self.subnet.end_ports().map(|(place, _)| place).filter(|&place| {
            self.is_host(place) && Some(place) != self.subnet.local() && !hosts.contains(&place)
        });
        let mut yielding: Vec<_> = others.collect();
        let lid = |place: Place| self.subnet[place].info().map(|info| info.lid());
        yielding
            .sort_by_key(|&it| (self.seniority(it), Reverse((lid(it), self.subnet[it].guid()))));
        let lids_of_a_host = usize::from(self.lmc.count());
        yielding.truncate(switches.len().div_ceil(lids_of_a_host));

        let is_cheaper = self.reached_without(&ids).is_none_or(|is_reached| {
            let is_lost = |place| self.is_host(place) && !is_reached[self.switch_of(place).index()];
            self.cost(|place| yielding.contains(&place)) < self.cost(is_lost)
        });
        if is_cheaper && !yielding.is_empty() { [hosts, yielding].concat() } else { left_out }
    }

    fn is_host(&self, place: Place) -> bool {
        !self.subnet[place.device].is_switch()
    }

    /// The switch that an end port is in, or is connected to.
    fn switch_of(&self, place: Place) -> DeviceId {
        self.subnet[place].peer().filter(|_| self.is_host(place)).unwrap_or(place).device
    }

    /// A switch whose LFT has this size, if that is too small for some LIDs.
    fn switch_with_lft(&self, size: u16) -> Option<PortLabel> {
        let (id, _) = self.lft_sizes().find(|it| it.1 == size && size <= Lid::MAX_UNICAST.get())?;
        Some(self.subnet.name(id.port(PortNum::MANAGEMENT)))
    }

    fn cost(&self, is_harmed: impl Fn(Place) -> bool) -> Cost {
        let harmed =
            self.subnet.end_ports().map(|(place, _)| place).filter(|&place| is_harmed(place));
        harmed.fold((0, 0), |(live, idle), place| match self.seniority(place) {
            0 => (live, idle + 1),
            _ => (live + 1, idle),
        })
    }

    /// By slot, the switches that the SM reaches without crossing these. `None` if its own switch
    /// is among them.
    fn reached_without(&self, switches: &[DeviceId]) -> Option<Vec<bool>> {
        let local = self.subnet.local()?;
        let start = self.subnet[local].peer().unwrap_or(local).device;
        let mut is_reached = vec![false; self.subnet.slots()];
        let mut is_seen = is_reached.clone();
        switches.iter().for_each(|id| is_seen[id.index()] = true);
        let mut pending = vec![start];
        while let Some(id) = pending.pop() {
            if self.subnet[id].is_switch() && !replace(&mut is_seen[id.index()], true) {
                is_reached[id.index()] = true;
                pending.extend(self.subnet.links_of(id).map(|(_, far)| far.device));
            }
        }
        is_reached[start.index()].then_some(is_reached)
    }

    /// The sweep changes nothing if a new LMC would put hosts out of service, if the SM or its
    /// switch would have no LID, or if one switch would cost most of the hosts that are in service.
    fn check_settings(&self, lft_size: u16, left_out: &[Place]) -> Result<(), SweepError> {
        let local = self.subnet.local();
        let is_live_host = |place: Place| self.is_host(place) && self.seniority(place) > 0;
        let is_vital = |&place: &Place| {
            let has_other_lmc =
                self.subnet[place].info().is_some_and(|info| info.lmc() != self.lmc);
            local.is_some_and(|local| place == local || place.device == self.switch_of(local))
                || (has_other_lmc && is_live_host(place))
        };
        let harmed = left_out.iter().filter(|&&place| is_live_host(place)).count();
        if !left_out.iter().any(is_vital) && 2 * harmed <= self.cost(|it| self.is_host(it)).0 {
            return Ok(());
        }
        let (mut fabric, mut cache) = (self.fabric.clone(), self.cache.clone());
        let Err(error) = self.policy_for(lft_size).assign(&mut fabric, &mut cache) else {
            return Ok(());
        };
        Err(match self.switch_with_lft(lft_size) {
            Some(switch) => {
                SweepError::TableTooSmall { switch, capacity: lft_size, needed: error.needed }
            }
            None => error.into(),
        })
    }
}
