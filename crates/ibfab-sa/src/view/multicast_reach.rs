//! Which MLIDs can be delivered where, when switches' MFTs differ in size.

use std::collections::BTreeSet;
use std::mem::replace;

use ibfab_scan::{DeviceId, Place, Subnet};
use ibfab_wire::Lid;

const ALL: usize = Lid::MAX_MULTICAST.index() - Lid::MIN_MULTICAST.index() + 1;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct MulticastReach {
    /// How many MLIDs, from the first, can be delivered to most hosts.
    pub(super) lids: usize,
    /// How many can be delivered to every host that can have any.
    pub(super) common_lids: usize,
    /// By slot, how many of them reach each switch. Empty if all reach every switch.
    by_switch: Vec<usize>,
}

impl MulticastReach {
    pub(super) fn new(subnet: &Subnet) -> Self {
        let sizes: BTreeSet<_> =
            subnet.switches().filter_map(|(id, _)| mft_size(subnet, id)).collect();
        if sizes.len() <= 1 && !sizes.contains(&0) {
            let lids = sizes.first().copied().unwrap_or(ALL);
            return Self { lids, common_lids: lids, by_switch: Vec::new() };
        }
        let all_hosts: usize = subnet.switches().map(|(id, _)| hosts_at(subnet, id)).sum();
        let mut reach = Self { by_switch: vec![0; subnet.slots()], ..Self::default() };
        for size in sizes.into_iter().filter(|&size| size > 0) {
            let (hosts, switches) = largest_part(subnet, size);
            if reach.lids > 0 && 2 * hosts <= all_hosts {
                break;
            }
            reach.lids = size;
            switches.into_iter().for_each(|id| reach.by_switch[id.index()] = size);
        }
        let leaves = subnet.switches().filter(|&(id, _)| hosts_at(subnet, id) > 0);
        let at_leaves = leaves.map(|(id, _)| reach.by_switch[id.index()]);
        reach.common_lids = at_leaves.filter(|&lids| lids > 0).min().unwrap_or(reach.lids);
        reach
    }

    /// How many MLIDs can be delivered to an end port.
    pub(super) fn lids_at(&self, subnet: &Subnet, place: Place) -> usize {
        let switch = subnet[place].peer().unwrap_or(place).device;
        self.by_switch.get(switch.index()).copied().unwrap_or(self.lids)
    }
}

fn mft_size(subnet: &Subnet, switch: DeviceId) -> Option<usize> {
    Some(usize::from(subnet[switch].switch_info()?.multicast_fdb_cap()).min(ALL))
}

fn hosts_at(subnet: &Subnet, switch: DeviceId) -> usize {
    subnet.links_of(switch).filter(|(_, far)| !subnet[far.device].is_switch()).count()
}

/// Of the switches whose MFT has this size or more, the connected part with most hosts.
fn largest_part(subnet: &Subnet, size: usize) -> (usize, Vec<DeviceId>) {
    let mut is_seen = vec![false; subnet.slots()];
    let mut is_new = |id: &DeviceId| {
        mft_size(subnet, *id) >= Some(size) && !replace(&mut is_seen[id.index()], true)
    };
    let parts = subnet.switches().map(|(start, _)| {
        let (mut part, mut visited) = (Vec::from_iter(Some(start).filter(&mut is_new)), 0);
        while let Some(&id) = part.get(visited) {
            visited += 1;
            part.extend(subnet.links_of(id).map(|(_, far)| far.device).filter(&mut is_new));
        }
        (part.iter().map(|&id| hosts_at(subnet, id)).sum(), part)
    });
    let lowest_guid = |part: &[DeviceId]| part.iter().map(|&id| subnet[id].guid()).min();
    parts.max_by_key(|(hosts, part)| (*hosts, lowest_guid(part))).unwrap_or_default()
}
