//! Writes the P_Key tables: those of end ports, and those by which the switch ports that face hosts
//! enforce the partitions.

use ibfab_policy::PortKeys;
use ibfab_scan::{Place, Scanner, Subnet};
use ibfab_wire::PKey;
use ibfab_wire::smp::{PKeyTable, PortInfo, PortState};

use crate::Warning;
use crate::cached::{cached_p_keys, enforces};
use crate::silent_nodes::SilentNode;
use crate::sweep::batch::{RuleContext, SmpBatch};

/// Writes the P_Key table of every end port, and that of its switch port if partitions are enforced
/// there.
pub(crate) fn write_tables(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    let (subnet, keeps_indexes) =
        (context.subnet, context.config.administration.keeps_p_key_indexes);
    let mut builder = TableBuilder::default();
    for (place, port) in subnet.end_ports() {
        let keys = context.policy.partitions().keys_of(subnet, place);
        if let Some(switch_port) =
            port.peer().filter(|&switch_port| is_enforcing_port(context, switch_port))
        {
            write_switch_port(subnet, switch_port, &keys, batch);
        }

        if subnet.p_key_blocks(place).filter(|&item| batch.read_first(item)).count() == 0 {
            // A port that refuses to show a block keeps it, and those after it.
            let present = subnet.p_key_blocks(place).map_while(|item| subnet.attribute(item));
            let wanted =
                builder.arrange(present, subnet.p_key_capacity(place), keys, keeps_indexes);
            subnet
                .p_key_blocks(place)
                .zip(wanted)
                .for_each(|(item, table)| batch.ensure(item, table));
        }
    }
}

/// The switch port of a host follows the policy even while that host does not answer.
pub(crate) fn write_for_silent_hosts(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    let (subnet, partitions) = (context.subnet, context.policy.partitions());
    for (switch_port, node) in context.silent.ports(subnet) {
        match node {
            Some(SilentNode::Host(host)) => {
                let (inbound, outbound) = directions(context, switch_port);
                if inbound || outbound {
                    let keys = partitions.keys(host.guid, host.node_type, false);
                    write_switch_port(subnet, switch_port, &keys, batch);
                }
                batch.ensure_port_info(switch_port, |info| {
                    info.set_enforces_inbound(inbound).set_enforces_outbound(outbound);
                });
            }
            // The switch port's table is the only evidence of who the unknown neighbour is.
            None if enforces(subnet, switch_port) => {
                subnet.p_key_blocks(switch_port).for_each(|item| _ = batch.read_first(item));
            }
            _ => {}
        }
    }
}

/// The SM's own port, and its switch port if that enforces partitions.
fn own_ports(subnet: &Subnet) -> impl Iterator<Item = Place> {
    let local = subnet.local().map(|local| subnet.end_port(local));
    let switch_port =
        local.and_then(|local| subnet[local].peer()).filter(|&peer| enforces(subnet, peer));
    switch_port.into_iter().chain(local)
}

/// What a standby has read of its own keys may be out of date, and must not be written back.
pub(crate) fn forget_own_tables(scanner: &mut Scanner) {
    let subnet = scanner.subnet();
    let blocks: Vec<_> = own_ports(subnet).flat_map(|place| subnet.p_key_blocks(place)).collect();
    blocks.into_iter().for_each(|item| scanner.forget(item));
}

/// Makes the SM's port a full member of the default partition. A standby may have been a limited
/// member, which other limited members cannot talk to. A master is a full member under any policy,
/// so this need not wait until the policy is known.
pub(crate) fn promote_own_port(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    let subnet = context.subnet;
    let promoted = |key: PKey| if key.full() == PKey::DEFAULT { PKey::DEFAULT } else { key };
    for place in own_ports(subnet) {
        let is_read = subnet.p_key_blocks(place).filter(|&it| batch.read_first(it)).count() == 0;
        if is_read && cached_p_keys(subnet, place).is_some_and(|it| !it.contains(&PKey::DEFAULT)) {
            for item in subnet.p_key_blocks(place) {
                if let Some(mut table) = subnet.attribute::<PKeyTable>(item) {
                    batch.ensure(item, table.set_p_keys(table.p_keys().map(promoted)));
                }
            }
        }
    }
}

/// Works out end ports' tables. Most ports have the table and the keys of the one before.
#[derive(Default)]
struct TableBuilder {
    present: Vec<PKeyTable>,
    last_case: Option<(Vec<PKeyTable>, u16, PortKeys)>,
    wanted: Vec<PKeyTable>,
}

