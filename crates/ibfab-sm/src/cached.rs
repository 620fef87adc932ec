//! Questions about the cached subnet that several modules ask: which ports are live, which SM they
//! name, and what their P_Key tables and LFTs hold.

use std::collections::BTreeMap;

use ibfab_route::{BLOCK, NO_ROUTE, Tables};
use ibfab_scan::{Device, Place, Subnet};
use ibfab_wire::smp::{PKeyTable, PortInfo, PortState, SwitchInfo};
use ibfab_wire::{Lid, PKey, PortNum};

/// Whether there is a subnet to manage: the local port has a link, or is inside a switch.
pub(crate) fn has_link(subnet: &Subnet) -> bool {
    subnet
        .local()
        .is_some_and(|local| subnet[local.device].is_switch() || subnet[local].state().has_link())
}

/// Whether the port is Armed or Active, which shows that a master has configured it since its link
/// came up.
pub(crate) fn is_past_init(subnet: &Subnet, place: Place) -> bool {
    subnet[place].state() > PortState::Init
}

/// The end ports whose MasterSMLID has been set by some master.
pub(crate) fn addressed(subnet: &Subnet) -> impl Iterator<Item = (Place, &PortInfo)> + Clone {
    let ports = subnet.end_ports().filter_map(|(place, port)| Some((place, port.info()?)));
    ports.filter(|(_, info)| info.master_sm_lid().is_unicast())
}

/// The MasterSMLID that most end ports have.
pub(crate) fn commonest_sm_lid(subnet: &Subnet) -> Option<Lid> {
    commonest(addressed(subnet).map(|(_, info)| info.master_sm_lid()))
}

/// The most frequent value, or the greatest of those that tie. A vote keeps any single node from
/// deciding.
pub(crate) fn commonest<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0usize) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(value, _)| value)
}

/// The index of the default partition's P_Key in the local port's table. The full-membership key is
/// preferred.
pub(crate) fn default_p_key_index(subnet: &Subnet) -> Option<u16> {
    let blocks = subnet.p_key_blocks(subnet.end_port(subnet.local()?));
    let blocks = blocks.map_while(|item| subnet.attribute::<PKeyTable>(item));
    let keys = (0..).zip(blocks.flat_map(|block| block.p_keys()));
    let defaults = keys.filter(|(_, key)| key.full() == PKey::DEFAULT);
    defaults.min_by_key(|&(_, key)| key != PKey::DEFAULT).map(|(index, _)| index)
}

/// The valid keys in a port's table, as far as it has been read. `None` if none of it has.
pub(crate) fn cached_p_keys(subnet: &Subnet, place: Place) -> Option<Vec<PKey>> {
    let blocks = subnet.p_key_blocks(place).map_while(|item| subnet.attribute::<PKeyTable>(item));
    let mut entries = blocks.flat_map(|block| block.p_keys()).peekable();
    entries.peek()?;
    Some(entries.take(subnet.p_key_capacity(place).into()).filter(|key| key.is_valid()).collect())
}

/// Whether a switch port enforces partitions in either direction, and has a P_Key table to do it
/// with.
pub(crate) fn enforces(subnet: &Subnet, port: Place) -> bool {
    subnet.enforces_partitions(port) && subnet.p_key_capacity(port) > 0
}

/// Whether a switch may be carrying traffic: at least one of its links is past Init.
pub(crate) fn is_live(switch: &Device) -> bool {
    switch.ports().any(|(_, port)| port.peer().is_some() && port.state() > PortState::Init)
}

/// Port 0 of each switch, with its device and SwitchInfo.
pub(crate) fn switches(subnet: &Subnet) -> impl Iterator<Item = (Place, &Device, SwitchInfo)> {
    subnet.switches().filter_map(|(id, switch)| {
        Some((id.port(PortNum::MANAGEMENT), switch, *switch.switch_info()?))
    })
}

/// The LFTs by which the live switches forward now, if any switch is live.
pub(crate) fn tables_in_use(subnet: &Subnet) -> Option<Tables> {
    let live = switches(subnet)
        .filter(|(_, switch, info)| is_live(switch) && info.linear_fdb_top().is_unicast());
    let rows = live.map(|(_, switch, info)| {
        let mut row = Vec::with_capacity(switch.forwarding_blocks().len() * BLOCK);
        for block in switch.forwarding_blocks() {
            row.extend_from_slice(block.as_ref().unwrap_or(&[NO_ROUTE; BLOCK]));
        }
        row.truncate(info.linear_fdb_top().index() + 1);
        (switch.guid(), row)
    });
    let tables: Tables = rows.collect();
    (!tables.guids().is_empty()).then_some(tables)
}