impl TableBuilder {
    fn arrange(
        &mut self,
        present: impl Iterator<Item = PKeyTable>,
        capacity: u16,
        keys: PortKeys,
        keeps_indexes: bool,
    ) -> &[PKeyTable] {
        self.present.clear();
        self.present
            .extend(present.map(|table| if keeps_indexes { table } else { PKeyTable::default() }));
        let case = (&self.present, capacity, &keys);
        if self.last_case.as_ref().is_none_or(|last| (&last.0, last.1, &last.2) != case) {
            let mut blocks: Vec<_> = self.present.iter().map(PKeyTable::p_keys).collect();
            let entries = blocks.as_flattened_mut();
            let usable = entries.len().min(capacity.into());
            keys.arrange(&mut entries[..usable]);
            self.wanted =
                blocks.iter().map(|&keys| *PKeyTable::default().set_p_keys(keys)).collect();
            self.last_case = Some((self.present.clone(), capacity, keys));
        }
        &self.wanted
    }
}

/// Writes the P_Key table of a switch port. No queue pair refers to its entries by index, so the
/// keys are simply listed.
fn write_switch_port(
    subnet: &Subnet,
    switch_port: Place,
    keys: &PortKeys,
    batch: &mut SmpBatch<'_>,
) {
    let is_up = subnet[switch_port].state() != PortState::Init;
    if is_up && subnet.p_key_blocks(switch_port).filter(|&item| batch.read_first(item)).count() > 0
    {
        return;
    }
    let mut keys = switch_port_keys(subnet, switch_port, keys).into_iter();
    for item in subnet.p_key_blocks(switch_port) {
        let entries = std::array::from_fn(|_| keys.next().unwrap_or(PKey::INVALID));
        batch.ensure(item, PKeyTable::default().set_p_keys(entries));
    }
}

/// The keys of a host for which its switch port has room. A partition that is in use goes before
/// a new one, and the default partition before all.
fn switch_port_keys(subnet: &Subnet, switch_port: Place, keys: &PortKeys) -> Vec<PKey> {
    let mut keys: Vec<_> = keys.strongest().collect();
    let room = usize::from(subnet.p_key_capacity(switch_port));
    if keys.len() > room {
        let held = cached_p_keys(subnet, switch_port).unwrap_or_default();
        let position = |key: &PKey| held.iter().position(|it| it.base() == key.base());
        keys.sort_by_key(|key| (key.full() != PKey::DEFAULT, position(key).unwrap_or(usize::MAX)));
        keys.truncate(room);
    }
    keys
}

/// Whether a switch's port that faces a host is to check the packets that enter by it, and those
/// that leave by it, as far as it can.
fn directions(context: RuleContext<'_>, switch_port: Place) -> (bool, bool) {
    let (inbound, outbound) = context.policy.enforcement().directions(context.policy.partitions());
    match context.subnet[switch_port.device].switch_info() {
        Some(switch) if switch.partition_enforcement_cap() > 0 => (
            inbound && switch.inbound_enforcement_cap(),
            outbound && switch.outbound_enforcement_cap(),
        ),
        _ => (false, false),
    }
}

/// The same for any port. Only those that face hosts check anything.
pub(crate) fn checks(context: RuleContext<'_>, port: Place) -> (bool, bool) {
    let subnet = context.subnet;
    let faces_host = subnet[port].peer().is_some_and(|peer| !subnet[peer.device].is_switch());
    if faces_host { directions(context, port) } else { (false, false) }
}

pub(crate) fn is_enforcing_port(context: RuleContext<'_>, port: Place) -> bool {
    checks(context, port) != (false, false)
}

/// Sets PartitionEnforcementInbound and PartitionEnforcementOutbound. They are set even if the
/// port's table is too small, and the keys that it lacks are then unusable.
pub(crate) fn set_enforcement(context: RuleContext<'_>, place: Place, info: &mut PortInfo) {
    let (inbound, outbound) = checks(context, place);
    info.set_enforces_inbound(inbound).set_enforces_outbound(outbound);
}

/// A warning of the tables that cannot hold all their keys, if there are any.
pub(crate) fn overflow(context: RuleContext<'_>) -> Option<Warning> {
    let (subnet, partitions) = (context.subnet, context.policy.partitions());
    let mut left_out = Vec::new();
    for (place, port) in subnet.end_ports().take_while(|_| !partitions.is_open()) {
        let keys = partitions.keys_of(subnet, place);
        let switch_port =
            port.peer().filter(|&switch_port| is_enforcing_port(context, switch_port));
        for (table, is_own) in
            [(place, true)].into_iter().chain(switch_port.map(|switch_port| (switch_port, false)))
        {
            let wanted: Vec<_> =
                if is_own { keys.iter().collect() } else { keys.strongest().collect() };
            if wanted.len() > subnet.p_key_capacity(table).into() {
                let held = cached_p_keys(subnet, table).unwrap_or_default();
                let missing = wanted.into_iter().filter(|key| !held.contains(key)).collect();
                left_out.push((subnet.name(table), missing));
            }
        }
    }
    let example = left_out.first()?.0.clone();
    Some(Warning::PKeyTableFull { ports: left_out.len(), example, left_out })
}
